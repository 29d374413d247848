"""From the vault to the store."""

from dataclasses import replace

from eco_memory_tree.denials import imitates_denial, is_denial, refuse_forgery
from eco_memory_tree.node import CONTROL, Node, NodeError, cycles, new_id, new_node, now
from eco_memory_tree.store import Tables
from eco_memory_tree.sync.notes import Note, tidy_body
from eco_memory_tree.sync.pairing import Fields, Pairing
from eco_memory_tree.sync.vault import stem

_UNKNOWN = object()


def pull(tables: Tables, pairing: Pairing) -> None:
    old = {node.id: node for node in tables.all()}
    pairing.removed = tables.removed()
    merged: dict[str, Node] = {}
    for id in pairing.paths:
        if id not in pairing.removed and (note := pairing.note(id)):
            try:
                nodes = _merge(pairing, note, old[id]) if id in old else _create(pairing, id, note)
                merged.update((node.id, node) for node in nodes)
            except NodeError as error:
                pairing.skip(id, str(error))
    _settle_parents(pairing, old, merged)
    moment = now()
    for id, node in merged.items():
        if node == old.get(id):
            continue
        if id in old:
            tables.replace(old[id], replace(node, updated_at=moment, last_access=moment))
        else:
            tables.insert(node)
        if id in pairing.paths:
            pairing.report.imported.append(pairing.paths[id])


def _create(pairing: Pairing, id: str, note: Note) -> list[Node]:
    theirs, title = pairing.fields(id, note), _title(pairing, id, note)
    _record(pairing, id, note, theirs)
    node = new_node(note.body, note.score, note.tags, parent_id=None, source="obsidian", key=None)
    return [replace(node, id=id, parent_id=theirs.parent_id, title=title)]


def _title(pairing: Pairing, id: str, note: Note) -> str | None:
    name = CONTROL.sub(" ", stem(pairing.paths[id]))
    return None if imitates_denial(name) or (note.is_from_dsh and name == id) else name


def _record(pairing: Pairing, id: str, note: Note, theirs: Fields) -> None:
    pairing.record(id, note, theirs)
    pairing.synced[id] = pairing.synced[id]._replace(name=stem(pairing.paths[id]))


def _merge(pairing: Pairing, note: Note, node: Node) -> list[Node]:
    """The node with the note's changes and, if they clash with the store's, a copy of it as it was."""
    theirs, ours, base = pairing.fields(node.id, note), Fields.of(node), pairing.base(node.id, note)
    before = base._asdict() if base else {}
    if not base and (theirs.parent_id is None or theirs.parent_id in pairing.removed):
        before["parent_id"] = theirs.parent_id  # with no history, a lost parent says nothing against ours
    edits = {
        name: value
        for name, value in theirs._asdict().items()
        if value not in (getattr(ours, name), before.get(name, _UNKNOWN))
    }
    if edits and is_denial(node):
        pairing.conflict(node.id, "a record of the permission gate cannot be changed")
        return []
    clash = None
    if any(getattr(ours, name) != before.get(name, _UNKNOWN) for name in edits):
        clash = "both sides changed"
    if edits.pop("digest", None):
        if not note.body:
            raise NodeError("the note is empty; its memory keeps its text")
        edits["content"] = note.body
        if pairing.lost_its_id(node.id, note) and tidy_body(node.content) not in note.body:
            clash = "the note lost its id and its text, and may be another one"
    refuse_forgery(edits.get("content"), set(edits.get("tags", ())) - set(ours.tags))
    if stem(pairing.paths[node.id]) != pairing.former_name(node.id, note) and not is_denial(node):
        edits["title"] = _title(pairing, node.id, note)
    _record(pairing, node.id, note, theirs)
    if not clash:
        return [replace(node, **edits)] if edits else []
    copy = replace(node, id=new_id(), key=None, last_access=now())
    pairing.suffixes[copy.id] = " (conflict)"
    pairing.conflict(node.id, f"{clash}; the store's version is kept as {copy.id}", copy=copy.id)
    return [replace(node, **edits), copy]


def _settle_parents(pairing: Pairing, old: dict[str, Node], merged: dict[str, Node]) -> None:
    """Drop parents that do not exist, and undo moves that would make a cycle."""
    nodes = old | merged
    parents = {id: node.parent_id if node.parent_id in nodes else None for id, node in nodes.items()}
    before = {id: node.parent_id for id, node in old.items()}
    while loops := list(cycles(parents)):
        for loop in loops:
            id = next(id for id in loop if parents[id] != before.get(id))
            parents[id] = before.get(id)
            pairing.synced[id] = pairing.synced[id]._replace(parent_id=parents[id])
            pairing.skip(id, "its parent would make a cycle, and was not taken")
    for id, node in merged.items():
        merged[id] = replace(node, parent_id=parents[id])
