"""What is judged: a call, or each command of a shell call."""

import shlex
from dataclasses import dataclass
from typing import Any

from eco_host import Level
from eco_permission_gate import hosts
from eco_permission_gate.known_tools import FOLDER_ARGUMENTS, Known, accesses
from eco_permission_gate.paths import Folders, Target
from eco_permission_gate.shell.steps import Script, Step
from eco_permission_gate.shell.trace import trace
from eco_permission_gate.shell.values import Command


@dataclass(slots=True)
class Subject:
    tool: str
    args: dict[str, Any]
    #: The paths that safeguards care about. For a command, those that it only names are left out.
    touched: list[Target]
    step: Step | None = None

    @property
    def targets(self) -> list[Target]:
        return self.touched + self.step.named if self.step else self.touched

    def folded(self) -> dict[str, Any]:
        """The arguments under lower-case names, as some tools take any spelling."""
        if "".join(self.args).islower():
            return self.args
        spellings: dict[str, Any] = {}
        for name, value in self.args.items():
            spellings.setdefault(name.lower(), []).append(value)
        return spellings

    def hosts(self) -> list[str]:
        if not self.step:
            return list(hosts.in_arguments(self.args))
        command, usage = self.step.command, self.step.usage
        if usage.read_only or command.inert or not command.words:
            return []
        return hosts.in_command([usage.bare[0], *command.env, *command.words[1:]], usage.remotes)


def subjects(
    tool: str, args: dict[str, Any], known: Known, level: Level, folders: Folders, cwd: str | None = None
) -> list[Subject]:
    """The call itself or, for a shell tool, each of its commands."""
    start = cwd or folders.workspace
    # A tool such as `shell_status`, which the user has put below L3, need not have a command.
    if not known.command or (level < "L3" and args.keys().isdisjoint(known.command)):
        touched: list[Target] = []
        for path, mode, tree in accesses(tool, known, level, args):
            touched += folders.targets(path, mode, (start,), tree)
        return [Subject(tool, args, touched)]
    found = []
    script = Script()
    for command in _commands(args, known, folders, start):
        step = Step(command, folders, script)
        found.append(Subject(tool, args, step.touched, step))
    return found


def _commands(args: dict[str, Any], known: Known, folders: Folders, start: str) -> list[Command]:
    for key in FOLDER_ARGUMENTS if len(args) > 1 else ():
        if args.get(key):
            start = folders.targets(str(args[key]), "name", [start])[0].path
    commands: list[Command] = []
    for text in [args[key] for key in known.command if key in args] or [None]:
        if isinstance(text, list) and all(isinstance(word, str) for word in text):
            text = shlex.join(text)
        if isinstance(text, str) and text and not text.isspace():
            commands += trace(text, start, folders.variables) or [Command(text, [], (start,), inert=True)]
        else:
            commands.append(Command("", [], (start,), doubt="the call has no command"))
    for key in ("env", "args", "argv", "stdin") if len(args) > 1 else ():
        if args.get(key):
            commands.append(Command("", [], (start,), doubt=f"the call's {key!r} may change what runs"))
    return commands
