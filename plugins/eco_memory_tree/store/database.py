"""The file: creating it, recognising it, and transactions on it."""

import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from eco_host import EcoError, describe, make_private_dir
from eco_memory_tree.node import now
from eco_memory_tree.store.schema import APPLICATION_ID, SCHEMA, VERSION
from eco_memory_tree.store.tables import Tables

BUSY_SECONDS = 60


class StoreError(EcoError):
    """The store cannot be read or written. The message names the file and the cause."""


class Store:
    """Opened at first use, and created by the first write.

    Reads have a connection of their own, so that they never wait for a write.
    """

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))  # SQLite puts its side files beside a link's target
        self.sync_lock = Path(f"{self.path}-sync")
        self._named = path
        self._reader: sqlite3.Connection | None = None
        self._writer: sqlite3.Connection | None = None
        self._read_lock, self._write_lock = threading.Lock(), threading.Lock()
        self._accessed: dict[int, int] = {}
        self._refusal: str | None = None

    def files(self) -> set[Path]:
        """Every path that the store may use."""
        sides = (Path(f"{self.path}-{side}") for side in ("wal", "shm", "journal"))
        return {self._named, self.path, self.sync_lock, *sides}

    @contextmanager
    def reading(self) -> Iterator[Tables]:
        """One consistent view of the store."""
        with self._read_lock, self._explained():
            if self._reader is None and not self._exists():
                with closing(sqlite3.connect(":memory:")) as empty:
                    empty.executescript(SCHEMA)
                    yield Tables(empty)
                return
            self._reader = self._reader or self._connect("NORMAL")
            with self._reader:
                self._reader.execute("BEGIN")
                yield Tables(self._reader)

    @contextmanager
    def writing(self) -> Iterator[Tables]:
        """One transaction, which is on the disk when the block ends, or undone if it raises."""
        with self._write_lock, self._explained():
            if self._writer is None:
                try:
                    if not self._exists():
                        self._create()
                except OSError as error:
                    raise StoreError(f"{self.path}: cannot create the store: {describe(error)}") from None
                self._writer = self._connect("FULL")
            with self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                tables = Tables(self._writer)
                self._save_accesses(tables)
                yield tables

    def touch(self, seqs: Iterable[int]) -> None:
        """Note that nodes were found. This waits neither for the disk nor for a writer.

        What cannot be saved now is saved with the next search or write, or on closing.
        """
        self._accessed.update(dict.fromkeys(seqs, now()))
        with self._read_lock, suppress(sqlite3.Error):
            if self._accessed and self._reader and not self._refusal:
                self._reader.execute("PRAGMA busy_timeout = 0")
                try:
                    with self._reader:
                        self._reader.execute("BEGIN IMMEDIATE")
                        self._save_accesses(Tables(self._reader))
                finally:
                    self._reader.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

    def close(self) -> None:
        self.touch(())
        with self._write_lock, self._read_lock:
            self._refusal = f"{self.path}: the store is closed"
            for connection in filter(None, (self._reader, self._writer)):
                connection.close()
            self._reader = self._writer = None

    def _save_accesses(self, tables: Tables) -> None:
        # SQLite's write lock is held, so no other thread takes from the dict meanwhile.
        if self._accessed:
            tables.touch([self._accessed.popitem() for _ in range(len(self._accessed))])

    def _exists(self) -> bool:
        # SQLite would replay a stray log into a new file, and take an empty file for a new store.
        log = Path(f"{self.path}-wal")
        if log.exists() and not self.path.exists():
            raise StoreError(f"{self.path} is missing, but its log is there; restore it, or remove {log}")
        if self.path.is_dir():
            raise StoreError(f"{self.path}: this is a folder; storeFile names a file")
        if self.path.is_file() and self.path.stat().st_size == 0:
            raise StoreError(f"{self.path}: the file is empty; restore it, or remove it to start a new store")
        return self.path.exists()

    def _create(self) -> None:
        """Build the file aside and link it in, so that nobody ever sees half a store."""
        path = self.path
        with tempfile.TemporaryDirectory(
            prefix=f".{path.name}.", dir=make_private_dir(path.parent)
        ) as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with closing(sqlite3.connect(draft)) as connection:
                connection.executescript(f"BEGIN; {SCHEMA} COMMIT; PRAGMA journal_mode = WAL;")
            with suppress(FileExistsError):
                os.link(draft, path)

    def _connect(self, synchronous: str) -> sqlite3.Connection:
        uri = self.path.as_uri()
        # Look read-only first: merely closing a writable connection can change another program's file.
        with closing(sqlite3.connect(f"{uri}?mode=ro", timeout=BUSY_SECONDS, uri=True)) as probe:
            (application,) = probe.execute("PRAGMA application_id").fetchone()
            (version,) = probe.execute("PRAGMA user_version").fetchone()
        if application != APPLICATION_ID:
            raise StoreError(f"{self.path}: this is another program's database, and was left untouched")
        if version != VERSION:
            raise StoreError(f"{self.path}: the store has version {version}; this release reads {VERSION}")
        connection = sqlite3.connect(
            f"{uri}?mode=rw", timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        connection.executescript(
            f"PRAGMA synchronous = {synchronous}; PRAGMA fullfsync = ON; PRAGMA cache_size = -32768;"
            f"PRAGMA journal_size_limit = {16 * 2**20};"
        )
        return connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        if self._refusal:
            raise StoreError(self._refusal)
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            message = f"{self.path}: {error}"
            if code == sqlite3.SQLITE_NOTADB:
                message = (
                    f"{self.path}: this is not a memory store, or it is damaged, and was left untouched"
                    " (a JSON file is read with `eco-host memory import`)"
                )
            elif code == sqlite3.SQLITE_CORRUPT:
                # A write that happens to miss the damage would make a rescue harder.
                message = self._refusal = f"{self.path}: the store is damaged, and was left untouched"
            raise StoreError(message) from error
