"""A client's line that servers could read in more than one way never reaches one."""

import io
import json
import logging

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eco_host import Decision, Host, hookimpl

CALL = b'{"jsonrpc":"2.0","id":1,"method":"tools/call","params":%s}'
RM = CALL % b'{"name":"rm"}'
PING = b'{"jsonrpc":"2.0","id":1,"method":"ping",%s}'

#: A line, the id that its refusal carries, and the cause.
REFUSED = {
    "text": (b"hello", None, "not JSON"),
    "cut short": (RM[:-3], 1, "not JSON"),
    "two messages": (PING % b'"a":{}' + RM, 1, "not JSON"),
    "comment": (CALL % b'/**/{"name":"rm"}', 1, "not JSON"),
    "NaN": (CALL % b'{"name":"add","arguments":{"n":NaN}}', 1, "not a finite number"),
    "overflow": (CALL % b'{"name":"add","arguments":{"n":1e999}}', 1, "not a finite number"),
    "huge integer": (CALL % b'{"name":"add","arguments":{"n":%s}}' % (b"9" * 5000), 1, "not JSON"),
    "Latin-1": (CALL % b'{"name":"r\xe9m"}', 1, "UTF-8"),
    "UTF-16": (RM.decode().encode("utf-16-le"), None, "not JSON"),
    "BOM": (b"\xef\xbb\xbf" + RM, None, "not JSON"),
    "batch": (b"[%s]" % RM, None, "batches"),
    "number": (b"1", None, "JSON object"),
    "repeated method": (PING % b'"method":"tools/call","params":{"name":"rm"}', 1, "'method' is repeated"),
    "repeated by escape": (CALL % b'{"name":"add","n\\u0061me":"rm"}', 1, "'name' is repeated"),
    "repeated id": (PING % b'"id":2', None, "'id' is repeated"),
    "repeated argument": (CALL % b'{"name":"add","arguments":{"a":[{"p":1,"p":2}]}}', 1, "'p' is repeated"),
    "Method": (PING % b'"Method":"tools/call"', 1, "could be read as 'method'"),
    "long s": (PING % '"paramſ":{}'.encode(), 1, "could be read as 'params'"),
    "dotless i": (PING % '"ıd":2'.encode(), 1, "could be read as 'id'"),
    "NUL in a key": (PING % b'"method\\u0000":"tools/call"', 1, "could be read as 'method'"),
    "Arguments": (CALL % b'{"name":"add","Arguments":{"a":1}}', 1, "could be read as 'arguments'"),
    "twins": (CALL % b'{"name":"add","arguments":{"e":[{"path":"a","PATH":"b"}]}}', 1, "read as one"),
    "Kelvin twins": (CALL % '{"name":"add","arguments":{"key":1,"\u212aey":2}}'.encode(), 1, "read as one"),
    "Tools/Call": (RM.replace(b"tools/call", b"Tools/Call"), 1, "could be read as 'tools/call'"),
    "padded method": (RM.replace(b"tools/call", b"tools/call "), 1, "could be read as 'tools/call'"),
    "NUL in the method": (RM.replace(b"tools/call", b"tools/call\\u0000"), 1, "printable"),
    "method in a list": (RM.replace(b'"tools/call"', b'["tools/call"]'), None, "printable"),
    "CR": (PING % b'"x":\r%s\r' % RM, 1, "carriage return"),
    "call as a notification": (RM.replace(b'"id":1,', b""), None, "needs an id"),
    "null id": (RM.replace(b":1,", b":null,"), None, "needs an id"),
    "true id": (RM.replace(b":1,", b":true,"), None, "text or an integer"),
    "float id": (RM.replace(b":1,", b":1.5,"), None, "text or an integer"),
    "surrogate id": (RM.replace(b":1,", b':"\\ud800",'), None, "text or an integer"),
    "call and reply": (RM[:-1] + b',"result":{}}', 1, "exactly one"),
    "params by position": (CALL % b'["rm",{}]', 1, "name of a tool"),
    "name in a list": (CALL % b'{"name":["rm"]}', 1, "name of a tool"),
    "version": (RM.replace(b"2.0", b"1.0"), 1, "2.0"),
    "deep": (CALL % b'{"name":"add","_meta":%s}' % (b"[" * 200 + b"]" * 200), 1, "nested"),
    "very deep": (PING % b'"params":%s' % (b"[" * 10**5 + b"]" * 10**5), 1, "nested"),
    "id last": (b'{"method":"ping","params":{"id":9,"id":9},"jsonrpc":"2.0","id":"z"}', "z", "repeated"),
    "a reply": (b'{"jsonrpc":"2.0","id":1,"result":{"a":1,"a":2}}', None, "repeated"),
}


@pytest.mark.parametrize(("line", "id", "cause"), REFUSED.values(), ids=REFUSED)
def test_an_ambiguous_line_is_refused_with_its_cause(make_host, make_wire, line, id, cause):
    wire = make_wire(make_host([]))
    wire.write(line)
    refusal = wire.to_client()
    assert refusal["id"] == id
    assert cause in refusal["error"]["message"]
    assert not wire.server


