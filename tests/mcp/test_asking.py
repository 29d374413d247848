"""An ask through the proxy, in both eras."""

import json

import pytest

from eco_host.adapters.mcp import asking

MODERN = "2026-07-28"
ARGS = {"branch": "main", "force": 1}
DONE = {"resultType": "complete", "content": []}


def retry(wire, id, asked, args=ARGS, action="accept", name="ask_push"):
    responses = {key: {"action": action} for key in asked["inputRequests"]}
    wire.call(id, name, args, requestState=asked["requestState"], inputResponses=responses)


def answer(wire, action):
    """Answer the one question that the client has, and return the id of the request that goes on."""
    message = wire.to_client()
    if "method" in message:
        wire.send(id=message["id"], result={"action": action})
        return 1
    retry(wire, 2, message["result"], action=action)
    return 2


@pytest.fixture
def asked(wire):
    wire.open(MODERN, elicitation={}).call(1, "ask_push", ARGS)
    return wire.to_client()["result"]


def test_an_accepted_call_runs_as_it_was_made_and_is_recorded_once(wire, era, recorded):
    wire.open(era, elicitation={"form": {}}).call(1, "ask_push", ARGS)
    assert not wire.server
    id = answer(wire, "accept")
    request = wire.to_server()
    assert request["id"] == id
    assert request["params"] == {"name": "ask_push", "arguments": ARGS} | (
        {"_meta": wire.meta} if wire.meta else {}
    )
    wire.reply(id, DONE)
    assert wire.to_client()["result"] == DONE
    assert [(each["approval"], each["decided_by"]) for each in recorded()] == [("allowed-once", "person")]


@pytest.mark.parametrize(
    ("action", "approval"),
    [("decline", "rejected"), ("cancel", "cancelled"), ("ACCEPT", "unavailable"), (True, "unavailable")],
)
def test_any_other_answer_denies(wire, era, recorded, action, approval):
    wire.open(era, elicitation={}).call(1, "ask_push", ARGS)
    id = answer(wire, action)
    reply = wire.to_client()
    assert (reply["id"], reply["result"]["isError"]) == (id, True)
    assert not wire.server
    assert [(each["decision"], each["approval"]) for each in recorded()] == [("deny", approval)]


@pytest.mark.parametrize("capabilities", [{}, {"elicitation": {"url": {}}}, {"elicitation": None}])
def test_a_client_that_cannot_elicit_gets_a_denial_that_says_how_to_grant(wire, era, host, capabilities):
    wire.open(era, **capabilities).call(1, "ask_push", ARGS)
    text = wire.to_client()["result"]["content"][0]["text"]
    assert "It matters." in text
    assert text.endswith("eco-host grant add mcp__s__ask_push")
    assert not wire.server
    host.ctx.get("ecoPolicy").add_grant("mcp__s__ask_push")
    wire.call(2, "ask_push", ARGS)
    assert wire.to_server()["id"] == 2


def test_the_question_shows_the_whole_call_with_control_characters_visible(wire, era):
    wire.open(era, elicitation={}).call(1, "ask_push", {"text": "a" * 50_000 + "END\x1b\u202e"})
    message = wire.to_client()
    [question] = [message] if era == "legacy" else message["result"]["inputRequests"].values()
    assert question["method"] == "elicitation/create"
    for part in ("mcp__s__ask_push", "a" * 50_000 + r"END\u001b\u202e", "It matters."):
        assert part in question["params"]["message"]


def test_an_open_question_holds_up_no_other_call(wire, era):
    wire.open(era, elicitation={}).call(1, "ask_push", ARGS)
    wire.call(9, "add")
    assert wire.to_server()["id"] == 9
    id = answer(wire, "accept")
    assert wire.to_server()["id"] == id


def test_an_answer_counts_once_and_never_reaches_the_server(wire):
    wire.open("legacy", elicitation={}).call(1, "ask_push", ARGS)
    question = wire.to_client()
    for _ in range(2):
        wire.send(id=question["id"], result={"action": "accept"})
    assert wire.to_server()["method"] == "tools/call"


def test_an_error_for_an_answer_denies(wire):
    wire.open("legacy", elicitation={}).call(1, "ask_push", ARGS)
    wire.send(id=wire.to_client()["id"], error={"code": -32601, "message": "no"})
    assert wire.to_client()["result"]["isError"]


def test_an_answer_that_is_refused_denies_and_leaves_no_call_waiting(wire, recorded):
    wire.open("legacy", elicitation={}).call(1, "ask_push", ARGS)
    id = wire.to_client()["id"].encode()
    wire.write(b'{"jsonrpc":"2.0","id":"%s","result":{"action":"decline","action":"accept"}}' % id)
    refusal, reply = map(json.loads, wire.client)
    assert (refusal["id"], reply["id"], reply["result"]["isError"]) == (None, 1, True)
    assert not (wire.server or wire.relay.busy)
    assert [each["decision"] for each in recorded()] == ["deny"]


