"""What the gate, the audit chain and the memory tree do for each other."""

import itertools
import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from eco_host import Approval, Decision, hookimpl

GATE, AUDIT, MEMORY = ALL = "eco-permission-gate", "eco-audit-chain", "eco-memory-tree"
EVERY_ORDER = [order for size in range(4) for order in itertools.permutations(ALL, size)]
RULES = [{"match": {"tools": "trade_*"}, "action": "deny", "reason": "No trading."}]


@pytest.fixture
def start(make_host, tmp_path):
    """A host with three tools: one that the gate allows, one that it asks about and one that it denies."""

    def start(plugins=ALL, approver=None, audit=None, **gate):
        config = {GATE: {"rules": RULES, **gate}, AUDIT: {"durability": "process", **(audit or {})}}
        host = make_host(plugins, config, approver, cwd=tmp_path)
        for name in ("get_price", "execute_code", "trade_stock"):
            host.tool(lambda **args: "ran", name=name)
        return host

    return start


@pytest.fixture
def chain(make_host):
    """The verified chain's records of one operation, oldest first, read by a host of its own."""

    def read(operation="tool_call"):
        audit = make_host([AUDIT]).ctx.get("ecoAudit")
        assert audit.verify()["ok"]
        return audit.query(operation=operation, limit=500)[::-1]

    return read


@pytest.fixture
def memories(make_host):
    return lambda: [hit.node for hit in make_host([MEMORY]).ctx.get("ecoMemory").search("denied", 100)]


@pytest.mark.parametrize("plugins", EVERY_ORDER, ids=lambda order: "+".join(order) or "none")
def test_every_subset_works_in_every_order_and_in_silence(start, chain, memories, plugins, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    host = start(plugins)
    results = [host.call(tool) for tool in ("get_price", "execute_code", "trade_stock")]
    host.close()
    decisions = [result.decision for result in results]
    if GATE in plugins:
        assert [(d.kind, d.level) for d in decisions] == [("allow", "L1"), ("deny", "L3"), ("deny", "L4")]
        assert [result.value for result in results] == ["ran", None, None]
    else:
        assert [result.value for result in results] == ["ran"] * 3
    recorded = [(record["decision"], record["level"], record["reason"]) for record in chain()]
    assert recorded == [(d.kind, d.level, d.reason) for d in decisions if AUDIT in plugins]
    assert len(memories()) == (2 if {GATE, MEMORY} <= {*plugins} else 0)
    assert (caplog.text, *capfd.readouterr()) == ("", "", "")


def test_the_gate_decides_the_same_alone(start):
    alone, linked = start([GATE]), start()
    for tool in ("get_price", "execute_code", "trade_stock"):
        assert alone.call(tool).decision == linked.call(tool).decision


@pytest.mark.parametrize("auto_record", [True, False])
@pytest.mark.parametrize("plugins", [ALL, ALL[::-1]], ids=["gate first", "gate last"])
@pytest.mark.parametrize(
    "options",
    [
        {"mode": "deny"},
        {"nonInteractive": True},
        {"approver": None},
        {"approver": lambda request: False},
        {"approver": lambda request: Approval.CANCELLED},
        {"approver": lambda request: 1 / 0},
    ],
    ids=["mode", "nonInteractive", "unanswerable", "rejected", "cancelled", "broken approver"],
)
def test_each_kind_of_denial_is_recorded_once_and_remembered(
    start, chain, memories, options, plugins, auto_record
):
    host = start(plugins, audit={"autoRecord": auto_record}, **options)
    assert host.call("get_price").ok
    reason = host.call("execute_code", {"code": "1"}).decision.reason
    *allowed, denial = chain()
    assert [record["decision"] for record in allowed] == ["allow"] * auto_record
    assert (denial["what"], denial["decision"], denial["level"]) == ("tool_call:execute_code", "deny", "L3")
    assert (denial["reason"], denial["args"]) == (reason, {"code": "1"})
    [node] = memories()
    assert node.content == f"[SECURITY] denied execute_code (L3): {reason}"
    assert (node.score, set(node.tags)) == (3, {"security", "denied", "execute_code"})


def test_an_approved_call_is_no_denial(start, chain, memories):
    assert start(approver=lambda request: True).call("execute_code").ok
    assert ([record["decision"] for record in chain()], memories()) == (["allow"], [])


def test_another_plugin_s_denial_is_recorded_with_the_gate_s_level(start, chain, memories):
    class Veto:
        @hookimpl
        def tools_pre_execute(self):
            return Decision.deny("closed today")

    start([*ALL, Veto], audit={"autoRecord": False}).call("get_price")
    assert [(record["level"], record["reason"]) for record in chain()] == [("L1", "closed today")]
    assert len(memories()) == 1


def test_an_ask_that_is_open_when_the_host_closes_is_a_denial(start, chain, memories):
    host = start(approver=lambda request: host.close() or True, audit={"autoRecord": False})
    assert host.call("execute_code").value is None
    assert ([record["decision"] for record in chain()], len(memories())) == (["deny"], 1)


def test_repeats_of_one_tool_and_rule_raise_a_count(start, chain, memories):
    host = start()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: host.call("trade_stock", {"shares": n}), range(20)))
    start().call("trade_stock")
    host.call("execute_code")
    assert sorted(node.count for node in memories()) == [1, 21]
    assert len({record["call_id"] for record in chain()}) == len(chain()) == 22


