"""Breaks each condition of a plugin's logic in turn, and lists the breaks that no test notices.

Usage: mutate.py gate|audit [MODULE...], as in `mutate.py gate rules shell/trace`. No file is changed:
conditions are wrapped at import, and each break runs in a fork, with only the tests that it could affect.
"""

import ast
import os
import pickle
import resource
import signal
import sys
import tempfile
from collections import defaultdict
from importlib.machinery import SourceFileLoader
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

ROOT = Path(__file__).resolve().parent.parent
GATE_TESTS = ["tests/gate", "tests/links/test_links.py", "tests/hooks/test_agent_tools.py"]
SUITES = {
    "gate": ("eco_permission_gate", ["**/*"], GATE_TESTS),
    "audit": ("eco_audit_chain", ["verifier"], ["tests/audit"]),
}
SECONDS_A_TEST = 60


class Conditions(ast.NodeTransformer):
    """Wraps each condition in a call that can force it: an operand of `and` to true, any other to false."""

    def __init__(self, file, places):
        self.file, self.places = file, places

    def wrap(self, node, forced):
        if isinstance(node, ast.BoolOp):
            return self.visit(node)
        self.places.append(f"{self.file}:{node.lineno}: `{ast.unparse(node)}` made {forced}")
        call = ast.parse(f"__switch__({len(self.places) - 1}, {forced})", mode="eval").body
        call.args.append(self.visit(node))
        return call

    def visit_BoolOp(self, node):
        node.values = [self.wrap(value, isinstance(node.op, ast.And)) for value in node.values]
        return node

    def visit_If(self, node):
        test, node.test = node.test, ast.Constant(None)
        self.generic_visit(node)
        node.test = self.wrap(test, False)
        return node

    visit_IfExp = visit_If


class Mutants:
    def __init__(self, files):
        self.places, self.broken, self.test = [], None, None
        #: For each place, the tests in which forcing it would change its value.
        self.reached = defaultdict(set)
        code = {}
        for file in files:
            wrapped = Conditions(file.relative_to(ROOT), self.places).visit(ast.parse(file.read_bytes()))
            code[str(file)] = compile(ast.unparse(wrapped), file, "exec")
        get_code = SourceFileLoader.get_code
        SourceFileLoader.get_code = lambda loader, name: code.get(loader.path) or get_code(loader, name)
        sys.modules["builtins"].__switch__ = self.switch

    def switch(self, place, forced, value):
        if place == self.broken:
            return forced
        if self.broken is None and bool(value) != forced:
            self.reached[place].add(self.test)
        return value

    def in_fork(self, items, order):
        """Run tests in a child, and give what they reached and how long they took, or None if one fails."""
        reading, writing = os.pipe()
        if not (child := os.fork()):
            try:
                resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))
                seconds = {}
                for self.test in order:
                    signal.alarm(SECONDS_A_TEST)
                    reports = runtestprotocol(items[self.test], log=False)
                    if failed := [report for report in reports if report.failed]:
                        if self.broken is None:
                            print(failed[0].nodeid, failed[0].longreprtext, flush=True)
                        break
                    seconds[self.test] = sum(report.duration for report in reports)
                else:
                    with open(writing, "wb") as pipe:
                        pickle.dump((dict(self.reached) if self.broken is None else {}, seconds), pipe)
            finally:
                os._exit(0)
        os.close(writing)
        with open(reading, "rb") as pipe:
            data = pipe.read()
        os.waitpid(child, 0)
        return pickle.loads(data) if data else None

    def pytest_runtestloop(self, session):
        items, missed = session.items, 0
        if not (sound := self.in_fork(items, range(len(items)))):
            pytest.exit("the tests fail with nothing broken")
        reached, seconds = sound
        for number, place in enumerate(self.places):
            self.broken, tests = number, reached.get(number, set())
            if None not in tests and self.in_fork(items, sorted(tests, key=seconds.get)):
                missed += 1
                print(f"missed {place} ({len(tests)} tests reach it)", flush=True)
        print(f"{len(self.places) - missed} of {len(self.places)} caught")
        return True


def main(suite, *modules):
    package, default, tests = SUITES[suite]
    folder = ROOT / "plugins" / package
    files = sorted(file for name in modules or default for file in folder.glob(f"{name}.py"))
    os.chdir(ROOT)
    with tempfile.TemporaryDirectory() as temp:
        return pytest.main(
            ["-qqs", "--tb=no", "-pno:faulthandler", f"--basetemp={temp}/t", *tests], plugins=[Mutants(files)]
        )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:2] in (["gate"], ["audit"]) else __doc__)
