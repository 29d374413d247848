"""Two-way sync with an Obsidian vault, against what each note held at the last sync."""

import fcntl
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eco_host import EcoError, describe
from eco_memory_tree.store import Store
from eco_memory_tree.sync.pairing import Pairing
from eco_memory_tree.sync.pull import pull
from eco_memory_tree.sync.push import push
from eco_memory_tree.sync.vault import Vault


def sync(store: Store, folder: Path, direction: str, owned: Iterable[Path]) -> dict[str, Any]:
    """The store is locked only to change it, never for file work. `owned` paths are not notes."""
    folder = Path(os.path.realpath(folder))
    if os.path.isfile(folder):
        raise EcoError(f"cannot sync: {folder} is a file; obsidianVault names a folder")
    try:
        with store.writing():  # a bad store is reported before the vault is touched
            if direction != "from":
                folder.mkdir(parents=True, exist_ok=True)
        with open(os.open(store.sync_lock, os.O_CREAT | os.O_RDWR, 0o600)) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return _sync(store, Vault(folder, owned), str(folder), direction)
    except OSError as error:
        raise EcoError(f"cannot sync: {describe(error)}") from None


def _sync(store: Store, vault: Vault, name: str, direction: str) -> dict[str, Any]:
    with store.reading() as tables:
        pairing = Pairing(vault, tables.synced(name), tables.ids(), tables.removed())
    if direction != "to":
        with store.writing() as tables:
            pull(tables, pairing)
            tables.save_synced(name, pairing.synced)
    if direction != "from":
        with store.reading() as tables:
            nodes, pairing.removed = {node.id: node for node in tables.all()}, tables.removed()
        push(nodes, pairing)
        with store.writing() as tables:
            tables.save_synced(name, pairing.synced)
    with store.reading() as tables:
        count = tables.totals().nodes
    conflicts = list(pairing.conflicts.values())
    return {"direction": direction, **vars(pairing.report), "conflicts": conflicts, "nodes": count}
