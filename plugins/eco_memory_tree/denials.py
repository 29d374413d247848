"""What keeps the gate's records of denials trustworthy: nothing else may pass for one, or alter one."""

import re
from collections.abc import Iterable

from eco_memory_tree.node import Node, NodeError
from eco_memory_tree.terms import fold_tag, normalize

GATE = "gate"
PREFIX = "[SECURITY]"
NEVER_PRUNED = frozenset({"security", "denied"})

# On any line and behind any markup, since a reader cannot see where one memory ends and the next starts.
_RECORD = re.compile(r"^(?:[^\w\n]|_)*+(?<=\[)security[^\S\n]*+\][\W_]{0,20}denied", re.MULTILINE)


def is_denial(node: Node) -> bool:
    """Whether a gate wrote the node: ours, or dsh's, whose imported records have only their marks."""
    return node.source == GATE or (node.content.startswith(f"{PREFIX} denied ") and "denied" in node.tags)


def is_prunable(node: Node) -> bool:
    return node.source != GATE and NEVER_PRUNED.isdisjoint(map(fold_tag, node.tags))


def refuse_change(node: Node) -> None:
    if is_denial(node):
        raise NodeError(
            f"{node.id} records a denial by the permission gate, and cannot be changed or deleted"
        )


def imitates_denial(text: str) -> bool:
    return text.lstrip().startswith(PREFIX) or bool(_RECORD.search(normalize(text)))


def refuse_forgery(content: str | None, tags: Iterable[str] | None) -> None:
    """Raise if text from a model or a note bears the marks of a denial."""
    if content and imitates_denial(content):
        raise NodeError(f"only the permission gate may start a line with {PREFIX}")
    if "denied" in map(fold_tag, tags or ()):
        raise NodeError("only the permission gate may use the tag 'denied'")
