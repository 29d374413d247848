"""The files that operands stand for, where a role in the catalogue cannot say it."""

import os
import re
from itertools import pairwise

from eco_permission_gate.globs import HOLE
from eco_permission_gate.paths import Access, Mode, Tree
from eco_permission_gate.shell.entries import Entry
from eco_permission_gate.shell.options import Flags, Options, read_options
from eco_permission_gate.shell.values import Found, Loose, Number, may_be_flag

WHOLE = Tree()

_MAX_TARGETS = 4
_LEFT_OUT = re.compile(r"--(?:exclude|ignore|skip)(?![\w-]*(?:from|file|path)=)[\w-]*=")
_MOUNT = re.compile(r"[/~.][^:]*(?=:/)")
_FILE_TEST = re.compile(r"-[a-hkprsuwxGLNOS]|-nt|-ot|-ef")
_WRITE_OUT = re.compile(r"%output\{>*+([^}]*+)")


def access(word: str, mode: Mode, tree: Tree | None = None) -> Access:
    return Access(word.root, mode, Tree(word.names)) if type(word) is Found else Access(word, mode, tree)


def anything(args: list[str], mode: Mode, tree: Tree | None = None) -> list[Access]:
    """Each word that could be a path, also after `--name=`, `of=`, `@` and `-o`, and before `:/mount`."""
    accesses = []
    rest = iter(args)
    for word in rest:
        if word in ("--exclude", "--exclude-dir"):
            next(rest, "")
            continue
        if word.startswith("file://"):
            word = word.removeprefix("file://")
        if "://" in word or not word or isinstance(word, Number) or _LEFT_OUT.match(word):
            continue
        if word[0] != "-":
            accesses.append(access(word, mode, tree))
        elif word[1:2] != "-" and len(word) > 3 and not word[1:].isalnum():
            accesses.append(Access(word[2:], mode))
        if (value := word.partition(";")[0].rpartition("=")[2].lstrip("@<")) and value != word:
            accesses.append(Access(value, mode))
        if ":/" in value and (mount := _MOUNT.match(value)):
            accesses.append(Access(mount[0], mode))
    # This is git's revision, or HTTP's method, far more often than the file.
    return [each for each in accesses if each.path.rpartition("/")[2] != "HEAD"]


def unlisted_values(args: list[str], table: Flags) -> list[str]:
    """Each flag that is not listed, which may hold its value, and else the word that follows it."""
    values = []
    for word, following in pairwise([*args, ""]):
        if word[:1] == "-" and not read_options([word], table).listed:
            values += [word] if "=" in word else [word, following]
    return values


def transfer(entry: Entry, args: list[str], options: Options) -> list[Access]:
    """`cp` and `mv` write the last operand or, if that is a folder, the sources' names in it."""
    folders = options.values(("-t", "--target-directory")) if "--target-directory" in entry.flags else []
    sources, targets = (
        (options.operands, folders) if folders else (options.operands[:-1], options.operands[-1:])
    )
    if not (folders or options.listed):  # the last operands may be values of flags that come after the target
        values, last = set(unlisted_values(args, entry.flags)), len(sources)
        while last > 1 and options.operands[last] in values:
            last -= 1
        targets = options.operands[last:]
    if len(targets) > _MAX_TARGETS:
        return [access(word, "any", WHOLE) for word in options.operands + folders]
    moves = entry.roles == ["move"] or options.has(entry.changes)
    links = options.has(("-l", "-s", "--link", "--symbolic-link"))  # a link lets the source be changed later
    deep = WHOLE if options.has(("-r", "-R", "-a", "--recursive", "--archive")) else None
    accesses = [access(source, "write", WHOLE) for source in sources if moves]
    accesses += [access(source, "any" if links else "use", deep) for source in sources]
    whole = any(flag.startswith(("-T", "--no-target", "--del")) for flag, _ in options.given)
    # To rsync, and no other, a final slash means what is in the folder.
    names = [os.path.basename(source if entry.open else source.rstrip("/")) for source in sources]
    for target in targets:
        accesses.append(Access(target, "write", WHOLE if whole else None))
        accesses += [Access(f"{target}/{name}", "write", WHOLE) for name in names]
    return accesses


def downloads(words: list[str], remotes: list[str], options: Options) -> list[Access]:
    """The files that `curl -O`, `wget` and `git clone` name after their addresses, and those of `curl -w`."""
    formats = " ".join(options.values(("-w", "--write-out")))
    paths: list[str] = _WRITE_OUT.findall(formats)
    flagged = options.has(("-O", "--output-document", "--spider", "--remote-name", "--remote-name-all"))
    if words[0] == ("curl" if flagged else "wget"):
        folder = [".", *options.values(("--output-dir", "-P", "--directory-prefix"))][-1]
        names = (re.split("[?#]", remote)[0].rpartition("/")[2] for remote in remotes)
        paths += [f"{folder}/{name or 'index.html'}" for name in names]
    elif words[0] == "git" and len(options.operands) == 1:
        paths.append(re.split("[/:]", options.operands[0].rstrip("/"))[-1].removesuffix(".git"))
    return [Access(path, "write") for path in paths]


def git_operand(word: str, prints: bool, after_dashes: bool, mode: Mode, tree: Tree | None) -> list[Access]:
    """A revision, a path, or both as `HEAD:path`. An unknown word is taken for a revision if it can be."""
    if isinstance(word, Number):
        return []
    is_path = after_dashes or ":" in word or word.startswith(("/", "."))
    if mode == "read" and not tree and not (prints and is_path):
        mode = "use"
    return [access(path, mode, tree) for path in {word: None, word.rpartition(":")[2]: None}]


def compares_any_files(args: list[str], operands: list[str], folders: list[str]) -> bool:
    """Given just two paths, `git diff` is `diff -r`, unless both are in a repository."""
    if len(operands) != 2 or args[-2:] != operands or all(map(may_be_flag, operands)):
        return False
    if any(os.path.normpath(word).startswith(("/", "../")) for word in operands if HOLE not in word):
        return True
    paths = ([os.path.join(folder, word) for folder in folders] for word in operands)
    there = (any(HOLE in path or os.path.lexists(path) for path in each) for each in paths)
    return not any(isinstance(word, Number) for word in operands) and all(there)


def jq_operands(args: list[str], table: Flags) -> list[str]:
    """`--arg` takes two words."""
    kept, rest = [], iter(args)
    for word in rest:
        kept.append(word)
        if word == "--":
            kept += rest
        elif word in ("--arg", "--argjson"):
            kept.append(next(rest, ""))
            next(rest, "")
    return read_options(kept, table).operands + [word for word in args if isinstance(word, Loose)]


def tested(args: list[str]) -> list[str]:
    """The operands of `test` that may be files. An unknown one is a file only beside a test of files."""
    words = ["", *args, ""]
    return [
        word
        for before, word, after in zip(words, args, words[2:], strict=False)
        if HOLE not in word or _FILE_TEST.fullmatch(before) or after in ("-nt", "-ot", "-ef")
    ]
