"""A command, with what the catalogue and the disk say about it."""

from eco_permission_gate.lazy import lazy
from eco_permission_gate.paths import Folders, Target, entered
from eco_permission_gate.shell.catalogue import Usage, describe
from eco_permission_gate.shell.spellings import Spelling, aliases
from eco_permission_gate.shell.values import Command
from eco_permission_gate.shell.variables import is_harmless


class Script:
    """The steps of one call."""

    def __init__(self) -> None:
        self.steps: dict[Command, Step] = {}
        #: What a pattern has found out about the whole script or one pipeline, to spare asking at each step.
        self.found: dict[object, int] = {}


class Step:
    def __init__(self, command: Command, folders: Folders, script: Script) -> None:
        self.command, self.folders, self.script = command, folders, script
        self.number = len(script.steps)
        script.steps[command] = self
        self.usage = usage = describe(command) if command.words else Usage([], [])
        #: The folders that its relative paths may start from.
        self.places = command.folders
        if usage.folder:
            self.places = tuple(entered(folder, usage.folder) for folder in command.folders)
        self.redirects: list[Target] = []
        for direction, path in command.redirects:
            self.redirects += folders.targets(path, direction, command.folders)
        #: The files whose content it may read or change, the redirects first.
        self.touched = self.redirects[:]
        for path, mode, tree in usage.accesses:
            if mode != "name":
                self.touched += folders.targets(path, mode, self.places, tree)

    @lazy
    def named(self) -> list[Target]:
        """The files of which it reads only the metadata."""
        paths = (access.path for access in self.usage.accesses if access.mode == "name")
        return [target for path in paths for target in self.folders.targets(path, "name", self.places)]

    @lazy
    def at_home(self) -> bool:
        """Whether it runs in the workspace or a safe zone, where a repository's config is trusted."""
        return all(map(self.folders.is_ours, self.places))

    @lazy
    def exact(self) -> list[list[str]]:
        """The ways to write it that an allow pattern may match."""
        env, usage = self.command.env, self.usage
        forms = [self.command.words]
        if usage.plain is not forms[0] and (not usage.folder or self.at_home):
            forms.append(usage.plain)
        envs = [env, [setting for setting in env if not is_harmless(setting)]] if env else [env]
        return [prefix + words for prefix in envs for words in forms]

    @lazy
    def forms(self) -> "list[Form]":
        """The ways to read it that a deny pattern may match."""
        return [Form(words) for words in aliases(self.usage.bare)] if self.usage.bare else []


class Form:
    """A command under one of its names. Most patterns fail on the program, so the rest is lazy."""

    def __init__(self, words: list[str]) -> None:
        self.words, self.text = words, " ".join(words)

    @lazy
    def spelling(self) -> Spelling:
        return Spelling(self.words)

    @lazy
    def flags(self) -> set[str]:
        """Each flag as it is written, and each single flag that it stands for."""
        return {name for flag in self.spelling.flags for name in (flag, *self.spelling.singles(flag))}

    @lazy
    def readings(self) -> list[str]:
        return self.spelling.readings()
