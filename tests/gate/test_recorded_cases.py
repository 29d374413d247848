"""`seed_decisions.jsonl` was recorded from the dsh gate 0.3.0; `cases.jsonl` is model-labelled."""

import json
from pathlib import Path

import pytest

DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize("name", ["seed_decisions.jsonl", "cases.jsonl"])
def test_the_gate_agrees_with_every_row(name, gate, monkeypatch):
    monkeypatch.setenv("HOME", "/home/user")
    rows = [json.loads(line) for line in (DATA / name).read_text("utf-8").splitlines()]
    hosts, wrong = {}, []
    for row in rows:
        key = json.dumps(row["config"])
        if key not in hosts:
            hosts[key] = gate(workspace="/workspace", **row["config"])
        decision = hosts[key].check(row["tool"], row["args"])
        expected = {"ask", "deny"} if row["expect"] == "not_allow" else {row["expect"]}
        if decision.kind not in expected or "failed in" in decision.reason:
            wrong.append((row, decision.kind, decision.reason))
    assert len(rows) > 100
    assert wrong == []