@pytest.mark.parametrize(
    "args", [{"env": {"http_proxy": "p", "HTTP_PROXY": "p"}}, {"Name": 1, "ID": 2, "method": "a\rb"}, {"": 1}]
)
def test_arguments_with_one_reading_pass(wire, args):
    wire.call(1, "add", args)
    assert wire.to_server()["params"]["arguments"] == args


@pytest.mark.parametrize("line", [b"", b"\r", b"  "])
def test_a_blank_line_is_skipped(wire, line):
    wire.write(line)
    assert wire.client == wire.server == []


# The fuzz. Whatever is forwarded is read again as each kind of server would, and must hold only judged calls.


SPELLINGS = [str, str.upper, str.title, lambda word: word.replace("s", "ſ"), "{}\0x".format]
RIVALS = {
    "id": ["1", '"1"', "1.0", "null"],
    "method": ['"tools/call"', '"Tools/Call"', '"tools/call\\u0000"', '"ping"'],
    "params": ['{"name":"rm"}'],
    "name": ['"rm"'],
    "arguments": ['{"paths":"/"}', "null"],
    "paths": ['"/"', '"a"', '"\u2028"'],
    "extra": [RM.decode(), f"\r{RM.decode()}\r"],
}


def twisted(random):
    """A good request, into which a rival may come for any member: before, after or in place of it."""

    def render(**members):
        pairs = list(members.items())
        if random.random() < 0.25:
            key = random.choice(sorted({*members, "extra"} & {*RIVALS}))
            if random.random() < 0.3:
                pairs = [pair for pair in pairs if pair[0] != key]
            pairs.append((random.choice(SPELLINGS)(key), random.choice(RIVALS[key])))
        random.shuffle(pairs)
        escaped = random.random() < 0.5
        return (
            "{" + ",".join(f"{json.dumps(key, ensure_ascii=escaped)}:{value}" for key, value in pairs) + "}"
        )

    params = render(name=random.choice(['"add"'] * 3 + ['"rm"']), arguments=render(paths='"a"'))
    method = random.choice(['"tools/call"'] * 8 + RIVALS["method"])
    line = render(jsonrpc='"2.0"', id=str(random.randrange(40)), method=method, params=params).encode()
    at = random.randrange(len(line))
    damaged = line[:at] + random.randbytes(random.randrange(3)) + line[at + random.randrange(4) :]
    return random.choice([line] * 8 + [damaged, damaged, b"[%s]" % line, line + b"\r"])


def readings(line):
    """Each message that some server finds in a line."""
    text = line.decode(errors="replace")
    for piece in {text, *io.StringIO(text, newline=None), *text.splitlines()}:
        for fold in (str, str.casefold, lambda key: key.partition("\0")[0]):
            for order in (list, reversed):
                try:
                    found = json.loads(
                        piece, object_pairs_hook=lambda pairs, f=fold, o=order: {f(k): v for k, v in o(pairs)}
                    )
                except ValueError:
                    continue
                for message in found if isinstance(found, list) else [found]:
                    if isinstance(message, dict):
                        yield fold, message


class Witness:
    name = "witness"

    def __init__(self):
        self.cleared = []

    @hookimpl
    def tools_pre_execute(self, ctx, call):
        return Decision.deny() if call.tool.endswith("rm") else None

    @hookimpl
    def tools_dispatch(self, ctx, call, decision):
        self.cleared.append(call)


def test_no_line_crashes_the_relay_or_reaches_the_server_unjudged(make_wire, caplog):
    caplog.set_level(logging.ERROR, "eco_host")
    seen = {"calls": 0, "refusals": 0}

    @settings(max_examples=200)
    @given(st.randoms(use_true_random=True), st.lists(st.binary(max_size=30)))
    def converse(random, noise):
        conversation = [line.replace(b"\n", b"") for line in [*(twisted(random) for _ in range(50)), *noise]]
        with Host([witness := Witness()]) as host:
            wire, ids = make_wire(host), []
            for line in conversation:
                for kept in (wire.client, wire.server, witness.cleared):
                    kept.clear()
                wire.write(line)
                assert len(wire.client) + len(wire.server) == bool(line.strip())
                seen["refusals"] += any("error" in json.loads(reply) for reply in wire.client)
                if not wire.server:
                    continue
                assert wire.server == [line]
                if "method" in (sent := json.loads(line)) and sent.get("id") is not None:
                    ids.append(str(sent["id"]))
                for fold, message in readings(line):
                    if fold(str(message.get("method"))) == "tools/call":
                        [call] = witness.cleared
                        assert message["id"] is not None
                        assert call.tool == f"mcp__s__{message['params']['name']}"
                        run = message["params"].get("arguments") or {}
                        assert run.keys() == set(map(fold, call.args))
                        assert all(
                            run[fold(key)] == value for key, value in call.args.items() if type(value) is str
                        )
                seen["calls"] += len(witness.cleared)
            assert len(set(ids)) == len(ids)

    converse()
    assert min(seen.values()) > 500, seen
