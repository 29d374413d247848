"""The service `ecoMemory`."""

import inspect
import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Literal, get_args

from eco_host import Context, EcoError, replacing, shorten
from eco_memory_tree.denials import is_prunable, refuse_change
from eco_memory_tree.hits import Hits
from eco_memory_tree.node import (
    Node,
    NodeError,
    new_node,
    now,
    valid_content,
    valid_label,
    valid_number,
    valid_tags,
)
from eco_memory_tree.settings import MemorySettings
from eco_memory_tree.store import Store, Tables

if TYPE_CHECKING:
    from eco_memory_tree.search import Searcher

Direction = Literal["to", "from", "both"]

MAX_QUERY = 10_000
DAY = 86_400_000

_KEEP: Any = object()


@dataclass(frozen=True, slots=True)
class Branch:
    """A node, and its children in the order of adding."""

    node: Node
    children: list["Branch"] = field(default_factory=list, repr=False)


class Memory:
    """Scored memories in a tree. Any number of threads and processes may use one store at once."""

    def __init__(self, ctx: Context, settings: MemorySettings, store: Store) -> None:
        self._ctx, self._settings, self._store = ctx, settings, store
        self._lock = threading.Lock()
        self._search: Searcher | None = None
        self._sync_due = settings.sync_on_start

    def add(
        self,
        content: str,
        score: float = 1,
        tags: Iterable[str] = (),
        parent_id: str | None = None,
        *,
        source: str = "manual",
        key: str | None = None,
    ) -> Node:
        """Store a memory durably. A `key` that `source` has used raises that node's `count` instead."""
        node = new_node(content, score, tags, parent_id, source, key)
        if node.parent_id:
            self._start()
        with self._store.writing() as tables:
            if key is not None and (old := tables.by_key(source, key)):
                moment = node.created_at
                node = replace(old, count=old.count + 1, updated_at=moment, last_access=moment)
                tables.replace(old, node)
            else:
                _require(tables, node.parent_id, "the parent")
                tables.insert(node)
        return node

    def get(self, id: str) -> Node | None:
        self._start()
        with self._store.reading() as tables:
            return tables.get(valid_label(id, "id"))

    def update(
        self,
        id: str,
        content: str | None = None,
        score: float | None = None,
        tags: Iterable[str] | None = None,
        parent_id: str | None = _KEEP,
    ) -> Node:
        """Change the fields that are given. A `parent_id` of None or `""` makes the node a root."""
        self._start()
        with self._store.writing() as tables:
            if (old := tables.get(valid_label(id, "id"))) is None:
                raise NodeError(f"the memory {id!r} does not exist")
            refuse_change(old)
            parent = old.parent_id if parent_id is _KEEP else parent_id or None
            if parent and parent != old.parent_id:
                _require(tables, parent, "the parent")
                if tables.descends(parent, id):
                    raise NodeError(f"putting {id} under {parent} would make a cycle")
            node = replace(
                old,
                content=old.content if content is None else valid_content(content),
                score=old.score if score is None else valid_number(score, "score"),
                tags=old.tags if tags is None else valid_tags(tags),
                parent_id=parent,
                updated_at=now(),
                last_access=now(),
            )
            tables.replace(old, node)
        return node

    def remove(self, id: str) -> bool:
        """Delete a memory; its children become roots. False if there was none."""
        self._start()
        with self._store.writing() as tables:
            if node := tables.get(valid_label(id, "id")):
                refuse_change(node)
                tables.delete([id], now())
        return node is not None

    def search(
        self, query: str, limit: int = 10, *, tags: Iterable[str] = (), under: str | None = None
    ) -> Hits:
        """The best memories for any text, among those that have all `tags` and are in the subtree `under`."""
        return self._find(query, limit, tags, under, by_vector=False)

    def vector_search(
        self, query: str, limit: int = 10, *, tags: Iterable[str] = (), under: str | None = None
    ) -> Hits:
        """Like `search`, but by cosine similarity alone, or by BM25 alone if there are no vectors."""
        return self._find(query, limit, tags, under, by_vector=True)

    def set_embedding_fn(self, function: Callable[[list[str]], Any] | None, model: str | None = None) -> None:
        """Embed with `function`, which gives one vector for each text; None goes back to the settings.

        Stored vectors are used again under the same `model`. Without a name, one text is embedded anew to
        see whether the function is still the same.
        """
        if inspect.iscoroutinefunction(function):
            raise EcoError("the embedding function must not be async: a search is a plain call")
        self._searcher.use(function, model)

    def embed(self) -> int:
        """Make every missing vector now, however long it takes, and return how many memories have one."""
        self._start()
        self._searcher.embed_all()
        return int(self.stats()["nodes_with_embedding"])

    def tree(self, root: str | None = None) -> list[Branch]:
        """Every root with all that is under it, or only the branch of `root`."""
        self._start()
        with self._store.reading() as tables:
            _require(tables, root, "the memory")
            branches = {node.id: Branch(node) for node in (tables.subtree(root) if root else tables.all())}
        roots: list[Branch] = []
        for branch in branches.values():
            parent = branches.get(branch.node.parent_id or "")
            (parent.children if parent else roots).append(branch)
        return roots

    def prune(
        self, min_score: float | None = None, max_age_days: float | None = None, dry_run: bool = False
    ) -> dict[str, Any]:
        """Remove what scores under `min_score`, and what was not found or changed in `max_age_days`.

        None or 0 turns a criterion off. Nodes tagged `security` or `denied` always stay.
        """
        floor = valid_number(min_score or 0, "min_score") or None
        if (days := valid_number(max_age_days or 0, "max_age_days")) < 0:
            raise NodeError(f"max_age_days must be 0 or more, not {days}")
        self._start()
        with self._store.reading() if dry_run else self._store.writing() as tables:
            due = list(tables.below(floor, now() - float(days) * DAY if days else None))
            doomed = {node.id: node for node in due if is_prunable(node)}
            remaining = tables.totals().nodes - len(doomed)
            promoted = 0 if dry_run else tables.delete(list(doomed), now())
        return {
            "dry_run": dry_run,
            "candidates": len(doomed),
            "removed": 0 if dry_run else len(doomed),
            "promoted": promoted,
            "protected": len(due) - len(doomed),
            "min_score": min_score,
            "max_age_days": max_age_days,
            "remaining_nodes": remaining,
            "sample": [
                {"id": node.id, "score": node.score, "content": shorten(node.content, 60)}
                for node in list(doomed.values())[:5]
            ],
        }

    def stats(self) -> dict[str, Any]:
        self._start()
        with self._store.reading() as tables:
            summary = tables.summary()
        search, vault = self._search, self._settings.obsidian_vault
        working = search.configured and not search.failure if search else self._settings.embedding_endpoint
        return {
            **summary,
            "vector_enabled": bool(working),
            "store_file": str(self._store.path),
            "obsidian_vault": vault and str(vault),
        }

    def sync(self, direction: Direction = "both") -> dict[str, Any]:
        """Carry changes `to` the Obsidian vault, `from` it, or `both` ways, and report them."""
        from eco_memory_tree.sync import sync

        if direction not in get_args(Direction):
            raise EcoError(f"direction is 'to', 'from' or 'both', not {direction!r}")
        if not self._settings.obsidian_vault:
            raise EcoError("there is no vault to sync with; set obsidianVault")
        report = sync(self._store, self._settings.obsidian_vault, direction, self._ctx.owned)
        if direction != "to":
            self._sync_due = False
        return report

    def export(self, file: IO[str]) -> int:
        """Write every memory to an open text file as JSON, and return how many."""
        from eco_memory_tree.exchange import write_export

        self._start()
        with self._store.reading() as tables:
            return write_export(tables.all(), file)

    def export_file(self, path: str | os.PathLike[str]) -> int:
        """Export to a private file, which replaces an older one only when it is complete."""
        target = Path(os.path.realpath(os.path.expanduser(path)))
        if target in self._store.files() or (target.exists() and not target.is_file()):
            raise EcoError(f"{path}: an export can replace only an ordinary file, and never the store")
        if not target.parent.is_dir():
            raise EcoError(f"{path}: the folder does not exist")
        with replacing(target) as file:
            return self.export(file)

    def import_file(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        """Add the memories of an export or of dsh's `memory_tree.json`: all that are new, or none."""
        from eco_memory_tree.exchange import add_nodes, read_export

        nodes = read_export(Path(path).expanduser())
        with self._store.writing() as tables:
            return add_nodes(tables, nodes)

    def _find(self, query: str, limit: int, tags: Iterable[str], under: str | None, by_vector: bool) -> Hits:
        if not isinstance(query, str):
            raise EcoError(f"a query must be text, not {type(query).__name__}")
        if not isinstance(limit, int) or limit < 0:
            raise EcoError(f"limit must be a whole number from 0 up, not {limit!r}")
        self._start()
        if under:
            with self._store.reading() as tables:
                _require(tables, under, "the memory")
        if not limit:
            return Hits()
        return self._searcher.search(query[:MAX_QUERY], limit, valid_tags(tags), under, by_vector)

    @property
    def _searcher(self) -> "Searcher":
        if self._search is None:
            from eco_memory_tree.search import Searcher  # numpy

            with self._lock:
                self._search = self._search or Searcher(self._ctx, self._settings, self._store)
        return self._search

    def _start(self) -> None:
        """`syncOnStart` waits for the first use, so that a host that only judges calls changes no file."""
        if not self._sync_due:
            return
        with self._lock:
            try:
                if self._sync_due:
                    report = self.sync("from")
                    for problem in (*report["conflicts"], *report["skipped"]):
                        self._ctx.log.warning("a note needs attention", **problem)
            except (EcoError, OSError) as error:
                self._sync_due = False
                self._ctx.log_failure("the vault was not synced", error)


def _require(tables: Tables, id: str | None, what: str) -> None:
    if id and not tables.has(valid_label(id, "id")):
        raise NodeError(f"{what} {id!r} does not exist")
