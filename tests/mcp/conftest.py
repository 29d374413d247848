import json
import os
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from eco_host import Host
from eco_host.adapters.mcp.relay import Relay

TOOLS = Path(__file__).parents[2] / ".tools"
ECO_HOST = [sys.executable, "-m", "eco_host"]

#: `ask_*` tools ask, `rm*` tools are denied, and any other is allowed.
POLICY = {
    "eco-permission-gate": {
        "mode": "auto",
        "rules": [
            {"match": {"tools": ["mcp__*__rm*"]}, "action": "deny", "reason": "Use the trash."},
            {"match": {"tools": ["mcp__*__ask_*"]}, "action": "ask", "reason": "It matters."},
        ],
    },
    "eco-audit-chain": {"durability": "process"},
}


class Speaker:
    """The client's side of a conversation in raw lines."""

    meta = None

    def send(self, **members):
        self.write(json.dumps({"jsonrpc": "2.0"} | members).encode())

    def call(self, id, name, args=None, **params):
        params |= {"name": name} | ({} if args is None else {"arguments": args})
        self.send(id=id, method="tools/call", params=params | ({"_meta": self.meta} if self.meta else {}))


class Wire(Speaker):
    """A relay between two lists."""

    def __init__(self, host):
        self.client, self.server = [], []
        self.relay = Relay(host, "s", self.client.append, self.server.append)
        self.write = self.relay.from_client

    def open(self, era, **capabilities):
        info = {"name": "tester", "version": "1"}
        if era == "legacy":
            self.send(
                id="init", method="initialize", params={"capabilities": capabilities, "clientInfo": info}
            )
            self.reply("init", {})
            self.client.clear()
            self.server.clear()
        else:
            meta = {"protocolVersion": era, "clientCapabilities": capabilities, "clientInfo": info}
            self.meta = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
        return self

    def reply(self, id, result):
        self.relay.from_server(json.dumps({"jsonrpc": "2.0", "id": id, "result": result}).encode())

    def to_client(self):
        return self._only(self.client)

    def to_server(self):
        return self._only(self.server)

    def _only(self, lines):
        assert len(lines) == 1, lines
        return json.loads(lines.pop())


class Process(Speaker):
    """`eco-host mcp ...` as a process."""

    def __init__(self, command, cwd):
        pipe = subprocess.PIPE
        with open(cwd / "stderr", "wb") as stderr:
            self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr, cwd=cwd)
        self._lines = queue.Queue()
        threading.Thread(target=self._collect, daemon=True).start()

    def _collect(self):
        with self.process.stdout as lines:
            for line in lines:
                self._lines.put(line)

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self._lines.get(timeout=60))

    def wait(self):
        return self.process.wait(60)

    def leave(self):
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        return self.wait()


@pytest.fixture
def configure(eco_home):
    def write(config):
        eco_home.mkdir(0o700, exist_ok=True)
        (eco_home / "eco.yaml").write_text(json.dumps(config))

    write(POLICY)
    return write


@pytest.fixture
def host(make_host, configure):
    return make_host()


@pytest.fixture
def wire(host):
    return Wire(host)


@pytest.fixture(scope="session")
def make_wire():
    return Wire


@pytest.fixture
def recorded(eco_home):
    """The finished calls in the audit chain, oldest first. The chain must verify."""

    def read():
        with Host(["eco-audit-chain"]) as reader:
            audit = reader.ctx.get("ecoAudit")
            assert audit.verify()["ok"]
            return audit.query(operation="tool_call", limit=500)[::-1]

    return read


@pytest.fixture
def start(tmp_path, configure):
    started = []

    def run(*args):
        started.append(Process([*ECO_HOST, "mcp", *map(str, args)], tmp_path))
        return started[-1]

    yield run
    for each in started:
        each.process.terminate()
        each.leave()
    assert not started or "Traceback" not in (tmp_path / "stderr").read_text()


@pytest.fixture(params=["legacy", "2026-07-28"])
def era(request):
    return request.param


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def connect(tmp_path, configure):
    """The SDK's client, on `eco-host mcp ARGS` or, with `direct`, on ARGS themselves."""
    from mcp import Client, StdioServerParameters
    from mcp.client.stdio import stdio_client

    def client(*args, direct=False, **options):
        command, *rest = map(str, args if direct else [*ECO_HOST, "mcp", *args])
        server = StdioServerParameters(command=command, args=rest, env=dict(os.environ), cwd=tmp_path)
        return Client(stdio_client(server, errlog=stderr), read_timeout_seconds=60, **options)

    with open(tmp_path / "stderr", "w") as stderr:
        yield client
    assert "eco_host/" not in (tmp_path / "stderr").read_text()  # as a traceback of ours would have


@pytest.fixture
def person():
    """An elicitation callback that gives its `answers` in order, and keeps the `questions`."""
    from mcp.types import ElicitResult

    async def answer(context, params):
        answer.questions.append(params.message)
        action = answer.answers.pop(0)
        return ElicitResult(action=action) if isinstance(action, str) else action

    answer.questions, answer.answers = [], []
    return answer


def _installed(path):
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{path.name} is not installed; run .ci/install-mcp-servers"
        )
    return path


@pytest.fixture
def git_server():
    return _installed(TOOLS / "mcp-git/bin/mcp-server-git")


@pytest.fixture
def everything_server():
    return _installed(TOOLS / "mcp-everything/node_modules/.bin/mcp-server-everything")
