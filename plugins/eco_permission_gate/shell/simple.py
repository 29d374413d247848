"""Follow one simple command: its words, redirects and assignments, and the commands that it runs in turn."""

import re
from abc import abstractmethod
from dataclasses import replace
from itertools import combinations

from eco_permission_gate.globs import HOLE
from eco_permission_gate.paths import entered
from eco_permission_gate.shell import wrappers
from eco_permission_gate.shell.builtins import BUILTINS, DECLARATIONS, RESERVED
from eco_permission_gate.shell.expansion import Expander
from eco_permission_gate.shell.lexer import MAX_DEPTH, MAX_WORDS
from eco_permission_gate.shell.nodes import (
    Node,
    Redirect,
    Simple,
    Text,
    Unanalysable,
    Word,
)
from eco_permission_gate.shell.outputs import Piped, paths_printed
from eco_permission_gate.shell.redirects import Redirects
from eco_permission_gate.shell.syntax import parse
from eco_permission_gate.shell.values import Command, Number, State
from eco_permission_gate.shell.variables import is_evaluated, is_harmless, steers_programs

MAX_VARIABLES = 500

_MAX_OPTIONAL = 4
_DROP_THE_LINE = {"exit", "return", "shift", "break", "continue", "history"}  # when given too many words


class Executor(Expander):
    """`state` is what holds if the last command succeeded, `failed` if it did not."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.commands: list[Command] = []
        self.failed = state
        #: The states at each `break` and `continue` so far.
        self.jumps: list[State] = []
        self._inherited = state.variables
        self._outer: Command | None = None
        self._piped: Piped = None
        self._files = Redirects()
        self._words, self._depth = MAX_WORDS, 0

    @abstractmethod
    def _apart(self, node: Node) -> None:
        """Follow a node that runs in a shell of its own."""

    def _doubt(self, source: str, reason: str) -> None:
        self.commands.append(Command(source, [], self.state.folders, outer=self._outer, doubt=reason))

    def assign(self, name: str, value: str) -> None:
        if name == "_":  # bash overwrites it after each command
            return
        if (
            len(self.state.variables) - len(self._inherited) >= MAX_VARIABLES
            and name not in self.state.variables
        ):
            raise Unanalysable(f"it sets over {MAX_VARIABLES} variables")
        self.state = self.state.assign(name, value)
        setting = f"{name}={value}"
        if is_evaluated(name):
            self._doubt(f"{name}=...", f"bash acts on the value of ${name}")
        elif self.secret and HOLE in value and is_harmless(setting):  # a bad locale is printed in a warning
            self.commands.append(
                Command(f"{name}=...", [], self.state.folders, inert=True, secret=self.secret)
            )
        elif steers_programs(name) and not is_harmless(setting):
            self.commands.append(Command(f"{name}=...", [], self.state.folders, [setting], outer=self._outer))

    def _simple(self, node: Simple) -> None:
        before = self.state
        command = Command(node.source, [], before.folders, outer=self._outer)
        stdin = None
        optional: list[int] = []  # a number that failed to come is no word, and the others move up
        try:
            for word in node.words:
                if type(word) is str:
                    command.words.append(word)
                elif node.words[0] == "[[" or (node.words[0] in DECLARATIONS and _is_assignment(word)):
                    command.words.append(self.text(word))
                else:
                    command.words += (values := self.fields(word))
                    if values and isinstance(values[0], Number) and not getattr(word[0], "quoted", True):
                        optional.append(len(command.words) - 1)
            for redirect in node.redirects:
                stdin = self._redirect(redirect, command, stdin)
            for name, value in node.assignments:
                if command.words:
                    command.env.append(f"{name}={self.text(value)}")
                else:
                    self.assign(name, self.text(value))
        except Unanalysable as error:
            command.doubt = str(error)
        if node.words and not isinstance(node.words[0], str) and not _is_fixed(node.words[0]):
            command.doubt = "the program's name is computed"
        self.failed = self.state
        if command.words:
            command.fed = self._piped is not None and all(map(_keeps_input, node.redirects))
            if optional and command.words[0] != "echo":
                self._without(command, optional, stdin)
            self._execute(command, stdin)
        elif command.redirects or command.doubt:
            command.inert = True
            self._add(command)
        if node.redirects:
            self.failed = self.failed.merge(before)

    def _without(self, command: Command, optional: list[int], stdin: str | None) -> None:
        """Follow the command without each choice of its optional words."""
        if len(optional) > _MAX_OPTIONAL:
            command.doubt = "too many of its words may be missing"
            return
        for count in range(1, len(optional) + 1):
            for missing in combinations(optional, count):
                if words := [word for i, word in enumerate(command.words) if i not in missing]:
                    self._execute(replace(command, words=words), stdin)

    def _redirect(self, redirect: Redirect, command: Command, stdin: str | None) -> str | None:
        """Note the files of a redirect, and return the text that the command has as its input."""
        operator = redirect.operator
        if operator[0] == "<":
            self._piped = None
        if operator.startswith("<<"):
            text = self.text(redirect.target)
            command.secret = self.secret if HOLE in text else command.secret
            return text
        for path in self.fields(redirect.target):
            self._files.note(redirect, path, command)
        return stdin

    def _add(self, command: Command) -> None:
        self._words -= (len(command.words) + len(command.redirects)) * len(command.folders)
        if self._words < 0:
            raise Unanalysable(f"it has over {MAX_WORDS:,} words")
        self.commands.append(command)

    def _execute(self, command: Command, stdin: str | None) -> None:
        self._add(command)
        program = command.words[0]
        name = program.rpartition("/")[2]
        if self.secret and any(HOLE in word for word in command.words + command.env):
            command.secret = self.secret
        if command.env and any(is_evaluated(setting.partition("=")[0]) for setting in command.env):
            command.doubt = "it sets a variable that bash acts on"
        if program in _DROP_THE_LINE:
            self.stops.append(self.state)
        if command.env and (program in BUILTINS or program in wrappers.SAME_SHELL):  # which see a prefix
            for variable in {
                setting.partition("=")[0] for setting in command.env
            } & self.state.variables.keys():
                self.state = self.failed = self.state.assign(variable, HOLE)
        if HOLE in program:
            command.doubt = "the program's name is computed"
        elif program in RESERVED:
            command.doubt = f"the gate does not follow `{program}` here"
        elif builtin := BUILTINS.get(program):
            try:
                builtin(self, command)
            except Unanalysable as error:
                command.doubt = str(error)
        elif name in wrappers.NAMES:
            paths = paths_printed(self._piped) if name == "xargs" else None
            if not (found := wrappers.unwrap(name, command.words[1:], paths, stdin)):
                return
            command.inert, command.doubt = found.inert, command.doubt or found.doubt
            before, command.own = self.state, found.own
            for inner in found.inner:
                self.enter(command, inner, stdin)
            if program not in wrappers.SAME_SHELL:
                self.state = self.failed = before
            elif program == "time":  # the keyword, or else the program
                self.state, self.failed = self.state.merge(before), self.failed.merge(before)

    def enter(self, outer: Command, inner: wrappers.Inner, stdin: str | None = None) -> None:
        """Follow a command that `outer` runs."""
        self._depth += 1
        if self._depth > MAX_DEPTH // 2:
            raise Unanalysable(f"it is wrapped over {MAX_DEPTH // 2} levels deep")
        saved, self._outer, self._piped = self._outer, outer, None
        if inner.folder is not None:
            folders = tuple(entered(folder, inner.folder) for folder in self.state.folders)
            self.state = self.state._replace(folders=folders)
        if inner.script is not None:
            if HOLE in inner.script:
                outer.doubt = "the shell text that it runs is computed"
            self.state = self.state._replace(variables=self._exported(outer, inner))
            self._apart(parse(inner.script.replace(HOLE, "${0}"), self._depth))
        elif inner.words:
            source = " ".join(inner.words).replace(HOLE, "…")
            self._execute(Command(source, inner.words, self.state.folders, [*inner.env], outer=outer), stdin)
        self._outer = saved
        self._depth -= 1

    def _exported(self, outer: Command | None, inner: wrappers.Inner) -> dict[str, str]:
        """What a new shell is known to inherit: what this one did, less all that may have been changed."""
        settings = [*inner.env]
        while outer:
            settings += outer.env
            outer = outer.outer
        ours = self.state.variables
        kept = {name: value for name, value in self._inherited.items() if ours.get(name) == value}
        changed = {setting.partition("=")[0] for setting in settings} | (ours.keys() - kept.keys())
        return kept | dict.fromkeys(changed - {"IFS"}, HOLE)


def _keeps_input(redirect: Redirect) -> bool:
    return redirect.descriptor in ("", "1", "2") and (redirect.operator[-1] != "&" or redirect.target == "1")


def _is_assignment(word: Word) -> bool:
    first = word[0]
    return isinstance(first, Text) and not first.quoted and bool(re.match(r"\w+\+?=", first.text))


def _is_fixed(word: Word) -> bool:
    """Whether a program's name is free of globs, which could match a file that is yet to be made."""
    return not any(isinstance(p, Text) and not p.quoted and re.search(r"[*?]|\[.|.\[", p.text) for p in word)
