"""What a command does with its arguments, by the entries of `catalogue.toml`."""

import os
import re
from dataclasses import dataclass, field

from eco_permission_gate.globs import HOLE
from eco_permission_gate.paths import Access, Mode, Tree
from eco_permission_gate.shell.entries import Entry, look_up
from eco_permission_gate.shell.find import read_find
from eco_permission_gate.shell.operands import (
    WHOLE,
    access,
    anything,
    compares_any_files,
    downloads,
    git_operand,
    jq_operands,
    tested,
    transfer,
    unlisted_values,
)
from eco_permission_gate.shell.options import Options, flags, read_options
from eco_permission_gate.shell.values import Command, Found, Loose, Unset, may_be_flag

_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/sbin", "/usr/sbin")
_GIT_HARMLESS = flags("-P --no-pager --no-optional-locks --literal-pathspecs --no-replace-objects -C=")
_GIT_GLOBAL = _GIT_HARMLESS | flags("-c= --git-dir= --work-tree= --namespace= --config-env= --attr-source=")
_GIT_HARMLESS_SETTING = re.compile(r"color\.\w+=\w+|core\.quotepath=\w+|core\.pager=(?:cat)?", re.IGNORECASE)
_ROLES: dict[str, tuple[Mode, Tree | None]] = {
    "name": ("name", None),
    "any": ("any", None),
    "write": ("write", None),
    "remove": ("write", WHOLE),
}
_MAX_SCRIPT = 10_000
_MAX_FILTERING = 100_000
_GIT_RUNS = re.compile(
    r"(?:alias|filter|include(?:if)?|pager)\..*"
    r"|.*\.(?:hookspath|fsmonitor|pager|editor|\w*command|cmd|helper|textconv|external|driver|program)",
    re.IGNORECASE,
)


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


def describe(command: Command) -> Usage:
    """What a command does. One that is not in the catalogue may do anything to its own operands."""
    words, own = command.words, command.own
    folder, slash, name = words[0].rpartition("/")
    bare = [name, *words[1:]] if slash else words
    usage = Usage(bare if folder in _SYSTEM_FOLDERS else words, bare)
    if name == "git":
        _git(usage)
        if (
            usage.bare[1:2] == ["config"]
            and usage.bare[-1] not in ("cat", "false")
            and any(map(_GIT_RUNS.fullmatch, usage.bare[2:-1]))
        ):
            usage.accesses.append(Access(".git/config", "write"))
    if name == "find":
        _find(usage)
    elif own is not None:
        usage.accesses += anything(own, "any")
    else:
        entry, length = look_up(usage.bare)
        if entry:
            _apply(entry, usage.bare[length:], usage, command)
        if not entry or (entry.safe and not usage.read_only):
            args = usage.bare[2:] if name == "git" else words[1:]
            # Off its list of flags, a reader may write where a flag says; only an editor writes its operands.
            if entry and not entry.edits and "none" not in entry.roles:
                args = unlisted_values(args, entry.flags)
            usage.accesses += anything(args, "any", WHOLE if entry and entry.edits else None)
    usage.read_only = usage.read_only and usage.plain is usage.bare
    usage.confined = (usage.confined or usage.read_only) and usage.plain is usage.bare
    return usage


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
        usage.accesses.append(access(root, "write" if deletes else "name"))


def _apply(entry: Entry, args: list[str], usage: Usage, command: Command) -> None:
    if entry.harmless:
        usage.read_only = True
        return
    options = read_options(args, entry.flags)
    usage.read_only = entry.safe and (options.listed or not entry.strict)
    usage.confined = entry.confined
    if options.given:
        _flag_values(entry, options, usage)
    if entry.open and not options.listed:
        usage.accesses += anything(unlisted_values(args, entry.flags), "any")
    if entry.roles[0] in ("copy", "move"):
        usage.accesses += transfer(entry, args, options)
        return
    texts = _operands(entry, args, options, usage, command)
    if usage.remotes:
        usage.accesses += downloads(usage.bare, usage.remotes, options)
    if usage.read_only:
        usage.read_only = not (
            (entry.strict and _is_misread(entry, args, options.operands))
            or (entry.needs and not options.has(entry.needs))
            or (entry.never and any(map(entry.never.search, args)))
            or (entry.check and not (all(len(text) <= _MAX_SCRIPT for text in texts) and entry.check(texts)))
        )


