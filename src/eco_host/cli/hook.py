"""`eco-host hook`: set up the hooks of coding agents, and look after their resident host."""

import json
import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from eco_host import EcoError
from eco_host.adapters.hooks.agents import AGENTS, Agent
from eco_host.cli import config_file, echo, echo_json, json_option, open_host


@click.group()
def hook() -> None:
    """Guard Claude Code, Codex and Gemini CLI through their hooks."""


def _takes_settings(function: Callable[..., None]) -> Callable[..., None]:
    for parameter in (
        click.option("--settings", metavar="FILE", help="Change this settings file, not the user's."),
        click.option("--project", is_flag=True, help="Change the current folder's settings, not the user's."),
        click.argument("agent", type=click.Choice(AGENTS, False), callback=lambda _c, _p, name: AGENTS[name]),
    ):
        function = parameter(function)
    return function


def _settings_file(agent: Agent, project: bool, settings: str | None) -> Path:
    from eco_host.adapters.hooks.install import user_settings

    if settings == "":  # most likely an unset variable, and no wish to change the user's settings
        raise click.UsageError("--settings: expected the name of a file")
    if project and settings:
        raise click.UsageError("give either --project or --settings")
    return Path(settings or (agent.settings if project else user_settings(agent))).expanduser().absolute()


@hook.command()
@_takes_settings
@click.option("--allow", is_flag=True, help="Skip the agent's own prompt for calls that the policy allows.")
def install(agent: Agent, project: bool, settings: str | None, allow: bool) -> None:
    """Add the hook to an agent's settings, and keep all else in them."""
    from eco_host.adapters.hooks.install import hooks_are_off, install

    if allow and "allow" not in agent.obeys:
        raise click.UsageError(f"--allow: a hook cannot skip the prompts of {agent.title}")
    config = open_host().ctx.config_file  # a broken one would stop the agent's every call
    path = _settings_file(agent, project, settings)
    options = ["--allow"] * allow + (["--config", str(config)] if config_file() else [])
    changed = install(agent, path, options)
    echo(f"Installed the hook in {path}" if changed else f"The hook is already in {path}")
    if hooks_are_off(path):
        echo("That file switches all hooks off. Nothing is guarded until you switch them on.", fg="yellow")
    echo(agent.advice or f"Restart {agent.title} to load it.")
    where = ["--project"] * project + (["--settings", str(path)] if settings else [])
    echo(f"To undo: {shlex.join(['eco-host', 'hook', 'uninstall', agent.name, *where])}")


@hook.command()
@_takes_settings
def uninstall(agent: Agent, project: bool, settings: str | None) -> None:
    """Take the hook out of an agent's settings."""
    from eco_host.adapters.hooks.install import uninstall

    path = _settings_file(agent, project, settings)
    echo(f"Removed the hook from {path}" if uninstall(agent, path) else f"The hook is not in {path}")


def _tell_resident(operation: str) -> dict[str, Any]:
    """Its status, which is empty when none is running."""
    import eco_hook

    here = os.getcwd()
    try:
        with suppress(ConnectionError):  # it was just ending
            if reply := eco_hook.exchange(eco_hook.folder(), operation):
                return dict(json.loads(reply[1]))
    except eco_hook.HookError as error:
        raise EcoError(str(error)) from None
    finally:
        os.chdir(here)
    return {}


@hook.command()
@json_option
def status(as_json: bool) -> None:
    """Show the resident host that answers the hooks. This starts none."""
    found = _tell_resident("status")
    if as_json:
        return echo_json({"running": bool(found), **found})
    echo("The resident host is running." if found else "No resident host is running. A hook starts one.")
    for name, value in found.items():
        echo(f"  {name.replace('_', ' '):19}{', '.join(value) if isinstance(value, list) else value}")
    return None


@hook.command()
def stop() -> None:
    """Stop the resident host. The next hook starts a new one, and no open call is lost."""
    found = _tell_resident("stop")
    echo(f"Stopped the resident host (pid {found['pid']})." if found else "No resident host is running.")
