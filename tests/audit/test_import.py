import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from eco_audit_chain import AuditError


@pytest.fixture
def source(data, tmp_path):
    return shutil.copytree(data / "dsh", tmp_path / "dsh")


def test_records_come_in_with_their_own_times_and_values(audit, source, on_disk, contents):
    before = contents(source)
    today = audit.append({})
    assert audit.import_dsh(source) == {"imported": 64, "skipped": 0}
    paths = [*sorted(source.glob("trace_audit_*")), source / "trace_audit.jsonl"]
    originals = [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]
    for original, record in zip(originals, on_disk(audit)[1:], strict=True):
        for key in ("timestamp", "when", "operation", "who", "what", "cost", "level", "decision", "reason"):
            assert record.get(key) == original.get(key)
        assert record["result"] == original["result"].encode(errors="backslashreplace").decode()
        assert record["dsh"]["hash"] == original["current_hash"]
    assert audit.verify()["ok"]
    assert audit.query(limit=1) == [today]
    assert audit.summary(to="2025-12-31")["entries"] == 64
    assert contents(source) == before


def test_a_later_import_adds_only_what_is_new(audit, source):
    live = source / "trace_audit.jsonl"
    whole = live.read_bytes()
    live.write_bytes(b"".join(whole.splitlines(keepends=True)[:30]))
    assert audit.import_dsh(source)["imported"] == 54
    live.unlink()
    (source / "trace_audit_2025-06-16T00-00-00-000Z_aaaaaa.jsonl").write_bytes(whole)
    assert audit.import_dsh(source) == {"imported": 10, "skipped": 54}
    assert audit.import_dsh(source) == {"imported": 0, "skipped": 64}
    assert audit.verify()["entries"] == 64


def test_imports_at_the_same_time_add_each_record_once(open_audit, source):
    with ThreadPoolExecutor(3) as pool:
        counts = pool.map(
            lambda audit: audit.import_dsh(source)["imported"], [open_audit() for _ in range(3)]
        )
    assert sorted(counts) == [0, 0, 64]


def test_lines_that_only_dshs_own_verifier_rejects_are_intact(audit, data, on_disk):
    assert audit.import_dsh(data / "dsh-selfbroken")["imported"] == 5
    _, filled_in, coerced, overwritten, _ = on_disk(audit)
    assert (filled_in["who"], coerced["cost"], overwritten["_timestamp"]) == ("dsh-agent", 5, 7)


def test_a_log_saved_again_on_windows_is_the_same_log(audit, source):
    for path in source.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert audit.import_dsh(source)["imported"] == 64


@pytest.mark.parametrize(
    "change",
    [
        lambda line: line.replace(b'"decision":"deny"', b'"decision":"allow"'),
        lambda line: line.replace(b"deny", b"allow"),
        lambda line: line.replace(b'"level":"L4",', b""),
        lambda line: line.replace(b'"who":"dsh-agent",', b'"who":"eve",'),
        lambda line: line.replace(b'"when":17', b'"when":16'),
        lambda line: line.replace(b'"timestamp":17', b'"timestamp":16'),
        lambda line: line.replace(b'"operation":"tool_call"', b'"operation":"note"'),
        lambda line: b'{"note":1,' + line[1:],
        lambda line: line[:100] + b"\n",
        lambda line: b"\xff" + line,
        lambda line: b"[]\n",
        lambda line: b"[" * 100_000 + b"\n",
        lambda line: b"",
    ],
)
def test_a_damaged_log_is_refused_by_file_and_line(audit, source, change):
    live = source / "trace_audit.jsonl"
    lines = live.read_bytes().splitlines(keepends=True)
    lines[2] = change(lines[2])
    live.write_bytes(b"".join(lines))
    with pytest.raises(AuditError, match=r"trace_audit\.jsonl:3: "):
        audit.import_dsh(source)
    assert not audit.folder.exists()


@pytest.mark.parametrize(
    ("old", "new", "line"), [(b'"result":""', b'"result":"paid"', 2), (b'"cost":"5"', b'"cost":"6"', 3)]
)
def test_a_filled_in_or_coerced_field_cannot_hide_a_change(audit, data, tmp_path, old, new, line):
    text = (data / "dsh-selfbroken" / "trace_audit.jsonl").read_bytes()
    (tmp_path / "trace_audit.jsonl").write_bytes(text.replace(old, new))
    with pytest.raises(AuditError, match=f"jsonl:{line}: "):
        audit.import_dsh(tmp_path)


def test_the_source_must_be_a_dsh_log_apart_from_ours(open_audit, source, tmp_path):
    with pytest.raises(AuditError, match="no dsh audit log"):
        open_audit().import_dsh(tmp_path)
    with pytest.raises(AuditError, match="auditDir itself"):
        open_audit(auditDir=source).import_dsh(source)


def test_files_as_a_file_manager_names_them_are_imported_once(audit, data, tmp_path):
    folder = shutil.copytree(data / "dsh", tmp_path / "copied")
    archive = min(folder.glob("trace_audit_*"))
    shutil.copy(archive, archive.with_stem(f"{archive.stem} - Copy"))
    (folder / "trace_audit.jsonl").rename(folder / "Trace_Audit (1).JSONL")
    assert audit.import_dsh(folder) == {"imported": 64, "skipped": 12}


def test_a_huge_unhashed_operator_is_cut(audit, data, tmp_path):
    record = json.loads((data / "dsh" / "trace_audit.jsonl").read_bytes().split(b"\n")[0])
    record["operator"] = ["x" * 4000] * 20
    (tmp_path / "trace_audit.jsonl").write_text(json.dumps(record))
    assert [audit.import_dsh(tmp_path)["imported"] for _ in range(2)] == [1, 0]
    assert len(json.dumps(audit.query()[0]["dsh"], ensure_ascii=False)) < 5000
