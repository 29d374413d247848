import json
import shutil
import time
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import hashes
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eco_audit_chain import AuditError


def lines_of(path):
    return path.read_bytes().splitlines(keepends=True)


def rehash(paths, old, new, previous=b"0" * 64):
    """Change the log as a careful forger would, so that every hash fits again."""
    for path in paths:
        lines = []
        for line in lines_of(path):
            body = line.replace(old, new).rpartition(b',"prev_hash"')[0] + b',"prev_hash":"%b"' % previous
            digest = hashes.Hash(hashes.SM3())
            digest.update(body)
            previous = digest.finalize().hex().encode()
            lines.append(body + b',"current_hash":"%b"}\n' % previous)
        path.write_bytes(b"".join(lines))


def damage(data, paths):
    """Do one kind of harm, and return the file and line where it should be found."""
    path = data.draw(st.sampled_from(paths))
    lines = lines_of(path)
    at = data.draw(st.integers(0, len(lines) - 1))
    kind = data.draw(
        st.sampled_from(["byte", "drop byte", "add byte", "remove", "insert", "swap", "cut", "file"])
    )
    line, column = lines[at], data.draw(st.integers(-20, 260)) % len(lines[at])
    if kind == "byte":
        lines[at] = (
            line[:column] + bytes([line[column] ^ data.draw(st.integers(1, 255))]) + line[column + 1 :]
        )
    elif kind == "drop byte":
        lines[at] = line[:column] + line[column + 1 :]
    elif kind == "add byte":
        lines[at] = line[:column] + b" " + line[column:]
    elif kind == "remove":
        del lines[at]
    elif kind == "insert":
        others = [other for source in paths for other in lines_of(source) if other != line]
        lines.insert(at, data.draw(st.sampled_from([b"\n", b"{}\n", *others])))
    elif kind == "swap":
        other = (at + data.draw(st.integers(1, len(lines) - 1))) % len(lines)
        lines[at], lines[other], at = lines[other], line, min(at, other)
    elif kind == "cut":
        lines[at:] = [line[:column]]
    else:
        path.unlink()
        return (paths[1], 1) if path == paths[0] else (paths[paths.index(path) - 1], 5)
    path.write_bytes(b"".join(lines))
    return path, at + 1


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_any_damage_is_named_by_file_and_line_and_later_appends_do_not_hide_it(
    audit, tmp_path_factory, segments, data
):
    log = audit.at(tmp_path_factory.mktemp("log"))
    for n in range(10):
        log.append({"n": n, "text": "温室"})
    if data.draw(st.booleans()):
        log.close()
    path, line = damage(data, segments(log))
    assert log.verify()["error"].startswith(f"{path}:{line}: ")

    later = data.draw(st.sampled_from([log, audit.at(log.folder)]))
    added = [later.append({"later": n}) for n in range(data.draw(st.integers(1, 6)))]
    later.close()
    log.close()
    assert log.verify()["error"].startswith(f"{path}:{line}: ")
    assert [record for record in log.query(limit=50) if "later" in record] == added[::-1]


def test_every_single_byte_is_covered(audit, segments):
    audit.append({"a": 1})
    audit.append({"b": "字"})
    [path] = segments(audit)
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert audit.verify()["error"].startswith(f"{path}:{whole.count(b'%c' % 10, 0, at) + 1}: ")


@pytest.mark.parametrize("closed", [True, False])
def test_a_deleted_log_is_noticed_for_good(audit, open_audit, closed):
    audit.append({})
    audit.append({})
    if closed:
        audit.close()
    shutil.rmtree(audit.folder)
    assert "records 1 to 2 are missing" in open_audit().verify()["error"]
    audit.append({})
    assert "records 1 to 2 are missing" in open_audit().verify()["error"]


