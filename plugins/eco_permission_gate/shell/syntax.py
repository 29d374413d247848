"""Shell text to `nodes`: tree-sitter-bash finds the structure, and the lexer reads all that lies between.

The grammar misreads some valid text without reporting an error. It hangs arguments on a redirect, merges
backticks, and joins the line after a long pipeline to its last command. So only its operators and keywords
are used, and each must stand exactly where the lexer stops. When the two disagree, the text is unanalysable.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from tree_sitter import Node as Syntax

from eco_permission_gate.lazy import lazy
from eco_permission_gate.shell.grammar import syntax_tree
from eco_permission_gate.shell.lexer import MAX_WORDS, UNCLEAR, Lexer
from eco_permission_gate.shell.nodes import (
    Choice,
    Evaluate,
    For,
    NextLine,
    Node,
    Opaque,
    Pipeline,
    Redirect,
    Redirected,
    Script,
    Simple,
    Subshell,
    Unanalysable,
    Variable,
    While,
    Word,
)

MAX_BYTES = 2**20

_TRANSPARENT = {"list", "pipeline", "redirected_statement", "negated_command", "heredoc_redirect"}
_CLAUSES = {"do_group", "elif_clause", "else_clause"}
_OPERATORS = {";", "&", "&&", "||", "|", "|&", "!"}
_KEYWORDS = {"if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "(", ")"}
_CASE_ENDS = {";;", ";&", ";;&"}
_LEXED = {
    *("command", "declaration_command", "unset_command", "variable_assignment", "variable_assignments"),
    *("file_redirect", "herestring_redirect", "file_descriptor", "comment"),
    *("<<", "<<-", "heredoc_start", "heredoc_body", "heredoc_end"),
    *("word", "number", "string", "raw_string", "concatenation", "simple_expansion", "expansion"),
}
# One line with no bracket, substitution or operator but `|`: most commands, and the tree would add nothing.
_NO_STRUCTURE = re.compile(
    r"""[\w./](?:[^;&|()<>`'"\\\n#]++|'[^'\n]*+'|"[^"\\`(\n]*+"|\\[^\n]|>&?|<(?!<)|(?<!>)\|(?= ?[\w./]))*+"""
)
_FOR = re.compile(r"for[ \t]+([A-Za-z_][A-Za-z0-9_]*)(?:[ \t\n]+(in))?(?=[ \t\n;])")
_SPLIT = re.compile(r"\((?:\\\n)++\(")  # `((`, to bash
_TEST_OPERATOR = re.compile(r"[()|&]|[<>](?!\()")


def parse(text: str, depth: int = 0) -> Node:
    """The tree of `text`, or an `Opaque` that says why there is none."""
    if len(text) > MAX_BYTES or (not text.isascii() and len(text.encode()) > MAX_BYTES):
        return Opaque(text, f"it is over {MAX_BYTES >> 20} MiB", [])
    if "\0" in text:
        return Opaque(text, "it holds a NUL character", [])
    reader = _Reader(text, depth)
    try:
        return reader.program()
    except Unanalysable as error:
        return Opaque(text, str(error), list(reader.salvage(depth)))


class _Reader(Lexer):
    _flat = False

    @lazy
    def root(self) -> Syntax | None:
        return syntax_tree(self.text)

    def program(self) -> Script:
        if _NO_STRUCTURE.fullmatch(self.text):  # if this is wrong, the lexer stops at an operator and refuses
            nodes, self._flat = [], True
        elif not self.root:
            raise Unanalysable("it is too tangled to parse")
        elif self.root.has_error:
            raise Unanalysable("it has a syntax error, or syntax that the gate cannot read")
        else:
            nodes = self.root.children
        script = self._script(nodes, len(self.text), closed=True, by_line=True)
        if self.heredocs:
            raise Unanalysable("a heredoc is not closed")
        return script

    def salvage(self, depth: int) -> Iterator[Node]:
        """The commands of a text that failed as a whole, so that a deny rule still sees them."""
        todo, self.room = [self.root] if self.root else [], MAX_WORDS // 10
        for _ in range(5000 if len(self.text) < 50_000 else 50):
            if not todo:
                return
            node = todo.pop()
            todo += reversed(node.named_children)
            if node.type == "command":
                self.pos, self.depth = node.start_byte, depth
                with suppress(Unanalysable):
                    yield self.simple(node.end_byte)

    def nested(self, text: str) -> Script:
        reader = _Reader(text, self.depth)
        reader.room = self.room
        script, self.room = reader.program(), reader.room
        return script

    def substitution(self) -> Script:
        node = self.root and self.root.named_descendant_for_byte_range(self.pos, self.pos + 2)
        if not node or node.type not in ("command_substitution", "process_substitution"):
            raise Unanalysable(UNCLEAR)
        opener, *body, closer = node.children
        if opener.end_byte != self.pos + 2 or closer.type != ")" or _SPLIT.match(self.text, self.pos + 1):
            raise Unanalysable(UNCLEAR)
        self.pos += 2
        outer = self.heredocs, self.substituting
        self.heredocs, self.substituting = [], True
        script = self._script(body, closer.end_byte - 1, closed=True, by_line=True)
        if self.heredocs:
            raise Unanalysable("a heredoc is not closed")
        (self.heredocs, self.substituting), self.pos = outer, closer.end_byte
        return script

    def _tokens(self, nodes: list[Syntax], until: int) -> list[Node | str]:
        """Commands, operators and line ends, in the order of the text."""
        tokens: list[Node | str] = []
        todo = nodes[::-1]
        while todo:
            node = todo.pop()
            kind = node.type
            if kind in _LEXED or (kind == "test_command" and not self.text.startswith("[[", node.start_byte)):
                continue
            if kind in _TRANSPARENT:
                todo += reversed(node.children)
                continue
            self._lex(node.start_byte, tokens)
            if kind in _OPERATORS:
                tokens.append(self._pass(node))
            elif kind in _COMPOUNDS:
                tokens.append(_COMPOUNDS[kind](self, node))
            else:
                raise Unanalysable(f"the gate does not follow a {kind.replace('_', ' ')}")
        self._lex(until, tokens)
        return tokens

    def _lex(self, until: int, tokens: list[Node | str]) -> None:
        while self.pos < until and self.skip(until):
            if self.text[self.pos] == "\n":
                self.newline()
                tokens.append("\n")
            elif self._flat and self.text[self.pos] == "|":
                self.pos += 1
                tokens.append("|")
            else:
                tokens.append(self.simple(until))
        if self.pos != until:
            raise Unanalysable(UNCLEAR)

    def _pass(self, token: Syntax) -> str:
        """Step over an operator or keyword, which must be at the cursor and must end where bash ends it."""
        kind = self.text[self.pos : token.end_byte]
        if self.pos != token.start_byte or (kind != token.type and kind not in _OPERATORS):
            raise Unanalysable(UNCLEAR)
        self.pos += len(kind)
        after = self.text[self.pos : self.pos + 1]
        if kind[0] in ";&|":
            joined = kind + after in ("&&", "&>", "||", "|&", ";;", ";&") and after != ""
        else:
            joined = kind not in "()" and after not in " \t\n;&|()<>"
        if joined:
            raise Unanalysable(UNCLEAR)
        return kind

    def _script(self, nodes: list[Syntax], until: int, closed: bool = False, by_line: bool = False) -> Script:
        """Group tokens by bash's precedence. Unless `closed`, a keyword follows, which needs a `;` first.

        With `by_line`, bash runs each line before it reads the next.
        """
        self.descend()
        steps: list[tuple[Node, str]] = []
        stages: list[Node] = []
        negated, complete = False, False
        previous: Node | str = ""
        for token in self._tokens(nodes, until):
            if by_line and previous == "\n" != token and not stages and steps and steps[-1][1] in ";&":
                steps.append((NextLine(), ";"))
            previous = token
            if not isinstance(token, str):
                if not complete:
                    stages.append(token)
                elif isinstance(token, Simple) and not (token.words or token.assignments):
                    stages[-1] = Redirected(stages[-1], token)
                else:
                    raise Unanalysable(UNCLEAR)
                complete = True
            elif token == "!" and not stages:
                negated = not negated
            elif complete and token != "!":
                complete = False
                if token == "|&" and isinstance(stages[-1], Simple):
                    stages[-1].redirects.append(Redirect(">&", "1", "2"))
                if token not in ("|", "|&"):
                    steps.append((_pipeline(stages, negated), ";" if token == "\n" else token))
                    stages, negated = [], False
            elif token != "\n" or (negated and not stages):
                raise Unanalysable(UNCLEAR)
        if complete and (closed or not isinstance(stages[-1], (Simple, Redirected))):
            steps.append((_pipeline(stages, negated), ";"))
        elif stages or (steps and steps[-1][1] in ("&&", "||")):
            raise Unanalysable(UNCLEAR)
        self.depth -= 1
        return Script(steps)

    def _sections(self, children: list[Syntax]) -> list[Script]:
        """The scripts between the keywords of a compound command."""
        first, *rest = (
            leaf for child in children for leaf in (child.children if child.type in _CLAUSES else [child])
        )
        self._pass(first)
        sections = []
        body: list[Syntax] = []
        for child in rest:
            if child.type in _KEYWORDS:
                sections.append(self._script(body, child.start_byte, closed=child.type == ")"))
                self._pass(child)
                body = []
            else:
                body.append(child)
        return sections

    def _subshell(self, node: Syntax) -> Node:
        if self.text.startswith("((", self.pos):
            return Evaluate([(self.arithmetic(),)])
        if _SPLIT.match(self.text, self.pos):
            raise Unanalysable(UNCLEAR)
        [body] = self._sections(node.children)
        return Subshell(body) if node.type == "subshell" else body

    def _if(self, node: Syntax) -> Node:
        sections = self._sections(node.children)
        if len(sections) % 2:
            sections.insert(-1, Script([]))
        return Choice(list(zip(sections[::2], sections[1::2], strict=True)))

    def _while(self, node: Syntax) -> Node:
        test, body = self._sections(node.children)
        return While(Script([(Choice([(test, body)]), ";")]))

    def _loop_body(self, node: Syntax) -> Script:
        body = node.children[-1]
        if self.skip(body.start_byte) and self.text[self.pos] == ";":
            self.pos += 1
        self.skip(body.start_byte, newlines=True)
        return self._sections(body.children)[0]

    def _for(self, node: Syntax) -> Node:
        if not (match := _FOR.match(self.text, self.pos)):
            raise Unanalysable(UNCLEAR)
        self.pos = match.end()
        words: list[Word] = [] if match[2] else [(Variable("@", True),)]
        while match[2] and self.skip(len(self.text)) and self.text[self.pos] not in ";\n":
            words += self.words()
        return For(match[1], words, self._loop_body(node))

    def _counting_for(self, node: Syntax) -> Node:
        self._pass(node.children[0])
        self.skip(node.end_byte)
        header = Evaluate([(self.arithmetic(),)])
        again = While(Script([(self._loop_body(node), ";"), (header, ";")]))
        return Script([(header, ";"), (again, ";")])

    def _case(self, node: Syntax) -> Node:
        keyword, _, *rest = node.children
        self._pass(keyword)
        self.skip(node.end_byte)
        steps: list[tuple[Node, str]] = [(Evaluate(self.words()), ";")]
        for child in rest:
            if child.type != "comment":
                self.skip(child.start_byte, newlines=True)
                if child.type == "case_item":
                    steps.append((self._case_item(child, rest[-1]), ";"))  # each may run: `;&` falls through
                else:
                    self._pass(child)
        return Script(steps)

    def _case_item(self, item: Syntax, esac: Syntax) -> Node:
        children = item.children
        close = [child.type for child in children].index(")")
        patterns = self._operands(children[close].start_byte)
        self._pass(children[close])
        end = children[-1] if children[-1].type in _CASE_ENDS else None
        body = self._script(
            children[close + 1 : -1 if end else None], (end or esac).start_byte, closed=bool(end)
        )
        if end:
            self._pass(end)
        return Choice([(Evaluate(patterns), body)])

    def _operands(self, until: int) -> list[Word]:
        words: list[Word] = []
        while True:
            start = self.pos
            more = self.skip(until, newlines=True)
            if "#" in self.text[start : self.pos]:  # inside a pattern's brackets, it starts no comment
                raise Unanalysable(UNCLEAR)
            if not more:
                return words
            if _TEST_OPERATOR.match(self.text, self.pos):
                self.pos += 1
            else:
                words += self.words()

    def _test(self, node: Syntax) -> Node:
        self._pass(node.children[0])
        words = self._operands(node.children[-1].start_byte)
        if "]]" in words or self.text[self.pos - 1] not in " \t\n)":
            raise Unanalysable(UNCLEAR)
        self._pass(node.children[-1])
        return Simple(self.text[node.start_byte : self.pos], words=["[[", *words])


def _pipeline(stages: list[Node], negated: bool) -> Node:
    return Pipeline(stages, negated) if negated or len(stages) > 1 else stages[0]


_COMPOUNDS: dict[str, Callable[[_Reader, Syntax], Node]] = {
    "subshell": _Reader._subshell,
    "compound_statement": _Reader._subshell,
    "if_statement": _Reader._if,
    "while_statement": _Reader._while,
    "for_statement": _Reader._for,
    "c_style_for_statement": _Reader._counting_for,
    "case_statement": _Reader._case,
    "test_command": _Reader._test,
}
