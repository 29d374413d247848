"""Brace expansion: `a{b,c}` and `{1..3}`."""

import re
from itertools import groupby, pairwise
from typing import Any

from eco_permission_gate.shell.nodes import Piece, Text, Unanalysable, Variable, Word

MAX_WORDS = 2000
MAX_LENGTH = 2000

_PLAIN = re.compile(r"\{[\w -]*+\}")  # as in `HEAD@{1}..HEAD`
_RANGE = re.compile(r"(-?[1-9][0-9]{0,8}|0)\.\.(-?[1-9][0-9]{0,8}|0)|([a-z]\.\.[a-z]|[A-Z]\.\.[A-Z])")

#: One unquoted character, or any other piece whole.
Atoms = list[str | Piece]


def expand_braces(pieces: list[Piece]) -> list[Word]:
    atoms: Atoms = []
    for piece in pieces:
        atoms += piece.text if isinstance(piece, Text) and not piece.quoted else [piece]
    shape = "".join(atom if isinstance(atom, str) else "_" for atom in atoms)
    if (
        "{" not in shape
        or not ("," in shape or ".." in shape)
        or not re.search("[{}]", _PLAIN.sub("", shape))
    ):
        return [tuple(pieces)]
    # Bash expands braces before it reads variable names, so `$a{b,c}` is `$ab $ac`.
    joins = any(
        isinstance(a, Variable) and not a.quoted and b != "/" for a, b in zip(atoms, shape[1:], strict=False)
    )
    if joins or "$" in shape or "{}" in shape or len(atoms) > MAX_LENGTH:
        raise Unanalysable("its brace expansion is not understood")
    done: list[Word] = []
    todo = [atoms]
    while todo:
        if (expanded := _expand_first(atoms := todo.pop())) is not None:
            todo += reversed(expanded)
        elif atoms:
            done.append(_word(atoms))
        if len(done) + len(todo) > MAX_WORDS or shape.count("{") > 16:
            raise Unanalysable(f"its braces expand to over {MAX_WORDS:,} words")
    return done


def _expand_first(atoms: Atoms) -> list[Atoms] | None:
    if "{" not in atoms:
        return None
    depth, cuts = 0, [start := atoms.index("{")]
    for i in range(start, len(atoms)):
        depth += (atoms[i] == "{") - (atoms[i] == "}")
        if depth == 0 or (depth == 1 and atoms[i] == ","):
            cuts.append(i)
        if depth == 0:
            items = [atoms[a + 1 : b] for a, b in pairwise(cuts)]
            return [
                atoms[:start] + item + atoms[i + 1 :] for item in (items if items[1:] else _range(items[0]))
            ]
    raise Unanalysable("its brace expansion is not understood")


def _range(atoms: Atoms) -> list[Atoms]:
    match = _RANGE.fullmatch("".join(atom if isinstance(atom, str) else "_" for atom in atoms))
    if not match:
        raise Unanalysable("its brace expansion is not understood")
    first, last = (ord(match[3][0]), ord(match[3][-1])) if match[3] else (int(match[1]), int(match[2]))
    step = 1 if first <= last else -1
    return [[*(chr(n) if match[3] else str(n))] for n in range(first, last + step, step)[: MAX_WORDS + 1]]


def _word(atoms: Atoms) -> Word:
    pieces: list[Piece] = []
    for plain, group in groupby(atoms, lambda atom: isinstance(atom, str)):
        run: list[Any] = list(group)
        pieces += [Text("".join(run), False)] if plain else run
    return tuple(pieces)