@pytest.mark.parametrize("pause", [0, 0.05])
def test_a_running_writer_follows_a_segment_that_an_editor_saved_again(
    audit, segments, on_disk, tmp_path, pause
):
    audit.append({})
    time.sleep(pause)
    audit.append({})
    shutil.copy(segments(audit)[0], tmp_path / "saved").replace(segments(audit)[0])
    audit.append({})
    assert len(on_disk(audit)) == 3
    assert audit.verify()["ok"]


def test_a_running_writer_notices_the_loss_of_log_and_key_together(audit, eco_home):
    audit.append({})
    shutil.rmtree(eco_home)
    audit.append({})
    assert "record 1 is missing" in audit.verify()["error"]


def test_putting_back_an_older_copy_is_noticed(filled, tmp_path):
    shutil.copytree(filled.folder, tmp_path / "copy")
    filled.append({})
    shutil.rmtree(filled.folder)
    filled.folder.symlink_to(tmp_path / "copy")
    assert "record 11 is missing" in filled.verify()["error"]


def test_restoring_what_was_lost_heals_the_chain(filled, segments):
    last = segments(filled)[-1]
    whole = last.read_bytes()
    last.unlink()
    filled.append({})
    assert not filled.verify()["ok"]
    last.write_bytes(whole)
    assert filled.verify()["ok"]
    assert len(filled.query(operation="audit_gap")) == 1


def test_each_damaged_place_is_listed_once(filled, segments):
    for path in segments(filled)[::2]:
        path.write_bytes(path.read_bytes().replace(b'"n":', b'"m":', 1))
    assert [problem.split(": ")[0] for problem in filled.verify()["problems"]] == [
        f"{path}:1" for path in segments(filled)[::2]
    ]


@pytest.mark.parametrize("gone", ["audit/checkpoint.json", "audit-key/head-*", "nothing"])
def test_a_rehashed_log_is_noticed_and_never_signed_over(filled, segments, eco_home, gone):
    rehash(segments(filled), b'"n":2,', b'"n":7,')
    for path in eco_home.glob(gone):
        path.unlink()
    assert "rewritten" in filled.verify()["error"]
    fresh = filled.at(filled.folder)
    fresh.append({})
    fresh.close()
    assert not filled.verify()["ok"]


def test_a_cut_is_not_hidden_by_removing_both_head_and_checkpoint(filled, segments, eco_home):
    for path in [segments(filled)[-1], *eco_home.glob("*/head-*"), filled.folder / "checkpoint.json"]:
        path.unlink()
    assert "the checkpoint is missing" in filled.verify()["error"]
    fresh = filled.at(filled.folder)
    fresh.append({})
    fresh.close()
    assert not filled.verify()["ok"]


def test_a_kept_checkpoint_exposes_a_log_remade_with_the_key(filled, eco_home, tmp_path):
    kept = tmp_path / "kept.json"
    kept.write_text(json.dumps(filled.checkpoint()))
    filled.append({})
    assert filled.verify([kept])["ok"]
    filled.close()
    shutil.rmtree(filled.folder)
    next(eco_home.glob("*/head-*")).unlink()
    forger = filled.at(filled.folder)
    for cause in ("records 7 to 10 are missing", "rewritten"):
        for _ in range(6):
            forger.append({})
        assert forger.verify()["ok"]
        assert cause in forger.verify([kept])["error"]


def test_a_file_of_checkpoints_is_read_however_it_was_saved(filled, tmp_path):
    first, kept = filled.checkpoint(), tmp_path / "kept.txt"
    filled.append({})
    kept.write_text(
        f"{json.dumps(first, indent=2)}\n\n{json.dumps(filled.checkpoint())}", "utf-8-sig", newline="\r\n"
    )
    assert filled.verify([kept])["signed_through"] == 11
    for text, cause in [
        ("", "holds no checkpoint"),
        (f"{json.dumps(first)}\nhello", "kept.txt:2: expected"),
        (json.dumps(first | {"v": 2}), "not a checkpoint"),
        (json.dumps(first | {"entry_id": 9}), "kept.txt:1: .* changed after signing"),
    ]:
        kept.write_text(text)
        with pytest.raises(AuditError, match=cause):
            filled.verify([kept])


