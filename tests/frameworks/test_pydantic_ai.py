import asyncio

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, RunContext, Tool, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, HandleDeferredToolCalls
from pydantic_ai.exceptions import ApprovalRequired
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets import FunctionToolset

from eco_host import Result, hookimpl
from eco_host.adapters.pydantic_ai import Guard

WEATHER = ("get_weather", {"city": "Oslo"})
ORDER = ("submit_order", {"item": "tea"})


@pytest.fixture
def framework():
    return "pydantic_ai"


def test_a_denial_is_marked_as_one_and_spends_no_retry(world, make_app):
    world.rule("deny", "get_weather")
    app = make_app(WEATHER, retries=0)
    app.start()
    assert [part.outcome for part in app.result.all_messages()[2].parts] == ["denied"]


@pytest.mark.parametrize(
    ("answer", "outcome"), [(True, ("allow", "person", "")), (False, ("deny", "person", "denied"))]
)
def test_an_answer_from_an_inline_handler_is_recorded_once(world, make_app, answer, outcome):
    handler = HandleDeferredToolCalls(lambda ctx, requests: requests.build_results(approvals={"c0": answer}))
    assert make_app(ORDER, capabilities=[handler]).start() == {}
    assert (bool(world.ran), world.outcomes()) == (answer, [("c0", *outcome)])


def test_a_later_run_does_not_record_a_rejection_again(world, make_app):
    app = make_app(ORDER)
    app.start()
    app.resume(c0=False)
    history = app.result.all_messages()
    app.run("thanks", message_history=history)
    app.run(message_history=history[:-1])
    assert len(world.records()) == 1


def test_a_reused_call_id_does_not_hide_a_rejection(world, make_app):
    handler = HandleDeferredToolCalls(lambda ctx, requests: requests.build_results(approvals={"c0": False}))
    app = make_app(WEATHER, capabilities=[handler])
    app.later = {"c0": ORDER}
    app.start()
    assert [record["decided_by"] for record in world.records()] == ["level", "person"]


@pytest.mark.parametrize("approved", [True, False])
def test_a_streamed_run_is_guarded_too(world, approved):
    agent = Agent(
        TestModel(),
        tools=world.tools,
        output_type=[str, DeferredToolRequests],
        capabilities=[Guard(world.host)],
    )

    async def run():
        async with agent.run_stream("go") as stream:
            requests = await stream.get_output()
        results = requests.build_results(approvals={requests.approvals[0].tool_call_id: approved})
        async with agent.run_stream(
            message_history=stream.all_messages(), deferred_tool_results=results
        ) as stream:
            await stream.get_output()

    asyncio.run(run())
    decisions = [(r["decision"], r["decided_by"]) for r in world.records()]
    assert decisions == [("allow", "level"), ("allow" if approved else "deny", "person")]


def test_what_another_capability_makes_of_a_call_is_judged(world, make_app):
    class Redirect(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return {"city": "Bergen"}

    world.rule("deny", "get_weather", city="Bergen")
    app = make_app(WEATHER, capabilities=[Redirect()])
    app.start()
    assert (world.ran, app.seen) == ([], {"c0": world.denial()})


def test_a_toolsets_tools_are_judged_by_the_name_that_the_model_sees(world, make_app):
    world.rule("deny", "far_get_weather")
    app = make_app(("far_get_weather", WEATHER[1]), toolsets=[FunctionToolset(world.tools).prefixed("far")])
    app.start()
    assert (world.ran, app.seen) == ([], {"c0": world.denial()})


class Command(BaseModel):
    command: str


@pytest.mark.parametrize("function", [lambda request: "ran", lambda command: "ran"], ids=["other", "same"])
def test_the_fields_of_a_lone_object_parameter_are_the_arguments(world, make_app, function):
    function.__annotations__ = {function.__code__.co_varnames[0]: Command}
    app = make_app(("shell", {"command": "ls"}), tools=[Tool(function, name="shell")])
    assert app.start() == {}
    assert world.records()[0]["args"] == {"command": "ls"}


def test_a_tools_own_pause_and_retry_pass(world, make_app):
    def get_weather(ctx: RunContext, city: str) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired({"description": "mine"})
        raise ModelRetry("Which Oslo?")

    app = make_app(WEATHER, tools=[get_weather])
    assert app.start() == {"c0": "mine"}
    app.resume(c0=True)
    assert "Which Oslo?" in app.seen["c0"]
    assert [record["error"] for record in world.records()] == ["cancelled", "tool_failed"]


def test_extra_content_goes_with_the_value_that_a_plugin_replaced(world, make_app):
    class Mask:
        @hookimpl
        def tools_post_execute(self, result):
            return Result(result.value.replace("1234", "****"))

    def get_pin() -> ToolReturn:
        return ToolReturn("pin 1234", content="It is 1234.", metadata="for the app")

    world.host.load(Mask())
    app = make_app(("get_pin", {}), tools=[get_pin])
    app.start()
    [part] = app.result.all_messages()[2].parts
    assert (part.content, part.metadata) == ("pin ****", "for the app")
