"""`eco-host memory`."""

import sys
from datetime import datetime
from typing import Any, get_args

import click

from eco_host import EcoError, shorten
from eco_host.cli import echo, echo_json, json_option, open_service
from eco_memory_tree.denials import GATE, refuse_forgery
from eco_memory_tree.node import MAX_CONTENT, Node
from eco_memory_tree.service import Direction, Memory

MAX_INDENT = 20

tag_option = click.option("-t", "--tag", "tags", multiple=True, metavar="TAG", help="A tag. Repeatable.")


def _service() -> Memory:
    service: Memory = open_service("eco-memory-tree", "ecoMemory")
    return service


@click.group()
def memory() -> None:
    """Add, find, sync and prune memories."""


@memory.command()
@click.argument("content")
@click.option("--score", type=float, default=1, show_default=True, help="Its importance.")
@tag_option
@click.option("--parent", metavar="ID", help="The memory to put it under.")
@json_option
def add(content: str, score: float, tags: tuple[str, ...], parent: str | None, as_json: bool) -> None:
    """Store CONTENT, or standard input for -, and print its id."""
    if content == "-":
        try:
            content = click.open_file("-", encoding="utf-8-sig").read(MAX_CONTENT + 2).removesuffix("\n")
        except UnicodeDecodeError:
            raise EcoError("standard input is not UTF-8 text") from None
    refuse_forgery(content, tags)
    node = _service().add(content, score, tags, parent)
    echo_json(node.to_json()) if as_json else echo(node.id)


@memory.command()
@click.argument("query", nargs=-1, required=True)
@click.option(
    "-n", "--limit", type=click.IntRange(0), default=10, show_default=True, help="The most results."
)
@tag_option
@click.option("--under", metavar="ID", help="Only this memory and those under it.")
@click.option("--vector", is_flag=True, help="Rank by vectors alone.")
@json_option
def search(
    query: tuple[str, ...], limit: int, tags: tuple[str, ...], under: str | None, vector: bool, as_json: bool
) -> None:
    """Find memories, best first. A ~ marks one that is only next to a match."""
    service = _service()
    hits = (service.vector_search if vector else service.search)(
        " ".join(query), limit, tags=tags, under=under
    )
    if as_json:
        return echo_json(hits.to_json())
    for hit in hits:
        echo(f"{hit.relevance:6.2f} {' ' if hit.matched else '~'} {_line(hit.node)}", dim=not hit.matched)
    for remark in filter(None, [None if hits else "Nothing matches.", hits.hint]):
        echo(remark, err=True)
    return None


@memory.command()
@click.argument("id")
@json_option
def show(id: str, as_json: bool) -> None:
    """Print one memory in full."""
    if (node := _service().get(id)) is None:
        raise EcoError(f"the memory {id!r} does not exist")
    fields = node.to_json()
    if not as_json:
        del fields["content"]
        for name in ("created_at", "updated_at", "last_access"):
            fields[name] = datetime.fromtimestamp(fields[name] // 1000)
    _print(fields, as_json)
    if not as_json:
        echo(f"\n{node.content}")


@memory.command()
@click.argument("id", required=False)
@click.option("--depth", type=click.IntRange(0), help="How many levels to show below the roots.")
@json_option
def tree(id: str | None, depth: int | None, as_json: bool) -> None:
    """Print the tree, or the branch of ID. With --json, one memory a line, each with its depth."""
    stack = [(branch, 0) for branch in reversed(_service().tree(id))]
    while stack:
        branch, level = stack.pop()
        if as_json:
            echo_json({**branch.node.to_json(), "depth": level})
        else:
            hidden = f"  (+{len(branch.children)})" if level == depth and branch.children else ""
            echo("  " * min(level, MAX_INDENT) + _line(branch.node) + hidden)
        if level != depth:
            stack += [(child, level + 1) for child in reversed(branch.children)]


@memory.command()
@json_option
def stats(as_json: bool) -> None:
    """Count the memories, by source and by tag."""
    _print(_service().stats(), as_json)


@memory.command()
@click.argument("direction", type=click.Choice(get_args(Direction)), default="both")
@json_option
def sync(direction: Direction, as_json: bool) -> None:
    """Carry changes to the Obsidian vault, from it, or both ways. Exits 1 if a note was skipped."""
    report = _service().sync(direction)
    if as_json:
        echo_json(report)
    else:
        kinds = ("imported", "exported", "trashed", "conflicts", "skipped")
        echo(", ".join(f"{len(report[kind]):,} {kind}" for kind in kinds))
        for problem in (*report["conflicts"], *report["skipped"]):
            echo(problem["reason"], err=True)
    sys.exit(bool(report["skipped"]))


@memory.command()
@click.option("--min-score", type=float, help="Remove what scores under this.")
@click.option("--max-age-days", type=float, help="Remove what was not found or changed in this many days.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@json_option
def prune(min_score: float | None, max_age_days: float | None, dry_run: bool, as_json: bool) -> None:
    """Remove unimportant or unused memories. Those tagged security or denied stay."""
    report = _service().prune(min_score, max_age_days, dry_run)
    if as_json:
        return echo_json(report)
    verb = "would be removed" if dry_run else "removed"
    gone, protected, left = report["candidates"], report["protected"], report["remaining_nodes"]
    echo(f"{gone:,} {verb}, {protected:,} protected, {left:,} left")
    for node in report["sample"]:
        echo(f"  {node['id']}  {' '.join(node['content'].split())}")
    if not (min_score or max_age_days):
        echo("Give --min-score or --max-age-days, other than 0, to remove anything.", err=True)
    return None


@memory.command()
@click.argument("id")
def delete(id: str) -> None:
    """Delete one memory. Its children become roots."""
    if not _service().remove(id):
        raise EcoError(f"the memory {id!r} does not exist")


@memory.command()
def embed() -> None:
    """Make every missing vector now, so that no search waits for them."""
    echo(f"{_service().embed():,} with a vector")


@memory.command()
@click.option("-o", "--output", metavar="FILE", default="-", help="Write here, not to standard output.")
def export(output: str) -> None:
    """Write every memory as JSON."""
    if output == "-":
        _service().export(click.open_file("-", "w", "utf-8"))
    else:
        echo(f"{_service().export_file(output):,} written to {output}")


@memory.command("import")
@click.argument("file")
@json_option
def import_(file: str, as_json: bool) -> None:
    """Add the memories of an export, or of dsh's memory_tree.json, keeping their ids."""
    report = _service().import_file(file)
    if as_json:
        return echo_json(report)
    echo(f"{report['added']:,} added, {report['existing']:,} already here")
    for id in report["differing"]:
        echo(f"{id}: the store has other content under this id, and keeps it", err=True)
    for id in report["rerooted"]:
        echo(f"{id}: now a root, because its parent is missing or makes a cycle", err=True)
    return None


def _line(node: Node) -> str:
    """The id comes with the gate's mark, where no content can imitate it."""
    mark = f" ({GATE}, {node.count:,}x)" if node.source == GATE else ""
    title = f"{node.title}: " if node.title else ""
    text = shorten(title + " ".join(node.content[:1000].split()), 100)
    return f"{node.id}{mark}  {text}" + "".join(f" #{tag}" for tag in node.tags)


def _print(fields: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return echo_json(fields)
    for name, value in fields.items():
        if isinstance(value, dict | list):
            items = value.items() if isinstance(value, dict) else value
            value = ", ".join(item if isinstance(item, str) else f"{item[0]} ({item[1]:,})" for item in items)
        echo(f"{name:<{max(map(len, fields))}}  {'-' if value in (None, '') else value}")
    return None
