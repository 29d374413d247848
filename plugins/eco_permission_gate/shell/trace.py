"""Follow a script to each simple command that it may run, with its words expanded."""

import re
from dataclasses import replace
from itertools import combinations

from eco_permission_gate.globs import HOLE
from eco_permission_gate.paths import entered
from eco_permission_gate.shell import wrappers
from eco_permission_gate.shell.builtins import BUILTINS, DECLARATIONS, RESERVED
from eco_permission_gate.shell.expansion import Expander
from eco_permission_gate.shell.lexer import MAX_DEPTH, MAX_WORDS
from eco_permission_gate.shell.nodes import (
    Choice,
    Evaluate,
    For,
    NextLine,
    Node,
    Opaque,
    Pipeline,
    Redirect,
    Redirected,
    Script,
    Simple,
    Subshell,
    Substitution,
    Text,
    Unanalysable,
    While,
    Word,
)
from eco_permission_gate.shell.outputs import Piped, output, paths_printed
from eco_permission_gate.shell.redirects import Redirects
from eco_permission_gate.shell.syntax import parse
from eco_permission_gate.shell.values import Command, Number, State
from eco_permission_gate.shell.variables import is_evaluated, is_harmless, steers_programs

MAX_STEPS = 20_000
MAX_STAGES = 256
MAX_VARIABLES = 500
_MAX_OPTIONAL = 4

# With this option, bash prints each command and assignment with its values.
_TRACES = re.compile(r"-\w*x\w*|xtrace")
_DROP_THE_LINE = {"exit", "return", "shift", "break", "continue", "history"}  # when given too many words


def trace(text: str, folder: str, variables: dict[str, str]) -> list[Command]:
    """Each command that `text` may run from `folder`. What cannot be followed is a command with a `doubt`."""
    tracer = Tracer(State((folder,), variables))
    try:
        tracer.run(parse(text))
    except (Unanalysable, RecursionError) as error:
        doubt = str(error) if isinstance(error, Unanalysable) else "it is nested too deeply"
        tracer.commands.append(Command(text, [], (folder,), doubt=doubt))
    for command in tracer.commands if tracer.secret else ():
        if (
            command.words
            and command.words[0].endswith(("set", "sh"))
            and any(map(_TRACES.fullmatch, command.words))
        ):
            command.secret = tracer.secret
    return tracer.commands


