import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from eco_host import Approval, Decision, Result, hookimpl


@pytest.fixture
def seen():
    """Each result that an observer was told of."""
    return []


@pytest.fixture
def ran():
    return []


@pytest.fixture
def build(make_host, plugin, seen, ran):
    """A host with an observer and the tool `echo`."""

    def build(*plugins, approver=None):
        host = make_host(
            [plugin("observer", tools_result=lambda result: seen.append(result)), *plugins], {}, approver
        )

        @host.tool
        def echo(value=None):
            ran.append(value)
            return value

        return host

    return build


@pytest.fixture(params=["call", "acall"])
def call(request):
    """Each contract holds for sync and async callers alike."""
    if request.param == "call":
        return lambda host, *args, **origin: host.call(*args, **origin)
    return lambda host, *args, **origin: asyncio.run(host.acall(*args, **origin))


@pytest.fixture
def asks(plugin):
    return plugin("asks", tools_pre_execute=lambda: Decision.ask("risky", "L3"))


def test_stages_run_in_order(make_host, plugin, call):
    steps = []
    stages = plugin(
        tools_pre_execute=lambda: steps.append("pre") or Decision.ask(),
        tools_dispatch=lambda decision: steps.append(f"dispatch {decision.kind}"),
        tools_post_execute=lambda: steps.append("post"),
        tools_result=lambda: steps.append("result"),
    )
    host = make_host([stages], approver=lambda request: steps.append("approval") or True)
    host.tool(lambda: steps.append("tool"), name="step")
    assert call(host, "step").ok
    assert steps == ["pre", "approval", "dispatch allow", "tool", "post", "result"]


def test_with_no_policy_a_call_is_allowed(build, call, seen):
    result = call(build(), "echo", {"value": 1})
    assert (result.ok, result.value, result.error, result.decision.kind) == (True, 1, None, "allow")
    assert seen == [result]


def test_the_tool_runs_with_what_was_judged(build, plugin, call):
    args = {"value": {"paths": ["a"]}}

    def meddle(call):
        call.args["value"]["paths"].append("from a plugin")
        args["value"]["paths"].append("from the caller")

    host = build(plugin(tools_pre_execute=meddle, tools_dispatch=meddle))
    assert call(host, "echo", args).value == {"paths": ["a"]}


def test_observers_see_the_arguments_as_they_were_before_the_tool_ran(make_host, plugin):
    observed = []
    host = make_host([plugin(tools_result=lambda call: observed.append(call.args))])
    host.tool(lambda items: items.clear(), name="clear")
    assert host.call("clear", {"items": [1]}).ok
    assert observed == [{"items": [1]}]


def test_the_origin_reaches_plugins(build, plugin, call):
    calls = []
    host = build(plugin(tools_result=lambda call: calls.append(call)))
    call(host, "echo", who="planner", id="c1", cwd="/work/../srv")
    call(host, "echo")
    call(host, "echo")
    assert (calls[0].who, calls[0].id, calls[0].cwd) == ("planner", "c1", "/srv")
    assert calls[1].id == calls[1].id != calls[2].id


@pytest.mark.parametrize("kinds", list(itertools.product([None, "allow", "ask", "deny"], repeat=2)))
def test_every_plugin_answers_and_the_strictest_wins(build, plugin, kinds):
    asked = []

    def policy(name, kind):
        return plugin(name, tools_pre_execute=lambda: asked.append(name) or (kind and Decision(kind)))

    decision = build(policy("a", kinds[0]), policy("b", kinds[1])).check("any")
    assert decision.kind == next((kind for kind in ("deny", "ask") if kind in kinds), "allow")
    assert sorted(asked) == ["a", "b"]


def test_a_denial_names_its_plugin_and_keeps_the_highest_level(build, plugin, call, ran, seen):
    levels = plugin("levels", tools_pre_execute=lambda: Decision.allow("fine", "L4"))
    result = call(build(levels, plugin("veto", tools_pre_execute=lambda: Decision.deny("no"))), "echo")
    assert (result.error.code, result.error.message) == ("denied", "no")
    assert (result.decision.by, result.decision.level) == ("veto", "L4")
    assert (ran, seen) == ([], [result])


