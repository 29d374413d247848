"""What a few commands are known to print, so that what is made of their output can be followed."""

import os
import re
import tempfile
from pathlib import Path
from typing import TypeAlias

from eco_permission_gate.globs import HOLE
from eco_permission_gate.shell.catalogue import describe
from eco_permission_gate.shell.find import read_find
from eco_permission_gate.shell.nodes import Redirect, Simple
from eco_permission_gate.shell.values import HASH, NUMBER, Command, Found

_LISTED = re.compile(r"-z|--|\*\.\w+|\w[\w./-]*")
_LISTS = re.compile(r"-[rRiwFEZ0nIs]*+l[rRilwFEZ0nIs]*+|--files(?:-with-matches)?")
_NARROWS = re.compile(r"-[rRiwFEZ0nIsetg]+|--(?:include|exclude|exclude-dir)=.*|--null|[^-].*", re.DOTALL)
_FILTER = re.compile(
    r"(?:sort|uniq)(?: -[rnuz]+)*|(?:head|tail)(?: -z| -(?:n ?)?[0-9]+)*|e?grep(?: -[viEF]+)* [^-\s]\S*"
)

#: The commands of the stage that feeds this one, and what feeds that.
Piped: TypeAlias = "tuple[list[Command], Piped] | None"


def paths_printed(piped: Piped) -> list[Found] | None:
    """The paths that come down a pipe from a search, through stages that only sort or drop lines."""
    while piped:
        stage, piped = piped
        if len(stage) != 1 or not stage[0].words or stage[0].redirects:
            break
        if stage[0].words[0] == "find":
            find = read_find(stage[0].words[1:])
            return find.found if find.lists else None
        if stage[0].words[:2] == ["git", "ls-files"] and all(map(_LISTED.fullmatch, stage[0].words[2:])):
            roots = [word for word in stage[0].words[2:] if word[0] != "-"]
            return [Found("." if "*" in root else root, (), False) for root in roots or ["."]]
        if stage[0].words[0] in ("grep", "rg") and (found := _matching_files(stage[0])):
            return found
        if not _FILTER.fullmatch(" ".join(stage[0].words)):
            break
    return None


def _matching_files(command: Command) -> list[Found]:
    """The files that `grep -rl` or `rg -l` may name."""
    others = [word for word in command.words[1:] if not _LISTS.fullmatch(word)]
    if len(others) == len(command.words) - 1 or not all(map(_NARROWS.fullmatch, others)):
        return []
    accesses = describe(command).accesses
    if not all(mode == "name" and HOLE not in path for path, mode, _ in accesses):
        return []
    return [Found(path, tree.names if tree else (), False) for path, _, tree in accesses]


def output(node: Simple, command: Command) -> str:
    """What a command prints, for the few whose output is known."""
    here = command.folders[0] if len(command.folders) == 1 and HOLE not in command.folders[0] else ""
    match command.words, node.redirects:
        case ["cat"], [Redirect("<<", str(body), "")]:
            return body.rstrip("\n")
        case ["pwd"], [] if here:
            return here
        case ["git", "rev-parse", "--show-toplevel"], [] if here and not command.env:
            folder = Path(os.path.realpath(here))
            return next((str(top) for top in (folder, *folder.parents) if os.path.exists(top / ".git")), HOLE)
        case ["seq", *ends], [] if len(ends) in (1, 2) and all(
            re.fullmatch("[0-9]{1,3}", end) for end in ends
        ):
            return "\n".join(map(str, range(int(ends[0]) if ends[1:] else 1, int(ends[-1]) + 1)))
        case ["git", "merge-base", *_] | ["git", "rev-parse", "HEAD"], []:
            return HASH
        case ["mktemp"] | ["mktemp", "-d"], []:
            return os.path.join(tempfile.gettempdir(), "tmp.XXXXXXXXXX")
        case ["wc", "-l" | "-c" | "-w"] | ["date", "+%s"] | ["nproc"], redirects if all(
            redirect.operator in ("<", "<<", "<<<") or redirect.target == "/dev/null"
            for redirect in redirects
        ):
            return NUMBER
    return HOLE
