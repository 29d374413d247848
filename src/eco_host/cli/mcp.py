import click

mcp = click.Group("mcp")
