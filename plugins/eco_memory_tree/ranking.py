"""From a query to ranked nodes: BM25, fusion with vectors, and the lift from a node's place in the tree."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eco_memory_tree.store import IMPORTANCE_SHIFT, MAX_LENGTH, SEQ_SHIFT, Tables
from eco_memory_tree.terms import Query

Integers = NDArray[np.int64]

K1, B = 1.2, 0.5
#: The most that a node's `score` adds to, or takes from, its relevance.
SCORE_LIFT = 0.2
#: What a node gets of its best sibling's relevance, and of the best within `REACH` places of it.
SIBLING_SHARE, NEIGHBOUR_SHARE, REACH = 0.5, 0.4, 2
#: How many of the best matches, beyond the limit, pass relevance on.
SEEDS = 20


class Scores(NamedTuple):
    """Positive values for some nodes, by rising `seqs`."""

    seqs: Integers
    values: NDArray[np.floating]

    def where(self, keep: NDArray[np.bool_]) -> "Scores":
        return Scores(self.seqs[keep], self.values[keep])

    def within(self, scope: Integers | None) -> "Scores":
        return self if scope is None else self.where(np.isin(self.seqs, scope))

    def of(self, seqs: Sequence[int] | Integers) -> NDArray[np.floating]:
        """The value of each node, or 0."""
        if not len(self.seqs):
            return np.zeros(len(seqs))
        places = np.minimum(np.searchsorted(self.seqs, seqs), len(self.seqs) - 1)
        return np.where(self.seqs[places] == seqs, self.values[places], 0)

    def best(self, limit: int) -> dict[int, float]:
        """Best first, and among equals the newest."""
        top = self
        if len(self.seqs) > limit:
            top = self.where(self.values >= np.partition(self.values, -limit)[-limit])
        order = np.argsort(top.values, kind="stable")[::-1][:limit]
        return dict(zip(top.seqs[order].tolist(), top.values[order].tolist(), strict=True))


NOTHING = Scores(np.empty(0, np.int64), np.empty(0))


def scope(tables: Tables, tags: Sequence[str], under: str | None) -> Integers | None:
    """The seqs that pass the filters, or None if there is no filter."""
    lists = [*([tables.tagged(tags)] if tags else []), *([tables.under(under)] if under else [])]
    if not lists:
        return None
    return np.intersect1d(_integers(lists[0]), _integers(lists[-1]), assume_unique=True)


def bm25(tables: Tables, query: Query) -> Scores:
    """Every node that matches, scored exactly."""
    totals = tables.totals()
    groups: list[tuple[Integers, int, float]] = []
    matching = 0
    for number, term in enumerate([*query.terms, *query.hints], 1):
        postings = [(count, _integers(rowids)) for count, rowids in tables.postings(term)]
        holders = sum(len(rowids) for _, rowids in postings)
        rarity = math.log(1 + (totals.nodes - holders + 0.5) / (holders + 0.5))
        groups += [(rowids, count, rarity) for count, rowids in postings]
        if number <= len(query.terms):
            matching += holders
        elif not matching:
            break
    if not matching:
        return NOTHING

    arrays, counts, rarities = zip(*groups, strict=True)
    sizes = [len(array) for array in arrays]
    rowids, count = np.concatenate(arrays), np.repeat(counts, sizes)
    relative_length = (rowids & MAX_LENGTH) / max(totals.length / totals.nodes, 1)
    parts = np.repeat(rarities, sizes) * (K1 + 1) * count / (count + K1 * (1 - B + B * relative_length))

    order = np.argsort(rowids, kind="stable")  # a merge of the sorted runs
    rowids = rowids[order]
    starts = np.flatnonzero(np.diff(rowids, prepend=0))
    rowids = rowids[starts]
    lift = 1 + SCORE_LIFT * ((rowids >> IMPORTANCE_SHIFT & 0xFF) - 128) / 127
    scores = Scores(rowids >> SEQ_SHIFT, np.add.reduceat(parts[order], starts) * lift)
    # The sort is stable, so a node's first posting is of a term, not a hint, if it has any.
    return scores.where(order[starts] < matching) if query.hints else scores


def fuse(keywords: Scores, similar: Scores, weight: float) -> Scores:
    """A weighted sum, after scaling the best of each side to 1."""
    size = max((int(side.seqs[-1]) + 1 for side in (keywords, similar) if len(side.seqs)), default=0)
    total = np.zeros(size)
    for side, share in ((keywords, 1 - weight), (similar, weight)):
        if len(side.seqs):
            total[side.seqs] += side.values * (share / side.values.max())
    seqs = np.flatnonzero(total)
    return Scores(seqs, total[seqs])


def with_context(tables: Tables, own: Scores, limit: int, scope: Integers | None) -> Scores:
    """The best matches and their neighbours, each with its share of what matches around it."""
    seeds = own.best(limit + SEEDS)
    parents: dict[int, str] = {}
    best_child: dict[str, float] = {}
    nearby = dict.fromkeys(seeds, 0.0)
    for seq, parent, neighbours in tables.neighbours(list(seeds), REACH):
        parents[seq] = parent
        best_child[parent] = max(best_child.get(parent, 0), seeds[seq])
        for neighbour in neighbours:
            parents[neighbour] = parent
            nearby[neighbour] = max(nearby.get(neighbour, 0), NEIGHBOUR_SHARE * seeds[seq])
    seqs = sorted(nearby)
    # A root is its own best sibling, so that having no parent is no handicap.
    context = [
        nearby[seq] + SIBLING_SHARE * (best_child[parents[seq]] if seq in parents else seeds[seq])
        for seq in seqs
    ]
    return Scores(np.array(seqs, np.int64), own.of(seqs) + context).within(scope)


def _integers(text: str) -> Integers:
    return np.fromstring(text, np.int64, sep=",")
