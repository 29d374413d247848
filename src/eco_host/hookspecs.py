"""The hooks that a plugin may implement. Each takes only the arguments that it names."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

from eco_host.calls import Call, Result
from eco_host.context import Context
from eco_host.decisions import Decision

if TYPE_CHECKING:
    import click

hookspec = pluggy.HookspecMarker("eco_host")
hookimpl = pluggy.HookimplMarker("eco_host")


@hookspec
def plugin_setup(ctx: Context) -> None:
    """Read settings, and register services and tools. Raising stops the load."""


@hookspec
def tools_pre_execute(ctx: Context, call: Call) -> Decision | None:
    """Judge a call, with no side effects. Deny beats ask beats allow, and raising denies."""


@hookspec
def tools_dispatch(ctx: Context, call: Call, decision: Decision) -> Decision | None:
    """The call is cleared and about to run. Raising, or returning a denial, stops it."""


@hookspec
def tools_post_execute(ctx: Context, call: Call, result: Result) -> Result | Decision | None:
    """The tool has run. Return a `Result` to replace its value or error; a denial, or raising, blocks it."""


@hookspec
def tools_result(ctx: Context, call: Call, result: Result) -> None:
    """Observe the end of a call: exactly once, be it run, denied, failed or cancelled."""


@hookspec
def cli_commands() -> "Iterable[click.Command] | None":
    """Subcommands for `eco-host`. This is called with no host."""
