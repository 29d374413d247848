import errno
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from eco_audit_chain import AuditError

OPEN = """
import os, sys, threading
from eco_host import Host
config = {"eco-audit-chain": {"maxEntries": int(sys.argv[1]), "durability": "process"}}
audit = Host(["eco-audit-chain"], config).ctx.get("ecoAudit")
"""


def start(code, max_entries=7):
    return subprocess.Popen([sys.executable, "-c", OPEN + code, str(max_entries)], stdout=subprocess.PIPE)


@pytest.mark.parametrize(("durability", "syncs"), [(None, 1), ("process", 0)])
def test_a_record_is_synced_before_append_returns(open_audit, monkeypatch, segments, durability, syncs):
    audit, synced = open_audit(durability=durability), []
    audit.append({})
    monkeypatch.setattr(os, "fdatasync", lambda file: synced.append(os.fstat(file).st_size), raising=False)
    audit.append({})
    assert synced == [segments(audit)[0].stat().st_size] * syncs


def test_rotation_goes_on_with_the_chain(filled, segments, on_disk):
    assert [len(path.read_bytes().splitlines()) for path in segments(filled)] == [4, 4, 2]
    records = on_disk(filled)
    assert [r["prev_hash"] for r in records] == ["0" * 64] + [r["current_hash"] for r in records[:-1]]


def test_a_segment_of_large_records_ends_early(open_audit, segments):
    audit = open_audit(maxEntries=10**9)
    for _ in range(1100):
        audit.append({"rows": ["0" * 4000] * 8})
    assert [path.stat().st_size >> 20 for path in segments(audit)] == [32, 1]


def test_threads_and_hosts_share_one_chain_while_it_is_read(open_audit, on_disk):
    audits = [open_audit(maxEntries=size) for size in (5, 50)]

    def work(n):
        audits[n % 2].append({"n": n})
        return n % 40 or audits[0].verify()["ok"]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(400)))
    assert sorted(r["n"] for r in on_disk(audits[0])) == list(range(400))
    assert audits[1].verify()["ok"]


def test_a_writer_follows_a_rotation_by_one_with_another_key_folder(open_audit, tmp_path):
    slow, fast = open_audit(maxEntries=100), open_audit(maxEntries=2, keyDir=tmp_path)
    for audit in (slow, slow, fast, slow):
        audit.append({})
    verdict = slow.verify(public_keys=[slow.public_key(), fast.public_key()])
    assert verdict["ok"]
    assert [r["entry_id"] for r in slow.query()] == list(range(verdict["entries"], 0, -1))


def test_processes_forked_amid_appends_share_one_chain(audit, on_disk):
    code = """
def write(name):
    for n in range(60):
        audit.append({"id": f"{os.getpid()} {name} {n}"})
write("first")
thread = threading.Thread(target=write, args=["thread"])
thread.start()
children = []
for _ in range(3):
    if (child := os.fork()) == 0:
        write("child")
        os._exit(0)
    children.append(child)
thread.join()
sys.exit(any(os.waitpid(child, 0)[1] for child in children))
"""
    for process in [start(code) for _ in range(2)]:
        process.communicate(timeout=60)
        assert process.returncode == 0
    assert len({r["id"] for r in on_disk(audit)}) == audit.verify()["entries"] == 2 * 5 * 60
    assert audit.verify()["ok"]


def test_kill_9_loses_no_acknowledged_record(audit, on_disk):
    code = """
import random, signal, time
audit.append({})
for round in range(25):
    children = []
    for _ in range(2):
        if (child := os.fork()) == 0:
            while True:
                os.write(1, audit.append({"pad": "x" * 3000})["current_hash"].encode() + b"\\n")
        children.append(child)
    time.sleep(random.Random(round).uniform(0.01, 0.03))
    for child in children:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    assert audit.verify()["ok"], audit.verify()
"""
    process = start(code)
    acknowledged = set(process.communicate(timeout=100)[0].decode().split())
    assert process.returncode == 0
    audit.append({})
    assert acknowledged and acknowledged <= {r["current_hash"] for r in on_disk(audit)}
    assert audit.verify()["ok"]


