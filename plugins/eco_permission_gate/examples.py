"""The examples that a rule carries, checked when the policy is loaded."""

from typing import Any

from eco_host import ConfigError
from eco_permission_gate.globs import Match
from eco_permission_gate.policy import Policy
from eco_permission_gate.rules import Rule
from eco_permission_gate.settings import CallExample
from eco_permission_gate.subjects import subjects


def check_examples(policy: Policy) -> None:
    """Raise `ConfigError` for the first example that its rule gets wrong."""
    for rule in policy.rules.all:
        examples = rule.spec.examples
        for expected, group in ((True, examples.match), (False, examples.not_match)):
            for example in group:
                tool, args = _call(example, rule, policy)
                parts = subjects(tool, args, *policy.classify(tool, args), policy.folders)
                hits = [rule.test(subject) is Match.YES for subject in parts]
                # To allow a shell call, a rule must cover each command that does something.
                needed = [
                    hit for hit, s in zip(hits, parts, strict=True) if not (s.step and s.step.command.inert)
                ]
                if (any(hits) and (all(needed) or not rule.allows)) != expected:
                    shown = f"{example.tool} {example.args}" if example.tool else repr(example.args["text"])
                    fault = "must match, but does not" if expected else "must not match, but does"
                    raise ConfigError(f"{rule.where}: the example {shown} {fault}")


def _call(example: CallExample, rule: Rule, policy: Policy) -> tuple[str, dict[str, Any]]:
    """The call that plain text stands for, on a tool that the rule covers."""
    if example.tool:
        return example.tool, example.args
    text, match = example.args["text"], rule.spec.match
    if not (match.params or match.paths or match.hosts):
        return text, {}
    tools = [tool.replace("*", "") for tool in match.tools if tool.strip("*")]
    shells = [tool for tool in tools if policy.known(tool).command]
    others = [tool for tool in tools if tool not in shells]
    if "command" in match.params or (shells and not others and not match.params):
        return (shells or others or ["shell"])[0], {"command": text}
    key = next(iter(match.params), "path" if match.paths else "url")
    return (others or shells or ["tool"])[0], {key: text}
