"""docs/audit-format.md, held to its word by a verifier that shares no code with the product."""

import json
import shutil
import time

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def signed(statement, purpose, public_key):
    message = "eco-audit 1 {} {entry_id} {current_hash} {signed_at}".format(purpose, **statement)
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
    key.verify(bytes.fromhex(statement["signature"]), message.encode())
    return statement["entry_id"], statement["current_hash"]


def verify(folder, public_key):
    """The number of records, or an exception."""
    links, joints, trims, count = [], set(), set(), 0
    for path in sorted(folder.glob("audit-*.jsonl")):
        for number, line in enumerate(path.read_bytes().split(b"\n")[:-1]):
            record, digest = json.loads(line), hashes.Hash(hashes.SM3())
            digest.update(line[:-83])
            assert line[-83:] == b',"current_hash":"%b"}' % digest.finalize().hex().encode()
            assert record["v"] == 1 and record["entry_id"] == int(path.stem[6:]) + number
            before = (record["entry_id"] - 1, record["prev_hash"])
            links = links or [before]
            assert links[-1] == before
            links.append((record["entry_id"], record["current_hash"]))
            if number == 0:
                joints.add(before)
            if record["operation"] == "audit_trim":
                trims.add(signed(record["through"], "trim", public_key))
            count += 1
    assert links[0] == (0, "0" * 64) or trims & joints
    assert signed(json.loads((folder / "checkpoint.json").read_bytes()), "checkpoint", public_key) in links
    return count


def test_the_documented_format_is_enough_to_verify_a_log(filled, data, segments):
    key = filled.public_key()
    assert verify(filled.folder, key) == 10
    filled.trim(time.time() + 10)
    filled.import_dsh(data / "dsh")
    filled.close()
    assert verify(filled.folder, key) == filled.verify()["entries"] == 67
    segments(filled)[0].unlink()
    with pytest.raises(AssertionError):
        verify(filled.folder, key)


def test_the_independent_verifier_needs_the_right_key(filled, data):
    with pytest.raises(InvalidSignature):
        verify(filled.folder, (data / "public-key-0.1.0.txt").read_text().strip())


def test_a_log_written_by_release_0_1_0_is_verified_read_and_continued(open_audit, data, tmp_path):
    audit = open_audit(auditDir=shutil.copytree(data / "log-0.1.0", tmp_path / "log"))
    key = data / "public-key-0.1.0.txt"
    assert verify(audit.folder, key.read_text().strip()) == 8
    expected = {"ok": True, "entries": 8, "first_id": 4, "signed_through": 11}
    assert audit.verify(public_keys=[key]).items() >= expected.items()
    assert audit.query(decision="deny")[0]["args"] == {"command": "rm -rf build"}
    assert audit.stats().items() >= {"calls": 3, "denied_total": 1}.items()
    audit.append({})
    audit.close()
    assert audit.verify(public_keys=[key, audit.public_key()])["ok"]
