"""What goes into a record: masked first, then cut."""

import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from eco_audit_chain.cutting import MAX_NAME, Cut, fit, masked_ends
from eco_audit_chain.records import NOTICES, AuditError, Record, set_apart
from eco_host import Call, Decision, ErrorCode, Result, redact

MAX_RESULT = 1024


class Arguments(NamedTuple):
    """A call's arguments as they are recorded, and those to search for a secret that is repeated bare."""

    masked: Record
    given: Record | None


def operation_name(operation: str) -> str:
    if not (isinstance(operation, str) and operation):
        raise AuditError(f"an operation is a name, such as 'note', not {operation!r}")
    return _operation_name(operation)


@lru_cache(maxsize=64)
def _operation_name(operation: str) -> str:
    if operation in NOTICES:
        raise AuditError(f"the operation {operation!r} is reserved for the log itself")
    name: str = fit(redact(operation), MAX_NAME)
    return name


def from_mapping(entry: Mapping[str, Any]) -> Record:
    if type(entry) is not dict and not isinstance(entry, Mapping):
        raise AuditError(f"an entry is a JSON object, not {type(entry).__name__}")
    fitted: Record = fit(set_apart(redact(entry, long=masked_ends)))
    return fitted


def arguments(call: Call) -> Arguments:
    args = call.args
    masked = redact(args, long=masked_ends)
    # A result or a reason may repeat a secret of the call bare. A long argument is too slow to search.
    given = None if masked == args else {k: v for k, v in args.items() if not isinstance(masked.get(k), Cut)}
    return Arguments(masked, given)


def from_call(call: Call, args: Arguments, decision: Decision | None, result: Result | None = None) -> Record:
    """The entry for a call's outcome or, with no `result`, for its start."""
    masked, given = args
    milliseconds = result.duration * 1000 if result else 0
    entry = {
        "when": round(time.time() * 1000 - milliseconds) / 1000,
        "who": redact(call.who),
        "what": f"tool_call:{redact(call.tool)}",
        "result": _outcome(result, given) if result else "",
        "cost": f"{round(milliseconds)}ms" if result else "",
        "level": decision.level if decision else call.level,
        "decision": decision and decision.kind,
        "reason": decision and redact(decision.reason, given=given),
        "decided_by": decision and redact(decision.by),
    }
    if decision and decision.rule:
        entry["rule"] = redact(decision.rule)
    if result and result.approval:
        entry["approval"] = result.approval.value
    if result and result.error:
        entry["error"] = redact(result.error.code)
    entry["call_id"], entry["args"] = redact(call.id), masked
    fitted: Record = fit(entry)
    return fitted


def _outcome(result: Result, given: dict[str, Any] | None) -> Any:
    value = result.value
    if error := result.error:
        value = f"{'DENIED' if error.code == ErrorCode.DENIED else 'ERROR'}: {error.message}"
    value = redact(value, given=given, long=lambda text: masked_ends(text, given))
    return fit(value if isinstance(value, str) else orjson.dumps(value).decode(), MAX_RESULT)
