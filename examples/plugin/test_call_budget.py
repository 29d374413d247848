"""`make_host` comes with eco-host. Install this plugin first, so that it is found by its name."""

from eco_host.testing import ScriptedApprover

CONFIG = {"eco-call-budget": {"maxCalls": 2}}


def test_a_person_is_asked_once_the_budget_is_spent(make_host):
    approver = ScriptedApprover(True, False)
    host = make_host(["eco-call-budget"], CONFIG, approver)
    assert [host.call("budget_left").value for _ in range(4)] == [1, 0, 0, None]
    assert [request.decision.reason for request in approver.requests] == ["the call budget is spent"] * 2


def test_checks_and_denied_calls_cost_nothing(make_host):
    host = make_host(config=CONFIG | {"eco-permission-gate": {"l4Mode": "deny"}})
    host.tool(lambda: None, name="submit_order")
    assert host.check("budget_left").kind == "allow"
    assert host.call("submit_order").error.code == "denied"
    assert host.ctx.get("callBudget").left == 2
