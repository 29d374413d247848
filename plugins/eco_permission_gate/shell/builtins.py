"""Builtins that change the shell itself, or that treat their arguments as code."""

import os
import re
from collections.abc import Callable
from itertools import pairwise
from typing import Protocol

from eco_permission_gate.globs import HOLE
from eco_permission_gate.shell.nodes import Unanalysable
from eco_permission_gate.shell.options import flags, read_options
from eco_permission_gate.shell.values import NUMBER, Command, Loose, State, may_be_flag
from eco_permission_gate.shell.variables import is_harmless
from eco_permission_gate.shell.wrappers import Inner, is_stream

DECLARATIONS = ("export", "declare", "typeset", "local", "readonly")
RESERVED = {
    *("!", "{", "}", "]]", "if", "then", "elif", "else", "fi", "case", "esac"),
    *("for", "select", "while", "until", "do", "done", "function", "coproc"),
}

_PUSHED = "the folder under the top of the stack"  # kept among the variables, where no name can clash
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_READ = flags("-rse -adinNptu=")
_MAPFILE = flags("-t -dnOsu=")
_SET = re.compile(
    r"(?:[-+](?:[eEuxvC]+|[eEuxvC]*o (?:errexit|errtrace|nounset|pipefail|xtrace|verbose|noclobber))(?: |$))+"
)
_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")


class Shell(Protocol):
    state: State
    failed: State
    jumps: list[State]

    def assign(self, name: str, value: str) -> None: ...
    def calculate(self, expression: str) -> str: ...
    def enter(self, outer: Command, inner: Inner) -> None: ...


def _set(shell: Shell, name: str, value: str = HOLE) -> None:
    if not _NAME.fullmatch(name):
        raise Unanalysable("it sets a variable whose name is not plain")  # `a[$(...)]` would run
    shell.assign(name, value)
    shell.failed = shell.state


def _cd(shell: Shell, command: Command) -> None:
    program, (before, variables) = command.words[0], shell.state
    options = read_options(command.words[1:], flags("-LPe"), leading=True)
    home = variables.get(_PUSHED if program == "popd" else "HOME", HOLE) if program != "pushd" else HOLE
    [target, *extra] = options.operands or [home]
    if target == "-":
        target = variables.get("OLDPWD", HOLE)
    searched = target[:1] not in "/." and ("CDPATH" in variables or "CDPATH" in os.environ)
    rotates = program != "cd" and any(word[:1] in "-+" or program == "popd" for word in command.words[1:])
    certain = True
    if HOLE in target or searched or rotates or extra or command.env or not options.listed:
        folders: tuple[str, ...] = (HOLE,)
    else:
        resolve = os.path.realpath if options.has(("-P",)) else os.path.normpath
        joined = [os.path.join(folder, target) for folder in before]
        folders = tuple(HOLE if HOLE in path else resolve(path) for path in joined)
        if ".." in target and HOLE not in folders and not all(map(_can_enter, [*folders, *joined])):
            # A folder on the way is missing, so it fails, or else tries again with links followed first.
            folders, certain = tuple(dict.fromkeys([*folders, *map(os.path.realpath, joined)])), False
    left = before[0] if len(before) == 1 else HOLE
    stack = {} if program == "cd" else {_PUSHED: left if program == "pushd" and not rotates else HOLE}
    shell.state = State(folders, {**variables, "OLDPWD": left, **stack})
    if certain and HOLE not in folders and all(map(_can_enter, folders)):
        shell.failed = shell.state


def _can_enter(folder: str) -> bool:
    return os.access(folder + "/.", os.X_OK)


def _declare(shell: Shell, command: Command) -> None:
    program, *args = command.words
    harmless = bool(args)
    for arg in args:
        name, equals, value = arg.partition("=")
        if arg[:1] in "-+" or program == "readonly" or (program != "export" and value[:1] in ("(", HOLE)):
            raise Unanalysable(f"the gate does not follow this use of `{program}`")
        if isinstance(arg, Loose):
            raise Unanalysable("it sets a variable whose name is not plain")
        # `local` fails outside a function, and a bare name keeps a value that may be unknown.
        known = equals and program != "local"
        _set(shell, name, value if known else HOLE)
        harmless = harmless and is_harmless(f"{name}={value if equals else HOLE}")
    command.inert = harmless


def _unset(shell: Shell, command: Command) -> None:
    for name in read_options(command.words[1:], flags("-vfn")).operands:
        _set(shell, name)
    command.inert = True


