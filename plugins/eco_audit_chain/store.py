"""The log's files: where they are, and how they are read and replaced."""

import fcntl
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import orjson

from eco_audit_chain.records import MAX_LINE, VERSION, AuditError, Link
from eco_audit_chain.signing import Statement, public_key_of
from eco_host import make_private_dir, replacing

SEGMENT = "audit-%012d.jsonl"
HEAD_SIZE = 192

_SEGMENT = re.compile(r"audit-(\d{12})\.jsonl")
_HEAD = b'{"v":1,"entry_id":%d,"current_hash":"%b","segment":%d,"size":%d}'
_HEAD_FIELDS = re.compile(_HEAD.replace(b"%d", rb"(\d+)").replace(b"%b", rb"([0-9a-f]{64})"))


class Segment(NamedTuple):
    """One file of the log, up to `size`. `first` is the number of its first record."""

    path: Path
    first: int
    size: int

    def lines(self, start: int = 0) -> Iterator[bytes]:
        """Each line with its newline. One too long to be a record comes in pieces."""
        left = self.size - start
        with self.path.open("rb", buffering=2**18) as file:
            file.seek(start)
            while left > 0 and (line := file.readline(MAX_LINE if left > MAX_LINE else left)):
                left -= len(line)
                yield line

    def lines_backwards(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            end = self.size
            while end > 0:
                start = max(0, end - MAX_LINE)
                block = os.pread(file.fileno(), end - start, start)
                line = block[block.rfind(b"\n", 0, -1) + 1 :]
                end -= len(line) or end
                yield line


class Head(NamedTuple):
    """Where the log ended after the last append: the record, its segment, and that file's size."""

    link: Link
    segment: int
    size: int

    @classmethod
    def parse(cls, data: bytes) -> Self | None:
        found = _HEAD_FIELDS.match(data)
        return cls(Link(int(found[1]), found[2]), int(found[3]), int(found[4])) if found else None


def head_bytes(link: Link, segment: int, size: int) -> bytes:
    """Always the same length, so that it is replaced in place by one write that needs no free space."""
    return (_HEAD % (*link, segment, size)).ljust(HEAD_SIZE)


class View(NamedTuple):
    """The log at one moment. `torn` is an unfinished last line, which the last segment's size leaves out."""

    segments: list[Segment]
    torn: bytes
    strays: list[str]
    head: Head | None
    checkpoint: bytes | None

    def signed(self) -> Statement | None:
        """The folder's checkpoint, unless it is missing or its signature is wrong."""
        with suppress(ValueError):
            return Statement.check("checkpoint", orjson.loads(self.checkpoint or b""))
        return None


class Store:
    """One log's paths. Only the methods that say so create anything."""

    def __init__(self, folder: Path, key_dir: Path, index_dir: Path) -> None:
        self.folder, self.key_dir, self.index_dir = folder, key_dir, index_dir
        self.checkpoint_file = folder / "checkpoint.json"
        self.key_file = key_dir / "key.json"

    @cached_property
    def name(self) -> str:
        """Tells this log from others that share the key, and survives a move of the two together."""
        # The last step is not resolved: a link put in the folder's place must not pass for another log.
        folder, base = self.folder.parent.resolve() / self.folder.name, self.key_dir.parent.resolve()
        path = folder.relative_to(base) if folder.is_relative_to(base) else folder
        return hashlib.sha256(bytes(path)).hexdigest()[:16]

    @property
    def head_file(self) -> Path:
        return self.key_dir / f"head-{self.name}.json"

    def view(self) -> View:
        """Look at the log between two appends."""
        if not self.folder.exists():
            head = Head.parse(_read(self.head_file) or b"")
            if not self.folder.exists():  # or else the first append came in between
                return View([], b"", [], head, None)
        with locked(self.folder, fcntl.LOCK_SH):
            return self.view_locked()

    def view_locked(self) -> View:
        segments, strays, torn = [], [], b""
        for name in sorted(os.listdir(self.folder)):
            if (found := _SEGMENT.fullmatch(name)) and (path := self.folder / name).is_file():
                segments.append(Segment(path, int(found[1]), path.stat().st_size))
            elif name.endswith(".jsonl"):
                strays.append(name)
        if segments:
            last = next(segments[-1].lines_backwards(), b"")
            if len(last) < MAX_LINE and not last.endswith(b"\n"):
                torn, segments[-1] = last, segments[-1]._replace(size=segments[-1].size - len(last))
        return View(
            segments, torn, strays, Head.parse(_read(self.head_file) or b""), _read(self.checkpoint_file)
        )

    def seed(self) -> bytes:
        """The private key, which is created if there is none."""
        if not self.key_file.exists():
            with locked(make_private_dir(self.key_dir)):
                if not self.key_file.exists():
                    key = {"v": VERSION, "ed25519_seed": os.urandom(32).hex()}
                    replace_file(self.key_file, orjson.dumps(key) + b"\n", sync=True)
        with suppress(ValueError, TypeError, KeyError):
            key = orjson.loads(self.key_file.read_bytes())
            if key["v"] == VERSION and len(seed := bytes.fromhex(key["ed25519_seed"])) == 32:
                return seed
        raise AuditError(
            f"{self.key_file}: this is not a signing key; restore it, or remove it for a new one"
        )

    def public_key(self) -> str | None:
        return public_key_of(self.seed()) if self.key_file.exists() else None


@contextmanager
def locked(folder: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold a folder's lock. A lock file could be deleted, and a reader would have to create one."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, mode)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough once a fork has copied it
        os.close(descriptor)


def replace_file(path: Path, data: bytes, *, sync: bool) -> None:
    """Put a private file in place in one step."""
    with replacing(path, sync=sync) as file:
        file.buffer.write(data)
    if sync:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _read(path: Path) -> bytes | None:
    with suppress(FileNotFoundError, IsADirectoryError), path.open("rb") as file:
        return file.read(MAX_LINE)
    return None
