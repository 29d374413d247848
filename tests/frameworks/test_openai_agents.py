import asyncio
import sys
from types import SimpleNamespace

import pytest
from agents import (
    Agent,
    ApplyPatchTool,
    CustomTool,
    FunctionTool,
    Handoff,
    LocalShellTool,
    Runner,
    RunState,
    ShellTool,
    WebSearchTool,
    function_tool,
    handoff,
    tool_namespace,
)
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseCustomToolCall
from pydantic import BaseModel

from eco_host import EcoError
from eco_host.adapters.openai_agents import guard

WEATHER = ("get_weather", {"city": "Oslo"})
ORDER = ("submit_order", {"item": "tea"})
ANSWERS = [(True, ("allow", "person", "")), (False, ("deny", "person", "denied"))]


@pytest.fixture
def framework():
    return "openai_agents"


def front(*first, **options):
    """An agent that makes one call and then ends."""
    model = ScriptedModel([[function_call(*first, call_id="outer")], [assistant_message("done")]])
    return Agent("front", model=model, **options)


@pytest.mark.parametrize("mode", ["stream"])
@pytest.mark.parametrize(("answer", "outcome"), ANSWERS)
def test_a_streamed_run_is_guarded_too(world, make_app, answer, outcome):
    app = make_app(ORDER)
    assert set(app.start()) == {"c0"}
    app.resume(c0=answer)
    assert (bool(world.ran), world.outcomes()) == (answer, [("c0", *outcome)])


@pytest.mark.parametrize("link", [lambda agent: agent, handoff], ids=["agent", "handoff"])
@pytest.mark.parametrize(("answer", "outcome"), ANSWERS)
def test_an_agent_that_is_handed_off_to_is_guarded_also_when_restored(world, make_app, link, answer, outcome):
    def make():
        return make_app(ORDER, around=lambda worker: front("transfer_to_worker", {}, handoffs=[link(worker)]))

    first, second = make(), make()
    assert set(first.start()) == {"c0"}
    second.load(first.save())
    second.resume(c0=answer)
    assert (bool(world.ran), world.outcomes()) == (answer, [("c0", *outcome)])


def test_a_handoff_that_names_its_agent_late_is_guarded(make_app):
    def around(worker):
        async def choose(context, text):
            return worker

        return front("route", {}, handoffs=[Handoff("route", "Routes.", {}, choose, "worker")])

    assert set(make_app(ORDER, around=around).start()) == {"c0"}


@pytest.mark.parametrize(("answer", "outcome"), ANSWERS)
def test_an_agent_that_runs_as_a_tool_is_guarded(world, make_app, answer, outcome):
    def around(worker):
        return front("get_help", {"input": "go"}, tools=[worker.as_tool("get_help", "Helps.")])

    app = make_app(ORDER, around=around)
    assert set(app.start()) == {"c0"}
    assert app.resume(c0=answer) == {}
    assert bool(world.ran) == answer
    assert world.outcomes() == [
        ("c0", *outcome),
        ("outer", "allow", "level", ""),
        ("outer", "allow", "level", "cancelled"),
    ]


def test_clones_and_tools_added_later_are_guarded_once(world, make_app):
    weather, order = map(function_tool, world.tools)
    app = make_app(WEATHER, ORDER, tools=[weather])
    app.agent = guard(app.agent.clone(instructions="Be brief."), world.host)
    app.agent.tools.append(order)
    assert set(app.start()) == {"c1"}
    assert world.outcomes() == [("c0", "allow", "level", "")]


def test_another_agent_that_shares_a_tool_is_left_alone(world, make_app):
    order = function_tool(world.tools[1])
    make_app(ORDER, tools=[order])
    assert asyncio.run(Runner.run(front(*ORDER, tools=[order]), "go")).final_output == "done"
    assert (world.ran, world.records()) == ([("tea", 1, False)], [])


def test_an_mcp_servers_tools_are_guarded(world, make_app, tmp_path):
    script = tmp_path / "server.py"
    script.write_text(
        "from mcp.server.mcpserver import MCPServer\n"
        "server = MCPServer('shop')\n"
        "@server.tool()\n"
        "def submit_cart(item: str) -> str: return 'ordered ' + item\n"
        "server.run()\n"
    )

    async def run():
        params = {"command": sys.executable, "args": [str(script)]}
        async with MCPServerStdio(params, client_session_timeout_seconds=60) as server:
            app = make_app(
                *[("submit_cart", {"item": item}) for item in ("tea", "gold")], mcp_servers=[server]
            )
            state = (await Runner.run(app.agent, "go")).to_state()
            state = await RunState.from_string(app.agent, state.to_string())
            tea, gold = state.get_interruptions()
            state.approve(tea)
            state.reject(gold)
            await Runner.run(app.agent, state)
            return app.seen

    assert "ordered tea" in asyncio.run(run())["c0"]
    assert world.outcomes() == [("c0", *ANSWERS[0][1]), ("c1", *ANSWERS[1][1])]


def test_an_allowed_call_that_leaves_out_a_default_does_not_prompt(world, make_app):
    world.rule("allow", "submit_order")
    assert make_app(ORDER).start() == {}
    assert world.ran == [("tea", 1, False)]


async def when_rushed(context, args, id):
    return args["rush"] is True