@pytest.fixture
def elsewhere(filled, open_audit, tmp_path):
    """A copy of the log, on a machine that has neither its key nor its head."""
    shutil.copytree(filled.folder, tmp_path / "copy")
    return open_audit(auditDir=tmp_path / "copy", keyDir=tmp_path / "keys")


def test_a_copy_verifies_given_the_public_key(filled, elsewhere, segments):
    key = filled.public_key()
    assert elsewhere.verify(public_keys=[key]).items() >= {"ok": True, "signed_through": 10}.items()
    assert elsewhere.verify()["signed_through"] == 0 and "no key" in elsewhere.verify()["warnings"][0]
    assert "unknown key" in elsewhere.verify(public_keys=[elsewhere.public_key()])["error"]
    segments(elsewhere)[-1].unlink()
    assert "records 9 to 10 are missing" in elsewhere.verify(public_keys=[key])["error"]


def test_writing_under_another_key_is_recorded(filled, elsewhere):
    elsewhere.append({})
    elsewhere.close()
    assert elsewhere.query(operation="audit_new_key")[0]["was"] == filled.public_key()
    assert elsewhere.verify()["ok"]
    assert not elsewhere.verify(public_keys=[filled.public_key()])["ok"]


def test_the_head_moves_with_the_home_folder(audit, eco_home, tmp_path, monkeypatch, open_audit, segments):
    audit.append({})
    monkeypatch.setenv("ECO_HOME", str(shutil.copytree(eco_home, tmp_path / "moved")))
    moved = open_audit()
    assert moved.verify()["ok"]
    segments(moved)[0].unlink()
    assert not moved.verify()["ok"]


def test_a_newer_format_is_neither_trusted_nor_written_to(filled, segments):
    rehash(segments(filled), b'{"v":1,', b'{"v":2,')
    assert "format 2 needs a newer release" in filled.verify()["error"]
    with pytest.raises(AuditError, match="format 2"):
        filled.append({})


def test_trim_removes_whole_old_segments_and_the_rest_verifies(filled, segments, on_disk, eco_home, contents):
    middle = on_disk(filled)[6]["timestamp"]
    filled.summary()
    assert filled.trim("2020-01-01") == {"segments": 0, "records": 0}
    assert filled.trim(middle) == {"segments": 1, "records": 4}
    assert filled.verify().items() >= {"ok": True, "entries": 7, "first_id": 5}.items()
    assert filled.query(limit=1)[0]["what"] == "removed records 1 to 4"
    assert not list(eco_home.rglob("audit-000000000001.*"))
    assert filled.trim(time.time() + 10) == {"segments": 1, "records": 4}
    assert len(segments(filled)) == 1 and filled.verify()["ok"]


def test_a_trim_excuses_only_what_it_removed(filled, segments, on_disk):
    first = segments(filled)[0]
    whole = first.read_bytes()
    filled.trim(on_disk(filled)[6]["timestamp"])
    first.write_bytes(whole)  # as after a crash between the record and the removal
    assert filled.verify()["ok"]
    for path in segments(filled)[:2]:
        path.unlink()
    assert "records 5 to 8 are missing" in filled.verify()["error"]


def test_a_trim_needs_the_owners_signature(filled, elsewhere):
    elsewhere.trim(time.time() + 10)
    elsewhere.close()
    problems = elsewhere.verify(public_keys=[filled.public_key()])["problems"]
    assert "the trim before this line: signed by the unknown key" in problems[0]


def test_a_trim_of_another_log_with_the_same_key_excuses_nothing(filled, tmp_path, segments):
    other = filled.at(tmp_path / "other")
    for _ in range(10):
        other.append({})
    other.trim(time.time() + 10)
    filled._writer.append("audit_trim", {"through": other.query(limit=1)[0]["through"]})
    for path in segments(filled)[:2]:
        path.unlink()
    assert "records 1 to 8 are missing" in filled.verify()["error"]


