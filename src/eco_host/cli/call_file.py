"""Calls as users give them: `TOOL KEY=VALUE...`, or a file with one JSON object a line."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal

import click
from pydantic import Field

from eco_host import AnyCase, ConfigError, Section, Tool
from eco_host.adapters.json_keys import unique_keys

MAX_LINE = 100 * 2**20  # JSON's escapes can make the largest arguments six times as long


class CallLine(Section):
    tool: str
    args: dict[str, Any] = Field(default_factory=dict)
    expect: AnyCase[Literal["allow", "ask", "deny", "not_allow"]] | None = None
    #: Notes for the reader of the file.
    id: str = ""
    why: str = ""

    def is_met_by(self, kind: str) -> bool:
        return self.expect in (None, kind) or (self.expect == "not_allow" and kind != "allow")


def read_calls(path: str) -> Iterator[tuple[int, CallLine]]:
    """Each call with its line number. `-` is standard input."""
    with click.open_file(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE and not line.endswith("\n"):
                raise ConfigError(f"{path}:{number}: the line is over {MAX_LINE >> 20} MiB")
            if line.strip() and not line.lstrip().startswith("#"):
                yield number, _call_line(line, f"{path}:{number}")


def _call_line(line: str, where: str) -> CallLine:
    try:
        line.encode()
        data = json.loads(line.strip(), object_pairs_hook=unique_keys)
    except UnicodeEncodeError:
        raise ConfigError(f"{where}: this is not UTF-8 text; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise ConfigError(f"{where}:{error.colno}: expected one JSON object a line: {error.msg}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(
            f"{where}: {error if isinstance(error, ValueError) else 'nested too deeply'}"
        ) from None
    return CallLine.read(data, lambda place: where)


def call_from_words(name: str, words: Sequence[str], tool: Tool | None) -> CallLine:
    """A value is text, unless the tool's schema wants something else or it is written `KEY:=JSON`."""
    properties = tool.schema()["parameters"].get("properties", {}) if tool else {}
    args: dict[str, Any] = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not (key.removesuffix(":") and equals) or key.removesuffix(":") in args:
            raise click.UsageError(f"expected KEY=VALUE, with each key once, not {word!r}")
        args[key.removesuffix(":")] = value
        schema = properties.get(key, {})
        types = {option.get("type") for option in schema.get("anyOf", [schema])}
        if key.endswith(":"):
            try:
                args[key[:-1]] = json.loads(value)
            except (ValueError, RecursionError):
                raise click.UsageError(f"the value of {key[:-1]} is not JSON: {value!r}") from None
        elif types.isdisjoint({"string", None}):
            with suppress(ValueError, RecursionError):  # the tool then says what it wanted
                args[key] = json.loads(value)
    return CallLine.model_construct(tool=name, args=args)  # the host checks both
