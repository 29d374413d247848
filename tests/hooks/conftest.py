import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import eco_hook
from eco_host import Host

SAMPLES = [json.loads(line) for line in (Path(__file__).parent / "data/hook_payloads.jsonl").open()]


class Hooks:
    """Runs the real `eco-hook` with the agents' recorded payloads. No tool call is ever run."""

    program = str(Path(sys.executable).with_name("eco-hook"))

    def __init__(self, workspace, eco_home):
        self.workspace, self.home = workspace, eco_home

    def payload(self, agent, stage, command=None, **fields):
        sample = [row["stdin"] for row in SAMPLES if row["agent"] == agent][stage == "after"]
        shell = {"tool_input": {"command": command}} if command else {}
        return sample | {"cwd": str(self.workspace)} | shell | fields

    def run(self, *argv, input, env=None):
        text = input if isinstance(input, str) else json.dumps(input)
        environ = os.environ | (env or {})
        done = subprocess.run(
            [self.program, *argv], input=text, env=environ, capture_output=True, text=True, timeout=120
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def send(self, agent, stage, command=None, options=(), env=None, **fields):
        """The hook's answer, or None when it prints nothing."""
        done = self.run(agent, *options, input=self.payload(agent, stage, command, **fields), env=env)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout) if done.stdout else None

    def before(self, agent="claude", command=None, **fields):
        """The decision that the agent reads, or None."""
        answer = self.send(agent, "before", command, **fields)
        return answer and (answer.get("decision") or answer["hookSpecificOutput"]["permissionDecision"])

    def after(self, agent="claude", command=None, **fields):
        return self.send(agent, "after", command, **fields)

    def tell(self, operation):
        here = os.getcwd()
        try:
            reply = eco_hook.exchange(str(self.home / "hook"), operation)
        except ConnectionError:
            return None
        finally:
            os.chdir(here)
        return reply and json.loads(reply[1])

    def configure(self, text):
        self.home.mkdir(0o700, exist_ok=True)
        (self.home / "eco.yaml").write_text(text)

    def host(self):
        return Host(config={}, home=self.home)

    def records(self, operation=None):
        with self.host() as host:
            audit = host.ctx.get("ecoAudit")
            assert audit.verify()["ok"]
            records = map(json.loads, audit.export())
            return [record for record in records if operation in (None, record["operation"])]

    def security_memories(self):
        with self.host() as host:
            return [hit.node.content for hit in host.ctx.get("ecoMemory").search("SECURITY denied")]


@pytest.fixture(autouse=True)
def _outside_any_agent(monkeypatch):
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def workspace(tmp_path):
    path = tmp_path / "workspace"
    path.mkdir()
    return path


@pytest.fixture
def hooks(workspace, eco_home):
    hooks = Hooks(workspace, eco_home)
    yield hooks
    hooks.tell("stop")


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Installs a plugin, given as source, where the resident host finds it."""
    site = tmp_path / "site"
    info = site / "extra-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 1\n")
    monkeypatch.setenv("PYTHONPATH", str(site))

    def install(source):
        (info / "entry_points.txt").write_text("[eco_host]\nextra = extra\n")
        (site / "extra.py").write_text(f"from eco_host import *\n{source}")
        return site

    return install
