"""`eco-host run` and `eco-host check`."""

import json
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import click

from eco_host import Decision, Host, Result, printable, redact, shorten, terminal_approver
from eco_host.cli import echo, echo_json, json_option, open_host
from eco_host.cli.builtin_tools import add_builtin_tools
from eco_host.cli.call_file import CallLine, call_from_words, read_calls

_COLOURS = {"allow": "green", "ask": "yellow", "deny": "red", "error": "red"}


def _takes_calls(function: Callable[..., None]) -> Callable[..., None]:
    file_help = 'Read calls from lines of {"tool": ..., "args": ..., "expect": ...}; - is standard input.'
    function = click.option("--file", metavar="FILE", help=file_help)(json_option(function))
    function = click.argument("words", nargs=-1, metavar="[KEY=VALUE]...")(function)
    return click.argument("tool", required=False)(function)


def _calls(
    host: Host, tool: str | None, words: tuple[str, ...], file: str | None
) -> list[tuple[int, CallLine]]:
    """All of them, so that a bad line stops the command before anything runs."""
    if tool is not None and file is None:
        return [(0, call_from_words(tool, words, host.tools.get(tool)))]
    if tool is None and file is not None:
        return list(read_calls(file))
    raise click.UsageError("give either TOOL KEY=VALUE... or --file")


class _Report:
    """Prints each call's outcome, and works out the exit status."""

    def __init__(self, file: str | None, as_json: bool) -> None:
        self.file, self.as_json = file, as_json
        self.counts: Counter[str] = Counter()
        self.unmet = 0

    def add(
        self, number: int, line: CallLine, decision: Decision | None, result: Result | None = None
    ) -> None:
        kind, level = ("error", None) if decision is None else (decision.kind, decision.level)
        asked = result is not None and result.approval is not None
        met = line.is_met_by(kind) or (asked and line.is_met_by("ask"))
        self.counts[kind] += 1
        self.unmet += not met
        if self.as_json:
            echo_json(
                _as_json(line, decision, result)
                | ({"expect": line.expect, "met": met} if line.expect else {})
            )
            return
        args = " ".join(f"{key}={_brief(value)}" for key, value in redact(line.args).items())
        label = click.style(f"{kind:5}", fg=_COLOURS[kind], bold=True)
        click.echo(f"{label} {level or '--'} {printable(f'{line.tool} {args}'.rstrip())}")
        if decision is not None:
            parts = decision.parts if result is None and len(decision.parts) > 1 else ()
            for part in parts:
                text = shorten(redact(part.text), 100)
                _indented(printable(f"{part.kind:5} {text}: {redact(part.reason)}"), dim=True)
            # The verdict may come from no part, but from a grant or another plugin.
            if all(part.kind != kind for part in parts):
                _indented(printable(redact(decision.reason, given=line.args)), dim=True)
        if result is not None and kind != "deny":
            _indented(f"{result.error.code}: {result.error}" if result.error else _text(result.value))
        if not met:
            _indented(f"{self.file}:{number}: expected {line.expect}", fg="red")

    def finish(self, failed: bool) -> None:
        if self.file and not self.as_json:
            counts = ", ".join(f"{count} {kind}" for kind, count in sorted(self.counts.items())) or "none"
            total, unmet = self.counts.total(), f"; {self.unmet} not as expected" if self.unmet else ""
            echo(f"\n{total} {'call' if total == 1 else 'calls'}: {counts}{unmet}")
        sys.exit(bool(self.unmet) if self.file else failed)


def _as_json(line: CallLine, decision: Decision | None, result: Result | None) -> dict[str, Any]:
    data: dict[str, Any] = {"tool": line.tool, "decision": getattr(decision, "kind", None)}
    data |= {name: getattr(decision, name, None) for name in ("level", "reason", "by", "rule")}
    data["reason"] = redact(data["reason"], given=line.args)
    data["parts"] = [] if decision is None else redact([part._asdict() for part in decision.parts])
    if result is not None:
        error = result.error and {"code": result.error.code, "message": result.error.message}
        data |= {"approval": result.approval, "ok": result.ok, "value": result.value, "error": error}
    return data


def _brief(value: Any) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), 120)


def _text(value: Any) -> str:
    if isinstance(value, dict) and value.keys() == {"exit_code", "stdout", "stderr"}:
        streams = [value["stdout"].rstrip("\n"), value["stderr"].rstrip("\n")]
        return "\n".join(filter(None, [*streams, value["exit_code"] and f"exit code {value['exit_code']}"]))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _indented(text: str, **style: Any) -> None:
    for line in text.removesuffix("\n").split("\n") if text else ():
        echo(f"         {line}", **style)


@click.command()
@_takes_calls
def check(tool: str | None, words: tuple[str, ...], file: str | None, as_json: bool) -> None:
    """Say what the policy would decide. Nothing runs or is recorded.

    Exits 1 when a single call is not allowed, or when a line's `expect` is not met.
    """
    host, report = open_host(), _Report(file, as_json)
    for number, line in _calls(host, tool, words, file):
        report.add(number, line, host.check(line.tool, line.args))
    report.finish(failed=not report.counts["allow"])


@click.command()
@_takes_calls
def run(tool: str | None, words: tuple[str, ...], file: str | None, as_json: bool) -> None:
    """Run calls through the plugins, with the tools shell, read_file and write_file.

    Exits 1 when a single call is not allowed or fails, or when a line's `expect` is not met.
    """
    host, report = open_host(approver=terminal_approver), _Report(file, as_json)
    add_builtin_tools(host)
    failed = False
    for number, line in _calls(host, tool, words, file):
        result = host.call(line.tool, line.args)
        report.add(number, line, result.decision, result)
        failed = not result.ok
    report.finish(failed)