def test_an_emptied_segment_is_named(filled, segments):
    segments(filled)[1].write_bytes(b"")
    assert filled.verify()["problems"] == [f"{segments(filled)[1]}:1: the segment is empty"]


def test_a_checkpoint_of_a_trimmed_record_does_not_pass_for_proof(audit, tmp_path):
    for n in range(10):
        audit.append({})
        (tmp_path / str(n + 1)).write_text(json.dumps(audit.checkpoint()))
    audit.trim(time.time() + 10)
    assert "proves nothing" in audit.verify([tmp_path / "7"])["error"]
    assert audit.verify([tmp_path / "8"])["ok"]
    assert audit.verify([tmp_path / "7", tmp_path / "9"])["ok"]


def test_a_checkpoint_of_the_last_trimmed_record_is_held_against_what_follows(filled, open_audit, tmp_path):
    other = open_audit(auditDir=tmp_path / "other")
    for _ in range(8):
        other.append({"another": "history"})
    (tmp_path / "8").write_text(json.dumps(other.checkpoint()))
    filled.trim(time.time() + 10)
    assert "rewritten" in filled.verify([tmp_path / "8"])["error"]


def test_trim_refuses_a_damaged_log(filled, segments):
    segments(filled)[0].write_bytes(b"")
    with pytest.raises(AuditError, match="damaged"):
        filled.trim(time.time())
    assert len(segments(filled)) == 3


def test_recover_keeps_the_evidence_and_starts_a_log_that_says_so(filled, open_audit, segments, contents):
    with pytest.raises(AuditError, match="intact"):
        filled.recover()
    filled.append({})
    segments(filled)[-1].write_bytes(b"junk\n")
    error, before = filled.verify()["error"], contents(filled.folder)
    evidence = open_audit().recover()
    assert all((evidence / path.name).read_bytes() == data for path, data in before.items())
    assert not filled.at(evidence).verify()["ok"]
    filled.append({})  # a writer that was running all along
    assert filled.verify().items() >= {"ok": True, "entries": 2}.items()
    assert filled.query(operation="audit_recover")[0]["problems"][0] == error


def test_a_mistyped_folder_does_not_verify(filled, tmp_path):
    with pytest.raises(AuditError, match="no audit log here"):
        filled.at(tmp_path / "cpoy").verify()


@pytest.mark.parametrize("which", [1, 2])
@pytest.mark.parametrize("replace", [lambda path: path.mkdir(), lambda path: path.symlink_to("nowhere")])
def test_a_segment_that_is_no_longer_a_file_is_missing(filled, segments, which, replace):
    path = segments(filled)[which]
    path.unlink()
    replace(path)
    assert "missing" in filled.verify()["error"]
    filled.append({})
    assert not filled.verify()["ok"]
    filled.recover()
    assert filled.verify()["ok"]


def test_another_trimmed_log_of_the_same_key_cannot_stand_in(filled, tmp_path):
    other = filled.at(tmp_path / "other")
    for n in range(30):
        other.append({"n": n})
    other.trim(time.time() + 10)
    other.close()
    shutil.rmtree(filled.folder)
    shutil.copytree(other.folder, filled.folder)
    assert "was replaced" in filled.verify()["error"]
    filled.append({})
    assert not filled.verify()["ok"]


def test_recover_takes_the_checkpoint_that_alone_shows_the_damage(filled, cli, tmp_path):
    kept = tmp_path / "kept.json"
    kept.write_text(json.dumps(filled.checkpoint()))
    for folder in filled.paths[:2]:
        shutil.rmtree(folder)
    forger = filled.at(filled.folder)
    forger.append({})
    forger.close()
    assert filled.verify()["ok"] and not filled.verify(kept)["ok"]
    assert f"recover --checkpoint={kept}" in cli("audit", "verify", "--checkpoint", str(kept)).stdout
    assert (
        "audit recover"
        not in cli("audit", "verify", "--checkpoint", str(kept), "--dir", str(filled.folder)).stdout
    )
    assert cli("audit", "recover", f"--checkpoint={kept}").returncode == 0
    assert "kept.json" in filled.query()[0]["problems"][0]


