"""The life of the resident host."""

import json
import shutil
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_racing_hooks_start_one_host(hooks, plugin, tmp_path):
    plugin(f"""
with open({str(tmp_path / "starts")!r}, "a") as file:
    file.write("x")

@hookimpl
def tools_result(): pass
""")
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(lambda number: hooks.before(tool_use_id=f"n{number}"), range(12)))
    assert answers == ["ask"] * 12
    assert (tmp_path / "starts").read_text() == "x"
    assert len(hooks.records("tool_ask")) == hooks.tell("status")["hooks_answered"] == 12


def test_status_and_stop(hooks, cli):
    assert json.loads(cli("hook", "status", "--json").stdout) == {"running": False}
    assert not hooks.home.exists()
    hooks.before()
    status = cli("hook", "status").stdout
    assert "is running" in status
    assert str(hooks.workspace) in status
    assert "Stopped" in cli("hook", "stop").stdout
    assert not (hooks.home / "hook/socket").exists()
    with hooks.host() as host:
        verdict = host.ctx.get("ecoAudit").verify()
    assert verdict["signed_through"] == verdict["last_id"] == 1


def test_only_the_user_can_reach_the_socket_however_long_its_path(hooks, monkeypatch):
    hooks.home = hooks.home / ("long " * 40) / "home"
    monkeypatch.setenv("ECO_HOME", str(hooks.home))
    assert hooks.before() == "ask"
    folder = hooks.home / "hook"
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (hooks.home, folder, folder / "socket")]
    assert modes == [0o700, 0o700, 0o600]
    folder.chmod(0o777)
    done = hooks.run("claude", input=hooks.payload("claude", "before", "ls"))
    folder.chmod(0o700)
    assert done.returncode == 2
    assert "closed to others" in done.stderr


def test_it_follows_the_config_and_a_broken_one_stops_calls(hooks):
    assert hooks.before() == "ask"
    hooks.configure("eco-permission-gate: {mode: auto}")
    assert hooks.before(tool_use_id="running") is None

    hooks.configure("eco-permission-gate:\n  mdoe: auto")
    done = hooks.run("claude", input=hooks.payload("claude", "before", "ls"))
    assert (done.returncode, done.stdout) == (2, "")
    assert "eco.yaml:2" in done.stderr
    assert hooks.after(tool_use_id="running") is None
    assert [record["call_id"] for record in hooks.records("tool_call")] == ["running"]

    (hooks.home / "PERMISSION.md").write_text("# Policy\n")
    hooks.configure("eco-permission-gate: {policyFile: PERMISSION.md}")
    assert hooks.before() == "ask"
    rules = "rules: [{match: {tools: [Bash]}, action: deny}]"
    (hooks.home / "PERMISSION.md").write_text(f"# Policy\n```yaml\n{rules}\n```\n")
    assert hooks.before() == "deny"
    (hooks.home / "eco.yaml").unlink()
    assert hooks.before() == "ask"
    assert [record["ok"] for record in hooks.records("policy_reload")][:2] == [True, False]


def test_with_auto_reload_an_edit_is_followed_and_recorded_once(hooks):
    hooks.configure("eco-permission-gate: {autoReload: true}")
    assert hooks.before() == "ask"
    hooks.configure("eco-permission-gate: {autoReload: true, mode: deny}")
    assert [hooks.before(), hooks.before()] == ["deny", "deny"]
    assert [record["ok"] for record in hooks.records("policy_reload")] == [True]


def test_each_hook_is_judged_in_its_own_environment(hooks, tmp_path):
    (tmp_path / "strict.yaml").write_text("eco-permission-gate: {mode: deny}")
    assert hooks.before(env={"ECO_GATE_MODE": "auto"}) is None
    assert hooks.before() == "ask"
    assert hooks.before(env={"ECO_CONFIG": str(tmp_path / "strict.yaml")}) == "deny"
    assert hooks.before(options=["--config", tmp_path / "strict.yaml"]) == "deny"
    assert hooks.before("claude", "echo $PLAIN", env={"PLAIN": "perhaps a secret"}) == "ask"
    assert hooks.before("claude", "echo $PLAIN") is None
    write = {"tool_name": "Write", "tool_input": {"file_path": "a.txt"}}
    assert hooks.before(**write) is None
    assert hooks.before(**write, env={"HOME": str(hooks.workspace)}) == "ask"  # a home is no safe zone
    done = hooks.run("claude", input=hooks.payload("claude", "before"), env={"ECO_HOOK_IDLE_SECONDS": "soon"})
    assert done.returncode == 2
    assert "ECO_HOOK_IDLE_SECONDS: expected a number" in done.stderr


