"""One search from end to end, and what happens when the vectors fail."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from eco_host import Context, EcoError, describe, redact
from eco_memory_tree import ranking
from eco_memory_tree.hits import Hit, Hits
from eco_memory_tree.ranking import NOTHING, Scores
from eco_memory_tree.settings import MemorySettings
from eco_memory_tree.store import Store, StoreError
from eco_memory_tree.terms import parse_query
from eco_memory_tree.vectors import Unfinished, Vectors

#: How long one search may spend on embedding memories before it answers from keywords.
EMBEDDING_SECONDS = 20.0
#: After a failure that took longer than the first, searches leave the vectors alone for the second.
SLOW_FAILURE_SECONDS, REST_SECONDS = 4.0, 60.0
NO_VECTORS = "no vectors: set embeddingEndpoint, or call set_embedding_fn"


class Searcher:
    def __init__(self, ctx: Context, settings: MemorySettings, store: Store) -> None:
        self._ctx, self._settings, self._store = ctx, settings, store
        self._lock = threading.Lock()
        self._keywords = ranking.Keywords()
        self.use(None, None)

    def use(self, function: Callable[[list[str]], Any] | None, model: str | None) -> None:
        """Embed with `function` or, given None, with the configured service."""
        self._vectors = Vectors(self._store, function, model) if function else None
        #: Why the last search could not use the vectors.
        self.failure: str | None = None
        self._rest_until = 0.0

    @property
    def configured(self) -> bool:
        return bool(self._vectors or self._settings.embedding_endpoint)

    def embed_all(self) -> None:
        if not self.configured:
            raise EcoError(NO_VECTORS)
        self._source().similarities("memory", math.inf)
        self.failure = None

    def search(self, query: str, limit: int, tags: Sequence[str], under: str | None, by_vector: bool) -> Hits:
        weight = 1 if by_vector else self._settings.vector_weight
        wanted = weight > 0 and self.configured and bool(query.strip())
        cosines = self._similarities(query) if wanted else None
        with self._store.reading() as tables:
            scope = ranking.scope(tables, tags, under)
            own = NOTHING
            if cosines is None or weight < 1:
                own = self._keywords.scores(tables, parse_query(query)).within(scope)
            if cosines is not None and not by_vector:
                own = ranking.fuse(own, cosines, weight, self._settings.min_similarity).within(scope)
            elif cosines is not None:
                own = cosines.where(cosines.values > self._settings.min_similarity).within(scope)
            best = (own if by_vector else ranking.with_context(tables, own, limit, scope)).best(limit)
            seqs = list(best)
            nodes = tables.by_seq(seqs)
        self._store.touch(nodes)
        similarities = [None] * len(seqs) if cosines is None else cosines.of(seqs).tolist()
        hits = (
            Hit(nodes[seq], best[seq], value > 0, similarity)
            for seq, value, similarity in zip(seqs, own.of(seqs).tolist(), similarities, strict=True)
            if seq in nodes  # another thread may have removed it since its cosine was taken
        )
        hint = NO_VECTORS if by_vector and not self.configured else self.failure
        return Hits(hits, cosines is not None, hint if cosines is None else None)

    def _similarities(self, query: str) -> Scores | None:
        start = time.monotonic()
        if start < self._rest_until:
            return None
        try:
            cosines = self._source().similarities(query, EMBEDDING_SECONDS)
        except StoreError:
            raise
        except Unfinished as error:
            self.failure = str(error)
        except Exception as error:
            if (failure := redact(describe(error))) != self.failure:
                self._ctx.log_failure("searching by keywords alone", error)
            self.failure = failure
            if time.monotonic() - start > SLOW_FAILURE_SECONDS:
                self._rest_until = time.monotonic() + REST_SECONDS
        else:
            self.failure = None
            return cosines
        return None

    def _source(self) -> Vectors:
        with self._lock:
            if self._vectors is None:
                from eco_memory_tree.embedding import Endpoint

                settings = self._settings
                key, model = settings.embedding_api_key.get_secret_value(), settings.embedding_model
                endpoint = Endpoint(settings.embedding_endpoint, key, model)
                self._ctx.on_close(endpoint.close)
                self._vectors = Vectors(self._store, endpoint, model)
            return self._vectors
