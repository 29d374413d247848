"""What a command does with its arguments, by the entries of `catalogue.toml`."""

import os
import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any

from eco_permission_gate.globs import HOLE
from eco_permission_gate.paths import Access, Mode, Tree
from eco_permission_gate.shell.find import read_find
from eco_permission_gate.shell.options import Flags, Options, flags, read_options
from eco_permission_gate.shell.scripts import CHECKS
from eco_permission_gate.shell.values import Found, Loose

_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/sbin", "/usr/sbin")
_GIT_HARMLESS = flags("-P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects -C=")
_GIT_GLOBAL = _GIT_HARMLESS | flags("-c= --git-dir= --work-tree= --namespace= --config-env= --attr-source=")
_GIT_HARMLESS_SETTING = re.compile(r"color\.\w+=\w+|core\.quotepath=\w+|core\.pager=(?:cat)?", re.IGNORECASE)
_WHOLE = Tree()
_ROLES: dict[str, tuple[Mode, Tree | None]] = {
    "name": ("name", None),
    "any": ("any", None),
    "write": ("write", None),
    "remove": ("write", _WHOLE),
}
_MAX_SCRIPT = 10_000


@dataclass(slots=True)
class Usage:
    """What one command does."""

    #: Its words without what makes no difference: a system folder, and git's harmless global options.
    plain: list[str]
    #: Its words without any folder or any of git's global options.
    bare: list[str]
    read_only: bool = False
    #: It acts on nothing but the paths and hosts below.
    confined: bool = False
    accesses: list[Access] = field(default_factory=list)
    #: Operands that name a host, with or without a scheme.
    remotes: list[str] = field(default_factory=list)
    #: The folder of `git -C`.
    folder: str = ""
    doubt: str = ""


class _Entry:
    def __init__(self, data: dict[str, Any], shared: dict[str, str]) -> None:
        self.safe: bool = data.get("safe", True)
        self.confined: bool = data.get("confined", False)
        self.never = re.compile(data["never"]) if "never" in data else None
        self.loud = flags(data.get("loud", ""))
        self.edits: bool = data.get("edits", False)
        self.open: bool = data.get("open", False)
        self.changes = flags(data.get("changes", ""))
        self.strict = "only" in data
        self.flags = flags(data.get("only", data.get("flags", "")).format_map(shared))
        self.roles: list[str] = data.get("operands", "text").split()
        self.harmless = self.roles == ["text"] and not (self.strict or self.flags)
        self.check = CHECKS[data["check"]] if "check" in data else None
        self.search = {} if data.get("search") == "always" else flags(data.get("search", ""))
        self.searches = "search" in data
        self.script, self.needs, self.lists, self.quiet, self.include, self.exclude, self.hidden = (
            flags(data.get(key, ""))
            for key in ("script", "needs", "lists", "quiet", "include", "exclude", "hidden")
        )


@cache
def _entries() -> dict[str, list[tuple[list[str], _Entry]]]:
    """For each program, its entries by name, the longest first."""
    data = tomllib.loads(files(__package__).joinpath("catalogue.toml").read_text("utf-8"))
    entries = {names: _Entry(entry, data["shared"]) for names, entry in data["commands"].items()}
    named = [(name.split(), entry) for names, entry in entries.items() for name in names.split(", ")]
    by_program: dict[str, list[tuple[list[str], _Entry]]] = {}
    for name, entry in sorted(named, key=lambda pair: -len(pair[0])):
        by_program.setdefault(name[0], []).append((name, entry))
    return by_program


def describe(words: list[str], own: list[str] | None) -> Usage:
    """What a command does. One that is not in the catalogue may do anything to its `own` operands."""
    folder, slash, name = words[0].rpartition("/")
    bare = [name, *words[1:]] if slash else words
    usage = Usage(bare if folder in _SYSTEM_FOLDERS else words, bare)
    if name == "git":
        _git(usage)
    if name == "find":
        _find(usage)
    elif own is not None:
        usage.accesses += _anything(own, "any")
    else:
        entry, length = _look_up(usage.bare)
        if entry:
            _apply(entry, usage.bare[length:], usage)
        if not entry or (entry.safe and not usage.read_only):
            args = usage.bare[2:] if name == "git" else words[1:]
            # Off its list of flags, a reader may write where a flag says; only an editor writes its operands.
            if entry and not entry.edits and "none" not in entry.roles:
                args = _unlisted_values(args, entry.flags)
            usage.accesses += _anything(args, "any")
    usage.read_only = usage.read_only and usage.plain is usage.bare
    usage.confined = (usage.confined or usage.read_only) and usage.plain is usage.bare
    return usage


