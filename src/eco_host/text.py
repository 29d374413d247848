"""Text for messages and terminals."""

import difflib
import re
from collections.abc import Iterable


def printable(text: str, keep: str = "") -> str:
    """Show control and invisible characters, except those in `keep`, as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in keep else ascii(c)[1:-1] for c in text)


def shorten(text: str, limit: int) -> str:
    """Cut `text` to `limit` characters, ending with an ellipsis when it was longer."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def suggest(word: str, known: Iterable[str]) -> str:
    """The tail of an error about a misspelt `word`: the nearest known name, or else all of them."""
    names = {name.lower(): name for name in known}
    if near := difflib.get_close_matches(word[:100].lower(), names, 1):
        return f"; did you mean {names[near[0]]!r}?"
    return f"; known: {shorten(', '.join(sorted(names.values())), 400)}" if names else ""


def fold(key: object) -> str:
    """The spelling that `l4Mode`, `l4_mode` and `L4-MODE` share."""
    return re.sub(r"[-_]", "", str(key)).lower()
