"""From the store to the vault."""

from typing import Any

from eco_host import EcoError
from eco_memory_tree.denials import is_denial
from eco_memory_tree.node import Node
from eco_memory_tree.store import Synced
from eco_memory_tree.sync.notes import BLANK, REVISION, Note, digest, tidy_body
from eco_memory_tree.sync.pairing import Fields, Pairing
from eco_memory_tree.sync.vault import Links, stem


def push(nodes: dict[str, Node], pairing: Pairing) -> None:
    # A lost note gets its old name back before a new one can take it, and with it the links to it.
    for id, state in pairing.synced.items():
        if id in nodes and id not in pairing.paths:
            pairing.paths[id] = pairing.vault.new_path(stem(state.path))
    for id, node in nodes.items():
        if id not in pairing.paths:
            pairing.paths[id] = pairing.vault.new_path(
                node.title or node.content, pairing.suffixes.get(id, "")
            )
    links = Links(pairing.paths)
    for id in [id for id in pairing.synced if id not in pairing.paths]:
        del pairing.synced[id]
    for id, path in pairing.paths.items():
        if id in pairing.held:
            continue
        try:
            if id in nodes:
                _push(pairing, links, nodes[id])
            elif id in pairing.removed:
                _trash(pairing, id)
        except OSError as error:
            pairing.skip(id, str(error.strerror))
        except UnicodeEncodeError:
            pairing.skip(id, "this system's locale cannot spell the name; use a UTF-8 locale")
        except EcoError as error:
            pairing.skip(id, str(error).removeprefix(f"{path}: "))


def _trash(pairing: Pairing, id: str) -> None:
    path = pairing.paths[id]
    body, trashed = pairing.vault.notes[path].body, pairing.vault.trash(path)
    pairing.report.trashed.append(path)
    if (state := pairing.synced.pop(id, None)) and state.digest != digest(body):
        pairing.conflict(id, f"it was edited, but its memory was removed; the edit is in {trashed}")


def _push(pairing: Pairing, links: Links, node: Node) -> None:
    id, ours = node.id, Fields.of(node)
    note = pairing.note(id)
    if note:
        theirs, base = pairing.fields(id, note), pairing.base(id, note)
        if theirs in (ours, base):
            changes = _changes(pairing, links, node, note, theirs)
            if theirs == ours and not changes:
                return pairing.record(id, note, ours)
            return _write(pairing, node, note, changes)
        if not is_denial(node):  # the note has an edit that only a sync from the vault can take in
            if ours != base:
                pairing.conflict(id, "both sides changed, and both were left as they are")
            return None
        trashed = pairing.vault.trash(pairing.paths[id])
        pairing.conflict(id, f"a record of the permission gate was restored; the edit is in {trashed}")
    return _write(pairing, node, BLANK, _changes(pairing, links, node, BLANK, None))


def _changes(pairing: Pairing, links: Links, node: Node, note: Note, theirs: Fields | None) -> dict[str, Any]:
    """The keys that the note has wrong or lacks. A user's way to write a right value stays."""
    ours, changes = Fields.of(node), dict[str, Any]()
    if note.id != node.id:
        changes["id"] = node.id
    if theirs is None or note.score != ours.score:
        changes["score"] = ours.score
    if theirs is None or note.tags != ours.tags:
        changes["tags"] = ours.tags
    unlinked = not (note.link or note.parent_id)
    if (
        theirs is None
        or theirs.parent_id != ours.parent_id
        or (
            ours.parent_id
            and (note.parent_id == ours.parent_id or unlinked or pairing.is_stale(node.id, note))
        )
    ):
        changes["parent"] = ours.parent_id and links.to(ours.parent_id)
    return changes


def _write(pairing: Pairing, node: Node, note: Note, changes: dict[str, Any]) -> None:
    ours, path = Fields.of(node), pairing.paths[node.id]
    state = pairing.synced.get(node.id)
    revision = max(note.revision, state.revision if state else 0) + 1
    link = note.link if state and note.link == state.link else None
    if "parent" in changes:
        link, changes["parent_id"] = changes["parent"] and changes["parent"][2:-2], None
    pairing.vault.write(path, note.edited({**changes, REVISION: revision}, tidy_body(node.content)))
    name = stem(path) if note is BLANK else pairing.former_name(node.id, note)
    pairing.synced[node.id] = Synced(path, name, revision, link, *ours)
    pairing.report.exported.append(path)
