import json
import logging
import re
import stat
import subprocess
import sys
import time

import pytest
from cryptography.hazmat.primitives import hashes
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eco_audit_chain import AuditError
from eco_host import ConfigError, Decision, hookimpl

SECRET = "ghp_" + "a1B2c3D4e5" * 4


class Policy:
    """Decides by the tool's name, and reports denials as the gate does."""

    @hookimpl
    def tools_pre_execute(self, call):
        return {
            "read": Decision("allow", "reads", "L1", "level"),
            "save": Decision("allow", "writes", "L2", "level"),
            "shell": Decision("allow", "listed", "L3", "rule", "rules[0]"),
            "pay": Decision("ask", "costs money", "L4", "level"),
            "wipe": Decision("deny", "never", "L4", "rule", "rules[1]"),
        }.get(call.tool)

    @hookimpl
    def tools_result(self, ctx, call, result):
        if (decision := result.decision) and decision.kind == "deny":
            ctx.get("ecoAudit").record_denied(call.tool, decision.level, decision.reason, call=call)


@pytest.fixture
def build(make_host):
    def build(plugins=None, approver=None, **settings):
        host = make_host(plugins or ["eco-audit-chain", Policy()], {"eco-audit-chain": settings}, approver)
        ran = []

        def tool(**args):
            ran.append(args)
            time.sleep(args.get("sleep", 0))
            if "fail" in args:
                raise ValueError(args["fail"])
            return args.get("give")

        for name in ("read", "save", "shell", "pay", "wipe", "odd"):
            host.tool(tool, name=name)
        return host, host.ctx.get("ecoAudit"), ran

    return build


def test_a_call_is_recorded_as_it_happened(build, on_disk):
    host, audit, _ = build()
    args = {"sleep": 0.02, "give": {"lines": 3}}
    result = host.call("shell", args, who="ann", id="c1")
    start, end = on_disk(audit)
    shared = {"who": "ann", "what": "tool_call:shell", "level": "L3", "decision": "allow", "reason": "listed"}
    shared |= {"decided_by": "rule", "rule": "rules[0]", "call_id": "c1", "args": args}
    assert start.items() >= {**shared, "operation": "tool_start"}.items()
    assert end.items() >= {**shared, "operation": "tool_call", "result": '{"lines":3}'}.items()
    assert end["cost"] == f"{result.duration * 1000:.0f}ms" != "0ms"
    assert end["when"] < end["timestamp"]


@pytest.mark.parametrize(
    ("tool", "starts"), [("read", 0), ("save", 0), ("shell", 1), ("odd", 1), ("wipe", 0)]
)
def test_only_a_risky_call_that_will_run_gets_a_start(build, on_disk, tool, starts):
    host, audit, _ = build()
    host.call(tool)
    assert [r["operation"] for r in on_disk(audit)] == ["tool_start"] * starts + ["tool_call"]


