"""`eco-host mcp serve`, with the SDK's client in both eras."""

import asyncio
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import MCPError, types

pytestmark = pytest.mark.anyio


def text(result):
    return result.content[0].text


async def test_the_plugins_tools_are_offered_and_go_through_the_pipeline(connect, configure, era, recorded):
    configure({})
    info = types.Implementation(name="tester", version="1")
    async with connect("serve", mode=era, client_info=info) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert {"eco_memory_add", "eco_audit_verify", "eco_policy_reload"} <= tools.keys()
        assert all(name.startswith("eco_") for name in tools)
        assert tools["eco_memory_add"].input_schema["required"] == ["content"]
        assert tools["eco_memory_search"].annotations.read_only_hint
        assert not tools["eco_memory_delete"].annotations.read_only_hint

        added = await client.call_tool("eco_memory_add", {"content": "排污 permits expire in May"})
        assert json.loads(text(added)) == added.structured_content
        assert "排污 permits" in text(await client.call_tool("eco_memory_search", {"query": "permit"}))
        assert len(json.loads(text(await client.call_tool("eco_audit_query")))) == 2

        unasked = await client.call_tool("eco_memory_delete", {"id": added.structured_content["node"]["id"]})
        assert unasked.is_error and "eco-host grant add eco_memory_delete" in text(unasked)
        wrong = await client.call_tool("eco_memory_add", {"content": 1})
        assert wrong.is_error and text(wrong).startswith("invalid_arguments: ")
        with pytest.raises(MCPError, match="unknown tool 'shell'"):
            await client.call_tool("shell", {"command": "ls"})

    records = recorded()
    assert [each.get("error") for each in records[3:]] == ["denied", "invalid_arguments", "unknown_tool"]
    assert {each["who"] for each in records} == {"mcp:tester"}


async def test_an_ask_is_an_elicitation(connect, configure, era, person, recorded, tmp_path):
    rules = [
        {"match": {"paths": ["no"]}, "action": "deny", "reason": "Not that one."},
        {"match": {"tools": ["write_file"]}, "action": "ask"},
    ]
    configure({"eco-permission-gate": {"rules": rules}})
    person.answers += ["accept", "decline", "cancel"]
    async with connect("serve", "--builtin-tools", mode=era, elicitation_callback=person) as client:
        done = [
            await client.call_tool("write_file", {"path": p, "content": p}) for p in ("a", "b", "c", "no")
        ]
        assert text(await client.call_tool("read_file", {"path": "a"})) == "a"

    assert [result.is_error for result in done] == [False, True, True, True]
    assert "Not that one." in text(done[3])
    assert [path.name for path in tmp_path.iterdir() if path.name != "stderr"] == ["a"]
    assert len(person.questions) == 3 and 'path = "b"' in person.questions[1]
    assert [each.get("approval") for each in recorded()] == [
        "allowed-once",
        "rejected",
        "cancelled",
        None,
        None,
    ]


async def test_slow_calls_and_an_open_question_hold_up_no_other(connect, configure, era, recorded, tmp_path):
    rules = [{"match": {"tools": ["shell"]}, "action": "allow"}]
    configure({"eco-permission-gate": {"rules": rules}})
    asked, count = asyncio.Event(), 12
    (tmp_path / "wait.sh").write_text("touch running.$$; until [ -e go ]; do sleep 0.05; done")

    async def never(context, params):
        asked.set()
        await asyncio.Event().wait()

    async with connect("serve", "--builtin-tools", mode=era, elicitation_callback=never) as client:
        question = asyncio.create_task(client.call_tool("eco_memory_prune"))
        wait = {"command": "sh wait.sh", "timeout": 30}
        slow = asyncio.gather(*(client.call_tool("shell", wait) for _ in range(count)))
        async with asyncio.timeout(30):
            await asked.wait()
            while len(list(tmp_path.glob("running.*"))) < count:
                await asyncio.sleep(0.02)
        await client.call_tool("write_file", {"path": "go", "content": ""})
        assert not any(result.is_error for result in await slow)
        question.cancel()

    assert [each["approval"] for each in recorded() if "prune" in each["what"]] == ["cancelled"]


async def test_an_approval_is_good_once_for_exactly_those_arguments(connect, configure, person):
    configure({})
    async with connect("serve", elicitation_callback=person) as client:

        async def prune(args, asked=None):
            accepted = asked and {key: types.ElicitResult(action="accept") for key in asked.input_requests}
            return await client.session.call_tool(
                "eco_memory_prune",
                args,
                input_responses=accepted,
                request_state=asked and asked.request_state,
                allow_input_required=True,
            )

        preview = {"dry_run": True}
        asked = await prune(preview)
        assert (await prune(preview, asked)).structured_content["ok"]
        again = await prune(preview, asked)
        assert again.result_type == "input_required"
        assert (await prune({"dry_run": False}, again)).result_type == "input_required"


def test_sigterm_records_an_open_question(start, configure, recorded):
    configure({})
    server = start("serve")
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {"elicitation": {}}}
    server.meta = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    server.call(1, "eco_memory_stats")
    assert server.read()["result"]["resultType"] == "complete"
    server.call(2, "eco_memory_prune")
    assert server.read()["result"]["resultType"] == "input_required"
    server.process.terminate()
    assert server.wait() == -signal.SIGTERM
    assert [each.get("error") for each in recorded()] == [None, "cancelled"]


def python(code, *args):
    return subprocess.run([sys.executable, "-c", code, *args], capture_output=True, text=True, timeout=60)


def test_without_the_sdk_serve_gives_the_install_command():
    done = python("import sys; sys.modules['mcp'] = None; import eco_host.__main__", "mcp", "serve")
    assert done.returncode == 2
    assert done.stderr.endswith('pip install ".[mcp]"\n')


def test_the_command_line_loads_no_adapter_until_it_runs():
    loaded = python("import sys, eco_host.cli.mcp; print(*sys.modules)").stdout.split()
    assert "eco_host.cli.mcp" in loaded
    assert not {"mcp", "eco_host.adapters.mcp"} & set(loaded)


async def test_a_host_app_serves_its_own_tools_whatever_they_return(connect):
    async with connect(sys.executable, Path(__file__).parent / "servers/own_tools.py", direct=True) as client:

        async def give(kind):
            return await client.call_tool("give", {"kind": kind})

        assert (await give("dataclass")).structured_content == {"day": "2026-05-01", "share": "NaN"}
        assert text(await give("none")) == "null"
        assert text(await give("file name")) == r"caf\udce9"
        assert "the tool ran, but its value cannot be sent" in text(await give("file names"))
        assert text(await give("error")) == r"tool_failed: OSError: caf\udce9"
