"""`eco-host hook install` and `uninstall`, on scratch settings files."""

import json
import subprocess

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from eco_host import EcoError
from eco_host.adapters.hooks.jsonc import JsonText
from eco_host.cli.main import build

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint 'unclosed"}]}
SETTINGS = {"model": "é", "hooks": {"PreToolUse": [THEIRS], "Stop": []}, "env": {"URL": "http://a/*b*/"}}


@pytest.fixture
def hook():
    """Runs `eco-host hook` in this process, and gives its output."""

    def run(*args, status=0):
        done = CliRunner().invoke(build(), ["hook", *map(str, args)], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    return run


@pytest.fixture
def file(tmp_path):
    return tmp_path / "settings.json"


@pytest.mark.parametrize(
    ("agent", "place", "events", "timeout"),
    [
        ("claude", ".claude/settings.json", ["PreToolUse", "PostToolUse", "PostToolUseFailure"], 60),
        ("codex", ".codex/hooks.json", ["PreToolUse", "PostToolUse"], 60),
        ("gemini", ".gemini/settings.json", ["BeforeTool", "AfterTool"], 60_000),
    ],
)
def test_the_installed_commands_work_without_our_path(hook, hooks, home, agent, place, events, timeout):
    assert ("trust" in hook("install", agent)) == (agent == "codex")
    installed = json.loads((home / place).read_text())["hooks"]
    assert list(installed) == events
    for stage, event in zip(["before", "after"], events, strict=False):
        [handler] = installed[event][0]["hooks"]
        assert handler["timeout"] == timeout
        payload, env = json.dumps(hooks.payload(agent, stage, "ls")), {"HOME": home, "ECO_HOME": hooks.home}
        subprocess.run(handler["command"], shell=True, input=payload, text=True, env=env, check=True)
    assert [record["who"] for record in hooks.records("tool_call")] == [agent]
    hook("uninstall", agent)
    assert json.loads((home / place).read_text()) == {}


def test_a_missing_program_stops_the_call(hook, hooks, file, tmp_path):
    hook("install", "claude", "--settings", file)
    command = json.loads(file.read_text())["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    gone = command.replace(hooks.program, str(tmp_path / "eco-hook"))
    assert subprocess.run(gone, shell=True, input=b"", capture_output=True).returncode == 2


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(SETTINGS),
        json.dumps(SETTINGS, indent=4, ensure_ascii=False) + "\n",
        "\ufeff" + json.dumps(SETTINGS, indent="\t").replace("\n", "\r\n"),
        '// mine\n{\n  "a": 1, /* } */\n  "hooks": {\n"PreToolUse": [{} // last\n    ]\n  } // end\n}\n',
        "{\n  // nothing yet\n}\n",
        "{}",
    ],
)
def test_all_else_is_kept_and_uninstalling_restores_every_byte(hook, file, text):
    file.write_bytes(text.encode())
    before = JsonText(text, "").data
    hook("install", "claude", "--settings", file)
    installed = file.read_bytes().decode()
    data = JsonText(installed, "").data
    *others, ours = data["hooks"]["PreToolUse"]
    assert others == before.get("hooks", {}).get("PreToolUse", [])
    assert "eco-hook claude" in ours["hooks"][0]["command"]
    assert data | {"hooks": None} == before | {"hooks": None}
    assert installed.count("\r") == (installed.count("\n") if "\r" in text else 0)

    assert "already" in hook("install", "claude", "--settings", file)
    assert file.read_bytes().decode() == installed
    hook("uninstall", "claude", "--settings", file)
    assert file.read_bytes().decode() == text
    assert "not in" in hook("uninstall", "claude", "--settings", file)


def test_installing_again_replaces_our_handler_alone(hook, file, tmp_path):
    old = {"type": "command", "command": "'/old place/eco-hook' claude"}
    file.write_text(json.dumps({"hooks": {"PreToolUse": [THEIRS | {"hooks": [old, *THEIRS["hooks"]]}]}}))
    (config := tmp_path / "my policy.yaml").write_text("{}")
    hook("install", "claude", "--settings", file, "--allow", "--config", config)
    theirs, ours = json.loads(file.read_text())["hooks"]["PreToolUse"]
    assert theirs == THEIRS
    assert ours["hooks"][0]["command"].endswith(f"eco-hook claude --allow --config '{config}' || exit 2")


def test_a_linked_file_stays_linked_and_keeps_its_mode(hook, file, tmp_path):
    (real := tmp_path / "dotfile.json").write_text("")
    real.chmod(0o640)
    file.symlink_to(real)
    hook("install", "gemini", "--settings", file)
    assert (file.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert "BeforeTool" in real.read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dotfile.json", "settings.json"]


def test_the_settings_are_found_where_the_agent_looks(hook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "moved"))
    for agent in ("claude", "codex", "gemini"):
        hook("install", agent)
    assert "uninstall codex --project" in hook("install", "Codex", "--project")
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.json")} == {
        "moved/settings.json",
        "moved/hooks.json",
        "moved/.gemini/settings.json",
        ".codex/hooks.json",
    }


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"a": 1\n"b": 2}', "settings.json:3: invalid JSON"),
        (b'{"hooks": {}, "hooks": {}}', "the key 'hooks' is repeated"),
        (b"[]", "expected a JSON object"),
        (b'{"hooks": []}', "hooks: expected an object"),
        (b'{"hooks": {"PreToolUse": {}}}', "hooks.PreToolUse: expected a list"),
        ("{}".encode("utf-16"), "not UTF-8"),
        pytest.param(b"[" * 100_000, "invalid JSON", id="deep"),
    ],
)
def test_a_file_that_is_not_understood_is_left_alone(hook, file, content, cause):
    file.write_bytes(content)
    with pytest.raises(EcoError, match=cause):
        hook("install", "claude", "--settings", file)
    assert file.read_bytes() == content


def test_what_would_not_work_is_said(hook, hooks, file):
    assert "cannot skip the prompts of Codex" in hook("install", "codex", "--allow", status=2)
    assert "expected the name of a file" in hook("install", "claude", "--settings", "", status=2)
    file.write_text('{"disableAllHooks": true}')
    assert "switches all hooks off" in hook("install", "claude", "--settings", file)
    hooks.configure("eco-permission-gate: {mode: sometimes}")
    with pytest.raises(EcoError, match=r"eco\.yaml:1"):
        hook("install", "gemini", "--settings", file)
    assert "BeforeTool" not in file.read_text()


TEXT = st.text('a"\\/*,:{}[] \n', max_size=5)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT, lambda x: st.lists(x) | st.dictionaries(TEXT, x), max_leaves=5
)
GAPS = st.sampled_from(["", " ", "\n", "\r\n  ", " // a, ]\n", '/* ", */'])


@given(st.lists(st.tuples(GAPS, VALUES, GAPS), min_size=1, max_size=4), VALUES, st.integers(0, 3))
def test_an_edit_changes_one_item_and_no_comment(items, value, index):
    text = "[" + ",".join(before + json.dumps(item) + after for before, item, after in items) + "]"
    data, document = [item for _, item, _ in items], JsonText(text, "")
    document.add((), value)
    assert document.data == [*data, value]
    document.remove((len(data),))
    assert document.text == text
    document.remove((index := index % len(data),))
    assert document.data == data[:index] + data[index + 1 :]
    assert document.text.count("// a, ]") == text.count("// a, ]")
