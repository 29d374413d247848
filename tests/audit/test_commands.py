import json
import os
import pty
import shutil
import stat
import subprocess
import sys
from contextlib import suppress

import pytest

# The command line, with a second passing at each look at the clock.
SLOW_CLOCK = """
import itertools, runpy, time
time.monotonic = itertools.count().__next__
runpy.run_module("eco_host", run_name="__main__")
"""


def test_verify_exits_non_zero_on_damage_and_recover_goes_on(cli, filled, segments):
    done = cli("audit", "verify")
    assert (done.returncode, done.stdout) == (0, "Intact: 10 records, all signed.\n")
    segments(filled)[1].write_bytes(segments(filled)[1].read_bytes().replace(b'"n":6', b'"n":0'))
    done = cli("audit", "verify")
    assert done.returncode == 1 and "audit-000000000005.jsonl:2: the record was changed" in done.stdout
    assert "damaged-" in cli("audit", "recover").stdout
    assert json.loads(cli("audit", "verify", "--json").stdout)["ok"]


def test_a_copy_verifies_on_another_machine(cli, filled, tmp_path, monkeypatch):
    (tmp_path / "key").write_text(cli("audit", "key").stdout)
    (tmp_path / "kept").write_text(cli("audit", "checkpoint").stdout)
    shutil.copytree(filled.folder, tmp_path / "copy")
    monkeypatch.setenv("ECO_HOME", str(tmp_path / "other"))
    done = cli("audit", "verify", "--dir", "copy", "--public-key", "key", "--checkpoint", "kept")
    assert (done.returncode, done.stdout) == (0, "Intact: 10 records, all signed.\n")
    done = cli("audit", "verify", "--dir", ".")
    assert done.returncode == 2 and "no audit log here" in done.stderr


def test_the_reading_commands_change_nothing_even_in_a_torn_log(cli, filled, segments, contents):
    with segments(filled)[-1].open("ab") as file:
        file.write(b"torn")
    before = [contents(folder) for folder in filled.paths[:2]]
    for command, expected in [
        ("verify", "an unfinished line"),
        ("query --from 2h -n 1", "n=10"),
        ("summary", "Calls and events: 10."),
        ("tail -n 1 --json", '"n": 10'),
        ("export --format csv", "entry_id,time"),
        ("report", "<!doctype html>"),
    ]:
        assert expected in cli("audit", *command.split()).stdout
    assert "own files" in cli("audit", "export", "-o", segments(filled)[0]).stderr
    assert [contents(folder) for folder in filled.paths[:2]] == before


def test_export_writes_the_logs_own_lines_to_a_private_file(cli, filled, segments, tmp_path):
    cli("audit", "export", "-o", "out")
    out, whole = tmp_path / "out", b"".join(path.read_bytes() for path in segments(filled))
    assert (out.read_bytes(), stat.S_IMODE(out.stat().st_mode)) == (whole, 0o600)
    done = cli("audit", "export", "-o", "out", "--from", "soon")
    assert done.returncode == 2 and "not a time" in done.stderr
    assert out.read_bytes() == whole


def test_control_characters_do_not_reach_the_terminal(audit):
    text = "\x1b[2J\x9b\u202e\nnext"
    audit.append({"what": f"tool_call:{text}", "decision": text, "reason": text, "args": {text: text}}, text)
    for command in ("query", "summary", "export"):
        reader, terminal = pty.openpty()
        subprocess.run([sys.executable, "-m", "eco_host", "audit", command], stdout=terminal, check=True)
        shown = os.read(reader, 2**16).decode()
        os.close(reader)
        os.close(terminal)
        assert "[2J" in shown
        assert not [bad for bad in ("\x1b[2J", "\x9b", "\u202e", "\nnext") if bad in shown]


def test_tail_follows_another_process_across_rotation(filled):
    command = [sys.executable, "-m", "eco_host", "audit", "tail", "-f", "-n", "1", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as tail:
        try:
            assert json.loads(tail.stdout.readline())["n"] == 10
            for n in range(11, 15):
                filled.append({"n": n})
                assert json.loads(tail.stdout.readline())["n"] == n
        finally:
            tail.kill()


def test_import_and_trim_use_the_config(cli, data, tmp_path):
    (tmp_path / "eco.yaml").write_text("eco-audit-chain: {auditDir: log, maxEntries: 30}")
    run = lambda *args: cli("audit", *args, "--config", "eco.yaml").stdout  # noqa: E731
    assert run("import", data / "dsh") == "Imported 64 records; 0 already here.\n"
    assert run("trim", "--before", "30d") == "Removed 60 records in 2 segments.\n"
    assert [path.name for path in (tmp_path / "log").glob("*.jsonl")] == ["audit-000000000061.jsonl"]


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not on PATH")
def test_jq_reads_the_segments(audit, data, segments):
    audit.import_dsh(data / "dsh")
    audit.append({"odd": ["\ud800", float("nan"), 10**30]})
    assert subprocess.check_output(["jq", "-s", "length", *segments(audit)]) == b"65\n"


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("verify", "Verifying"),
        ("query", "Searching"),
        ("summary", "Counting"),
        ("export -o out", "Exporting"),
        ("report -o out", "Reading"),
        ("trim --before 0s", "Verifying"),
        ("import dsh", "Importing"),
    ],
)
def test_long_work_shows_progress_on_a_terminal(filled, data, tmp_path, monkeypatch, command, label):
    shutil.copytree(data / "dsh", tmp_path / "dsh")
    monkeypatch.setenv("TERM", "xterm")
    reader, terminal = pty.openpty()
    run = [sys.executable, "-c", SLOW_CLOCK, "audit", *command.split()]
    with subprocess.Popen(run, stdout=subprocess.PIPE, stderr=terminal, cwd=tmp_path) as process:
        os.close(terminal)
        shown = b""
        with open(reader, "rb", buffering=0) as screen, suppress(OSError):  # how Linux ends a terminal
            while piece := screen.read(2**16):
                shown += piece
        assert label.encode() not in process.stdout.read()
    assert process.returncode == 0
    assert label.encode() in shown and b"%" in shown
