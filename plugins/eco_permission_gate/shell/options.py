"""A command's options and operands, told apart in the way of getopt."""

from functools import cache
from typing import NamedTuple

from eco_permission_gate.globs import HOLE
from eco_permission_gate.shell.values import Found, Loose, may_be_flag

#: Each flag, and what follows it: nothing (""), text ("="), text only if attached ("?"),
#: a file that is read ("<"), a file that is written (">") or a host ("@"). With "#" it takes the next
#: word, and is known only when it stands alone.
Flags = dict[str, str]


@cache  # the specs are constants of the gate
def flags(spec: str) -> Flags:
    """Read `-abc -n= --name= --file<`. A mark after `-abc` goes for each letter."""
    table = {}
    for entry in spec.split():
        name = entry.rstrip("=?<>@#")
        for flag in [name] if name.startswith("--") else [f"-{letter}" for letter in name[1:]]:
            table[flag] = entry[len(name) :]
    return table


class Options(NamedTuple):
    given: list[tuple[str, str]]
    operands: list[str]
    #: Every option is in the table, and no unknown word could be another.
    listed: bool

    def has(self, names: Flags | tuple[str, ...]) -> bool:
        return bool(self.given) and bool(self.values(names))

    def values(self, names: Flags | tuple[str, ...]) -> list[str]:
        return [value for flag, value in self.given if flag in names]


def read_options(words: list[str], table: Flags, *, leading: bool = False) -> Options:
    """Split `words`. With `leading`, options end at the first operand."""
    given: list[tuple[str, str]] = []
    operands: list[str] = []
    listed = True
    rest = iter(words)
    for word in rest:
        if word == "--":
            operands += rest
        elif word[:1] != "-" or word == "-":
            listed = listed and (leading or HOLE not in word or not may_be_flag(word))
            operands.append(word)
            if leading:
                operands += rest
        elif table.get(word) == "":  # the usual flag
            given.append((word, ""))
        elif word[1:].isdigit():  # `-5` is a count, but to no builtin or wrapper except `nice`
            listed = listed and (not leading or "--adjustment" in table)
        else:
            for flag, attached in _split(word, table):
                mark = table.get(flag)
                value = next(rest, "") if attached is None and mark not in (None, "", "?") else attached or ""
                given.append((flag, value))
                listed = listed and mark is not None and not isinstance(value, (Loose, Found))
            if HOLE in word and (isinstance(word, Loose) or word[-2:-1] in "-"):
                listed = False
    return Options(given, operands, listed)


def _split(word: str, table: Flags) -> list[tuple[str, str | None]]:
    """The flags in one word, each with the value that is attached to it."""
    if len(word) == 2:
        return [(word, None)]
    if word[1] == "-":
        name, equals, value = word.partition("=")
        if name not in table and len(whole := [flag for flag in table if flag.startswith(name)]) == 1:
            # Perhaps short for it, so not listed. The next word stays an operand, unless it would be a file.
            return [(name, None), (whole[0], value if equals or table[whole[0]] not in ("<", ">") else None)]
        return [(name, value if equals else None)]
    found: list[tuple[str, str | None]] = []
    for i, letter in enumerate(word[1:64], 2):
        if table.get(f"-{letter}") == "#":
            return [(word, None)]
        if table.get(f"-{letter}"):
            return [*found, (f"-{letter}", word[i:] or None)]
        if not letter.isdigit() or f"-{letter}" in table:
            found.append((f"-{letter}", None))
    return found if len(word) <= 64 else [*found, (word, None)]