class Tracer(Expander):
    """Walks the tree. `state` is what holds if the last command succeeded, `failed` if it did not."""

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
        self._steps, self._words, self._depth = MAX_STEPS, MAX_WORDS, 0

    def run(self, node: Node) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise Unanalysable(f"it takes over {MAX_STEPS:,} steps to follow")
        if isinstance(node, Simple):
            self._simple(node)
        elif isinstance(node, Script):
            self._script(node)
        elif isinstance(node, Pipeline):
            self._pipeline(node)
        else:
            self._piped = None
            self._compound(node)
            self.failed = self.state

    def _compound(
        self, node: Subshell | Choice | While | For | Evaluate | Redirected | NextLine | Opaque
    ) -> None:
        before = self.state
        match node:
            case Subshell():
                self._apart(node.body)
            case Choice():
                ends = []
                for test, body in node.branches:
                    self._whatever(test)
                    untaken = self.state
                    ends.append(self._whatever(body))
                    self.state = untaken
                self._merge(ends)
            case While():
                while not (after := self._repeat(node.body).merge(before)).equals(before):
                    self.state = before = after
                self.state = before
            case For():
                self._for(node)
            case Evaluate():
                for word in node.words:
                    self._attempt(word)
            case Redirected():
                self._simple(node.redirects)
                start = len(self.commands)
                self.state = self._whatever(node.body).merge(before)  # a failed redirect skips the body
                for command in self.commands[start:]:
                    command.secret = command.secret or self.secret
            case NextLine():
                self._merge(self.stops)
                self.stops = []
            case Opaque():
                self._doubt(node.source, node.reason)
                for found in node.found:
                    self._whatever(found)

    def _doubt(self, source: str, reason: str) -> None:
        self.commands.append(Command(source, [], self.state.folders, outer=self._outer, doubt=reason))

    def _attempt(self, word: Word) -> None:
        try:
            self.text(word)
        except Unanalysable as error:
            self._doubt("((...))", str(error))

    def _whatever(self, node: Node) -> State:
        """Run a node, after which the script goes on whether it succeeded or not."""
        self.run(node)
        self.state = self.failed = self.state.merge(self.failed)
        return self.state

    def _apart(self, node: Node) -> None:
        before, stops, self.stops = self.state, self.stops, []
        self.run(node)
        self.state = self.failed = before
        self.stops = stops

    def _merge(self, states: list[State]) -> State:
        for state in states:
            self.state = self.state.merge(state)
        return self.state

    def _repeat(self, body: Script) -> State:
        """One turn of a loop. Its jumps stay on record, as `break 2` leaves an outer loop too."""
        known = len(self.jumps)
        self._whatever(body)
        return self._merge(self.jumps[known:])

    def _for(self, node: For) -> None:
        known = len(self.jumps)
        values = [value for word in node.words for value in self.fields(word)]
        for value in values or [HOLE]:
            before = self.state
            self.assign(node.name, value if isinstance(value, Number) else str(value))
            if HOLE in value or not values:
                self._compound(While(node.body))
                self.state = self.state.merge(before)
            else:
                self._repeat(node.body)
        self._merge(self.jumps[known:])

    def _script(self, script: Script) -> None:
        if len(script.steps) == 1 and script.steps[0][1] == ";":
            self.run(script.steps[0][0])
            return
        start, operator = self.state, ";"
        self.failed = start
        for node, following in script.steps:
            passed, failed = self.state, self.failed
            if operator == "||":
                self.state = failed
            elif operator != "&&":
                self.state = start = passed.merge(failed)
            self.run(node)
            self._piped = None
            if operator == "&&":
                self.failed = self.failed.merge(failed)
            elif operator == "||":
                self.state = self.state.merge(passed)
            if (operator := following) == "&":
                self.state = self.failed = start

    def _pipeline(self, node: Pipeline) -> None:
        if len(node.stages) == 1:
            self.run(node.stages[0])
        elif len(node.stages) > MAX_STAGES:
            raise Unanalysable(f"a pipeline has over {MAX_STAGES} stages")
        else:
            stages: list[list[Command]] = []
            piped: Piped = None
            for stage in node.stages:
                start, self._piped = len(self.commands), piped
                self._apart(stage)
                stages.append(self.commands[start:])
                for command in stages[-1]:
                    if command.pipeline is None:
                        command.pipeline, command.stage = stages, len(stages) - 1
                feeds = isinstance(stage, Simple) and len(stages) < len(node.stages)
                piped = (stages[-1], piped) if feeds else None
            self._piped = None
        if node.negated:
            self.state, self.failed = self.failed, self.state

    def substitute(self, piece: Substitution) -> str:
        start, piped, self._piped = len(self.commands), self._piped, None
        self._apart(piece.script)
        self._piped = piped
        if piece.process:
            return "/dev/fd/63"
        if len(piece.script.steps) != 1 or len(self.commands) == start:
            return HOLE
        node = piece.script.steps[0][0]
        last = node.stages[-1] if isinstance(node, Pipeline) else node
        if not isinstance(last, Simple) or last.source is not self.commands[-1].source:
            return HOLE
        return output(last, self.commands[-1])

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
            command.fed = self._piped is not None and "0>" not in node.source
            if optional and command.words[0] not in ("echo", *BUILTINS):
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
        changed = {setting.partition("=")[0] for setting in settings} | (
            {"CDPATH"} & self.state.variables.keys()
        )
        kept = {
            name: value for name, value in self._inherited.items() if self.state.variables.get(name) == value
        }
        return kept | dict.fromkeys(changed - {"IFS"}, HOLE)


def _is_assignment(word: Word) -> bool:
    first = word[0]
    return isinstance(first, Text) and not first.quoted and bool(re.match(r"\w+\+?=", first.text))


def _is_fixed(word: Word) -> bool:
    """Whether a program's name is free of globs, which could match a file that is yet to be made."""
    return not any(isinstance(p, Text) and not p.quoted and re.search(r"[*?]|\[.|.\[", p.text) for p in word)
