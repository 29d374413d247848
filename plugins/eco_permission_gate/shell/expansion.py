"""Words to values: tildes, variables, substitutions, field splitting and globs."""

import glob
import os
import re
from abc import ABC, abstractmethod

from eco_permission_gate.globs import HOLE, shell_matches
from eco_permission_gate.shell.nodes import (
    Arithmetic,
    Array,
    Piece,
    Substitution,
    Text,
    Unanalysable,
    Variable,
    Word,
)
from eco_permission_gate.shell.values import NUMBER, UNSET, Loose, Number, State, is_number
from eco_permission_gate.shell.variables import is_inherited, may_be_secret

MAX_CHARACTERS = 8 * 2**20
MAX_GLOB_ENTRIES = 50_000

_TILDE = re.compile(r"([A-Za-z_]\w*=)?~([^/]*)")
_BLANKS = re.compile(r"([ \t\n]+)")
_WILDCARD = re.compile(r"[*?]|\[.*\]")
_UNCERTAIN = re.compile(r"[ \t\n*?\[].*", re.DOTALL)  # from where an unquoted word may split or glob
_NUMERIC = {"?", "#", "$", "!", "RANDOM", "SECONDS", "LINENO", "UID", "EUID", "PPID", "EPOCHSECONDS"}
_IDENTIFIER = re.compile(r"(?<![\w#])([A-Za-z_]\w*+)(\s*+=(?!=))?")
_SIMPLE_START = re.compile(r"\s*+([A-Za-z_]\w*+)\s*+=(?!=)([^;,]*+)[;,]?")
_SOME_NUMBER = "\f0\f"
_GLUED = re.compile(r"[\w\f]\f0\f|\f0\f\w")  # as in `a$?`, which names the variable a0
_ARITHMETIC = re.compile(r"[\w\s+*/%<>=!&|^~?:,;()#-]*", re.ASCII)


