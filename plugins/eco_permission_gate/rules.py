"""Rules: compiled, matched, and indexed so that a call meets only those that can concern it."""

import json
import os
from collections.abc import Iterable
from typing import Any

from eco_host import shorten
from eco_permission_gate import hosts
from eco_permission_gate.globs import HOLE, Glob, Match
from eco_permission_gate.indexes import CommandIndex, GlobIndex, PrefixIndex
from eco_permission_gate.known_tools import SHELL
from eco_permission_gate.lazy import lazy
from eco_permission_gate.paths import CHANGING, Folders, Target, is_under
from eco_permission_gate.settings import RuleSpec
from eco_permission_gate.shell.patterns import CommandPattern
from eco_permission_gate.shell.steps import Step
from eco_permission_gate.shell.variables import is_harmless
from eco_permission_gate.subjects import Subject


def explained(verdict: str, reason: str) -> str:
    """The owner's own words come first, where a shortened reason keeps them."""
    return f"{reason} ({verdict})" if reason else verdict


def texts(value: Any) -> list[str]:
    """An argument as the text, or for a list the texts, that a pattern is matched against."""
    if type(value) is str:
        return [value]
    if type(value) is list:
        return [text for item in value for text in texts(item)]
    if type(value) is float and value.is_integer():
        value = int(value)
    return [] if value is None else [json.dumps(value, ensure_ascii=False)]


def touches(globs: list[Glob], target: Target) -> Match:
    """Whether an access reaches a path that matches. A folder stands for what is in it."""
    if target.unknown:
        return Match.MAYBE if any(glob.test(target.real) for glob in globs) else Match.NO
    if any(glob.matches(name) or glob.matches(name + "/") for name in target.names for glob in globs):
        return Match.YES
    if target.tree and target.mode != "name":
        below = (os.path.dirname(glob.prefix) if "*" in glob.text else glob.text for glob in globs)
        if any(
            path != target.real and is_under(path, target.real) and os.path.lexists(path) for path in below
        ):
            return Match.MAYBE
        reached = target.children + [f"{target.real}/{name}" for name in target.tree.names]
        if any(glob.matches(path) or glob.matches(path + "/") for glob in globs for path in reached):
            return Match.MAYBE
    return Match.NO


