"""Breaks the gate's and the audit verifier's logic, one place at a time, and lists what the tests miss.

Usage: mutate.py [COUNT [SEED]]. It works on a copy of the tree.
"""

import ast
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
GATE = ["judge", "rules", "paths", "safeguards", "grants", "service", "shell/patterns", "shell/trace"]
SUITES = {
    "tests/gate": [f"eco_permission_gate/{name}" for name in GATE],
    "tests/audit": ["eco_audit_chain/verifier"],
}


def places(file):
    """Each condition that decides a branch, or is one operand of such a condition."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.If):
            conditions = node.test.values if isinstance(node.test, ast.BoolOp) else [node.test]
            # Dropping one operand of `and` is making it true; anything else is made false.
            value = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And)
            yield from ((file, condition, value) for condition in conditions)


def mutated(text, node, value):
    lines = text.encode().splitlines(keepends=True)
    start, end = len(b"".join(lines[: node.lineno - 1])), len(b"".join(lines[: node.end_lineno - 1]))
    before, after = text.encode()[: start + node.col_offset], text.encode()[end + node.end_col_offset :]
    return f"{before.decode()}(({ast.unparse(node)}), {value})[1]{after.decode()}"


def passes(copy, suite):
    env = os.environ | {"PYTHONPATH": f"{copy}/plugins:{copy}/src", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", "pytest", "-qx", f"--basetemp={copy}/temp", suite]
    try:
        return not subprocess.run(command, cwd=copy, env=env, capture_output=True, timeout=600).returncode
    except subprocess.TimeoutExpired:
        return False


def main(count=36, seed=1):
    rng, missed = random.Random(seed), 0
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in ("src", "plugins", "tests", "docs"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        for (suite, names), share in zip(SUITES.items(), (count - count // 3, count // 3), strict=True):
            if not passes(copy, suite):
                sys.exit(f"{suite} fails with nothing broken")
            pool = [place for name in names for place in places(copy / "plugins" / f"{name}.py")]
            for file, node, value in rng.sample(pool, share):
                text = file.read_text("utf-8")
                file.write_text(mutated(text, node, value), "utf-8")
                if passes(copy, suite):
                    missed += 1
                    print(f"missed {file.name}:{node.lineno}: `{ast.unparse(node)}` made {value}", flush=True)
                file.write_text(text, "utf-8")
    print(f"{count - missed} of {count} caught")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
