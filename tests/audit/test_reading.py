import csv
import json
import random
import shutil
import time
from collections import Counter
from datetime import UTC, datetime

import pytest

from eco_host import EcoError

START = 1_750_000_000  # 2025-06-15T15:06:40Z


@pytest.fixture
def history(open_audit, monkeypatch):
    """300 records over three days, in 12 segments, with a clock that sometimes steps back."""
    audit, rng, records = open_audit(maxEntries=25), random.Random(1), []
    with monkeypatch.context() as patch:
        for n in range(300):
            patch.setattr(time, "time_ns", lambda n=n: (START + n * 900 - (n % 7 == 6) * 40_050) * 10**9)
            entry = {
                "who": rng.choice(["ann", "Bo", "园丁"]),
                "what": "tool_call:" + rng.choice(["shell", "shell_exec", "read"]),
                "level": rng.choice(["L1", "L3"]),
                "decision": rng.choice(["allow", "deny"]),
                "args": {"text": rng.choice(['say "Hi"\n', "ÉCOLE", "温室三号", "plain"])},
            }
            records.append(audit.append(entry, rng.choice(["tool_call", "note"])))
    return audit, sorted(records, key=lambda r: r["timestamp"])


@pytest.mark.parametrize(
    ("filters", "passes"),
    [
        ({"who": ""}, lambda r: True),
        ({"operation": "note", "level": "l3"}, lambda r: r["operation"] == "note" and r["level"] == "L3"),
        ({"decision": "DENY", "who": "bo"}, lambda r: r["decision"] == "deny" and r["who"] == "Bo"),
        ({"tool": "shell"}, lambda r: r["what"] == "tool_call:shell"),
        ({"tool": "sh*"}, lambda r: "shell" in r["what"]),
        ({"keyword": '"hi"\n'}, lambda r: "Hi" in r["args"]["text"]),
        ({"keyword": "école"}, lambda r: r["args"]["text"] == "ÉCOLE"),
        ({"keyword": "三号", "who": "园丁"}, lambda r: "三号" in r["args"]["text"] and r["who"] == "园丁"),
        ({"from": START + 900, "to": START + 90_000}, lambda r: 900 <= r["timestamp"] - START <= 90_000),
        ({"from_": "2025-06-16T00:06:40+08:00"}, lambda r: r["timestamp"] >= START + 3600),
        ({"to": (START + 9000) * 1000}, lambda r: r["timestamp"] <= START + 9000),
    ],
)
def test_query_export_and_summary_agree_with_a_plain_scan(history, filters, passes):
    audit, records = history
    expected = [record for record in records if passes(record)]
    assert len(expected) > 10
    assert audit.query(**filters) == expected[::-1][:20]
    assert audit.query(limit=7, offset=9, **filters) == expected[::-1][9:16]
    assert [json.loads(line) for line in audit.export(**filters)] == expected
    assert list(audit.tail(5, **filters)) == sorted(expected, key=lambda r: r["entry_id"])[-5:]
    summary = audit.summary(**filters)
    assert summary["entries"] == len(expected)
    assert summary["denied_total"] == sum(r["decision"] == "deny" for r in expected)
    for facet in ("decision", "level", "operation"):
        assert summary[f"by_{facet}"] == Counter(r[facet] for r in expected)
    hours = (f"{datetime.fromtimestamp(r['timestamp'], UTC):%Y-%m-%dT%H}:00Z" for r in expected)
    assert summary["by_hour"] == Counter(hours)


def test_a_keyword_is_looked_for_in_values_only(history):
    audit, records = history
    for keyword in ("level", "prev_hash", "ab", "1750"):
        assert audit.query(keyword=keyword) == []
    assert audit.query(keyword=records[5]["current_hash"]) == [records[5]]


def test_a_date_is_a_whole_local_day(history, monkeypatch):
    audit, records = history
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CST-8")
        time.tzset()
        found = audit.query(limit=500, from_="2025-06-16", to="2025-06-16")
    time.tzset()
    midnight = START + 3200
    assert found[::-1] == [r for r in records if midnight <= r["timestamp"] < midnight + 86_400]


