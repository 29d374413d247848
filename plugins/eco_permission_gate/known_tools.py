"""What a tool's name and the names of its arguments say about it."""

import re
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from eco_host import Level
from eco_permission_gate.globs import HOLE
from eco_permission_gate.paths import Access, Mode, Tree, choices


class Search(NamedTuple):
    """How a tool goes through the files of a folder."""

    #: The arguments that filter the files by name.
    filters: tuple[str, ...]
    #: It prints no content when this argument has one of these values. None stands for its absence.
    quiet_when: tuple[str, tuple[object, ...]] = ("", ())
    #: It leaves out what git ignores, unless it is given a filter or `no_ignore`.
    skips_ignored: bool = False


class Known(NamedTuple):
    level: Level
    #: The arguments that hold shell text.
    command: tuple[str, ...] = ()
    #: The arguments that hold paths, where their names would mislead.
    paths: tuple[str, ...] = ()
    #: What it does to its paths, where its level does not say.
    mode: Mode | None = None
    search: Search | None = None
    #: It only reads when this argument has this value.
    reads_when: tuple[str, str] | None = None
    #: The arguments that hold a patch in Codex's format.
    patch: tuple[str, ...] = ()
    #: The arguments that hold globs of files to read.
    globs: tuple[str, ...] = ()

    def level_for(self, args: dict[str, Any]) -> Level:
        views = self.reads_when and args.get(self.reads_when[0]) == self.reads_when[1]
        return "L1" if views else self.level


SHELL = Known("L3", command=("command", "cmd"))
_EDITOR = Known("L2", reads_when=("command", "view"))
_READS, _WRITES, _LISTS = Known("L1"), Known("L2"), Known("L1", mode="name")
#: To-do lists, plans, questions and subagents. A subagent's own calls are judged one by one.
_STEERS = Known("L1")

_TOOLS = {
    "shell bash sh zsh terminal execute_bash execute_shell execute_command exec_command exec_shell": SHELL,
    "run_command run_bash run_shell run_terminal_cmd": SHELL,
    "str_replace_editor str_replace_based_edit_tool": _EDITOR,
    # dsh
    "read read_image": _READS,
    "write edit": _WRITES,
    "glob": _LISTS,
    "grep": Known("L1", search=Search(("include",))),
    "search_files": Known("L1", search=Search(("file_pattern",))),
    # Claude Code
    "Bash Monitor": SHELL,
    "Read NotebookRead LSP BashOutput TaskOutput ListMcpResourcesTool ReadMcpResourceTool": _READS,
    "Write Edit MultiEdit": _WRITES,
    "NotebookEdit": Known("L2", paths=("notebook_path",)),
    "Glob LS": _LISTS,
    "Grep": Known(
        "L1", search=Search(("glob",), ("output_mode", (None, "files_with_matches", "count")), True)
    ),
    "TodoWrite TodoRead TaskCreate TaskGet TaskUpdate TaskList TaskStop KillShell Task Agent Skill": _STEERS,
    "AskUserQuestion EnterPlanMode ExitPlanMode ToolSearch CronList ReportFindings StructuredOutput": _STEERS,
    # Codex
    "apply_patch": Known("L2", patch=("command", "input", "patch")),
    "view_image": _READS,
    "grep_files": _LISTS,
    "write_stdin": Known("L3"),  # it types into a running program, whatever its prefix says
    "update_plan create_goal update_goal request_user_input tool_search": _STEERS,
    "spawn_agent wait_agent resume_agent close_agent followup_task": _STEERS,
    # Gemini CLI
    "run_shell_command": SHELL,
    "replace": _WRITES,
    "read_many_files": Known("L1", globs=("include", "paths")),
    "grep_search search_file_content": Known(
        "L1", search=Search(("include_pattern", "include"), ("names_only", (True,)), True)
    ),
    "write_todos ask_user enter_plan_mode exit_plan_mode activate_skill update_topic": _STEERS,
    "invoke_agent complete_task tracker_create_task tracker_update_task tracker_get_task": _STEERS,
    "tracker_list_tasks tracker_add_dependency tracker_visualize": _STEERS,
}
WELL_KNOWN = {name: known for names, known in _TOOLS.items() for name in names.split()}

