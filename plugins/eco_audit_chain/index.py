"""A segment as columns of numbers, so that filtering and counting parse no JSON.

It is derived data: one file for each segment, outside the log, made again whenever it does not fit.
"""

import os
import zlib
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from eco_audit_chain.records import parse, tool_of
from eco_audit_chain.store import Segment, replace_file
from eco_host import make_private_dir, shorten

Column = NDArray[Any]

FACETS = ("operation", "decision", "level", "who", "tool", "denial")
#: Operations that announce a call, which a later record with the same call id may conclude.
OPENERS = ("tool_start", "tool_ask")

_VERSION = 1
_NUMBERS = ("time", "start", "length", "call")
_WORTH_SAVING = 2**16  # bytes of log; fewer are parsed sooner than a file is written


@dataclass
class Index:
    """One row for each readable record. A facet's column holds places in its `values`; 0 is none."""

    columns: dict[str, Column]
    values: dict[str, list[str | None]]
    size: int = 0
    checksum: int = 0
    stamp: tuple[int, ...] = ()

    @classmethod
    def of(cls, segment: Segment, file: Path) -> Self:
        """The saved index, brought up to date."""
        found = segment.path.stat()
        stamp = (found.st_ino, found.st_ctime_ns, segment.size)
        index = cls._load(file)
        if index and index.stamp == stamp:
            return index
        if not index or index.size > segment.size or _checksum(segment.path, index.size) != index.checksum:
            index = cls(
                {name: np.empty(0, np.uint8) for name in _NUMBERS + FACETS}, {f: [None] for f in FACETS}
            )
        added = segment.size - index.size
        index._extend(segment)
        index.stamp = stamp
        if added in (0, segment.size) or added > _WORTH_SAVING:
            with suppress(OSError):  # a full or read-only disk makes reading slower, not impossible
                make_private_dir(file.parent)
                replace_file(file, index._dump(), sync=False)
        return index

    def _extend(self, segment: Segment) -> None:
        kinds: dict[tuple[str | None, ...], int] = {}
        times, starts, lengths, calls, kind_of = [], [], [], [], []
        size, checksum = self.size, self.checksum
        for line in segment.lines(size):
            if record := parse(line):
                get, tool = record.get, tool_of(record)
                decision, call_id = get("decision"), get("call_id")
                denial = shorten(str(get("reason") or ""), 200) if decision == "deny" else None
                kind: tuple[Any, ...] = (
                    record["operation"],
                    decision,
                    get("level"),
                    get("who"),
                    tool,
                    denial,
                )
                try:
                    kind_of.append(kinds.setdefault(kind, len(kinds)))
                except TypeError:  # a list or an object is no value to filter by
                    kind = tuple(None if isinstance(value, list | dict) else value for value in kind)
                    kind_of.append(kinds.setdefault(kind, len(kinds)))
                times.append(record["timestamp"])
                starts.append(size)
                lengths.append(len(line))
                calls.append(blake2b(f"{call_id} {tool}".encode()).digest()[:8] if call_id else bytes(8))
            size, checksum = size + len(line), zlib.crc32(line, checksum)
        self.size, self.checksum = size, checksum

        added = {
            "time": np.array(times, np.float64),
            "start": np.array(starts, np.min_scalar_type(size)),
            "length": np.array(lengths, np.uint32),
            "call": np.frombuffer(b"".join(calls), np.uint64),
        }
        rows = np.array(kind_of, np.intp)
        for i, facet in enumerate(FACETS):
            places = {value: place for place, value in enumerate(self.values[facet])}
            codes = [places.setdefault(None if k[i] is None else str(k[i]), len(places)) for k in kinds]
            added[facet], self.values[facet] = (
                np.array(codes, np.min_scalar_type(len(places)))[rows],
                [*places],
            )
        self.columns = {name: np.concatenate([old, added[name]]) for name, old in self.columns.items()}

    def _dump(self) -> bytes:
        types = {name: column.dtype.str for name, column in self.columns.items()}
        header = [
            _VERSION,
            self.size,
            self.checksum,
            self.stamp,
            len(self.columns["time"]),
            types,
            self.values,
        ]
        data = b"".join(
            [orjson.dumps(header), b"\n", *(column.tobytes() for column in self.columns.values())]
        )
        return data + zlib.crc32(data).to_bytes(4)

    @classmethod
    def _load(cls, file: Path) -> Self | None:
        try:
            data = file.read_bytes()
        except OSError:
            return None
        if (
            not data.startswith(b"[%d," % _VERSION)
            or zlib.crc32(memoryview(data)[:-4]).to_bytes(4) != data[-4:]
        ):
            return None
        at = data.index(b"\n") + 1
        _, size, checksum, stamp, rows, types, values = orjson.loads(data[:at])
        columns = {}
        for name, dtype in types.items():
            columns[name] = np.frombuffer(data, dtype, rows, at)
            at += columns[name].nbytes
        return cls(columns, values, size, checksum, tuple(stamp))


def _checksum(path: Path, size: int) -> int:
    checksum = 0
    with path.open("rb") as file:
        for start in range(0, size, 2**20):
            checksum = zlib.crc32(os.pread(file.fileno(), min(2**20, size - start), start), checksum)
    return checksum
