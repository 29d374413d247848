"""Find the secrets in a text. One pass finds the telling words, and only those places are looked at."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from functools import cache

from ahocorasick_rs import AhoCorasick, Implementation

from eco_host.redaction.extent import value_end
from eco_host.redaction.labels import labelled
from eco_host.redaction.names import TELLING
from eco_host.redaction.shapes import SHAPES, Shape

MASK = "[REDACTED]"

#: A secret's shape, unless it was told by a name, and its span.
Found = tuple[Shape | None, tuple[int, int]]

_MAX_QUOTING = 2
_ESCAPE = re.compile(r"\\([\\\"'nrt])|(?:\x1b|\\u001b|\\x1b)\[[\d;]*+[mK]")  # or a terminal's colour code
_ESCAPED = {None: "", "n": "\n", "r": "\r", "t": "\t"}
_LAST_JOINT = re.compile(r"[;&|,?#][^;&|,?#]*+$")
_PIECE = 2**16  # searched at a time, as hostile text has a hit at every other character
_LEADS: list[tuple[str, Shape | None]] = [
    *((word, shape) for shape in SHAPES for word in shape.words.lower().split("|")),
    *((word, None) for word in TELLING),
]
_LONGEST = max(len(word) for word, _ in _LEADS)
_search = AhoCorasick([word for word, _ in _LEADS], implementation=Implementation.DFA).find_matches_as_indexes
_compiled = cache(re.compile)  # at first use: all of them would slow each start


def redact_text(text: str) -> str:
    if len(text) < 1000 and not _search(text.lower()):
        return text
    kept, done = [], -1
    for start, end in sorted(span for _, span in secrets_in(text)):
        if start > done:
            kept += [text[max(done, 0) : start], MASK]
        done = max(done, end)
    return "".join([*kept, text[done:]]) if kept else text


def secrets_in(text: str, unquote: int = _MAX_QUOTING) -> Iterator[Found]:
    """The secrets may overlap, and come in any order."""
    lower = text.replace("İ", "I").lower()  # the one letter that grows in lower case
    done: dict[Shape | None, int] = {}  # nothing is read twice for one shape, which keeps the time linear
    line_end = 0 if unquote and _has_escapes(text) else len(text)
    for base in range(0, len(text), _PIECE):
        for lead, at, _ in _search(lower[base : base + _PIECE + _LONGEST], True):
            shape, at = _LEADS[lead][1], base + at
            if at >= line_end:
                line_start, line_end = text.rfind("\n", 0, at) + 1, text.find("\n", at) + 1 or len(text)
                yield from _in_quoted(text[line_start:line_end], line_start, unquote - 1)
            if at < done.get(shape, 0):
                continue
            if shape is None:
                start, end = span = labelled(text, at)
                done[None] = end
                if start < end:
                    if joined := _LAST_JOINT.search(text, max(start, end - 100), end):
                        done[None] = joined.start()  # `TOKEN=a;password: b` ends in another name
                    yield None, span
                continue
            pattern = _compiled(shape.pattern)
            found = pattern.search(text) if shape.anywhere else pattern.match(text, at)
            while found:
                start, end = span = _secret(found)
                done[shape] = max(end, found.end())
                if start < end:
                    yield shape, span
                found = pattern.search(text, done[shape]) if shape.anywhere else None
            if shape.anywhere:
                done[shape] = len(text)


def _has_escapes(text: str) -> bool:
    return "\\" in text or "\x1b" in text


def _in_quoted(line: str, offset: int, unquote: int) -> Iterator[Found]:
    """The secrets that show once a line's escapes are undone: it may be a command or a file in JSON."""
    if not _has_escapes(line):
        return
    escapes = array("q")  # where each character that is dropped stood in the plain text

    def undo(escape: re.Match[str]) -> str:
        meant = _ESCAPED.get(escape[1], escape[1])
        escapes.extend([escape.start() - len(escapes)] * (len(escape[0]) - len(meant)))
        return meant

    plain = _ESCAPE.sub(undo, line)
    for shape, (start, end) in secrets_in(plain, unquote) if escapes else ():
        yield shape, (offset + start + bisect_left(escapes, start), offset + end + bisect_left(escapes, end))


def _secret(found: re.Match[str]) -> tuple[int, int]:
    if "word" in found.re.groupindex:
        return found.start("word"), value_end(found.string, found.start("word"))
    return found.span("s" if "s" in found.re.groupindex else 0)
