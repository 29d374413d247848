import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from eco_host import Decision, EcoError, hookimpl


@pytest.fixture
def host(make_host):
    rules = [{"match": {"params": {"to": "prod"}}, "action": "deny"}]
    host = make_host(config={"eco-permission-gate": {"nonInteractive": True, "rules": rules}})
    host.tool(lambda to="test": to, name="deploy")
    return host


def test_a_grant_answers_asks_until_its_uses_are_spent(host):
    host.ctx.get("ecoPolicy").add_grant("dep*", uses=2)
    assert [host.check("deploy").by for _ in range(3)] == ["grant"] * 3
    assert host.check("other").kind == "deny"
    assert [host.call("deploy").ok for _ in range(3)] == [True, True, False]


def test_a_grant_never_lifts_a_deny_nor_is_spent_on_one(host):
    policy = host.ctx.get("ecoPolicy")
    policy.add_grant("*")
    assert not host.call("deploy", {"to": "prod"}).ok
    assert host.call("eco_audit_verify").ok
    assert [grant.uses for grant in policy.grants()] == [1]


def test_a_grant_is_spent_though_another_plugin_allows_too(host):
    class Agrees:
        @hookimpl(tryfirst=True)
        def tools_pre_execute(self):
            return Decision.allow()

    host.load(Agrees())
    host.ctx.get("ecoPolicy").add_grant("deploy")
    assert [host.call("deploy").ok for _ in range(2)] == [True, False]


def test_a_grant_that_is_revoked_at_the_last_moment_stops_the_call(host):
    policy = host.ctx.get("ecoPolicy")
    grant = policy.add_grant("deploy")

    class Revokes:
        @hookimpl(tryfirst=True)
        def tools_dispatch(self):
            policy.revoke_grant(grant.id)

    host.load(Revokes())
    assert "revoked" in host.call("deploy").error.message


def test_a_grant_expires(host, monkeypatch):
    host.ctx.get("ecoPolicy").add_grant("deploy", seconds=60)
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert host.check("deploy").kind == "deny"


def test_uses_hold_across_processes(host):
    host.ctx.get("ecoPolicy").add_grant("deploy", uses=50)
    code = """
import sys
from eco_host import Host
with Host(["eco-permission-gate"]) as host:
    host.tool(lambda: None, name="deploy")
    print(flush=True)
    sys.stdin.read()
    print(sum(host.call("deploy").ok for _ in range(40)))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    workers = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(3)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        worker.stdin.close()
    assert sum(int(worker.stdout.read()) for worker in workers) == 50
    assert [worker.wait() for worker in workers] == [0, 0, 0]


def test_grants_are_managed_from_the_command_line_and_audited(cli, host, eco_home):
    added = json.loads(cli("grant", "add", "deploy", "--uses", "3", "--expires", "2H", "--json").stdout)
    assert host.call("deploy").ok
    assert "uses left: 2" in cli("grant", "list").stdout
    assert cli("grant", "revoke", added["id"]).returncode == 0
    assert not host.call("deploy").ok
    assert "no live grant" in cli("grant", "revoke", added["id"]).stderr
    assert cli("grant", "add", "x", "--expires", "2001-01-01").returncode == 2
    records = host.ctx.get("ecoAudit").query(keyword=added["id"])
    assert {record["operation"] for record in records} >= {"grant_add", "tool_call", "grant_revoke"}
    assert (eco_home / "grants.db").stat().st_mode & 0o077 == 0


def test_a_version_1_store_opens(host, eco_home):
    eco_home.mkdir(exist_ok=True)
    with closing(sqlite3.connect(eco_home / "grants.db")) as db:
        db.executescript("""
            CREATE TABLE grants (id TEXT PRIMARY KEY, tool TEXT, expires REAL, uses INTEGER, reason TEXT);
            INSERT INTO grants VALUES ('ab12cd34', 'deploy', 1e11, 1, '');
            PRAGMA user_version = 1;
        """)
    assert host.call("deploy").decision.rule == "grant ab12cd34"


def test_a_damaged_store_grants_nothing_and_is_left_alone(host, eco_home):
    eco_home.mkdir(exist_ok=True)
    (eco_home / "grants.db").write_text("not a database" * 20)
    assert host.check("deploy").kind == "deny"
    with pytest.raises(EcoError, match=r"grants\.db"):
        host.ctx.get("ecoPolicy").add_grant("deploy")
    assert (eco_home / "grants.db").read_text() == "not a database" * 20


@pytest.mark.parametrize("bad", [{"tool": " "}, {"uses": 0}, {"seconds": 0}, {"seconds": float("inf")}])
def test_a_grant_that_makes_no_sense_is_refused(host, bad):
    with pytest.raises(EcoError, match="a grant needs"):
        host.ctx.get("ecoPolicy").add_grant(**{"tool": "deploy"} | bad)


def test_revoking_an_unknown_grant_names_it(host):
    with pytest.raises(EcoError, match="nope"):
        host.ctx.get("ecoPolicy").revoke_grant("nope")


def test_the_store_is_private(host, eco_home):
    host.ctx.get("ecoPolicy").add_grant("deploy")
    assert (eco_home / "grants.db").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("statement", ["PRAGMA user_version = 2", "CREATE TABLE theirs (x)"])
def test_a_newer_or_foreign_store_is_refused_and_left_alone(host, eco_home, statement):
    eco_home.mkdir(exist_ok=True)
    with closing(sqlite3.connect(eco_home / "grants.db")) as db:
        db.execute(statement)
    before = (eco_home / "grants.db").read_bytes()
    with pytest.raises(EcoError, match="this release reads 1"):
        host.ctx.get("ecoPolicy").add_grant("deploy")
    assert (eco_home / "grants.db").read_bytes() == before
