"""The wiring: what the memory tree registers with its host."""

from typing import TYPE_CHECKING

from eco_host import ConfigError, Context, hookimpl
from eco_memory_tree.service import Memory
from eco_memory_tree.settings import MemorySettings
from eco_memory_tree.store import Store
from eco_memory_tree.tools import add_tools

if TYPE_CHECKING:
    import click

SERVICE = "ecoMemory"


@hookimpl
def plugin_setup(ctx: Context) -> None:
    settings = ctx.settings(MemorySettings)
    if settings.sync_on_start and not settings.obsidian_vault:
        raise ConfigError(f"{settings.where('sync_on_start')}: syncOnStart needs obsidianVault")
    store = Store(settings.store_file or ctx.home / "memory" / "memory.db")
    for path in store.files():
        ctx.own(path)
    ctx.on_close(store.close)
    memory = Memory(ctx, settings, store)
    ctx.provide(SERVICE, memory)
    add_tools(ctx, memory)


@hookimpl
def cli_commands() -> "list[click.Command]":
    from eco_memory_tree.commands import memory

    return [memory]
