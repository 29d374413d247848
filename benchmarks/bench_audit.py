"""The audit chain beside agent-governance-toolkit-core's FileAuditSink, a bare sync and a plain scan.

Usage: bench_audit.py [--records N] [--calls FILE]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

from table import Row, show, side_by_side

from eco_host import Host

PLUGIN = "eco-audit-chain"
Entry = dict[str, Any]

# Measures a command from a small process of its own: a child's peak starts at its parent's size.
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(peak / (1e6 if sys.platform == "darwin" else 976.6))"""


def entries(calls: Path | None) -> Iterator[Entry]:
    """Records of tool calls without end. No two made-up calls have the same arguments."""
    rng = random.Random(0)
    tools = ["shell", "read_file", "write_file", "search_docs", "mcp__git__log", "submit_order"]
    made_up = ({"tool": rng.choice(tools), "args": {"command": f"grep -rn item{n} src/"}} for n in count())
    real = calls and [json.loads(line) for line in calls.read_bytes().splitlines()]
    for call in cycle(real) if real else made_up:
        denied = rng.random() < 0.05
        yield {
            "when": round(time.time(), 3),
            "who": f"agent-{rng.randrange(8)}",
            "what": f"tool_call:{call['tool']}",
            "result": "DENIED: not on the whitelist" if denied else f"{rng.randrange(10**6)} bytes",
            "cost": f"{rng.randrange(200)}ms",
            "level": rng.choice(["L1", "L1", "L2", "L3"]),
            "decision": "deny" if denied else "allow",
            "reason": "not on the whitelist" if denied else "reads only",
            "call_id": rng.randbytes(12).hex(),
            "args": call["args"],
        }


def events(source: Iterator[Entry]) -> Iterator[tuple[Entry, str]]:
    """Each entry with its operation, after a start record where a host would write one."""
    for entry in source:
        if entry["level"] == "L3" and entry["decision"] == "allow":
            yield entry, "tool_start"
        yield entry, "tool_call"


def open_host(home: Path, durability: str = "process") -> Host:
    return Host([PLUGIN], {PLUGIN: {"durability": durability}}, home=home)


def feed(write: Callable[[Any], object], items: list[Any], size: int) -> Callable[[], None]:
    """A job that passes the next `size` of `items` to `write`."""
    left = iter(items)
    return lambda: deque(map(write, islice(left, size)), 0).clear()


def against_the_sink(scratch: Path, calls: Path | None) -> Iterator[Row]:
    from agentmesh.governance.audit import AuditEntry
    from agentmesh.governance.audit_backends import FileAuditSink

    size, rounds, kind = 2000, 15, "real arguments" if calls else "short arguments"
    batch = list(islice(entries(calls), size * rounds))
    ready = [  # built outside the timing, in the sink's favour
        AuditEntry(
            event_type="tool_call",
            agent_did=e["who"],
            action=e["what"],
            policy_decision=e["decision"],
            trace_id=e["call_id"],
            data={key: e[key] for key in ("when", "result", "cost", "level", "reason", "args")},
        )
        for e in batch
    ]
    sink = FileAuditSink(scratch / f"{kind}.jsonl", os.urandom(32))
    with open_host(scratch / kind) as host:
        audit = host.ctx.get("ecoAudit")
        jobs = feed(lambda e: audit.append(e, "tool_call"), batch, size), feed(sink.write, ready, size)
        ours, theirs = (t / size * 1e6 for t in side_by_side(*jobs, rounds=rounds))
        yield Row(f"audit append, no sync, {kind}", ours, "µs", "FileAuditSink", theirs, "faster", 4)
        assert audit.verify()["ok"] and sink.verify_integrity()[0]
        ours, theirs = (
            t / len(batch) * 1e6 for t in side_by_side(audit.verify, sink.verify_integrity, rounds=5)
        )
        yield Row(f"audit verify, a record, {kind}", ours, "µs", "FileAuditSink", theirs, "faster", 5)


