"""What every benchmark shares: fair timing, and one table of ratio against target."""

import json
import os
import statistics
import time
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from rich.console import Console
from rich.table import Table


class Row(NamedTuple):
    """One result. `goal` says how `target` is read.

    faster: the peer's time over ours is at least `target`.
    within: our figure over the peer's is at most `target`.
    score:  our figure itself is at least `target`.
    """

    work: str
    ours: float
    unit: str
    peer: str = ""
    theirs: float | None = None
    goal: Literal["faster", "within", "score"] = "faster"
    target: float | None = None

    def cells(self) -> list[str]:
        ours = f"{_figure(self.ours)} {self.unit}"
        peer = "" if self.theirs is None else f"{self.peer}: {_figure(self.theirs)} {self.unit}"
        if self.goal == "score" or self.theirs is None:
            value, ratio, target = self.ours, "", f">= {self.target}"
        elif self.goal == "faster":
            value = self.theirs / self.ours
            ratio, target = f"{_figure(value)}x faster", f">= {self.target}x"
        else:
            value = self.ours / self.theirs
            ratio, target = f"{_figure(value)}x of it", f"<= {self.target}x"
        if self.target is None:
            return [self.work, ours, peer, ratio, "", ""]
        met = value <= self.target if self.goal == "within" else value >= self.target
        return [self.work, ours, peer, ratio, target, "met" if met else "MISSED"]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def side_by_side(*jobs: Callable[[], object], rounds: int = 7) -> list[float]:
    """The median seconds of each job. They take turns, so that a busy moment hits them all."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def show(rows: Iterable[Row]) -> None:
    """Print the table or, when `BENCH_ROWS` names a file, add the rows to it for one table at the end."""
    if path := os.environ.get("BENCH_ROWS"):
        with open(path, "a") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        return
    table = Table("Work", "eco-host", "Peer", "Ratio", "Target", "", box=None)
    for row in rows:
        table.add_row(*row.cells())
    Console(markup=False, highlight=False, width=190).print(table)
