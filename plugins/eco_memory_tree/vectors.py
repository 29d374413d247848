"""The vectors of one model: made when a search needs them, stored, and held in memory as one matrix."""

import hashlib
import os
import threading
import time
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eco_host import EcoError
from eco_memory_tree.ranking import NOTHING, Scores
from eco_memory_tree.store import Store

Matrix = NDArray[np.float32]

BATCH = 32
#: How much of a text is embedded. No model of 8,192 tokens can find this too long.
MAX_BYTES = 8000
_UNNAMED = "function:"
_STORED = np.dtype("<f4")


class Unfinished(EcoError):
    """Time ran out with memories still to embed. Those that were embedded are stored."""


class Vectors:
    """Follows the store, whichever process changes it, at a cost that grows only with the changes."""

    def __init__(self, store: Store, function: Callable[[list[str]], Any], model: str | None) -> None:
        self._store, self._function, self._name = store, function, model
        self._lock = threading.Lock()
        self._reset(0)

    def similarities(self, query: str, seconds: float) -> Scores:
        """Each node's cosine with the query, after at most about `seconds` of embedding the new ones."""
        (vector,) = self._embed([query])
        with self._lock:
            self._catch_up(len(vector), time.monotonic() + seconds)
            if not self._used:
                return NOTHING
            return Scores(self._seqs[: self._used], self._matrix[: self._used] @ vector)

    def _reset(self, size: int) -> None:
        self._model = ""
        self._seqs = np.empty(0, np.int64)
        self._matrix: Matrix = np.zeros((0, size), np.float32)
        self._used = self._last_seq = self._last_change = 0
        self._missing: dict[int, None] = {}

    def _catch_up(self, size: int, deadline: float) -> None:
        if size != self._matrix.shape[1]:
            self._reset(size)
        self._model = self._model or f"{self._name or self._recognise()}/{size}"
        self._load()
        while self._missing:
            if time.monotonic() > deadline:
                raise Unfinished(
                    f"{len(self._missing):,} memories have no vector yet; `eco-host memory embed` makes them"
                )
            self._fill(list(islice(self._missing, BATCH)))

    def _recognise(self) -> str:
        """A name for a function that has none: that of the stored vectors, if it gives the same."""
        with self._store.reading() as tables:
            sample = tables.sample_vector(_UNNAMED)
        if sample:
            model, text, stored = sample
            old, (new,) = np.frombuffer(stored, _STORED), self._embed([text])
            if len(old) == len(new) and old @ new > 0.999:
                return model.rpartition("/")[0]
        return _UNNAMED + os.urandom(8).hex()

    def _load(self) -> None:
        """Bring in what was added, changed or removed. A row is zeros while it has no vector."""
        with self._store.reading() as tables:
            totals, last_change = tables.totals(), tables.last_change()
            if (totals.last_seq, last_change) == (self._last_seq, self._last_change):
                return
            changed = tables.changed_since(self._last_change) if self._used else []
            for seq in changed:
                self._missing.pop(seq, None)
                if (row := self._row(seq)) is not None:
                    self._matrix[row] = 0
            self._reserve(min(totals.last_seq - self._last_seq, totals.nodes))
            for seq, vector in tables.vectors(self._model, self._last_seq, changed):
                if seq > self._last_seq:
                    row, self._seqs[self._used], self._last_seq = self._used, seq, seq
                    self._used += 1
                else:
                    row = self._row(seq)
                if vector is None:
                    self._missing[seq] = None
                else:
                    self._matrix[row] = np.frombuffer(vector, _STORED)
            self._last_seq, self._last_change = totals.last_seq, last_change

    def _fill(self, seqs: list[int]) -> None:
        with self._store.reading() as tables:
            nodes = tables.by_seq(seqs)
            digests = {
                node.content: hashlib.blake2b(node.content.encode(), digest_size=16).digest()
                for node in nodes.values()
            }
            vectors = {
                text: stored
                for text, digest in digests.items()
                if (stored := tables.vector_of_text(self._model, digest))
            }
        if texts := [text for text in digests if text not in vectors]:
            made = self._embed(texts)
            if made.shape[1] != self._matrix.shape[1]:
                raise EcoError("the embeddings differ in length from one call to the next")
            vectors.update(zip(texts, (row.astype(_STORED).tobytes() for row in made), strict=True))
        with self._store.writing() as tables:
            for seq, node in nodes.items():
                tables.save_vector(
                    seq, node.content, self._model, digests[node.content], vectors[node.content]
                )
                self._matrix[self._row(seq)] = np.frombuffer(vectors[node.content], _STORED)
        for seq in seqs:
            del self._missing[seq]

    def _embed(self, texts: list[str]) -> Matrix:
        """Vectors of length 1, or of zeros."""
        reply = self._function(
            [text.encode(errors="replace")[:MAX_BYTES].decode(errors="ignore") for text in texts]
        )
        try:
            matrix = np.array(reply, np.float32)
        except (TypeError, ValueError):
            matrix = np.empty(0, np.float32)
        if matrix.ndim != 2 or len(matrix) != len(texts) or not matrix.size or not np.isfinite(matrix).all():
            raise EcoError("the embeddings are not one list of finite numbers for each text")
        matrix /= np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-30)
        return matrix

    def _row(self, seq: int) -> int | None:
        row = int(np.searchsorted(self._seqs[: self._used], seq))
        return row if row < self._used and self._seqs[row] == seq else None

    def _reserve(self, more: int) -> None:
        if (needed := self._used + more) > len(self._seqs):
            room = needed + needed // 4
            seqs, matrix = np.zeros(room, np.int64), np.zeros((room, self._matrix.shape[1]), np.float32)
            seqs[: self._used], matrix[: self._used] = self._seqs[: self._used], self._matrix[: self._used]
            self._seqs, self._matrix = seqs, matrix
