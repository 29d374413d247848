"""The order of judging, for a call or for each command of a shell call.

1. A change to the product's own files is denied.
2. PERMISSION.md's `deny` paths, then the rules. The first match wins.
3. The level, with the whitelist for L3.
4. An allow is tightened by `require_approval`, a sensitive path, or text that cannot be analysed.
"""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from eco_host import Decision, Kind, Level, Part, redact, shorten
from eco_permission_gate import safeguards
from eco_permission_gate.globs import HOLE, Match
from eco_permission_gate.paths import CHANGING, Target
from eco_permission_gate.policy import Policy
from eco_permission_gate.rules import explained, touches
from eco_permission_gate.shell.patterns import CommandPattern
from eco_permission_gate.shell.steps import Step
from eco_permission_gate.shell.values import Command
from eco_permission_gate.shell.variables import is_harmless
from eco_permission_gate.subjects import Subject, subjects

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


_READ_ONLY = Verdict("allow", "read-only, on the built-in whitelist", "built-in whitelist", "level")
_INERT = Verdict("allow", "runs nothing by itself", "built-in whitelist", "level")


class Judge:
    """Judges calls by one policy. `owned` are the product's own files."""

    def __init__(self, policy: Policy, owned: tuple[Path, ...]) -> None:
        self.policy, self.owned = policy, owned
        self._own = safeguards.OwnFiles(owned)
        self._mode, l4_mode = policy.settings.mode, policy.settings.l4_mode
        self._unlisted = self._by_mode("not on the whitelist")
        self._by_rule = [Verdict(r.action, r.reason, r.label, place=r.index) for r in policy.rules.all]
        self._by_level = {
            "L1": Verdict("allow", "L1 only reads", "L1", "level"),
            "L2": Verdict("allow", "L2 is a local write in the safe zone", "L2", "level"),
            "L3": self._by_mode("L3 may run anything"),
            "L4": Verdict(l4_mode, f"L4 acts on an outside service (l4Mode: {l4_mode})", "l4Mode", "level"),
        }

    def judge(self, tool: str, args: dict[str, Any], declared: Level | None, cwd: str | None) -> Decision:
        known, level = self.policy.classify(tool, args, declared)
        found = subjects(tool, args, known, level, self.policy.folders, cwd)
        if not found[0].step:
            return _decision(*self._call(found[0], level))
        parts: dict[Part, None] = {}
        text, worst, weight = "", _INERT, -1
        for source, verdict in self._script(found, level):
            parts[Part(source, verdict.kind, verdict.reason)] = None
            # The strictest wins. Among those a rule says the most, and the built-in whitelist the least.
            its = 3 * _STRICTNESS[verdict.kind] + (verdict.by == "rule") + (verdict.rule != _INERT.rule)
            if its > weight:
                text, worst, weight = source, verdict, its
        if len(text) > 100:  # cutting a secret in two could hide it from redaction later
            text = shorten(redact(text[:2000]), 100)
        reason = f"`{text}`: {worst.reason}" if text else worst.reason
        return Decision(worst.kind, reason, level, worst.by, worst.rule, tuple(parts))

    def _call(self, subject: Subject, level: Level) -> tuple[Level, Verdict]:
        for target in subject.touched if level == "L2" else ():
            if target.mode in CHANGING and not self.policy.folders.is_safe(target):
                outside = self._by_mode(f"{_shown(target.real)} is outside the safe zone")
                return "L3", self._decide(subject, outside)
        return level, self._decide(subject, self._by_level[level])

    def _script(self, found: list[Subject], level: Level) -> list[tuple[str, Verdict]]:
        judged = []
        verdicts: dict[Command | None, Verdict] = {}
        for subject in found:
            step = subject.step
            assert step
            command = step.command
            outer = verdicts.get(command.outer)
            if outer and outer.patterns and any(p.names(command.words) for p in outer.patterns):
                # What the user allowed as `sudo apt update` covers the `apt update` in it.
                verdict = self._decide(subject, outer, before=outer.place)
            else:
                verdict = self._decide(
                    subject, self._listed(step) if level == "L3" else self._by_level[level]
                )
            verdicts[command] = verdict
            judged.append((command.source, verdict))
            for target in step.redirects:
                if target.mode == "write":
                    judged.append((f"> {_shown(target.real)}", self._redirect(target, verdict)))
        return judged

    def _redirect(self, target: Target, command: Verdict) -> Verdict:
        """A redirect is a call to `write_file`, whose level an allow that spells the redirect replaces."""
        subject = Subject("write_file", {"path": target.real}, [target])
        if any(pattern.writes for pattern in command.patterns):
            return self._decide(subject, command, before=command.place)
        return self._call(subject, self.policy.override("write_file") or "L2")[1]

    def _by_mode(self, why: str) -> Verdict:
        return Verdict(_MODES[self._mode], f"{why} (mode: {self._mode})", "mode", "level")

    def _listed(self, step: Step) -> Verdict:
        """Step 3 for an L3 command."""
        command, usage = step.command, step.usage
        if command.secret and usage.read_only:
            return self._by_mode(f"it may print ${command.secret}")
        for pattern, entry in self.policy.whitelist.candidates(step):
            if pattern.allows(step):
                return Verdict("allow", f"whitelisted by {entry.label}", entry.label, "level", (pattern,))
        if not (usage.read_only or (command.inert and usage.plain == usage.bare)):
            return self._unlisted
        for setting in command.env:
            if not is_harmless(setting):
                return self._by_mode(f"not whitelisted with ${setting.partition('=')[0]} set")
        if command.secret:
            return self._by_mode(f"it may pass on ${command.secret}")
        if usage.read_only and usage.bare[0] == "git" and not step.at_home:
            return self._by_mode("git is whitelisted only in the workspace")
        return _READ_ONLY if usage.read_only else _INERT

    def _decide(self, subject: Subject, verdict: Verdict, before: int | None = None) -> Verdict:
        """Steps 1, 2 and 4, around the `verdict` of step 3. Only rules `before` that place count."""
        step, rule, doubt = subject.step, None, None
        if step and not step.usage.read_only and (refusal := self._refusal(step)):
            return Verdict("deny", f"a tool call may not {_shown(refusal)}", "own files")
        for target in subject.touched:
            if target.mode in CHANGING and (own := self._own.changed_by(target)):
                return Verdict("deny", f"a tool call may not change eco-host's own {own}", "own files")
            for globs, entry in self.policy.forbidden.candidates(target):
                if match := touches(globs, target):
                    if match is Match.YES:
                        return Verdict(
                            "deny", explained(f"denied by {entry.label}", entry.reason), entry.label
                        )
                    doubt = doubt or (f"it may reach a path that is denied by {entry.label}", entry.label)
        for candidate in self.policy.rules.candidates(subject) if self.policy.rules.all else ():
            if before is not None and candidate.index >= before:
                break
            if (match := candidate.test(subject)) is Match.YES:
                rule, verdict = candidate, self._by_rule[candidate.index]
                if step and rule.allows:
                    verdict = verdict._replace(patterns=tuple(p for p in rule.commands if p.allows(step)))
                break
            if match:
                doubt = doubt or (f"cannot be analysed: it may match {candidate.label}", candidate.label)
        if verdict.kind == "deny" or (rule and not rule.allows) or not (step or subject.touched or doubt):
            return verdict
        if not (concern := self._concern(subject, verdict, bool(rule and rule.paths)) or doubt):
            return verdict
        # An ask stays an ask, but gives the concern as its reason: that is what the person must weigh.
        return Verdict("deny" if self._mode == "deny" and verdict.kind == "allow" else "ask", *concern)

    def _refusal(self, step: Step) -> str:
        """Step 1 for a command that may change more than its operands."""
        command, workspace = step.command, self.policy.folders.workspace
        if command.own is None and (own := safeguards.own_subcommand(command.words)):
            return f"run eco-host's own `{own}`"
        for place in step.places if command.words and not command.inert else ():
            if place != workspace and (own := self._own.changed_by(Target(place, "any", None))):
                return f"run a program inside eco-host's own {own}"
        return ""

    def _concern(self, subject: Subject, verdict: Verdict, paths_allowed: bool) -> tuple[str, str] | None:
        """Step 4, as a reason and the rule behind it."""
        if step := subject.step:
            if doubt := step.command.doubt or step.usage.doubt:
                return f"cannot be analysed: {doubt}", "unanalysable"
            for pattern, entry in (
                self.policy.require_approval.candidates(step) if verdict.place is None else ()
            ):
                if pattern.catches(step):
                    return explained(f"approval required by {entry.label}", entry.reason), entry.label
        for i, target in enumerate(() if paths_allowed else subject.touched):
            if not step and target.unknown:
                return "cannot be analysed: a path is computed or holds a NUL character", "unanalysable"
            judged_apart = step and target.mode == "write" and i < len(step.redirects)
            if not judged_apart and (concern := safeguards.concern(target, self.policy.folders)):
                return _shown(concern), "sensitive path"
        return None


@lru_cache(maxsize=4096)  # a policy has few verdicts, and a frozen dataclass is slow to make
def _decision(level: Level, verdict: Verdict) -> Decision:
    return Decision(verdict.kind, verdict.reason, level, verdict.by, verdict.rule)


def _shown(text: str) -> str:
    return shorten(text.replace(HOLE, "…"), 300)
