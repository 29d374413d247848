"""`eco-host audit`."""

import os
import shlex
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from eco_audit_chain import display
from eco_audit_chain.export import FORMATS
from eco_audit_chain.filters import Filters
from eco_audit_chain.records import AuditError, Record
from eco_audit_chain.service import DEFAULT_LIMIT, MAX_LIMIT, Audit
from eco_audit_chain.verifier import Progress
from eco_host import printable
from eco_host.cli import echo, echo_json, json_option, open_service

Command = Callable[..., None]

_QUIET_SECONDS = 0.5
_COUNT = click.IntRange(0)
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

_offset_option = click.option("--offset", type=_COUNT, default=0, help="Skip this many records first.")
_checkpoint_option = click.option(
    "--checkpoint", "checkpoints", metavar="FILE", multiple=True, help="Checkpoints kept elsewhere."
)


def _open() -> Audit:
    service: Audit = open_service("eco-audit-chain", "ecoAudit")
    return service


def _any_log(command: Command) -> Command:
    """Pass the command the configured log, or the one that `--dir` names."""

    @click.option("--dir", "folder", type=_FOLDER, help="Read the log in this folder, such as a copy.")
    @wraps(command)
    def run(folder: Path | None, **options: Any) -> None:
        log = _open().at(folder) if folder else _open()
        if folder:
            log.require_log()
        command(log, **options)

    return run


def _filter_options(command: Command) -> Command:
    for name, field in reversed(Filters.model_fields.items()):
        metavar = "TIME" if name in ("from_", "to") else "TEXT"
        command = click.option(f"--{name.rstrip('_')}", name, metavar=metavar, help=field.description)(
            command
        )
    return command


def _output_option(default: str) -> Callable[[Command], Command]:
    path, text = click.Path(dir_okay=False, allow_dash=True), "The file to write; - is standard output."
    return click.option("-o", "--output", type=path, default=default, show_default=True, help=text)


@contextmanager
def _progress(label: str) -> Iterator[Progress]:
    """A bar on standard error, once the work has proved to be long."""
    started = time.monotonic()
    bars: list[tuple[Any, int]] = []
    with ExitStack() as stack:

        def show(done: int, total: int) -> None:
            if not bars and sys.stderr.isatty() and time.monotonic() - started > _QUIET_SECONDS:
                from rich.console import Console
                from rich.progress import Progress as Bar

                bar = Bar(console=Console(stderr=True), transient=True, redirect_stdout=False)
                bars.append((stack.enter_context(bar), bar.add_task(label)))
            for bar, task in bars:
                bar.update(task, completed=done, total=total)

        yield show


def _write(log: Audit, output: str, pieces: Iterable[str]) -> None:
    """Write to standard output, or to a file that is private like the log."""
    if output == "-":
        shown = (printable(piece, keep="\r\n") for piece in pieces) if sys.stdout.isatty() else pieces
        sys.stdout.buffer.writelines(piece.encode() for piece in shown)
        sys.stdout.buffer.flush()
        return
    target = Path(output).resolve()
    if any(target.is_relative_to(path.resolve()) for path in (*log.paths, _open().folder)):
        raise AuditError(f"{output}: this is among the audit log's own files; write somewhere else")
    with open(output, "w", encoding="utf-8", newline="", opener=lambda p, f: os.open(p, f, 0o600)) as file:
        file.writelines(pieces)


def _print_records(records: Iterable[Record], as_json: bool) -> None:
    for record in records:
        if as_json:
            echo_json(record)
        else:
            echo(display.line(record), fg="red" if record.get("decision") == "deny" else None)


@click.group()
def audit() -> None:
    """Verify, read and look after the audit log."""


@audit.command()
@_checkpoint_option
@click.option("--public-key", "keys", metavar="KEY", multiple=True, help="The key to trust: hex, or a file.")
@json_option
@_any_log
def verify(log: Audit, checkpoints: tuple[str, ...], keys: tuple[str, ...], as_json: bool) -> None:
    """Check that the log is complete and unchanged. Exits 1 when it is not."""
    with _progress("Verifying") as progress:
        verdict = log.verify(checkpoints, keys, progress=progress)
    if as_json:
        echo_json(verdict)
    else:
        echo(display.status(verdict), fg="green" if verdict["ok"] else "red")
        for problem in verdict["problems"]:
            echo(f"  {problem}")
        for warning in verdict["warnings"]:
            echo(f"  Note: {warning}")
        if not (verdict["ok"] or keys or click.get_current_context().params["folder"]):
            command = shlex.join(
                ["eco-host", "audit", "recover", *(f"--checkpoint={c}" for c in checkpoints)]
            )
            echo(f"`{command}` keeps a damaged log as evidence and starts a new one.")
    click.get_current_context().exit(0 if verdict["ok"] else 1)


