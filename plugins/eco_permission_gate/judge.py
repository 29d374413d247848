"""The order of judging, for a call or for each command of a shell call.

1. A change to the product's own files is denied.
2. PERMISSION.md's `deny` paths, then the rules. The first match wins.
3. The level, with the whitelist for L3.
4. An allow is tightened by `require_approval`, a sensitive path, or text that cannot be analysed.
"""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from eco_host import Decision, Kind, Level, Part, redact, shorten
from eco_permission_gate import safeguards
from eco_permission_gate.globs import Match
from eco_permission_gate.known_tools import FOLDER_ARGUMENTS, Known, accesses
from eco_permission_gate.paths import Target
from eco_permission_gate.policy import Policy
from eco_permission_gate.rules import Rule, Subject, touches
from eco_permission_gate.shell.patterns import CommandPattern, Step
from eco_permission_gate.shell.trace import trace
from eco_permission_gate.shell.values import HOLE, Command
from eco_permission_gate.shell.variables import is_harmless

_STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}
_MODES: dict[str, Kind] = {"auto": "allow", "ask": "ask", "deny": "deny"}


class Verdict(NamedTuple):
    kind: Kind
    reason: str
    #: The rule or safeguard behind it.
    rule: str
    by: str = "rule"
    #: The user's patterns that allowed it, and the place of their rule.
    patterns: tuple[CommandPattern, ...] = ()
    place: int | None = None


_READS = Verdict("allow", "L1 only reads", "L1", "level")
_WRITES = Verdict("allow", "L2 writes only in the safe zone", "L2", "level")
_READ_ONLY = Verdict("allow", "read-only, on the built-in whitelist", "built-in whitelist", "level")
_NOTHING = Verdict("allow", "runs nothing by itself", "built-in whitelist", "level")


