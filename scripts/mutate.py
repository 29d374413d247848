"""Breaks the gate's and the audit verifier's logic, one place at a time, and lists what the tests miss.

Usage: mutate.py [COUNT [SEED]]. It works on a copy of the plugins.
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
    **{f"eco_permission_gate/{name}.py": "tests/gate" for name in GATE},
    "eco_audit_chain/verifier.py": "tests/audit",
}


def places(file):
    """Each condition that decides a branch, or is one operand of such a condition."""
    for node in ast.walk(ast.parse((ROOT / "plugins" / file).read_text("utf-8"))):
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


def survives(copy, file, node, value):
    text = (copy / file).read_text("utf-8")
    (copy / file).write_text(mutated(text, node, value), "utf-8")
    env = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", SUITES[file]]
    try:
        return not subprocess.run(command, cwd=ROOT, env=env, capture_output=True, timeout=300).returncode
    except subprocess.TimeoutExpired:
        return False
    finally:
        (copy / file).write_text(text, "utf-8")


def main(count=48, seed=1):
    rng = random.Random(seed)
    pools = [
        [p for file, its in SUITES.items() if its == suite for p in places(file)]
        for suite in ("tests/gate", "tests/audit")
    ]
    chosen = rng.sample(pools[0], count - count // 3) + rng.sample(pools[1], count // 3)
    missed = 0
    with tempfile.TemporaryDirectory() as folder:
        copy = shutil.copytree(
            ROOT / "plugins", Path(folder, "p"), ignore=shutil.ignore_patterns("__pycache__")
        )
        for file, node, value in chosen:
            if survives(copy, file, node, value):
                missed += 1
                print(f"missed {file}:{node.lineno}: `{ast.unparse(node)}` made {value}", flush=True)
    print(f"{count - missed} of {count} caught")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
