"""Likely mistakes in a policy that loads."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from eco_permission_gate.globs import Glob
from eco_permission_gate.policy import Policy
from eco_permission_gate.rules import Rule

# Programs that run whatever they are given, each with the words that may come before it.
_RUNS_ANYTHING = re.compile(
    r"(?:\w+=\S* )*(?:\S*/)?(?:\*|(?:ba|z|da|k|fi)?sh(?: -l?c)?|python[\d.]*(?: -[cm])?"
    r"|(?:node|perl|ruby|php)(?: -e)?"
    r"|deno|bun|npx|uvx|bunx|eval|exec|source|sudo|doas|su|ssh|env|xargs|find|g?awk|sed|git|npm|pnpm|yarn|uv|cargo"
    r"|docker(?: run| exec)?|(?:uv|poetry|pipx) run|(?:npm|pnpm) exec|(?:uv )?pip3? install|npm install)"
)
_ANY = Glob("*")


class Finding(NamedTuple):
    where: str
    #: `shadowed`, `runs-anything` or `conflict`.
    kind: str
    message: str


def lint(policy: Policy) -> list[Finding]:
    return [*_shadowed(policy), *_runs_anything(policy), *_conflicts(policy)]


def _covers(wide: list[Glob], narrow: list[Glob]) -> bool:
    """A glob covers another if it matches its text, stars and all."""
    return not wide or (bool(narrow) and all(any(w.matches(n.text) for w in wide) for n in narrow))


def _shadows(first: Rule, later: Rule) -> bool:
    if not _covers(first.tools, later.tools or [_ANY]):
        return False
    params = {
        key: [Glob(g.text, bare=key == "command") for g in globs] for key, globs in first.params.items()
    }
    return (
        all(_covers(globs, later.params.get(key, [])) for key, globs in params.items())
        and _covers(first.paths, later.paths)
        and _covers(first.hosts, later.hosts)
    )


def _shadowed(policy: Policy) -> Iterator[Finding]:
    rules = policy.rules.all
    for later in rules:
        if first := next((rule for rule in rules[: later.index] if _shadows(rule, later)), None):
            message = f"rule {later.index + 1} ({later.action}) is shadowed by {first.label} ({first.action})"
            yield Finding(later.where, "shadowed", message)


def _is_open(pattern: str) -> bool:
    return pattern.lstrip().startswith("*") or bool(
        _RUNS_ANYTHING.fullmatch(" ".join(pattern.rstrip("* ").split()))
    )


def _runs_anything(policy: Policy) -> Iterator[Finding]:
    for rule in policy.rules.all:
        if not rule.allows or not policy.covers_a_shell(rule):
            continue
        patterns = [p.text for p in rule.commands if "*" in p.text and _is_open(p.text)]
        if patterns or not (rule.params or rule.paths or rule.hosts):
            what = f"`{patterns[0]}`" if patterns else "any program"
            yield Finding(
                rule.where, "runs-anything", f"rule {rule.index + 1} allows {what}, so anything can run"
            )
    for _, entry in policy.whitelist:
        if _is_open(entry.text):
            yield Finding(entry.where, "runs-anything", f"`{entry.text}` is whitelisted, so anything can run")


def _conflicts(policy: Policy) -> Iterator[Finding]:
    for entry, level in policy.overrides:
        if (held := policy.override(entry.text)) != level:
            others = (
                other
                for other, its in policy.overrides
                if its == held and Glob(other.text).matches(entry.text)
            )
            message = f"{entry.text} is {level} here but {held} at {next(others).where}; {held} holds"
            yield Finding(entry.where, "conflict", message)