class Judge:
    """Judges calls by one policy. `owned` are the product's own files."""

    def __init__(self, policy: Policy, owned: tuple[Path, ...]) -> None:
        self.policy, self.owned = policy, owned
        self._own = safeguards.OwnFiles(owned)
        settings = policy.settings
        self._strict: Kind = "deny" if settings.mode == "deny" else "ask"
        self._l4 = Verdict(
            settings.l4_mode, f"L4 acts outside this machine (l4Mode: {settings.l4_mode})", "l4Mode", "level"
        )

    def judge(self, tool: str, args: dict[str, Any], declared: Level | None, cwd: str | None) -> Decision:
        known, level = self._classify(tool, args, declared)
        subjects = self.subjects(tool, args, declared, cwd, (known, level))
        if len(subjects) == 1 and not subjects[0].step:
            level, verdict = self._call(subjects[0], level)
            return Decision(verdict.kind, verdict.reason, level, verdict.by, verdict.rule)
        judged = list(self._script(subjects, level)) or [("", _NOTHING)]
        text, verdict = max(judged, key=lambda pair: (_STRICTNESS[pair[1].kind], pair[1].by == "rule"))
        # Cutting a secret in two could hide it from redaction later.
        quoted = text if len(text) <= 100 else shorten(redact(text[:2000]), 100)
        reason = f"{quoted!r}: {verdict.reason}" if "`" in quoted else f"`{quoted}`: {verdict.reason}"
        parts = tuple(dict.fromkeys([Part(text, v.kind, v.reason) for text, v in judged]))
        return Decision(
            verdict.kind, reason if text else verdict.reason, level, verdict.by, verdict.rule, parts
        )

    def _classify(self, tool: str, args: dict[str, Any], declared: Level | None) -> tuple[Known, Level]:
        known = self.policy.known(tool)
        viewing = known.reads_when and args.get(known.reads_when[0]) == known.reads_when[1]
        return known, self.policy.override(tool) or declared or ("L1" if viewing else known.level)

    def subjects(
        self,
        tool: str,
        args: dict[str, Any],
        declared: Level | None = None,
        cwd: str | None = None,
        classified: tuple[Known, Level] | None = None,
    ) -> list[Subject]:
        """The call itself or, for a shell tool, each of its commands."""
        known, level = classified or self._classify(tool, args, declared)
        folders = self.policy.folders
        start = cwd or folders.workspace
        scripts = [args[key] for key in known.command if key in args]
        if not known.command or (not scripts and level < "L3"):
            files = [
                t
                for a in accesses(tool, known, level, args)
                for t in folders.targets(a.path, a.mode, [start], a.tree)
            ]
            return [Subject(tool, args, files)]
        for key in FOLDER_ARGUMENTS:
            if args.get(key):
                start = folders.targets(str(args[key]), "name", [start])[0].path
        commands: list[Command] = []
        for script in scripts or [None]:
            if isinstance(script, list) and all(isinstance(word, str) for word in script):
                script = shlex.join(script)
            if isinstance(script, str) and script.strip():
                commands += trace(script, start, self.policy.variables)
            else:
                commands.append(Command("", [], (start,), doubt="the call has no command"))
        if args.get("env"):
            commands.append(Command("env", [], (start,), doubt="the call sets the shell's environment"))
        steps: dict[Command, Step] = {}
        steps |= {command: Step(command, folders, steps) for command in commands}
        return [Subject(tool, args, [], step) for step in steps.values()] or [
            Subject(tool, args, [], Step(Command("", [], (start,), inert=True), folders, steps))
        ]

    def _call(self, subject: Subject, level: Level) -> tuple[Level, Verdict]:
        outside = None
        if level == "L2":
            outside = next(
                (
                    t
                    for t in subject.files
                    if t.mode in ("write", "any") and not self.policy.folders.is_safe(t)
                ),
                None,
            )
        if outside:
            level, default = "L3", self._by_mode(f"{_shown(outside.real)} is outside the safe zone")
        else:
            default = self._by_level(level, "L3 may run anything")
        return level, self._decide(subject, default)

    def _script(self, subjects: list[Subject], level: Level) -> Iterator[tuple[str, Verdict]]:
        verdicts: dict[Command, Verdict] = {}
        for subject in subjects:
            step = subject.step
            assert step
            command = step.command
            # What the user allowed as `sudo apt update` covers the `apt update` in it.
            outer = verdicts.get(command.outer) if command.outer else None
            named = outer and command.words and any(command.words[0] in p.words for p in outer.patterns)
            if outer and named:
                verdict = self._decide(subject, outer, before=outer.place)
            else:
                verdict = self._decide(
                    subject, self._whitelisted(step) if level == "L3" else self._by_level(level, "")
                )
            verdicts[command] = verdict
            yield command.source, verdict
            for target in step.redirects if command.redirects else ():
                if target.mode == "write" and not any(pattern.writes for pattern in verdict.patterns):
                    yield f"> {_shown(target.real)}", self._redirect(target)

    def _redirect(self, target: Target) -> Verdict:
        subject = Subject("write_file", {"path": target.real}, [target])
        return self._call(subject, self.policy.override("write_file") or "L2")[1]

    def _by_level(self, level: Level, why: str) -> Verdict:
        return (
            self._by_mode(why)
            if level == "L3"
            else _READS
            if level == "L1"
            else _WRITES
            if level == "L2"
            else self._l4
        )

    def _by_mode(self, why: str) -> Verdict:
        mode = self.policy.settings.mode
        return Verdict(_MODES[mode], f"{why} (mode: {mode})", "mode", "level")

    def _whitelisted(self, step: Step) -> Verdict:
        command, usage = step.command, step.usage
        for pattern, entry in self.policy.whitelist:
            if pattern.allows(step):
                label = f"[{entry.text}] at {entry.where}"
                return Verdict("allow", f"whitelisted by {label}", label, "level", (pattern,))
        if not (
            usage.read_only
            or (command.inert and usage.plain is usage.bare)
            or (command.inert and not command.words)
        ):
            return self._by_mode("not on the whitelist")
        if command.env and (setting := next((s for s in command.env if not is_harmless(s)), None)):
            return self._by_mode(f"not whitelisted with ${setting.partition('=')[0]} set")
        if command.secret:
            return self._by_mode(f"it may print ${command.secret}")
        if usage.read_only and usage.bare[0] == "git" and not step.at_home:
            return self._by_mode("git is whitelisted only in the workspace")
        return _READ_ONLY if usage.read_only else _NOTHING

    def _decide(self, subject: Subject, default: Verdict, before: int | None = None) -> Verdict:
        """Steps 1, 2 and 4. `default` is the verdict of step 3, and only rules `before` that place count."""
        policy, step = self.policy, subject.step
        if (
            step
            and not step.usage.read_only
            and (subcommand := safeguards.own_subcommand(step.command.words))
        ):
            return Verdict("deny", f"a tool call may not run `eco-host {_shown(subcommand)}`", "own files")
        targets = subject.touched
        doubt = None
        for target in targets:
            if own := self._own.changed_by(target):
                return Verdict(
                    "deny", f"a tool call may not change {own}, which belongs to eco-host", "own files"
                )
            for globs, modes, entry in policy.forbidden:
                if target.mode in modes and (match := touches(globs, target)):
                    label = f"[{entry.text}] at {entry.where}"
                    if match is Match.YES:
                        return Verdict("deny", f"denied by {label}{_because(entry.reason)}", label)
                    doubt = doubt or (f"it may reach a path denied by {label}", label)
        rule: Rule | None = None
        for candidate in policy.rules.candidates(subject) if policy.rules.all else ():
            if before is not None and candidate.index >= before:
                break
            if (match := candidate.test(subject)) is Match.YES:
                rule = candidate
                break
            if match:
                doubt = doubt or (f"cannot be analysed: it may match {candidate.label}", candidate.label)
        verdict = default
        if rule:
            patterns = tuple(p for p in rule.commands if p.allows(step)) if step and rule.allows else ()
            verdict = Verdict(rule.action, rule.reason, rule.label, "rule", patterns, rule.index)
        if verdict.kind == "deny" or (rule and not rule.allows) or not (step or targets or doubt):
            return verdict
        # An ask by mode is also replaced, so that the person who is asked sees the real concern.
        concern = self._concern(subject, targets, verdict, bool(rule and rule.paths)) or doubt
        if not concern or (verdict is self._l4 and self._strict == "deny"):
            return verdict
        return verdict._replace(kind=self._strict, reason=concern[0], rule=concern[1], by="rule")

    def _concern(
        self, subject: Subject, targets: list[Target], verdict: Verdict, paths_allowed: bool
    ) -> tuple[str, str] | None:
        if step := subject.step:
            if doubt := step.command.doubt or step.usage.doubt:
                return f"cannot be analysed: {doubt}", "unanalysable"
            for pattern, entry in self.policy.require_approval if verdict.place is None else ():
                if pattern.catches(step):
                    label = f"[{entry.text}] at {entry.where}"
                    return f"approval required by {label}{_because(entry.reason)}", label
        elif any(target.unknown for target in targets):
            return "cannot be analysed: a path holds a NUL character or is computed", "unanalysable"
        # A redirect that writes is judged apart, as a call to `write_file`.
        apart = {target for target in step.redirects if target.mode == "write"} if step and targets else ()
        for target in () if paths_allowed else targets:
            if target not in apart and (concern := safeguards.concern(target, self.policy.folders)):
                return _shown(concern), "sensitive path"
        return None


def _because(reason: str) -> str:
    return f": {reason}" if reason else ""


def _shown(text: str) -> str:
    return shorten(text.replace(HOLE, "…"), 300)
