"""The host in front of an OpenAI Agents SDK agent: `guard(agent, host)`."""

import copy
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from eco_host import EcoError, Host
from eco_host.adapters import requiring

with requiring("openai-agents"):
    from agents import Agent, Handoff, RunContextWrapper, Tool, ToolApprovalItem

from eco_host.adapters._openai_tools import Guard

__all__ = ["guard", "question"]

A = TypeVar("A", bound=Agent[Any])


def guard(agent: A, host: Host, *, who: str = "agent") -> A:
    """Send every tool call of `agent` through `host`, and return the same agent.

    That covers its MCP tools, its clones, and the agents that it hands off to or calls as tools.
    An ask is one of the run's `interruptions`. `who` names the agent in the records.
    """
    if isinstance(agent, _Guarded):
        if agent.eco_guard.host is not host:
            raise EcoError(f"the agent {agent.name!r} is already guarded by another host")
        return agent
    own = type(agent)
    # The SDK has no middleware. A subclass sees each turn's tools, and `clone()` keeps it.
    guarded: Any = type(own.__name__, (_Guarded, own), {"eco_guard": Guard(host, who)})
    agent.tools = guarded.eco_guard.tools(agent.tools)  # first, as it refuses some
    agent.__class__ = guarded
    _spread(agent)
    return agent


def question(interruption: ToolApprovalItem) -> str:
    """What to show a person for one of a run's `interruptions`: the whole call, and why it is asked about."""
    if not isinstance(agent := interruption.agent, _Guarded):
        raise EcoError(f"the agent {agent.name!r} is not guarded")
    calls = agent.eco_guard.calls_in(interruption)
    return "\n".join(call.question(call.check()) for call in calls)


class _Guarded(Agent[Any]):
    eco_guard: ClassVar[Guard]

    def __post_init__(self) -> None:
        super().__post_init__()  # type: ignore[no-untyped-call]
        _spread(self)

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        _spread(self)
        _record_rejections(self, run_context)
        return self.eco_guard.tools(await super().get_all_tools(run_context))


def _spread(agent: Any) -> None:
    """Guard the tools and agents that `agent` has now. A resumed run may start in any of those agents."""
    tools = agent.eco_guard.tools(agent.tools)
    if any(new is not old for new, old in zip(tools, agent.tools, strict=True)):
        agent.tools = tools
    others = [getattr(tool, "_agent_instance", None) for tool in tools]
    for index, target in enumerate(agent.handoffs):
        if not isinstance(target, Handoff):
            others.append(target)
        elif target._agent_ref:
            others.append(target._agent_ref())
        elif not isinstance(target.on_invoke_handoff, _LateTarget):
            agent.handoffs[index] = target = copy.copy(target)
            target.on_invoke_handoff = _LateTarget(target.on_invoke_handoff, agent.eco_guard)
    for other in filter(None, others):
        guard(other, agent.eco_guard.host, who=agent.eco_guard.who)


@dataclass
class _LateTarget:
    """A `Handoff` that was built directly names its agent only when it is invoked."""

    invoke: Callable[..., Awaitable[Any]]
    by: Guard

    async def __call__(self, context: RunContextWrapper[Any], text: str) -> Any:
        return guard(await self.invoke(context, text), self.by.host, who=self.by.who)


def _record_rejections(agent: _Guarded, context: RunContextWrapper[Any]) -> None:
    """No hook or guardrail runs for a rejected call, but the SDK asks the run's context once what to say."""

    def get_rejection_message(*args: Any, **kwargs: Any) -> str | None:
        item = kwargs.get("existing_pending")
        if item and item.agent.name == agent.name:  # an agent that runs as a tool records its own
            for call in agent.eco_guard.calls_in(item):
                call.begin(approved=False)
        return type(context).get_rejection_message(context, *args, **kwargs)

    context.get_rejection_message = get_rejection_message  # type: ignore[method-assign]
