"""Mistakes in a host app or plugin that would otherwise leave a policy unenforced."""

import os
import pty
import select
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from eco_host import Decision, Host, PluginError, hookimpl


def test_a_default_argument_is_judged_and_recorded(make_host):
    rules = [{"match": {"params": {"env": "prod"}}, "action": "deny"}]
    host = make_host(config={"eco-permission-gate": {"rules": rules}})

    @host.tool
    def get_status(
        env: str = "prod", count: int = "all", folder: Path = Path("logs"), note: str | None = None
    ):
        return count, folder

    assert host.call("get_status").error.code == "denied"
    assert host.call("get_status", {"env": "test"}).value == ("all", Path("logs"))
    assert host.ctx.get("ecoAudit").query()[0]["args"] == {"env": "test", "count": "all", "folder": "logs"}


@pytest.mark.parametrize("plugins", [{"eco-permission-gate": {"mode": "deny"}}, {}, object()])
def test_settings_in_the_place_of_plugins_are_refused(plugins):
    with pytest.raises(PluginError, match="config="):
        Host(plugins)


def test_an_installed_plugin_keeps_its_name_when_it_is_passed_as_an_object(make_host, tmp_path, monkeypatch):
    (tmp_path / "my_plug.py").write_text("from eco_host import hookimpl\n@hookimpl\ndef plugin_setup(): pass")
    (info := tmp_path / "my_plug-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my-plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[eco_host]\nmy-plug = my_plug\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert make_host([__import__("my_plug")]).plugins == ["my-plug"]


def test_a_generator_is_no_tool(make_host):
    with pytest.raises(PluginError, match="generator"):
        make_host([]).tool(lambda: (yield), name="lines")


def test_a_denial_from_dispatch_stops_the_call_and_a_malformed_result_is_blocked(make_host):
    class Odd:
        @hookimpl
        def tools_dispatch(self, call):
            return Decision.deny("over budget") if call.args else None

        @hookimpl
        def tools_post_execute(self, result):
            return replace(result, error="bad")

    host = make_host(["eco-audit-chain", Odd()])
    host.tool(lambda n=None: n, name="t", level="L1")
    assert str(host.call("t", {"n": 1}).error) == "over budget"
    assert host.call("t").error.code == "blocked"
    assert [record["error"] for record in host.ctx.get("ecoAudit").query()] == ["blocked", "denied"]


def test_a_cancelled_question_lets_go_of_the_terminal():
    code = """
import asyncio
from eco_host import Host, terminal_approver

async def main():
    host = Host(["eco-permission-gate"], approver=terminal_approver)
    host.tool(lambda n: n, name="deploy")
    await asyncio.wait([first := asyncio.create_task(host.acall("deploy", {"n": 1}))], timeout=0.5)
    first.cancel()
    print((await host.acall("deploy", {"n": 2})).value)

asyncio.run(main())
"""
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=theirs, stderr=theirs, stdout=subprocess.PIPE
    ) as app:
        screen = b""
        while b"n = 2" not in screen and select.select([ours], [], [], 30)[0]:
            screen += os.read(ours, 1000)
        os.write(ours, b"y\n")
        try:
            assert app.communicate(timeout=30)[0] == b"2\n"
        finally:
            app.kill()
            os.close(ours)
            os.close(theirs)