@audit.command()
@_filter_options
@click.option("-n", "--limit", type=click.IntRange(0, MAX_LIMIT), default=DEFAULT_LIMIT, show_default=True)
@_offset_option
@json_option
@_any_log
def query(log: Audit, as_json: bool, **options: Any) -> None:
    """Show records, newest first."""
    with _progress("Searching") as progress:
        records = log.query(progress=progress, **options)
    _print_records(records, as_json)
    if not records and not as_json:
        echo("No record matches.", err=True)


@audit.command()
@_filter_options
@json_option
@_any_log
def summary(log: Audit, as_json: bool, **filters: Any) -> None:
    """Count by decision, level, operation, tool and hour."""
    with _progress("Counting") as progress:
        counts = log.summary(progress=progress, **filters)
    if as_json:
        echo_json(counts)
    else:
        echo("\n".join(display.summary(counts)))


@audit.command()
@click.option("-n", "--lines", "count", type=_COUNT, default=10, show_default=True, help="How many records.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing records as they are written.")
@_filter_options
@json_option
@_any_log
def tail(log: Audit, as_json: bool, **options: Any) -> None:
    """Show the last records, in the order written."""
    _print_records(log.tail(**options), as_json)


@audit.command()
@click.option("--format", type=click.Choice(FORMATS, False), help="Default: csv for a .csv file, else jsonl.")
@_output_option("-")
@_filter_options
@click.option("-n", "--limit", type=_COUNT, help="Stop after this many records.")
@_offset_option
@_any_log
def export(log: Audit, format: str | None, output: str, **options: Any) -> None:
    """Write records as JSON Lines or CSV, oldest first."""
    format = format or ("csv" if output.lower().endswith(".csv") else "jsonl")
    on_screen = output == "-" and sys.stdout.isatty()
    with _progress("Exporting") as progress:
        _write(log, output, log.export(format, progress=None if on_screen else progress, **options))


@audit.command()
@_output_option("-")
@_filter_options
@click.option("-n", "--limit", type=_COUNT, default=1000, show_default=True, help="Records in the table.")
@_any_log
def report(log: Audit, output: str, **options: Any) -> None:
    """Write a self-contained HTML page about the log."""
    if output == "-" and sys.stdout.isatty():
        raise click.UsageError("name the page's file, as in: eco-host audit report -o audit.html")
    with _progress("Reading") as progress:
        page = log.report(progress=progress, **options)
    _write(log, output, [page])
    if output != "-":
        echo(f"Wrote {output}")


@audit.command()
def checkpoint() -> None:
    """Print a signed checkpoint to keep elsewhere."""
    echo_json(_open().checkpoint())


@audit.command()
def key() -> None:
    """Print the public key, with which a copy is verified."""
    echo(_open().public_key())


@audit.command()
@click.option("--before", metavar="TIME", required=True, help="An ISO date or time, or an age such as 90d.")
def trim(before: str) -> None:
    """Remove whole old segments, and record that."""
    with _progress("Verifying") as progress:
        removed = _open().trim(before, progress=progress)
    if removed["segments"]:
        records = display.counted(removed["records"], "record")
        echo(f"Removed {records} in {display.counted(removed['segments'], 'segment')}.")
    else:
        echo("Nothing was removed: only whole segments go, oldest first, and never the one being written.")


@audit.command()
@_checkpoint_option
def recover(checkpoints: tuple[str, ...]) -> None:
    """Keep a damaged log as evidence, and start a new one."""
    with _progress("Verifying") as progress:
        evidence = _open().recover(checkpoints, progress=progress)
    echo(f"The damaged log is kept in {evidence}\nA new log has begun, with a record of the damage.")


@audit.command("import")
@click.argument("folder", metavar="DIR", type=_FOLDER)
def import_(folder: Path) -> None:
    """Verify a dsh audit log, and bring its records in."""
    with _progress("Importing") as progress:
        counts = _open().import_dsh(folder, progress=progress)
    echo(f"Imported {display.counted(counts['imported'], 'record')}; {counts['skipped']:,} already here.")
