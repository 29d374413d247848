"""One line of the log, as docs/audit-format.md defines it."""

import re
from binascii import hexlify
from collections.abc import Callable
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

import orjson

from eco_host import EcoError

Record = dict[str, Any]

VERSION = 1
CHAIN_FIELDS = ("v", "entry_id", "timestamp", "operation", "prev_hash", "current_hash")
MAX_LINE = 64 * 2**10
LAST_TIME = 253_370_764_800  # the year 9999, where dates end

START = b'{"v":1,"entry_id":%d,'
HASH = b',"current_hash":"%b"}\n'
END = b',"prev_hash":"%b"' + HASH
HASH_SIZE = len(HASH % bytes(64))

_RESERVED = frozenset(CHAIN_FIELDS)
_START = re.compile(rb'\{"v":(\d{1,9}),"entry_id":(\d{1,18}),')
_END = re.compile(rb',"prev_hash":"([0-9a-f]{64})","current_hash":"([0-9a-f]{64})"\}\n')
_END_SIZE = len(END % (bytes(64), bytes(64)))


class AuditError(EcoError):
    """The log cannot be written or read as asked."""


class Notice(StrEnum):
    """The operations with which the log records what happened to itself. No one else may use them."""

    TORN = "audit_torn_line"
    GAP = "audit_gap"
    NEW_KEY = "audit_new_key"
    TRIM = "audit_trim"
    RECOVER = "audit_recover"


NOTICES = frozenset(Notice)


class Link(NamedTuple):
    """A place in the chain: a record's number, and its hash in hex."""

    entry_id: int
    hash: bytes


GENESIS = Link(0, b"0" * 64)


class Frame(NamedTuple):
    """What a line says of its place in the chain."""

    version: int
    link: Link
    prev_hash: bytes


@cache
def _blank_sm3() -> Callable[[], Any]:
    from cryptography.hazmat.primitives import hashes

    return hashes.Hash(hashes.SM3()).copy


def sm3(data: bytes) -> bytes:
    """The digest in hex."""
    state = _blank_sm3()()
    state.update(data)
    return hexlify(state.finalize())


def set_apart(entry: Record) -> Record:
    """Rename `timestamp` to `_timestamp`, that to `__timestamp`, and so for each of the chain's fields."""
    for key in entry:
        if key.lstrip("_") in _RESERVED:
            return {f"_{k}" if k.lstrip("_") in _RESERVED else k: value for k, value in entry.items()}
    return entry


def seal(after: Link, timestamp: float, operation: str, entry: Record) -> tuple[Record, bytes, Link]:
    """The record that follows `after`, its line, and its place. `entry` has none of the chain's fields."""
    entry_id = after.entry_id + 1
    record = {
        "v": VERSION,
        "entry_id": entry_id,
        "timestamp": timestamp,
        "operation": operation,
        **entry,
        "prev_hash": after.hash.decode(),
    }
    hashed = orjson.dumps(record)[:-1]
    digest = sm3(hashed)
    record["current_hash"] = digest.decode()
    return record, hashed + HASH % digest, Link(entry_id, digest)


def frame(line: bytes) -> Frame | None:
    """Read a line's two ends, without checking its hash."""
    start, end = _START.match(line), _END.fullmatch(line[-_END_SIZE:])
    return Frame(int(start[1]), Link(int(start[2]), end[2]), end[1]) if start and end else None


def is_sealed(line: bytes) -> bool:
    """Whether a line ends in its own hash."""
    return line.endswith(HASH % sm3(line[:-HASH_SIZE]))


def parse(line: bytes) -> Record | None:
    """The record on a line, or None when it is too damaged to be read as one."""
    try:
        record: Record = orjson.loads(line)
        readable = 0 <= record["timestamp"] < LAST_TIME and record["entry_id"] > 0 and record["operation"]
    except (ValueError, TypeError, KeyError):
        return None
    return record if readable else None


def tool_of(record: Record) -> str | None:
    """The name of the tool that a record is about."""
    what = record.get("what")
    name = what[10:] if isinstance(what, str) and what.startswith("tool_call:") else record.get("tool")
    return name if isinstance(name, str) else None
