"""Appending to one chain from many threads and processes.

Under the folder's lock an append reads the head, checks that the log ends where the head says, writes
the line, syncs it, and moves the head on. When the two disagree, `_resume` finds out why. The chain
always goes on from the last record that is known to have been written, so a loss stays in sight.
"""

import fcntl
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

import orjson

from eco_audit_chain.records import (
    GENESIS,
    HASH,
    HASH_SIZE,
    VERSION,
    AuditError,
    Link,
    Notice,
    Record,
    frame,
    is_sealed,
    seal,
    sm3,
)
from eco_audit_chain.settings import AuditSettings
from eco_audit_chain.signing import Statement
from eco_audit_chain.store import (
    HEAD_SIZE,
    SEGMENT,
    Head,
    Segment,
    Store,
    View,
    head_bytes,
    replace_file,
    sync_folder,
)
from eco_host import make_private_dir

T = TypeVar("T")

MAX_SEGMENT = 32 * 2**20  # whatever `maxEntries` says: readers index one segment at a time

_CLOSED = -1


class Writer:
    """Opens the log at the first append, and keeps it open."""

    def __init__(self, store: Store, settings: AuditSettings) -> None:
        self._store, self._segments = store, os.path.join(store.folder, "")
        self._sync = settings.durability == "disk"
        self._max_entries, self._interval = settings.max_entries, settings.checkpoint_interval
        self._mutex = threading.Lock()
        self._lock = self._head = self._file = _CLOSED
        self._tip, self._first, self._size, self._inode = GENESIS, 0, 0, 0
        self._path, self._last_head, self._folder_stamp = "", b"", (0, 0)
        self._sign_at, self._unsigned = 0.0, False
        self._committed: Link | None = None  # stands in for a head that is deleted under us
        _WRITERS.add(self)

    def append(self, operation: str, entry: Record) -> Record:
        return self._locked(self._append, operation, entry)

    def extend(self, events: Iterable[tuple[str, Record, float]]) -> None:
        """Append entries that have times of their own, with one sync for all."""

        def write() -> None:
            for event in events:
                self._make_room()
                self._put(*event)
            self._commit()

        self._locked(write)

    def checkpoint(self) -> Statement:
        return self._locked(self._sign)

    def trim(self, segments: list[Segment], notice: Record) -> None:
        """Record the removal of the oldest segments, and only then remove them."""

        def remove() -> None:
            self._append(Notice.TRIM, notice)
            self._flush()
            self._sign()
            for segment in segments:
                segment.path.unlink(missing_ok=True)

        self._locked(remove)

    def start_over(self, evidence: str, notice: Record) -> Record:
        """Move the log into the subfolder `evidence`, and begin a new chain with `notice`."""

        def start() -> Record:
            store = self._store
            kept = make_private_dir(store.folder / evidence)
            replace_file(kept / "head.json", os.pread(self._head, HEAD_SIZE, 0), sync=True)
            for pattern in ("audit-*.jsonl", "torn-*.bin", store.checkpoint_file.name):
                for path in store.folder.glob(pattern):
                    path.rename(kept / path.name)
            sync_folder(kept)
            self._begin_after(GENESIS)
            return self._append(Notice.RECOVER, notice)

        return self._locked(start, as_found=True)

    def close(self) -> None:
        """Sign what this writer has added, and let go of the files. A later append opens them again."""
        try:
            if self._unsigned and self._store.folder.is_dir():
                self.checkpoint()
        finally:
            with self._mutex:
                self._let_go()

    def __del__(self) -> None:
        self._let_go()

    def _locked(self, work: Callable[..., T], *args: object, as_found: bool = False) -> T:
        with self._mutex:
            try:
                if self._file != _CLOSED:
                    fcntl.flock(self._lock, fcntl.LOCK_EX)
                if self._file == _CLOSED or not self._at_head():
                    self._open()
                    if not (as_found or self._at_head()):
                        self._resume(self._store.view_locked())
                done = work(*args)
                fcntl.flock(self._lock, fcntl.LOCK_UN)
                return done
            except BaseException as error:
                self._let_go()
                if isinstance(error, OSError):
                    place, cause = error.filename or self._store.folder, error.strerror or error
                    raise AuditError(f"{place}: cannot write the audit log: {cause}") from error
                raise

    def _open(self) -> None:
        """Take the lock afresh, as the folder may be a new one, and open what the head points to."""
        self._let_go()
        store = self._store
        self._lock = os.open(make_private_dir(store.folder), os.O_RDONLY | os.O_DIRECTORY)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        make_private_dir(store.key_dir)
        self._head = os.open(store.head_file, os.O_RDWR | os.O_CREAT, 0o600)
        with suppress(FileNotFoundError):
            self._sign_at = min(store.checkpoint_file.stat().st_mtime, time.time()) + self._interval
        if head := Head.parse(os.pread(self._head, HEAD_SIZE, 0)):
            with suppress(FileNotFoundError, IsADirectoryError):
                self._use(head.segment)

    def _use(self, first: int, flags: int = 0) -> None:
        path = self._segments + SEGMENT % first
        old, self._file = self._file, os.open(path, os.O_RDWR | flags, 0o600)
        if old != _CLOSED:
            os.close(old)
        self._path, self._first, self._inode = path, first, os.fstat(self._file).st_ino
        self._folder_stamp = (0, 0)

    def _let_go(self) -> None:
        if self._lock != _CLOSED:
            fcntl.flock(self._lock, fcntl.LOCK_UN)
        self._close_files()

    def _close_files(self) -> None:
        descriptors = {self._file, self._head, self._lock} - {_CLOSED}
        self._file = self._head = self._lock = _CLOSED
        self._last_head = b""
        for descriptor in descriptors:
            os.close(descriptor)

    def _after_fork(self) -> None:
        """The copied descriptor shares the parent's lock, and the mutex may be held by a thread now gone."""
        self._close_files()
        self._mutex, self._unsigned = threading.Lock(), False

    def _at_head(self) -> bool:
        """Catch up with the head. True when the open segment is the last, and ends just there."""
        if self._file == _CLOSED:
            return False
        if (data := os.pread(self._head, HEAD_SIZE, 0)) != self._last_head or not data:
            head = Head.parse(data)
            if not head or head.segment != self._first or head.size < HASH_SIZE:
                return False
            if os.pread(self._file, HASH_SIZE, head.size - HASH_SIZE) != HASH % head.link.hash:
                return False
            self._tip, self._size = head.link, head.size
        return os.lseek(self._file, 0, os.SEEK_END) == self._size and self._is_last_segment()

    def _is_last_segment(self) -> bool:
        """Whether the open file still has its name, and no successor. Either would change the folder."""
        try:
            folder = os.stat(self._segments)
            if (stamp := (folder.st_ino, folder.st_ctime_ns)) == self._folder_stamp:
                return True
            now, successor = time.time(), self._segments + SEGMENT % (self._tip.entry_id + 1)
            if os.stat(self._path).st_ino != self._inode or os.access(successor, os.F_OK):
                return False
        except FileNotFoundError:
            return False
        # A second change within the same tick of the file system's clock would leave the stamp as it is.
        if now - folder.st_ctime > (0.02 if folder.st_ctime_ns % 10**9 else 2):
            self._folder_stamp = stamp
        return True

    def _resume(self, view: View) -> None:
        """Find the place to go on from: in a new log, after a crash, or after damage."""
        signed, last = view.signed(), view.segments[-1] if view.segments else None
        known = [view.head.link] if view.head else [self._committed] if self._committed else []
        if signed and not (known and known[0] >= signed.link):
            known.append(signed.link)
        tip = _last_link(view)
        lost = next((link for link in known if not _holds(view, link)), None)
        if lost or not tip or (last and not known):
            taken = last.first - (not last.size and not view.torn) if last else 0
            after = lost or max(known, default=GENESIS)
            self._begin_after(Link(max(after.entry_id, (tip or GENESIS).entry_id, taken), after.hash))
            self._append(Notice.GAP, {"what": "the log did not end as it was left"})
            return
        if not last:
            self._begin_after(GENESIS)
            return
        self._use(last.first)
        self._tip, self._size = tip, last.size
        if view.torn:
            self._set_aside(view.torn)
        if signed and not view.head and signed.public_key != self._store.public_key():
            self._append(Notice.NEW_KEY, {"what": "another key signs from here on", "was": signed.public_key})

    def _set_aside(self, torn: bytes) -> None:
        """Keep a torn line's bytes, then write the notice over them: a crash in between loses neither."""
        digest = sm3(torn).decode()
        name = f"torn-{self._tip.entry_id + 1:012d}-{digest[:8]}.bin"
        replace_file(self._store.folder / name, torn, sync=self._sync)
        self._put(
            Notice.TORN, {"what": f"an unfinished line is kept in {name}", "bytes": len(torn), "sm3": digest}
        )
        os.ftruncate(self._file, self._size)
        self._commit()

    def _begin_after(self, link: Link) -> None:
        """Start a segment. Signing comes first, so that no log is ever without a checkpoint."""
        self._tip = link
        self._sign()
        self._use(link.entry_id + 1, os.O_CREAT)
        self._size = 0
        if self._sync:
            sync_folder(self._store.folder)
            if link == GENESIS:
                sync_folder(self._store.folder.parent)

    def _append(self, operation: str, entry: Record) -> Record:
        self._make_room()
        size = self._size
        try:
            record = self._put(operation, entry)
            self._commit()
        except OSError:  # the caller is told that it failed, so it must not stay
            os.ftruncate(self._file, size)
            raise
        return record

    def _make_room(self) -> None:
        if self._tip.entry_id - self._first + 1 >= self._max_entries or self._size >= MAX_SEGMENT:
            self._begin_after(self._tip)
        elif time.time() >= self._sign_at:
            self._sign()

    def _put(self, operation: str, entry: Record, timestamp: float | None = None) -> Record:
        timestamp = time.time_ns() // 1000 / 1e6 if timestamp is None else timestamp
        record, line, link = seal(self._tip, timestamp, operation, entry)
        written = 0
        while written < len(line):
            written += os.pwrite(self._file, line[written:], self._size + written)
        self._tip, self._size, self._unsigned = link, self._size + written, True
        return record

    def _commit(self) -> None:
        """The head moves only after the sync, so it is never ahead of the disk."""
        if self._sync:
            self._flush()
        self._last_head = head_bytes(self._tip, self._first, self._size)
        os.pwrite(self._head, self._last_head, 0)
        self._committed = self._tip

    def _flush(self) -> None:
        getattr(os, "fdatasync", os.fsync)(self._file)  # macOS has only fsync

    def _sign(self) -> Statement:
        if self._sync and self._file != _CLOSED:
            self._flush()
        checkpoint = Statement.sign("checkpoint", self._tip, self._store.seed())
        replace_file(self._store.checkpoint_file, orjson.dumps(checkpoint.as_json()) + b"\n", sync=self._sync)
        self._sign_at, self._unsigned = time.time() + self._interval, False
        return checkpoint


def _last_link(view: View) -> Link | None:
    """The last record, or None when what ends the log is not one that can be built on."""
    tip = GENESIS
    for segment in reversed(view.segments):
        if line := next(segment.lines_backwards(), None):
            if not ((found := frame(line)) and is_sealed(line)):
                return None
            if found.version != VERSION:
                raise AuditError(f"{segment.path}: format {found.version} needs a newer release of eco-host")
            tip = found.link
            break
    if view.segments and not view.segments[-1].size and view.segments[-1].first != tip.entry_id + 1:
        return None
    return tip


def _holds(view: View, link: Link) -> bool:
    """Whether the log has this record, or starts just after it, which is for `verify` to account for."""
    for segment in reversed(view.segments):
        if segment.first <= link.entry_id:
            frames = filter(None, map(frame, segment.lines_backwards()))
            return next((f.link for f in frames if f.link.entry_id <= link.entry_id), None) == link
    return view.segments[0].first == link.entry_id + 1 if view.segments else link == GENESIS


_WRITERS: "weakref.WeakSet[Writer]" = weakref.WeakSet()


def _after_fork() -> None:
    for writer in _WRITERS:
        writer._after_fork()


os.register_at_fork(after_in_child=_after_fork)
