"""`host.check` beside three policy engines and a bare parse. Usage: bench_gate.py [GATE_DATA_FOLDER]

The folder holds `nl2bash.txt` (one command a line), `agent_calls.jsonl` and `PERMISSION.md`.
Commands are only classified.
"""

import json
import random
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import casbin
import cedarpy
import tree_sitter
import tree_sitter_bash
from agent_os.policies import evaluator, schema
from table import Row, show, side_by_side

from eco_host import Host

GATE = "eco-permission-gate"


def ours(rules, home):
    specs = [{"match": {"tools": t, "params": {"item": p}}, "action": "deny"} for t, p in rules]
    host = Host([GATE], {GATE: {"mode": "auto", "rules": specs}}, home=home)
    return lambda tool, item: host.check(tool, {"item": item}).kind == "deny"


def cedar(rules):
    clause = (
        'forbid(principal, action, resource) when {{ context.tool like "{}" && context.item like "{}" }};'
    )
    text = "\n".join(["permit(principal, action, resource);", *(clause.format(*rule) for rule in rules)])
    policies, entities = cedarpy.PolicySet.from_str(text), cedarpy.Entities.from_json_str("[]")
    request = {"principal": 'Agent::"a"', "action": 'Action::"call"', "resource": 'Tool::"t"'}

    def denies(tool, item):
        context = {"context": {"tool": tool, "item": item}}
        return not cedarpy.is_authorized(request | context, policies, entities).allowed

    return denies


def pycasbin(rules):
    model = casbin.Model()
    model.load_model_from_text(
        "[request_definition]\nr = tool, item\n[policy_definition]\np = tool, item\n"
        "[policy_effect]\ne = some(where (p.eft == allow))\n"
        "[matchers]\nm = globMatch(r.tool, p.tool) && globMatch(r.item, p.item)\n"
    )
    enforcer = casbin.Enforcer(model)
    enforcer.logger.disabled = True
    enforcer.add_policies([list(rule) for rule in rules])
    return enforcer.enforce


def toolkit(rules):
    """A rule there has one condition, so the tool and the parameter are matched as one text."""
    conditions = [
        {"field": "call", "operator": "matches", "value": f"^{t} {p}$".replace("*", ".*")} for t, p in rules
    ]
    specs = [{"name": str(i), "condition": c, "action": "deny"} for i, c in enumerate(conditions)]
    engine = evaluator.PolicyEvaluator([schema.PolicyDocument(rules=specs, defaults={"action": "allow"})])
    return lambda tool, item: not engine.evaluate({"call": f"{tool} {item}"}).allowed


def rule_rows(home):
    for count, target in ((10, 2), (100, 8), (1000, 30)):
        rng = random.Random(count)
        shapes = ["team{}-*", "*-secret{}", "*-tag{}-*"]
        rules = [(f"mcp__s{i % (count // 5)}__*", rng.choice(shapes).format(i)) for i in range(count)]

        def calls(size, rng=rng, rules=rules):
            """Distinct calls, half of which hit a rule."""
            for i in range(size):
                tool, item = (text.replace("*", f"x{rng.getrandbits(32):x}") for text in rng.choice(rules))
                yield tool, item if i % 2 else f"other-{rng.getrandbits(64):x}"

        engines = {"": ours(rules, home), "cedarpy": cedar(rules), "pycasbin": pycasbin(rules)}
        engines["agent-governance-toolkit"] = toolkit(rules)
        for name, engine in engines.items():
            assert [engine(*call) for call in calls(20)] == [False, True] * 10, name
        size, rounds = (40 if count > 100 else 400), 9
        batches = [list(calls(size)) for _ in range(rounds)]

        def job(engine, batches):
            for call in next(batches):
                engine(*call)

        jobs = [partial(job, engine, iter(batches)) for engine in engines.values()]
        times = dict(zip(engines, (t / size * 1e6 for t in side_by_side(*jobs, rounds=rounds)), strict=True))
        mine, best = times.pop(""), min(times, key=times.get)
        yield Row(f"gate: check, {count:,} rules", mine, "µs", best, times[best], "faster", target)


def medians(jobs, items):
    """The median over `items` of each job. Each sees an item once, so that no cache helps."""
    times = [[] for _ in jobs]
    for first in range(0, len(items), 100):
        for job, taken in zip(jobs, times, strict=True):
            for item in items[first : first + 100]:
                start = time.perf_counter()
                job(item)
                taken.append(time.perf_counter() - start)
    return [statistics.median(taken) * 1e6 for taken in times]


def allowed(decisions):
    """The share that is allowed, in percent. The host turns an exception into a denial, so look for those."""
    assert not [decision.reason for decision in decisions if " failed in tools_" in decision.reason]
    return 100 * sum(decision.kind == "allow" for decision in decisions) / len(decisions)


def shell_rows(data, home):
    host = Host([GATE], {GATE: {"workspace": "/workspace"}}, home=home)
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    jobs = [lambda text: host.check("shell", {"command": text}), lambda text: parser.parse(text.encode())]
    script = "\n".join(f"grep -n 'def f{i}' src/m{i}.py | head -n 3" for i in range(1000))
    heredoc = "cat > a <<'E'\n" + "a line\n" * 70_000 + "E"
    for name, text in (("2,000 commands", script), ("a 500 kB heredoc", heredoc)):
        mine, bare = medians(jobs, [f"{text}\n# {i}" for i in range(5)])
        yield Row(f"gate: shell decision, {name}", mine / 1e3, "ms", "bare parse", bare / 1e3, "within")
    if data:
        calls = [*map(json.loads, (data / "agent_calls.jsonl").read_text("utf-8").splitlines())]
        agent = [call["args"]["command"] for call in calls if call["tool"] == "execute_bash"]
        one_liners = (data / "nl2bash.txt").read_text("utf-8").splitlines()
        for name, texts, speed, rate in (("NL2Bash", one_liners, 14, 59), ("agent runs", agent, None, 42)):
            mine, bare = medians(jobs, list(dict.fromkeys(texts)))
            yield Row(
                f"gate: shell decision, median, {name}", mine, "µs", "bare parse", bare, "within", speed
            )
            share = allowed([jobs[0](text) for text in texts])
            yield Row(f"gate: allowed by default, {name}", share, "%", goal="score", target=rate)
        real = Host(
            [GATE], {GATE: {"workspace": "/workspace", "policyFile": data / "PERMISSION.md"}}, home=home
        )
        share = allowed([real.check(call["tool"], call["args"]) for call in calls])
        yield Row(f"gate: allowed by a real PERMISSION.md, {len(calls)} calls", share, "%", goal="score")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        show([*rule_rows(folder), *shell_rows(Path(sys.argv[1]) if sys.argv[1:] else None, folder)])
