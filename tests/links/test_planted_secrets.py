"""A secret in a call's arguments, result or error reaches no file, log line, export or report."""

import logging

import pytest

from eco_host import hookimpl

SECRET = "Zq8xWm3Kd7Lp0Vb5Nc2R"
SHAPES = [
    f"sk-proj-{SECRET}",
    f"ghp_{SECRET}{SECRET}",
    f"Authorization: Bearer {SECRET}",
    f"-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----",
    f"postgres://app:{SECRET}@db/app",
    f"TOKEN={SECRET}",
    f"--password {SECRET}",
    f'{{"api_key": "{SECRET}"}}',
]


class Careless:
    @hookimpl
    def tools_result(self, call):
        raise ValueError(f"could not handle {list(call.args.values())}")


@pytest.fixture
def host(make_host, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    rule = {"match": {"params": {"command": "deploy*"}}, "action": "deny"}
    config = {"eco-permission-gate": {"rules": [rule]}, "eco-audit-chain": {"durability": "process"}}
    host = make_host(config=config, cwd=tmp_path)
    host.load(Careless)

    @host.tool(level="L1")
    def returns(**args):
        return list(args.values())

    @host.tool(level="L1")
    def fails(**args):
        raise ValueError(f"refused {list(args.values())}")

    host.tool(lambda command: None, name="shell")
    host.tool(lambda path, content="": None, name="write_file")
    return host


@pytest.fixture
def leaks(host, eco_home, caplog):
    """The places that hold the secret, or a recognisable piece of it in any letter case."""

    def find():
        audit = host.ctx.get("ecoAudit")
        assert audit.verify()["ok"] and audit.query()
        texts = {name: "".join(audit.export(name)) for name in ("jsonl", "csv")}
        texts |= {"report": audit.report(), "log": caplog.text}
        assert all(texts.values())
        texts |= {path: path.read_text("latin-1") for path in eco_home.rglob("*") if path.is_file()}
        pieces = SECRET[:8].lower(), SECRET[-8:].lower()
        return [place for place, text in texts.items() if any(piece in text.lower() for piece in pieces)]

    return find


@pytest.mark.parametrize("shape", SHAPES)
def test_a_secret_with_a_shape(host, leaks, shape):
    assert host.call("returns", {"text": shape}).value == [shape]
    assert host.call("fails", {"text": shape}).error.code == "tool_failed"
    word = shape if shape[0] in "T-" and "\n" not in shape else f"'{shape}'"
    for command in (
        f"deploy {word}",
        f"./run {word}",
        f"ls; env {word} ./run",
        f"echo $(./run {word}",
        f"ls {word}",
    ):
        host.call("shell", {"command": command})
    host.call("write_file", {"path": f"/etc/{shape}", "content": shape})
    host.call(shape, {shape: 1})
    host.call("shell", {"command": "ls", shape: 1}, who=shape)
    assert host.ctx.get("ecoMemory").search("denied")
    assert leaks() == []


@pytest.mark.parametrize("filler", [990, 4080, 8180, 65520])
def test_a_secret_where_a_long_text_is_cut(host, leaks, filler):
    host.call("returns", {"text": f"{'x' * filler} https://app:{SECRET}@db {'x' * filler}"})
    assert leaks() == []


@pytest.mark.parametrize("tool", ["fails", "shell", "unknown", "returns"])
def test_a_secret_that_is_known_only_by_its_key(host, leaks, tool):
    host.call(tool, {"password": SECRET})
    assert leaks() == []


def test_what_a_user_stores_is_kept_as_it_is(host):
    memory = host.ctx.get("ecoMemory")
    assert memory.get(memory.add(f"TOKEN={SECRET}").id).content == f"TOKEN={SECRET}"
