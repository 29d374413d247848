"""The time of one hook, as a process, beside `python -c pass` and other hooks.

    python benchmarks/bench_hook.py [--commands FILE] [--peer COMMAND]...

FILE has one shell command a line, such as NL2Bash's. They are judged, never run. A peer is a Claude Code
hook, such as Dippy (github.com/ldayton/Dippy) or `bashgate hook`, on the same version of Python.
"""

import argparse
import itertools
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from table import Row, show, side_by_side

PYTHON = [sys.executable, "-c", "pass"]
HOOK = [str(Path(sys.executable).with_name("eco-hook")), "claude"]
STOP = [sys.executable, "-m", "eco_host", "hook", "stop"]
COMMANDS = ["git status", "ls -la src | head", "make test", "grep -rn TODO src", "git push origin main"]
ROUNDS = 100
TARGET = 2

Call = tuple[str, dict[str, str]]


def job(argv: list[str], payloads: Iterable[bytes]) -> Callable[[], object]:
    remaining = iter(payloads)
    return lambda: subprocess.run(argv, input=next(remaining), stdout=subprocess.DEVNULL, check=True)


def payloads(event: str, calls: list[Call], response: str = "") -> Iterator[bytes]:
    """The calls in turn, without end. A call's two hooks share its number."""
    texts = [
        json.dumps(
            {"session_id": "s", "cwd": os.getcwd(), "hook_event_name": event, "tool_use_id": str(number)}
            | {"tool_name": tool, "tool_input": args, "tool_response": response}
        ).encode()
        for number, (tool, args) in enumerate(calls)
    ]
    return itertools.cycle(texts)


def warm(
    work: str, calls: list[Call], response: str, peers: list[list[str]], target: int | None
) -> list[Row]:
    jobs = [
        job(PYTHON, itertools.repeat(b"")),
        job(HOOK, payloads("PreToolUse", calls)),
        job(HOOK, payloads("PostToolUse", calls, response)),
        *(job(peer, payloads("PreToolUse", calls)) for peer in peers),
    ]
    side_by_side(*jobs, rounds=3)
    rounds = ROUNDS if target else ROUNDS // 10
    bare, before, after, *others = (seconds * 1000 for seconds in side_by_side(*jobs, rounds=rounds))
    return [
        Row(f"hook, before {work}", before, "ms", "python -c pass", bare, "within", target),
        Row(f"hook, after {work}", after, "ms", "python -c pass", bare, "within", target),
        *(
            Row(f"hook, before {work}", before, "ms", Path(peer[0]).name, theirs)
            for peer, theirs in zip(peers, others, strict=True)
        ),
    ]


def cold(calls: list[Call]) -> Row:
    stop, hook = job(STOP, itertools.repeat(b"")), job(HOOK, payloads("PreToolUse", calls))
    _, bare, first = side_by_side(stop, job(PYTHON, itertools.repeat(b"")), hook)
    return Row(
        "hook, first call (starts the host)", first * 1000, "ms", "python -c pass", bare * 1000, "within"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--commands", type=Path, metavar="FILE")
    parser.add_argument("--peer", type=shlex.split, action="append", default=[], metavar="COMMAND")
    options = parser.parse_args()
    commands = options.commands.read_text().splitlines() if options.commands else COMMANDS
    shell = [("Bash", {"command": command}) for command in commands[:: len(commands) // ROUNDS or 1]]
    source = Path(argparse.__file__).read_text()

    def write(size: int) -> list[Call]:
        return [("Write", {"file_path": "a.py", "content": (source * (size // len(source) + 1))[:size]})]

    with tempfile.TemporaryDirectory() as scratch:
        for name in [name for name in os.environ if name.startswith("ECO_")]:
            del os.environ[name]
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed module has its bytecode
        os.environ["HOME"] = scratch
        os.mkdir(workspace := f"{scratch}/workspace")
        here = os.getcwd()
        os.chdir(workspace)
        try:
            rows = [
                *warm("a shell call", shell, source[:1000], options.peer, TARGET),
                *warm("a read of 10 kB", [("Read", {"file_path": "a.py"})], source[:10_000], [], TARGET),
                *warm("a write of 10 kB", write(10_000), "", [], TARGET),
                *warm("a write of 1 MB", write(1_000_000), "", [], None),
                cold(shell),
            ]
        finally:
            subprocess.run(STOP, stdout=subprocess.DEVNULL, check=True)
            os.chdir(here)
    show(rows)


if __name__ == "__main__":
    main()