class Rule:
    """To allow, every path and host of a call must match. To deny or ask, one is enough."""

    def __init__(self, spec: RuleSpec, index: int, where: str, folders: Folders) -> None:
        self.spec, self.index, self.where, self._folders = spec, index, where, folders
        self.action, self.allows = spec.action, spec.action == "allow"
        match = spec.match
        # A rule against `bash` is meant for `Bash` too, but an allow covers only what it spells.
        self.tools = [Glob(tool if self.allows else tool.lower()) for tool in match.tools]
        self.params = {key: [Glob(pattern) for pattern in patterns] for key, patterns in match.params.items()}
        self.paths = [
            glob
            for path in match.paths
            for glob in (folders.globs if self.allows else folders.reaching)(path)
        ]
        self.hosts = [Glob(hosts.of_address(host)) for host in match.hosts]
        about = [*(p for patterns in match.params.values() for p in patterns), *match.paths, *match.hosts]
        self.label = (
            f"rule {index + 1} [{spec.name or shorten(', '.join(about or match.tools), 60)}] at {where}"
        )
        verb = {"allow": "allowed by", "ask": "approval required by", "deny": "denied by"}[spec.action]
        self.reason = explained(f"{verb} {self.label}", spec.reason)

    @lazy
    def commands(self) -> list[CommandPattern]:
        """Its patterns for the command of a shell tool."""
        params = self.spec.match.params
        return [CommandPattern(text, self._folders) for key in SHELL.command for text in params.get(key, ())]

    def covers_tool(self, tool: str) -> bool:
        name = tool if self.allows else tool.lower()
        for glob in self.tools:
            if glob.matches(name):
                return True
        return not self.tools

    def test(self, subject: Subject) -> Match:
        if not self.covers_tool(subject.tool):
            return Match.NO
        found, step = Match.YES, subject.step
        for key, globs in self.params.items():
            if step and key in SHELL.command:
                continue
            if not self._param(
                globs, subject.args.get(key) if self.allows else subject.folded().get(key.lower())
            ):
                return Match.NO
        if step and self.commands:
            if self.allows:
                found = Match.YES if any(pattern.allows(step) for pattern in self.commands) else Match.NO
            else:
                found = max(pattern.catches(step) for pattern in self.commands)
        elif step and self.allows and (self.paths or self.hosts) and not self._bounds(step):
            return Match.NO
        if found and self.paths:
            found = min(found, self._paths(subject.targets))
        if found and self.hosts:
            found = min(found, self._hosts(subject.hosts()))
        return found

    def _bounds(self, step: Step) -> bool:
        """Whether paths and hosts say all that a command does. `reboot > tmp/log` is no file operation."""
        if not step.usage.confined or not all(map(is_harmless, step.command.env)):
            return False
        if bool(step.usage.remotes) != bool(self.hosts):
            return False
        return bool(self.paths) or all(self._folders.is_safe(t) for t in step.touched if t.mode in CHANGING)

    def _param(self, globs: list[Glob], value: Any) -> bool:
        if type(value) is str and len(globs) == 1:
            return globs[0].matches(value)
        hits = [any(glob.matches(text) for glob in globs) for text in texts(value)]
        return bool(hits) and all(hits) if self.allows else any(hits)

    def _paths(self, targets: list[Target]) -> Match:
        if not self.allows:
            return max((touches(self.paths, target) for target in targets), default=Match.NO)
        paths = [path for target in targets for path in target.resolved]
        inside = (
            HOLE not in p and any(g.matches(p) or g.matches(p + "/") for g in self.paths) for p in paths
        )
        return Match.YES if paths and all(inside) else Match.NO

    def _hosts(self, names: list[str]) -> Match:
        hits = [self._host(name) for name in names]
        if self.allows:
            return Match.YES if hits and min(hits) is Match.YES else Match.NO
        return max(hits, default=Match.NO)

    def _host(self, name: str) -> Match:
        if name == hosts.UNKNOWN:
            return Match.MAYBE
        return Match.YES if any(glob.matches(name) for glob in self.hosts) else Match.NO


class _Bucket:
    """The rules under one prefix of a tool's name, each by one of its other matchers."""

    def __init__(self) -> None:
        self._with_params: list[Rule] = []
        self._params: dict[str, GlobIndex] = {}
        self._paths, self._hosts = GlobIndex(), GlobIndex()
        self._others: set[int] = set()

    def add(self, rule: Rule) -> None:
        if rule.params:
            key, globs = next(iter(rule.params.items()))
            self._with_params.append(rule)
            self._params.setdefault(key.lower(), GlobIndex()).add(globs, rule.index)
        elif rule.paths:
            self._paths.add(rule.paths, rule.index)
        elif rule.hosts:
            self._hosts.add(rule.hosts, rule.index)
        else:
            self._others.add(rule.index)

    @lazy
    def _commands(self) -> CommandIndex:
        index = CommandIndex()
        for rule in self._with_params:
            index.add(rule.commands, rule.index)
        return index

    def find(self, subject: Subject, found: set[int]) -> None:
        found |= self._others
        if subject.step:
            found |= self._commands.for_step(subject.step)
        else:
            args = subject.folded()
            for key, index in self._params.items():
                for text in texts(args.get(key)):
                    index.for_text(text, found)
        if self._paths.all:
            for target in subject.targets:
                self._paths.for_target(target, found)
        if self._hosts.all:
            for host in subject.hosts():
                self._hosts.for_text(host, found)


class Rules:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.all = list(rules)
        self._buckets: PrefixIndex[_Bucket] = PrefixIndex()
        for rule in self.all:
            for prefix in {glob.prefix.lower() for glob in rule.tools} or {""}:
                self._buckets.setdefault(prefix, _Bucket()).add(rule)

    def candidates(self, subject: Subject) -> Iterable[Rule]:
        """In order, every rule that may match, and few that do not."""
        found: set[int] = set()
        for bucket in self._buckets.find(subject.tool.lower()):
            bucket.find(subject, found)
        return map(self.all.__getitem__, sorted(found)) if found else ()