@pytest.mark.parametrize(
    ("own", "rush", "action", "asks"),
    [
        (True, False, "allow", True),
        (True, False, "deny", False),
        (when_rushed, False, "allow", False),
        (when_rushed, True, "allow", True),
        (when_rushed, "yes", "allow", True),
    ],
)
def test_a_tools_own_approval_holds_unless_the_call_is_denied(world, make_app, own, rush, action, asks):
    world.rule(action, "submit_order")
    tool = function_tool(world.tools[1], needs_approval=own)
    assert (
        bool(make_app(("submit_order", {"item": "tea", "count": 1, "rush": rush}), tools=[tool]).start())
        == asks
    )


def test_a_standing_rejection_is_recorded_for_each_call(world, make_app):
    app = make_app(ORDER)
    app.start()
    app.state.reject(app.state.get_interruptions()[0], always_reject=True, rejection_message="Never.")
    app.later = {"c1": ORDER}
    assert app.run(app.state) == {}
    assert app.seen == {"c0": "Never.", "c1": "Never."}
    assert world.outcomes() == [("c0", *ANSWERS[1][1]), ("c1", *ANSWERS[1][1])]


def test_a_denial_passes_an_output_schema_and_an_error_handler(world, make_app):
    class Forecast(BaseModel):
        sky: str

    world.rule("deny", "get_weather")
    app = make_app(
        WEATHER, tools=[function_tool(world.tools[0], output_type=Forecast, failure_error_function=None)]
    )
    app.start()
    assert "house rule" in app.seen["c0"]


def test_callable_objects_namespaces_and_raw_tools_are_guarded(world, make_app):
    class Order:
        def __call__(self, count: int) -> str:
            return f"ordered {count}"

    async def invoke(context, text):
        return text

    [order] = tool_namespace(
        name="shop", description="Sells.", tools=[function_tool(Order(), name_override="submit")]
    )
    raw = FunctionTool("get_raw", "Echoes.", {"type": "object", "properties": {}}, invoke)
    call = function_call("submit", {"count": "2"}, call_id="c0", namespace="shop")
    app = make_app(call, ("get_raw", {}), tools=[order, raw])
    assert "count = 2" in app.start()["c0"]
    app.resume(c0=True)
    assert app.seen == {"c0": "ordered 2", "c1": "{}"}


def test_text_that_is_no_json_object_never_runs(world, make_app):
    app = make_app(("get_weather", "[1"))
    app.start()
    app.resume(c0=True)
    assert (world.ran, app.seen) == ([], {"c0": "Not run: arguments must be a JSON object, not str"})


def shell(*commands):
    return {
        "type": "shell_call",
        "id": "item",
        "call_id": "c0",
        "status": "completed",
        "action": {"commands": list(commands)},
    }


def patch(path):
    operation = {"type": "create_file", "path": path, "diff": "+x"}
    return {
        "type": "apply_patch_call",
        "id": "item",
        "call_id": "c0",
        "status": "completed",
        "operation": operation,
    }


@pytest.fixture
def native(world):
    """The SDK's other local tools. They only note that they were reached."""

    def note(*args):
        world.ran.append(args)
        return "reached"

    editor = SimpleNamespace(create_file=note, update_file=note, delete_file=note)
    return [ShellTool(note), ApplyPatchTool(editor), CustomTool("sql", "Queries.", note), WebSearchTool()]


NATIVE = pytest.mark.parametrize(
    ("name", "call", "args"),
    [
        ("shell", shell("make"), {"command": "make"}),
        ("apply_patch", patch("a.txt"), {"type": "create_file", "path": "a.txt", "diff": "+x"}),
        (
            "sql",
            ResponseCustomToolCall(type="custom_tool_call", call_id="c0", name="sql", input="x"),
            {"input": "x"},
        ),
    ],
)


@NATIVE
@pytest.mark.parametrize(("answer", "outcome"), ANSWERS)
def test_shell_patch_and_custom_tools_ask(world, make_app, native, name, call, args, answer, outcome):
    world.rule("ask", name)
    app = make_app(call, tools=native)
    assert app.start()["c0"].startswith(f"Allow {name}")
    app.load(app.save())
    app.resume(c0=answer)
    assert (bool(world.ran), world.outcomes()) == (answer, [("c0", *outcome)])
    assert world.records()[0]["args"] == args


@NATIVE
def test_shell_patch_and_custom_tools_are_denied(world, make_app, native, name, call, args):
    world.rule("deny", name)
    app = make_app(call, tools=native)
    assert (app.start(), world.ran) == ({}, [])
    assert "house rule" in app.seen["c0"]


def test_each_command_of_a_shell_call_is_judged_alone(world, make_app, native):
    make_app(shell("ls", "pwd"), tools=native).start()
    assert len(world.ran) == 1
    assert sorted(record["args"]["command"] for record in world.records()) == ["ls", "pwd"]
    world.rule("deny", "shell", command="make*")
    app = make_app(shell("echo '", "make", "'"), tools=native)
    assert (app.start(), len(world.ran)) == ({}, 1)
    assert world.records()[-1]["args"] == {"command": "make"}


def test_a_tool_that_cannot_be_guarded_is_refused(world):
    with pytest.raises(EcoError, match="LocalShellTool cannot pause for approval"):
        guard(Agent("old", tools=[LocalShellTool(print)]), world.host)


def test_an_agent_has_one_host(world, make_host):
    with pytest.raises(EcoError, match="'a' is already guarded by another host"):
        guard(guard(Agent("a"), world.host), make_host([]))
