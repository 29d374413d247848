"""The `ecoAudit` service."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from eco_audit_chain import entries, export, kept, verifier
from eco_audit_chain.filters import Filters, cutoff
from eco_audit_chain.records import GENESIS, AuditError, Record, frame, parse
from eco_audit_chain.settings import AuditSettings
from eco_audit_chain.signing import public_key_of
from eco_audit_chain.store import Store
from eco_audit_chain.verifier import Progress, Verdict
from eco_audit_chain.writer import Writer
from eco_host import Call, CallError, ConfigError, Decision, ErrorCode, Kind, Level, Result

if TYPE_CHECKING:
    from eco_audit_chain.reader import Reader

DEFAULT_LIMIT, MAX_LIMIT = 20, 500
POLL_SECONDS = 0.2
_NOTES = "eco-audit-chain"

StrPath = str | os.PathLike[str]


@dataclass
class _Notes:
    """What is known of one call so far, kept in `call.state`."""

    args: entries.Arguments | None = None  # masked for the start, and used again for the outcome
    result: Result | None = None
    record: Record | None = None


class Audit:
    """One hash-chained log. It is safe to share between threads, and to use on both sides of a fork.

    Methods that read take the fields of `Filters` as keywords, with `from_` for `from`.
    """

    def __init__(self, settings: AuditSettings, home: Path) -> None:
        self.settings, self._home = settings, home
        self.folder = Path(os.path.abspath(settings.audit_dir or home / "audit"))
        key_dir = settings.key_dir or home / "audit-key"
        if key_dir.resolve().is_relative_to(self.folder.resolve()):
            place = settings.where("keyDir" if settings.key_dir else "auditDir")
            raise ConfigError(f"{place}: keyDir ({key_dir}) must be outside auditDir ({self.folder})")
        self._store = Store(self.folder, key_dir, home / "audit-index")
        self._writer = Writer(self._store, settings)
        self._must_exist = False
        #: Every folder that this service writes in.
        self.paths = (self.folder, key_dir, self._store.index_dir)

    def at(self, folder: StrPath) -> Self:
        """The service for the log in another folder, such as a copy."""
        settings = self.settings.model_copy(update={"audit_dir": Path(folder).expanduser()})
        try:
            other = type(self)(settings, self._home)
        except ConfigError:
            raise AuditError(f"{folder}: there can be no audit log here, as keyDir is inside") from None
        other._must_exist = True
        return other

    def require_log(self) -> None:
        """Raise unless a log is, or was, in the folder: a mistyped path must not pass for an empty log."""
        view = self._store.view()
        if not (view.segments or view.head or view.checkpoint is not None):
            raise AuditError(f"{self.folder}: there is no audit log here")

    def close(self) -> None:
        self._writer.close()

    # Writing

    def append(self, entry: Mapping[str, Any], operation: str = "note") -> Record:
        """Add any JSON object, masked and cut to size, and return its record. Failure is `AuditError`."""
        return self._writer.append(entries.operation_name(operation), entries.from_mapping(entry))

    def record_tool_call(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        result: object = None,
        *,
        level: Level | None = None,
        decision: Kind = "allow",
        reason: str = "",
        by: str = "",
        who: str = "agent",
        duration: float = 0.0,
        call_id: str | None = None,
    ) -> Record:
        """Record a call that did not go through the host. `duration` is in seconds."""
        error = CallError(ErrorCode.DENIED, reason) if decision == "deny" else None
        outcome = Result(result, error, Decision(decision, reason, level, by), duration=duration)
        return self._record(Call(tool, dict(args or {}), who=who, id=call_id), outcome)

    def record_denied(self, tool: str, level: Level | None, reason: str, call: Call | None = None) -> Record:
        """Record a denial. Given the `call`, it is recorded once however often this is called."""
        if call is None:
            return self.record_tool_call(tool, level=level, decision="deny", reason=reason)
        notes = _notes(call)
        if notes.record is None:
            denial = Result(error=CallError(ErrorCode.DENIED, reason), decision=Decision.deny(reason, level))
            notes.record = self._record(call, notes.result or denial)
        return notes.record

    def call_started(self, call: Call, decision: Decision) -> None:
        """The host is about to run a call. A risky one leaves evidence first, or does not run."""
        if self.settings.auto_record and decision.level not in ("L1", "L2"):
            args = _notes(call).args = entries.arguments(call)
            self._writer.append("tool_start", entries.from_call(call, args, decision))

    def call_ended(self, call: Call, result: Result) -> None:
        """The host has ended a call."""
        notes = _notes(call)
        notes.result = result
        if self.settings.auto_record and notes.record is None:
            notes.record = self._record(call, result)

    def _record(self, call: Call, result: Result) -> Record:
        args = _notes(call).args or entries.arguments(call)
        return self._writer.append("tool_call", entries.from_call(call, args, result.decision, result))

    # Proof

    def verify(
        self,
        checkpoints: StrPath | Iterable[StrPath] = (),
        public_keys: StrPath | Iterable[StrPath] = (),
        *,
        progress: Progress | None = None,
    ) -> Verdict:
        """Check the whole log, also against files of checkpoints. A public key is hex, or a file of it."""
        known = [found for path in _each(checkpoints) for found in kept.checkpoints(Path(path))]
        if self._must_exist and not known:
            self.require_log()
        return verifier.verify(self._store, known, [*map(kept.public_key, _each(public_keys))], progress)

    def checkpoint(self) -> Record:
        """Sign the log's present end, and return the checkpoint to keep elsewhere."""
        self.require_log()
        return self._writer.checkpoint().as_json()

    def public_key(self) -> str:
        """The key that verifies this user's checkpoints, in hex. The pair is created if there is none."""
        return public_key_of(self._store.seed())

    # Reading. What needs numpy or Jinja is imported at first use.

    @cached_property
    def _reader(self) -> "Reader":
        from eco_audit_chain.reader import Reader

        return Reader(self._store)

    def query(
        self, *, limit: int = DEFAULT_LIMIT, offset: int = 0, progress: Progress | None = None, **filters: Any
    ) -> list[Record]:
        """Records, newest first, and never more than 500."""
        lines = self._reader.lines(Filters.of(filters), newest_first=True, progress=progress)
        return list(filter(None, map(parse, _page(lines, min(limit, MAX_LIMIT), offset))))

    def export(
        self,
        format: str = "jsonl",
        *,
        limit: int | None = None,
        offset: int = 0,
        progress: Progress | None = None,
        **filters: Any,
    ) -> Iterator[str]:
        """Lines of `jsonl` or `csv`, oldest first, made as they are read."""
        lines = self._reader.lines(Filters.of(filters), newest_first=False, progress=progress)
        return export.render(_page(lines, limit, offset), format)

    def tail(self, count: int = 10, *, follow: bool = False, **filters: Any) -> Iterator[Record]:
        """The last records in the order written. With `follow`, then each new one, without end."""
        for lines in self._reader.tail(Filters.of(filters), count):
            yield from filter(None, map(parse, lines))
            if not follow:
                return
            time.sleep(POLL_SECONDS)

    def summary(self, *, progress: Progress | None = None, **filters: Any) -> Record:
        """Counts by decision, level, operation, tool and hour (UTC), with each call counted once."""
        from eco_audit_chain import tally

        segments = self._store.view().segments
        return tally.count(self._reader, segments, Filters.of(filters), progress=progress).summary()

    def stats(self) -> Record:
        """The log's size and span. `entries` counts records, as in `verify`, but nothing is verified."""
        from eco_audit_chain import tally

        segments = self._store.view().segments
        counted = tally.count(self._reader, segments, Filters.of({}))
        last = next((frame(line) for segment in segments[::-1] for line in segment.lines_backwards()), None)
        operations = counted.by["operation"]
        return {
            "entries": counted.records,
            "calls": operations["tool_call"] + operations["tool_start"] + operations["tool_ask"],
            "unfinished": operations["tool_start"],
            "denied_total": counted.by["decision"]["deny"],
            "first_time": counted.first_time,
            "last_time": counted.last_time,
            "last_hash": (last.link if last else GENESIS).hash.decode(),
            "segments": len(segments),
            "bytes": sum(segment.size for segment in segments),
        }

    def report(self, *, limit: int = 1000, progress: Progress | None = None, **filters: Any) -> str:
        """One self-contained HTML page, with the newest `limit` records in its table."""
        from eco_audit_chain import report

        return report.render(self._store, self._reader, filters, limit, progress)

    # Upkeep

    def trim(self, before: object, *, progress: Progress | None = None) -> Record:
        """Remove the oldest segments whose records are all older than `before`; say how many went."""
        from eco_audit_chain import upkeep

        return upkeep.trim(self._store, self._writer, cutoff(before), progress)

    def recover(
        self, checkpoints: StrPath | Iterable[StrPath] = (), *, progress: Progress | None = None
    ) -> Path:
        """Move a damaged log aside, and return where. A new log begins, with a record of the damage."""
        from eco_audit_chain import upkeep

        return upkeep.recover(self._store, self._writer, self.verify(checkpoints, progress=progress))

    def import_dsh(self, folder: StrPath, *, progress: Progress | None = None) -> Record:
        """Verify a dsh log, and add the records that are not here yet: `imported` and `skipped`."""
        from eco_audit_chain import upkeep

        return upkeep.import_dsh(self._store, self._writer, Path(folder), progress)


def _each(given: StrPath | Iterable[StrPath]) -> Iterable[StrPath]:
    return [given] if isinstance(given, str | os.PathLike) else given


def _notes(call: Call) -> _Notes:
    notes: _Notes = call.state.get(_NOTES) or call.state.setdefault(_NOTES, _Notes())
    return notes


def _page(lines: Iterator[bytes], limit: int | None, offset: int) -> Iterator[bytes]:
    if not (0 <= offset < 2**62 and 0 <= (limit or 0) < 2**62):
        raise AuditError(f"limit and offset are counts from 0 up, not {limit} and {offset}")
    return islice(lines, offset, None if limit is None else offset + limit)
