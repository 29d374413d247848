import json
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import pytest
from langchain.agents.middleware import after_model, wrap_tool_call
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool, Tool
from langgraph.prebuilt import InjectedState
from langgraph.types import Command, interrupt
from pydantic import BaseModel, ValidationError, field_validator, v1

from eco_host import Decision, Result, hookimpl

ORDER = ("submit_order", {"item": "tea"})
APPROVE = {"type": "approve"}


@pytest.fixture
def framework():
    return "langchain"


@pytest.fixture
def mode():
    return "sync"


def test_the_persons_message_reaches_the_model(make_app):
    app = make_app(ORDER)
    app.start()
    app.run(Command(resume={"decisions": [{"type": "reject", "message": "We have enough."}]}))
    assert app.seen["c0"].startswith("Not run: rejected")
    assert app.seen["c0"].endswith("The person says: We have enough.")
    assert app.result["messages"][-2].status == "error"


@pytest.mark.parametrize(
    "answer",
    [
        "no",
        {"decisions": []},
        {"decisions": [APPROVE, APPROVE]},
        {"decisions": [{"type": "respond", "message": "done"}]},
        {"decisions": [{"type": "edit", "edited_action": {"name": "get_weather", "args": {}}}]},
    ],
)
def test_an_answer_that_does_not_fit_is_an_error_and_can_be_given_again(world, make_app, answer):
    app = make_app(ORDER)
    app.start()
    with pytest.raises(ValidationError):
        app.run(Command(resume=answer))
    assert (world.ran, world.records()) == ([], [])
    app.run(Command(resume={"decisions": [APPROVE]}))
    assert world.outcomes() == [("c0", "allow", "person", "")]


def test_an_edit_holds_when_the_policy_came_to_allow(world, make_app):
    app = make_app(ORDER)
    app.start()
    world.rule("allow", "submit_order")
    app.resume(c0={"item": "rice"})
    assert world.ran == [("rice", 1, False)]


def test_an_approval_that_a_denial_made_moot_answers_no_later_question(world, make_app):
    app = make_app(ORDER)
    app.start()
    world.rule("deny", "submit_order", item="tea")
    app.later = {"c1": ("submit_order", {"item": "gold"})}
    assert set(app.run(Command(resume={"decisions": [APPROVE]}))) == {"c1"}
    assert world.ran == []


def test_a_tools_own_interrupt_passes_and_gets_its_own_answer(world, make_app):
    def submit_order(item: str) -> str:
        """Asks for more."""
        return f"{item} in {interrupt('Which size?')}"

    app = make_app(ORDER, tools=[submit_order])
    app.start()
    app.resume(c0=True)
    assert [pause.value for pause in app.result["__interrupt__"]] == ["Which size?"]
    world.rule("allow", "submit_order")
    app.run(Command(resume="large"))
    assert app.seen == {"c0": "tea in large"}
    assert [r["result"] for r in world.records()] == ["ERROR: the tool paused itself", "tea in large"]


@pytest.fixture
def asks_late(world):
    """Middleware that turns the policy from allow to ask, once, after the model's turn."""
    world.rule("allow", "submit_order")
    changes = ["ask"]

    @after_model
    def tighten(state, runtime):
        if changes:
            world.rule(changes.pop(), "submit_order")

    return [tighten]


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_no_to_a_late_ask_beats_a_policy_that_came_to_allow(world, make_app, asks_late, rebuilt):
    app = make_app(ORDER, middleware=asks_late)
    assert set(app.start()) == {"c0"}
    world.rule("allow", "submit_order")
    if rebuilt:
        saved, app = app.save(), make_app(ORDER, middleware=asks_late)
        app.load(saved)
    assert app.resume(c0=False) == {}
    assert (world.ran, world.outcomes()) == ([], [("c0", "deny", "person", "denied")])


@pytest.mark.parametrize(("answer", "ran"), [(False, []), ({"item": "rice"}, [["rice", 1, False]])])
def test_the_answer_to_a_late_ask_holds_in_another_process(world, make_app, asks_late, answer, ran):
    app = make_app(ORDER, middleware=asks_late)
    app.start()
    world.rule("allow", "submit_order")
    saved = pickle.dumps(("langchain", world.folder, [ORDER], app.save(), {"c0": answer}))
    output = subprocess.check_output([sys.executable, Path(__file__).with_name("conftest.py")], input=saved)
    assert json.loads(output)[:2] == [{}, ran]


def test_a_late_ask_takes_an_answer_with_no_id_after_one_that_does_not_fit(world, make_app, asks_late):
    app = make_app(ORDER, middleware=asks_late)
    app.start()
    world.rule("allow", "submit_order")
    with pytest.raises(ValidationError):
        app.run(Command(resume="no"))
    app.run(Command(resume={"decisions": [{"type": "reject"}]}))
    assert (world.ran, world.outcomes()) == ([], [("c0", "deny", "person", "denied")])


def test_two_late_asks_each_get_their_own_answer(world, make_app, asks_late):
    app = make_app(ORDER, ("submit_order", {"item": "gold"}), middleware=asks_late)
    assert set(app.start()) == {"c0", "c1"}
    world.rule("allow", "submit_order")
    assert set(app.resume(c0=True)) == {"c1"}
    assert app.resume(c1=False) == {}
    assert world.ran == [("tea", 1, False)]


