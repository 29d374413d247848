"""Our export, and reading it or dsh's `memory_tree.json` back in."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from eco_host import EcoError, describe
from eco_memory_tree.denials import GATE
from eco_memory_tree.node import (
    Node,
    NodeError,
    cycles,
    now,
    valid_content,
    valid_label,
    valid_number,
    valid_tags,
)
from eco_memory_tree.store import Tables

FORMAT, VERSION = "eco-memory", 1
MAX_BYTES = 2**30


def write_export(nodes: Iterable[Node], file: IO[str]) -> int:
    """One node a line, so that exports can be compared and searched."""
    count = 0
    file.write(f'{{"format": "{FORMAT}", "version": {VERSION}, "nodes": [')
    for count, node in enumerate(nodes, 1):
        entry = node.to_json() | ({} if node.key is None else {"key": node.key})
        line = json.dumps(entry, ensure_ascii=False)
        file.write(("\n" if count == 1 else ",\n") + (line if line.isprintable() else json.dumps(entry)))
    file.write("\n]}\n")
    return count


def read_export(path: Path) -> list[Node]:
    """Every node of the file, or an error that names the first bad one."""
    data = _load(path)
    if not isinstance(data, dict) or not isinstance(data.get("nodes"), list):
        raise EcoError(f'{path}: expected an export or dsh\'s memory_tree.json, with a list of "nodes"')
    ours = "format" in data
    if ours and (data["format"], data.get("version")) != (FORMAT, VERSION):
        raise EcoError(f"{path}: this release reads only version {VERSION} of the format {FORMAT!r}")
    nodes: dict[str, Node] = {}
    moment = now()
    for number, entry in enumerate(data["nodes"], 1):
        try:
            node = _node(entry, ours, moment)
            if nodes.setdefault(node.id, node) != node:
                raise NodeError(f"an earlier node has the id {node.id!r} too")
        except NodeError as error:
            raise EcoError(f"{path}: node {number}: {error}") from None
    return list(nodes.values())


def add_nodes(tables: Tables, nodes: list[Node]) -> dict[str, Any]:
    """Add those whose id is new. One whose parent is nowhere, and one on each cycle, becomes a root."""
    parents = {node.id: node.parent_id for node in nodes if not tables.has(node.id)}
    rerooted = [
        id for id, parent in parents.items() if parent and not (parent in parents or tables.has(parent))
    ]
    rerooted += [cycle[0] for cycle in cycles(parents)]
    parents.update(dict.fromkeys(rerooted))
    differing = []
    for node in nodes:
        if node.id in parents:
            taken = node.key is not None and tables.by_key(node.source, node.key)
            tables.insert(replace(node, parent_id=parents[node.id], key=None if taken else node.key))
        elif (old := tables.get(node.id)) and old.content != node.content:
            differing.append(node.id)
    return {
        "added": len(parents),
        "existing": len(nodes) - len(parents),
        "differing": differing,
        "rerooted": rerooted,
    }


def _load(path: Path) -> Any:
    try:
        data = bytearray()
        with path.open("rb") as file:
            while chunk := file.read(2**20):  # a pipe has no size to look at first
                data += chunk
                if len(data) > MAX_BYTES:
                    raise EcoError(f"{path}: the file is over {MAX_BYTES >> 30} GiB")
        return json.loads(data)
    except OSError as error:
        raise EcoError(describe(error)) from None
    except json.JSONDecodeError as error:
        raise EcoError(f"{path}:{error.lineno}: invalid JSON: {error.msg}") from None
    except UnicodeDecodeError:
        raise EcoError(f"{path}: this is not UTF-8 text; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise EcoError(f"{path}: invalid JSON: {error}") from None


def _node(entry: object, ours: bool, moment: int) -> Node:
    if not isinstance(entry, dict):
        raise NodeError("expected an object")
    fields = {name: value for name, value in entry.items() if value is not None}
    content, tags, parent = _mended(fields.get("content")), fields.get("tags", []), fields.get("parent_id")
    if not isinstance(tags, list):
        raise NodeError("tags must be a list")
    source = valid_label(fields.get("source", "import"), "source")
    created = _whole(fields, "created_at", moment)
    updated = _whole(fields, "updated_at", created)
    key = fields.get("key") if ours else None
    if not isinstance(key, str | None):
        raise NodeError("key must be text")
    return Node(
        valid_label(fields.get("id"), "id"),
        # dsh lets an update blank a node, which may still be a parent.
        "" if isinstance(content, str) and not content.strip() else valid_content(content),
        valid_number(fields.get("score", 1), "score"),
        valid_tags(map(_mended, tags)),
        valid_label(parent, "parent_id") if parent else None,
        "import" if source == GATE and not ours else source,
        _whole(fields, "count", 1),
        created,
        updated,
        _whole(fields, "last_access", updated),
        _mended(key),
        valid_label(fields["title"], "title") if ours and "title" in fields else None,
    )


def _whole(fields: dict[str, Any], name: str, default: int) -> int:
    value = valid_number(fields.get(name, default), name)
    if not 0 <= value < 253_402_300_800_000:  # the year 10000
        raise NodeError(f"{name} is out of range: {value}")
    return int(value)


def _mended(value: Any) -> Any:
    """JavaScript cuts emoji in half. The half that is left becomes U+FFFD."""
    if isinstance(value, str) and not value.isascii():
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value
