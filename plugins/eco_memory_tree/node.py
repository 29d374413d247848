"""A memory, and what a valid one may hold."""

import math
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from eco_host import EcoError, shorten

MAX_CONTENT = 2**20
MAX_TAGS = 256
MAX_LABEL = 1024

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class NodeError(EcoError):
    """A value is not valid for a memory, or the change is not allowed. Nothing was changed."""


@dataclass(frozen=True, slots=True)
class Node:
    """One memory. Times are epoch milliseconds; `count` says how often its `key` was added.

    `title` is the name that a person gave its note.
    """

    id: str
    content: str
    score: float
    tags: tuple[str, ...]
    parent_id: str | None
    source: str
    count: int
    created_at: int
    updated_at: int
    last_access: int = field(compare=False)
    key: str | None = None
    title: str | None = None

    def to_json(self) -> dict[str, Any]:
        """Every field but `key`, which only concerns the writer, and a `title` that is None."""
        return {
            "id": self.id,
            **({"title": self.title} if self.title else {}),
            "content": self.content,
            "score": self.score,
            "tags": list(self.tags),
            "parent_id": self.parent_id,
            "source": self.source,
            "count": self.count,
            "created_at": self.created_at,
            "updated_at": self.updated_at,
            "last_access": self.last_access,
        }


def now() -> int:
    return time.time_ns() // 1_000_000


def new_id() -> str:
    return f"n_{now():011x}{os.urandom(5).hex()}"  # ids that rise keep writes to their index on one page


def new_node(
    content: str, score: float, tags: Iterable[str], parent_id: str | None, source: str, key: str | None
) -> Node:
    """A checked node with a fresh id."""
    moment = now()
    return Node(
        new_id(),
        valid_content(content),
        valid_number(score, "score"),
        valid_tags(tags),
        valid_label(parent_id, "parent_id") if parent_id else None,
        valid_label(source, "source"),
        1,
        moment,
        moment,
        moment,
        key,
    )


def valid_content(content: object) -> str:
    if not isinstance(content, str) or not content or content.isspace():
        raise NodeError("content must be text, and not empty")
    try:
        size = len(content.encode())
    except UnicodeEncodeError:
        raise NodeError("content holds a lone surrogate, which is not Unicode text") from None
    if size > MAX_CONTENT:
        raise NodeError(f"content is {size:,} bytes, over the limit of {MAX_CONTENT >> 20} MiB")
    return content


def valid_number(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not -1e300 < value < 1e300:
        raise NodeError(f"{what} must be a finite number, not {shorten(repr(value), 60)}")
    return int(value) if abs(value) < 2**53 and value == math.floor(value) else float(value)


def valid_label(value: object, what: str) -> str:
    """An id, a tag or a source: one short line."""
    if not isinstance(value, str) or not 0 < len(value) <= MAX_LABEL or CONTROL.search(value):
        shown = shorten(repr(value), 60)
        raise NodeError(f"{what} must be one line of text of up to {MAX_LABEL:,} characters, not {shown}")
    return value


def valid_tags(tags: Iterable[object] | None) -> tuple[str, ...]:
    """Trimmed, in their order, with no blank or repeated one. A lone string is one tag."""
    given = (
        tag.strip() if isinstance(tag, str) else tag
        for tag in ([tags] if isinstance(tags, str) else tags or ())
    )
    unique = tuple(dict.fromkeys(valid_label(tag, "a tag") for tag in given if tag != ""))
    if len(unique) > MAX_TAGS:
        raise NodeError(f"{len(unique):,} tags are over the limit of {MAX_TAGS}")
    return unique


def cycles(parents: Mapping[str, str | None]) -> Iterator[list[str]]:
    """The ids on each cycle of a map from child to parent, in linear time."""
    seen: set[str] = set()
    for start in parents:
        path: list[str] = []
        at: str | None = start
        while at is not None and at not in seen:
            seen.add(at)
            path.append(at)
            at = parents.get(at)
        if at is not None and at in path:
            yield path[path.index(at) :]