def against_a_bare_sync(scratch: Path) -> Iterator[Row]:
    size, rounds = 50, 101
    batch = list(islice(entries(None), size * rounds))
    with open_host(scratch / "synced", "disk") as host, (scratch / "bare").open("ab", buffering=0) as file:
        audit = host.ctx.get("ecoAudit")
        line = json.dumps(audit.append(batch[0], "tool_call"), separators=(",", ":")).encode()

        def bare(_: object) -> None:
            file.write(line)
            getattr(os, "fdatasync", os.fsync)(file.fileno())

        host.tool(lambda command: "12 lines", name="read", level="L1")
        jobs = [lambda e: audit.append(e, "tool_call"), lambda e: host.call("read", e["args"]), bare]
        times = side_by_side(*(feed(job, batch, size) for job in jobs), rounds=rounds)
    ours, call, theirs = (t / size * 1e6 for t in times)
    yield Row("audit append, synced", ours, "µs", "write and fdatasync", theirs, "within", 1.43)
    yield Row("an L1 call with audit alone, synced", call, "µs", "write and fdatasync", theirs, "within")


def on_a_large_log(scratch: Path, records: int) -> Iterator[Row]:
    large, small, source = scratch / "large", scratch / "small", entries(None)
    for home, size in ((large, records), (small, 1000)):
        with open_host(home) as host:
            append = host.ctx.get("ecoAudit").append
            for event in islice(events(source), size):
                append(*event)
    at = f"at {records:,}"

    def scan() -> Iterator[Entry]:
        for path in sorted((large / "audit").glob("*.jsonl")):
            with path.open(encoding="utf-8") as file:
                yield from map(json.loads, file)

    def scan_query() -> list[Entry]:
        return list(deque((r for r in scan() if r["decision"] == "deny" and r["who"] == "agent-3"), 20))[::-1]

    def start(home: Path) -> None:
        with open_host(home) as host:
            host.ctx.get("ecoAudit").append({"decision": "allow"})

    with open_host(large) as host, open_host(small) as other:
        audit, words = host.ctx.get("ecoAudit"), count()
        [indexing] = side_by_side(audit.summary, rounds=1)
        assert audit.query(decision="deny", who="agent-3") == scan_query()
        *ours, query, summary = side_by_side(
            lambda: audit.query(decision="deny", who="agent-3"),
            lambda: audit.query(keyword="item7 "),
            lambda: audit.query(keyword=f"absent{next(words)}"),
            audit.summary,
            scan_query,
            lambda: Counter(
                (r["decision"], r["level"], r["operation"], r["timestamp"] // 3600) for r in scan()
            ),
            rounds=3,
        )
        for work, taken, theirs, target in [
            ("query by decision and who, repeated", ours[0], query, 20),
            ("query for a rare keyword, repeated", ours[1], query, 20),
            ("query for a rare keyword, first time", ours[2], query, None),
            ("summary, repeated", ours[3], summary, 20),
            ("summary, building the index", indexing, summary, None),
        ]:
            yield Row(
                f"audit {work}, {at}", taken * 1e3, "ms", "json.loads scan", theirs * 1e3, "faster", target
            )

        jobs = [
            feed(h.ctx.get("ecoAudit").append, list(islice(source, 15 * 200)), 200) for h in (host, other)
        ]
        big, little = (t / 200 * 1e6 for t in side_by_side(*jobs, rounds=15))
        yield Row(f"audit append {at}", big, "µs", "at 1,000", little, "within", 1.2)
    big, little = (t * 1e3 for t in side_by_side(lambda: start(large), lambda: start(small), rounds=31))
    yield Row(f"audit start, append and close {at}", big, "ms", "at 1,000", little, "within", 1.2)

    for command in ("verify", "export", "export --format csv", "query --decision deny", "summary", "report"):
        argv = [sys.executable, "-c", PEAK, sys.executable, "-m", "eco_host", "audit", *command.split()]
        began = time.perf_counter()
        peak = float(subprocess.check_output(argv, env={**os.environ, "ECO_HOME": str(large)}))
        yield Row(f"eco-host audit {command} {at}", time.perf_counter() - began, "s")
        if command.startswith(("verify", "export")):
            yield Row("  its peak memory", peak, "MB", "limit", 100, "within", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000, help="the size of the large log")
    parser.add_argument("--calls", type=Path, help='real calls, as lines of {"tool": ..., "args": ...}')
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        rows = [
            row for calls in dict.fromkeys([None, options.calls]) for row in against_the_sink(scratch, calls)
        ]
        show([*rows, *against_a_bare_sync(scratch), *on_a_large_log(scratch, options.records)])


if __name__ == "__main__":
    main()
