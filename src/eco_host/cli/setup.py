"""`eco-host init` and `eco-host plugins`."""

import os
from importlib.resources import files

import click

from eco_host import EcoError, make_private_dir
from eco_host.cli import config_file, echo, echo_json, json_option, open_host
from eco_host.config import default_home, locate
from eco_host.plugins import installed


@click.command()
@click.argument("file", required=False)
def init(file: str | None) -> None:
    """Write a commented starter config to FILE, or else to where the config is read from."""
    path, _ = locate(config_file() if file is None else file, default_home())
    make_private_dir(path.absolute().parent)
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as target:
            target.write(files(__package__).joinpath("starter.yaml").read_bytes())
    except FileExistsError:
        raise EcoError(f"{path} already exists, and was left as it is") from None
    echo(f"Wrote {path}")


@click.command()
@json_option
def plugins(as_json: bool) -> None:
    """Show the installed plugins, with their services and tools."""
    host = open_host()
    for name in installed():
        services = [service for service, owner in host.services.items() if owner == name]
        tools = [tool for tool in host.tools.values() if tool.owner == name]
        if as_json:
            listed = [{"name": tool.name, "level": tool.level} for tool in tools]
            echo_json({"name": name, "loaded": name in host.plugins, "services": services, "tools": listed})
            continue
        echo(name if name in host.plugins else f"{name} (switched off)", bold=True)
        for service in services:
            echo(f"  service  {service}")
        for tool in tools:
            echo(f"  tool     {tool.name} {tool.level or ''}".rstrip())
