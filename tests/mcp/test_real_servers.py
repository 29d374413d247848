"""The SDK's client, through the proxy, on real servers. Only tools that stay on this machine are called."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import types

pytestmark = pytest.mark.anyio


def text(result):
    return result.content[0].text


def gate(**settings):
    return {"eco-permission-gate": settings}


async def test_mcp_server_git(connect, configure, git_server, era, person, recorded, tmp_path):
    def git(*args):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *args]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    git("init", "-b", "main")
    git("commit", "--allow-empty", "-m", "first")
    deny = {"match": {"tools": ["mcp__git__git_reset"]}, "action": "deny", "reason": "Keep the index."}
    configure(gate(riskOverrides={"mcp__git__git_status": "L1"}, rules=[deny]))
    repo = {"repo_path": str(tmp_path)}
    person.answers += ["accept", "decline"]

    async with connect(
        "proxy", "--name", "git", "--", git_server, mode=era, elicitation_callback=person
    ) as client:
        assert (client.protocol_version == "2026-07-28") == (era != "legacy")
        assert "On branch main" in text(await client.call_tool("git_status", repo))
        denied = await client.call_tool("git_reset", repo)
        assert denied.is_error and "Keep the index." in text(denied)
        assert not (await client.call_tool("git_create_branch", repo | {"branch_name": "yes"})).is_error
        assert (await client.call_tool("git_create_branch", repo | {"branch_name": "no"})).is_error

    assert git("branch", "--format=%(refname:short)").split() == ["main", "yes"]
    assert ['branch_name = "yes"' in question for question in person.questions] == [True, False]
    assert [(each["decision"], each.get("approval")) for each in recorded()] == [
        ("allow", None),
        ("deny", None),
        ("allow", "allowed-once"),
        ("deny", "rejected"),
    ]


@pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")
async def test_server_everything_answers_as_it_does_directly(connect, configure, everything_server):
    """The client tries 2026-07-28 first, and falls back as the server tells it to."""
    configure(gate(mode="auto"))

    async def sample(context, params):
        content = types.TextContent(text=f"sampled {params.messages[0].content.text}")
        return types.CreateMessageResult(role="assistant", content=content, model="fake")

    async def tour(*command, **options):
        steps, notices = [], []

        async def progress(done, total, message):
            steps.append(done)

        async def notice(message):
            notices.append(message.method)

        options |= {"sampling_callback": sample, "message_handler": notice}
        async with connect(*command, **options) as client:
            slow = {"duration": 0.3, "steps": 3}
            answers = [
                await client.call_tool("trigger-long-running-operation", slow, progress_callback=progress),
                await client.call_tool("get-structured-content", {"location": "Chicago"}),
                await client.call_tool("trigger-sampling-request", {"prompt": "a poem"}),
                await client.call_tool("echo", {"message": "排污\n\u2028"}, meta={"trace": "t"}),
                await client.call_tool("get-tiny-image"),
                await client.call_tool("get-sum", {"a": "not a number"}),
                await client.list_tools(),
                await client.list_prompts(),
                await client.list_resources(),
            ]
        return answers, steps, set(notices)

    direct, proxied = await asyncio.gather(
        tour(everything_server, direct=True), tour("proxy", "--name", "all", "--", everything_server)
    )
    assert proxied == direct
    answers, steps, notices = proxied
    assert answers[1].structured_content
    assert "sampled" in text(answers[2])
    assert steps[:2] == [1, 2]
    assert "notifications/tools/list_changed" in notices


async def test_server_everything_with_a_slow_call_and_an_open_question(
    connect, configure, everything_server, recorded
):
    configure(gate(mode="auto", rules=[{"match": {"tools": ["*elicitation*"]}, "action": "ask"}]))
    running, asked, go_on, questions = asyncio.Event(), asyncio.Event(), asyncio.Event(), []

    async def progress(done, total, message):
        running.set()

    async def person(context, params):
        questions.append(params.message)
        asked.set()
        await go_on.wait()
        return types.ElicitResult(action="accept", content={"name": "Ada"} if questions[1:] else {})

    async with connect(
        "proxy", "--name", "all", "--", everything_server, elicitation_callback=person
    ) as client:
        long = {"duration": 2, "steps": 40}
        slow = asyncio.create_task(client.call_tool("trigger-long-running-operation", long, 60, progress))
        await running.wait()
        slow.cancel()
        asking = asyncio.create_task(client.call_tool("trigger-elicitation-request"))
        await asked.wait()
        assert text(await client.call_tool("echo", {"message": "hi"})) == "Echo: hi"
        go_on.set()
        assert "Ada" in str((await asking).content)

    assert ["mcp__all__" in question for question in questions] == [True, False]
    assert [each.get("error") for each in recorded()] == ["cancelled", None, None]


async def test_a_servers_own_question_follows_ours_in_2026_07_28(connect, configure, person, recorded):
    configure({})
    person.answers += ["accept", types.ElicitResult(action="accept", content={"name": "Ada"})]
    server = [sys.executable, Path(__file__).parent / "servers/asks.py"]
    async with connect("proxy", "--name", "s", "--", *server, elicitation_callback=person) as client:
        assert text(await client.call_tool("greet")) == "Hello, Ada"
    assert [question.split("\n")[0] for question in person.questions] == [
        "Allow mcp__s__greet (L3)?",
        "Your name?",
    ]
    assert [each["approval"] for each in recorded()] == ["allowed-once"]
