"""Likely mistakes in a policy that loads."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from eco_permission_gate.globs import Glob
from eco_permission_gate.indexes import GlobIndex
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
    return bool(narrow) and all(any(w.matches(n.text) for w in wide) for n in narrow)


def _matchers(rule: Rule) -> dict[str, list[Glob]]:
    """The globs of each matcher that the rule has, the most telling first."""
    params = {
        f"params.{key}": [Glob(glob.text, bare=key == "command") for glob in globs]
        for key, globs in rule.params.items()
    }
    matchers = params | {"paths": rule.paths, "hosts": rule.hosts, "tools": rule.tools or [_ANY]}
    return {name: globs for name, globs in matchers.items() if globs}


def _shadowed(policy: Policy) -> Iterator[Finding]:
    rules = policy.rules.all
    matchers = [_matchers(rule) for rule in rules]
    earlier: defaultdict[str, GlobIndex] = defaultdict(GlobIndex)
    for later, narrow in zip(rules, matchers, strict=True):
        found: set[int] = set()
        for name, globs in narrow.items():
            earlier[name].for_text(globs[0].text, found)
        for first in (rules[number] for number in sorted(found)):
            if all(_covers(wide, narrow.get(name, [])) for name, wide in matchers[first.index].items()):
                message = (
                    f"rule {later.index + 1} ({later.action}) is shadowed by {first.label} ({first.action})"
                )
                yield Finding(later.where, "shadowed", message)
                break
        name, globs = next(iter(narrow.items()))
        earlier[name].add(globs, later.index)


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
    for entry in policy.whitelist.entries:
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
