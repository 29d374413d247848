"""PERMISSION.md: Markdown whose YAML blocks, under headings that name a level, make a policy."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from eco_host import AnyCase, ConfigError, Document, Level, Listed, Section
from eco_permission_gate.settings import Pattern, RuleSpec

_FENCE = re.compile(r"\s*(`{3,}|~{3,})\s*\{?\.?([\w-]*)[^`]*")
_HEADING = re.compile(r" {0,3}(#{1,6})(?!#)(.*)")
_LEVEL = re.compile(r"(?<![A-Za-z0-9])L[1-4](?![A-Za-z0-9])", re.IGNORECASE)
_POLICY_KEY = re.compile(
    r"^[ \t>]*(?:allow|deny|allow_?auto|require_?approval|rules|tool_?risk_?overrides):[ \t]*(?:$|[\[{#])",
    re.IGNORECASE | re.MULTILINE,
)


class Entry(NamedTuple):
    """A pattern, or a tool's name, and where it is written."""

    text: str
    where: str
    reason: str = ""

    @property
    def label(self) -> str:
        return f"[{self.text}] at {self.where}"


@dataclass
class Permissions:
    overrides: list[tuple[Entry, Level]] = field(default_factory=list)
    rules: list[tuple[RuleSpec, str]] = field(default_factory=list)
    safe_paths: list[Entry] = field(default_factory=list)
    unreadable: list[Entry] = field(default_factory=list)
    unwritable: list[Entry] = field(default_factory=list)
    allow_auto: list[Entry] = field(default_factory=list)
    require_approval: list[Entry] = field(default_factory=list)


class _Explained(Section):
    reason: str = ""


class _Override(_Explained):
    tool: Pattern
    level: AnyCase[Level]


class _Path(_Explained):
    path: Pattern


class _Command(_Explained):
    command: Pattern


class _AnyApi(_Explained):
    api: AnyCase[Literal["any"]]


class _Block(Section):
    tool_risk_overrides: Listed[_Override] = ()
    rules: Listed[RuleSpec] = ()


class _L1(_Block):
    allow: Listed[dict[str, Any]] = ()
    deny: Listed[_Path] = ()


class _L2(_Block):
    allow: Listed[_Path] = ()
    deny: Listed[_Path] = ()


class _L3(_Block):
    allow_auto: Listed[_Command] = ()
    require_approval: Listed[_Command] = ()


class _L4(_Block):
    require_approval: Listed[_AnyApi] = ()


_SECTIONS: dict[str, type[_Block]] = {"L1": _L1, "L2": _L2, "L3": _L3, "L4": _L4}
_LEVELLED = ("allow", "deny", "allow_auto", "require_approval")


def parse_permissions(text: str, source: str) -> Permissions:
    """Read a PERMISSION.md, or raise `ConfigError` for any entry that is not understood."""
    found = Permissions()
    for level, document in _blocks(text, source):
        data = document.data or {}
        if isinstance(data, dict):  # a key whose entries are all commented out has none
            data = {key: () if value is None else value for key, value in data.items()}
            if not level and (key := next((key for key in data if key in _LEVELLED), None)):
                raise ConfigError(
                    f"{document.where([key])}: {key!r} must be under a heading that names its level"
                )
        block = _SECTIONS.get(level, _Block).read(data, document.where)
        for i, override in enumerate(block.tool_risk_overrides):
            found.overrides.append(
                (Entry(override.tool, document.where(["tool_risk_overrides", i])), override.level)
            )
        found.rules += [(rule, document.where(["rules", i])) for i, rule in enumerate(block.rules)]
        match block:
            case _L1():
                found.unreadable += _entries(block.deny, "deny", document)
                for i, item in enumerate(block.allow):
                    where = document.where(["allow", i])
                    found.overrides += [(Entry(tool, where), "L1") for tool in _read_only_tools(item, where)]
            case _L2():
                found.safe_paths += _entries(block.allow, "allow", document)
                found.unwritable += _entries(block.deny, "deny", document)
            case _L3():
                found.allow_auto += _entries(block.allow_auto, "allow_auto", document)
                found.require_approval += _entries(block.require_approval, "require_approval", document)
    return found


def _entries(items: tuple[_Path | _Command, ...], key: str, document: Document) -> Iterator[Entry]:
    for i, item in enumerate(items):
        yield Entry(
            item.path if isinstance(item, _Path) else item.command, document.where([key, i]), item.reason
        )


def _read_only_tools(item: dict[str, Any], where: str) -> Iterator[str]:
    for key, value in item.items():
        if key.lower().replace("_", "") == "mcptools":
            for name in value if isinstance(value, list) else [value]:
                if not re.fullmatch(r"[^/\s]+/[^/\s]+", str(name)):
                    raise ConfigError(f"{where}: mcp_tools: expected server/tool, not {name!r}")
                yield "mcp__" + name.replace("/", "__")
        elif str(value).lower() in ("true", "yes") and key.lower() not in ("path", "reason"):
            yield key
        elif key.lower() not in ("path", "reason") or not isinstance(
            value, str
        ):  # any path may be read already
            raise ConfigError(f"{where}: {key}: expected `path`, `mcp_tools` or `<tool>: true`")


def _blocks(text: str, source: str) -> Iterator[tuple[str, Document]]:
    """Each YAML block outside comments, with the level of the nearest heading above it that names one."""
    levels: dict[int, str] = {}
    lines = enumerate(text.split("\n"), 1)
    previous = ""
    for number, line in lines:
        if fence := _FENCE.fullmatch(line):
            body = []
            for _, line in lines:
                if line.strip().startswith(fence[1]) and not line.strip().strip(fence[1][0]):
                    break
                body.append(line)
            else:
                raise ConfigError(f"{source}:{number}: this code block is not closed")
            block, language = "\n".join(body), fence[2].lower()
            if language in ("yaml", "yml") or (not language and _POLICY_KEY.search(block)):
                yield levels[max(levels)] if levels else "", Document.parse(block, source, number + 1)
            elif _POLICY_KEY.search(block) and language not in ("text", "markdown", "md"):
                raise ConfigError(
                    f"{source}:{number}: this block holds policy but is marked {language!r}, not yaml"
                )
            line = ""
        line = _without_comments(line, lines, f"{source}:{number}")
        if _POLICY_KEY.match(line) and line.lstrip(" \t>")[0].islower():
            raise ConfigError(f"{source}:{number}: this policy is outside a ```yaml block")
        if previous.strip() and re.fullmatch(r" {0,3}(?:=+|-+)\s*", line):  # a heading by its underline
            line = ("# " if "=" in line else "## ") + previous
        if heading := _HEADING.match(line):
            levels = {depth: level for depth, level in levels.items() if depth < len(heading[1])}
            if len(named := {level.upper() for level in _LEVEL.findall(heading[2])}) == 1:
                levels[len(heading[1])] = named.pop()
        previous = "" if heading else line


def _without_comments(line: str, lines: Iterator[tuple[int, str]], where: str) -> str:
    """A line less its HTML comments. One that runs on takes the following lines with it."""
    kept, rest = "", re.sub(r"`[^`]*+`", lambda code: code[0].replace("<!--", ""), line)
    while "<!--" in rest:
        before, _, rest = rest.partition("<!--")
        kept += before
        while "-->" not in rest:
            if (following := next(lines, None)) is None:
                raise ConfigError(f"{where}: this comment is not closed")
            rest = following[1]
        rest = rest.partition("-->")[2]
    return kept + rest
