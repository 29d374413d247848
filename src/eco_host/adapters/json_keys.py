"""JSON with a repeated key has no one meaning: some readers take the first value, and some the last."""

from collections import Counter
from typing import Any

from eco_host import shorten


class RepeatedKey(ValueError):
    """An object has the same key twice."""


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` that raises `RepeatedKey`."""
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise RepeatedKey(f"the key {shorten(key, 60)!r} is repeated")
    return members
