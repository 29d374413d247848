"""`eco-host policy` and `eco-host grant`."""

import json
import re
import sys
import time
from datetime import UTC, datetime
from typing import Any

import click
from pydantic.alias_generators import to_camel

from eco_host.cli import echo, echo_json, json_option, open_service
from eco_permission_gate.grants import Grant
from eco_permission_gate.service import Gate

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}


def _service() -> Gate:
    service: Gate = open_service("eco-permission-gate", "ecoPolicy", linked=["eco-audit-chain"])
    return service


@click.group()
def policy() -> None:
    """Inspect the permission policy."""


@policy.command()
@json_option
def show(as_json: bool) -> None:
    """Print the policy in force, and where each entry is written."""
    summary = _service().show()
    if as_json:
        return echo_json(summary)
    echo(f"digest: {summary.pop('digest')}")
    for name, value in summary.pop("settings").items():
        echo(f"{to_camel(name)}: {value if isinstance(value, str) else json.dumps(value)}")
    for name, entries in summary.items():
        if entries:
            echo(f"\n{name.replace('_', ' ').capitalize()}", bold=True)
        for number, entry in enumerate(entries, 1):
            reason = f" - {entry['reason']}" if entry.get("reason") else ""
            echo(f"  {_line(number, entry)}{reason}  ({entry['where']})")
    return None


def _line(number: int, entry: dict[str, Any]) -> str:
    if "action" in entry:
        return f"{number}. {entry['action']} {json.dumps(entry['match'], ensure_ascii=False)}"
    return f"{entry['tool']}: {entry['level']}" if "level" in entry else str(entry["text"])


@policy.command()
@json_option
def lint(as_json: bool) -> None:
    """Find shadowed rules, allows that run anything, and overrides in conflict. Exits 1 if there are any."""
    findings = _service().lint()
    for finding in findings:
        if as_json:
            echo_json(finding._asdict())
        else:
            echo(f"{finding.where}: {finding.kind}: {finding.message}")
    if not findings and not as_json:
        echo("No problems found.")
    sys.exit(bool(findings))


@click.group()
def grant() -> None:
    """Answer asks ahead of time, for unattended runs. A grant never lifts a deny."""


def _seconds(_ctx: click.Context, _option: click.Parameter, text: str) -> float:
    if match := re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhdw])", text.strip().lower()):
        return float(match[1]) * _SECONDS[match[2]]
    try:
        return datetime.fromisoformat(text.strip()).timestamp() - time.time()
    except ValueError:
        raise click.BadParameter(
            f"expected a span such as 30m, 2h or 7d, or an ISO time, not {text!r}"
        ) from None


def _print(grant: Grant, as_json: bool) -> None:
    expires = datetime.fromtimestamp(grant.expires, UTC).isoformat(timespec="seconds")
    if as_json:
        echo_json(grant._asdict() | {"expires": expires})
    else:
        echo(
            f"{grant.id}  {grant.tool}  uses left: {grant.uses}  expires: {expires}  {grant.reason}".rstrip()
        )


@grant.command()
@click.argument("tool")
@click.option(
    "--expires",
    default="1h",
    show_default=True,
    callback=_seconds,
    help="A span (30m, 2h, 7d) or an ISO time.",
)
@click.option(
    "--uses", default=1, show_default=True, type=click.IntRange(1, 10**9), help="How many calls it answers."
)
@click.option("--reason", default="", help="Why, for the audit chain.")
@json_option
def add(tool: str, expires: float, uses: int, reason: str, as_json: bool) -> None:
    """Allow calls that would ask, to tools that match the glob TOOL."""
    _print(_service().add_grant(tool, expires, uses, reason), as_json)


@grant.command("list")
@json_option
def list_grants(as_json: bool) -> None:
    """List the grants that can still be used."""
    grants = _service().grants()
    for each in grants:
        _print(each, as_json)
    if not grants and not as_json:
        echo("No grants.")


@grant.command()
@click.argument("id")
def revoke(id: str) -> None:
    """End the grant ID."""
    echo(f"Revoked {_service().revoke_grant(id).id}.")
