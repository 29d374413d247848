"""The entries of `catalogue.toml`, whose head says what each key means."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from eco_permission_gate.shell.options import Flags, flags
from eco_permission_gate.shell.scripts import CHECKS


class Entry:
    def __init__(self, data: dict[str, Any], shared: dict[str, str]) -> None:
        self.safe: bool = data.get("safe", True)
        self.confined: bool = data.get("confined", False)
        self.never = re.compile(data["never"]) if "never" in data else None
        self.loud = flags(data.get("loud", ""))
        self.edits: bool = data.get("edits", False)
        self.open: bool = data.get("open", False)
        self.changes = flags(data.get("changes", ""))
        self.strict = "only" in data
        self.flags = flags(data.get("only", data.get("flags", "")).format_map(shared))
        self.roles: list[str] = data.get("operands", "text").split()
        self.harmless = self.safe and self.roles == ["text"] and not (self.strict or self.flags)
        self.leading: bool = data.get("leading", False)
        self.filters: bool = data.get("filters", False)
        self.check = CHECKS[data["check"]] if "check" in data else None
        self.search = {} if data.get("search") == "always" else flags(data.get("search", ""))
        self.searches = "search" in data
        self.script, self.needs, self.lists, self.quiet, self.include, self.exclude, self.hidden = (
            flags(data.get(key, ""))
            for key in ("script", "needs", "lists", "quiet", "include", "exclude", "hidden")
        )


@cache
def _entries() -> dict[str, list[tuple[list[str], Entry]]]:
    """For each program, its entries by name, the longest first."""
    data = tomllib.loads(files(__package__).joinpath("catalogue.toml").read_text("utf-8"))
    entries = {names: Entry(entry, data["shared"]) for names, entry in data["commands"].items()}
    named = [(name.split(), entry) for names, entry in entries.items() for name in names.split(", ")]
    by_program: dict[str, list[tuple[list[str], Entry]]] = {}
    for name, entry in sorted(named, key=lambda pair: -len(pair[0])):
        by_program.setdefault(name[0], []).append((name, entry))
    return by_program


def look_up(words: list[str]) -> tuple[Entry | None, int]:
    """The entry with the longest name that `words` start with, and the length of that name."""
    for name, entry in _entries().get(words[0], ()):
        if len(name) == 1 or words[: len(name)] == name:
            return entry, len(name)
    return None, 0


def known_flags(words: list[str]) -> Flags:
    entry, _ = look_up(words)
    return entry.flags if entry else {}
