"""Words, redirects and heredocs, read from the source text by bash's rules."""

import codecs
import re
from abc import ABC, abstractmethod

from eco_permission_gate.shell.braces import expand_braces
from eco_permission_gate.shell.nodes import (
    Arithmetic,
    Array,
    Piece,
    Redirect,
    Script,
    Simple,
    Substitution,
    Text,
    Unanalysable,
    Variable,
    Word,
)

MAX_DEPTH = 40
MAX_WORDS = 50_000
UNCLEAR = "its syntax is not understood"

_BLANK = re.compile(r"(?:[ \t]++|\\\n)*+(?:#[^\n]*+)?")
_SPECIAL = r""" \t\n|&;()<>'"\\$`*?\[{~"""
_PLAIN = re.compile(
    rf"""(?:((?!#)[^{_SPECIAL}]++|\{{\}})|'([^']*+)'|"([^"\\$`]*+)"|\\([^\n]))(?![^ \t\n|&;)])"""
)
_BARE_WORDS = re.compile(rf"[^{_SPECIAL}#]++(?![^ \t\n|&;)])(?: [^{_SPECIAL}#]++(?![^ \t\n|&;)]))*+")
_REDIRECT = re.compile(
    r"(?:([0-9]{0,9}+)(<<<|<<-|<<|<&|<>|>>|>&|>\||<(?!\()|>(?!\())|(&>>?))(?:[ \t]++|\\\n)*+"
)
_ASSIGNMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*+)(\+?)=")
_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
_VARIABLE = re.compile(rf"\$({_NAME}|[0-9@*#?$!-])")
_LONE_VARIABLE = re.compile(rf'("?)\$({_NAME}|[0-9])\1(?![^ \t\n|&;)])')
# Forms that evaluate a variable's value as code are left out: ${!x}, ${x@P}, ${x[y]} and ${x:y}.
_BRACED = re.compile(
    rf"\$\{{(#(?=\w))?({_NAME}|[0-9]++|[@*#?$])(\[(?:[@*]|[0-9]++)\])?"
    r"(:?[-=+?]|[#%/^,]|:[ 0-9:-]++(?=\})|(?=\}))"
)
_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\[\\'\"abfnrtveE]|\\x[0-7][0-9a-fA-F]|\\[01][0-7]{2})*+)'")
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_LINE = {True: re.compile(r"[^\n]*+"), False: re.compile(r"(?:[^\\\n]++|\\.)*+", re.DOTALL)}
# Runs of ordinary text, by the character that ends the context.
_RUN = {
    "": re.compile(r"""[^ \t\n|&;()<>'"\\$`]++"""),
    '"': re.compile(r'[^"\\$`]++'),
    "}": re.compile(r"""[^}'"\\$`<>]++"""),
    ")": re.compile(r"""[^()'"\\$`]++"""),
    "\n": re.compile(r"[^\\$`]++"),
}
_NEEDS_EXPANSION = re.compile(r"[*?\[{~]")


class Lexer(ABC):
    """A cursor over shell text. What it does not know, it refuses with `Unanalysable`."""

    def __init__(self, text: str, depth: int) -> None:
        self.text, self.depth = text, depth
        self.pos = 0
        #: How many more words, or pieces of words, may be read.
        self.room = MAX_WORDS
        self.heredocs: list[tuple[Redirect, str, bool]] = []
        self.substituting = False

    @abstractmethod
    def substitution(self) -> Script:
        """Read the `$(...)`, `<(...)` or `>(...)` at the cursor."""

    @abstractmethod
    def nested(self, text: str) -> Script:
        """Parse the text between backticks."""

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unanalysable(f"it is nested over {MAX_DEPTH} levels deep")

    def _spend(self, count: int) -> None:
        self.room -= count
        if self.room < 0:
            raise Unanalysable(f"it has over {MAX_WORDS:,} words")

    def skip(self, until: int, newlines: bool = False) -> bool:
        """Pass blanks and comments, and say whether there is more before `until`."""
        while True:
            if self.text[self.pos : self.pos + 1] in " \t\\#":
                self.pos = _BLANK.match(self.text, self.pos).end()  # type: ignore[union-attr]
            if self.pos >= until or not newlines or self.text[self.pos] != "\n":
                return self.pos < until
            self.newline()

    def simple(self, until: int) -> Simple:
        """Read one simple command, up to the end of its line, a pipe or `until`."""
        text, start, command = self.text, self.pos, Simple()
        count = end = 0
        while (count := count + 1) <= self.room:
            # Most of a command is bare words, which one step takes together.
            if (match := _BARE_WORDS.match(text, self.pos)) and (command.words or "=" not in match[0]):
                self.pos = match.end()
                command.words += match[0].split(" ")
            elif command.words and (match := _PLAIN.match(text, self.pos)):
                self.pos = match.end()
                command.words.append(match[match.lastindex or 0])
            elif match := _REDIRECT.match(text, self.pos):
                self.pos = match.end()
                command.redirects.append(self._redirect(match[2] or match[3], match[1] or ""))
            elif not command.words and (match := _ASSIGNMENT.match(text, self.pos)):
                self.pos = match.end()
                value = self._array() if text.startswith("(", self.pos) else self._pieces("")
                earlier = [Variable(match[1], True)] if match[2] else []
                command.assignments.append((match[1], (*earlier, *value)))
            else:
                command.words += self.words()
            end = self.pos
            if end + 1 < until and text[end] == " " and text[end + 1] not in " \t\n\\#|":
                self.pos += 1
            elif end >= until or not self.skip(until) or text[self.pos] in "\n|":
                break
        self._spend(max(count, len(command.words)))
        command.source = text[start:end]
        return command

    def words(self) -> list[Word]:
        """Read one word, which braces may turn into several."""
        if match := _PLAIN.match(self.text, self.pos):
            self.pos = match.end()
            return [match[match.lastindex or 0]]
        if match := _LONE_VARIABLE.match(self.text, self.pos):
            self.pos = match.end()
            return [(Variable(match[2], bool(match[1])),)]
        start = self.pos
        pieces = self._pieces("")
        if self.pos == start or (
            self.text[start] == "{" and self.text[self.pos : self.pos + 1] in ("<", ">")
        ):
            raise Unanalysable(UNCLEAR)  # nothing, or the descriptor variable of {name}>file
        if any(type(p) is not Text or (not p.quoted and _NEEDS_EXPANSION.search(p.text)) for p in pieces):
            if "{" not in self.text[start : self.pos]:
                return [tuple(pieces)]
            self._spend(len(words := expand_braces(pieces)))
            return words
        return ["".join([piece.text for piece in pieces])]  # type: ignore[union-attr]

    def _array(self) -> list[Piece]:
        self.pos += 1
        items: list[Word] = []
        while self.skip(len(self.text), newlines=True) and self.text[self.pos] not in ")[":
            items += self.words()
        self._close(")")
        if self.text[self.pos : self.pos + 1] not in " \t\n;&|)":  # bash would go on with the word
            raise Unanalysable(UNCLEAR)
        return [Array(items)]

    def _redirect(self, operator: str, descriptor: str) -> Redirect:
        start = self.pos
        if operator[-1] == "&" and self.text.startswith("-", start):  # a word of its own, whatever follows
            self.pos += 1
            return Redirect(operator, "-", descriptor)
        if self.text.startswith("#", start) or len(words := self.words()) != 1:
            raise Unanalysable(UNCLEAR)
        redirect = Redirect(operator, words[0], descriptor)
        if operator in ("<<", "<<-"):
            if not isinstance(words[0], str) or re.search(r"[$\n]", self.text[start : self.pos]):
                raise Unanalysable("a heredoc's delimiter is not plain text")
            self.heredocs.append((redirect, words[0], self.text[start : self.pos] != words[0]))
        return redirect

    def newline(self) -> None:
        """Pass a line's end, and the bodies of the heredocs that the line opened."""
        self.pos += 1
        pending, self.heredocs = self.heredocs, []
        for redirect, delimiter, quoted in pending:
            start = end = self.pos
            # No line can end the body before the delimiter or a continuation has come up.
            if first := re.compile(rf"{re.escape(delimiter)}|\\\n").search(self.text, start):
                end = max(start, self.text.rfind("\n", start, first.start()) + 1)
            while match := _LINE[quoted].match(self.text, end):
                if end >= len(self.text):
                    raise Unanalysable("a heredoc is not closed")
                line = match[0].replace("\\\n", "")
                line = line.lstrip("\t") if redirect.operator == "<<-" else line
                if line == delimiter:
                    break
                if self.substituting and line.startswith(delimiter) and ")" in line:  # bash ends it here
                    raise Unanalysable(UNCLEAR)
                end = match.end() + 1
            redirect.target = self.text[start:end] if quoted else tuple(self._pieces("\n", end, quoted=True))
            if self.pos > end or not match:
                raise Unanalysable(UNCLEAR)
            self.pos = min(match.end() + 1, len(self.text))

    def _close(self, closer: str) -> None:
        if not self.text.startswith(closer, self.pos):
            raise Unanalysable(UNCLEAR)
        self.pos += len(closer)

    def _pieces(self, context: str, end: int | None = None, quoted: bool = False) -> list[Piece]:
        """Read up to what ends `context`: a word, a string, `${`, `$((` or a heredoc's body."""
        self.descend()
        text, run, end = self.text, _RUN[context], len(self.text) if end is None else end
        pieces: list[Piece] = []
        while self.pos < end:
            self._spend(1)
            char = text[self.pos]
            if match := run.match(text, self.pos, end):
                self.pos = match.end()
                pieces.append(Text(match[0], quoted))
            elif char == "$":
                pieces.append(self._dollar(quoted))
            elif char == "`":
                pieces.append(self._backticks(context, quoted))
            elif char == "\\":
                pieces.append(self._escape(context))
            elif char == '"' and context != '"':
                self.pos += 1
                pieces += self._pieces('"', quoted=True) or [Text("", True)]
                self._close('"')
            elif char == "'" and not quoted and (close := text.find("'", self.pos + 1)) > 0:
                pieces.append(Text(text[self.pos + 1 : close], True))
                self.pos = close + 1
            elif char in "<>" and text.startswith("(", self.pos + 1):
                pieces.append(Substitution(self.substitution(), True, process=True))
            elif char == "(" and context == ")":
                self.pos += 1
                pieces += [Text("(", True), *self._pieces(")", quoted=True), Text(")", True)]
                self._close(")")
            elif char in "<>" and context == "}":
                self.pos += 1
                pieces.append(Text(char, quoted))
            elif char == "'":
                raise Unanalysable(UNCLEAR)
            else:
                break
        self.depth -= 1
        return pieces

    def _escape(self, context: str) -> Text:
        char = self.text[self.pos + 1 : self.pos + 2]
        self.pos += 1 + len(char)
        if char == "\n":
            if not context and self.text[self.pos : self.pos + 1] not in " \t\n":
                raise Unanalysable("a word is split by a line continuation")
            return Text("", False)
        if char and (not context or char in "$`\\" or char == context):
            return Text(char, True)
        return Text("\\" + char, True)

    def _dollar(self, quoted: bool) -> Piece:
        text, pos = self.text, self.pos
        if text.startswith("$((", pos):
            self.pos += 1
            return self.arithmetic()
        if text.startswith("$(", pos):
            return Substitution(self.substitution(), quoted)
        if match := _BRACED.match(text, pos):
            self.pos = match.end()
            operand = tuple(self._pieces("}", quoted=quoted))
            self._close("}")
            operator = ("length" if match[1] else "") + (match[3] or "") + match[4]
            return Variable(match[2], quoted, operator, operand)
        if not quoted and (match := _ANSI_C.match(text, pos)):
            self.pos = match.end()
            escapes = re.sub(r"\\(.)", lambda m: r"\x1b" if m[1] in "eE" else m[0], match[1])
            value = codecs.decode(escapes.encode("latin-1", "backslashreplace"), "unicode_escape")
            return Text(value.partition("\0")[0], True)
        match = _VARIABLE.match(text, pos)
        self.pos = match.end() if match else pos + 1
        unhandled = ("\\\n",) if match else ("\\\n", "{", "[") if quoted else ("\\\n", "{", "[", "'", '"')
        if text.startswith(unhandled, self.pos):
            raise Unanalysable(f"the expansion {text[pos : pos + 12]!r} is not understood")
        return Variable(match[1], quoted) if match else Text("$", quoted)

    def arithmetic(self) -> Arithmetic:
        """Read the `((...))` at the cursor."""
        self._close("((")
        expression = tuple(self._pieces(")", quoted=True))
        self._close("))")
        return Arithmetic(expression)

    def _backticks(self, context: str, quoted: bool) -> Substitution:
        match = _BACKTICKS.match(self.text, self.pos)
        if not match or (quoted and context != '"' and '\\"' in match[1]):
            raise Unanalysable(UNCLEAR)
        self.pos = match.end()
        escaped = '$`\\"' if quoted else "$`\\"
        inner = re.sub(
            r"(?s)\\(.)", lambda m: m[1] if m[1] in escaped else m[0].removesuffix("\\\n"), match[1]
        )
        return Substitution(self.nested(inner), quoted)
