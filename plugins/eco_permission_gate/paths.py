"""The real files that a call touches."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from eco_permission_gate.globs import HOLE, Glob, shell_matches
from eco_permission_gate.lazy import lazy

#: name: only metadata. read: content may be printed. use: read, but not to be printed.
#: write: changed. any: the gate cannot tell which.
Mode = Literal["name", "read", "use", "write", "any"]
CHANGING = ("write", "any")

_PATH_MAX = 4096
_CHOICE = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")
_INHERITED = ("ECO_HOME", "ECO_CONFIG", "TMPDIR")


def choices(glob: str) -> list[str]:
    """`*.{a,b}` as `*.a` and `*.b`. Anything more involved stays as it is."""
    match = len(glob) < _PATH_MAX and _CHOICE.fullmatch(glob)
    return [match[1] + choice + match[3] for choice in match[2].split(",")] if match else [glob]


class Tree(NamedTuple):
    """An access that reaches everything under a folder, or what its filters let through."""

    names: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    #: Whether it takes hidden files, and whether it takes those that git ignores.
    hidden: bool = True
    ignored: bool = True

    @classmethod
    def of(cls, globs: list[str]) -> "Tree":
        """What globs may reach: the files and folders that they name or, if one is unclear, everything."""
        names: list[str] = []
        for glob in (choice for each in globs for choice in choices(each)):
            if glob.startswith("!") or "{" in glob or "(" in glob or HOLE in glob:
                return cls()
            *folders, name = glob.split("/")
            names += [folder for folder in folders if folder.strip("*.")] + [name or "*"]
        return cls(tuple(names))

    def takes(self, name: str) -> bool:
        if (not self.hidden and name.startswith(".")) or any(shell_matches(g, name) for g in self.skipped):
            return False
        return not self.names or any(
            "[" in glob or "\\" in glob or shell_matches(glob.lower(), name.lower()) for glob in self.names
        )


class Access(NamedTuple):
    """A path as the call spells it."""

    path: str
    mode: Mode
    tree: Tree | None = None


def is_under(path: str, folder: str) -> bool:
    return path.startswith(folder) and (len(path) == len(folder) or path[len(folder)] == "/" or folder == "/")


def entered(folder: str, path: str) -> str:
    """Where a program is after it changes to `path`. A long way is walked once, not for each operand."""
    joined = os.path.join(folder, path)
    if HOLE in joined or len(joined) >= _PATH_MAX:
        return HOLE
    return os.path.realpath(joined) if len(joined) > 200 else joined


def _real(path: str) -> str:
    """`os.path.realpath`, which is five times slower than this check that there is no link to follow."""
    if "/.." in path:
        return os.path.realpath(path)
    walked = ""
    for part in path.split("/"):
        if part and part != ".":
            walked += "/" + part
            if not os.access(walked, os.F_OK, follow_symlinks=False):
                return walked if walked == path else "/" + os.path.normpath(path).lstrip("/")
            if os.path.islink(walked):
                return os.path.realpath(path)
    return walked or "/"


def _depends_on_the_process(path: str, mode: Mode) -> bool:
    """Whether it leads through a process's own folder or open files, which are not those of the gate."""
    parts = path[:_PATH_MAX].split("/")
    links = {"cwd", "fd", "stdin", "stdout", "stderr"} if mode == "read" else {"cwd"}
    top, depth = "", 0
    for i, part in enumerate(parts):
        top = top if depth else part
        if top == "proc" or (top == "dev" and depth == 1 and part.startswith(("fd", "std"))):
            return not links.isdisjoint(parts[i:])
        depth = max(depth - 1, 0) if part == ".." else depth + (part not in ("", "."))
    return False


def _resolve(path: str) -> tuple[str, ...]:
    if HOLE in path:  # the unknown part may hold `..`
        return (HOLE + path.rpartition(HOLE)[2],)
    if "/.." not in path and len(path) < _PATH_MAX:
        return (_real(path),)
    ways = (path, os.path.normpath(path))
    return tuple([_real(way) for way in ways if len(way) < _PATH_MAX]) or ways[-1:]