@pytest.mark.parametrize("auto", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_a_denial_is_recorded_once_and_in_full(build, on_disk, order, auto):
    host, audit, _ = build(["eco-audit-chain", Policy()][::order], lambda request: False, autoRecord=auto)
    host.call("pay", {"sum": 5})
    [record] = on_disk(audit)
    expected = {"decision": "deny", "level": "L4", "decided_by": "person", "approval": "rejected"}
    assert (
        record.items() >= {**expected, "args": {"sum": 5}, "result": "DENIED: rejected: costs money"}.items()
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_call_stopped_at_dispatch_has_no_start(build, on_disk, order):
    class Spent:
        @hookimpl
        def tools_dispatch(self):
            raise RuntimeError("spent")

    host, audit, _ = build(["eco-audit-chain", Spent()][::order])
    host.call("shell")
    assert [(r["operation"], r["decision"]) for r in on_disk(audit)] == [("tool_call", "deny")]


def test_failed_and_refused_calls_keep_their_error(build, on_disk):
    host, audit, _ = build()
    host.call("read", {"fail": "no such row"})
    host.call("nothing")
    failed, unknown = on_disk(audit)
    assert (failed["error"], failed["result"]) == ("tool_failed", "ERROR: ValueError: no such row")
    assert (unknown["error"], unknown["decision"]) == ("unknown_tool", None)


def test_without_auto_record_only_what_is_passed_in_is_recorded(build, on_disk):
    host, audit, _ = build(autoRecord=False)
    assert host.call("shell").ok
    audit.record_denied("wipe", "L4", "never")
    audit.record_tool_call("fetch", {"url": "x"}, "page", level="L1", duration=1.5)
    assert [(r["what"], r["level"], r["decision"], r["result"], r["cost"]) for r in on_disk(audit)] == [
        ("tool_call:wipe", "L4", "deny", "DENIED: never", "0ms"),
        ("tool_call:fetch", "L1", "allow", "page", "1500ms"),
    ]


def test_a_risky_call_does_not_run_when_its_start_cannot_be_written(build, tmp_path, caplog):
    (tmp_path / "file").touch()
    host, _, ran = build(auditDir=tmp_path / "file" / "log")
    with caplog.at_level(logging.ERROR):
        assert "cannot write the audit log" in host.call("shell").error.message
        assert not ran
        assert host.call("read").ok
    assert "tools_result failed" in caplog.text


def test_no_secret_reaches_a_file(build, eco_home, contents):
    host, audit, _ = build()
    at_the_cut = [f"{'x' * pad} {SECRET} {'y' * 9000}" for pad in range(2900, 3100, 10)]
    for text in at_the_cut:
        audit.append({"text": text})
    host.call(
        "shell", {"password": "hunter2hunter2", "give": {"api_key": "hunter2hunter2"}}, who=SECRET, id=SECRET
    )
    host.call("read", {"fail": SECRET})
    audit.record_denied(SECRET, "L3", SECRET)
    audit.append({SECRET: 1}, SECRET)
    audit.summary()
    for text in contents(eco_home).values():
        assert b"a1B2" not in text
        assert b"hunter2" not in text


def test_a_long_value_keeps_both_ends_and_a_digest_of_the_whole(audit):
    text = "echo " + "字" * 50_000 + "; rm notes"
    digest = hashes.Hash(hashes.SM3())
    digest.update(text.encode())
    record = audit.append({"args": {"command": text, "cwd": "/srv"}})
    assert record["args"]["cwd"] == "/srv"
    cut = record["args"]["command"]
    assert cut.startswith("echo 字") and cut.endswith("字; rm notes")
    assert f"[cut from {len(text)} characters, sm3 {digest.finalize().hex()}]" in cut


def nested(depth, width):
    return "\0" * 3000 if depth == 0 else [nested(depth - 1, width)] * width


@pytest.mark.parametrize(
    "args",
    [
        lambda: {"a": list(range(50_000))},
        lambda: {f"{n}": "v" * 300 for n in range(3000)},
        lambda: {f"{n}" + "k" * 5000: n for n in range(200)},
        lambda: {"a": nested(5, 3)},
        lambda: {"a": nested(60, 1), "b": ["😀" * 2000] * 100},
    ],
)
def test_a_record_is_bounded_and_keeps_its_own_fields(build, segments, on_disk, args):
    host, audit, _ = build()
    assert host.call("read", {**args(), "give": args()}, who="w" * 10**5).ok
    assert segments(audit)[0].stat().st_size < 34 * 2**10
    [record] = on_disk(audit)
    assert (record["what"], record["level"], record["decision"]) == ("tool_call:read", "L1", "allow")
    assert "sm3 " in json.dumps(record["args"])


def test_an_entry_cannot_forge_the_chains_fields_and_loses_none_of_its_own(audit):
    entry = {
        "entry_id": 9,
        "_entry_id": 8,
        "v": 2,
        "timestamp": 0,
        "operation": "x",
        "current_hash": "f",
        "_a": 1,
    }
    record = audit.append(entry)
    assert (record["entry_id"], record["v"], record["operation"], record["_a"]) == (1, 1, "note", 1)
    assert all(record[f"_{key}"] == value for key, value in entry.items() if key != "_a")
    assert audit.verify()["ok"]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(exclude_categories=())),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=8,
)
KEYS = (
    st.sampled_from(["decision", "level", "who", "what", "tool", "reason", "call_id", "args", "v"])
    | st.text()
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(KEYS, JSON, max_size=5))
def test_any_object_is_written_and_read_back(open_audit, tmp_path_factory, entry):
    audit = open_audit(auditDir=tmp_path_factory.mktemp("log"))
    record = audit.append(entry)
    assert audit.query() == [record]
    assert audit.verify()["last_hash"] == record["current_hash"]
    assert audit.summary()["entries"] == 1
    assert len(list(audit.export("csv"))) == 2
    audit.close()