def _look_up(words: list[str]) -> tuple[_Entry | None, int]:
    """The entry with the longest name that `words` start with, and the length of that name."""
    for name, entry in _entries().get(words[0], ()):
        if len(name) == 1 or words[: len(name)] == name:
            return entry, len(name)
    return None, 0


def known_flags(words: list[str]) -> Flags:
    entry, _ = _look_up(words)
    return entry.flags if entry else {}


def _git(usage: Usage) -> None:
    options = read_options(usage.bare[1:], _GIT_GLOBAL, leading=True)
    if not options.operands or not options.given:
        return
    settings = options.values(("-c",))
    harmless = all(flag in _GIT_HARMLESS or flag == "-c" for flag, _ in options.given) and options.listed
    bare = ["git", *options.operands]
    if harmless and all(map(_GIT_HARMLESS_SETTING.fullmatch, settings)) and usage.plain is usage.bare:
        usage.plain = bare
    usage.bare, usage.folder = bare, os.path.join("", *options.values(("-C",)))
    hidden = (value.lower().startswith(("alias.", HOLE)) for value in options.values(("-c", "--config-env")))
    if any(hidden) or any(isinstance(value, Loose) for _, value in options.given):
        usage.doubt = "its options may change which git command runs"


def _find(usage: Usage) -> None:
    find = read_find(usage.bare[1:])
    deletes = find.deletes
    usage.read_only = find.understood and not find.written and not deletes
    usage.confined = find.understood
    for path in find.written:
        usage.accesses.append(Access(path, "write"))
    for root in find.found if deletes else find.roots:
        usage.accesses.append(_access(root, "write" if deletes else "name"))


def _access(word: str, mode: Mode, tree: Tree | None = None) -> Access:
    return Access(word.root, mode, Tree(word.names)) if type(word) is Found else Access(word, mode, tree)


def _apply(entry: _Entry, args: list[str], usage: Usage) -> None:
    if entry.harmless:
        usage.read_only = True
        return
    options = read_options(args, entry.flags)
    roles, texts = entry.roles, []
    if entry.script and options.has(entry.script):
        roles, texts = roles[1:], options.values(entry.script)
    elif entry.lists and options.has(entry.lists):
        roles = ["text"]
    usage.read_only = entry.safe and (options.listed or not entry.strict)
    usage.confined = entry.confined
    _flag_values(entry, options, usage)
    if entry.open and not options.listed:
        usage.accesses += _anything(_unlisted_values(args, entry.flags), "any")
    if roles[0] in ("copy", "move"):
        usage.accesses += _transfer(entry, options)
        return
    operands = _without_jq_values(args, entry) if usage.bare[0] == "jq" else options.operands
    mode: Mode = (
        "name" if entry.quiet and options.has(entry.quiet) and not options.has(entry.loud) else "read"
    )
    tree, dashes = _search(entry, options) if entry.searches else None, "--" in args
    for i, word in enumerate(operands):
        role = roles[min(i, len(roles) - 1)]
        if role == "text":
            texts.append(word)
        if role == "read" or (isinstance(word, Loose) and role == "text" and "read" in roles):
            usage.accesses.append(_access(word, mode, tree))
        elif role == "use":
            usage.accesses += _git_operand(word, entry.safe, dashes, mode, tree)
        elif role == "host":
            usage.remotes.append(word)
            usage.accesses += _anything([word], "use") if word.startswith("file:") else []
        elif role in _ROLES:
            usage.accesses.append(_access(word, *_ROLES[role]))
        usage.read_only = usage.read_only and role in ("text", "read", "use", "name")
    if usage.remotes:
        usage.accesses += _downloads(usage, options)
    if tree and len(operands) < len(roles):
        usage.accesses.append(Access(".", mode, tree))
    if usage.read_only and entry.needs:
        usage.read_only = options.has(entry.needs)
    if usage.read_only and entry.never:
        usage.read_only = not any(map(entry.never.search, args))
    if usage.read_only and entry.check:
        usage.read_only = all(len(text) <= _MAX_SCRIPT for text in texts) and entry.check(texts)


def _flag_values(entry: _Entry, options: Options, usage: Usage) -> None:
    for flag, value in options.given:
        mark = entry.flags.get(flag)
        if mark == ">":
            usage.read_only = False
            if value != "/dev/null" and not (value == "-" and "host" in entry.roles):
                usage.accesses.append(Access(value, "write"))
        elif mark == "<" or (isinstance(value, Loose) and "read" in entry.roles):
            usage.accesses.append(Access(value, "read"))
        elif value and (mark in (None, "@") or "@" in value or "=<" in value or flag == "-L"):
            usage.accesses += _anything([value.rpartition(":")[2]], "use")
            if mark == "@":
                usage.remotes.append(value)
            elif mark is None:  # `--to-command=x` may be anything
                usage.confined = False


