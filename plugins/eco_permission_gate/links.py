"""What the gate tells the audit chain and the memory tree, when they are there."""

from collections.abc import Sequence
from typing import Any, Protocol

from eco_host import Call, Context, Decision, Level, printable, redact, shorten

MAX_REASON = 240


class Audit(Protocol):
    def append(self, entry: dict[str, Any], operation: str) -> object: ...
    def record_denied(
        self, tool: str, level: Level | None, reason: str, call: Call | None = None
    ) -> object: ...


class Memory(Protocol):
    def add(self, content: str, score: float, tags: Sequence[str], *, source: str, key: str) -> object: ...


def record_event(ctx: Context, operation: str, entry: dict[str, Any]) -> None:
    audit: Audit | None = ctx.get("ecoAudit")
    try:
        if audit is not None:
            audit.append({"what": operation, **entry}, operation)
    except Exception as error:
        ctx.log_failure(f"could not record {operation} in the audit chain", error)


def record_denial(ctx: Context, call: Call, decision: Decision, remember: bool) -> None:
    audit: Audit | None = ctx.get("ecoAudit")
    try:
        if audit is not None:
            audit.record_denied(call.tool, decision.level, decision.reason, call=call)
    except Exception as error:
        ctx.log_failure("could not record a denial in the audit chain", error, call)
    memory: Memory | None = ctx.get("ecoMemory")
    try:
        if memory is not None and remember:
            tool, reason = redact(call.tool), shorten(printable(redact(decision.reason)), MAX_REASON)
            content = f"[SECURITY] denied {tool} ({decision.level}): {reason}"
            key = f"{tool}\n{redact(decision.rule) or reason}"
            memory.add(content, score=3, tags=["security", "denied", tool], source="gate", key=key)
    except Exception as error:
        ctx.log_failure("could not record a denial in the memory tree", error, call)
