"""Select records across segments, in order of time."""

import heapq
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from eco_audit_chain.filters import Filters
from eco_audit_chain.index import Column, Index
from eco_audit_chain.records import CHAIN_FIELDS, parse
from eco_audit_chain.store import Segment, Store
from eco_audit_chain.verifier import Progress

_REMEMBERED_SEARCHES = 4096  # each is one bit for each record of a segment
_ALSO_TYPED = {
    "decision": {"allowed": "allow", "asked": "ask", "denied": "deny"},
    "level": {digit: f"l{digit}" for digit in "1234"},
}


class Reader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._searches: dict[tuple[Any, ...], Column] = {}

    def index(self, segment: Segment) -> Index:
        return Index.of(segment, self._index_file(segment))

    def forget(self, segment: Segment) -> None:
        self._index_file(segment).unlink(missing_ok=True)

    def _index_file(self, segment: Segment) -> Path:
        return self._store.index_dir / self._store.name / f"{segment.path.stem}.index"

    def indexes(
        self, segments: Sequence[Segment], progress: Progress | None = None
    ) -> Iterator[tuple[Segment, Index]]:
        done, total = 0, sum(segment.size for segment in segments)
        for segment in segments:
            with suppress(FileNotFoundError):  # trimmed meanwhile
                yield segment, self.index(segment)
            done += segment.size
            if progress:
                progress(done, total)

    def select(self, segment: Segment, index: Index, filters: Filters) -> Column:
        """Which of a segment's rows pass."""
        chosen = _by_columns(index, filters)
        if filters.keyword and chosen.any():
            chosen &= self._by_keyword(segment, index, filters.keyword.lower())
        return chosen

    def lines(
        self, filters: Filters, *, newest_first: bool, progress: Progress | None = None
    ) -> Iterator[bytes]:
        """The lines that pass. Imported records stand late in the chain, so segments overlap in time."""
        sign, segments = -1 if newest_first else 1, self._store.view().segments

        def run(segment: Segment, opens_at: float) -> Iterator[tuple[float, int, bytes]]:
            order = sign * segment.first
            yield opens_at, order, b""  # keeps the segment unread until the merge gets to it
            for _, index in self.indexes([segment]):
                rows = np.flatnonzero(self.select(segment, index, filters))
                rows = rows[np.argsort(index.columns["time"][rows], kind="stable")][::sign]
                times = (sign * index.columns["time"][rows]).tolist()
                for time, line in zip(times, _read(segment, index, rows), strict=True):
                    yield time, order, line

        runs, total = [], 0
        for segment, index in self.indexes(segments, progress):
            if len(times := index.columns["time"][_by_columns(index, filters)]):
                runs.append(run(segment, float(-times.max() if newest_first else times.min())))
                total += len(times) + 1
        for done, (_, _, line) in enumerate(heapq.merge(*runs)):
            if line:
                yield line
            elif progress:
                progress(done, total)

    def tail(self, filters: Filters, count: int) -> Iterator[list[bytes]]:
        """The last `count` lines that pass, in the chain's order; then, each time, those added since."""
        segments = self._store.view().segments
        lines: list[bytes] = []
        for segment, index in self.indexes(segments[::-1]):
            if len(lines) >= count:
                break
            rows = np.flatnonzero(self.select(segment, index, filters))
            lines[:0] = _read(segment, index, rows[len(lines) - count :])
        yield lines
        while True:
            seen, segments = {s.first: s.size for s in segments}, self._store.view().segments
            lines = []
            for segment, index in self.indexes([s for s in segments if s.size != seen.get(s.first)]):
                size = seen.get(segment.first, 0)
                new = index.columns["start"] >= (size if size < segment.size else 0)  # smaller: a new chain
                lines += _read(segment, index, np.flatnonzero(new & self.select(segment, index, filters)))
            yield lines

    def _by_keyword(self, segment: Segment, index: Index, keyword: str) -> Column:
        """Searching reads the whole segment, so the answer is kept for the next page or the next ask."""
        starts, key = index.columns["start"], (index.stamp, keyword)
        if (bits := self._searches.get(key)) is None:
            if len(self._searches) >= _REMEMBERED_SEARCHES:
                self._searches.clear()
            found, at, holds = [], 0, _keyword_test(keyword)
            for line in segment.lines():
                if holds(line):
                    found.append(at)
                at += len(line)
            bits = self._searches[key] = np.packbits(np.isin(starts, found))
        return np.unpackbits(bits, count=len(starts)).view(bool)


def _by_columns(index: Index, filters: Filters) -> Column:
    times = index.columns["time"]
    chosen = np.ones(len(times), bool)
    for facet in ("operation", "decision", "level", "who", "tool"):
        if wanted := getattr(filters, facet):
            passes = [value is not None and _same(facet, value, wanted) for value in index.values[facet]]
            chosen &= np.array(passes).take(index.columns[facet])
    if filters.from_ is not None:
        chosen &= times >= filters.from_
    if filters.to is not None:
        chosen &= times <= filters.to
    return chosen


def _same(facet: str, value: str, wanted: str) -> bool:
    value, wanted = value.lower(), wanted.strip().lower()
    if facet == "tool" and "*" in wanted:
        return fnmatchcase(value, wanted.replace("[", "[[]").replace("?", "[?]"))
    return value in (wanted, _ALSO_TYPED.get(facet, {}).get(wanted))


def _keyword_test(keyword: str) -> Callable[[bytes], bool]:
    """Look in the raw line first. A hit there may still be in a key, a hash or an escape."""
    written = orjson.dumps(keyword)[1:-1]
    text, bytes_will_do = written.decode(), all(c.isascii() or c == c.upper() for c in keyword)

    def holds(line: bytes) -> bool:
        if not (written in line.lower() if bytes_will_do else text in line.decode(errors="replace").lower()):
            return False
        record = parse(line) or {}
        own = [value for key, value in record.items() if key == "operation" or key not in CHAIN_FIELDS]
        return keyword == record.get("current_hash") or _holds(own, keyword)

    return holds


def _holds(value: Any, keyword: str) -> bool:
    if isinstance(value, dict | list):
        return any(_holds(item, keyword) for item in (value.values() if isinstance(value, dict) else value))
    return value is not None and keyword in str(value).lower()


def _read(segment: Segment, index: Index, rows: Column) -> Iterator[bytes]:
    places = zip(index.columns["length"][rows].tolist(), index.columns["start"][rows].tolist(), strict=True)
    with segment.path.open("rb", buffering=0) as file:
        for length, start in places:
            yield os.pread(file.fileno(), length, start)
