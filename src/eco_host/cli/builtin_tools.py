"""The real shell and file tools of `eco-host run`. A bare `Host` does not have them."""

import os
import selectors
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from eco_host import EcoError, Host

MAX_OUTPUT = 64 * 2**10
MAX_READ = 16 * 2**20

# These make bash run code at start-up, or read a command in another way than it was judged.
_STARTUP = ("BASH_ENV", "BASH_FUNC_", "BASHOPTS", "CDPATH", "SHELLOPTS", "GLOBIGNORE", "POSIXLY_CORRECT")


def add_builtin_tools(host: Host) -> None:
    """Add `shell`, `read_file` and `write_file`, working in the folder that the gate judges paths against."""

    def workspace() -> Path:
        policy = host.ctx.get("ecoPolicy")
        return Path(policy.workspace) if policy else host.ctx.cwd

    @host.tool
    def shell(command: str, timeout: Annotated[float, Field(gt=0, le=3600)] = 120) -> dict[str, Any]:
        """Run a bash command in the workspace, for at most `timeout` seconds."""
        return _run_bash(command, workspace(), timeout)

    @host.tool
    def read_file(path: str) -> str:
        """Read a UTF-8 text file."""
        file = workspace() / os.path.expanduser(path)
        with _regular(file).open("rb") as stream:
            data = stream.read(MAX_READ + 1)
        if len(data) > MAX_READ:
            raise EcoError(f"{file}: the file is over {MAX_READ >> 20} MiB")
        return data.decode(errors="replace")

    @host.tool
    def write_file(path: str, content: str) -> dict[str, Any]:
        """Write a UTF-8 text file, making its folders if need be."""
        file = Path(os.path.realpath(workspace() / os.path.expanduser(path)))
        file.parent.mkdir(parents=True, exist_ok=True)
        return {"path": str(file), "bytes": _regular(file).write_bytes(content.encode())}


def _regular(file: Path) -> Path:
    """Opening a pipe or a device could wait for ever."""
    if file.exists() and not file.is_file():
        raise EcoError(f"{file}: not a regular file")
    return file


def _run_bash(command: str, folder: Path, timeout: float) -> dict[str, Any]:
    env = {name: value for name, value in os.environ.items() if not name.startswith(_STARTUP)}
    with subprocess.Popen(
        ["bash", "--norc", "-c", "--", command],
        cwd=folder,
        env=env | {"PWD": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = _collect(process, time.monotonic() + timeout)
        except BaseException as error:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            if isinstance(error, TimeoutError):
                raise EcoError(f"the command was stopped after {timeout:g} s") from None
            raise
    return {"exit_code": process.returncode, "stdout": stdout, "stderr": stderr}


def _collect(process: subprocess.Popen[bytes], deadline: float) -> list[str]:
    """Read both streams until bash exits, keeping the start of each. A background job may outlive it."""
    kept = {stream.fileno(): bytearray() for stream in (process.stdout, process.stderr) if stream}
    sizes = dict.fromkeys(kept, 0)
    with selectors.DefaultSelector() as selector:
        for descriptor in kept:
            selector.register(descriptor, selectors.EVENT_READ)
        ended = False
        while not ended:
            if time.monotonic() > deadline:
                raise TimeoutError
            ended = process.poll() is not None  # one more read takes what the pipes still hold
            for key, _ in selector.select(0 if ended else 0.02 if selector.get_map() else 0.001):
                if not (chunk := os.read(key.fd, 2**20)):
                    selector.unregister(key.fd)
                kept[key.fd] += chunk[: MAX_OUTPUT - len(kept[key.fd])]
                sizes[key.fd] += len(chunk)
    cuts = [
        f"\n[{size - MAX_OUTPUT:,} more bytes cut]" if size > MAX_OUTPUT else "" for size in sizes.values()
    ]
    return [data.decode(errors="replace") + cut for data, cut in zip(kept.values(), cuts, strict=True)]