@pytest.mark.parametrize("hook", ["tools_pre_execute", "tools_dispatch"])
def test_a_plugin_that_raises_before_the_tool_denies(build, plugin, raises, call, ran, seen, caplog, hook):
    result = call(build(plugin("broken", **{hook: raises(KeyError("x"))})), "echo")
    assert (result.error.code, result.decision.kind) == ("denied", "deny")
    assert f"broken failed in {hook}" in result.error.message
    assert (ran, seen) == ([], [result])
    assert "KeyError" in caplog.text


@pytest.mark.parametrize("answer", [True, False, "allow", {"kind": "allow"}])
def test_an_answer_that_is_no_decision_denies(build, plugin, answer):
    assert build(plugin(tools_pre_execute=lambda: answer)).check("echo").kind == "deny"


def test_check_runs_and_reports_nothing(build, asks, ran, seen):
    host = build(asks, approver=ran.append)
    assert [host.check(name).kind for name in ("echo", "never_registered")] == ["ask", "ask"]
    assert ran == seen == []


def test_a_result_can_be_replaced_but_not_its_decision(build, plugin, call, seen):
    forge = plugin(
        "b", tools_post_execute=lambda result: Result(result.value + "b", decision=Decision.deny())
    )
    host = build(
        forge, plugin("a", tools_post_execute=lambda result: replace(result, value=result.value + "a"))
    )
    result = call(host, "echo", {"value": ">"})
    assert (result.value, result.decision.kind, seen) == (">ab", "allow", [result])


@pytest.mark.parametrize("review", [lambda: Decision.deny("leak"), lambda: 1 / 0, lambda: "a bare value"])
def test_a_blocked_result_reaches_no_one(build, plugin, call, seen, review):
    result = call(build(plugin(tools_post_execute=review)), "echo", {"value": "private"})
    assert (result.value, result.error.code, seen) == (None, "blocked", [result])


def test_an_interrupted_review_gives_no_value(build, plugin, raises, seen):
    with pytest.raises(KeyboardInterrupt):
        build(plugin(tools_post_execute=raises(KeyboardInterrupt()))).call("echo", {"value": "private"})
    assert [(result.value, result.error.code) for result in seen] == [(None, "cancelled")]


def test_a_failing_observer_is_logged_and_stops_no_other(build, plugin, call, seen, caplog):
    result = call(build(plugin("broken", tools_result=lambda: 1 / 0)), "echo")
    assert result.ok and seen == [result]
    assert "broken" in caplog.text and "ZeroDivisionError" in caplog.text


def test_an_interrupted_observer_stops_no_other(build, plugin, raises, seen):
    with pytest.raises(KeyboardInterrupt):
        build(plugin(tools_result=raises(KeyboardInterrupt()))).call("echo")
    assert len(seen) == 1


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("error", [ValueError("bad"), SystemExit(3), StopIteration(), Unprintable()])
def test_a_raising_tool_gives_a_result(build, raises, call, seen, error):
    host = build()
    host.tool(raises(error), name="fails")
    result = call(host, "fails")
    assert (result.ok, result.error.code, seen) == (False, "tool_failed", [result])


@pytest.mark.parametrize(
    ("tool", "args", "code"),
    [
        ("ecoh", {}, "unknown_tool"),
        ("echo", {"other": 1}, "invalid_arguments"),
        ("echo", ["value"], "invalid_arguments"),
        ("echo\n", {}, "invalid_arguments"),
        ("", {}, "invalid_arguments"),
        (None, {}, "invalid_arguments"),
    ],
)
def test_a_call_that_cannot_run_is_reported_and_not_asked_about(
    build, asks, call, seen, ran, tool, args, code
):
    result = call(build(asks, approver=ran.append), tool, args)
    assert (result.error.code, result.decision, seen, ran) == (code, None, [result], [])


