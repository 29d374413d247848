"""tree-sitter-bash, held to linear time."""

import threading

import tree_sitter_bash
from tree_sitter import Language, Node, Parser, Point

_LANGUAGE = Language(tree_sitter_bash.language())
_THREAD = threading.local()  # a parser serves one thread at a time
_CHUNK = 512
_MANY_PIPES = 400


def syntax_tree(text: str) -> Node | None:
    """The root of the tree, whose offsets count characters; None if it would take too long to build."""
    if not hasattr(_THREAD, "parser"):
        _THREAD.parser = Parser(_LANGUAGE)
    parser: Parser = _THREAD.parser
    source = text.encode("ascii", "replace")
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
