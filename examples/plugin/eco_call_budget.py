"""Once a host has run `maxCalls` calls, ask before each further one."""

import threading

from pydantic import Field

from eco_host import Context, Decision, EcoError, Settings, hookimpl

name = "eco-call-budget"


class BudgetSettings(Settings):
    env_prefix = "ECO_BUDGET_"

    max_calls: int = Field(100, ge=0, description="Calls that may run before a person is asked.")


class Budget:
    def __init__(self, calls: int) -> None:
        self.left = calls
        self._lock = threading.Lock()

    def spend(self) -> bool:
        with self._lock:
            if self.left == 0:
                return False
            self.left -= 1
            return True


@hookimpl
def plugin_setup(ctx: Context) -> None:
    budget = Budget(ctx.settings(BudgetSettings).max_calls)
    ctx.provide("callBudget", budget)

    def budget_left() -> int:
        """How many more calls can run before a person is asked."""
        return budget.left

    ctx.add_tool(budget_left, level="L1")


@hookimpl
def tools_pre_execute(ctx: Context) -> Decision | None:
    # This only looks: `host.check` calls it too, for calls that never run.
    return None if ctx.get("callBudget").left else Decision.ask("the call budget is spent")


@hookimpl
def tools_dispatch(ctx: Context, decision: Decision) -> None:
    if not ctx.get("callBudget").spend() and decision.by != "person":
        raise EcoError("another call took the last of the budget")
