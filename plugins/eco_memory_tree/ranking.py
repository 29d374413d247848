"""From a query to ranked nodes: BM25, fusion with vectors, and the lift from a node's place in the tree."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from eco_memory_tree.store import IMPORTANCE_SHIFT, MAX_LENGTH, SEQ_SHIFT, Tables, Totals
from eco_memory_tree.terms import Query

Integers = NDArray[np.int64]
Floats = NDArray[np.floating]

K1, B = 1.2, 0.5
#: The most that a node's `score` adds to, or takes from, its relevance.
SCORE_LIFT = 0.2
#: What a node gets of its best sibling's relevance, and of the best within `REACH` places of it.
SIBLING_SHARE, NEIGHBOUR_SHARE, REACH = 0.5, 0.5, 2
#: How many of the best matches, beyond the limit, pass relevance on.
SEEDS = 20
KEPT_POSTINGS = 2_000_000  # 32 MB


class Scores(NamedTuple):
    """Values for some nodes, by rising `seqs`."""

    seqs: Integers
    values: Floats

    def where(self, keep: NDArray[np.bool_]) -> "Scores":
        return Scores(self.seqs[keep], self.values[keep])

    def within(self, scope: Integers | None) -> "Scores":
        return self if scope is None else self.where(np.isin(self.seqs, scope))

    def of(self, seqs: Sequence[int] | Integers) -> Floats:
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


class Keywords:
    """BM25. Common terms cost most and recur most, so weights are kept until the index changes."""

    def __init__(self) -> None:
        self._totals: Totals | None = None
        self._kept: dict[str, tuple[Integers, Floats]] = {}
        self._room = 0

    def scores(self, tables: Tables, query: Query) -> Scores:
        """Every node that matches, scored exactly. Only one transaction at a time may call this."""
        totals = tables.totals()
        if totals != self._totals or self._room < 0:
            self._totals, self._kept, self._room = totals, {}, KEPT_POSTINGS
        postings = [self._weights(tables, totals, term) for term in query.terms]
        if not (matching := sum(len(rowids) for rowids, _ in postings)):
            return NOTHING
        postings += [self._weights(tables, totals, hint) for hint in query.hints]
        rowids, weights = map(np.concatenate, zip(*postings, strict=True))
        order = np.argsort(rowids, kind="stable")  # a merge of the sorted runs
        rowids = rowids[order]
        starts = np.flatnonzero(np.concatenate(([True], rowids[1:] != rowids[:-1])))
        scores = Scores(rowids[starts] >> SEQ_SHIFT, np.add.reduceat(weights[order], starts))
        # The sort is stable, so a node's first posting is of a term, not a hint, if it has any.
        return scores.where(order[starts] < matching) if query.hints else scores

    def _weights(self, tables: Tables, totals: Totals, term: str) -> tuple[Integers, Floats]:
        if term in self._kept:
            return self._kept[term]
        if not (groups := tables.postings(term)):
            return NOTHING
        arrays = [_integers(rowids) for _, rowids in groups]
        rowids = np.concatenate(arrays)
        count = np.repeat([count for count, _ in groups], [len(array) for array in arrays])
        rarity = math.log(1 + (totals.nodes - len(rowids) + 0.5) / (len(rowids) + 0.5))
        damping = K1 * (1 - B) + (rowids & MAX_LENGTH) * (K1 * B / max(totals.length / totals.nodes, 1))
        lift = 1 + ((rowids >> IMPORTANCE_SHIFT & 0xFF) - 128) * (SCORE_LIFT / 127)
        self._kept[term] = rowids, rarity * (K1 + 1) * count / (count + damping) * lift
        self._room -= len(rowids) + 32
        return self._kept[term]


def fuse(keywords: Scores, cosines: Scores, weight: float, floor: float) -> Scores:
    """A weighted sum for the nodes that match by a keyword, or by a cosine above `floor`.

    Cosines are measured from their mean but not stretched to their best, so a model that finds all texts
    alike, as an English one does with Chinese, has little say.
    """
    total = np.zeros(
        max((int(side.seqs[-1]) + 1 for side in (keywords, cosines) if len(side.seqs)), default=0)
    )
    if len(cosines.seqs):
        mean = min(float(cosines.values.mean()), 0.99)
        lead = np.maximum((cosines.values - mean) / (1 - mean), cosines.values / 100)
        total[cosines.seqs] = weight * lead * (cosines.values > floor)
    if len(keywords.seqs):
        total[keywords.seqs] += keywords.values * ((1 - weight) / keywords.values.max())
    seqs = np.flatnonzero(total > 0)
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