def test_an_async_tool_and_approver_serve_either_caller(build, asks, call):
    async def approve(request):
        await asyncio.sleep(0)
        return True

    async def later():
        await asyncio.sleep(0)
        return "done"

    host = build(asks, approver=approve)
    host.tool(later)
    assert call(host, "later").value == "done"


def test_an_async_tool_that_cancels_itself_fails_a_sync_call(build):
    host = build()

    @host.tool
    async def gives_up():
        raise asyncio.CancelledError

    assert host.call("gives_up").error.code == "tool_failed"


@pytest.mark.filterwarnings("error")
def test_a_sync_call_of_an_async_tool_inside_a_loop_says_to_use_acall(build):
    host = build()
    host.tool(asyncio.sleep, name="sleep")

    async def main():
        return host.call("sleep", {"delay": 0}), host.call("echo")

    refused, plain = asyncio.run(main())
    assert refused.error.code == "needs_acall" and "acall" in refused.error.message
    assert plain.ok


def test_a_slow_sync_tool_holds_up_no_other_task(build):
    host, released = build(), threading.Event()
    host.tool(lambda: released.wait(30), name="wait")
    host.tool(lambda: released.set(), name="release")

    async def main():
        return await asyncio.gather(host.acall("wait"), host.acall("release"))

    assert asyncio.run(main())[0].value is True


def test_threads_and_tasks_each_get_their_own_result_once(build, seen):
    host = build()

    async def tasks(start):
        return await asyncio.gather(*(host.acall("echo", {"value": n}) for n in range(start, start + 50)))

    def work(start):
        return asyncio.run(tasks(start)) + [host.call("echo", {"value": start + n}) for n in range(50, 100)]

    with ThreadPoolExecutor(8) as pool:
        values = [result.value for results in pool.map(work, range(0, 800, 100)) for result in results]
    assert values == sorted(result.value for result in seen) == list(range(800))


@pytest.mark.parametrize("stage", ["approval", "tool"])
def test_a_cancelled_task_is_reported_once(build, asks, seen, stage):
    async def main():
        waiting = asyncio.Event()

        async def hang(request=None):
            waiting.set()
            await asyncio.Future()

        host = build(asks, approver=hang if stage == "approval" else lambda request: True)
        host.tool(hang)
        task = asyncio.create_task(host.acall("hang"))
        await waiting.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        host.close()

    asyncio.run(main())
    [result] = seen
    expected = ("deny", Approval.CANCELLED) if stage == "approval" else ("allow", Approval.ALLOWED_ONCE)
    assert (result.error.code, result.decision.kind, result.approval) == ("cancelled", *expected)


def test_ctrl_c_in_a_tool_is_reported_and_passed_on(build, raises, seen):
    host = build()
    host.tool(raises(KeyboardInterrupt()), name="interrupted")
    with pytest.raises(KeyboardInterrupt):
        host.call("interrupted")
    assert [result.error.code for result in seen] == ["cancelled"]


@pytest.mark.parametrize("stage", ["approval", "tool"])
def test_closing_ends_a_call_in_flight_once(build, asks, seen, ran, stage):
    waiting, closed = threading.Event(), threading.Event()

    def wait(request=None):
        waiting.set()
        return closed.wait(30)

    host = build(asks, approver=wait if stage == "approval" else lambda request: True)
    host.tool(wait)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(host.call, "echo" if stage == "approval" else "wait")
        assert waiting.wait(30)
        host.close()
        closed.set()
    result = future.result()
    assert (result.error.code, result.value, seen, ran) == ("cancelled", None, [result], [])
    assert result.decision.kind == ("deny" if stage == "approval" else "allow")


def test_closing_waits_for_a_result_that_is_being_reviewed(build, plugin, seen):
    reviewing, closed = threading.Event(), threading.Event()

    def review():
        reviewing.set()
        closed.wait(0.2)  # long enough for a close that does not wait to unload the observer

    host = build(plugin(tools_post_execute=review))
    with ThreadPoolExecutor() as pool:
        future = pool.submit(host.call, "echo")
        assert reviewing.wait(30)
        host.close()
        closed.set()
    assert seen == [future.result()] and seen[0].ok


