"""Records and counts in words, for the terminal and the report."""

from collections.abc import Iterator
from datetime import datetime

import orjson

from eco_audit_chain.records import CHAIN_FIELDS, Record, tool_of
from eco_audit_chain.verifier import Verdict
from eco_host import printable, shorten

_TOP = 12


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def status(verdict: Verdict) -> str:
    records = counted(verdict["entries"], "record")
    if not verdict["ok"]:
        return f"Damaged: {counted(len(verdict['problems']), 'problem')} in {records}."
    if not verdict["entries"]:
        return "Nothing is recorded yet."
    signed, first = verdict["signed_through"], verdict["first_id"]
    cover = (
        "all signed"
        if signed == verdict["last_id"]
        else f"signed up to #{signed}"
        if signed
        else "with no trusted signature"
    )
    trimmed = f" Those before #{first} were trimmed." if first > 1 else ""
    return f"Intact: {records}, {cover}.{trimmed}"


def text(value: object) -> str:
    """Any value on one line."""
    return (
        "" if value is None else printable(value if isinstance(value, str) else orjson.dumps(value).decode())
    )


def subject(record: Record) -> str:
    """The tool that a record is about, or else its operation."""
    operation, tool = record["operation"], tool_of(record)
    if tool and operation in ("tool_call", "tool_start"):
        return text(tool) + (" (start)" if operation == "tool_start" else "")
    return f"{text(operation)} {text(tool)}".strip()


def details(record: Record) -> str:
    """A call's arguments, or another entry's own values."""
    if isinstance(args := record.get("args"), dict):
        shown = args
    else:
        skipped = {*CHAIN_FIELDS, "when", "level", "decision", "reason", "dsh", "through", "tool"}
        shown = {
            k: v
            for k, v in record.items()
            if k not in skipped and v not in ("", f"tool_call:{tool_of(record)}")
        }
    return " ".join(f"{text(key)}={text(value)}" for key, value in shown.items())


def why(record: Record) -> str:
    """What a reader asks next: the error of a call that failed, or else the decision's reason."""
    return text(record.get("reason" if record.get("error") in (None, "denied") else "result"))


def line(record: Record) -> str:
    moment = datetime.fromtimestamp(record["timestamp"])
    decision, level = (shorten(text(record.get(key)) or "-", 8) for key in ("decision", "level"))
    start = f"#{record['entry_id']:<5} {moment:%Y-%m-%d %H:%M:%S}  {decision:<5} {level:<2}"
    quiet = decision == "allow" and not (record.get("error") or record.get("approval"))
    reason = "" if quiet or not why(record) else f"[{shorten(why(record), 120)}]"
    return "  ".join(
        filter(None, [start, shorten(subject(record), 60), shorten(details(record), 100), reason])
    )


def summary(counts: Record) -> Iterator[str]:
    yield f"Calls and events: {counts['entries']:,}. Denied: {counts['denied_total']:,}."
    for name in ("decision", "level", "operation", "tool", "hour"):
        items = list(counts[f"by_{name}"].items())
        if shown := items[-_TOP:] if name == "hour" else items[:_TOP]:
            yield f"\nBy {name}" + (f" ({_TOP} of {len(items):,})" if len(items) > _TOP else "")
            yield from (f"{count:>11,}  {shorten(text(key), 80)}" for key, count in shown)
