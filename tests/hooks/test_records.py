"""What the audit chain says of calls that come through hooks."""

import json
import os
import signal

import pytest

import eco_hook
from eco_host.adapters.hooks.open_calls import MAX_CALLS, MAX_SECONDS


def brief(records, *keys):
    return [tuple(record.get(key) for key in keys) for record in records]


def test_an_ask_is_no_denial_and_is_approved_only_once_the_call_has_run(hooks):
    for agent in ("claude", "gemini"):
        assert hooks.before(agent) == "ask"
    asks = hooks.records()
    assert brief(asks, "operation", "decision", "level", "who") == [
        ("tool_ask", "ask", "L3", "claude"),
        ("tool_ask", "ask", "L3", "gemini"),
    ]
    for agent in ("claude", "gemini"):
        assert hooks.after(agent) is None
    assert brief(hooks.records("tool_call"), "call_id", "decision", "decided_by", "approval") == [
        (ask["call_id"], "allow", "person", "allowed-once") for ask in asks
    ]
    assert hooks.security_memories() == []
    with hooks.host() as host:
        assert host.ctx.get("ecoAudit").summary()["by_decision"] == {"allow": 2}


def test_a_denial_is_recorded_once_and_remembered(hooks):
    assert hooks.before("claude", "eco-host hook stop") == "deny"
    assert brief(hooks.records(), "operation", "decision", "call_id") == [("tool_call", "deny", "call_1")]
    [memory] = hooks.security_memories()
    assert memory.startswith("[SECURITY] denied Bash (L3)")
    assert hooks.tell("status")["open_calls"] == 0


def test_each_kind_of_outcome_is_recorded(hooks):
    failure = {"hook_event_name": "PostToolUseFailure"}
    for agent, fields in [
        ("codex", {"tool_response": "a.txt"}),
        ("claude", {**failure, "error": "Exit code 2"}),
        ("claude", {**failure, "error": "stopped", "is_interrupt": True}),
        ("gemini", {"tool_response": {"llmContent": "", "error": {"message": "no such folder"}}}),
        ("codex", {"tool_response": {"isError": True, "content": ["down"]}}),
        ("codex", {"tool_response": "cut \ud83d"}),
    ]:
        assert hooks.before(agent, "ls") is None
        assert hooks.after(agent, "ls", **fields) is None
    assert brief(hooks.records("tool_call"), "error", "result") == [
        (None, "a.txt"),
        ("tool_failed", "ERROR: Exit code 2"),
        ("cancelled", "ERROR: the call was interrupted"),
        ("tool_failed", "ERROR: no such folder"),
        ("tool_failed", 'ERROR: ["down"]'),
        (None, "cut \\ud83d"),
    ]


@pytest.mark.parametrize("upheaval", ["stop", "kill", "stricter policy"])
def test_a_call_that_ran_is_recorded_once_as_it_was_judged_whatever_happens_meanwhile(hooks, upheaval):
    with hooks.host() as host:
        host.ctx.get("ecoPolicy").add_grant("Bash")
    calls = [("codex", "make"), ("claude", "touch a"), ("gemini", "ls"), ("gemini", "touch b")]
    assert [hooks.before(*call) for call in calls] == [None, "ask", None, "ask"]
    if upheaval == "stop":
        hooks.tell("stop")
    elif upheaval == "kill":
        os.kill(hooks.tell("status")["pid"], signal.SIGKILL)
    else:
        hooks.configure("eco-permission-gate: {rules: [{match: {tools: ['*']}, action: deny}]}")
    for agent, command in calls:
        assert hooks.after(agent, command, tool_response=command) is None
    assert brief(hooks.records("tool_call"), "result", "decision", "decided_by", "level") == [
        ("make", "allow", "grant", "L3"),
        ("touch a", "allow", "person", "L3"),
        ("ls", "allow", "level", "L3"),
        ("touch b", "allow", "person", "L3"),
    ]
    assert hooks.tell("stop")["open_calls"] == 0
    assert hooks.security_memories() == []
    with hooks.host() as host:
        assert host.ctx.get("ecoAudit").stats().items() >= {"calls": 4, "unfinished": 0}.items()


def test_a_grant_added_while_the_prompt_is_open_is_not_spent(hooks):
    assert hooks.before() == "ask"
    with hooks.host() as host:
        policy = host.ctx.get("ecoPolicy")
        grant = policy.add_grant("Bash")
        hooks.after()
        assert policy.grants() == [grant]
    assert brief(hooks.records("tool_call"), "decided_by", "cost") == [("person", "28ms")]


