"""What holds in all three frameworks."""

import asyncio
import json
import math
import pickle
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from eco_host import CallError, Decision, ErrorCode, Result, hookimpl

WEATHER = ("get_weather", {"city": "Oslo"})
ORDER = ("submit_order", {"item": "tea"})
OTHER_ORDER = ("submit_order", {"item": "gold"})

both_modes = pytest.mark.parametrize("mode", ["sync", "async"])
editable = pytest.mark.parametrize("framework", ["langchain", "pydantic_ai"])


class Reviewer:
    def __init__(self, answer):
        self.answer = answer

    @hookimpl
    def tools_post_execute(self):
        return self.answer


@both_modes
def test_an_allowed_call_runs_and_is_recorded(world, make_app):
    app = make_app(WEATHER)
    assert app.start() == {}
    assert app.seen == {"c0": "sunny in Oslo"}
    [record] = world.records()
    assert (record["who"], record["call_id"], record["args"]) == ("helper", "c0", {"city": "Oslo"})
    assert (record["decision"], record["result"]) == ("allow", "sunny in Oslo")


@both_modes
def test_a_denied_call_neither_prompts_nor_runs_and_reaches_chain_and_memory(world, make_app):
    world.rule("deny", "submit_order")
    app = make_app(ORDER)
    assert app.start() == {}
    assert (world.ran, app.seen) == ([], {"c0": world.denial()})
    assert world.outcomes() == [("c0", "deny", "rule", "denied")]
    [hit] = world.host.ctx.get("ecoMemory").search("submit_order")
    assert hit.node.content.startswith("[SECURITY] denied submit_order")


@both_modes
def test_an_ask_pauses_and_the_approved_call_is_recorded_once(world, make_app):
    app = make_app(ORDER)
    question = app.start()["c0"]
    assert question.startswith('Allow submit_order (L4)?\n  item = "tea"\n  count = 1\n  rush = false\nWhy: ')
    assert (world.ran, world.records()) == ([], [])
    assert app.resume(c0=True) == {}
    assert (world.ran, app.seen) == ([("tea", 1, False)], {"c0": "ordered 1 tea"})
    assert world.outcomes() == [("c0", "allow", "person", "")]


@both_modes
def test_a_rejection_is_recorded_once_as_a_denial_by_a_person(world, make_app):
    app = make_app(ORDER)
    app.start()
    assert app.resume(c0=False) == {}
    assert (world.ran, list(app.seen)) == ([], ["c0"])
    assert world.outcomes() == [("c0", "deny", "person", "denied")]
    assert world.records()[0]["args"] == {"item": "tea", "count": 1, "rush": False}


def test_a_policy_that_came_to_deny_during_the_pause_beats_the_approval(world, make_app):
    app = make_app(ORDER)
    app.start()
    world.rule("deny", "submit_order")
    assert app.resume(c0=True) == {}
    assert (world.ran, app.seen) == ([], {"c0": world.denial()})
    assert world.outcomes() == [("c0", "deny", "rule", "denied")]


@both_modes
def test_a_rejection_beats_a_policy_that_came_to_allow_during_the_pause(world, make_app):
    app = make_app(ORDER)
    app.start()
    world.rule("allow", "submit_order")
    assert app.resume(c0=False) == {}
    [record] = world.records()
    assert world.ran == []
    assert (record["decision"], record["decided_by"], record["approval"]) == ("deny", "person", "rejected")


@both_modes
def test_parallel_calls_each_get_their_own_outcome(world, make_app):
    world.rule("deny", "get_weather", city="Bergen")
    app = make_app(WEATHER, ORDER, OTHER_ORDER, ("get_weather", {"city": "Bergen"}))
    assert set(app.start()) == {"c1", "c2"}
    assert app.resume(c1=True, c2=False) == {}
    assert world.ran == ["Oslo", ("tea", 1, False)]
    assert len(app.seen) == 4
    assert world.outcomes() == [
        ("c0", "allow", "level", ""),
        ("c1", "allow", "person", ""),
        ("c2", "deny", "person", "denied"),
        ("c3", "deny", "rule", "denied"),
    ]


