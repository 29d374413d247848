"""Edits to a JSON file that keep all else as it is: comments, layout, line ends and a BOM."""

import json
import re
from typing import NamedTuple

from eco_host import ConfigError
from eco_host.adapters.json_keys import unique_keys

Place = tuple[str | int, ...]

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\r\n]*|/\*.*?(?:\*/|\Z)|\A\ufeff', re.DOTALL)
_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


def _blank(found: re.Match[str]) -> str:
    """A comment as spaces or, if it runs to the end of its line, as tabs. A string stays."""
    return found[1] or re.sub(".", "\t" if found[0].startswith("//") else " ", found[0])


class _Member(NamedTuple):
    """An item of an array, or a key of an object with its value, as offsets in the text."""

    key: str | int
    start: int
    value: int
    end: int


class JsonText:
    """`text` and `data` follow each edit. Removing what was added gives the old text back."""

    def __init__(self, text: str, source: str) -> None:
        self.source = source
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._set(text)
        indent = re.search(r'^[ \t]+(?=")', self._bare, re.MULTILINE)
        self._indent = indent[0] if indent else "  "

    def _set(self, text: str) -> None:
        #: The text with its comments blanked, so that offsets and line numbers stay.
        self._bare = _STRING_OR_COMMENT.sub(_blank, text)
        if not self._bare.strip():
            return self._set(f"{text}{{}}{self._newline}")
        try:
            self.text, self.data = text, json.loads(self._bare, object_pairs_hook=unique_keys)
        except json.JSONDecodeError as error:
            raise ConfigError(f"{self.source}:{error.lineno}: invalid JSON: {error.msg}") from None
        except (RecursionError, ValueError) as error:
            raise ConfigError(f"{self.source}: invalid JSON: {error}") from None
        return None

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self._bare, at)
        return gap.end() if gap else at

    def _container(self, place: Place) -> tuple[int, list[_Member], int]:
        """The inside of the object or array at `place`: where it starts, its members, and where it ends."""
        if place:
            opening = next(m.value for m in self._container(place[:-1])[1] if m.key == place[-1])
        else:
            opening = self._skip(0)
        members: list[_Member] = []
        at = opening + 1
        while self._bare[start := self._skip(at)] not in "]}":
            key, value = len(members), start
            if self._bare[opening] == "{":
                key, at = _DECODER.raw_decode(self._bare, start)
                value = self._skip(at)
            at = _DECODER.raw_decode(self._bare, value)[1]
            members.append(_Member(key, start, value, at))
        return opening + 1, members, start

    def add(self, place: Place, value: object, key: str | None = None) -> None:
        """Add a last item to the array at `place`, or a last key to the object there."""
        _, members, end = self._container(place)
        text, outer = self.text, self._newline + self._indent * len(place)
        item = (f"{json.dumps(key)}: " if key else "") + json.dumps(value, indent=self._indent)
        item = f"\n{item}".replace("\n", outer + self._indent)
        at = len(text[:end].rstrip())
        if members:
            comma = members[-1].end
            self._set(f"{text[:comma]},{text[comma:at]}{item}{text[at:]}")
        else:
            self._set(text[:at] + item + ("" if "\n" in text[at:end] else outer) + text[at:])

    def remove(self, place: Place) -> None:
        inside, members, end = self._container(place[:-1])
        text, index = self.text, [member.key for member in members].index(place[-1])
        member = members[index]
        start = len(text[: member.start].rstrip())
        if self._bare[start - 1] == "\t" and text[member.end] not in "\r\n":
            start = member.start  # the line end before it closes a comment
        if index + 1 < len(members):
            comma = self._bare.index(",", member.end)
            self._set(text[:start] + text[member.end : comma] + text[comma + 1 :])
        elif index:
            comma = self._bare.index(",", members[index - 1].end)
            self._set(text[:comma] + text[comma + 1 : start] + text[member.end :])
        else:
            left = text[inside:start] + text[member.end : end]
            self._set(text[:inside] + (left if left.strip() else "") + text[end:])