@pytest.mark.parametrize(("entry", "operation"), [([1], "note"), ({}, ""), ({}, None), ({}, "audit_trim")])
def test_a_bad_append_is_refused(audit, entry, operation):
    with pytest.raises(AuditError):
        audit.append(entry, operation)
    assert not audit.folder.exists()


def test_every_file_is_private_and_claimed(build, tmp_path, eco_home):
    host, audit, _ = build(auditDir=tmp_path / "log", keyDir=tmp_path / "keys", maxEntries=1)
    host.call("shell")
    audit.query()
    written = [*tmp_path.rglob("*"), *eco_home.rglob("*")]
    assert len(written) > 6
    for path in written:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)
        assert any(path.is_relative_to(owned) for owned in host.ctx.owned)


def test_the_key_may_not_lie_in_the_log(open_audit, tmp_path):
    with pytest.raises(ConfigError, match="must be outside auditDir"):
        open_audit(auditDir=tmp_path, keyDir=tmp_path / "keys")


def test_a_host_that_only_checks_writes_nothing_and_loads_nothing_heavy(eco_home):
    code = """
import sys, eco_host, eco_audit_chain.commands
with eco_host.Host(["eco-audit-chain"]) as host:
    host.check("shell")
print(*{"numpy", "jinja2", "cryptography", "rich"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
    assert not eco_home.exists()


def test_only_the_ends_of_a_very_long_text_are_kept_and_no_key_straddles_a_cut(make_host):
    audit = make_host(["eco-audit-chain"]).ctx.get("ecoAudit")
    key = "-----BEGIN PRIVATE KEY-----\n" + ("Zm9v" * 16 + "\n") * 50 + "-----END PRIVATE KEY-----\n"
    for padding in range(0, 4000, 450):
        for filler in ("", "some words\n" * 400):
            text = "start TOKEN=Zm9v " + "x" * padding + (key + filler) * 20 + "y" * padding
            record = audit.record_tool_call("t", {"content": text}, {"echo": text})
            assert "Zm9v" not in str(record)
            assert f"[cut from {len(text)} characters" in record["args"]["content"]
    record = audit.record_tool_call("t", {}, "start " + "x" * 10**6 + " end")
    assert re.fullmatch(r"start x+…\[cut from 1000010 characters, sm3 \w{64}\]…x+ end", record["result"])


def test_a_secret_that_a_reason_repeats_is_masked(audit, contents):
    args, reason = {"token": "abcd1234efgh"}, "abcd1234efgh is revoked"
    record = audit.record_tool_call("login", args, decision="deny", reason=reason)
    assert (record["reason"], record["result"]) == ("[REDACTED] is revoked", "DENIED: [REDACTED] is revoked")
    assert not [path for path, data in contents(audit.folder).items() if b"abcd1234efgh" in data]


@pytest.mark.parametrize("tool", ["read", "shell"])
def test_a_result_that_repeats_a_secret_is_masked_with_or_without_a_start(make_host, on_disk, tool):
    host = make_host(["eco-audit-chain", Policy()])
    host.tool(lambda token, text: f"{token} works", name=tool)
    host.call(tool, {"token": "abcd1234efgh", "text": "x" * 50_000})
    records = on_disk(host.ctx.get("ecoAudit"))
    assert records[-1]["result"] == "[REDACTED] works"
    for record in records:
        assert record["args"]["token"] == "[REDACTED]"
        assert re.fullmatch(r"x+…\[cut from 50000 characters, sm3 \w{64}\]…x+", record["args"]["text"])