@pytest.mark.parametrize("framework", ["langchain", "openai_agents"])  # pydantic-ai wants all at once
def test_questions_may_be_answered_one_at_a_time(world, make_app):
    app = make_app(ORDER, OTHER_ORDER)
    app.start()
    assert set(app.resume(c0=False)) == {"c1"}
    assert world.outcomes() == [("c0", "deny", "person", "denied")]
    assert app.resume(c1=True) == {}
    assert world.outcomes() == [("c0", "deny", "person", "denied"), ("c1", "allow", "person", "")]


def test_allowed_calls_run_at_the_same_time(world, make_app):
    barrier = asyncio.Barrier(3)

    async def get_turn(number: int) -> str:
        """Returns once all three calls are inside."""
        await asyncio.wait_for(barrier.wait(), 20)
        return f"turn {number}"

    app = make_app(*[("get_turn", {"number": n}) for n in range(3)], tools=[get_turn])
    app.start()
    assert {r["call_id"]: r["result"] for r in world.records()} == {f"c{n}": f"turn {n}" for n in range(3)}


def test_a_run_resumes_in_a_new_process(world, make_app, framework):
    calls = [WEATHER, ORDER, OTHER_ORDER]
    app = make_app(*calls)
    app.start()
    job = pickle.dumps((framework, world.folder, calls, app.save(), {"c1": True, "c2": False}))
    script = Path(__file__).with_name("conftest.py")
    done = subprocess.run(
        [sys.executable, script], input=job, stdout=subprocess.PIPE, check=True, timeout=120
    )
    questions, ran, seen = json.loads(done.stdout)
    assert (questions, ran, seen["c1"]) == ({}, [["tea", 1, False]], "ordered 1 tea")
    assert world.outcomes() == [
        ("c0", "allow", "level", ""),
        ("c1", "allow", "person", ""),
        ("c2", "deny", "person", "denied"),
    ]
    assert world.host.ctx.get("ecoAudit").verify()["ok"]


@pytest.mark.parametrize(
    ("sent", "params"),
    [({"count": "0100"}, {"count": "100"}), ({"rush": "yes"}, {"rush": "true"}), ({}, {"count": "1"})],
    ids=["number", "flag", "default"],
)
def test_arguments_are_judged_as_the_tool_gets_them(world, make_app, sent, params):
    world.rule("deny", "submit_order", **params)
    app = make_app(("submit_order", {"item": "tea", **sent}))
    assert app.start() == {}
    assert (world.ran, app.seen) == ([], {"c0": world.denial()})


def test_arguments_are_judged_after_the_tools_own_validators(world, make_app):
    def get_weather(city: Annotated[str, AfterValidator(str.title)]) -> str:
        """Takes a name in any case."""
        return city

    world.rule("deny", "get_weather", city="Oslo")
    app = make_app(("get_weather", {"city": "oslo"}), tools=[get_weather])
    app.start()
    assert app.seen == {"c0": world.denial()}


class Size(Enum):
    LARGE = "large"


class Parcel(BaseModel):
    path: Path = Field(exclude=True)
    size: Size


def test_objects_are_judged_as_json_and_reach_the_tool_as_objects(world, make_app):
    def get_quote(parcel: Parcel, day: date, stops: Iterable[int], limit: float = math.inf) -> str:
        """Takes what JSON does not have."""
        world.ran.append((parcel, day, list(stops), limit))
        return "12"

    sent = {"parcel": {"path": "a.txt", "size": "large"}, "day": "2026-01-02", "stops": [1, 2]}
    make_app(("get_quote", sent), tools=[get_quote]).start()
    assert world.ran == [(Parcel(path="a.txt", size="large"), date(2026, 1, 2), [1, 2], math.inf)]
    assert world.records()[0]["args"] == {**sent, "limit": "inf"}


