"""`eco-host mcp serve` and `eco-host mcp proxy`. Each imports its adapter only when it runs."""

import sys

import click

from eco_host.cli import open_host
from eco_host.cli.builtin_tools import add_builtin_tools


@click.group()
def mcp() -> None:
    """Offer the host's tools to an MCP client, or guard another MCP server."""


@mcp.command()
@click.option("--builtin-tools", is_flag=True, help="Also offer shell, read_file and write_file.")
def serve(builtin_tools: bool) -> None:
    """Offer the plugins' tools over stdio. Each call goes through the plugins."""
    from eco_host.adapters.mcp import server

    host = open_host()
    if builtin_tools:
        add_builtin_tools(host)
    server.serve(host)


@mcp.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--name", required=True, metavar="NAME", help="The server's tools are judged as mcp__NAME__tool."
)
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
def proxy(name: str, command: tuple[str, ...]) -> None:
    """Start the stdio server COMMAND, and put its tool calls through the plugins.

    Exits with the server's status.
    """
    from eco_host.adapters.mcp import proxy

    sys.exit(proxy.proxy(open_host(), name, command))