def test_a_crash_at_each_step_of_an_append_leaves_a_log_that_verifies(open_audit, tmp_path):
    """A child dies at the nth change to a file, and half-way through it if it is a write."""
    code = f"""
for step in range(1, 40):
    if (child := os.fork()) == 0:
        log, left = audit.at({str(tmp_path)!r} + f"/{{step}}"), [step]
        def fatal(name, real):
            def call(*args, **options):
                left[0] -= 1
                if not left[0]:
                    if name == "pwrite" and b"operation" in args[1]:
                        real(args[0], args[1][:70], args[2])
                    os._exit(0)
                return real(*args, **options)
            return call
        for name in ("pwrite", "replace", "open"):
            setattr(os, name, fatal(name, getattr(os, name)))
        while True:
            os.write(1, b"%d %d\\n" % (step, log.append({{}})["entry_id"]))
    os.waitpid(child, 0)
"""
    acknowledged = dict(map(int, line.split()) for line in start(code, 2).communicate()[0].splitlines())
    operations = set()
    for step in range(1, 40):
        audit = open_audit(auditDir=tmp_path / str(step), maxEntries=2)
        verdict = audit.verify()
        assert verdict["ok"] and verdict["entries"] >= acknowledged.get(step, 0), step
        audit.append({})
        assert audit.verify()["ok"], step
        operations |= set(audit.summary()["by_operation"])
    assert operations == {"note", "audit_torn_line"}


@pytest.mark.parametrize("torn", [b'{"v":1,"entry_id":11,"time', b"x" * 5000])
def test_a_torn_line_is_set_aside_and_that_is_recorded(filled, segments, on_disk, torn):
    with segments(filled)[-1].open("ab") as file:
        file.write(torn)
    verdict = filled.verify()
    assert verdict["ok"] and "audit-000000000009.jsonl:3: an unfinished line" in verdict["warnings"][0]
    assert len(filled.query()) == 10
    filled.append({})
    [kept] = filled.folder.glob("torn-*")
    notice = on_disk(filled)[10]
    assert kept.read_bytes() == torn
    assert (notice["operation"], notice["bytes"]) == ("audit_torn_line", len(torn))
    assert filled.verify().items() >= {"ok": True, "entries": 12, "warnings": []}.items()


def test_a_file_that_cannot_grow_fails_the_append_and_nothing_else(audit, on_disk):
    code = """
import resource
from eco_audit_chain import AuditError
audit.append({"n": 0})
_, most = resource.getrlimit(resource.RLIMIT_FSIZE)
for n in range(1, 40):
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000 if n < 30 else most, most))
    try:
        print(audit.append({"n": n})["n"])
    except AuditError:
        assert audit.verify()["ok"]
"""
    process = start(code, 1000)
    acknowledged = [0, *map(int, process.communicate()[0].split())]
    assert process.returncode == 0
    assert 29 not in acknowledged and 39 in acknowledged
    assert [r["n"] for r in on_disk(audit)] == acknowledged
    assert audit.verify()["ok"]


@pytest.mark.parametrize("before", [0, 1, 2])
@pytest.mark.parametrize("call", ["fdatasync", "pwrite"])
def test_a_full_disk_leaves_no_record_that_was_not_acknowledged(
    open_audit, monkeypatch, on_disk, call, before
):
    def full(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    audit = open_audit(durability="disk", maxEntries=2)
    for _ in range(before):
        audit.append({"kept": True})
    with monkeypatch.context() as patch, pytest.raises(AuditError, match="No space left"):
        patch.setattr(os, call, full, raising=False)
        audit.append({"kept": False})
    assert audit.verify()["ok"]
    audit.append({"kept": True})
    assert [r["kept"] for r in on_disk(audit)] == [True] * (before + 1)
    assert audit.verify()["ok"]


def test_checkpoints_are_signed_at_rotation_at_intervals_and_at_close(open_audit, monkeypatch):
    audit = open_audit(maxEntries=5, checkpointInterval=100)
    signed = lambda: json.loads((audit.folder / "checkpoint.json").read_text())["entry_id"]  # noqa: E731
    for _ in range(7):
        audit.append({})
    assert signed() == 5
    later = time.time() + 101
    monkeypatch.setattr(time, "time", lambda: later)
    audit.append({})
    assert signed() == 7
    audit.close()
    assert signed() == audit.verify()["signed_through"] == 8


def test_open_files_do_not_pile_up(audit):
    audit.append({})
    audit.query()
    before = len(os.listdir("/dev/fd"))
    for _ in range(50):
        audit.append({})
        audit.query(limit=1)
    assert len(os.listdir("/dev/fd")) <= before
