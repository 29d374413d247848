"""What a plugin's subcommands need. The command itself is `eco_host.cli.main`."""

import json
from collections.abc import Iterable
from typing import Any

import click

from eco_host import Approver, EcoError, Host, printable

__all__ = ["config_file", "echo", "echo_json", "json_option", "open_host", "open_service"]

CONFIG_KEY = "eco_host.config"

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")


def config_file() -> str | None:
    """The value of `--config`, which every subcommand takes."""
    return click.get_current_context().meta.get(CONFIG_KEY)


def open_host(plugins: list[str] | None = None, approver: Approver | None = None) -> Host:
    """A host under the user's config, closed when the command ends."""
    return click.get_current_context().with_resource(Host(plugins, config_file(), approver))


def open_service(plugin: str, service: str, linked: Iterable[str] = ()) -> Any:
    """One plugin's service. No other plugin is loaded but the `linked` ones."""
    if (found := open_host([plugin, *linked]).ctx.get(service)) is None:
        raise EcoError(f"{plugin} is switched off in the config")
    return found


def echo(text: str = "", *, err: bool = False, **style: Any) -> None:
    """Print text with its control characters made visible. `style` is that of `click.style`."""
    text = printable(text, keep="\n\t")
    click.echo(click.style(text, **style) if style else text, err=err)


def echo_json(value: object) -> None:
    """Print a value as one line of JSON, in which anything unprintable is escaped."""
    line = json.dumps(value, ensure_ascii=False, default=str)
    click.echo(line if line.isprintable() else json.dumps(value, default=str))
