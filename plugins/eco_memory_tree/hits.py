"""What a search returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from eco_memory_tree.node import Node


@dataclass(frozen=True, slots=True)
class Hit:
    """`matched` is false for a node that came in as the neighbour of one that matched.

    `relevance` compares hits of one search only. `similarity` is the cosine, when vectors were used.
    """

    node: Node
    relevance: float
    matched: bool = True
    similarity: float | None = None

    def to_json(self) -> dict[str, Any]:
        hit = {"node": self.node.to_json(), "relevance": round(self.relevance, 6), "matched": self.matched}
        return hit if self.similarity is None else {**hit, "similarity": round(self.similarity, 6)}


class Hits(list[Hit]):
    """Best first. `vector_enabled` says whether vectors took part, and `hint` why they did not."""

    def __init__(
        self, hits: Iterable[Hit] = (), vector_enabled: bool = False, hint: str | None = None
    ) -> None:
        super().__init__(hits)
        self.vector_enabled, self.hint = vector_enabled, hint

    def to_json(self) -> dict[str, Any]:
        found = {"vector_enabled": self.vector_enabled, "results": [hit.to_json() for hit in self]}
        return {**found, "hint": self.hint} if self.hint else found