def test_arguments_that_the_framework_refuses_go_back_to_the_model(world, make_app):
    app = make_app(("get_weather", {"town": "Oslo"}))
    assert app.start() == {}
    assert (world.ran, list(app.seen)) == ([], ["c0"])
    assert all(record["error"] == "tool_failed" for record in world.records())


def test_arguments_past_the_hosts_limits_are_refused(world, make_app):
    def get_depth(tree: list[object]) -> str:
        """Takes any list."""
        return "ran"

    app = make_app(("get_depth", {"tree": json.loads("[" * 70 + "]" * 70)}), tools=[get_depth])
    assert app.start() == {}
    assert app.seen == {"c0": "Not run: arguments are nested over 64 levels deep"}


@editable
@pytest.mark.parametrize(
    ("item", "ran", "outcome"),
    [("rice", [("rice", 2, False)], ("allow", "person", "")), ("gold", [], ("deny", "rule", "denied"))],
)
def test_edited_arguments_are_judged_and_recorded(world, make_app, item, ran, outcome):
    world.rule("deny", "submit_order", item="gold")
    app = make_app(ORDER)
    app.start()
    assert app.resume(c0={"item": item, "count": "2"}) == {}
    assert (world.ran, world.outcomes()) == (ran, [("c0", *outcome)])
    assert world.records()[0]["args"] == {"item": item, "count": 2, "rush": False}


def get_secret() -> str:
    """Fails."""
    raise RuntimeError("the vault is at sea")


@both_modes
@pytest.mark.parametrize("call", [WEATHER, ("get_secret", {})], ids=["value", "exception"])
@pytest.mark.parametrize(
    ("answer", "seen"),
    [
        (Result("[masked]"), "[masked]"),
        (Result(error=CallError(ErrorCode.TOOL_FAILED, "try later")), "try later"),
        (Decision.deny("private"), "The tool ran, and its result was withheld: private"),
    ],
    ids=["replaced", "failed", "blocked"],
)
def test_the_model_reads_what_plugins_make_of_a_result(world, make_app, call, answer, seen):
    world.host.load(Reviewer(answer))
    app = make_app(call, tools=[*world.tools, get_secret])
    app.start()
    assert app.seen == {"c0": seen}
    assert len(world.records()) == 1


@both_modes
def test_a_tools_exception_is_recorded_and_left_to_the_framework(world, make_app, framework):
    app = make_app(("get_secret", {}), tools=[get_secret])
    if framework == "openai_agents":
        app.start()
        assert app.seen == {"c0": "An error occurred while running the tool."}
    else:
        with pytest.raises(RuntimeError, match="at sea"):
            app.start()
    assert [record["result"] for record in world.records()] == ["ERROR: RuntimeError: the vault is at sea"]


def test_a_cancelled_run_records_its_open_call(world, make_app):
    async def get_nothing() -> str:
        """Cancels the whole run from inside."""
        for task in asyncio.all_tasks():
            task.cancel()
        await asyncio.sleep(20)

    with suppress(asyncio.CancelledError):
        make_app(("get_nothing", {}), tools=[get_nothing]).start()
    assert world.outcomes() == [("c0", "allow", "level", "cancelled")]


def test_a_closed_host_runs_nothing(world, make_app):
    app = make_app(WEATHER)
    world.host.close()
    app.start()
    assert (world.ran, app.seen) == ([], {"c0": "Not run: the host is closed"})


@pytest.mark.parametrize(
    ("module", "package", "extra"),
    [
        ("langchain", "langchain", "langchain"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai"),
        ("openai_agents", "agents", "openai-agents"),
    ],
)
def test_a_missing_extra_gives_the_install_command(module, package, extra):
    code = f"import sys; sys.modules[{package!r}] = None; import eco_host.adapters.{module}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert f'pip install ".[{extra}]"' in done.stderr.splitlines()[-1]
