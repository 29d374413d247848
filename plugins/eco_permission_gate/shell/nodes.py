"""Shell text as a tree."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias


class Unanalysable(Exception):
    """The gate cannot tell what the text would do. The message says why."""


class Text(NamedTuple):
    text: str
    quoted: bool


class Variable(NamedTuple):
    """`$name`, or `${name<operator><operand>}`."""

    name: str
    quoted: bool
    operator: str = ""
    operand: "Word" = ""


class Arithmetic(NamedTuple):
    expression: "Word"


class Substitution(NamedTuple):
    """`$(...)` and backticks or, with `process`, `<(...)` and `>(...)`."""

    script: "Script"
    quoted: bool
    process: bool = False


class Array(NamedTuple):
    items: "list[Word]"


Piece: TypeAlias = Text | Variable | Arithmetic | Substitution | Array
#: A word that needs no expansion is plain text.
Word: TypeAlias = str | tuple[Piece, ...]


@dataclass(slots=True)
class Redirect:
    """The target of a heredoc is its body."""

    operator: str
    target: Word
    descriptor: str


@dataclass(slots=True)
class Simple:
    source: str = ""
    assignments: list[tuple[str, Word]] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)


class Pipeline(NamedTuple):
    stages: "list[Node]"
    negated: bool


class Script(NamedTuple):
    """Commands, each with the operator that follows it: `;`, `&`, `&&` or `||`."""

    steps: "list[tuple[Node, str]]"


class Subshell(NamedTuple):
    body: Script


class Choice(NamedTuple):
    """`if` and `case`: pairs of a test and what runs after it."""

    branches: "list[tuple[Node, Script]]"


class While(NamedTuple):
    """A body, its test included, that runs any number of times."""

    body: Script


class For(NamedTuple):
    name: str
    words: list[Word]
    body: Script


class Evaluate(NamedTuple):
    """Words that are expanded, though no command is given them."""

    words: list[Word]


class Redirected(NamedTuple):
    body: "Node"
    redirects: Simple


class NextLine:
    """Where bash goes on after an error that drops the rest of a line, such as a division by zero."""


class Opaque(NamedTuple):
    """Text that cannot be analysed, and the commands that could still be made out in it."""

    source: str
    reason: str
    found: "list[Node]"


Node: TypeAlias = (
    Simple | Pipeline | Script | Subshell | Choice | While | For | Evaluate | Redirected | NextLine | Opaque
)