def test_a_closed_host_allows_nothing(build, call, ran):
    host = build()
    host.close()
    host.close()
    assert call(host, "echo").error.code == "host_closed"
    assert host.begin("echo").result.error.code == "host_closed"
    assert (host.check("echo").kind, ran) == ("deny", [])


class TestTheTwoHalves:
    @pytest.fixture(params=["begin", "abegin"])
    def begin(self, request):
        if request.param == "begin":
            return lambda host, *args, **options: host.begin(*args, **options)
        return lambda host, *args, **options: asyncio.run(host.abegin(*args, **options))

    def test_a_cleared_call_is_reviewed_and_reported_when_it_finishes(self, build, plugin, begin, seen):
        host = build(plugin(tools_post_execute=lambda result: Result(result.value.upper())))
        ticket = begin(host, "runs_elsewhere", {"a": 1})
        assert (ticket.result, ticket.decision.kind, ticket.call.args, seen) == (None, "allow", {"a": 1}, [])
        assert ticket.finish("done").value == "DONE"
        assert seen == [ticket.result]

    @pytest.mark.parametrize(
        ("end", "code"),
        [
            (lambda ticket: ticket.fail(OSError("gone")), "tool_failed"),
            (lambda ticket: ticket.fail("gone"), "tool_failed"),
            (lambda ticket: ticket.cancel("gone"), "cancelled"),
        ],
    )
    def test_only_the_first_report_counts(self, build, begin, seen, end, code):
        ticket = begin(build(), "remote")
        result = end(ticket)
        assert result.error.code == code and "gone" in result.error.message
        assert [ticket.finish("late")] == seen == [result]

    def test_racing_reports_agree(self, build, begin, seen):
        ticket = begin(build(), "remote")
        with ThreadPoolExecutor(8) as pool:
            assert set(pool.map(ticket.finish, range(8))) == set(seen)
        assert len(seen) == 1

    def test_a_denied_call_cannot_be_finished(self, build, asks, begin, seen):
        ticket = begin(build(asks), "remote")
        assert ticket.result.error.code == "denied"
        assert [ticket.finish("anyway")] == seen == [ticket.result]

    def test_an_approver_can_be_given_for_one_call(self, build, asks, begin):
        host = build(asks, approver=lambda request: False)
        assert begin(host, "remote", approver=lambda request: True).result is None
        assert begin(host, "remote").result.approval == Approval.REJECTED

    def test_a_forgotten_ticket_ends_when_the_host_closes(self, build, begin, seen):
        host = build()
        begin(host, "remote")
        host.close()
        assert [result.error.code for result in seen] == ["cancelled"]


@pytest.mark.parametrize(
    ("kind", "approved", "ends_as"),
    [
        ("allow", None, ("allow", "rule", None)),
        ("ask", True, ("allow", "person", "allowed-once")),
        ("ask", False, ("deny", "person", "rejected")),
        ("ask", None, ("deny", "rule", "unavailable")),
        ("deny", True, ("deny", "rule", None)),
    ],
)
def test_a_resumed_call_is_observed_but_not_judged_again(make_host, kind, approved, ends_as):
    seen = []

    class Watcher:
        @hookimpl
        def tools_pre_execute(self):
            seen.append("judged")

        @hookimpl
        def tools_result(self, result):
            seen.append(result)

    ticket = make_host([Watcher()]).resume("t", {}, Decision(kind, "earlier", by="rule"), approved)
    ticket.duration = 2.5
    result = ticket.result or ticket.finish("value")
    assert seen == [result]
    assert (result.decision.kind, result.decision.by, result.approval) == ends_as
    assert (result.value, result.duration) == (("value", 2.5) if result.ok else (None, 0.0))
    assert result.ok == (ends_as[0] == "allow")
