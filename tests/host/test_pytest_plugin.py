import subprocess
import sys

SUITE = """
import os
from eco_host import Approval, Decision, hookimpl
from eco_host.testing import ScriptedApprover

closed = []

class Asks:
    @hookimpl
    def plugin_setup(self, ctx):
        ctx.on_close(lambda: closed.append(ctx.home))

    @hookimpl
    def tools_pre_execute(self):
        return Decision.ask("sure?")

def test_a_host_is_isolated_and_scripted(make_host, eco_home):
    approver = ScriptedApprover(True, False)
    host = make_host([Asks(), "eco-audit-chain"], approver=approver)
    answers = [host.call("eco_audit_stats").approval for _ in range(3)]
    assert answers == [Approval.ALLOWED_ONCE, Approval.REJECTED, Approval.UNAVAILABLE]
    assert [request.decision.reason for request in approver.requests] == ["sure?"] * 3
    assert host.ctx.home == eco_home and "ECO_CONFIG" not in os.environ

def test_the_last_host_was_closed_and_had_its_own_home(eco_home):
    assert len(closed) == 1 and closed[0] != eco_home
"""


def test_the_fixtures_serve_a_suite_with_no_conftest(tmp_path, monkeypatch, eco_home):
    monkeypatch.setenv("ECO_CONFIG", "the-authors-own.yaml")
    (tmp_path / "test_mine.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'temp'}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout
    assert not eco_home.exists()
