"""The audit chain's hooks."""

from typing import TYPE_CHECKING

from eco_audit_chain.service import Audit
from eco_audit_chain.settings import AuditSettings
from eco_audit_chain.tools import add_tools
from eco_host import Call, Context, Decision, Result, hookimpl

if TYPE_CHECKING:
    import click

SERVICE = "ecoAudit"


@hookimpl
def plugin_setup(ctx: Context) -> None:
    audit = Audit(ctx.settings(AuditSettings), ctx.home)
    ctx.on_close(audit.close)
    for path in audit.paths:
        ctx.own(path)
    ctx.provide(SERVICE, audit)
    add_tools(ctx, audit)


@hookimpl(trylast=True)  # another plugin may still stop the call
def tools_dispatch(ctx: Context, call: Call, decision: Decision) -> None:
    if audit := ctx.get(SERVICE):  # None while the plugin is being unloaded
        audit.call_started(call, decision)


@hookimpl(tryfirst=True)  # before a policy's own hook calls `record_denied`
def tools_result(ctx: Context, call: Call, result: Result) -> None:
    if audit := ctx.get(SERVICE):
        audit.call_ended(call, result)


@hookimpl
def cli_commands() -> "list[click.Command]":
    from eco_audit_chain.commands import audit

    return [audit]
