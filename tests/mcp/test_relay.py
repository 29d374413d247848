"""What the proxy does with calls and replies, line by line."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from eco_host import Decision, hookimpl

DONE = {"content": [{"type": "text", "text": "done"}]}


def text(reply):
    return reply["result"]["content"][0]["text"]


@pytest.mark.parametrize(
    "line",
    [
        b'{"jsonrpc":"2.0","id":1,"method":"vendor/unknown","params":{"_meta":{"k":1.10},"a":1,"A":2}}',
        b' { "method" : "notifications/progress", "jsonrpc":"2.0", "params": [1e2, 123456789012345678901] }',
        b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"unknown"}}',
        b'{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}\r',
        '{"jsonrpc":"2.0","id":0,"result":{"content":{"text":"排污\u2028\\ud83d"}},"extra":1}'.encode(),
        b'{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}',
    ],
)
def test_other_messages_pass_byte_for_byte_both_ways(wire, line):
    wire.write(line)
    wire.relay.from_server(line)
    assert wire.server == wire.client == [line]


@pytest.mark.parametrize("line", [b"Server listening", b"[1, 2]", b"\xff{", b'{"id": [], "result": 1}'])
def test_a_servers_noise_passes_as_it_is(wire, line):
    wire.relay.from_server(line)
    assert wire.client == [line]


def test_an_allowed_call_and_its_reply_pass_byte_for_byte_and_are_recorded_once(wire, recorded):
    wire.open("legacy")
    call = b'{"id":7, "jsonrpc":"2.0","method":"tools/call","params":{"name":"add","arguments":{"n":1.50},'
    call += b'"_meta":{"progressToken":7}}}'
    reply = b'{"result":{"content":[],"structuredContent":{"n":1e2,"x":NaN},"_meta":{"a":1}}, "id":7}'
    wire.write(call)
    wire.relay.from_server(reply)
    assert (wire.server, wire.client) == ([call], [reply])
    [record] = recorded()
    assert (record["what"], record["who"], record["args"]) == (
        "tool_call:mcp__s__add",
        "mcp:tester",
        {"n": 1.5},
    )
    assert "structuredContent" in record["result"]
    assert not wire.relay.busy


def test_a_denial_is_a_tool_error_with_the_reason(wire, era, recorded):
    wire.open(era).call(1, "rm", {"what": "all"})
    reply = wire.to_client()
    assert (reply["id"], reply["result"]["isError"]) == (1, True)
    assert "Use the trash." in text(reply)
    assert reply["result"].get("resultType") == (None if era == "legacy" else "complete")
    assert not wire.server
    assert [record["decision"] for record in recorded()] == ["deny"]


def test_the_denial_of_a_task_is_a_protocol_error_with_the_reason(wire):
    wire.open("legacy").call(1, "rm", task={"ttl": 1000})
    assert "Use the trash." in wire.to_client()["error"]["message"]


def test_a_relative_path_is_judged_from_the_folder_that_the_server_runs_in(
    make_host, make_wire, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rule = {"match": {"paths": [f"{tmp_path}/private/*"]}, "action": "deny"}
    gate = {"mode": "auto", "workspace": "/elsewhere", "rules": [rule]}
    wire = make_wire(make_host(["eco-permission-gate"], {"eco-permission-gate": gate}))
    wire.call(1, "read", {"path": "private/notes"})
    assert wire.to_client()["result"]["isError"]


@pytest.mark.parametrize(
    ("name", "args", "cause"),
    [
        ("add", [1], "must be a JSON object"),
        ("add", {"text": "\ud800"}, "lone surrogate"),
        ("add", {"deep": json.loads("[" * 70 + "]" * 70)}, "over 64 levels"),
        ("add", {"text": "x" * (16 * 2**20 + 1)}, "over 16 MiB"),
        ("a\nb", {}, "printable"),
    ],
    ids=["list", "surrogate", "deep", "large", "name"],
)
def test_a_call_that_the_host_cannot_take_is_a_tool_error(wire, name, args, cause):
    wire.call(1, name, args)
    assert cause in text(wire.to_client())
    assert not wire.server


@pytest.mark.parametrize(
    "outcome",
    [
        {"result": {"content": [{"type": "text", "text": "no such branch"}], "isError": True}},
        {"result": {"content": [], "structuredContent": {"why": "no such branch"}, "isError": True}},
        {"error": {"code": -32602, "message": "bad", "data": "no such branch"}},
    ],
)
def test_a_servers_error_passes_and_is_recorded_as_a_failure(wire, recorded, outcome):
    wire.call(1, "add")
    wire.relay.from_server(line := json.dumps({"jsonrpc": "2.0", "id": 1} | outcome).encode())
    assert wire.client == [line]
    [record] = recorded()
    assert record["error"] == "tool_failed"
    assert "no such branch" in record["result"]


def test_replies_in_any_order_reach_their_own_calls(wire, recorded):
    for id in (1, "two", 3):
        wire.call(id, "add", {"id": id})
    for id in ("3", 1.0, "two"):  # some servers turn an id into text or a float
        wire.reply(id, {"for": id})
    assert [(each["args"]["id"], each["result"]) for each in recorded()] == [
        (3, '{"for":"3"}'),
        (1, '{"for":1.0}'),
        ("two", '{"for":"two"}'),
    ]


def test_a_servers_request_with_the_id_of_a_call_is_not_its_reply(wire, recorded):
    wire.call(1, "add")
    wire.relay.from_server(b'{"jsonrpc":"2.0","id":1,"method":"sampling/createMessage","params":{}}')
    wire.send(id=1, result={"model": "m"})
    assert json.loads(wire.server[-1])["result"] == {"model": "m"}
    assert wire.to_client()["method"] == "sampling/createMessage"
    assert not recorded()


def test_a_cancellation_reaches_the_server_and_a_late_reply_is_dropped(wire, recorded):
    wire.call(1, "add")
    wire.send(method="notifications/cancelled", params={"requestId": 1})
    assert json.loads(wire.server[-1])["method"] == "notifications/cancelled"
    wire.call(1, "add")  # the late reply could pass for this one's
    assert wire.to_client()["id"] is None
    wire.reply(1, DONE)
    assert not wire.client
    assert [record["error"] for record in recorded()] == ["cancelled"]


@pytest.mark.parametrize(
    ("first", "second"), [("tools/call", "ping"), ("ping", "tools/call"), ("ping", "ping")]
)
@pytest.mark.parametrize("again", [5, "5"])
def test_the_id_of_an_open_request_is_refused_until_it_is_answered(wire, first, second, again):
    wire.send(id=5, method=first, params={"name": "add"})
    wire.send(id=again, method=second, params={"name": "add"})
    refusal = wire.to_client()
    assert (refusal["id"], refusal["error"]["code"]) == (None, -32600)
    assert wire.to_server()["method"] == first
    wire.reply(5, DONE)
    wire.send(id=again, method=second, params={"name": "add"})
    assert wire.to_server()["method"] == second


def test_a_late_reply_to_another_request_cannot_pass_for_a_calls(wire):
    wire.send(id=1, method="ping")
    wire.send(method="notifications/cancelled", params={"requestId": 1})
    wire.call(1, "add")
    assert "still open" in wire.to_client()["error"]["message"]
    wire.reply(1, {})
    assert wire.to_client()["result"] == {}


@pytest.mark.parametrize("depth", [None, 130, 900, 10**5])
def test_a_reply_that_cannot_be_read_fails_its_call(wire, recorded, depth):
    result = b'{"a":%s}}' % (b"[" * depth + b"]" * depth) if depth else b'{"content":[{"text":"cut sh'
    wire.call(1, "add")
    wire.relay.from_server(b'{"jsonrpc":"2.0","id":1,"result":' + result)
    assert "not JSON of at most 128 levels" in wire.to_client()["error"]["message"]
    assert [record["error"] for record in recorded()] == ["tool_failed"]


def in_place(result):
    result.value["content"][0]["text"] = "edited"


def raises(result):
    raise RuntimeError("broken")


@pytest.mark.parametrize(
    ("review", "expected", "is_error"),
    [
        (lambda result: Decision.deny("It holds a secret."), "blocked: It holds a secret.", True),
        (lambda result: replace(result, value="replaced"), "replaced", False),
        (lambda result: replace(result, value={"n": 1}), '{"n":1}', False),
        (lambda result: replace(result, value={"content": [{"type": "text", "text": "own"}]}), "own", False),
        (lambda result: replace(result, value=[Path("a")]), '["a"]', False),
        (in_place, "edited", False),
        (raises, "blocked: reviewer failed in tools_post_execute: RuntimeError: broken", True),
    ],
)
def test_a_plugin_can_block_or_replace_a_reply(make_host, make_wire, era, review, expected, is_error):
    class Reviewer:
        name = "reviewer"

        @hookimpl
        def tools_post_execute(self, ctx, call, result):
            return review(result)

    wire = make_wire(make_host([Reviewer()])).open(era)
    wire.call(1, "add")
    wire.reply(1, DONE)
    reply = wire.to_client()
    assert (text(reply), reply["result"].get("isError", False)) == (expected, is_error)
    assert reply["result"].get("resultType") == (None if era == "legacy" else "complete")


def test_when_the_server_ends_every_open_request_gets_an_error(wire, recorded):
    wire.open("legacy", elicitation={})
    wire.call(1, "add")
    wire.send(id=2, method="tools/list")
    wire.call(3, "ask_first")
    question = wire.to_client()
    wire.relay.server_ended("exited with status 1")
    messages = [json.loads(line) for line in wire.client]
    assert [each["id"] for each in messages if "exited with status 1" in str(each.get("error"))] == [1, 2, 3]
    assert [each["params"] for each in messages if "method" in each] == [{"requestId": question["id"]}]
    assert [record["error"] for record in recorded()] == ["tool_failed", "cancelled"]


def test_a_secret_that_a_servers_error_repeats_is_masked(wire):
    wire.call(1, "login", {"password": "correct-horse-battery"})
    wire.reply(1, {"content": [{"type": "text", "text": "correct-horse-battery is wrong"}], "isError": True})
    assert text(wire.to_client()) == "tool_failed: [REDACTED] is wrong"
