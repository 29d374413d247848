import json
import os
import re
import stat
import sys
import time
from pathlib import Path

import click
import pytest

from eco_host.cli import main

CONFIG = """
eco-permission-gate:
  rules:
    - {match: {params: {command: "deploy*"}}, action: deny, reason: Not today.}
"""


@pytest.fixture
def eco(tmp_path, monkeypatch, capsys):
    """Runs `eco-host` in this process, which is quicker. It gives the exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["eco-host", *args])
        with pytest.raises(SystemExit) as caught:
            main.main()
        return int(caught.value.code), *capsys.readouterr()

    return run


@pytest.fixture
def configure(eco_home):
    def write(text):
        eco_home.mkdir(exist_ok=True)
        (eco_home / "eco.yaml").write_text(text)

    return write


def calls(*lines):
    text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
    Path("calls.jsonl").write_bytes(text.encode(errors="surrogateescape"))
    return "--file", "calls.jsonl"


def shell(command, **fields):
    return {"tool": "shell", "args": {"command": command}, **fields}


@pytest.mark.parametrize(
    ("command", "kind", "status"), [("ls", "allow", 0), ("./x", "ask", 1), ("deploy", "deny", 1)]
)
def test_check_exits_0_only_for_an_allowed_call(eco, configure, command, kind, status):
    configure(CONFIG)
    code, text, _ = eco("check", "shell", f"command={command}")
    assert code == status and text.startswith(kind) and len(text.splitlines()) == 2
    code, text, _ = eco("check", "--json", "shell", f"command={command}")
    assert (code, json.loads(text)["decision"]) == (status, kind)


def test_check_explains_each_command_and_runs_nothing(eco, configure, tmp_path):
    configure(CONFIG)
    _, text, _ = eco("check", "shell", "command=echo a > made; deploy")
    assert "deny  deploy: " in text and "Not today." in text
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("command", ["check", "run"])
def test_a_call_file_is_a_policy_test(eco, configure, command):
    configure(CONFIG)
    met = [
        shell("ls", expect="Allow"),
        "",
        "# a note",
        shell("./x", expect="ask"),
        shell("deploy", expect="not_allow"),
    ]
    assert eco(command, *calls(*met, shell("deploy")))[0] == 0
    code, text, _ = eco(command, *calls(*met, shell("deploy", expect="allow")))
    assert code == 1 and "calls.jsonl:6: expected allow" in text and "1 not as expected" in text
    code, text, _ = eco(command, "--json", "--file", "calls.jsonl")
    assert (code, [json.loads(line)["met"] for line in text.splitlines()]) == (1, [True, True, True, False])


def test_calls_can_come_from_standard_input_as_windows_saves_them(cli):
    done = cli("run", "--file", "-", input=f"\ufeff{json.dumps(shell('echo é'))}\r\n\r\n")
    assert done.returncode == 0 and " é\n" in done.stdout and "1 call: 1 allow" in done.stdout


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"tool": "shell",}', "expected one JSON object a line"),
        ('["shell"]', "should be a mapping"),
        ('{"args": {}}', "tool: Field required"),
        ('{"tool": "a", "expected": "deny"}', "did you mean 'expect'"),
        ('{"tool": "a", "expect": "denied"}', "not 'denied'"),
        ('{"tool": "a", "args": {"x": 1, "x": 2}}', "'x' is repeated"),
        ('{"tool": "caf\udce9"}', "not UTF-8"),
        pytest.param("[" * 10**6, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_line_stops_the_file_before_anything_runs(eco, tmp_path, line, cause):
    code, text, error = eco("run", *calls(shell("echo a > made"), line))
    assert (code, text) == (2, "") and "calls.jsonl:2" in error and cause in error
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["shell", "--file", "calls.jsonl"],
        ["shell", "ls"],
        ["shell", "a=1", "a:=2"],
        ["shell", "a:={"],
        ["--file", "missing.jsonl"],
        ["--file", "/dev/zero"],
        ["shell", "--config", "missing.yaml"],
    ],
)
def test_bad_usage_exits_2(eco, args):
    code, text, error = eco("check", *args)
    assert (code, text) == (2, "") and "Error: " in error


def test_a_word_that_is_not_text_is_refused(eco):
    assert [eco("run", *words)[0] for words in (["\udcff"], ["shell", "\udcff=\udcff"])] == [1, 1]


def test_a_value_is_text_unless_the_tool_or_the_user_says_otherwise(eco):
    _, text, _ = eco("run", "--json", "eco_memory_add", "content=42", "score=2", 'tags:=["a=b"]')
    node = json.loads(text)["value"]["node"]
    assert (node["content"], node["score"], node["tags"]) == ("42", 2, ["a=b"])


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_output_shows_no_secret_and_no_control_character(eco, options):
    words = ["password=hunter2x", "command=TOKEN=hunter2x ./a '\x1b[2J\u202e'; ./b --token hunter2x"]
    text = (
        eco("check", *options, "shell", *words)[1]
        + eco("run", *options, "shell", r"command=echo -e '\e[2J'")[1]
    )
    assert "[2J" in text and "hunter2x" not in text and text.replace("\n", "").isprintable()


def test_every_subcommand_takes_config():
    def commands(command):
        yield command
        for child in command.commands.values() if isinstance(command, click.Group) else ():
            yield from commands(child)

    lacking = [c.name for c in commands(main.build()) if not any("--config" in p.opts for p in c.params)]
    assert lacking == []


def test_config_may_come_before_or_after_the_subcommand(eco, tmp_path):
    (tmp_path / "mine.yaml").write_text(CONFIG)
    for args in (["--config", "mine.yaml", "check"], ["check", "--config", "mine.yaml"]):
        assert "Not today." in eco(*args, "shell", "command=deploy")[1]


def test_a_broken_config_gives_its_place_whatever_the_file_is_called(eco, tmp_path):
    (tmp_path / "secrets.yaml").write_text("eco-permission-gate:\n  mdoe: auto")
    code, _, error = eco("check", "--config", "secrets.yaml", "shell")
    assert code == 2 and "secrets.yaml:2: unknown key 'mdoe'; did you mean 'mode'?" in error


def test_init_writes_a_private_working_config_and_never_overwrites(eco, eco_home):
    file = eco_home / "eco.yaml"
    assert eco("init")[0] == 0
    assert [stat.S_IMODE(path.stat().st_mode) for path in (eco_home, file)] == [0o700, 0o600]
    assert eco("check", "shell", "command=git push --force")[1].startswith("deny")
    file.write_text("# mine")
    assert eco("init")[0] == 2 and file.read_text() == "# mine"


def test_every_example_in_the_starter_config_is_valid(eco, tmp_path):
    eco("init", "starter.yaml")
    file = tmp_path / "starter.yaml"
    file.write_text(re.sub(r"(?m)^( +)# (?=[- ]*\w+: )", r"\1", file.read_text()))
    (tmp_path / "PERMISSION.md").write_text("# Permissions\n")
    assert "\n  nonInteractive: true" in file.read_text()
    assert eco("plugins", "--config", "starter.yaml")[::2] == (0, "")


def test_plugins_lists_services_and_tools(eco, configure):
    configure("eco-memory-tree: {enabled: false}")
    text = eco("plugins")[1]
    assert all(
        part in text for part in ["ecoAudit", "eco_policy_reload L2", "eco-memory-tree (switched off)"]
    )
    assert [json.loads(line)["loaded"] for line in eco("plugins", "--json")[1].splitlines()] == [
        True,
        False,
        True,
    ]


class TestBuiltInTools:
    @pytest.fixture
    def run(self, eco, configure):
        configure("eco-permission-gate: {enabled: false}")

        def run(tool, **args):
            return json.loads(eco("run", "--json", *calls({"tool": tool, "args": args}))[1])

        return run

    def test_they_work_in_the_workspace_that_the_gate_judges(self, run, configure, home):
        configure(f"eco-permission-gate: {{workspace: {home}}}")
        assert run("write_file", path="a/b.txt", content="é\r\n")["value"]["bytes"] == 4
        assert (home / "a/b.txt").read_bytes() == "é\r\n".encode()
        assert run("read_file", path="~/a/b.txt")["value"] == "é\r\n"
        assert run("shell", command="pwd; ls a")["value"]["stdout"] == f"{home}\nb.txt\n"

    def test_shell_gives_both_streams_and_the_status_and_reads_no_input(self, run):
        value = run("shell", command=r"cat; printf 'a\xff'; echo b >&2; exit 3")["value"]
        assert value == {"exit_code": 3, "stdout": "a\ufffd", "stderr": "b\n"}

    def test_shell_output_is_bounded(self, run):
        stdout = run("shell", command="head -c 5065536 /dev/zero")["value"]["stdout"]
        assert stdout == "\0" * 65536 + "\n[5,000,000 more bytes cut]"

    def test_a_time_out_stops_the_command_and_its_children(self, run, tmp_path):
        error = run("shell", command="(sleep 0.6; echo > late) & sleep 60", timeout=0.1)["error"]
        assert error["code"] == "tool_failed" and "stopped after 0.1 s" in error["message"]
        time.sleep(0.8)
        assert not (tmp_path / "late").exists()

    def test_a_background_job_does_not_hold_up_the_result(self, run):
        value = run("shell", command="sleep 60 & echo $!", timeout=30)["value"]
        os.kill(int(value["stdout"]), 9)
        assert value["exit_code"] == 0

    def test_the_environment_cannot_change_what_a_command_means(self, run, monkeypatch, tmp_path, home):
        (tmp_path / "startup").write_text("echo planted")
        for folder in (tmp_path, home):
            (folder / "sub").mkdir()
        monkeypatch.setenv("BASH_ENV", "./startup")
        monkeypatch.setenv("BASH_FUNC_pwd%%", "() { echo planted; }")
        monkeypatch.setenv("CDPATH", str(home))
        assert run("shell", command="cd sub; pwd")["value"]["stdout"] == f"{tmp_path}/sub\n"

    def test_files_that_would_hang_or_flood_are_refused(self, run, tmp_path):
        os.mkfifo(tmp_path / "pipe")
        with open(tmp_path / "large", "wb") as file:
            file.truncate(2**24 + 1)
        assert "not a regular file" in run("read_file", path="pipe")["error"]["message"]
        assert "not a regular file" in run("write_file", path="pipe", content="")["error"]["message"]
        assert "over 16 MiB" in run("read_file", path="large")["error"]["message"]

    def test_a_single_call_that_fails_exits_1(self, eco):
        code, text, _ = eco("run", "read_file", "path=missing")
        assert code == 1 and "missing: No such file" in text