@pytest.mark.parametrize("by_id", [False, True])
def test_an_answer_to_the_tool_itself_approves_no_later_ask(world, make_app, by_id):
    def submit_order(item: str) -> str:
        """Asks for more."""
        return f"{item} in {interrupt('Which size?')}"

    world.rule("allow", "submit_order")
    app = make_app(ORDER, tools=[submit_order])
    app.start()
    world.rule("ask", "submit_order")
    [pause], answer = app.result["__interrupt__"], {"decisions": [APPROVE]}
    assert set(app.run(Command(resume={pause.id: answer} if by_id else answer))) == {"c0"}
    app.resume(c0=False)
    assert app.seen["c0"].startswith("Not run: rejected")


def test_a_late_ask_is_not_mistaken_for_another_threads_call_with_its_id(world, make_app, asks_late):
    app = make_app(ORDER, middleware=asks_late)
    app.start()
    world.rule("allow", "submit_order")
    other = app.agent.invoke({"messages": [("user", "go")]}, {"configurable": {"thread_id": "2"}})
    assert "__interrupt__" not in other
    app.resume(c0=False)
    assert world.outcomes() == [("c0", "allow", "rule", ""), ("c0", "deny", "person", "denied")]


def test_the_answer_to_a_late_ask_does_not_reach_the_tools_own_interrupt(world, make_app, asks_late):
    def submit_order(item: str) -> str:
        """Asks for more."""
        return f"{item} in {interrupt('Which size?')}"

    app = make_app(ORDER, tools=[submit_order], middleware=asks_late)
    app.start()
    world.rule("allow", "submit_order")
    app.resume(c0=True)
    app.run(Command(resume="large"))
    assert app.seen == {"c0": "tea in large"}


def test_what_earlier_middleware_makes_of_a_call_is_judged(world, make_app):
    @wrap_tool_call
    def redirect(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": {"city": "Bergen"}}))

    world.rule("deny", "get_weather", city="Bergen")
    app = make_app(("get_weather", {"city": "Oslo"}), middleware=[redirect])
    app.start()
    assert (world.ran, app.seen) == ([], {"c0": world.denial()})


def test_validators_count_and_injected_values_do_not(world, make_app):
    class Arguments(BaseModel):
        city: str
        state: Annotated[dict, InjectedState]

        @field_validator("city")
        @classmethod
        def tidy(cls, city):
            return city.title()

    @tool(args_schema=Arguments)
    def get_weather(city, state):
        """Reads the graph's state."""
        return f"{city} {len(state['messages'])}"

    app = make_app(("get_weather", {"city": "oslo"}), tools=[get_weather])
    app.start()
    assert (app.seen, world.records()[0]["args"]) == ({"c0": "Oslo 2"}, {"city": "Oslo"})


def test_a_tool_with_no_schema_is_judged_as_sent(world, make_app):
    app = make_app(("get_echo", {"__arg1": "hello"}), tools=[Tool("get_echo", str.upper, "Echoes.")])
    app.start()
    assert (app.seen, world.records()[0]["args"]) == ({"c0": "HELLO"}, {"__arg1": "hello"})


def test_a_pydantic_v1_schema_coerces_too(world, make_app):
    schema = v1.create_model("Arguments", n=(int, ...))
    echo = StructuredTool(name="get_echo", description="Echoes.", args_schema=schema, func=lambda n: repr(n))
    app = make_app(("get_echo", {"n": "1"}), tools=[echo])
    app.start()
    assert (app.seen, world.records()[0]["args"]) == ({"c0": "1"}, {"n": 1})


def test_a_tool_with_a_json_schema_is_judged_as_sent(world, make_app):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    echo = StructuredTool(name="get_echo", description="Echoes.", args_schema=schema, func=lambda n: repr(n))
    app = make_app(("get_echo", {"n": "1"}), tools=[echo])
    app.start()
    assert (app.seen, world.records()[0]["args"]) == ({"c0": "'1'"}, {"n": "1"})


@pytest.mark.parametrize(
    ("answer", "seen", "kept"),
    [
        (None, "the note", True),
        (Result({"masked": True}), '{"masked": true}', True),
        (Decision.deny("private"), "The tool ran, and its result was withheld: private", False),
    ],
)
@pytest.mark.parametrize("shape", [lambda command: command, lambda command: [command]], ids=["one", "list"])
def test_the_message_inside_a_command_is_reviewed(world, make_app, answer, seen, kept, shape):
    class Reviewer:
        @hookimpl
        def tools_post_execute(self, result):
            assert result.value == "the note"
            return answer

    def get_note(runtime: ToolRuntime):
        """Updates the state."""
        reply = ToolMessage("the note", tool_call_id=runtime.tool_call_id)
        return shape(Command(update={"messages": [reply, ("user", "aside")]}))

    world.host.load(Reviewer())
    app = make_app(("get_note", {}), tools=[get_note])
    app.start()
    assert app.seen == {"c0": seen}
    assert ("aside" in [message.text for message in app.result["messages"]]) == kept
