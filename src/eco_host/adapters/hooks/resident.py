"""The resident host: answers `eco-hook` on a Unix socket, until it is idle, stopped or out of date.

It serves one hook at a time, since each is judged in its client's environment, and a process has only one.
"""

import argparse
import io
import json
import marshal
import os
import select
import signal
import socket
import sys
import sysconfig
import time
from contextlib import redirect_stderr, suppress
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

import eco_hook
from eco_hook import Reply
from eco_host import EcoError, describe, printable, redact
from eco_host.adapters.hooks.agents import AGENTS, read_event
from eco_host.adapters.hooks.hosts import Hosts
from eco_host.adapters.hooks.open_calls import OpenCalls
from eco_host.adapters.hooks.relay import Relay
from eco_host.adapters.hooks.stamps import Stamps

IDLE_VARIABLE, IDLE_SECONDS = "ECO_HOOK_IDLE_SECONDS", 1800.0
#: A client sends at once. One that is suspended must not hold up the rest.
SEND_SECONDS = 5
#: A hook that takes this long ends the process, so that the next one gets a new host.
STUCK_SECONDS = 60


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise EcoError(f"{message}\n{eco_hook.USAGE}")


_PARSER = _Parser(add_help=False, allow_abbrev=False)
_PARSER.add_argument("agent", choices=AGENTS)
_PARSER.add_argument("--allow", action="store_true")
_PARSER.add_argument("--config")
_options = lru_cache(16)(_PARSER.parse_args)


class _Code:
    """The code that this process runs: the folders that packages are installed in, and modules elsewhere."""

    def __init__(self) -> None:
        self.installation = eco_hook.installation()
        installed = [folder for folder in sys.path if any(Path(folder).glob("*.dist-info"))]
        self._skipped = tuple(f"{folder}/" for folder in [*installed, sysconfig.get_path("stdlib")])
        self._modules = 0
        self.files = Stamps()
        self.files.watch(installed)

    def watch_imports(self) -> None:
        if self._modules != len(sys.modules):
            self._modules = len(sys.modules)
            files = (str(getattr(module, "__file__", None) or "") for module in list(sys.modules.values()))
            self.files.watch(file for file in files if not file.startswith(self._skipped))


class Resident:
    """It runs in the folder of its socket, and holds that folder's lock until it ends."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener, self._folder = listener, Path.cwd()
        self._hosts, self._calls, self._code = Hosts(), OpenCalls(self._folder / "calls"), _Code()
        self._relay = Relay(self._calls)
        self._environ: dict[str, str] = {}
        self._version, self._started, self._served = version("eco-host"), time.time(), 0
        self._idle, self._last, self._stopping = IDLE_SECONDS, time.monotonic(), False

    def serve(self) -> NoReturn:
        signal.signal(signal.SIGTERM, self._stop)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        while not self._stopping:
            if not self._attend(min(self._idle, 1)):
                idle = time.monotonic() - self._last >= self._idle
                self._stopping |= idle or not os.path.exists(eco_hook.SOCKET)
        with suppress(FileNotFoundError):
            os.unlink(eco_hook.SOCKET)
        while self._attend(0):
            pass
        signal.alarm(STUCK_SECONDS)
        self._hosts.close()
        os._exit(0)

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _attend(self, wait: float) -> bool:
        """Answer the next client. False when none came."""
        if not select.select([self._listener], [], [], wait)[0]:
            return False
        signal.alarm(STUCK_SECONDS)
        gone = suppress(OSError, EOFError, ValueError, TypeError)  # the client has left, or is none of ours
        with gone, self._listener.accept()[0] as connection:
            connection.settimeout(SEND_SECONDS)
            reply = self._reply(*marshal.loads(eco_hook.receive(connection)))
            self._code.watch_imports()  # before the reply, or an edit made just after it would go unseen
            connection.sendall(marshal.dumps(reply, 4))
            if self._stopping:
                connection.detach()  # it closes with the process, so the client waits for the end
        signal.alarm(0)
        return True

    def _reply(self, operation: str, installation: object = None, *hook: Any) -> Reply | None:
        if operation in ("status", "stop"):
            self._stopping |= operation == "stop"
            return True, json.dumps(self._status()), ""
        if installation != self._code.installation or self._code.files.changed():
            self._stop()
            return None
        self._served += 1
        try:
            with redirect_stderr(io.StringIO()) as logged:
                return self._hook(logged, *hook)
        except Exception as error:
            cause = printable(redact(describe(error)), keep="\n")
            return False, "", f"eco-hook: {cause}\n"
        finally:
            self._last = time.monotonic()

    def _hook(
        self, logged: io.StringIO, argv: tuple[str, ...], environ: dict[str, str], home: str, payload: bytes
    ) -> Reply:
        self._adopt(environ := environ | {"ECO_HOME": home})
        options = _options(argv)
        if not (event := read_event(AGENTS[options.agent], payload)):
            return True, "", ""
        host = self._hosts.get(event.workspace, options.config, environ, or_last=not event.is_before)
        if event.is_before:
            answer = self._relay.before(host, event, options.allow)
        else:
            answer = self._relay.after(host, event)
        # What a plugin logs after a call, such as a failure to record it, is shown only if the hook fails.
        ok = event.is_before or bool(answer) or not logged.getvalue()
        return ok, f"{json.dumps(answer, default=str)}\n" if answer else "", logged.getvalue()

    def _adopt(self, environ: dict[str, str]) -> None:
        if environ != self._environ:
            self._environ = {}
            os.environ.clear()
            os.environ.update(environ)
            self._idle = _idle_seconds(environ.get(IDLE_VARIABLE) or str(IDLE_SECONDS))
            self._environ = environ

    def _status(self) -> dict[str, Any]:
        return {
            "pid": os.getpid(),
            "version": self._version,
            "socket": str(self._folder / eco_hook.SOCKET),
            "log": str(self._folder / eco_hook.LOG),
            "uptime_seconds": round(time.time() - self._started),
            "idle_limit_seconds": self._idle,
            "hooks_answered": self._served,
            "open_calls": len(self._calls),
            "workspaces": self._hosts.workspaces,
        }


def _idle_seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(text)) < 10**9:
            return seconds
    raise EcoError(f"{IDLE_VARIABLE}: expected a number of seconds above 0, not {text!r}")