class Target:
    """An absolute path that is touched."""

    def __init__(self, path: str, mode: Mode, tree: Tree | None) -> None:
        if ("/proc/" in path or "/dev/" in path) and _depends_on_the_process(path, mode):
            path = HOLE
        self.path, self.mode, self.tree = path, mode, tree
        self.unknown = HOLE in path
        #: The file that the kernel finds, and the one that a tool finds if it drops `x/..` first.
        self.resolved = _resolve(path)
        self.real = self.resolved[0]
        #: Each name of the file, the one that it is spelt with included.
        self.names = self.resolved
        if not self.unknown and path != self.real:
            spelt = "/" + os.path.normpath(path).lstrip("/")
            self.names += () if spelt in self.resolved else (spelt,)

    @lazy
    def children(self) -> list[str]:
        """What a tree access reaches at the top of its folder."""
        if self.tree is None or self.unknown or not os.access(self.real, os.R_OK):
            return []
        try:
            names = [name for name in os.listdir(self.real) if self.tree.takes(name)]
        except OSError:
            return []
        ignored = [] if self.tree.ignored else _ignored(self.real)
        return [
            f"{self.real.rstrip('/')}/{n}" for n in names if not any(shell_matches(g, n) for g in ignored)
        ]


def _ignored(folder: str) -> list[str]:
    """The patterns of a repository's own `.gitignore`, unless it takes some back."""
    with suppress(OSError, ValueError):
        if os.path.exists(f"{folder}/.git") and os.path.isfile(f"{folder}/.gitignore"):
            lines = Path(folder, ".gitignore").read_text("utf-8").splitlines()
            return [] if any(line.startswith("!") for line in lines) else [line.lstrip("/") for line in lines]
    return []


class Folders:
    """The workspace, the home folder and the safe zone."""

    def __init__(self, workspace: Path, chosen: bool, zones: Iterable[str]) -> None:
        self.home = os.path.normpath(os.path.expanduser("~"))
        #: The variables that name folders, and that a shell is known to inherit.
        self.variables = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.variables["HOME"] = self.home
        self.real_home = os.path.realpath(self.home)
        self.workspace = os.path.normpath(workspace)
        self._real_workspace = os.path.realpath(workspace)
        #: A default workspace that holds the home folder would make nearly every write safe.
        self.workspace_is_safe = chosen or not is_under(self.real_home, self._real_workspace)
        self._zones = [glob for zone in zones for glob in self.globs(zone)]

    def reaching(self, pattern: str) -> list[Glob]:
        """The globs of a path that is denied or asked about, and of all that is under it."""
        return self.globs(pattern) + ([] if pattern.endswith(("*", "/")) else self.globs(pattern + "/*"))

    def globs(self, pattern: str) -> list[Glob]:
        """A path glob made absolute, as it is spelt and with the links in its fixed part followed."""
        pattern = re.sub(r"^\$(?:HOME|\{HOME\})(?=/|$)", "~", pattern)
        if pattern.startswith("*"):
            return [Glob(pattern)]
        fixed, star, rest = os.path.expanduser(pattern + "*" * pattern.endswith("/")).partition("*")
        folder, name = os.path.split(fixed) if star else (fixed, None)
        folder = os.path.join(self.workspace, folder)
        spellings = dict.fromkeys([os.path.normpath(folder), os.path.realpath(folder)])
        return [Glob(path if name is None else f"{path.rstrip('/')}/{name}*{rest}") for path in spellings]

    def targets(self, path: str, mode: Mode, starts: Iterable[str], tree: Tree | None = None) -> list[Target]:
        """Where `path` leads from each of the folders that the call may be in."""
        if path.startswith("~") and HOLE not in path:
            path = os.path.expanduser(path)
        if path.startswith("/proc/self/cwd"):
            path = "." + path.removeprefix("/proc/self/cwd")
        if path.startswith("/"):
            return [Target(path, mode, tree)]
        path = "" if path == "." else "/" + path.removeprefix("./")
        return [Target(start.rstrip("/") + path or "/", mode, tree) for start in starts]

    def is_ours(self, folder: str) -> bool:
        if HOLE in folder:
            return False
        real = self._real_workspace if folder.rstrip("/") == self.workspace else os.path.realpath(folder)
        return is_under(real, self._real_workspace) or any(zone.matches(real + "/") for zone in self._zones)

    def is_safe(self, target: Target) -> bool:
        """Whether a write stays in the safe zone."""
        return not target.unknown and all(
            (self.workspace_is_safe and is_under(path, self._real_workspace))
            or any(zone.matches(path) or zone.matches(path + "/") for zone in self._zones)
            for path in target.resolved
        )