def test_a_call_outlives_the_host_of_its_workspace(hooks):
    hooks.before("claude", "ls")
    for number in range(17):
        hooks.before(cwd=f"{hooks.workspace}/{number}", tool_use_id=f"n{number}")
    assert str(hooks.workspace) not in hooks.tell("status")["workspaces"]
    hooks.after("claude", "ls", tool_response="done")
    assert [record["result"] for record in hooks.records("tool_call")] == ["done"]


def test_it_follows_what_is_installed(hooks, plugin):
    assert hooks.before("claude", "ls") is None
    plugin("@hookimpl\ndef tools_pre_execute(): return Decision.deny('new plugin')")
    assert hooks.before("claude", "ls") == "deny"
    assert hooks.before("claude", "ls", env={"PYTHONPATH": ""}) is None


def test_an_upgrade_replaces_the_host(hooks, plugin, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # a new __pycache__ would count as a change too
    site = plugin("@hookimpl\ndef tools_result(): pass")
    assert [hooks.before(), hooks.before()] == ["ask", "ask"]
    old = hooks.tell("status")
    assert old["hooks_answered"] == 2
    info = site / "eco_host-99.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: eco-host\nVersion: 99\n")
    (info / "entry_points.txt").write_text(distribution("eco-host").read_text("entry_points.txt"))
    assert hooks.before() == "ask"
    new = hooks.tell("status")
    assert old["version"] != new["version"] == "99"
    assert old["pid"] != new["pid"]


def test_an_install_that_lost_its_entry_points_stops_the_call(hooks, plugin):
    info = plugin("@hookimpl\ndef tools_result(): pass") / "eco_host-99.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: eco-host\nVersion: 99\n")
    done = hooks.run("claude", input=hooks.payload("claude", "before", "ls"))
    assert done.returncode == 2 and "reinstall eco-host" in done.stderr


def test_it_follows_edits_to_code_that_is_installed_in_place(hooks, plugin, tmp_path, monkeypatch):
    site = plugin("from checkout import *")
    module = tmp_path / "source/checkout.py"
    module.parent.mkdir()
    source = "from eco_host import *\n@hookimpl\ndef tools_pre_execute(): return Decision.{}()"
    module.write_text(source.format("allow"))
    monkeypatch.setenv("PYTHONPATH", f"{site}:{module.parent}")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    assert hooks.before("claude", "ls") is None
    module.write_text(source.format("deny"))
    assert hooks.before("claude", "ls") == "deny"


def test_a_host_that_cannot_start_stops_the_call(hooks, tmp_path):
    (tmp_path / "pluggy.py").write_text("raise ImportError('a broken dependency')")
    done = hooks.run(
        "claude", input=hooks.payload("claude", "before", "ls"), env={"PYTHONPATH": str(tmp_path)}
    )
    assert done.returncode == 2
    assert "a broken dependency" in done.stderr


def test_no_code_is_imported_from_the_workspace(hooks, monkeypatch):
    (hooks.workspace / "yaml.py").write_text("raise SystemExit")
    monkeypatch.chdir(hooks.workspace)
    assert hooks.before() == "ask"


def test_it_exits_when_idle(hooks):
    assert hooks.before(env={"ECO_HOOK_IDLE_SECONDS": "0.1"}) == "ask"
    wait_until(lambda: not (hooks.home / "hook/socket").exists())
    assert hooks.after() is None
    assert len(hooks.records("tool_call")) == 1


def test_it_exits_when_its_folder_is_deleted(hooks, plugin, tmp_path):
    plugin(f"""
@hookimpl
def plugin_setup(ctx):
    ctx.on_close(lambda: open({str(tmp_path / "closed")!r}, "w").close())
""")
    hooks.before()
    (tmp_path / "closed").unlink(missing_ok=True)
    shutil.rmtree(hooks.home)
    wait_until((tmp_path / "closed").exists)


def test_the_client_imports_next_to_nothing():
    code = "import sys; known = {*sys.modules}; import eco_hook; print(*{*sys.modules} - known)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert set(done.stdout.split()) <= {"eco_hook", "_socket"}
