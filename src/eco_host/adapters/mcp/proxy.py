"""Start a stdio server, and relay between it and our own standard streams until one side ends."""

import asyncio
import gc
import os
import re
import selectors
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from eco_host import EcoError, Host
from eco_host.adapters.mcp.jsonrpc import MAX_LINE
from eco_host.adapters.mcp.pipes import LineReader, LineWriter, widen
from eco_host.adapters.mcp.relay import Relay

#: After the client has left: how long the server has for open requests, then to exit, then to heed SIGTERM.
REPLY_SECONDS, EXIT_SECONDS, TERM_SECONDS = 30, 2, 1


def proxy(host: Host, name: str, command: Sequence[str]) -> int:
    """Guard the server that `command` starts, and return its exit status. Call it from the main thread."""
    # With `__` in a name, a rule for one server's tools could match those of another.
    if not re.fullmatch(r"[A-Za-z0-9.-]+(_[A-Za-z0-9.-]+)*", name):
        raise EcoError(f"the name {name!r} must be letters, digits, dots and hyphens, with single _ inside")
    try:
        server = subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=host.ctx.cwd)
    except OSError as error:
        raise EcoError(f"cannot start the MCP server {name}: {command[0]}: {error.strerror}") from None

    async def run() -> int:
        return await _Session(host, name, server, output).run()

    # Unlike epoll, poll takes a redirected file.
    runner = asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selectors.PollSelector()))
    with server, _private_stdout() as output, runner:
        gc.freeze()  # or else each large reply sets off a search of all that start-up made
        try:
            return runner.run(run())
        finally:
            gc.unfreeze()
            server.kill()


@contextmanager
def _private_stdout() -> Iterator[int]:
    """The client's end of standard output. Meanwhile, what a plugin prints goes to standard error."""
    output, blocking = os.dup(1), os.get_blocking(1)
    os.dup2(2, 1)
    os.set_blocking(output, os.isatty(output))  # a terminal's mode is shared with the shell
    try:
        yield output
    finally:
        sys.stdout.flush()
        os.set_blocking(output, blocking)
        os.dup2(output, 1)
        os.close(output)


class _Session:
    def __init__(self, host: Host, name: str, server: subprocess.Popen[bytes], output: int) -> None:
        assert server.stdin and server.stdout
        self._server, self._server_input = server, server.stdin
        for pipe in (server.stdin, server.stdout):
            os.set_blocking(pipe.fileno(), False)
        for fd in (0, output, server.stdin.fileno(), server.stdout.fileno()):
            widen(fd)
        self._changed = asyncio.Event()
        self._client_left = self._server_left = self._told_to_stop = False
        self._error: BaseException | None = None
        self._to_client = LineWriter(output, self._regulate)
        self._to_server = LineWriter(server.stdin.fileno(), self._regulate)
        self._relay = Relay(host, name, self._to_client.send, self._to_server.send)
        self._from_client = LineReader(0, self._relay.from_client, self._on_client_end)
        self._from_server = LineReader(server.stdout.fileno(), self._on_server_line, self._on_server_end)

    async def run(self) -> int:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self._on_error)
        loop.add_signal_handler(signal.SIGCHLD, self._changed.set)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, self._on_signal)
        self._regulate()

        await self._until(lambda: self._client_left or self._over())
        self._client_left = True
        self._regulate()
        await self._until(lambda: not self._to_server.backlog or self._over(), REPLY_SECONDS)
        self._to_server.close()
        self._server_input.close()
        await self._until(lambda: not self._relay.busy or self._over(), REPLY_SECONDS)
        status = await self._stop_server()

        self._from_server.drain()  # a child of the server's may keep the pipe open
        self._relay.server_ended("was stopped" if status is None else _describe(status))
        await self._until(lambda: not self._to_client.backlog or self._told_to_stop)
        return 0 if status is None else status if status >= 0 else 128 - status

    async def _stop_server(self) -> int | None:
        """The server's exit status, or None if we had to end it."""
        await self._until(lambda: self._exited() or self._told_to_stop, EXIT_SECONDS)
        if self._exited():
            return self._server.returncode
        self._server.terminate()
        await self._until(self._exited, TERM_SECONDS)
        self._server.kill()
        await self._until(self._exited)
        return None

    def _exited(self) -> bool:
        return self._server.poll() is not None

    def _over(self) -> bool:
        return self._server_left or self._told_to_stop or self._to_client.closed or self._exited()

    async def _until(self, condition: Callable[[], bool], seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (self._error or condition()):
                    self._changed.clear()
                    await self._changed.wait()
        if self._error:
            raise self._error

    def _regulate(self) -> None:
        """Read no more while too much is unwritten, so that memory stays bounded."""
        client_full, server_full = (len(end.backlog) > MAX_LINE for end in (self._to_client, self._to_server))
        self._from_client.listen(not (client_full or server_full or self._client_left))
        self._from_server.listen(not client_full)
        if self._client_left or self._to_client.closed:
            self._changed.set()

    def _on_client_end(self) -> None:
        self._relay.client_ended()
        self._client_left = True
        self._changed.set()

    def _on_server_line(self, line: bytes) -> None:
        self._relay.from_server(line)
        if self._client_left:
            self._changed.set()

    def _on_server_end(self) -> None:
        self._server_left = True
        self._changed.set()

    def _on_signal(self) -> None:
        self._told_to_stop = True
        self._changed.set()

    def _on_error(self, _loop: object, context: dict[str, Any]) -> None:
        """A line was lost halfway. To go on would leave the client waiting for it."""
        self._error = context.get("exception") or EcoError(context["message"])
        self._changed.set()


def _describe(status: int) -> str:
    return f"exited with status {status}" if status >= 0 else f"was killed by signal {-status}"