def _operands(entry: Entry, args: list[str], options: Options, usage: Usage, command: Command) -> list[str]:
    """Add what each operand's role says to `usage`, and return those that are text."""
    roles, texts, operands, program = entry.roles, [], options.operands, usage.bare[0]
    if entry.script and options.has(entry.script):
        roles, texts = roles[1:], options.values(entry.script)
    elif entry.lists and options.has(entry.lists):
        roles = ["text"]
    mode: Mode = (
        "name" if entry.quiet and options.has(entry.quiet) and not options.has(entry.loud) else "read"
    )
    tree = _search(entry, options) if entry.searches else None
    if program == "jq":
        operands = jq_operands(args, entry.flags)
    elif program in ("test", "[", "[["):
        operands = tested(args)
    elif program == "git" and usage.bare[1:2] == ["diff"]:
        if compares_any_files(args, operands, [os.path.join(f, usage.folder) for f in command.folders]):
            roles, tree = ["read"], WHOLE
    elif entry.searches and not entry.strict and _hides_flags(entry, options):
        # Any of them may make it search, take the pattern's place, or take a later `-l` as its value.
        mode = mode if read_options(args[:1], entry.flags).has(entry.quiet) else "read"
        operands, tree = [*operands, ".", "."], WHOLE
    if tree and len(tree.names) * len(operands) > _MAX_FILTERING:
        usage.doubt, tree = "it has too many filters and folders", WHOLE
    last, dashes = len(roles) - 1, "--" in args
    for i, word in enumerate(operands):
        # A word that stands for several may fill the later roles too.
        for role in (
            roles[-1:] if i >= last else roles[i : None if isinstance(word, (Found, Loose)) else i + 1]
        ):
            if role == "read":
                usage.accesses.append(access(word, mode, tree))
            elif role == "text":
                texts.append(word)
            elif role == "use":
                usage.accesses += git_operand(word, entry.safe, dashes, mode, tree)
            elif role == "host":
                usage.remotes.append(word)
                usage.accesses += anything([word], "use") if word.startswith("file:") or "=@" in word else []
            elif role in _ROLES:
                usage.accesses.append(access(word, *_ROLES[role]))
            usage.read_only = usage.read_only and role in ("text", "read", "use", "name")
    if tree and sum(type(word) is not Found for word in operands) < len(roles):  # `find` may find nothing
        filters = command.fed and entry.filters and mode == "read" and not options.has(("-f", "--file"))
        usage.accesses += [] if filters else [Access(".", mode, tree)]
    return texts


def _hides_flags(entry: Entry, options: Options) -> bool:
    """Whether a flag is not listed, or a word that the script has computed could be one."""
    return not options.listed and (
        any(flag not in entry.flags for flag, _ in options.given)
        or any(may_be_flag(word) and not isinstance(word, (Found, Unset)) for word in options.operands)
    )


def _is_misread(entry: Entry, args: list[str], operands: list[str]) -> bool:
    """Not every program ends its flags at `--`, and not every one takes a flag after an operand as a flag."""
    if "--" in args and not entry.script and any(may_be_flag(w) or re.match("-.", w) for w in operands):
        return True
    later = args[args.index(operands[0]) :] if entry.leading and operands else ()
    return any(re.match("-.", word) for word in later)


def _flag_values(entry: Entry, options: Options, usage: Usage) -> None:
    # git's subcommands differ in which short flags take the next word, and any of them takes `--output`.
    loose = usage.bare[0] == "git" and entry.strict and not entry.script
    for flag, value in options.given:
        mark = entry.flags.get(flag)
        if loose and len(flag) == 2 and (value.startswith("--") or may_be_flag(value)):
            usage.read_only = False
            usage.accesses += anything([value], "any")
        elif mark == ">":
            usage.read_only = False
            if value != "/dev/null" and not (value == "-" and "host" in entry.roles):
                usage.accesses.append(Access(value, "write"))
        elif mark == "<" or (isinstance(value, (Loose, Found)) and "read" in entry.roles):
            usage.accesses.append(access(value, "read", WHOLE if entry.searches else None))
        elif value and (mark in (None, "@") or "@" in value or "=<" in value or flag == "-L"):
            usage.accesses += anything([value.rpartition("@" if "urlencode" in flag else ":")[2]], "use")
            if mark == "@":
                usage.remotes.append(value)
            elif mark is None:  # `--to-command=x` may be anything
                usage.confined = False


def _search(entry: Entry, options: Options) -> Tree | None:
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
