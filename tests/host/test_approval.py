import asyncio
import json
import os
import subprocess
import sys

import pytest

from eco_host import Approval, ApprovalRequest, Call, Decision, Part
from eco_host.testing import ScriptedApprover


@pytest.fixture
def asking(make_host, plugin):
    def build(approver, *others):
        asks = plugin(tools_pre_execute=lambda: Decision.ask("risky", "L3"))
        host = make_host([asks, *others], approver=approver)
        for name in ("run", "other"):
            host.tool(lambda **args: "ran", name=name)
        return host

    return build


@pytest.mark.parametrize(
    ("approver", "approval", "value"),
    [
        (lambda request: True, "allowed-once", "ran"),
        (lambda request: Approval.ALLOWED_ALWAYS, "allowed-always", "ran"),
        (lambda request: False, "rejected", None),
        (lambda request: Approval.CANCELLED, "cancelled", None),
        (None, "unavailable", None),
        (lambda request: 1 / 0, "unavailable", None),
        (lambda request: None, "unavailable", None),
        (lambda request: "no", "unavailable", None),
        (lambda request: 1, "unavailable", None),
    ],
)
def test_only_a_clear_yes_runs_the_call(asking, approver, approval, value):
    result = asking(approver).call("run")
    assert (result.approval, result.value) == (approval, value)
    assert (result.decision.kind, result.decision.level) == ("allow" if value else "deny", "L3")
    assert "risky" in result.decision.reason


def test_once_means_once(asking):
    host = asking(ScriptedApprover(True, False))
    assert [host.call("run").ok, host.call("run").ok] == [True, False]


def test_always_covers_one_tool_with_the_same_arguments_in_one_folder_and_host(asking):
    approver = ScriptedApprover(Approval.ALLOWED_ALWAYS)
    host = asking(approver)
    assert host.call("run", {"a": 1, "b": 2}).ok and host.call("run", {"b": 2, "a": 1}).ok
    assert len(approver.requests) == 1
    assert not host.call("run", {"a": True, "b": 2}).ok
    assert not host.call("other", {"a": 1, "b": 2}).ok
    assert not host.call("run", {"a": 1, "b": 2}, cwd="/elsewhere").ok
    assert not asking(approver).call("run", {"a": 1, "b": 2}).ok


def test_always_does_not_outlast_a_denial(asking, plugin):
    host = asking(ScriptedApprover(Approval.ALLOWED_ALWAYS))
    assert host.call("run").ok
    host.load(plugin("veto", tools_pre_execute=lambda: Decision.deny()))
    assert host.call("run").error.code == "denied"


def test_an_async_approver_in_a_sync_call_inside_a_loop_says_to_use_acall(asking):
    async def approve(request):
        return True

    async def main():
        return asking(approve).call("run")

    result = asyncio.run(main())
    assert result.approval == "unavailable" and "acall" in result.error.message


def test_the_question_shows_the_whole_call_and_every_reason():
    parts = (Part("ls", "allow", "reads"), Part("a", "ask", "unknown"), Part("b\r", "ask", "writes"))
    call = Call("shell", {"command": "x" * 5000 + "\x1b[2K\u202e", "a\nb": 1}, cwd="/srv")
    assert str(ApprovalRequest(call, Decision("ask", "unknown", "L3", parts=parts))).split("\n") == [
        "Allow shell (L3)?",
        '  command = "' + "x" * 5000 + '\\u001b[2K\\u202e"',
        "  a\\nb = 1",
        "In: /srv",
        "Why: a: unknown",
        "Why: b\\r: writes",
    ]


@pytest.mark.parametrize(
    ("typed", "approval"),
    [
        ("Y\n", "allowed-once"),
        ("a\n", "allowed-always"),
        ("\n", "rejected"),
        ("yep\n", "rejected"),
        ("\x04", "cancelled"),
    ],
)
def test_a_person_answers_on_a_terminal(tmp_path, typed, approval):
    keyboard, terminal = os.openpty()
    command = [
        sys.executable,
        "-m",
        "eco_host",
        "run",
        "--json",
        "shell",
        "command=echo > made; ./unknown-program",
    ]
    with subprocess.Popen(
        command, cwd=tmp_path, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE
    ) as process:
        os.close(terminal)
        shown = b""
        while not shown.endswith(b"[N]o: "):
            shown += os.read(keyboard, 4096)
        os.write(keyboard, typed.encode())
        outcome = json.loads(process.communicate(timeout=60)[0])
    os.close(keyboard)
    assert b"Allow shell (L3)?" in shown and b"> made" in shown
    assert outcome["approval"] == approval
    assert (tmp_path / "made").exists() == approval.startswith("allowed")


def test_with_no_terminal_nothing_is_read_and_the_answer_is_unavailable(cli):
    done = cli("run", "--json", "shell", "command=./unknown-program", input="y\n")
    assert (json.loads(done.stdout)["approval"], done.returncode, done.stderr) == ("unavailable", 1, "")
