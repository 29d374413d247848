"""What the MCP proxy adds to a call, beside fastmcp's proxy; and `mcp serve`, beside a bare SDK server.

    python benchmarks/bench_mcp.py [PYTHON_WITH_FASTMCP]

The client writes raw lines and does not time its own JSON work. All processes take turns, call by call.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from table import Row, show

MODERN = "2026-07-28"

GATE, AUDIT = "eco-permission-gate", "eco-audit-chain"
# L3 is what an MCP tool is by default. Such a call is recorded before it runs too, so it syncs twice.
CONFIGS = {
    "L3": {GATE: {"mode": "auto"}},
    "L1": {GATE: {"riskOverrides": {"mcp__bench__*": "L1"}}},
    "L3, durability: process": {GATE: {"mode": "auto"}, AUDIT: {"durability": "process"}},
    "no audit": {GATE: {"mode": "auto"}, AUDIT: {"enabled": False}},
}

BACKEND = """
import asyncio, functools, json, pathlib
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

read = functools.cache(lambda path: pathlib.Path(path).read_text())

async def list_tools(ctx, params):
    names = ("read_file", "write_file")
    return types.ListToolsResult(tools=[types.Tool(name=n, input_schema={"type": "object"}) for n in names])

async def call_tool(ctx, params):
    path = params.arguments["path"]
    text = read(path) if params.name == "read_file" else "written"
    rows = json.loads(text) if path.endswith(".json") else None
    content = [types.TextContent(text="rows" if rows else text)]
    return types.CallToolResult(content=content, structured_content=rows)

async def main():
    server = Server("bench", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

asyncio.run(main())
"""

# With a connected client, fastmcp keeps one session with the server, which is its faster way.
FASTMCP = """
import asyncio, sys
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

async def main():
    async with Client(StdioTransport(sys.argv[2], sys.argv[3:]), mode=sys.argv[1]) as client:
        await create_proxy(client).run_async(show_banner=False, log_level="ERROR")

asyncio.run(main())
"""


class Connection:
    def __init__(self, stack: ExitStack, command: list[str], folder: Path, era: str, **env: str) -> None:
        start, pipe = time.perf_counter(), subprocess.PIPE
        env |= {"ECO_HOME": tempfile.mkdtemp(dir=folder.parent), "FASTMCP_CHECK_FOR_UPDATES": "off"}
        env |= {"FASTMCP_LOG_LEVEL": "ERROR"}
        self.process = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=folder, env=os.environ | env)
        )
        self.id, self.meta = 0, {}
        client = {"protocolVersion": era, "clientInfo": {"name": "bench", "version": "1"}}
        if era == MODERN:
            client["clientCapabilities"] = {}
            self.meta = {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in client.items()}}
        else:
            self.request("initialize", client | {"capabilities": {}})
            self.process.stdin.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}\n')
        self.request("tools/list", {})
        self.start_up = time.perf_counter() - start

    def request(self, method: str, params: dict[str, Any]) -> float:
        """The seconds until the whole reply is here. It must be a success."""
        self.id += 1
        message = {"jsonrpc": "2.0", "id": self.id, "method": method, "params": params | self.meta}
        line = json.dumps(message).encode() + b"\n"
        start = time.perf_counter()
        self.process.stdin.write(line)
        self.process.stdin.flush()
        line = self.process.stdout.readline()
        taken = time.perf_counter() - start
        reply = json.loads(line)
        assert reply["id"] == self.id and not reply["result"].get("isError"), line[:500]
        return taken


def medians(connections: list[Connection], tool: str, args: dict[str, Any], rounds: int) -> list[float]:
    """Each connection's median milliseconds, after a warm-up."""
    times: dict[Connection, list[float]] = {each: [] for each in connections}
    order = random.Random(0)
    for _ in range(rounds + rounds // 5):
        for each in order.sample(connections, len(connections)):
            times[each].append(each.request("tools/call", {"name": tool, "arguments": args}))
    return [statistics.median(taken[-rounds:]) * 1000 for taken in times.values()]


def workloads(folder: Path) -> dict[str, tuple[str, dict[str, Any], int]]:
    """Source code stands for a tool's text: it has the quotes, line ends and words that real text has."""
    sources = sorted(Path(os.__file__).parent.glob("*.py"))
    code = "".join(path.read_text(errors="replace") for path in sources).encode("ascii", "ignore").decode()
    for name, size in {"small": 100, "medium": 2**16, "large": 12 * 2**20}.items():
        (folder / name).write_text((code * (size // len(code) + 1))[:size])
    rows = [{"id": n, "name": f"row {n}", "score": n / 7, "tags": ["a", "b"]} for n in range(10_000)]
    (folder / "rows.json").write_text(json.dumps({"rows": rows}))
    return {
        "100 B reply": ("read_file", {"path": "small"}, 500),
        "64 KiB reply": ("read_file", {"path": "medium"}, 100),
        "12 MiB reply": ("read_file", {"path": "large"}, 3),
        "10,000 structured rows": ("read_file", {"path": "rows.json"}, 10),
        "1 MiB argument": ("write_file", {"path": "out", "content": code[: 2**20]}, 5),
    }


def measure(folder: Path, peer_python: str, era: str) -> Iterator[Row]:
    backend = [sys.executable, "-c", BACKEND]
    eco_host = [sys.executable, "-m", "eco_host", "mcp"]
    proxy = [*eco_host, "proxy", "--name", "bench", "--", *backend]
    peer = [peer_python, "-c", FASTMCP, era if era == MODERN else "legacy", *backend]
    loads = workloads(folder)
    if era != MODERN:  # the eras differ in each message's envelope, which only a small call shows
        loads = dict([*loads.items()][:1])
    with ExitStack() as stack:
        direct = Connection(stack, backend, folder, era)
        fastmcp = Connection(stack, peer, folder, era)
        proxies = {}
        for name, config in CONFIGS.items():
            (file := folder.parent / f"{len(proxies)}.yaml").write_text(json.dumps(config))
            proxies[name] = Connection(stack, proxy, folder, era, ECO_CONFIG=str(file))
        serve = Connection(stack, [*eco_host, "serve", "--builtin-tools"], folder, era)
        for work, load in loads.items():
            base, theirs, *ours = medians([direct, fastmcp, *proxies.values()], *load)
            for name, taken in zip(proxies, ours, strict=True):
                label = f"MCP proxy {era}, added to a call: {work} ({name})"
                target = None if name == "no audit" else 0.25
                yield Row(label, taken - base, "ms", "fastmcp", theirs - base, "within", target)
        loads.pop("10,000 structured rows", None)
        for work, load in loads.items():
            base, taken = medians([direct, serve], *load)
            yield Row(f"MCP serve {era}: {work}", taken, "ms", "bare SDK server", base, "within")
        added = [each.start_up - direct.start_up for each in (proxies["L3"], fastmcp)]
        yield Row(
            f"MCP proxy {era}, added to start-up (one run)", added[0], "s", "fastmcp", added[1], "within"
        )


def main() -> None:
    peer_python = sys.argv[1] if sys.argv[1:] else sys.executable
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "work")).mkdir()
        show([row for era in ("2025-11-25", MODERN) for row in measure(folder, peer_python, era)])


if __name__ == "__main__":
    main()