def test_an_age_counts_back_from_now(history):
    audit, records = history
    record = audit.append({})
    assert audit.query(from_="2h") == [record]
    assert audit.query(to="30 Min", limit=1) == records[-1:]


@pytest.mark.parametrize(
    ("filters", "cause"),
    [
        ({"from_": "01/02/2024"}, "from: '01/02/2024' is not a time"),
        ({"to": "2025"}, "not a time"),
        ({"to": "202506150930"}, "not a time"),
        ({"from_": "6M"}, "minutes or months"),
        ({"from_": "1h", "to": "2h"}, "later than"),
        ({"decison": "deny"}, "did you mean 'decision'"),
        ({"offset": -1}, "from 0 up"),
    ],
)
def test_a_bad_filter_is_an_error(audit, filters, cause):
    with pytest.raises(EcoError, match=cause):
        audit.query(**filters)


@pytest.mark.parametrize("max_entries", [1, 2, 3, 100])
def test_a_call_counts_once_whether_or_not_it_ended(make_host, max_entries):
    host = make_host(
        ["eco-audit-chain"], {"eco-audit-chain": {"maxEntries": max_entries, "durability": "process"}}
    )
    audit = host.ctx.get("ecoAudit")
    slow = host.begin("shell")
    host.begin("shell")  # never ends
    for _ in range(2):
        host.begin("shell", id="reused").finish()
    for call_id in ("answered", "unanswered"):
        audit.append({"what": "tool_call:Bash", "decision": "ask", "call_id": call_id}, "tool_ask")
    audit.record_tool_call("Bash", call_id="answered")
    slow.finish()
    summary = audit.summary()
    assert summary["by_operation"] == {"tool_call": 4, "tool_start": 1, "tool_ask": 1}
    assert (summary["entries"], summary["by_decision"]) == (6, {"allow": 5, "ask": 1})
    assert audit.summary(decision="ask")["entries"] == 1
    assert audit.summary(operation="tool_start")["entries"] == 4
    assert audit.stats().items() >= {"entries": 10, "calls": 6, "unfinished": 1}.items()


def test_the_index_can_be_deleted_or_broken_and_follows_the_log(history, eco_home, segments):
    audit, _ = history
    expected = audit.summary()
    files = sorted((eco_home / "audit-index").rglob("*.index"))
    assert len(files) == 12
    files[0].write_bytes(files[0].read_bytes().replace(b"deny", b"dent"))
    files[1].write_bytes(b"")
    assert audit.summary() == expected
    shutil.rmtree(eco_home / "audit-index")
    assert audit.summary() == expected

    path = segments(audit)[0]
    changed = path.read_bytes().count(b'"ann"')
    path.write_bytes(path.read_bytes().replace(b'"ann"', b'"eve"') + b"junk\n")
    assert len(audit.query(who="eve")) == changed > 0


def test_an_index_that_cannot_be_saved_does_not_stop_a_query(filled, eco_home):
    (eco_home / "audit-index").touch()
    assert len(filled.query()) == 10


def test_a_search_sees_records_added_since_it_last_ran(audit):
    for count in range(1, 7):
        audit.append({"text": "needle"})
        assert len(audit.query(keyword="needle")) == count


