"""`find`, whose arguments are an expression and not options."""

import re
from typing import NamedTuple

from eco_permission_gate.shell.values import HOLE, Found, Loose, may_be_flag

_PLAIN = re.compile(
    r"[!(),]|-(?:a|and|o|or|not|d|depth|daystart|empty|executable|false|true|follow|ls|mount|xdev|noleaf"
    r"|nogroup|nouser|print0?|prune|quit|readable|writable|(?:no)?warn|ignore_readdir_race|-?help|-?version)"
)
_WITH_VALUE = re.compile(
    r"-(?:i?(?:l?name|path|wholename|regex)|[acmB](?:min|time|newer)|newer(?:[aBcm][aBcmt])?|m(?:ax|in)depth"
    r"|x?type|fstype|[ug]id|user|group|inum|links|perm|printf|regextype|samefile|size|used|context)"
)
_RUNS = {"-exec", "-execdir", "-ok", "-okdir"}
_WRITES = {"-fls", "-fprint", "-fprint0", "-fprintf"}


class Find(NamedTuple):
    found: list[Found]
    #: The commands of `-exec` and the like, each with whether it runs in the folder of the file.
    commands: list[tuple[list[str], bool]]
    written: list[str]
    deletes: bool
    #: Every word is a test or an action that the gate knows.
    understood: bool
    #: Its output is the paths that it finds, and nothing else.
    lists: bool


def read_find(words: list[str]) -> Find:
    """Read the arguments of `find`."""
    i = 0
    while i < len(words) and words[i] in ("-H", "-L", "-P", "-E", "-X", "-s", "-x", "-O1", "-O2", "-O3"):
        i += 1
    roots = []
    while i < len(words) and words[i][:1] != "-" and words[i] not in ("!", "("):
        roots.append(words[i])
        i += 1
    # No action has a slash in its name, so "$dir/src" cannot be one.
    understood = not any(may_be_flag(root) and (isinstance(root, Loose) or "/" not in root) for root in roots)
    tests: list[tuple[str, str]] = []
    commands, written = [], []
    rest = iter(words[i:])
    for word in rest:
        value = ""
        if word in _RUNS:
            command: list[str] = []
            for part in rest:
                if part == ";" or (part == "+" and command[-1:] == ["{}"]):
                    break
                command.append(part)
            commands.append((command, word.endswith("dir")))
            understood = understood and not any(map(may_be_flag, command))  # it could be the `;`
        elif word in _WRITES:
            written.append(next(rest, ""))
        elif not _PLAIN.fullmatch(word) and word != "-delete":
            known = _WITH_VALUE.fullmatch(word)
            value = next(rest, "") if known else ""
            understood = understood and bool(known) and not isinstance(value, Loose)
        tests.append((word, value))
    used = {word for word, _ in tests}
    names = _names(tests)
    lists = understood and not commands and used.isdisjoint(("-printf", "-ls"))
    return Find(
        [Found(root, names) for root in roots or ["."]],
        commands,
        written,
        "-delete" in used,
        understood,
        lists,
    )


def _names(tests: list[tuple[str, str]]) -> tuple[str, ...]:
    """Globs of which each path that reaches an action matches one, or none if that is not certain."""
    names: list[str] = []
    named, depth = False, 0
    for i, (word, value) in enumerate(tests):
        depth += (word == "(") - (word == ")")
        negated = i > 0 and tests[i - 1][0] in ("!", "-not")
        if word in ("-name", "-iname") and HOLE not in value and not negated:
            names.append(value)
            named = True
        elif (
            word in ("-o", "-or")
            and named
            and (not depth or (tests[i + 1 : i + 2] and "name" in tests[i + 1][0]))
        ):
            named = False
        elif (
            word in ("-o", "-or", ",")
            or (negated and word in ("(", "!", "-not"))
            or (not named and (word in _RUNS or word in ("-delete", "-print", "-print0")))
        ):
            return ()
    return tuple(names) if named else ()
