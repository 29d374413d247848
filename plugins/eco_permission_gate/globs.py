"""Globs in which only `*` is special, matched in linear time."""

from collections.abc import Callable
from enum import IntEnum
from fnmatch import fnmatchcase
from functools import partial
from operator import methodcaller

#: Stands for text that is unknown until run time. No path or shell text can hold a NUL.
HOLE = "\0"
MAX_OPTIONAL_FOLDERS = 6


class Match(IntEnum):
    NO = 0
    #: It depends on text that is unknown until run time.
    MAYBE = 1
    YES = 2


class Glob:
    """`*` crosses `/` and newlines, and `**/` may also match nothing. With `bare`, so may a final ` *`."""

    __slots__ = ("_forms", "matches", "prefix", "text")

    def __init__(self, text: str, bare: bool = False) -> None:
        self.text = text
        first, *rest = text.split("**/", MAX_OPTIONAL_FOLDERS)
        forms = [first]
        for part in rest:
            forms = [form + middle + part for form in forms for middle in ("*/", "")]
        if bare:
            forms += [form[:-2] for form in forms if form.endswith(" *")]
        self._forms = [form.split("*") for form in forms]
        #: The text that every match starts with.
        self.prefix = min((pieces[0] for pieces in self._forms), key=len)
        self.matches = _matcher(self._forms)

    def test(self, text: str) -> Match:
        """Like `matches`, for text in which a NUL stands for anything, or for no word at all."""
        if self.matches(text):
            return Match.YES
        if HOLE not in text:
            return Match.NO
        ways = [way.split(HOLE) for way in (text, text.removesuffix(f" {HOLE}"))]
        return Match.MAYBE if any(_overlap(a, b) for a in self._forms for b in ways) else Match.NO


def _matcher(forms: list[list[str]]) -> Callable[[str], bool]:
    """The usual shapes are one method of `str`."""
    match forms:
        case [[whole]]:
            return whole.__eq__
        case [[start, ""]]:
            return methodcaller("startswith", start)
        case [["", end]]:
            return methodcaller("endswith", end)
        case [pieces]:
            return partial(_matches, pieces)
    return lambda text: any(_matches(pieces, text) for pieces in forms)


def shell_matches(glob: str, name: str) -> bool:
    """By the shell's rules, where `?` and `[` are special too. Only those need a regex to be compiled."""
    return fnmatchcase(name, glob) if "?" in glob or "[" in glob else _matches(glob.split("*"), name)


def _matches(pieces: list[str], text: str) -> bool:
    """Taking each piece at its first place is never wrong, so nothing is tried twice."""
    if len(pieces) == 1:
        return text == pieces[0]
    start, end = len(pieces[0]), len(text) - len(pieces[-1])
    if start > end or not text.startswith(pieces[0]) or not text.endswith(pieces[-1]):
        return False
    for piece in pieces[1:-1] if len(pieces) > 2 else ():
        if (start := text.find(piece, start, end)) < 0:
            return False
        start += len(piece)
    return True


def _overlap(a: list[str], b: list[str]) -> bool:
    """Whether some text matches both. When each has a star, only their two ends can disagree."""
    if len(a) == 1 or len(b) == 1:
        return _matches(b, a[0]) if len(a) == 1 else _matches(a, b[0])
    return (a[0].startswith(b[0]) or b[0].startswith(a[0])) and (
        a[-1].endswith(b[-1]) or b[-1].endswith(a[-1])
    )
