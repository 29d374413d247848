"""The tools that a model sees. What a model writes may never pass for a record of the gate."""

from typing import Annotated, Any

from pydantic import Field

from eco_host import Context
from eco_memory_tree.denials import refuse_forgery
from eco_memory_tree.node import NodeError
from eco_memory_tree.service import Direction, Memory

Reply = dict[str, Any]
Limit = Annotated[int, Field(ge=0, le=1000, description="The most results to return.")]
Tags = Annotated[list[str] | None, Field(description="Only memories that have all of these tags.")]
Under = Annotated[str | None, Field(description="Only the memory with this id, and those under it.")]


def add_tools(ctx: Context, memory: Memory) -> None:
    def eco_memory_add(
        content: str, score: float = 1, tags: list[str] | None = None, parent_id: str | None = None
    ) -> Reply:
        """Remember something. `score` is its importance: 1 is ordinary, 10 is vital.

        Put related memories under one parent, in order: a search then finds them together.
        """
        refuse_forgery(content, tags)
        return {"ok": True, "node": memory.add(content, score, tags or (), parent_id).to_json()}

    def eco_memory_search(
        query: str, limit: Limit = 10, tags: Tags = None, under: Under = None
    ) -> list[Reply]:
        """Find memories by words or a question, in any language, best first.

        A result with `matched: false` is context: it stands next to one that matched.
        """
        hits = memory.search(query, limit, tags=tags or (), under=under)
        return [{**hit.to_json(), "vector_enabled": hits.vector_enabled} for hit in hits]

    def eco_memory_vector_search(
        query: str, limit: Limit = 10, tags: Tags = None, under: Under = None
    ) -> Reply:
        """Find memories by meaning alone. With `vector_enabled: false`, they were found by words instead."""
        return {"ok": True, **memory.vector_search(query, limit, tags=tags or (), under=under).to_json()}

    def eco_memory_update(
        id: str,
        content: str | None = None,
        score: float | None = None,
        tags: list[str] | None = None,
        parent_id: str | None = None,
    ) -> Reply:
        """Replace the given fields of a memory. A `parent_id` of "" makes it a root."""
        refuse_forgery(content, tags)
        move = {} if parent_id is None else {"parent_id": parent_id}
        return {"ok": True, "node": memory.update(id, content, score, tags, **move).to_json()}

    def eco_memory_delete(id: str) -> Reply:
        """Delete a memory for good. Its children become roots."""
        if not memory.remove(id):
            raise NodeError(f"the memory {id!r} does not exist")
        return {"ok": True}

    def eco_memory_stats() -> Reply:
        """Count the memories, by source and by tag, and say whether vectors are in use."""
        return {"ok": True, **memory.stats()}

    def eco_memory_sync(direction: Direction = "both") -> Reply:
        """Carry changes to the Obsidian vault, from it, or both ways."""
        return {"ok": True, **memory.sync(direction)}

    def eco_memory_prune(
        min_score: float | None = None, max_age_days: float | None = None, dry_run: bool = False
    ) -> Reply:
        """Delete memories that score under `min_score`, and those unused for `max_age_days`.

        0 turns a criterion off. Memories tagged `security` or `denied` stay. Preview with `dry_run`.
        """
        return {"ok": True, **memory.prune(min_score, max_age_days, dry_run)}

    for tool in (eco_memory_search, eco_memory_vector_search, eco_memory_stats):
        ctx.add_tool(tool, level="L1")
    for write in (eco_memory_add, eco_memory_update):
        ctx.add_tool(write, level="L2")
    for upkeep in (eco_memory_delete, eco_memory_sync, eco_memory_prune):
        ctx.add_tool(upkeep, level="L3")