def test_trim_does_not_take_months_for_minutes(filled):
    with pytest.raises(AuditError, match="minutes or months"):
        filled.trim("6m")


def test_trim_removes_the_torn_lines_of_its_segments_only(filled, segments):
    def tear():
        with segments(filled)[-1].open("ab") as file:
            file.write(b'{"v":1,"private')
        return filled.append({})

    tear()
    for _ in range(5):
        record = filled.append({})
    tear()
    assert filled.trim(record["timestamp"])["records"] == 16
    assert [path.name[:17] for path in filled.folder.glob("torn-*")] == ["torn-000000000018"]


def causes(audit, **known):
    return [problem.split(": ", 1)[1] for problem in audit.verify(**known)["problems"]]


CHANGED = "the record was changed: its hash is wrong"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda a, b, c, d: [a, b.replace(b'"n":', b'"m":'), c, d], CHANGED),
        (lambda a, b, c, d: [a, b[:40] + b"\n", c, d], "the line is not a whole record"),
        (lambda a, b, c, d: [a, b[:-1] + b"\r\n", c, d], "the line ends in CR LF, not as written"),
        (lambda a, b, c, d: [a, c, d], "found record 3 where 2 belongs: records were removed or moved"),
        (
            lambda a, b, c, d: [a, a, b, c, d],
            "found record 1 where 2 belongs: records were inserted or moved",
        ),
        (lambda a, b, c, d: [a, b"junk\n", b, c, d], "the line is not a whole record"),
    ],
)
def test_each_kind_of_damage_has_its_own_words_and_is_told_once(filled, segments, edit, cause):
    path = segments(filled)[0]
    path.write_bytes(b"".join(edit(*lines_of(path))))
    assert causes(filled) == [cause]


def test_a_line_put_before_the_signed_record_is_not_called_a_rewrite(filled, segments):
    last = segments(filled)[-1]
    last.write_bytes(b"junk\n".join(lines_of(last)))
    assert causes(filled) == ["the line is not a whole record"]
    assert filled.verify()["last_hash"] == json.loads(lines_of(last)[-1])["current_hash"]


def test_a_removed_record_is_told_after_other_damage(filled, segments):
    first, second, _ = segments(filled)
    first.write_bytes(first.read_bytes().replace(b'"n":', b'"m":', 1))
    second.write_bytes(b"".join(lines_of(second)[1:]))
    assert causes(filled) == [CHANGED, "found record 6 where 5 belongs: records were removed or moved"]


def test_the_first_record_after_a_trim_cannot_be_removed(filled, segments, on_disk):
    filled.trim(on_disk(filled)[6]["timestamp"])
    path = segments(filled)[0]
    path.write_bytes(b"".join(lines_of(path)[1:]))
    assert causes(filled)[0] == "found record 6 where 5 belongs: records were removed or moved"


def test_record_1_must_follow_nothing(filled, segments):
    rehash(segments(filled), b"", b"", previous=b"1" * 64)
    assert filled.verify()["error"].startswith(f"{segments(filled)[0]}:1: the record does not follow")


def test_a_line_that_only_ends_in_its_hash_is_no_record(filled, segments):
    rehash(segments(filled), b'{"v":1,"entry_id":2,', b"{")
    assert causes(filled)[0] == "the line is not a whole record"


def test_a_segment_that_starts_too_early_is_named(filled, segments):
    path = segments(filled)[1]
    path = path.rename(path.with_name("audit-000000000003.jsonl"))
    assert filled.verify()["error"] == f"{path}:1: the segment should start at record 5"


def test_a_cut_log_is_told_from_a_deleted_one(filled, segments):
    segments(filled)[-1].unlink()
    assert filled.verify()["error"].endswith("the log was cut, or a segment removed")
    for path in segments(filled):
        path.unlink()
    assert filled.verify()["error"].endswith("the log was deleted")