def _unlisted_values(args: list[str], table: Flags) -> list[str]:
    """Each flag that is not listed, which may hold its value, and else the word that follows it."""
    values = []
    for word, following in pairwise([*args, ""]):
        if word[:1] == "-" and not read_options([word], table).listed:
            values += [word] if "=" in word else [word, following]
    return values


def _downloads(usage: Usage, options: Options) -> list[Access]:
    """The files that `curl -O`, and `wget` without `-O`, name after their addresses."""
    flagged = options.has(("-O", "--output-document", "--spider", "--remote-name", "--remote-name-all"))
    if usage.bare[0] != ("curl" if flagged else "wget"):
        return []
    folder = [".", *options.values(("--output-dir", "-P", "--directory-prefix"))][-1]
    names = (re.split("[?#]", remote)[0].rpartition("/")[2] for remote in usage.remotes)
    return [Access(f"{folder}/{name or 'index.html'}", "write") for name in names]


def _git_operand(word: str, prints: bool, after_dashes: bool, mode: Mode, tree: Tree | None) -> list[Access]:
    """A revision, a path, or both as `HEAD:path`. An unknown word is taken for a revision if it can be."""
    is_path = after_dashes or ":" in word or word.startswith(("/", "."))
    if mode == "read" and not tree and not (prints and is_path):
        mode = "use"
    if prints and word.startswith(("/", "..")):  # outside the repository, `git diff` compares any two folders
        tree = _WHOLE
    return [_access(path, mode, tree) for path in {word: None, word.rpartition(":")[2]: None}]


def _without_jq_values(args: list[str], entry: _Entry) -> list[str]:
    kept = [word for i, word in enumerate(args) if i < 2 or args[i - 2] not in ("--arg", "--argjson")]
    return read_options(kept, entry.flags).operands + [word for word in args if isinstance(word, Loose)]


def _search(entry: _Entry, options: Options) -> Tree | None:
    if entry.search and not options.has(entry.search):
        return None
    names, skipped = options.values(entry.include), options.values(entry.exclude)
    if entry.hidden:  # as in rg: `!` excludes, and a file that a glob or type names is taken though hidden
        names = [name for name in names if name[:1] != "!"]
        everything = (
            bool(names)
            or options.has(entry.hidden)
            or not {"sh", "all"}.isdisjoint(options.values(("-t", "--type")))
        )
        return Tree.of(names)._replace(hidden=everything, ignored=everything)
    if names and skipped:  # grep takes a file that matches neither filter, unless the first one includes
        first = next(flag for flag, _ in options.given if flag in entry.include or flag in entry.exclude)
        return Tree.of(names if first in entry.include else [])
    return Tree.of(names)._replace(skipped=tuple(skipped))


def _transfer(entry: _Entry, options: Options) -> list[Access]:
    """`cp` and `mv` write the last operand or, if that is a folder, the sources' names in it."""
    moves = entry.roles == ["move"] or options.has(entry.changes)
    folders = options.values(("-t", "--target-directory")) if "--target-directory" in entry.flags else []
    sources = options.operands if folders else options.operands[:-1]
    links = options.has(("-l", "-s", "--link", "--symbolic-link"))  # a link lets the source be changed later
    deep = _WHOLE if options.has(("-r", "-R", "-a", "--recursive", "--archive")) else None
    accesses = [_access(source, "write", _WHOLE) for source in sources if moves]
    accesses += [_access(source, "any" if links else "use", deep) for source in sources]
    whole = options.has(("-T", "--no-target-directory", "--delete"))
    for target in folders or options.operands[-1:]:
        accesses.append(Access(target, "write", _WHOLE if whole else None))
        accesses += [Access(f"{target}/{os.path.basename(s.rstrip('/'))}", "write", _WHOLE) for s in sources]
    return accesses


def _anything(args: list[str], mode: Mode) -> list[Access]:
    """Each word that could be a path, also after `--name=`, `of=`, `@` and `-o`."""
    accesses = []
    rest = iter(args)
    for word in rest:
        if word.startswith("--exclude") and (word[9:10] == "=" or (word == "--exclude" and next(rest, ""))):
            continue
        if word.startswith("file://"):
            word = word.removeprefix("file://")
        if "://" in word or not word:
            continue
        if word[0] != "-":
            accesses.append(_access(word, mode))
        elif word[1:2] != "-" and len(word) > 3 and not word[1:].isalnum():
            accesses.append(Access(word[2:], mode))
        if (value := word.partition(";")[0].rpartition("=")[2].lstrip("@<")) and value != word:
            accesses.append(Access(value, mode))
    return [access for access in accesses if access.path != "HEAD"]  # git's revision, or HTTP's method
