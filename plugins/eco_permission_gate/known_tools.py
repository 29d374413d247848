"""What a tool's name and the names of its arguments say about it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from eco_host import Level
from eco_permission_gate.paths import Access, Mode, Tree


class Known(NamedTuple):
    level: Level
    #: The arguments that hold shell text.
    command: tuple[str, ...] = ()
    #: The arguments that hold paths, besides those that are named like one.
    paths: tuple[str, ...] = ()
    #: What it does to its paths, where its level does not say.
    mode: Mode | None = None
    #: It searches a folder's files, and this argument filters them by name.
    search: str | None = None
    #: It only reads when this argument has this value.
    reads_when: tuple[str, str] | None = None


SHELL = Known("L3", command=("command", "cmd"))
_EDITOR = Known("L2", paths=("path",), reads_when=("command", "view"))

WELL_KNOWN = {
    **dict.fromkeys(
        ["bash", "sh", "zsh", "terminal", "execute_bash", "execute_shell", "execute_command"], SHELL
    ),
    **dict.fromkeys(["exec_command", "exec_shell", "run_command", "run_bash", "run_shell"], SHELL),
    **dict.fromkeys(["run_shell_command", "run_terminal_cmd"], SHELL),
    "read": Known("L1", paths=("file_path",)),
    "read_image": Known("L1", paths=("file_path",)),
    "write": Known("L2", paths=("file_path",)),
    "edit": Known("L2", paths=("file_path",)),
    "glob": Known("L1", paths=("path",), mode="name"),
    "grep": Known("L1", paths=("path",), search="include"),
    "str_replace_editor": _EDITOR,
    "str_replace_based_edit_tool": _EDITOR,
}

_PREFIXES: dict[Level, str] = {
    "L3": "execute_ shell exec_",
    "L4": "apply_ book_ submit_ register_ trade_ set_ configure_ control_ dispatch_ handle_ initiate_ "
    "manage_ input_ generate_approval_document",
    "L2": "workspace_ memory_ generate_ write_ save_",
    "L1": "query_ get_ search_ kb_ calculate_ predict_ analyze_ detect_ vision_ ocr_ monitor_ supervise_ "
    "track_ read_ list_",
}
_BY_PREFIX = [(tuple(prefixes.split()), Known(level)) for level, prefixes in _PREFIXES.items()]
_UNKNOWN = Known("L3")
_PATH_WORDS = "path|file|filename|filepath|pathname|dir|dirname|directory|directorie|folder|cwd|workdir"
_PATH_KEY = re.compile(
    rf"(?:^|_)(?:{_PATH_WORDS}|file_name|source|src|destination|dest|dst|target)s?_?[0-9]*\Z"
)
_REMOVES = re.compile(r"delete|move|rename|trash|(?:^|_)rm(?:dir)?(?:_|$)", re.IGNORECASE)

#: The arguments in which a shell tool takes the folder to run in.
FOLDER_ARGUMENTS = ("workdir", "cwd", "dir_path", "directory", "working_directory")


def look_up(tool: str) -> Known:
    """A tool by its well-known name, or else by its prefix, or else L3."""
    if known := WELL_KNOWN.get(tool):
        return known
    if tool.startswith("shell"):
        return SHELL
    for prefixes, known in _BY_PREFIX:
        if tool.startswith(prefixes):
            return known
    return _UNKNOWN


@lru_cache(maxsize=4096)
def _is_path_key(key: str) -> bool:
    return bool(_PATH_KEY.search(re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key[-100:]).lower()))


def _paths(args: dict[str, Any], extra: tuple[str, ...]) -> Iterator[str]:
    for key, value in args.items():
        if type(value) is str:
            if key in extra or _is_path_key(key):
                yield value
        elif type(value) is dict:
            yield from _paths(value, ())
        elif type(value) is list:
            for item in value:
                yield from _paths({key: item}, extra)


def accesses(tool: str, known: Known, level: Level, args: dict[str, Any]) -> list[Access]:
    """The paths in a call's arguments, and what the tool does to them."""
    paths = [*_paths(args, known.paths)]
    if not paths and known.search is None:
        return []
    # An override changes who is asked, not what a tool that is known to write does.
    writes = known.level == "L2" and not (
        known.reads_when and args.get(known.reads_when[0]) == known.reads_when[1]
    )
    reads = level == "L1" or known.level == "L1" or known.reads_when
    mode: Mode = known.mode or ("write" if writes else "read" if reads else "any")
    tree = Tree() if mode != "read" and _REMOVES.search(tool) else None
    if known.search is not None:
        names = args.get(known.search)
        simple = isinstance(names, str) and names and not re.search(r"[/{!, ]", names.removeprefix("**/"))
        tree, paths = Tree((str(names).removeprefix("**/"),) if simple else ()), paths or ["."]
    elif mode == "read" and tool.startswith("list_"):
        mode = "name"
    return [
        Access(path.removeprefix("file://"), mode, tree)
        for path in paths
        if not re.match(r"https?://[^.]", path) or ".." in path
    ]
