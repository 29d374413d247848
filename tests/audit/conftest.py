import json
from pathlib import Path

import pytest


@pytest.fixture
def data():
    return Path(__file__).parent / "data"


@pytest.fixture
def open_audit(make_host):
    """The service of a new host, with these settings. It skips the sync unless told otherwise."""

    def open_audit(**settings):
        config = {"eco-audit-chain": {"durability": "process", **settings}}
        return make_host(["eco-audit-chain"], config).ctx.get("ecoAudit")

    return open_audit


@pytest.fixture
def audit(open_audit):
    return open_audit(maxEntries=4)


@pytest.fixture
def filled(audit):
    """Ten records in segments of 4, 4 and 2, signed."""
    for n in range(1, 11):
        audit.append({"n": n, "text": "温室"})
    audit.close()
    return audit


@pytest.fixture
def segments():
    return lambda audit: sorted(audit.folder.glob("*.jsonl"))


@pytest.fixture
def on_disk(segments):
    """The records as another program would read them."""
    return lambda audit: [
        json.loads(line) for path in segments(audit) for line in path.read_bytes().splitlines()
    ]


@pytest.fixture
def contents():
    return lambda folder: {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
