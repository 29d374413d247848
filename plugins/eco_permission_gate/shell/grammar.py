"""tree-sitter-bash, held to linear time."""

import re
import threading

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Point

_LANGUAGE = Language(tree_sitter_bash.language())
_THREAD = threading.local()  # a parser serves one thread at a time
_CHUNK = 512
_MANY_PIPES = 400
_HEREDOC = re.compile(r"""(?<!<)<<(-?)[ \t]*+(\\?)(['"]?)([\w.-]{1,100}+)\3(?![^\s;&|)<>])""")
_REST_OF_LINE = re.compile(r"(?:[^\\\n]++|\\.)*+", re.DOTALL)


def syntax_tree(text: str) -> Node | None:
    """The root of the tree, whose offsets count characters; None if it would take too long to build."""
    if not hasattr(_THREAD, "parser"):
        _THREAD.parser = Parser(_LANGUAGE)
    parser: Parser = _THREAD.parser
    source = (_without_heredocs(text) if "<<" in text else text).encode("ascii", "replace")
    if len(source) <= _CHUNK:
        return parser.parse(source).root_node
    if source.count(b"|") > _MANY_PIPES:
        # A pipeline takes quadratic memory. A list has its shape, and operators are read from the text.
        source = source.replace(b"|", b"&")
    reads = 5000 + len(source) // 16  # on some text the scanner goes back over the same line again and again

    def read(offset: int, _point: Point) -> bytes:
        nonlocal reads
        reads -= 1
        return source[offset : offset + _CHUNK] if reads > 0 else b""

    root = parser.parse(read).root_node
    return root if reads > 0 else None


def _without_heredocs(text: str) -> str:
    """Turn heredocs into plain redirects of the same length, since the grammar fails on many valid ones.

    This is a guess. A wrong one makes the tree disagree with the lexer, which reads the real text.
    """
    kept, done = [], 0
    while opener := _HEREDOC.search(text, done):
        start = _REST_OF_LINE.match(text, opener.end()).end()  # type: ignore[union-attr]
        indent = "\t*+" if opener[1] else ""
        if not (end := re.compile(rf"\n{indent}{re.escape(opener[4])}(?![^\n])").search(text, start)):
            break
        body = text[start : end.end()]
        # The tree is still needed to find the end of a substitution in the body.
        if "<<" in text[opener.end() : start] or ("$(" in body and not (opener[2] or opener[3])):
            kept.append(text[done : end.end()])
        else:
            kept += [
                text[done : opener.start()],
                "<" + "x" * (len(opener[0]) - 1),
                text[opener.end() : start],
            ]
            kept.append("\n" + " " * (len(body) - 1))
        done = end.end()
    return "".join(kept) + text[done:]
