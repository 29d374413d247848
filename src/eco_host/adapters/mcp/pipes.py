"""Lines on file descriptors, for an event loop.

asyncio's own pipe transports refuse a redirected file, and its streams cost a task switch for each line.
"""

import asyncio
import fcntl
import os
from collections.abc import Callable
from contextlib import suppress

from eco_host.adapters.mcp.jsonrpc import EDGE, MAX_LINE

_CHUNK = 2**16
_MAX_PIPE = 2**20


def widen(fd: int) -> None:
    """Let a pipe hold a large message, which otherwise costs two task switches for each 64 KiB."""
    with suppress(AttributeError, OSError):  # not Linux, not a pipe, or over the user's quota
        fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, _MAX_PIPE)


class LineReader:
    """Calls `on_line` with each line, less its LF. One over `MAX_LINE` stays so, but loses its middle."""

    def __init__(self, fd: int, on_line: Callable[[bytes], None], on_end: Callable[[], None]) -> None:
        self._fd, self._on_line, self._on_end = fd, on_line, on_end
        self._loop = asyncio.get_running_loop()
        self._partial = bytearray()
        self._listening = self._ended = False

    def listen(self, wanted: bool) -> None:
        wanted = wanted and not self._ended
        if wanted and not self._listening:
            self._loop.add_reader(self._fd, self._read)
        elif self._listening and not wanted:
            self._loop.remove_reader(self._fd)
        self._listening = wanted

    def drain(self) -> None:
        """Take what a non-blocking pipe holds now, and end."""
        self._read(_MAX_PIPE)
        self._end()

    def _read(self, size: int = _CHUNK) -> None:
        try:
            chunk = b"" if self._ended else os.read(self._fd, size)
        except BlockingIOError:
            return
        except OSError:
            chunk = b""
        if not chunk:
            self._end()
            return
        *lines, rest = chunk.split(b"\n")
        if lines and self._partial:
            lines[0] = b"".join([self._partial, lines[0]])
            self._partial.clear()
        self._partial += rest
        del self._partial[MAX_LINE:-EDGE]
        for line in lines:
            self._on_line(line)

    def _end(self) -> None:
        if not self._ended:
            self._ended = True
            self.listen(False)
            if self._partial:
                self._on_line(bytes(self._partial))
            self._on_end()


class LineWriter:
    """Never blocks: what the other side does not take yet is kept. `on_change` hears when that changes."""

    def __init__(self, fd: int, on_change: Callable[[], None]) -> None:
        self._fd, self._on_change = fd, on_change
        self._loop = asyncio.get_running_loop()
        self._waiting = False
        self.backlog = bytearray()
        self.closed = False

    def send(self, line: bytes) -> None:
        if self.closed:
            return
        self.backlog += line
        self.backlog += b"\n"
        if self._waiting:
            self._on_change()
        else:
            self._write()

    def _write(self) -> None:
        try:
            del self.backlog[: os.write(self._fd, self.backlog)]
        except BlockingIOError:
            pass
        except OSError:
            self.close()
            self._on_change()
            return
        if self.backlog or self._waiting:
            self._wait(bool(self.backlog))
            self._on_change()

    def _wait(self, wanted: bool) -> None:
        if wanted and not self._waiting:
            self._loop.add_writer(self._fd, self._write)
        elif self._waiting and not wanted:
            self._loop.remove_writer(self._fd)
        self._waiting = wanted

    def close(self) -> None:
        """Write no more. The descriptor stays its owner's to close."""
        self.closed = True
        self.backlog.clear()
        self._wait(False)
