"""Expanded words, the parts of which may be unknown, and the commands that they make."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from eco_permission_gate.globs import HOLE


class Loose(str):
    """An unknown word that is not quoted, so it may become any number of words."""


class Number(str):
    """An unknown integer."""


class Hash(Number):
    """An unknown commit. Like a number it is neither a flag nor a path, but in arithmetic it is a name."""


class Unset(str):
    """The value of a variable to which the script has given a number, or nothing: not text of its choice."""


NUMBER, HASH, UNSET = Number(HOLE), Hash(HOLE), Unset(HOLE)


class Found(str):
    """Each path that `find` yields under `root`. If there are `names`, it matches one of these globs."""

    root: str
    names: tuple[str, ...]
    #: False if one may look like a flag: `xargs` has split them at blanks, or they come with no `./`.
    whole: bool

    def __new__(cls, root: str, names: tuple[str, ...], whole: bool = True) -> "Found":
        self = super().__new__(cls, f"{root}/{HOLE}")
        self.root, self.names, self.whole = root, names, whole
        return self


def may_be_flag(word: str) -> bool:
    """Whether an unknown word could turn out to be an option."""
    if HOLE not in word or isinstance(word, Number):
        return False
    return isinstance(word, Loose) or word[0] in (HOLE, "-") or (isinstance(word, Found) and not word.whole)


class State(NamedTuple):
    """What is known of the shell at one point: the folders that it may be in, and its variables."""

    folders: tuple[str, ...]
    variables: dict[str, str]

    def assign(self, name: str, value: str) -> "State":
        return State(self.folders, {**self.variables, name: value})

    def equals(self, other: "State") -> bool:
        """Unknown values all have one text, and differ only by their kind."""
        return self == other and all(type(v) is type(other.variables[k]) for k, v in self.variables.items())

    def merge(self, other: "State") -> "State":
        """What holds whichever of two ways was taken."""
        if self is other:
            return self
        folders = tuple(dict.fromkeys(self.folders + other.folders))
        ours, theirs = self.variables, other.variables
        if ours is not theirs:
            ours = {name: _either(ours.get(name, UNSET), theirs.get(name, UNSET)) for name in ours | theirs}
        return State(folders if len(folders) <= 8 and HOLE not in folders else (HOLE,), ours)


def is_number(value: str) -> bool:
    return value is NUMBER or (value.isascii() and value.removeprefix("-").isdigit())


def _either(a: str, b: str) -> str:
    if a == b and type(a) is type(b):
        return a
    if is_number(a) and is_number(b):
        return NUMBER
    return UNSET if all(value is UNSET or is_number(value) for value in (a, b)) else HOLE


@dataclass(slots=True, eq=False)
class Command:
    """One simple command that may run."""

    source: str
    words: list[str]
    folders: tuple[str, ...]
    #: `NAME=value` for each variable that it sets for a program.
    env: list[str] = field(default_factory=list)
    #: Files that it redirects, as ("read" or "write", path).
    redirects: list[tuple[Literal["read", "write"], str]] = field(default_factory=list)
    #: The wrapper, such as `sudo` or `sh -c`, that runs it.
    outer: "Command | None" = None
    #: For a wrapper, the operands that are its own and not its inner command's.
    own: list[str] | None = None
    #: Its input is the stage before it in a pipeline.
    fed: bool = False
    #: It does nothing by itself but run its inner commands, or keep the shell's own state.
    inert: bool = False
    #: Why it cannot be analysed, if it cannot.
    doubt: str = ""
    #: A variable that may hold a secret and may end up in its words or input.
    secret: str = ""
    #: The commands of each stage of its pipeline, and the number of its own stage.
    pipeline: "list[list[Command]] | None" = None
    stage: int = 0