def test_a_changed_checkpoint_is_told_even_with_no_records_left(filled, segments, eco_home):
    (filled.folder / "checkpoint.json").write_text("{}")
    for path in [*segments(filled), *eco_home.glob("*/head-*")]:
        path.unlink()
    assert causes(filled) == ["the checkpoint was changed: its signature is wrong"]


def test_a_log_that_was_never_written_is_intact(audit):
    assert audit.verify().items() >= {"ok": True, "entries": 0, "warnings": [], "last_hash": "0" * 64}.items()


def test_an_empty_last_segment_is_no_damage(filled):
    (filled.folder / "audit-000000000011.jsonl").touch()
    assert filled.verify()["ok"]


def test_a_damaged_log_is_not_called_signed_and_promises_no_repair(filled, segments):
    last = segments(filled)[-1]
    last.write_bytes(lines_of(last)[0] + b'{"v":1,')
    assert filled.verify().items() >= {"ok": False, "signed_through": 0, "warnings": []}.items()


def test_the_last_hash_of_a_log_that_ends_in_damage_is_zeros(filled, segments):
    last = segments(filled)[-1]
    last.write_bytes(lines_of(last)[0] + b"junk\n")
    assert filled.verify()["last_hash"] == "0" * 64
    assert causes(filled) == ["the line is not a whole record"]


def test_the_list_of_problems_is_bounded_and_says_so(filled, segments):
    segments(filled)[0].write_bytes(b"junk\n" * 50)
    assert causes(filled) == ["the line is not a whole record"] * 20 + ["further problems are not listed"]


def test_only_a_trim_record_excuses_a_trim(filled, segments):
    """Anyone may append a note, so a statement counts only in the operation that is reserved for it."""
    filled.trim(time.time() + 10)
    rehash(
        segments(filled),
        b'"operation":"audit_trim"',
        b'"operation":"note","was":"audit_trim"',
        previous=filled.query(limit=50)[-1]["prev_hash"].encode(),
    )
    assert any("no trim accounts for it" in cause for cause in causes(filled))


@pytest.mark.parametrize(("old", "new"), [(b'"what":', b'"what"'), (b'"purpose":"trim"', b'"purpose":"x"')])
def test_a_damaged_trim_record_excuses_nothing(filled, segments, old, new):
    filled.trim(time.time() + 10)
    last = segments(filled)[-1]
    last.write_bytes(last.read_bytes().replace(old, new))
    assert causes(filled) == [
        CHANGED,
        "records 1 to 8 are missing before this line, and no trim accounts for it",
    ]


def test_checkpoints_that_a_trim_made_useless_are_counted(audit, tmp_path):
    for n in range(1, 11):
        audit.append({})
        (tmp_path / str(n)).write_text(json.dumps(audit.checkpoint()))
    audit.trim(time.time() + 10)
    assert audit.verify([tmp_path / "9"])["warnings"] == []
    assert audit.verify([tmp_path / "7", tmp_path / "9"])["warnings"] == [
        "checkpoints of trimmed records were not checked: 1"
    ]


def test_a_trimmed_copy_verifies_without_a_head(filled, tmp_path):
    filled.trim(time.time() + 10)
    assert filled.at(shutil.copytree(filled.folder, tmp_path / "copy")).verify()["ok"]


def test_verify_starts_again_when_a_trim_takes_a_segment_from_under_it(filled, segments):
    def trim(done, total):
        if len(segments(filled)) == 3:
            filled.trim(time.time() + 10)

    assert filled.verify(progress=trim).items() >= {"ok": True, "first_id": 9}.items()


def test_verify_gives_up_on_a_segment_that_is_listed_but_never_opens(filled, monkeypatch):
    real = Path.open

    def flaky(path, *args, **options):
        if path.name == "audit-000000000001.jsonl":
            raise FileNotFoundError(path)
        return real(path, *args, **options)

    monkeypatch.setattr(Path, "open", flaky)
    with pytest.raises(FileNotFoundError):
        filled.verify()
