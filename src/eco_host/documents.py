"""Users' text files, and YAML that is read strictly and remembers its lines."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import yaml

from eco_host.errors import ConfigError
from eco_host.text import fold

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000

Place = tuple[str | int, ...]

_TEXT_PER_VALUE = 64  # long text counts as many values, or its aliases would expand without bound
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with or without a BOM and with any line ends, or raise `ConfigError`."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ConfigError(f"{path}: the file is over {MAX_BYTES >> 20} MiB")
        return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8") from None
    except ValueError:
        raise ConfigError(f"{str(path)!r} is not a file name") from None


@dataclass(frozen=True)
class Document:
    """Data, and where each piece of it is written."""

    data: Any
    source: str
    lines: dict[Place, int] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str, source: str, first_line: int = 1) -> Self:
        """Parse YAML. A repeated key is an error, and `no`, `0755` and `1.10` stay text."""
        reader = _Reader(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), source, first_line)
        try:
            return cls(reader.document(), source, reader.lines)
        except yaml.MarkedYAMLError as error:
            line = first_line + (error.problem_mark.line if error.problem_mark else 0)
            hint = " (quote text that starts with *)" if "alias" in str(error.context) else ""
            raise ConfigError(f"{source}:{line}: invalid YAML: {error.problem}{hint}") from None
        except (yaml.YAMLError, UnicodeError) as error:
            raise ConfigError(f"{source}: invalid YAML: {str(error).splitlines()[0]}") from None

    def where(self, place: Sequence[str | int] = ()) -> str:
        """`file:line` of the value at `place`, or of the nearest value that holds it."""
        key = tuple(step if isinstance(step, int) else fold(step) for step in place)
        while key and key not in self.lines:
            key = key[:-1]
        return f"{self.source}:{self.lines[key]}" if key in self.lines else self.source


class _Reader:
    """Builds values from YAML events, which lets it stop at a limit before the work is done."""

    def __init__(self, events: Iterator[Any], source: str, first_line: int) -> None:
        self.events, self.source, self.first_line = events, source, first_line
        self.lines: dict[Place, int] = {}
        self.anchors: dict[str, tuple[Any, int, int]] = {}  # the value, its size and its height
        self.count = self.deepest = 0

    def error(self, event: Any, cause: str) -> ConfigError:
        return ConfigError(f"{self.source}:{self.first_line + event.start_mark.line}: {cause}")

    def document(self) -> Any:
        data = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, ())) is not None:
                if data is not None:
                    raise self.error(event, "a second YAML document starts here; remove the `---`")
                data = value
        return data

    def value(self, event: Any, place: Place) -> Any:
        self.lines.setdefault(place, self.first_line + event.start_mark.line)
        before, deepest_before = self.count, self.deepest
        self.deepest = len(place)
        self.charge(event, 1, 0)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(event, f"unknown alias *{event.anchor} (quote text that starts with *)")
            value, size, height = self.anchors[event.anchor]
            self.charge(event, size - 1, height)
        elif event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self.error(event, f"YAML tags are not supported (quote text that starts with {event.tag})")
        elif isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _plain(event.value)
            self.charge(event, len(event.value) // _TEXT_PER_VALUE, 0)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*place, i)) for i, item in enumerate(self.children())]
        else:
            value = self.mapping(place)
        if event.anchor and not isinstance(event, yaml.AliasEvent):
            self.anchors[event.anchor] = value, self.count - before, self.deepest - len(place)
        self.deepest = max(self.deepest, deepest_before)
        return value

    def charge(self, event: Any, size: int, height: int) -> None:
        self.count += size
        self.deepest += height
        if self.count > MAX_VALUES:
            raise self.error(event, f"over {MAX_VALUES:,} values, with aliases expanded")
        if self.deepest > MAX_DEPTH:
            raise self.error(event, f"nested over {MAX_DEPTH} levels deep")

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, place: Place) -> dict[str, Any]:
        items: dict[str, Any] = {}
        for key in self.children():
            if not isinstance(key, yaml.ScalarEvent):
                raise self.error(key, "a key must be text")
            if key.value in items:
                raise self.error(key, f"the key {key.value!r} is repeated")
            self.charge(key, len(key.value) // _TEXT_PER_VALUE, 0)
            inner = (*place, fold(key.value))
            self.lines[inner] = self.first_line + (key.start_mark.line if key.start_mark else 0)
            items[key.value] = self.value(next(self.events), inner)
        bases = items["<<"] if isinstance(items.get("<<"), list) else [items.get("<<")]
        if all(isinstance(base, dict) for base in bases):
            del items["<<"]
            return {key: value for base in [*reversed(bases), items] for key, value in base.items()}
        return items


def _plain(text: str) -> Any:
    """An unquoted scalar is a number only if it prints back the same."""
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[1] else int(text)
        return number if str(number) == text else text
    return _WORDS.get(text.lower(), text)
