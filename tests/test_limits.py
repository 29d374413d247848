"""Stated limits, just below and just above, in a process whose memory and CPU time are capped."""

import resource
import subprocess
import sys

import pytest

PRELUDE = """
from functools import reduce
from pathlib import Path
from eco_host import EcoError, Host

host = Host()
host.tool(lambda x: x, name="get_x")
memory = host.ctx.get("ecoMemory")

def call(x):
    result = host.call("get_x", {"x": x})
    assert host.ctx.get("ecoAudit").verify()["ok"]
    return result.error or "ok"

def shell(text):
    decision = host.check("shell", {"command": text})
    return "ok" if decision.kind == "allow" else decision.reason

def config(text):
    Path("eco.yaml").write_text("eco-permission-gate:\\n" + text)
    return Host(config="eco.yaml") and "ok"

def aliases(levels):
    rows = [f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 10)}]" for i in range(levels)]
    example = "{tool: t, args: {a0: &a0 x, %s}}" % ", ".join(rows)
    return config("  rules: [{match: {tools: t}, action: deny, examples: {match: [%s]}}]" % example)

def attempt(n):
    try:
        return EXPRESSION
    except EcoError as error:
        return error
"""
MIB = 2**20
LIMITS = {
    "argument size": ("call('a b ' * (n // 4))", 16 * MIB - 64, 16 * MIB + 64, "over 16 MiB"),
    "argument depth": ("call(reduce(lambda x, _: [x], range(n - 1), 0))", 64, 65, "over 64 levels"),
    "shared references": ("call(reduce(lambda x, _: [x, x], range(n), 'abc'))", 12, 60, "over 16 MiB"),
    "command size": ("shell('echo ' + 'x' * (n - 5))", MIB, MIB + 1, "over 1 MiB"),
    "command words": ("shell('cat' + ' a' * (n - 1))", 50_000, 50_001, "over 50,000 words"),
    "pipeline": ("shell('ls|' * (n - 1) + 'ls')", 256, 257, "over 256 stages"),
    "command nesting": ("shell('{ ' * (n - 1) + 'ls; ' + '}; ' * (n - 1))", 40, 41, "over 40 levels"),
    "config size": (
        "config(('#' + 'x' * 1022 + '\\n') * (n // 1024))",
        16 * MIB - 1024,
        16 * MIB,
        "over 16 MiB",
    ),
    "config aliases": ("aliases(n)", 5, 12, "aliases"),
    "memory size": ("memory.add('word ' * (n // 5)) and 'ok'", MIB, MIB + 5, "1 MiB"),
}


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_holds_on_both_sides(tmp_path, name):
    expression, below, above, message = LIMITS[name]
    code = PRELUDE.replace("EXPRESSION", expression) + f"print(attempt({below}))\nprint(attempt({above}))"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, preexec_fn=capped, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    within, past = done.stdout.splitlines()
    assert within == "ok"
    assert message in past