def _read(shell: Shell, command: Command) -> None:
    options = read_options(command.words[1:], _READ if command.words[0] == "read" else _MAPFILE, leading=True)
    if not options.listed:
        raise Unanalysable(f"the options of {command.words[0]} are not understood")
    for name in options.operands + options.values(("-a",)) or ["REPLY", "MAPFILE"]:
        _set(shell, name)
    command.inert = True


def _printf(shell: Shell, command: Command) -> None:
    first = command.words[1] if command.words[1:] else ""
    if first.startswith("-v") or (may_be_flag(first) and (command.words[2:] or isinstance(first, Loose))):
        raise Unanalysable("printf may set a variable")
    if re.search(r"%[^a-zA-Z%]*[hlLjzt]*n", first if first != "--" else "".join(command.words[2:3])):
        raise Unanalysable("printf may set a variable")


def _test(shell: Shell, command: Command) -> None:
    """`-v 'a[$(...)]'` runs code, and so does a comparison of numbers in `[[`."""
    words = command.words
    if len(words) == 3 + (words[0] == "[") and words[1] in ("-n", "-z"):
        command.secret = ""  # whether it is set is all that this tells
    for word, following in pairwise(words):
        if word in ("-v", "-R") and not _NAME.fullmatch(following):
            raise Unanalysable("it tests a variable whose name is not plain")
    if words[0] == "[[":
        for i, word in enumerate(words):
            if word in _COMPARISONS:
                for operand in words[i - 1 : i + 2 : 2]:
                    shell.calculate("0" if operand is NUMBER else operand)
        shell.failed = shell.state
    elif any(
        isinstance(word, Loose) or (may_be_flag(word) and (HOLE in following or "[" in following))
        for word, following in zip(words[1:], [*words[2:], ""], strict=False)
    ):
        raise Unanalysable("an unquoted or computed word could make the test run code")


def _let(shell: Shell, command: Command) -> None:
    for expression in command.words[1:]:
        shell.calculate(expression)
    shell.failed, command.inert = shell.state, True


def _options(shell: Shell, command: Command) -> None:
    args = command.words[1:]
    if command.words[0] == "set" and _SET.fullmatch(" ".join(args)):
        command.inert = True
    elif args[:1] != ["--"] and any(arg[:1] in ("-", "+", HOLE) and arg not in ("-p", "-q") for arg in args):
        raise Unanalysable("it changes how bash reads what follows")


def _jump(shell: Shell, command: Command) -> None:
    shell.jumps.append(shell.state)
    command.inert = True


def _source(shell: Shell, command: Command) -> None:
    shell.state = shell.failed = shell.state._replace(
        variables={name: value if name == "HOME" else HOLE for name, value in shell.state.variables.items()}
    )
    if any(map(is_stream, [word for word in command.words[1:] if word != "--"][:1])):
        raise Unanalysable("it runs text that the gate cannot see")


def _evaluate(shell: Shell, command: Command) -> None:
    """Follow the text as well, so that a deny rule still sees what is plain in it."""
    program, *args = (word for word in command.words if word != "--")
    shell.enter(command, Inner([], " ".join(args if program == "eval" else args[:1])))
    raise Unanalysable(f"`{program}` runs text as code")


def _refuse(shell: Shell, command: Command) -> None:
    if command.words[1:] not in ([], ["-p"], ["-l"], ["-r"]) or command.words[0] == "fc":
        raise Unanalysable(f"the gate does not follow `{command.words[0]}`")


def _wait(shell: Shell, command: Command) -> None:
    if any(word.startswith("-") or may_be_flag(word) for word in command.words[1:]):
        _refuse(shell, command)  # `wait -p` sets a variable, and `jobs -x` runs a command


BUILTINS: dict[str, Callable[[Shell, Command], None]] = {
    **dict.fromkeys(["cd", "pushd", "popd"], _cd),
    **dict.fromkeys(DECLARATIONS, _declare),
    **dict.fromkeys(["read", "mapfile", "readarray"], _read),
    **dict.fromkeys(["test", "[", "[["], _test),
    **dict.fromkeys(["set", "shopt"], _options),
    **dict.fromkeys(["break", "continue"], _jump),
    **dict.fromkeys(["source", "."], _source),
    **dict.fromkeys(["eval", "trap"], _evaluate),
    **dict.fromkeys(["alias", "hash", "enable", "bind", "complete", "compgen", "fc", "getopts"], _refuse),
    **dict.fromkeys(["wait", "jobs"], _wait),
    "unset": _unset,
    "printf": _printf,
    "let": _let,
}
