"""`eco-host mcp proxy` as a process: sizes, pipes and endings."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from eco_host.adapters.mcp.jsonrpc import MAX_LINE

PLAIN = [sys.executable, str(Path(__file__).parent / "servers/plain.py")]
PROXY = ["proxy", "--name", "s", "--", *PLAIN]


def text(reply):
    return reply["result"]["content"][0]["text"]


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_12_mib_pass_both_ways(start, recorded):
    proxy, large = start(*PROXY), "0123456 " * (12 * 2**17)
    proxy.call(1, "echo", {"text": large})
    assert text(proxy.read()) == large
    assert proxy.leave() == 0
    assert [record["decision"] for record in recorded()] == ["allow"]


def test_a_line_over_the_limit_fails_only_its_own_request(start, recorded, tmp_path):
    proxy = start(*PROXY)
    proxy.call(1, "big", {"size": MAX_LINE})
    proxy.call(2, "echo", {"text": "x" * (MAX_LINE + 2**20)})
    proxy.call(3, "echo", {"text": "still here"})
    replies = {reply["id"]: reply for reply in (proxy.read() for _ in range(3))}
    assert "over 64 MiB" in replies[1]["error"]["message"]
    assert "over 64 MiB" in replies[2]["error"]["message"]
    assert text(replies[3]) == "still here"
    assert [json.loads(line)["id"] for line in (tmp_path / "received").read_bytes().splitlines()] == [1, 3]
    assert [record.get("error") for record in recorded()] == ["tool_failed", None]


def test_a_server_that_reads_nothing_holds_up_no_denial(start, tmp_path):
    proxy = start(*PROXY)
    proxy.call(1, "stall")
    proxy.call(2, "echo", {"text": "x" * 2**20})  # more than a pipe holds
    proxy.call(3, "rm")
    assert proxy.read()["id"] == 3
    (tmp_path / "go").touch()
    assert [proxy.read()["id"], proxy.read()["id"]] == [1, 2]


@pytest.mark.parametrize(("tool", "status"), [("exit", 3), ("orphan", 4)])
def test_when_the_server_dies_open_calls_get_errors_and_are_recorded(start, recorded, tool, status):
    proxy = start(*PROXY)
    proxy.call(1, "never_answered")
    proxy.call(2, tool)
    for id in (1, 2):
        reply = proxy.read()
        assert reply["id"] == id
        assert f"the MCP server s exited with status {status}" in reply["error"]["message"]
    assert proxy.wait() == status
    assert [record["error"] for record in recorded()] == ["tool_failed"] * 2


def test_a_killed_server_is_reported_with_its_signal(start):
    proxy = start(*PROXY)
    proxy.call(1, "never_answered")
    proxy.call(2, "pid")
    os.kill(int(text(proxy.read())), signal.SIGKILL)
    assert "killed by signal 9" in proxy.read()["error"]["message"]
    assert proxy.wait() == 137


def test_sigterm_stops_the_server_and_records_open_calls(start, recorded):
    proxy = start(*PROXY)
    proxy.call(1, "pid")
    pid = int(text(proxy.read()))
    proxy.call(2, "stall")
    proxy.call(3, "rm")
    proxy.read()
    proxy.process.terminate()
    assert "was stopped" in proxy.read()["error"]["message"]
    assert proxy.wait() == 0
    assert not is_running(pid)
    assert [record.get("error") for record in recorded()] == [None, "denied", "tool_failed"]


def test_a_server_that_will_not_exit_does_not_outlive_the_client(start):
    proxy = start(*PROXY, "--stubborn")
    proxy.call(1, "pid")
    pid = int(text(proxy.read()))
    assert proxy.leave() == 0
    assert not is_running(pid)


def test_files_can_stand_in_for_the_client_and_no_sdk_is_needed(configure, tmp_path):
    calls = [
        {
            "jsonrpc": "2.0",
            "id": n,
            "method": "tools/call",
            "params": {"name": "echo", "arguments": {"text": n}},
        }
        for n in map(str, range(300))
    ]
    (tmp_path / "in").write_bytes("\r\n".join(map(json.dumps, calls)).encode())
    code = "import sys; sys.modules['mcp'] = None; from eco_host.cli.main import main; main()"
    with open(tmp_path / "in") as stdin, open(tmp_path / "out", "w") as stdout:
        command = [sys.executable, "-c", code, "mcp", *PROXY]
        subprocess.run(command, stdin=stdin, stdout=stdout, cwd=tmp_path, check=True, timeout=60)
    replies = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert list(map(text, replies)) == [call["id"] for call in calls]


def test_what_a_plugin_prints_stays_off_the_wire(tmp_path):
    code = f"""
from eco_host import Host, hookimpl
from eco_host.adapters.mcp.proxy import proxy

class Noisy:
    @hookimpl
    def tools_pre_execute(self, ctx, call):
        print("noise")

proxy(Host([Noisy()]), "s", {PLAIN!r})
"""
    call = '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pid"}}'
    done = subprocess.run(
        [sys.executable, "-c", code], input=call, cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert (json.loads(done.stdout)["id"], done.stderr) == (1, "noise\n")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (
            ["--name", "s", "--", "./no-such-server"],
            "cannot start the MCP server s: ./no-such-server: No such",
        ),
        (["--name", "a__b", "--", *PLAIN], "the name 'a__b' must be"),
        (["--name", "s", "--config", "missing.yaml", "--", *PLAIN], "missing.yaml"),
    ],
)
def test_a_bad_start_is_an_error_and_starts_no_server(cli, tmp_path, args, cause):
    done = cli("mcp", "proxy", *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert not (tmp_path / "received").exists()
