import click

hook = click.Group("hook")