def test_a_remembered_reason_is_short_and_redacted(start, memories):
    rule = {"match": {"tools": "*"}, "action": "deny", "reason": "TOKEN=hunter2x\n" + "long " * 500}
    start(rules=[rule]).call("get_price")
    [node] = memories()
    assert len(node.content) < 300 and "hunter2x" not in node.content and "\n" not in node.content


def test_remembering_can_be_switched_off(start, chain, memories):
    start(recordDeniedToMemory=False).call("trade_stock")
    assert (len(chain()), memories()) == (1, [])


@pytest.mark.parametrize("plugin", ALL)
def test_a_plugin_can_come_and_go_between_calls(start, chain, memories, plugin, caplog):
    host = start([other for other in ALL if other != plugin])
    values = [host.call("trade_stock").value]
    for change in (host.load, host.unload, host.load):
        change(plugin)
        values.append(host.call("trade_stock").value)
    assert values == (["ran", None] * 2 if plugin == GATE else [None] * 4)
    assert len(chain()) == (2 if plugin == AUDIT else 4)
    assert [node.count for node in memories()] == [4 if plugin == AUDIT else 2]
    assert caplog.text == ""


def test_a_late_plugin_s_files_are_protected_too(start, tmp_path):
    host, write = start([GATE]), {"path": "notes.db", "content": ""}
    assert host.check("write_file", write).kind == "allow"
    host.load(MEMORY, {"storeFile": "notes.db"})
    assert host.check("write_file", write).kind == "deny"


@pytest.mark.parametrize(("broken", "folder"), [(AUDIT, "audit"), (MEMORY, "memory")])
def test_when_one_fails_the_denial_stands_and_the_other_has_it(
    start, chain, memories, eco_home, caplog, broken, folder
):
    host = start()
    eco_home.mkdir()
    (eco_home / folder).write_text("a file where the folder should be")
    result = host.call("trade_stock")
    assert result.error.code == "denied" and "No trading." in result.error.message
    assert f"could not record a denial in the {folder}" in caplog.text
    assert len(memories() if broken == AUDIT else chain()) == 1


def test_each_reload_is_recorded_with_the_digest_of_the_policy_in_force(make_host, chain, tmp_path):
    file = tmp_path / "eco.yaml"
    file.write_text("{}")
    host = make_host(config=file)
    host.ctx.get("ecoPolicy").reload()
    file.write_text(json.dumps({GATE: {"rules": RULES}}))
    assert host.call("eco_policy_reload").value["rules"] == 1
    file.write_text(f"{GATE}: {{mode: never}}")
    assert host.ctx.get("ecoPolicy").reload()["ok"] is False
    assert host.check("trade_stock").kind == "deny"
    same, changed, failed = chain("policy_reload")
    assert [record["ok"] for record in (same, changed, failed)] == [True, True, False]
    assert same["digest"] != changed["digest"] == failed["digest"]
    assert "eco.yaml:1" in failed["error"]


def test_a_reload_works_when_audit_is_absent_or_fails(start, caplog):
    host = start([GATE])
    assert host.ctx.get("ecoPolicy").reload()["ok"] and caplog.text == ""
    host.ctx.provide("ecoAudit", object())
    assert host.ctx.get("ecoPolicy").reload()["ok"] and "could not record policy_reload" in caplog.text


def test_check_creates_and_changes_no_file(start, cli, eco_home):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in eco_home.parent.rglob("*")}

    for _ in ("an empty home", "a used one"):
        before = files()
        with start() as host:
            assert [host.check(tool).kind for tool in ("execute_code", "trade_stock")] == ["ask", "deny"]
        assert cli("check", "shell", "command=./x").returncode == 1
        assert files() == before
        with start() as host:
            host.call("trade_stock")


def test_state_is_private_to_the_user(start, eco_home):
    start().call("trade_stock")
    assert [path for path in [eco_home, *eco_home.rglob("*")] if path.stat().st_mode & 0o077] == []
