"""PERMISSION.md, and reloading."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eco_host import ConfigError

POLICY = """\
# Our policy, L1-L4

## L1: reading

```yaml
allow:
  - path: "~/notes/**"
    reason: notes
  - mcp_tools: [wiki/find]
  - web_search: true
deny:
  - path: "private/**"
```

## L2: 写入

```yaml
allow:
  - path: "~/drafts/**"
deny:
  - path: "**/*.lock"
    reason: 由工具生成
```

## L3

### Commands

~~~yml
allow_auto:
  - command: "git *"
  - command: make check
  # - command: "curl *"
require_approval:
  - command: "git clean *"
  - command: "> *"
~~~

<!-- Not yet:
```yaml
allow_auto:
  - command: "npm *"
```
-->

## L4

```yaml
require_approval:
  - api: any
```

## Others

```
a diagram
```

```yaml
tool_risk_overrides:
  - {tool: get_keys, level: l4}
  - {tool: lookup, level: L1}
rules:
  - {match: {params: {command: "git clean -n"}}, action: allow}
  - {match: {tools: "save_*"}, action: deny}
```
"""
EXPECTED = [
    *((tool, {}, "allow") for tool in ("mcp__wiki__find", "web_search", "lookup")),
    ("get_keys", {}, "ask"),
    ("save_all", {}, "deny"),
    ("read_file", {"path": "private/a"}, "deny"),
    ("read_file", {"path": "a/uv.lock"}, "allow"),
    ("write_file", {"path": "a/uv.lock"}, "deny"),
    ("write_file", {"path": "~/drafts/a/b"}, "allow"),
    ("write_file", {"path": "~/notes/a"}, "ask"),
    *(
        ("shell", {"command": c}, "allow")
        for c in ("git push", "make check -j2", "git clean -n", "cat uv.lock")
    ),
    *(
        ("shell", {"command": c}, "ask")
        for c in ("npm test", "curl x", "git clean -f", "ls > f", "git a; touch b")
    ),
    *(("shell", {"command": c}, "deny") for c in ("ls > uv.lock", "rm uv.lock")),
]
SAVED_AS = {
    "plain": POLICY,
    "Windows": "\ufeff" + POLICY.replace("\n", "\r\n"),
    "indented": POLICY.replace("\n", "\n  "),
    "upper case": POLICY.replace("```yaml", "``` YAML").replace("## L2", "## l2"),
    "unmarked": POLICY.replace("```yaml", "```"),
    "with prose": POLICY
    + "Rules: see above.\n```text\nrules: []\n```\n```yaml\n# none\n```\n```yaml\nrules:\n```\n",
    "underlined twice": POLICY.replace("## L3", "L3\n===").replace("### Commands", "Commands\n---"),
    "underlined": POLICY.replace("## L3", "Level L3\n---"),
}


@pytest.fixture
def policy(tmp_path):
    return tmp_path / "PERMISSION.md"


@pytest.mark.parametrize("how", SAVED_AS)
def test_every_kind_of_entry_is_enforced(gate, policy, how):
    policy.write_bytes(SAVED_AS[how].encode())
    host = gate(policyFile=policy)
    assert [(tool, args, host.check(tool, args).kind) for tool, args, _ in EXPECTED] == EXPECTED
    assert (
        host.check("write_file", {"path": "uv.lock"}).reason
        == f"由工具生成 (denied by [**/*.lock] at {policy}:21)"
    )


def test_the_config_and_the_file_combine_in_order(gate, policy):
    policy.write_text(POLICY)
    allow = [{"match": {"tools": ["save_*", "write_file"]}, "action": "allow"}]
    host = gate(policyFile=policy, rules=allow, riskOverrides={"get_keys": "L1", "lookup": "L3"})
    assert host.check("save_all").kind == "allow"
    assert host.check("write_file", {"path": "uv.lock"}).kind == "deny"
    assert [host.check(tool).level for tool in ("get_keys", "lookup")] == ["L4", "L3"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "require_approval:\n  - command",
            "require_aproval:\n  - command",
            ":34: unknown key 'require_aproval'",
        ),
        ("level: l4", "level: L5", ":61: tool_risk_overrides[0].level"),
        ("api: any", "api: github", ":50:"),
        ("web_search: true", "web_search: false", ":10: web_search"),
        ("web_search: true", "web_search: maybe", ":10: web_search"),
        ("reason: notes", "reason: true", ":7: reason"),
        ("wiki/find", "wiki", ":9: mcp_tools"),
        ('"**/*.lock"', "**/*.lock", ":21: invalid YAML"),
        ("rules:", "rules: []\nrules:", ":64: the key 'rules' is repeated"),
        ("-->", "", ":39: this comment is not closed"),
        ("~~~\n", "", ":29: this code block is not closed"),
        ("~~~yml", "~~~ymal", ":29: this block holds policy but is marked 'ymal'"),
        ("## L2: 写入", "## Writing", ":18: 'allow' must be under a heading that names its level"),
        ("## Others", "rules:\n  - x", ":53: this policy is outside"),
    ],
)
def test_what_is_not_understood_is_an_error_with_its_line(gate, policy, old, new, message):
    policy.write_text(POLICY.replace(old, new))
    with pytest.raises(ConfigError, match=re.escape(f"PERMISSION.md{message}")):
        gate(policyFile=policy)


def test_a_damaged_file_loads_or_is_a_config_error(gate, policy):
    @given(st.integers(0, len(POLICY)), st.integers(0, 30), st.text("-:[]{}\n `#*&!<>\"'\t\0é", max_size=5))
    def holds(at, cut, text):
        policy.write_text(POLICY[:at] + text + POLICY[at + cut :])
        with suppress(ConfigError), gate(policyFile=policy) as host:
            assert "failed in" not in host.check("shell", {"command": "git push > a"}).reason

    holds()


@pytest.fixture
def reloading(make_host, tmp_path, policy):
    def write(tool, more=""):
        rules = f"[{{match: {{tools: {tool}}}, action: deny}}]"
        text = f"eco-permission-gate:\n  policyFile: PERMISSION.md\n  rules: {rules}\n  {more}\n"
        (tmp_path / "new").write_text(text)
        return (tmp_path / "new").replace(tmp_path / "eco.yaml")

    def make(more=""):
        policy.write_text(POLICY)
        return make_host(["eco-permission-gate"], write("get_a", more)), write

    return make


def test_a_reload_reads_both_files_again(reloading, policy):
    host, write = reloading()
    write("get_b")
    policy.write_text("```yaml\ntool_risk_overrides: [{tool: x, level: L1}]\n```")
    assert host.check("get_b").kind == "allow"
    outcome = host.call("eco_policy_reload").value
    del outcome["digest"]
    assert outcome == {"ok": True, "overrides": {"x": "L1"}, "rules": 1, "loaded_from": str(policy)}
    assert [host.check(tool).kind for tool in ("get_a", "get_b", "x")] == ["allow", "deny", "allow"]


@pytest.mark.parametrize("name", ["eco.yaml", "PERMISSION.md"])
@pytest.mark.parametrize("text", [None, "", "```yaml\nrules: [\n```"])
def test_the_last_good_policy_outlives_a_broken_or_missing_file(reloading, tmp_path, name, text):
    host, _ = reloading()
    (tmp_path / name).unlink() if text is None else (tmp_path / name).write_text(text)
    outcome = host.ctx.get("ecoPolicy").reload()
    assert (outcome["ok"], outcome["rules"]) == (False, 3)
    assert name in outcome["error"]
    assert host.check("get_a").kind == host.check("save_all").kind == "deny"


def test_auto_reload_follows_edits_and_recovers_from_a_bad_one(reloading, policy, caplog):
    threads = set(threading.enumerate())
    host, write = reloading("autoReload: true")
    write("get_b", "autoReload: true")
    assert host.check("get_b").kind == "deny"
    assert set(threading.enumerate()) <= threads
    write("get_c", "autoRelod: true")
    assert [host.check("get_b").kind for _ in range(3)] == ["deny"] * 3
    assert caplog.text.count("did you mean") == 1
    write("get_b", "autoReload: true")
    policy.write_text("# Nothing\n")
    assert host.check("save_all").kind == "allow"


def test_an_approval_does_not_outlast_the_policy_that_asked(reloading):
    host, write = reloading()
    host.tool(lambda: "ran", name="deploy")

    def slow_person(request):
        write("deploy")
        return host.ctx.get("ecoPolicy").reload()["ok"]

    host.approver = slow_person
    result = host.call("deploy")
    assert (result.error.code, result.decision.by, result.approval) == ("denied", "rule", "allowed-once")


def test_no_call_sees_half_a_policy(reloading):
    host, write = reloading()

    def reload():
        for i in range(30):
            write(f"[get_a, x{i}]")
            assert host.ctx.get("ecoPolicy").reload()["ok"]

    with ThreadPoolExecutor() as pool:
        running, kinds = pool.submit(reload), {host.check("get_a").kind}
        while not running.done():
            kinds.add(host.check("get_a").kind)
        running.result()
    assert kinds == {"deny"}


def test_what_may_reach_a_path_that_the_file_denies_asks(gate, policy):
    policy.write_text(POLICY)
    assert gate(policyFile=policy, mode="auto").check("shell", {"command": 'rm -- "$f"'}).kind == "ask"
