"""The gate's wiring to the host."""

from typing import TYPE_CHECKING

from eco_host import Call, Context, Decision, Result, hookimpl
from eco_permission_gate import links
from eco_permission_gate.service import Gate
from eco_permission_gate.tools import add_tools

if TYPE_CHECKING:
    import click

SERVICE = "ecoPolicy"


@hookimpl
def plugin_setup(ctx: Context) -> None:
    service = Gate(ctx)
    ctx.provide(SERVICE, service)
    add_tools(ctx, service)


@hookimpl(tryfirst=True)  # among equal verdicts the first is kept, and the gate's names its rule
def tools_pre_execute(ctx: Context, call: Call) -> Decision:
    service: Gate = ctx.get(SERVICE)
    return service.decide(call)


@hookimpl
def tools_dispatch(ctx: Context, call: Call, decision: Decision) -> Decision | None:
    service: Gate = ctx.get(SERVICE)
    return service.confirm(call, decision)


@hookimpl
def tools_result(ctx: Context, call: Call, result: Result) -> None:
    if result.decision and result.decision.kind == "deny" and (service := ctx.get(SERVICE)):
        links.record_denial(ctx, call, result.decision, service.settings.record_denied_to_memory)


@hookimpl
def cli_commands() -> "list[click.Command]":
    from eco_permission_gate.commands import grant, policy

    return [policy, grant]