def test_calls_without_ids_are_told_apart(hooks):
    calls = [("ls", "s1"), ("ls", "s1"), ("pwd", "s1"), ("ls", "s2")]
    for command, session in calls:
        hooks.before("gemini", command, session_id=session)
    ids = [record["call_id"] for record in hooks.records("tool_start")]
    for command, session in calls:
        hooks.after("gemini", command, session_id=session)
    assert len(set(ids)) == 4
    assert [record["call_id"] for record in hooks.records("tool_call")] == [ids[1], ids[0], ids[2], ids[3]]


def test_an_outcome_alone_or_with_other_arguments_is_recorded_as_such(hooks):
    for _ in range(2):
        assert hooks.after("claude", "eco-host hook stop") is None
    hooks.before("claude", "ls", tool_use_id="b")
    hooks.after("claude", "ls -l", tool_use_id="b")
    assert brief(hooks.records(), "operation", "decided_by", "args") == [
        ("tool_call", "agent", {"command": "eco-host hook stop"}),
        ("tool_start", "level", {"command": "ls"}),
        ("tool_changed", None, {"command": "ls -l"}),
        ("tool_call", "level", {"command": "ls"}),
    ]
    assert hooks.security_memories() == []


@pytest.mark.parametrize(("command", "restart", "by"), [("ls", True, "level"), ("make", False, "person")])
def test_a_decision_is_never_recorded_for_arguments_that_it_was_not_about(hooks, command, restart, by):
    hooks.before("claude", command)
    if restart:
        hooks.tell("stop")
    assert hooks.after("claude", "touch other") is None
    assert brief(hooks.records()[1:], "operation", "decided_by", "args") == [
        ("tool_changed", None, {"command": "touch other"}),
        ("tool_call", by, {"command": command}),
    ]


def test_the_cost_is_the_agents_own_figure_unless_that_is_no_time(hooks):
    for number, milliseconds in enumerate([0, -5, float("nan"), 10**400]):
        hooks.before("claude", "ls", tool_use_id=f"n{number}")
        assert hooks.after("claude", "ls", tool_use_id=f"n{number}", duration_ms=milliseconds) is None
    instant, *measured = [record["cost"] for record in hooks.records("tool_call")]
    assert instant == "0ms"
    assert [cost[0].isdigit() for cost in measured] == [True] * 3


def test_calls_that_never_end_do_not_pile_up(hooks, monkeypatch):
    read = {"tool_name": "Read", "tool_input": {"file_path": "a.txt"}}
    hooks.before(**read, tool_use_id="read")
    monkeypatch.chdir(hooks.workspace)  # so that it is restored
    for number in range(MAX_CALLS + 20):
        payload = json.dumps(hooks.payload("claude", "before", **read, tool_use_id=f"n{number}")).encode()
        request = (eco_hook.installation(), ("claude",), dict(os.environ), str(hooks.home), payload)
        assert eco_hook.exchange(str(hooks.home / "hook"), "hook", *request) == (True, "", "")
    assert hooks.tell("status")["open_calls"] == len(list(hooks.home.glob("hook/calls/*"))) == MAX_CALLS
    given_up = hooks.records()
    assert len(given_up) == 21
    assert brief(given_up[:1], "call_id", "decision", "error") == [("read", "allow", "cancelled")]


def test_old_open_calls_are_given_up_and_torn_ones_dropped(hooks):
    hooks.before("claude", "ls", tool_use_id="allowed")
    hooks.before("claude", "make", tool_use_id="asked")
    hooks.tell("stop")
    for file in hooks.home.glob("hook/calls/*"):
        data = json.loads(file.read_text())
        file.write_text(json.dumps(data | {"since": data["since"] - MAX_SECONDS - 1}))
    (hooks.home / "hook/calls/torn").write_text('{"version": 1, "id')
    hooks.before("claude", "pwd")
    assert len(list(hooks.home.glob("hook/calls/*"))) == 1
    assert brief(hooks.records("tool_call"), "call_id", "error", "args") == [
        ("allowed", "cancelled", {"command": "ls"})
    ]


def test_secrets_reach_no_file_and_no_answer(hooks):
    secret = "ghp_" + "a1B2c3" * 6
    command = f"deploy --token {secret}"
    for agent in ("claude", "codex", "gemini"):
        assert secret not in json.dumps(hooks.send(agent, "before", command, env={"GITHUB_TOKEN": secret}))
    hooks.after("claude", command, tool_response=secret)
    assert hooks.tell("stop")["open_calls"] == 1
    assert not [
        file for file in hooks.home.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()
    ]


def test_the_gate_alone_answers_the_same(hooks):
    hooks.configure("eco-audit-chain: {enabled: false}\neco-memory-tree: {enabled: false}")
    assert [hooks.before(), hooks.after(), hooks.before("codex"), hooks.after("gemini")] == [
        "ask",
        None,
        "deny",
        None,
    ]
    assert sorted(path.name for path in hooks.home.iterdir()) == ["eco.yaml", "hook"]
