"""The `eco-host` command: its own subcommands, and those of the installed plugins."""

import sys
from typing import Any, cast

import click
import pluggy

from eco_host import EcoError, PluginError, hookspecs, redact
from eco_host.cli import CONFIG_KEY, echo
from eco_host.cli.calls import check, run
from eco_host.cli.hook import hook
from eco_host.cli.mcp import mcp
from eco_host.cli.setup import init, plugins
from eco_host.errors import describe
from eco_host.plugins import GROUP, installed, resolve


def _remember_config(ctx: click.Context, _option: click.Parameter, value: str | None) -> None:
    if value is not None:
        ctx.meta[CONFIG_KEY] = value


def _add_config_option(command: click.Command) -> None:
    if not any(parameter.name == "config" for parameter in command.params):
        click.option(
            "--config",
            metavar="FILE",
            callback=_remember_config,
            expose_value=False,
            is_eager=True,
            help="The config file. Default: $ECO_CONFIG, or else $ECO_HOME/eco.yaml.",
        )(command)
    for child in getattr(command, "commands", {}).values():
        _add_config_option(child)


def build() -> click.Group:
    """The whole command tree."""
    root = click.Group(
        "eco-host",
        commands=[run, check, init, plugins, mcp, hook],
        help="Run the tool calls of AI agents through a permission gate, an audit chain and a memory tree.",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    click.version_option(package_name="eco-host")(root)
    manager, points = pluggy.PluginManager(GROUP), installed()
    manager.add_hookspecs(hookspecs)
    for name in points:
        try:
            manager.register(resolve(name, points), name)
        except (PluginError, pluggy.PluginValidationError):
            continue  # it may be switched off; if it is not, opening a host reports it
    for impl in manager.hook.cli_commands.get_hookimpls():
        try:
            commands: list[Any] = list(cast(Any, impl.function()) or ())
        except Exception as error:
            # The other commands must go on working, or the user could not even switch it off and check.
            echo(f"Warning: {impl.plugin_name} failed in cli_commands: {redact(describe(error))}", err=True)
            continue
        for command in commands:
            if command.name in root.commands:
                raise PluginError(f"{impl.plugin_name}: the subcommand {command.name!r} already exists")
            root.add_command(command)
    _add_config_option(root)
    return root


def main() -> None:
    try:
        build()(prog_name="eco-host")
    except (EcoError, OSError) as error:
        echo(f"Error: {redact(describe(error))}", err=True)
        sys.exit(2)
