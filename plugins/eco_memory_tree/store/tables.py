"""Every query, as methods of one open transaction."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from eco_memory_tree.node import Node
from eco_memory_tree.store.schema import IMPORTANCE_SHIFT, MAX_LENGTH, SEQ_SHIFT, importance
from eco_memory_tree.terms import fold_tag, index_terms

_COLUMNS = (
    "id, content, score, tags, parent_id, source, count, created_at, updated_at, last_access, key, title"
)
_AMONG = "IN (SELECT value FROM json_each(?))"
_SUBTREE = """WITH RECURSIVE subtree (seq, id) AS (
    SELECT seq, id FROM nodes WHERE id = ?
    UNION ALL SELECT nodes.seq, nodes.id FROM nodes JOIN subtree ON nodes.parent_id = subtree.id)"""


class Totals(NamedTuple):
    nodes: int
    length: int
    last_seq: int
    indexings: int


class Synced(NamedTuple):
    """What a note held at the last sync. `link` last led to its parent; `digest` is of its body.

    `name` is the file's name as a sync made it or last took it in, so any other is a new title.
    """

    path: str
    name: str
    revision: int
    link: str | None
    digest: str
    score: float
    tags: tuple[str, ...]
    parent_id: str | None


class Tables:
    """Keeps the index and the vectors in step with the nodes. The rules of the tree are the caller's."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._run, self._run_many = connection.execute, connection.executemany

    # Nodes

    def get(self, id: str) -> Node | None:
        return next(self._nodes("WHERE id = ?", id), None)

    def by_key(self, source: str, key: str) -> Node | None:
        return next(self._nodes("WHERE source = ? AND key = ?", source, key), None)

    def by_seq(self, seqs: Sequence[int]) -> dict[int, Node]:
        rows = self._run(f"SELECT seq, {_COLUMNS} FROM nodes WHERE seq {_AMONG}", [json.dumps(seqs)])
        return {seq: _node(*row) for seq, *row in rows}

    def ids(self) -> set[str]:
        return {id for (id,) in self._run("SELECT id FROM nodes")}

    def has(self, id: str) -> bool:
        return bool(self._run("SELECT 1 FROM nodes WHERE id = ?", [id]).fetchall())

    def all(self) -> Iterator[Node]:
        return self._nodes("ORDER BY seq")

    def subtree(self, id: str) -> Iterator[Node]:
        return self._nodes(f"WHERE seq IN ({_SUBTREE} SELECT seq FROM subtree) ORDER BY seq", id)

    def below(self, score: float | None, last_access: float | None) -> Iterator[Node]:
        return self._nodes("WHERE score < ? OR last_access < ? ORDER BY seq", score, last_access)

    def descends(self, id: str, ancestor: str) -> bool:
        """Whether `id` is `ancestor`, or under it."""
        sql = """WITH RECURSIVE line (id) AS (SELECT ? UNION SELECT parent_id FROM nodes JOIN line USING (id))
                 SELECT 1 FROM line WHERE id = ?"""
        return bool(self._run(sql, [id, ancestor]).fetchall())

    def insert(self, node: Node) -> None:
        seq = self.totals().last_seq + 1
        self._run(f"INSERT INTO nodes ({_COLUMNS}, seq) VALUES ({'?, ' * 12}?)", [*_row(node), seq])
        self._run("DELETE FROM removed WHERE id = ?", [node.id])
        self._index(seq, node)

    def replace(self, old: Node, new: Node) -> None:
        seq = self._seq(old.id)
        self._run(f"UPDATE nodes SET ({_COLUMNS}) = ({'?, ' * 11}?) WHERE seq = ?", [*_row(new), seq])
        if (old.title, old.content, old.tags, old.score) != (new.title, new.content, new.tags, new.score):
            self._unindex(seq)
            self._index(seq, new)
        if old.content != new.content:
            self._drop_vector(seq)

    def delete(self, ids: Sequence[str], moment: int) -> int:
        """Remove nodes for good. Their children become roots; return how many."""
        for id in ids:
            seq = self._seq(id)
            self._run("DELETE FROM nodes WHERE seq = ?", [seq])
            self._run("INSERT INTO removed VALUES (?)", [id])
            self._unindex(seq)
            self._drop_vector(seq)
        sql = "UPDATE nodes SET parent_id = NULL, updated_at = ? WHERE parent_id = ?"
        return self._run_many(sql, [(moment, id) for id in ids]).rowcount

    def touch(self, times: Iterable[tuple[int, int]]) -> None:
        sql = "UPDATE nodes SET last_access = max(last_access, ?) WHERE seq = ?"
        self._run_many(sql, [(moment, seq) for seq, moment in times])

    def totals(self) -> Totals:
        return Totals(*self._run("SELECT * FROM totals").fetchone())

    def summary(self) -> dict[str, Any]:
        nodes, roots, score = self._run(
            "SELECT count(*), count(*) - count(parent_id), coalesce(avg(score), 0) FROM nodes"
        ).fetchone()
        tags = "SELECT value, count(*) FROM nodes, json_each(tags) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10"
        return {
            "nodes": nodes,
            "roots": roots,
            "avg_score": round(score, 2),
            "by_source": dict(self._run("SELECT source, count(*) FROM nodes GROUP BY 1")),
            "top_tags": [list(row) for row in self._run(tags)],
            "nodes_with_embedding": self._value("SELECT count(*) FROM vectors"),
        }

    # The keyword index. Long lists of integers come as text with commas, which numpy reads at once.

    def postings(self, term: str) -> list[tuple[int, str]]:
        """The rowids of `words` that hold a term, grouped by how often they do."""
        repeated = "SELECT term, group_concat(doc) FROM postings WHERE term BETWEEN ? AND ? GROUP BY term"
        rows = self._run(repeated, [f"{term}~", f"{term}~~"])
        groups = [(int(token.rpartition("~")[2]), rowids) for token, rowids in rows]
        once = self._value("SELECT group_concat(rowid) FROM words WHERE words MATCH ?", f'"{term}"')
        return [(1, once), *groups] if once else groups

    def tagged(self, tags: Iterable[str]) -> str:
        """The seqs of the nodes that have all the tags."""
        sql = f"SELECT group_concat(rowid >> {SEQ_SHIFT}) FROM words WHERE words MATCH ?"
        return self._value(sql, " AND ".join(f'"{_tag_token(tag)}"' for tag in tags)) or ""

    def under(self, id: str) -> str:
        """The seqs of a node and all that is under it."""
        return self._value(f"{_SUBTREE} SELECT group_concat(seq) FROM subtree", id) or ""

    def neighbours(self, seqs: Sequence[int], reach: int) -> Iterator[tuple[int, str, list[int]]]:
        """For each node that has a parent: its seq, that parent, and `reach` siblings on either side."""
        side = """(SELECT group_concat(seq) FROM (SELECT seq FROM nodes
                   WHERE parent_id = it.parent_id AND seq {} it.seq ORDER BY seq {} LIMIT :reach))"""
        sql = f"""SELECT seq, parent_id, {side.format("<", "DESC")}, {side.format(">", "ASC")}
                  FROM nodes AS it WHERE seq IN (SELECT value FROM json_each(:seqs)) AND parent_id NOT NULL"""
        for seq, parent, *sides in self._run(sql, {"seqs": json.dumps(seqs), "reach": reach}):
            yield seq, parent, [int(seq) for side in sides if side for seq in side.split(",")]

    def _index(self, seq: int, node: Node) -> None:
        counts, length = index_terms("\n".join((node.title or "", node.content, *node.tags)))
        length = min(length, MAX_LENGTH)
        tokens = [term if count == 1 else f"{term}~{count}" for term, count in counts.items()]
        rowid = seq << SEQ_SHIFT | importance(node.score) << IMPORTANCE_SHIFT | length
        text = " ".join([*tokens, *map(_tag_token, node.tags)])
        self._run("INSERT INTO words (rowid, tokens) VALUES (?, ?)", [rowid, text])
        # With no WHERE this might change many rows, so it would open a savepoint, at which FTS5 flushes.
        sql = """UPDATE totals SET nodes = nodes + 1, length = length + ?, last_seq = max(last_seq, ?),
                 indexings = indexings + 1 WHERE rowid = 1"""
        self._run(sql, [length, seq])

    def _unindex(self, seq: int) -> None:
        sql = "SELECT rowid FROM words WHERE rowid >= ? AND rowid < ?"
        rowid = self._value(sql, seq << SEQ_SHIFT, seq + 1 << SEQ_SHIFT)
        self._run("DELETE FROM words WHERE rowid = ?", [rowid])
        self._run(
            "UPDATE totals SET nodes = nodes - 1, length = length - ? WHERE rowid = 1", [rowid & MAX_LENGTH]
        )

    # Vectors

    def last_change(self) -> int:
        return self._value("SELECT max(number) FROM changes") or 0

    def changed_since(self, number: int) -> list[int]:
        """The seqs whose content changed or went."""
        return [seq for (seq,) in self._run("SELECT seq FROM changes WHERE number > ?", [number])]

    def vectors(self, model: str, after: int, also: Sequence[int]) -> Iterator[tuple[int, bytes | None]]:
        """The nodes past the seq `after`, and those in `also`, each with its vector if it has one."""
        select = """SELECT seq, (SELECT vector FROM vectors WHERE seq = nodes.seq AND model = ?)
                    FROM nodes WHERE seq"""
        yield from self._run(f"{select} {_AMONG} AND seq <= ?", [model, json.dumps(also), after])
        yield from self._run(f"{select} > ?", [model, after])

    def vector_of_text(self, model: str, digest: bytes) -> bytes | None:
        sql = "SELECT vector FROM vectors WHERE digest = ? AND model = ? LIMIT 1"
        found: bytes | None = self._value(sql, digest, model)
        return found

    def sample_vector(self, prefix: str) -> tuple[str, str, bytes] | None:
        """The model, text and vector of the newest node whose model's name starts with `prefix`."""
        sql = """SELECT model, content, vector FROM vectors JOIN nodes USING (seq)
                 WHERE model GLOB ? ORDER BY seq DESC LIMIT 1"""
        sample: tuple[str, str, bytes] | None = self._run(sql, [f"{prefix}*"]).fetchone()
        return sample

    def save_vector(self, seq: int, content: str, model: str, digest: bytes, vector: bytes) -> None:
        """Does nothing if the node no longer has that content."""
        sql = "INSERT OR REPLACE INTO vectors SELECT seq, ?, ?, ? FROM nodes WHERE seq = ? AND content = ?"
        self._run(sql, [model, digest, vector, seq, content])

    def _drop_vector(self, seq: int) -> None:
        self._run("DELETE FROM vectors WHERE seq = ?", [seq])
        self._run("INSERT OR REPLACE INTO changes (seq) VALUES (?)", [seq])

    # Sync

    def removed(self) -> set[str]:
        return {id for (id,) in self._run("SELECT id FROM removed")}

    def synced(self, vault: str) -> dict[str, Synced]:
        sql = f"SELECT id, {', '.join(Synced._fields)} FROM synced WHERE vault = ?"
        return {
            id: Synced._make((*rest, tuple(json.loads(tags)), parent_id))
            for id, *rest, tags, parent_id in self._run(sql, [vault])
        }

    def save_synced(self, vault: str, states: dict[str, Synced]) -> None:
        known = self.synced(vault)
        self._run_many(
            "DELETE FROM synced WHERE vault = ? AND id = ?", [(vault, id) for id in known if id not in states]
        )
        self._run_many(
            "INSERT OR REPLACE INTO synced VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (vault, id, *s[:-2], _json(s.tags), s.parent_id)
                for id, s in states.items()
                if known.get(id) != s
            ],
        )

    def _nodes(self, clause: str, *values: object) -> Iterator[Node]:
        return (_node(*row) for row in self._run(f"SELECT {_COLUMNS} FROM nodes {clause}", values))

    def _seq(self, id: str) -> int:
        return int(self._value("SELECT seq FROM nodes WHERE id = ?", id))

    def _value(self, sql: str, *values: object) -> Any:
        row = self._run(sql, values).fetchone()
        return row and row[0]


def _node(id: str, content: str, score: float, tags: str, *rest: Any) -> Node:
    return Node(id, content, score, () if tags == "[]" else tuple(json.loads(tags)), *rest)


def _row(node: Node) -> tuple[object, ...]:
    return (
        *(node.id, node.content, node.score, _json(node.tags), node.parent_id, node.source, node.count),
        *(node.created_at, node.updated_at, node.last_access, node.key, node.title),
    )


def _json(tags: tuple[str, ...]) -> str:
    return json.dumps(tags, ensure_ascii=False) if tags else "[]"


def _tag_token(tag: str) -> str:
    return "#" + fold_tag(tag).encode().hex()
