"""`eco-hook`: hands a coding agent's hook to the resident host, and prints its answer.

It runs around every tool call, so a warm run imports next to nothing: `socket`, `json` and `typing`
would each take longer than the answer does. All that can wait is imported where it is needed.
"""

import _socket
import marshal
import os
import sys
import time

USAGE = "usage: eco-hook claude|codex|gemini [--allow] [--config FILE]"
HELP = f"""{USAGE}

Judge or record the tool call on standard input. `eco-host hook install AGENT` sets this up.

  --allow        Skip the agent's own prompt for calls that the policy allows.
  --config FILE  Default: $ECO_CONFIG, or else $ECO_HOME/eco.yaml.
"""
MAX_PAYLOAD = 64 * 2**20
#: Shorter than the agents' own time-outs, after which they run the call.
PATIENCE = 25
#: Named from inside their folder, since the path of a socket may be only about 100 bytes long.
SOCKET, LOG = "socket", "log"
AFTER_EVENTS = ("PostToolUse", "PostToolUseFailure", "AfterTool")

_MAX_LOG = 2**20
_TRIES = 3

#: Whether all went well, and what to print on standard output and standard error.
Reply = tuple[bool, str, str]


class HookError(Exception):
    """A failure that is shown as its message."""


def folder() -> str:
    """Where the resident host of this `ECO_HOME` keeps its socket, log and open calls."""
    return os.path.abspath(os.path.expanduser(f"{os.environ.get('ECO_HOME') or '~/.eco/host'}/hook"))


def installation() -> tuple[str, ...]:
    """What decides which code is run. A resident host answers only clients that share it."""
    return sys.prefix, sys.version, os.environ.get("PYTHONPATH", "")


def receive(connection: _socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(2**16), b""))


def _enter(path: str) -> None:
    os.chdir(path)
    found = os.stat(".")
    if found.st_uid != os.geteuid() or found.st_mode & 0o077:
        raise HookError(f"{path}: the folder must be yours, and closed to others (chmod 700)")


def exchange(path: str, *request: str | bytes | tuple[str, ...] | dict[str, str]) -> Reply | None:
    """Ask the resident host in the folder `path`, which becomes the current one.

    None means that none listens, or that it is out of date. One that ends unasked is a `ConnectionError`.
    """
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        connection.settimeout(PATIENCE)
        try:
            _enter(path)
            connection.connect(SOCKET)
        except (FileNotFoundError, ConnectionRefusedError, BlockingIOError):
            return None
        connection.sendall(marshal.dumps(request, 4))
        connection.shutdown(_socket.SHUT_WR)
        if not (data := receive(connection)):
            raise ConnectionResetError
        reply: Reply | None = marshal.loads(data)
        return reply
    except TimeoutError:
        raise HookError(f"the resident host gave no answer in {PATIENCE} s; see {path}/{LOG}") from None
    finally:
        connection.close()


def _make_private(path: str) -> None:
    if not os.path.isdir(path):
        _make_private(os.path.dirname(path))
        os.makedirs(path, 0o700, exist_ok=True)


def _start(path: str) -> None:
    """Start a resident host, unless one holds the lock. It inherits the lock and a listening socket."""
    import fcntl
    import socket
    import subprocess
    from contextlib import suppress

    _make_private(path)
    _enter(path)
    with open(LOG, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as log:
        lock = os.open(".", os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if log.tell() > _MAX_LOG:
                log.truncate(0)
            with suppress(FileNotFoundError):
                os.unlink(SOCKET)
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(SOCKET)
                os.chmod(SOCKET, 0o600)
                listener.listen(socket.SOMAXCONN)
                subprocess.Popen(
                    [sys.executable, "-P", "-m", "eco_host.adapters.hooks", str(listener.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=(lock, listener.fileno()),
                    start_new_session=True,
                )
        except BlockingIOError:
            time.sleep(0.02)  # the holder is about to listen, or to end
        finally:
            os.close(lock)


def _ask(payload: bytes) -> Reply:
    if len(payload) > MAX_PAYLOAD:
        raise HookError(f"the hook's input is over {MAX_PAYLOAD >> 20} MiB")
    path, deadline, failures = folder(), time.monotonic() + PATIENCE, 0
    request = ("hook", installation(), tuple(sys.argv[1:]), dict(os.environ), os.path.dirname(path), payload)
    while time.monotonic() < deadline:
        try:
            if reply := exchange(path, *request):
                return reply
        except ConnectionError:
            if (failures := failures + 1) == _TRIES:
                with open(LOG, errors="replace") as log:
                    last = log.read().strip().rpartition("\n")[2]
                raise HookError(f"the resident host keeps ending; {path}/{LOG} ends with: {last}") from None
        _start(path)
    raise HookError(f"no resident host could be started in {PATIENCE} s; see {path}/{LOG}")


def _failure_status(payload: bytes) -> int:
    """Only 2 stops a call. After the call, 2 would hide its result from the model."""
    try:
        import json

        return 1 if json.loads(payload)["hook_event_name"] in AFTER_EVENTS else 2
    except Exception:
        return 2


def main() -> None:
    payload, status = b"", 2
    try:
        try:
            if not sys.argv[1:]:
                raise HookError(USAGE)
            if sys.argv[1] in ("-h", "--help"):
                ok, out, err = True, HELP, ""
            else:
                ok, out, err = _ask(payload := sys.stdin.buffer.read(MAX_PAYLOAD + 1))
            sys.stdout.write(out)
            sys.stdout.flush()
        except BaseException as error:
            ok, err = False, f"eco-hook: {str(error) or type(error).__name__}\n"
        status = 0 if ok else _failure_status(payload)
        sys.stderr.write(err)
        sys.stderr.flush()
    finally:
        os._exit(status)  # nothing may turn it into 1, and there is nothing to tear down
