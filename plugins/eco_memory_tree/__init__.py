"""The memory tree: scored memories in SQLite, found by keywords and vectors, and synced with Obsidian."""

from eco_memory_tree.hits import Hit, Hits
from eco_memory_tree.node import Node, NodeError
from eco_memory_tree.plugin import cli_commands, plugin_setup
from eco_memory_tree.service import Branch, Memory
from eco_memory_tree.settings import MemorySettings
from eco_memory_tree.store import StoreError

name = "eco-memory-tree"

__all__ = [
    "Branch",
    "Hit",
    "Hits",
    "Memory",
    "MemorySettings",
    "Node",
    "NodeError",
    "StoreError",
    "cli_commands",
    "name",
    "plugin_setup",
]
