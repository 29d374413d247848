"""Read and verify the audit log of the dsh plugin eco-audit-chain 0.3."""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from eco_audit_chain.records import GENESIS, LAST_TIME, AuditError, Record, sm3

MAX_LINE = 64 * 2**20

_LIVE = "trace_audit.jsonl"
_TEXT_FIELDS = ("operation", "prev_hash", "current_hash", "input_data", "input_hash", "output_hash")
_CHAIN_FIELDS = {*_TEXT_FIELDS, "operator", "entry_id", "timestamp"}
_ELEMENTS = ("when", "who", "what", "result", "cost")


class Original(NamedTuple):
    """A verified record. `source` says where it stood, and `size` how many bytes it took."""

    operation: str
    timestamp: float
    entry: Record
    source: Record
    size: int


def files(folder: Path) -> list[Path]:
    """The archives, oldest first, and then the live file."""
    found = [path for path in folder.glob("*") if fnmatchcase(path.name.lower(), "trace_audit*.jsonl")]
    if not found:
        raise AuditError(f"{folder}: there is no dsh audit log here; expected a folder with {_LIVE}")
    return sorted(found, key=lambda path: (not path.name.lower().startswith("trace_audit_"), path.name))


def read(path: Path) -> Iterator[Original]:
    """Each record of one file, or `AuditError` at the first damaged line."""
    previous = GENESIS.hash.decode()
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), b""), 1):
            try:
                if len(line) == MAX_LINE:
                    raise ValueError(f"the line is over {MAX_LINE >> 20} MiB")
                if not (text := line.decode("utf-8-sig")).strip():
                    continue
                record, entry = _verified(text, previous)
            except UnicodeDecodeError:
                raise AuditError(f"{path}:{number}: this is not UTF-8 text; save the file as UTF-8") from None
            except (json.JSONDecodeError, RecursionError):
                raise AuditError(f"{path}:{number}: the line is not a whole JSON record") from None
            except ValueError as error:
                raise AuditError(f"{path}:{number}: {error}") from None
            previous = record["current_hash"]
            source = {"file": path.name, "line": number, "operator": record.get("operator"), "hash": previous}
            yield Original(record["operation"], record["timestamp"], entry, source, len(line))


def _verified(text: str, previous: str) -> tuple[Record, Record]:
    record = json.loads(text)
    if not (
        isinstance(record, dict)
        and all(isinstance(record.get(name), str) for name in _TEXT_FIELDS)
        and type(record.get("timestamp")) in (int, float)
        and 0 <= record["timestamp"] < LAST_TIME
    ):
        raise ValueError("the line is not a dsh audit record")
    if record["prev_hash"] != previous:
        raise ValueError("the record does not follow the one before it: records were removed, added or moved")
    if record["input_hash"] != _sm3(record["input_data"]):
        raise ValueError("the record was changed: input_hash is wrong")
    timestamp = json.loads(text, parse_int=str, parse_float=str)["timestamp"]  # hashed as it is written
    parts = (previous, timestamp, record["operation"], record["input_hash"], record["output_hash"])
    if record["current_hash"] != _sm3("".join(parts)):
        raise ValueError("the record was changed: current_hash is wrong")

    entry = json.loads(record["input_data"])
    if not isinstance(entry, dict):
        raise ValueError("input_data is not an entry")
    for key in sorted((record.keys() | entry.keys()) - _CHAIN_FIELDS):
        if key not in record or not _agrees(key, entry, record[key]):
            raise ValueError(f"the record was changed: {key!r} is not what was hashed")
    return record, {key: record[key] for key in _ELEMENTS if key in record} | entry


def _agrees(key: str, entry: Record, shown: Any) -> bool:
    """After hashing, dsh fills in the five elements, makes `when` a number and the other four text."""
    hashed = entry.get(key)
    if key in entry and json.dumps(hashed, sort_keys=True) == json.dumps(shown, sort_keys=True):
        return True
    if key not in _ELEMENTS:
        return False
    if key == "when":
        return not (hashed and type(hashed) in (int, float))
    if not hashed:
        return key in ("who", "what") or shown in ("", json.dumps(hashed))
    if type(hashed) in (int, float):
        return _number(shown) == float(hashed)
    return isinstance(shown, str) and not isinstance(hashed, str)


def _number(text: Any) -> float | None:
    try:
        return float(text)
    except (ValueError, TypeError):
        return None


def _sm3(text: str) -> str:
    """JavaScript writes a lone surrogate to UTF-8 as U+FFFD."""
    return sm3(text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()).decode()
