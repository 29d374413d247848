"""The remaining features, through each interface that reaches them, at one size and at twenty times that.

Usage: bench_features.py [TEXT] measures only the works whose names hold TEXT.
"""

import asyncio
import hashlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import yaml
from table import Row, show

from eco_host import Host

GROWTH, ROUNDS = 20, 3
#: The most that a work may slow down at `GROWTH` times the size.
FLAT, LINEAR = 3, 1.5 * GROWTH
PROGRAM = str(Path(sys.executable).with_name("eco-host"))
RANDOM = random.Random(7)
WORDS = ["".join(RANDOM.choices("etaoinshrdlucmfw", k=RANDOM.randint(3, 9))) for _ in range(5000)]


def words(count):
    return " ".join(WORDS[int(len(WORDS) * RANDOM.random() ** 3)] for _ in range(count))


class World(ExitStack):
    """A home of one size, with a host and, once it is needed, an `mcp serve` process."""

    def __init__(self, size):
        super().__init__()
        self.size, self.folder = size, Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.env = os.environ | {"ECO_HOME": str(self.folder / "home")}
        self.env |= {"ECO_CONFIG": str(self.folder / "eco.yaml")}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        self.runner = self.enter_context(asyncio.Runner())

    def open(self, gate=(), audit=()):
        config = {"eco-permission-gate": {"mode": "auto", **dict(gate)}, "eco-audit-chain": dict(audit)}
        file = self.write("eco.yaml", yaml.safe_dump(config))
        self.host = self.enter_context(Host(config=file, home=self.folder / "home", cwd=self.folder))
        self.policy, self.audit, self.memory = map(self.host.ctx.get, ("ecoPolicy", "ecoAudit", "ecoMemory"))

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def cli(self, command):
        argv = [PROGRAM, *command.format_map(vars(self)).split()]
        subprocess.run(argv, env=self.env, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def call(self, tool):
        assert self.host.call(*tool(self)).ok

    def acall(self, tool):
        assert self.runner.run(self.host.acall(*tool(self))).ok

    def mcp(self, tool):
        name, args = tool(self)
        assert not request(self.server, "tools/call", name=name, arguments=args).get("isError")

    @cached_property
    def server(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": self.env, "cwd": self.folder}
        server = self.enter_context(subprocess.Popen([PROGRAM, "mcp", "serve"], **pipes))
        self.callback(server.stdin.close)
        client = {"name": "bench", "version": "1"}
        request(server, "initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        return server


def request(server, method, **params):
    message = {"jsonrpc": "2.0", "id": time.monotonic_ns(), "method": method, "params": params}
    server.stdin.write(json.dumps(message).encode() + b"\n")
    server.stdin.flush()
    return json.loads(server.stdout.readline())["result"]


def with_rules(w):
    matches = (
        lambda i: {"paths": [f"private/{WORDS[i]}{i}/*", f"*.ext{i}"]},
        lambda i: {"hosts": [f"{WORDS[i]}{i}.example.com", f"*.zone{i}.example.org"]},
        lambda i: {"tools": ["shell"], "params": {"command": f"{WORDS[i]}{i} push *"}},
        lambda i: {"tools": [f"mcp__{WORDS[i]}{i}__*"]},
    )
    w.open({"rules": [{"match": matches[i % 4](i), "action": "deny"} for i in range(w.size)]})


def with_permission_md(w):
    blocks = [
        ("L1", "deny", "path", "private/{}/*"),
        ("L2", "allow", "path", "/srv/{}/**"),
        ("L3", "allow_auto", "command", "{} *"),
        ("L3", "require_approval", "command", "{} push *"),
    ]
    text = ""
    for level, key, kind, shape in blocks:
        entries = [{kind: shape.format(f"{WORDS[i]}{i}")} for i in range(w.size // 4)]
        text += f"## {level}\n\n{words(50)}\n\n```yaml\n{yaml.safe_dump({key: entries})}```\n\n"
    w.open({"policyFile": str(w.write("PERMISSION.md", text))})


def with_grants(w):
    w.open({"mode": "ask"})
    w.host.tool(lambda: "done", name="deploy")
    for tool in [*(f"{word}_*" for word in WORDS[: w.size]), "deploy"]:
        w.policy.add_grant(tool, uses=1000)


def with_calls(w):
    w.open()
    w.write("note.txt", words(200))
    calls = (
        lambda: {"tool": "read_file", "args": {"path": "note.txt"}},
        lambda: {"tool": "write_file", "args": {"path": f"out/{words(1)}", "content": words(50)}},
        lambda: {"tool": "eco_memory_add", "args": {"content": words(20)}},
    )
    w.calls = [calls[i % 3]() for i in range(w.size)]
    w.write("calls.jsonl", "\n".join(map(json.dumps, w.calls)))


def with_records(w):
    w.open(audit={"durability": "process", "maxEntries": 1000})
    for i in range(w.size):
        decision = "allow" if i % 10 else "deny"
        w.audit.record_tool_call(WORDS[i % 30], {"text": words(12)}, words(20), level="L2", decision=decision)


def with_dsh_log(w):
    def sm3(text):
        return hashlib.new("sm3", text.encode()).hexdigest()

    w.open(audit={"durability": "process", "maxEntries": 100})
    lines, last = [], "0" * 64
    for when in range(1_700_000_000, 1_700_000_000 + w.size):
        entry = {"when": when, "who": "agent", "what": words(2), "result": words(20), "cost": "1ms"}
        record = {"operation": "tool_call", "timestamp": when, "prev_hash": last, "output_hash": sm3("")}
        record |= {"input_data": json.dumps(entry), "input_hash": sm3(json.dumps(entry))}
        last = sm3(f"{last}{when}tool_call{record['input_hash']}{record['output_hash']}")
        lines.append(json.dumps(entry | record | {"current_hash": last}))
    w.write("trace_audit.jsonl", "\n".join(lines))


def with_memories(w):
    w.open()
    nodes = [
        {"id": f"m{i}", "content": words(30), "score": i % 10, "tags": [WORDS[i % 40]]}
        | {"parent_id": f"m{i // 20}" if i >= 20 else None}
        for i in range(w.size)
    ]
    w.memory.import_file(w.write("nodes.json", json.dumps({"nodes": nodes})))


class Work(NamedTuple):
    """`before` is not timed. `peer` is a name, and the least work that the same job takes."""

    name: str
    growth: float
    service: Callable | None = None
    tool: Callable | None = None
    cli: str = ""
    before: Callable = lambda w: None
    peer: tuple[str, Callable] | None = None


def tool(name, **args):
    """An argument that is a function is made anew for each call."""
    return lambda w: (name, {key: value(w) if callable(value) else value for key, value in args.items()})


def checks(name, key, shape):
    """A hundred calls that no cache has seen."""
    return lambda w: [w.host.check(name, {key: shape.format(RANDOM.random())}) for _ in range(100)]


def reloaded(plugin):
    return lambda w: (w.other.unload(plugin), w.other.load(plugin))


def other_host(w):
    w.other = w.enter_context(Host(config=w.host.ctx.config_file, home=w.host.ctx.home, cwd=w.folder))


def new_grant(w):
    w.id = w.policy.add_grant("x").id


def new_memory(w):
    w.id = w.memory.add(words(30), parent_id="m1").id


def import_dsh(w):
    w.audit.import_dsh(w.folder)


def trim(w):
    w.audit.trim("2099-01-01")


def import_nodes(w):
    w.memory.import_file(w.folder / "nodes.json")


def prune(w):
    w.memory.prune(5)


YAML = ("libyaml", lambda w: yaml.load((w.folder / "eco.yaml").read_text(), yaml.CSafeLoader))
SCAN = ("json.loads", lambda w: [json.loads(s) for f in w.audit.folder.glob("*.jsonl") for s in f.open()])
JSON = ("json.loads", lambda w: json.loads((w.folder / "nodes.json").read_text()))

# fmt: off
POLICY = [
    Work("reload", LINEAR, lambda w: w.policy.reload(), tool("eco_policy_reload")),
    Work("lint", LINEAR, lambda w: w.policy.lint(), cli="policy lint"),
    Work("show", LINEAR, lambda w: w.policy.show(), cli="policy show"),
    Work("100 paths", LINEAR, checks("write_file", "path", "src/{}.py"), cli="check read_file path=a"),
    Work("100 commands", LINEAR, checks("shell", "command", "make {0} && cat docs/{0}.md")),
]
#: How to fill a world, its small size, what that counts, and the works to time in it.
AREAS = [
    (with_rules, 100, "rules", [
        *POLICY,
        Work("100 hosts", LINEAR, checks("web_fetch", "url", "https://{}.example.net/a")),
        Work("unload and load", LINEAR, reloaded("eco-permission-gate"), before=other_host, peer=YAML),
    ]),
    (with_permission_md, 100, "entries of PERMISSION.md", POLICY),
    (with_grants, 50, "grants", [
        Work("add", FLAT, new_grant, cli="grant add x"),
        Work("list", LINEAR, lambda w: w.policy.grants(), cli="grant list"),
        Work("revoke", FLAT, lambda w: w.policy.revoke_grant(w.id), cli="grant revoke {id}",
             before=new_grant),
        Work("spend", LINEAR, lambda w: w.call(tool("deploy"))),
    ]),
    (with_calls, 100, "calls in a file", [
        Work("check", LINEAR, lambda w: [w.host.check(**c) for c in w.calls], cli="check --file calls.jsonl"),
        Work("run", LINEAR, cli="run --file calls.jsonl"),
    ]),
    (with_records, 1500, "records", [
        Work("query", LINEAR, lambda w: w.audit.query(decision="deny"),
             tool("eco_audit_query", decision="deny"), "audit query --decision deny", peer=SCAN),
        Work("summary", LINEAR, lambda w: w.audit.summary(), tool("eco_audit_summary"), "audit summary",
             peer=SCAN),
        Work("stats", LINEAR, lambda w: w.audit.stats(), tool("eco_audit_stats")),
        Work("export a page", LINEAR, tool=tool("eco_audit_export", limit=200)),
        Work("export", LINEAR, lambda w: list(w.audit.export()), cli="audit export", peer=SCAN),
        Work("export CSV", LINEAR, lambda w: list(w.audit.export("csv")), peer=SCAN),
        Work("verify", LINEAR, lambda w: w.audit.verify(), tool("eco_audit_verify"), "audit verify",
             peer=SCAN),
        Work("checkpoint", FLAT, lambda w: w.audit.checkpoint(), cli="audit checkpoint"),
        Work("report", LINEAR, lambda w: w.audit.report(), cli="audit report", peer=SCAN),
        Work("tail", FLAT, lambda w: list(w.audit.tail()), cli="audit tail"),
        Work("unload and load", FLAT, reloaded("eco-audit-chain"), before=other_host),
    ]),
    (with_dsh_log, 300, "dsh records", [
        Work("import", LINEAR, import_dsh, cli="audit import .", before=trim),
        Work("trim", LINEAR, trim, cli="audit trim --before 2099-01-01", before=import_dsh),
    ]),
    (with_memories, 500, "memories", [
        Work("update", FLAT, lambda w: w.memory.update(w.id, words(30)),
             tool("eco_memory_update", id=lambda w: w.id, content=words(30)), before=new_memory),
        Work("delete", FLAT, lambda w: w.memory.remove(w.id), tool("eco_memory_delete", id=lambda w: w.id),
             "memory delete {id}", new_memory),
        Work("stats", LINEAR, lambda w: w.memory.stats(), tool("eco_memory_stats"), "memory stats",
             peer=JSON),
        Work("tree", LINEAR, lambda w: w.memory.tree(), cli="memory tree", peer=JSON),
        Work("export", LINEAR, lambda w: w.memory.export_file(w.folder / "out"), cli="memory export",
             peer=JSON),
        Work("prune half", LINEAR, prune, tool("eco_memory_prune", min_score=5), "memory prune --min-score 5",
             import_nodes),
        Work("import half", LINEAR, import_nodes, cli="memory import nodes.json", before=prune, peer=JSON),
        Work("unload and load", FLAT, reloaded("eco-memory-tree"), before=other_host),
    ]),
]
# fmt: on


def in_turns(work, *jobs):
    """The median milliseconds of each (function, world). Quick jobs get more rounds, slow ones fewer."""
    times, began = [[] for _ in jobs], time.perf_counter()
    while len(times[0]) < 25 and time.perf_counter() - began < (3 if len(times[0]) < ROUNDS else 0.2):
        for (job, world), taken in zip(jobs, times, strict=True):
            work.before(world)
            start = time.perf_counter()
            job(world)
            taken.append((time.perf_counter() - start) * 1e3)
    return map(statistics.median, times)


def measure(label, work, small, large):
    ways = {"service": work.service, "CLI": work.cli and partial(World.cli, command=work.cli)}
    if work.tool:
        ways |= {way.__name__: partial(way, tool=work.tool) for way in (World.call, World.acall, World.mcp)}
    for way, job in ways.items():
        if job:
            if way == "mcp":
                for world in (small, large):
                    request(world.server, "ping")  # its start is not timed
            little, big = in_turns(work, (job, small), (job, large))
            yield Row(f"{label}, {way}", big, "ms", f"at {small.size:,}", little, "within", work.growth)
    if work.peer:
        name, peer = work.peer
        ours, theirs = in_turns(work, (work.service, large), (peer, large))
        yield Row(f"{label}, service", ours, "ms", name, theirs, "within")


def rows(wanted):
    for fill, size, unit, works in AREAS:
        labelled = {f"{size * GROWTH:,} {unit}: {work.name}": work for work in works}
        if labels := [label for label in labelled if wanted in label]:
            with World(size) as small, World(size * GROWTH) as large:
                fill(small)
                fill(large)
                for label in labels:
                    yield from measure(label, labelled[label], small, large)


if __name__ == "__main__":
    for name in [name for name in os.environ if name.startswith("ECO_")]:
        del os.environ[name]
    show(rows(" ".join(sys.argv[1:])))
