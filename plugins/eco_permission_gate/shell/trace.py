"""Follow a script to each simple command that it may run, with its words expanded."""

import re

from eco_permission_gate.globs import HOLE
from eco_permission_gate.shell.nodes import (
    Choice,
    Evaluate,
    For,
    NextLine,
    Node,
    Opaque,
    Pipeline,
    Redirected,
    Script,
    Simple,
    Subshell,
    Substitution,
    Unanalysable,
    While,
    Word,
)
from eco_permission_gate.shell.outputs import Piped, output
from eco_permission_gate.shell.redirects import PIPE
from eco_permission_gate.shell.simple import Executor
from eco_permission_gate.shell.syntax import parse
from eco_permission_gate.shell.values import Command, Number, State

MAX_STEPS = 20_000
MAX_STAGES = 256

# With this option, bash prints each command and assignment with its values.
_TRACES = re.compile(r"-[^\Wx]*+x\w*+|xtrace")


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


class Tracer(Executor):
    """Walks the tree."""

    _steps = MAX_STEPS

    def run(self, node: Node) -> None:
        self._steps -= type(node) is not NextLine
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
                while True:
                    secret, after = bool(self.secret), self._repeat(node.body).merge(before)
                    if after.equals(before) and secret == bool(self.secret):
                        break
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
                piped = (stages[-1] if _prints_no_errors(stage) else [], piped) if feeds else None
            self._piped = None
        if node.negated:
            self.state, self.failed = self.failed, self.state

    def substitute(self, piece: Substitution) -> str:
        start, piped, self._piped = len(self.commands), self._piped, None
        self._apart(piece.script)
        self._piped = piped
        if piece.process:
            return PIPE
        if len(piece.script.steps) != 1 or len(self.commands) == start:
            return HOLE
        node = piece.script.steps[0][0]
        last = node.stages[-1] if isinstance(node, Pipeline) else node
        if not isinstance(last, Simple) or last.source is not self.commands[-1].source:
            return HOLE
        return output(last, self.commands[-1])


def _prints_no_errors(stage: Node) -> bool:
    """Whether its errors stay out of the pipe."""
    return isinstance(stage, Simple) and all(redirect.target == "/dev/null" for redirect in stage.redirects)