_PREFIXES: dict[Level, str] = {
    "L3": "execute_ shell exec_",
    "L4": "apply_ book_ submit_ register_ trade_ set_ configure_ control_ dispatch_ handle_ initiate_ "
    "manage_ input_ generate_approval_document",
    "L2": "workspace_ memory_ generate_ write_ save_",
    "L1": "query_ get_ search_ kb_ calculate_ predict_ analyze_ detect_ vision_ ocr_ monitor_ supervise_ "
    "track_ read_ list_",
}
_PREFIX = re.compile(
    "|".join(f"(?P<{level}>{names.replace(' ', '|')})" for level, names in _PREFIXES.items())
)
_BY_LEVEL: dict[str | None, Known] = {level: Known(level) for level in _PREFIXES}
_PATH_WORDS = "path|file|filename|filepath|pathname|dir|dirname|directory|directorie|folder|cwd|workdir"
_PATH_KEY = re.compile(
    rf"(?:^|_)(?:{_PATH_WORDS}|file_name|source|src|destination|dest|dst|target)s?_?[0-9]*\Z"
)
_REMOVES = re.compile(r"delete|move|rename|trash|(?:^|_)rm(?:dir)?(?:_|$)", re.IGNORECASE)
_PATCHED = re.compile(r"^[^\S\n]*+\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*)", re.MULTILINE)
_WILD = re.compile(r"[*?\[{(]")

#: The arguments in which a shell tool takes the folder to run in.
FOLDER_ARGUMENTS = ("workdir", "cwd", "dir_path", "directory", "working_directory")


def look_up(tool: str) -> Known:
    """A tool by its well-known name, or else by its prefix, or else L3."""
    if known := WELL_KNOWN.get(tool):
        return known
    if not (match := _PREFIX.match(tool)):
        return _BY_LEVEL["L3"]
    return SHELL if match[0] == "shell" else _BY_LEVEL[match.lastgroup]


@lru_cache(maxsize=4096)
def _is_path_key(key: str) -> bool:
    return bool(_PATH_KEY.search(re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key[-100:]).lower()))


def _paths(args: dict[str, Any], found: list[str]) -> list[str]:
    for key, value in args.items():
        if type(value) is str:
            if _is_path_key(key) or value.startswith("file://"):
                found.append(value)
        elif type(value) is dict:
            _paths(value, found)
        elif type(value) is list:
            for item in value:
                _paths({key: item}, found)
    return found


def accesses(tool: str, known: Known, level: Level, args: dict[str, Any]) -> list[Access]:
    """The paths in a call's arguments, and what the tool does to them."""
    paths = _texts(args, known.paths) if known.paths else _paths(args, [])
    if known.patch:
        return [Access(path, "write") for path in paths + _patched(_texts(args, known.patch)) or [HOLE]]
    if known.globs:
        return [_globbed(form) for glob in _texts(args, known.globs) for form in choices(glob)]
    if not paths and known.search is None:
        return []
    # An override changes who is asked, not what a tool that is known to write does.
    writes = known.level_for(args) == "L2"
    reads = level == "L1" or known.level == "L1" or known.reads_when
    mode: Mode = known.mode or ("write" if writes else "read" if reads else "any")
    tree = Tree() if mode != "read" and _REMOVES.search(tool) else None
    if search := known.search:
        tree, paths = _searched(search, args), [path or "." for path in paths] or ["."]
        if args.get(search.quiet_when[0]) in search.quiet_when[1]:
            mode = "name"
    elif mode == "read" and tool.startswith("list_"):
        mode = "name"
    return [
        Access(
            unquote(path[7:].removeprefix("localhost")) if path.startswith("file://") else path, mode, tree
        )
        for path in paths
        if not re.match(r"https?://[^.]", path) or ".." in path
    ]


def _texts(args: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    values = (args.get(key) for key in keys)
    return [
        t for value in values for t in (value if type(value) is list else [value]) if type(t) is str and t
    ]


def _patched(patches: list[str]) -> list[str]:
    """The files that patches add, change, move or delete. A name may be read with or without its padding."""
    names = (name for patch in patches for name in _PATCHED.findall(patch))
    return list(dict.fromkeys(form for name in names for form in (name.strip(), name.rstrip())))


def _searched(search: Search, args: dict[str, Any]) -> Tree:
    if not (filters := _texts(args, search.filters)):
        return Tree(ignored=not search.skips_ignored or bool(args.get("no_ignore")))
    # Spaces, and commas outside braces, may part one glob from the next.
    globs = [glob for text in filters for word in text.split() for glob in choices(word)]
    return Tree.of([piece for glob in globs for piece in glob.split(",") if piece])


def _globbed(glob: str) -> Access:
    """A glob as a search from its last fixed folder."""
    glob = glob.replace("\\", "/")
    if not (wild := _WILD.search(glob)):
        return Access(glob, "read", Tree())
    cut = glob.rfind("/", 0, wild.start()) + 1
    folder, rest = glob[:cut], glob[cut:]
    if "{" in rest or ".." in rest.split("/"):  # either may lead out of the folder
        return Access(HOLE, "read")
    return Access(folder or ".", "read", Tree.of([rest]))
