"""All three plugins under 4 processes of 8 threads, with reloads, rotations and `kill -9`.

`make soak` runs it with 100,000 calls.
"""

import itertools
import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

CALLS = int(os.environ.get("SOAK_CALLS", "3000"))
CONFIG = """
eco-permission-gate:
  autoReload: true
  rules: [{{match: {{params: {{command: "rm -rf*"}}}}, action: deny, reason: edition {}}}]
eco-audit-chain: {{maxEntries: 500}}
"""


def read_acks(folder):
    for line in (folder / "acks").read_bytes().split(b"\n"):
        with suppress(ValueError):  # a blank line, or one that a kill cut short
            yield json.loads(line)


def soak(folder):
    """Worker 0 lives throughout; the others are killed in turn. Returns the number of kills."""

    def start(name):
        with open(folder / "errors", "a") as errors:
            command = [sys.executable, Path(__file__).with_name("worker.py"), str(name)]
            return subprocess.Popen(command, cwd=folder, stderr=errors)

    def edit(edition):
        (folder / "new.yaml").write_text(CONFIG.format(edition))
        (folder / "new.yaml").replace(folder / "eco.yaml")

    edit(0)
    (folder / "acks").touch()
    workers = [start(name) for name in range(4)]
    try:
        for kills in itertools.count(1):
            time.sleep(2)
            assert [worker.poll() for worker in workers] == [None] * 4, (folder / "errors").read_text()
            assert kills < 30 + CALLS / 50, "the workers make no progress"
            edit(kills)
            victim = 1 + kills % 3
            workers[victim].kill()
            workers[victim].wait()
            workers[victim] = start(3 + kills)
            if kills >= 3 and (folder / "acks").read_bytes().count(b'{"id"') >= CALLS:
                (folder / "stop").touch()
                assert [worker.wait(120) for worker in workers] == [0] * 4
                return kills
    finally:
        for worker in workers:
            worker.kill()


def test_nothing_acknowledged_is_lost_and_nothing_denied_runs(tmp_path, make_host):
    kills = soak(tmp_path)
    acks = list(read_acks(tmp_path))
    calls = [ack for ack in acks if "id" in ack]
    assert [ack for ack in acks if "forbidden" in ack] == []
    assert (tmp_path / "errors").read_text() == ""
    assert {call["tool"] for call in calls if call["error"] == "tool_failed"} == {"get_number"}
    assert {call["tool"] for call in calls if call["error"] == "denied"} == {"shell"}

    host = make_host(config=tmp_path / "eco.yaml")
    audit, memory = host.ctx.get("ecoAudit"), host.ctx.get("ecoMemory")
    assert audit.verify()["error"] is None
    assert audit.stats()["segments"] > 3
    recorded = Counter(json.loads(line)["call_id"] for line in audit.export(operation="tool_call"))
    assert {recorded[call["id"]] for call in calls} == set(recorded.values()) == {1}
    stored = [call for call in calls if call["memory"]]
    assert len(stored) > 10
    assert all(memory.get(call["memory"]).content == f"note {call['id']}" for call in stored)

    samples = [ack for ack in acks if ack.get("worker") == "0"]
    first, second = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    (early, late), files = (first[-1]["megabytes"], second[-1]["megabytes"]), max(s["files"] for s in second)
    print(f"{len(calls):,} calls, {kills} kills; {early:.0f} MB halfway, then {late:.0f} MB; {files} files")
    assert late < early + 30
    assert files < 64
