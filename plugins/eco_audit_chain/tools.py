"""The tools that a model may call. They only read, and each answer is bounded."""

import inspect
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field

from eco_audit_chain.filters import Filters
from eco_audit_chain.records import Record
from eco_audit_chain.service import DEFAULT_LIMIT, MAX_LIMIT, Audit
from eco_host import Context, shorten

MAX_BYTES = 256 * 2**10
MAX_KEYS = 50
MAX_HOURS = 7 * 24

Limit = Annotated[int, Field(ge=0, description=f"How many records; over {MAX_LIMIT} counts as {MAX_LIMIT}.")]
Offset = Annotated[int, Field(ge=0, description="How many records to skip first.")]


def add_tools(ctx: Context, audit: Audit) -> None:
    def eco_audit_verify() -> Record:
        """Check that the audit log is complete and unchanged. `error` names the first damage, if any."""
        return dict(audit.verify())

    def eco_audit_stats() -> Record:
        """The audit log's size and time span, and how many calls and denials it holds."""
        return audit.stats()

    @_filtered
    def eco_audit_query(limit: Limit = DEFAULT_LIMIT, offset: Offset = 0, **filters: Any) -> list[Record]:
        """Find audit records, newest first. A list cut for size ends with `truncated` and `next_offset`."""
        records = audit.query(limit=limit, offset=offset, **filters)
        count = len(list(_within_bounds(map(orjson.dumps, records))))
        if count < len(records):
            return [*records[:count], {"truncated": True, "next_offset": offset + count}]
        return records

    @_filtered
    def eco_audit_summary(**filters: Any) -> Record:
        """Count calls and events by decision, level, operation, tool and hour. `truncated` names any cut."""
        summary, truncated = audit.summary(**filters), []
        for name in [name for name in summary if name.startswith("by_")]:
            items = list(summary[name].items())
            items = items[-MAX_HOURS:] if name == "by_hour" else items[:MAX_KEYS]
            if (kept := {shorten(key, 200): count for key, count in items}) != summary[name]:
                summary[name] = kept
                truncated.append(name)
        return summary | ({"truncated": truncated} if truncated else {})

    @_filtered
    def eco_audit_export(
        format: Literal["jsonl", "csv"] = "jsonl",
        limit: Limit = DEFAULT_LIMIT,
        offset: Offset = 0,
        **filters: Any,
    ) -> Record:
        """Audit records as text, oldest first. When `truncated`, more follow from `next_offset`."""
        limit = min(limit, MAX_LIMIT)
        lines = audit.export(format, limit=limit + 1, offset=offset, **filters)
        header = next(lines) if format == "csv" else ""
        found = list(lines)
        kept = list(_within_bounds(line.encode() for line in islice(found, limit)))
        truncated = len(kept) < len(found)
        return {
            "format": format,
            "entries": len(kept),
            "truncated": truncated,
            "next_offset": offset + len(kept) if truncated else None,
            "content": header + b"".join(kept).decode(),
        }

    for tool in (eco_audit_verify, eco_audit_stats, eco_audit_query, eco_audit_summary, eco_audit_export):
        ctx.add_tool(tool, level="L1")


def _within_bounds(pieces: Iterable[bytes]) -> Iterator[bytes]:
    room = MAX_BYTES
    for piece in pieces:
        if (room := room - len(piece)) < 0:
            return
        yield piece


def _filtered(function: Any) -> Any:
    """Spell out `**filters` in a tool's signature, which is what a model is shown."""
    *own, _ = inspect.signature(function).parameters.values()
    for name, field in Filters.model_fields.items():
        kind = str | float | None if name in ("from_", "to") else str | None
        default = Field(None, alias=name.rstrip("_"), description=field.description)
        own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
    function.__signature__ = inspect.Signature(own)
    return function