class Expander(ABC):
    """Expands words in `state`. A part that depends on run time becomes a `HOLE`."""

    def __init__(self, state: State) -> None:
        self.state = state
        #: The last inherited variable read that may hold a secret.
        self.secret = ""
        #: The states, since the line began, at which an error may have dropped the rest of it.
        self.stops: list[State] = []
        self._characters = MAX_CHARACTERS
        self._entries = MAX_GLOB_ENTRIES

    @abstractmethod
    def substitute(self, piece: Substitution) -> str:
        """Follow a substitution's commands, and return its output."""

    @abstractmethod
    def assign(self, name: str, value: str) -> None:
        """Set a shell variable."""

    def text(self, word: Word) -> str:
        """The value of a word where bash neither splits nor globs, as in an assignment."""
        if isinstance(word, str):
            return word
        values = [self._value(piece) for piece in self._tilde(word)]
        return values[0] if len(values) == 1 else "".join(values)

    def fields(self, word: Word) -> list[str]:
        """The arguments that a word becomes."""
        if isinstance(word, str):
            return [word]
        pieces = self._tilde(word)
        values = [self._value(piece) for piece in pieces]
        if HOLE in (whole := values[0] if len(values) == 1 else "".join(values)):
            # A number may be split at a digit in IFS, and several that are joined may all be missing.
            odd = "IFS" in self.state.variables or (len(values) > 1 and not whole.strip(HOLE))
            if any(map(_splits, pieces, values)) or (odd and any(isinstance(v, Number) for v in values)):
                return [Loose(_UNCERTAIN.sub(HOLE, whole))]
            return [whole]
        fields: list[list[tuple[str, bool]]] = [[]]
        for piece, value in zip(pieces, values, strict=True):
            quoted = getattr(piece, "quoted", True)
            if quoted or isinstance(piece, Text):
                fields[-1].append((value, quoted))
            elif "IFS" in self.state.variables or "\\" in value:
                return [Loose(HOLE)]
            else:
                for i, part in enumerate(_BLANKS.split(value)):
                    if i % 2:
                        fields.append([])
                    elif part:
                        fields[-1].append((part, False))
        return [name for parts in fields if parts for name in self._glob(parts)]

    def _tilde(self, word: tuple[Piece, ...]) -> tuple[Piece, ...]:
        first = word[0] if word else None
        if not isinstance(first, Text) or first.quoted or not (match := _TILDE.match(first.text)):
            return word
        rest, user = first.text[match.end() :], match[2]
        if not rest and len(word) > 1:
            return word
        if user in ("", "+", "-") or user.lstrip("+-").isdigit():
            home = self._lookup({"": "HOME", "+": "PWD"}.get(user, "OLDPWD"))
        elif (home := os.path.expanduser(f"~{user}")).startswith("~"):
            return word
        return (Text((match[1] or "") + home, True), Text(rest, False), *word[1:])

    def _lookup(self, name: str) -> str:
        value = self.state.variables.get(name)
        if value is not None and (HOLE not in value or isinstance(value, Number)):
            return value
        if name == "PWD":
            return self.state.folders[0] if len(self.state.folders) == 1 else HOLE
        if may_be_secret(name):
            self.secret = name
        if value is not None:
            return value
        return NUMBER if name in _NUMERIC else UNSET if is_inherited(name) else HOLE

    def _value(self, piece: Piece) -> str:
        if isinstance(piece, Text):
            return piece.text
        match piece:
            case Variable():
                value = self._variable(piece)
            case Substitution():
                value = self.substitute(piece)
            case Arithmetic():
                self.stops.append(self.state)
                value = self.calculate("".join(map(self._operand, piece.expression)))
            case Array():
                for item in piece.items:
                    self.fields(item)
                value = HOLE
        self._characters -= len(value)
        if self._characters < 0:
            raise Unanalysable(f"its words expand to over {MAX_CHARACTERS >> 20} MiB")
        return value

    def _variable(self, piece: Variable) -> str:
        value = self._lookup(piece.name)
        if not piece.operator:
            return value
        self.stops.append(before := self.state)
        if HOLE in self.text(piece.operand) and piece.operator.endswith("?") and self.secret:
            raise Unanalysable(f"its error message may print ${self.secret}")
        self.state = self.state.merge(before)  # the operand is not always expanded
        if piece.operator.endswith("="):
            self.assign(piece.name, HOLE)
        return NUMBER if piece.operator.startswith("length") else HOLE

    def _operand(self, piece: Piece | str) -> str:
        value = piece if isinstance(piece, str) else self._value(piece)
        return _SOME_NUMBER if value is NUMBER else value

    def calculate(self, expression: str) -> str:
        """Bash evaluates a variable's text as arithmetic, which can run commands: each must be a number."""
        if not _ARITHMETIC.fullmatch(expression) or _GLUED.search(expression):
            raise Unanalysable("its arithmetic uses text that is not known to be a number")
        start = 0
        while match := _SIMPLE_START.match(expression, start):
            self._count(match[2])
            old = self.state.variables.get(match[1], UNSET)  # which stays if the arithmetic fails
            self.assign(match[1], NUMBER if old is UNSET or is_number(old) else HOLE)
            start = match.end()
        self._count(expression[start:])
        return NUMBER

    def _count(self, expression: str) -> None:
        for name, assigned in _IDENTIFIER.findall(expression):
            if not is_number(self._lookup(name)):
                raise Unanalysable(f"its arithmetic uses ${name}, which is not known to be a number")
            if assigned or (name in self.state.variables and re.search(r"\+\+|--|=", expression)):
                self.assign(name, NUMBER)

    def _glob(self, parts: list[tuple[str, bool]]) -> list[str]:
        """Match against the disk as it is now. With no match the word stays, as in bash."""
        word = "".join([text for text, _ in parts])
        if not _WILDCARD.search("".join(["_" if quoted else text for text, quoted in parts])[:4096]):
            return [word]
        pattern = "".join([glob.escape(text) if quoted else text for text, quoted in parts])
        if "[:" in pattern or len(pattern) > 4096:
            return [Loose(HOLE)]
        found: dict[str, None] = {}
        for folder in ("/",) if pattern[0] == "/" else self.state.folders:
            if HOLE in folder or (paths := self._matches(folder, pattern.replace("[^", "[!"))) is None:
                return [Loose(HOLE)]
            found |= dict.fromkeys(paths or [word])
        return list(found)

    def _matches(self, folder: str, pattern: str) -> list[str] | None:
        """`glob.glob`, but it gives up, with None, after a fixed number of entries."""
        paths, literal = [""], False
        for i, step in enumerate(pattern.split("/")):
            paths = [path + "/" for path in paths] if i else paths
            if literal := not glob.has_magic(step):
                paths = [path + step for path in paths]
                continue
            parents, paths = paths, []
            for parent in parents:
                try:
                    names = os.listdir(os.path.join(folder, parent))
                except OSError:
                    names = []
                self._entries -= len(names) + 1
                if self._entries < 0:
                    return None
                names = [name for name in names if name[0] != "." or step[0] == "."]
                paths += sorted(parent + name for name in names if shell_matches(step, name))
        return [path for path in paths if not literal or os.path.lexists(os.path.join(folder, path))]


def _splits(piece: Piece, value: str) -> bool:
    """Whether this piece of a partly unknown word can make it several words."""
    if isinstance(piece, Text):
        return not piece.quoted and glob.has_magic(value)
    if isinstance(piece, Variable) and (piece.name == "@" or "@" in piece.operator or piece.operand):
        return piece.name == "@" or "@" in piece.operator + repr(piece.operand) or not piece.quoted
    return not isinstance(value, Number) and not getattr(piece, "quoted", True)
