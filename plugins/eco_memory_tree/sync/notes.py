"""A note's text: reading its fields, and changing them while all else stays as the user wrote it."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from eco_host import ConfigError, Document, shorten
from eco_memory_tree.node import NodeError, valid_content, valid_label, valid_number, valid_tags

REVISION = "eco_revision"
MAX_FRONT_MATTER = 2**20

_FRONT_MATTER = re.compile(r"\s*?^---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# dsh escapes nothing, so a quote or a backslash in a tag makes this invalid or wrong as YAML.
_DSH = re.compile(
    r'id: "(.*)"\nscore: (\S+)\ntags: \[(?:"(.*)")?\]\nparent_id: "(.*)"\nupdated_at: (\d{1,16})\n'
)
_KEY_LINE = re.compile(r"""["']?(\w+)["']?[ \t]*:""")


@dataclass(frozen=True, slots=True)
class Note:
    """`link` is the target of `parent: "[[...]]"`. `parent_id` is dsh's key, and None when it is absent.

    `revision` rises each time a sync writes the note, and is 0 until one has.
    """

    text: str
    front: str | None
    data: Mapping[str, Any]
    body: str
    id: str | None = None
    revision: int = 0
    score: float = 1
    tags: tuple[str, ...] = ()
    link: str | None = None
    parent_id: str | None = None

    @property
    def is_from_dsh(self) -> bool:
        return "updated_at" in self.data

    def edited(self, changes: Mapping[str, Any], body: str | None = None) -> str:
        """The text with some keys set, or removed by None, and perhaps another body."""
        data = {key: value for key, value in self.data.items() if key.lower() not in changes}
        front = _without(self.front or "", changes)
        # Flow style, anchors and the like cannot be edited by the line; their values at least survive.
        if front and not _can_extend(front, data):
            front = "".join(f"{_yaml(key)}: {_yaml(value)}\n" for key, value in data.items())
        front += "".join(f"{key}: {_yaml(value)}\n" for key, value in changes.items() if value is not None)
        if len(front.encode()) > MAX_FRONT_MATTER:  # the next sync could not read it
            raise NodeError(f"the front matter would be over {MAX_FRONT_MATTER >> 20} MiB")
        text = f"---\n{front}---\n\n{self.body if body is None else body}\n"
        return text.replace("\n", "\r\n") if "\r\n" in self.text else text


BLANK = Note("", None, {}, "")


def parse(text: str, source: str) -> Note:
    """Raises `ConfigError`, which names `source`, the line and the cause."""
    plain = _unix(text.removeprefix("\ufeff"))
    front, document, body = None, Document({}, source), plain
    if match := _FRONT_MATTER.match(plain):
        found = _front_matter(match[1], source, plain.count("\n", 0, match.start(1)) + 1)
        if isinstance(found.data, dict | None):  # anything else is text between two rules
            front, document, body = match[1], found, plain[match.end() :]
    data = document.data or {}
    values = {key.lower(): value for key, value in data.items()}
    fields = {}
    for key, (name, read) in _READERS.items():
        try:
            if values.get(key) is not None:
                fields[name] = read(values[key])
        except NodeError as error:
            raise ConfigError(f"{document.where([key])}: {error}") from None
    try:
        body = tidy_body(body)
        return Note(text, front, data, body and valid_content(body), **fields)
    except NodeError as error:
        raise ConfigError(f"{source}: {error}") from None


def tidy_body(text: str) -> str:
    """Without what editors change at will: line ends, and blank lines at either end."""
    text = _unix(text).rstrip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :]


def tidy_tags(tags: Iterable[str]) -> tuple[str, ...]:
    return valid_tags(re.sub(r"^[#\s]+", "", tag) for tag in tags)


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _front_matter(front: str, source: str, first_line: int) -> Document:
    if len(front.encode()) > MAX_FRONT_MATTER:
        raise ConfigError(f"{source}: the front matter is over {MAX_FRONT_MATTER >> 20} MiB")
    if dsh := _DSH.fullmatch(front):
        id, score, tags, parent, updated = dsh.groups()
        listed = re.split('", ?"', tags) if tags else []
        return Document(
            {"id": id, "score": score, "tags": listed, "parent_id": parent, "updated_at": int(updated)},
            source,
        )
    return Document.parse(front, source, first_line)


def _text(value: object, what: str) -> str:
    if isinstance(value, dict | list):
        raise NodeError(f"{what} must be text, not {shorten(repr(value), 60)}")
    return (value if isinstance(value, str) else json.dumps(value)).strip()


def _id(value: object) -> str | None:
    text = _text(value, "id")
    return valid_label(text, "id") if text else None


def _score(value: object) -> float:
    try:
        return valid_number(float(_text(value, "score") or 1), "score")
    except ValueError:
        raise NodeError(f"score must be a number, not {shorten(repr(value), 60)}") from None


def _tags(value: object) -> tuple[str, ...]:
    if not isinstance(value, list):
        text = _text(value, "tags")
        value = re.split("[,，、]" if re.search("[,，、]", text) else r"\s", text)
    return tidy_tags(_text(tag, "a tag") for tag in value if tag is not None)


def _link(value: object) -> str | None:
    while isinstance(value, list):  # a list of links, or [[one]] without quotes, which YAML reads as lists
        value = value[0] if value else ""
    return _text(value, "parent").removeprefix("[[").removesuffix("]]").strip() or None


_READERS: dict[str, tuple[str, Any]] = {
    "id": ("id", _id),
    REVISION: ("revision", lambda value: value if type(value) is int and 0 < value < 2**53 else 0),
    "score": ("score", _score),
    "tags": ("tags", _tags),
    "parent": ("link", _link),
    "parent_id": ("parent_id", lambda value: _text(value, "parent_id")),
}


def _without(front: str, keys: Iterable[str]) -> str:
    """Front matter less the lines of some keys. Comments stay."""
    kept, dropping = [], False
    for line in front.split("\n")[:-1]:
        if line[:1] not in ("", " ", "\t", "-", "#"):
            key = _KEY_LINE.match(line)
            dropping = key is not None and key[1].lower() in keys
        if not dropping or line.startswith("#"):
            kept.append(line + "\n")
    return "".join(kept)


def _can_extend(front: str, data: Mapping[str, Any]) -> bool:
    """Whether `front` holds just `data`, and takes one more line."""
    try:
        return bool(Document.parse(f"{front}eco_next: x\n", "").data == {**data, "eco_next": "x"})
    except ConfigError:
        return False


def _yaml(value: object) -> str:
    """A value in the part of YAML that looks like JSON, and that every parser reads alike."""
    if isinstance(value, float):
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
