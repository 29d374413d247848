"""Records as JSON Lines or CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from eco_audit_chain.display import text
from eco_audit_chain.records import AuditError, parse, tool_of

FORMATS = ("jsonl", "csv")

_FIELDS = "operation who what level decision decided_by reason result cost call_id args".split()  # noqa: SIM905
_COLUMNS = ("entry_id", "time", "tool", *_FIELDS, "other", "prev_hash", "current_hash")
# A spreadsheet set to split at semicolons starts a cell after each one, whatever the quotes say.
_FORMULA = re.compile(r'(?:^|;)(?=[ "]*+[-=+@＝＋－＠])')


def render(lines: Iterable[bytes], format: str) -> Iterator[str]:
    """One line of text for each record, after a header for CSV."""
    if format not in FORMATS:
        raise AuditError(f"a format is jsonl or csv, not {format!r}")
    return _csv(lines) if format == "csv" else (line.decode().rstrip("\r\n") + "\n" for line in lines)


def _csv(lines: Iterable[bytes]) -> Iterator[str]:
    buffer = io.StringIO()
    writer = csv.writer(buffer)

    def row(cells: Iterable[str]) -> str:
        buffer.seek(0)
        buffer.truncate()
        writer.writerow(cells)
        return buffer.getvalue()

    yield row(_COLUMNS)
    for record in filter(None, map(parse, lines)):
        time = datetime.fromtimestamp(record.pop("timestamp"), UTC).isoformat(timespec="milliseconds")
        cells = [record.pop("entry_id"), time, tool_of(record), *(record.pop(name, None) for name in _FIELDS)]
        _, *hashes = (record.pop(name, None) for name in ("v", "prev_hash", "current_hash"))
        yield row(map(_cell, [*cells, record or None, *hashes]))


def _cell(value: object) -> str:
    cell = text(value)
    if ";" in cell or (not cell[:1].isalnum() and _FORMULA.match(cell)):
        return _FORMULA.sub(lambda at: at[0] + "'", cell)
    return cell