def test_the_server_cannot_answer_the_question_or_the_call(wire):
    wire.open("legacy", elicitation={}).call(1, "ask_push", ARGS)
    question = wire.to_client()
    wire.reply(1, DONE)
    assert not wire.client
    wire.reply(question["id"], {"action": "accept"})
    assert not wire.server


def test_cancelling_a_call_withdraws_its_question(wire, recorded):
    wire.open("legacy", elicitation={}).call(1, "ask_push", ARGS)
    question = wire.to_client()
    wire.send(method="notifications/cancelled", params={"requestId": 1})
    assert wire.to_client()["params"] == {"requestId": question["id"]}
    wire.send(id=question["id"], result={"action": "accept"})
    assert not wire.server
    assert [each["approval"] for each in recorded()] == ["cancelled"]


def test_a_question_that_is_open_when_the_client_leaves_is_recorded(wire, era, recorded):
    wire.open(era, elicitation={}).call(1, "ask_push", ARGS)
    wire.relay.client_ended()
    assert not wire.relay.busy
    assert [each["approval"] for each in recorded()] == ["cancelled"]


def test_the_client_holds_only_a_nonce(wire, asked):
    wire.call(2, "ask_push", ARGS)
    assert asked["resultType"] == "input_required"
    assert asked["requestState"] != wire.to_client()["result"]["requestState"]
    assert len(asked["requestState"]) < 60


def test_a_nonce_is_good_once(wire, asked):
    retry(wire, 2, asked, dict(reversed(ARGS.items())))
    retry(wire, 3, asked)
    assert wire.to_server()["id"] == 2
    assert wire.to_client()["result"]["resultType"] == "input_required"


@pytest.mark.parametrize(
    "change",
    [
        {"args": ARGS | {"branch": "prod"}},
        {"args": ARGS | {"force": True}},
        {"args": {}},
        {"name": "ask_wipe"},
    ],
)
def test_a_nonce_is_good_only_for_exactly_that_call(wire, asked, change):
    retry(wire, 2, asked, **change)
    assert wire.to_client()["result"]["resultType"] == "input_required"
    retry(wire, 3, asked)  # and the attempt has spent it
    assert wire.to_client()["result"]["resultType"] == "input_required"
    assert not wire.server


@pytest.mark.parametrize("state", [None, "", "made-up", f"{asking.KEY}-made-up", ["list"], {"a": 1}])
def test_an_answer_without_the_nonce_approves_nothing(wire, asked, state):
    retry(wire, 2, asked | {"requestState": state})
    assert wire.to_client()["result"]["resultType"] == "input_required"
    assert not wire.server


def test_a_retry_without_an_answer_is_asked_again_as_the_same_call(wire, asked, recorded):
    wire.call(2, "ask_push", ARGS, requestState=asked["requestState"])
    retry(wire, 3, wire.to_client()["result"])
    wire.reply(3, DONE)
    assert [each["approval"] for each in recorded()] == ["allowed-once"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_PAUSE_SECONDS", -1), ("MAX_PAUSED", 0)])
def test_a_question_past_a_limit_is_recorded_and_asked_anew(wire, recorded, monkeypatch, limit, value):
    monkeypatch.setattr(asking, limit, value)
    wire.open(MODERN, elicitation={}).call(1, "ask_push", ARGS)
    asked = wire.to_client()["result"]
    monkeypatch.setattr(asking, limit, 1000)
    retry(wire, 2, asked)
    retry(wire, 3, wire.to_client()["result"])
    assert wire.to_server()["id"] == 3
    assert [each["approval"] for each in recorded()] == ["cancelled"]


@pytest.mark.parametrize("state", [{"requestState": "the server's"}, {}])
def test_a_servers_own_rounds_are_one_call_with_one_approval(wire, asked, recorded, state):
    retry(wire, 2, asked)
    wire.server.clear()
    requests = {"roots": {"method": "roots/list"}}
    wire.reply(2, {"resultType": "input_required", "inputRequests": requests} | state)
    second = wire.to_client()["result"]
    assert second["inputRequests"] == requests
    retry(wire, 3, second)
    assert wire.to_server()["params"] == state | {
        "name": "ask_push",
        "arguments": ARGS,
        "_meta": wire.meta,
        "inputResponses": {"roots": {"action": "accept"}},
    }
    wire.reply(3, DONE)
    assert [each["approval"] for each in recorded()] == ["allowed-once"]
    retry(wire, 4, second)
    assert asking.KEY in json.loads(wire.client[-1])["result"]["inputRequests"]
    assert not wire.server


def test_state_that_is_not_ours_survives_our_question(wire):
    theirs = {"requestState": "the server's", "inputResponses": {"name": {"action": "accept"}}}
    wire.open(MODERN, elicitation={}).call(1, "ask_push", ARGS, **theirs)
    answer(wire, "accept")
    assert theirs.items() <= wire.to_server()["params"].items()
