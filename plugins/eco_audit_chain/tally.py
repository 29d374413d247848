"""Count records, with each call counted once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import numpy as np

from eco_audit_chain.filters import Filters
from eco_audit_chain.index import OPENERS, Column, Index
from eco_audit_chain.reader import Reader
from eco_audit_chain.records import Record
from eco_audit_chain.store import Segment
from eco_audit_chain.verifier import Progress

SUMMARY_FACETS = ("decision", "level", "operation", "tool")


@dataclass
class Tally:
    """`records` passed the filters; `entries` and the rest leave out the start of a call that ended."""

    facets: Collection[str]
    records: int = 0
    entries: int = 0
    first_time: float | None = None
    last_time: float | None = None
    by: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    denied_tools: Counter[str] = field(default_factory=Counter)
    #: For each decision, the count in each hour since the epoch.
    hours: dict[str | None, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))

    def add(self, index: Index, rows: Column) -> None:
        if not len(rows):
            return
        self.entries += len(rows)
        for facet in self.facets:
            self.by[facet].update(_counts(index, facet, rows))
        times, decisions = index.columns["time"].take(rows), index.columns["decision"].take(rows)
        self.first_time = min(float(times.min()), np.inf if self.first_time is None else self.first_time)
        self.last_time = max(float(times.max()), self.last_time or 0)
        hours = (times / 3600).astype(np.int32)
        for code, decision in enumerate(index.values["decision"]):
            found, counts = np.unique(hours[decisions == code], return_counts=True)
            self.hours[decision].update(dict(zip(found.tolist(), counts.tolist(), strict=True)))
            if decision == "deny":
                self.denied_tools.update(_counts(index, "tool", rows[decisions == code]))

    def summary(self) -> Record:
        by_hour: Counter[int] = Counter()
        for counts in self.hours.values():
            by_hour.update(counts)
        return {
            "entries": self.entries,
            "denied_total": self.by["decision"]["deny"],
            **{f"by_{facet}": dict(self.by[facet].most_common()) for facet in SUMMARY_FACETS},
            "by_hour": {_hour(hour): count for hour, count in sorted(by_hour.items())},
        }


def count(
    reader: Reader,
    segments: Sequence[Segment],
    filters: Filters,
    facets: Collection[str] = SUMMARY_FACETS,
    progress: Progress | None = None,
) -> Tally:
    """A call's start counts only when no later record concludes it, or when it is asked for by name."""
    tally = Tally(facets)
    calls: list[Column] = []
    starts: list[tuple[Index, Column]] = []  # with each row's place among all the `calls`
    seen = 0
    for segment, index in reader.indexes(segments, progress):
        chosen = reader.select(segment, index, filters)
        tally.records += int(np.count_nonzero(chosen))
        if not filters.operation:
            calls.append(index.columns["call"].copy())  # a view would hold on to the whole index
            is_opener = np.array([name in OPENERS for name in index.values["operation"]])
            rows = np.flatnonzero(chosen & is_opener.take(index.columns["operation"]) & (calls[-1] != 0))
            if len(rows):
                starts.append((_part(index, rows), seen + rows))
            chosen[rows] = False
            seen += len(chosen)
        tally.add(index, np.flatnonzero(chosen))
    if starts:
        unfinished = _is_last(np.concatenate(calls))
        for index, places in starts:
            tally.add(index, np.flatnonzero(unfinished[places]))
    return tally


def _is_last(calls: Column) -> Column:
    """The rows that no later one shares a call with."""
    order = np.argsort(calls)
    ordered = calls[order]
    runs = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    last = np.zeros(len(calls), bool)
    last[np.maximum.reduceat(order, runs)] = True
    return last


def _part(index: Index, rows: Column) -> Index:
    return Index({name: column[rows] for name, column in index.columns.items()}, index.values)


def _counts(index: Index, facet: str, rows: Column) -> dict[str, int]:
    counts = np.bincount(index.columns[facet].take(rows)).tolist()
    return {value: n for value, n in zip(index.values[facet], counts, strict=False) if value and n}


def _hour(hour: int) -> str:
    return datetime.fromtimestamp(hour * 3600, UTC).isoformat()[:16] + "Z"