def test_follow_goes_on_through_rotation(filled):
    records = filled.tail(2, follow=True)
    assert [next(records)["n"] for _ in range(2)] == [9, 10]
    for n in range(11, 20):
        filled.append({"n": n})
    assert [next(records)["n"] for _ in range(9)] == list(range(11, 20))


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_csv_cell_is_a_formula(audit, delimiter):
    texts = [
        "=1+1",
        "+1",
        "-1",
        "@SUM(A1)",
        "\t=1",
        "\r=1",
        " =1",
        "＝1",
        "a;=1+1;",
        'a;"=1";',
        "a\n=1",
        "a,=1",
    ]
    for text in texts:
        audit.append({"who": text, "result": text, "what": f"tool_call:{text}", "args": {"a": text}}, text)
    rows = list(csv.reader(audit.export("csv"), delimiter=delimiter))
    assert len(rows) == len(texts) + 1
    assert not [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@＝"))]


def test_csv_keeps_every_field(audit):
    record = audit.append({"what": "tool_call:shell", "args": {"a": 'x,"y"'}, "extra": [1]}, "tool_call")
    [row] = csv.DictReader(audit.export("csv"))
    assert (row["tool"], row["current_hash"]) == ("shell", record["current_hash"])
    assert (json.loads(row["args"]), json.loads(row["other"])) == (record["args"], {"extra": [1]})


@pytest.fixture
def tool(make_host):
    host = make_host(["eco-audit-chain"], {"eco-audit-chain": {"autoRecord": False}})
    assert {tool.level for tool in host.tools.values()} == {"L1"}
    return lambda name, **args: host.call(f"eco_audit_{name}", args)


def test_the_tools_answer_for_an_empty_log_and_create_nothing(tool, eco_home):
    assert tool("verify").value.items() >= {"ok": True, "entries": 0, "error": None}.items()
    assert tool("query").value == []
    assert tool("stats").value["entries"] == tool("summary").value["entries"] == 0
    assert tool("export").value["content"] == ""
    assert not eco_home.exists()


def test_the_tools_span_every_segment(history, tool):
    _, records = history
    assert tool("verify").value["entries"] == tool("stats").value["entries"] == 300
    assert tool("summary").value["entries"] == 300
    assert tool("query", **{"from": records[-2]["timestamp"]}).value == records[:-3:-1]
    page = tool("export", limit=299).value
    assert (page["entries"], page["truncated"], page["next_offset"]) == (299, True, 299)
    last = tool("export", offset=299).value
    assert (json.loads(last["content"]), last["truncated"]) == (records[-1], False)
    assert "not a time" in tool("query", to="soon").error.message
    assert tool("export", output="x").error.code == "invalid_arguments"


def test_what_goes_to_a_model_is_bounded_and_says_so(open_audit, tool):
    audit = open_audit()
    for n in range(510):
        audit.append({}, f"event {n}")
    assert len(tool("query", limit=10_000).value) == 500
    summary = tool("summary").value
    assert (len(summary["by_operation"]), summary["truncated"]) == (50, ["by_operation"])
    for _ in range(20):
        audit.append({"rows": ["x" * 4000] * 8}, "large")
    *records, mark = tool("query").value
    assert mark == {"truncated": True, "next_offset": len(records)}
    page = tool("export", operation="large").value
    assert page["truncated"]
    assert max(len(page["content"]), len(json.dumps(records))) < 260 * 2**10


@pytest.mark.parametrize(
    "written", ["2025/6/15 9:30:05 UTC", "2025.06.15 09:30:05Z", "2025-6-15t11:30:05+02:00"]
)
def test_a_time_as_people_type_it_includes_its_whole_second(audit, monkeypatch, written):
    for moment in (1749979804.9, 1749979805.4, 1749979806.0):
        monkeypatch.setattr(time, "time_ns", lambda moment=moment: round(moment * 1e6) * 1000)
        audit.append({})
    assert [record["entry_id"] for record in audit.query(from_=written, to=written)] == [2]


@pytest.mark.parametrize("written", ["Yesterday", "2 hours ago", "30min", "30m", "1 Week"])
def test_a_time_in_words_is_in_the_past(audit, monkeypatch, written):
    record = audit.append({})
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: round((record["timestamp"] - 8 * 86_400) * 1e9))
        old = audit.append({})
    assert (audit.query(from_=written), audit.query(to=written)) == ([record], [old])


def test_denied_finds_deny_and_a_digit_finds_its_level(audit):
    denial, own = audit.record_denied("shell", "L3", "no"), audit.append({"decision": "denied", "level": 3})
    audit.record_tool_call("read", level="L1")
    assert audit.query(decision="Denied") == audit.query(level="3") == [own, denial]
