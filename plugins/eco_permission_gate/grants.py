"""Stored grants, in SQLite so that their uses are counted across processes."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from eco_host import EcoError, make_private_dir
from eco_permission_gate.globs import Glob

VERSION = 1

_SCHEMA = "CREATE TABLE grants (id TEXT PRIMARY KEY, tool TEXT, expires REAL, uses INTEGER, reason TEXT)"


class Grant(NamedTuple):
    """Answers `uses` more asks about tools that match `tool`, until `expires` (epoch seconds)."""

    id: str
    tool: str
    expires: float
    uses: int
    reason: str


class Grants:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as db, db:
                db.execute("BEGIN IMMEDIATE")
                [version] = db.execute("PRAGMA user_version").fetchone()
                if version == 0 and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                    db.execute(_SCHEMA)
                    db.execute(f"PRAGMA user_version = {VERSION}")
                elif version != VERSION:
                    raise EcoError(
                        f"{self.path}: its format is version {version}; this release reads {VERSION}"
                    )
                yield db
        except sqlite3.Error as error:
            raise EcoError(f"{self.path}: {error}") from None

    def add(self, tool: str, seconds: float, uses: int, reason: str) -> Grant:
        if not tool.strip() or uses < 1 or not 0 < seconds < 10**10:
            raise EcoError("a grant needs a tool pattern, at least one use, and an expiry in the future")
        make_private_dir(self.path.parent)
        if not self.path.exists():
            self.path.touch(0o600)
        grant = Grant(os.urandom(4).hex(), tool, time.time() + seconds, uses, reason)
        with self._transaction() as db:
            db.execute("DELETE FROM grants WHERE uses < 1 OR expires <= ?", [time.time()])
            db.execute("INSERT INTO grants VALUES (?, ?, ?, ?, ?)", grant)
        return grant

    def live(self) -> list[Grant]:
        """The grants that can still be used, soonest to expire first."""
        if not os.access(self.path, os.F_OK):
            return []
        with self._transaction() as db:
            rows = db.execute(
                "SELECT * FROM grants WHERE uses > 0 AND expires > ? ORDER BY expires", [time.time()]
            )
            return [Grant(*row) for row in rows]

    def covering(self, tool: str) -> list[Grant]:
        return [grant for grant in self.live() if Glob(grant.tool).matches(tool)]

    def spend(self, id: str) -> bool:
        """Take one use, unless another process took the last one first."""
        with self._transaction() as db:
            query = "UPDATE grants SET uses = uses - 1 WHERE id = ? AND uses > 0 AND expires > ?"
            return db.execute(query, [id, time.time()]).rowcount == 1

    def revoke(self, id: str) -> Grant:
        if not (grant := next((grant for grant in self.live() if grant.id == id), None)):
            raise EcoError(f"there is no live grant {id!r}; see `eco-host grant list`")
        with self._transaction() as db:
            db.execute("DELETE FROM grants WHERE id = ?", [id])
        return grant
