"""Levels, globs, settings and examples."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eco_host import ConfigError


def deny(**match):
    return {"match": match, "action": "deny"}


def test_a_level_comes_from_an_override_then_the_tool_then_its_name(gate):
    host = gate(riskOverrides={"get_a": "l4", "mcp__docs__*": "L4", "mcp__docs__read": "L1"})
    for name in ("get_a", "get_b"):
        host.tool(lambda: None, name=name, level="L2")
    levels = {"get_a": "L4", "get_b": "L2", "get_c": "L1", "mcp__x__get_c": "L3", "mcp__docs__read": "L1"}
    assert {name: host.check(name).level for name in levels} == levels
    assert host.check("mcp__docs__write").level == "L4"


def test_an_editors_command_is_a_mode(gate):
    calls = [{"command": mode, "path": "a"} for mode in ("view", "create", "rm -rf x")]
    assert [gate().check("str_replace_editor", call).level for call in calls] == ["L1", "L2", "L2"]


def test_the_whitelist_does_not_lift_a_shell_at_l4(gate):
    assert gate(riskOverrides={"shell": "L4"}, l4Mode="deny").check("shell", {"command": "ls"}).kind == "deny"


def test_a_glob_matches_what_the_same_regex_does(gate):
    @given(st.lists(st.text("ab*/?[", min_size=1, max_size=6), min_size=1, max_size=4), st.data())
    def holds(patterns, data):
        regex = "|".join(re.escape(p).replace(r"\*\*/", "(.*/)?").replace(r"\*", ".*") for p in patterns)
        with gate(mode="auto", rules=[deny(params={"x": pattern}) for pattern in patterns]) as host:
            for text in data.draw(st.lists(st.text("ab/?[\n", max_size=6), min_size=20, max_size=20)):
                assert (host.check("t", {"x": text}).kind == "deny") == bool(re.fullmatch(regex, text, re.S))

    holds()


def test_a_hostile_text_does_not_hang_a_glob(gate):
    host = gate(mode="auto", rules=[deny(params={"x": "*a" * 30 + "*b*c"})])
    assert host.check("t", {"x": "a" * 10**6 + "c"}).kind == "allow"


@pytest.mark.parametrize(
    ("pattern", "value", "denied", "allowed"),
    [
        *((2, 2, True, True), ("2", 2.0, True, True), ("1.5", 1.5, True, True), (True, True, True, True)),
        *(("*", None, False, False), (["a", "b"], "b", True, True), ("a", ["a", "b"], True, False)),
        ("a", [], False, False),
    ],
)
def test_a_parameter_matches_as_its_text(gate, pattern, value, denied, allowed):
    match = {"params": {"x": pattern}}
    assert (
        gate(rules=[{"match": match, "action": "deny"}]).check("t", {"x": value}).kind == "deny"
    ) == denied
    assert (
        gate(rules=[{"match": match, "action": "allow"}]).check("t", {"x": value}).kind == "allow"
    ) == allowed


def test_only_a_deny_or_ask_ignores_the_case_of_names(gate):
    assert gate(rules=[deny(tools="bash")]).check("Bash", {"command": "ls"}).kind == "deny"
    assert gate(rules=[deny(params={"title": "a*"})]).check("get_a", {"Title": "ab"}).kind == "deny"
    assert gate(rules=[deny(tools="Get_*")]).check("get_a").kind == "deny"
    allowing = gate(rules=[{"match": {"tools": "Deploy"}, "action": "allow"}])
    assert [allowing.check(name).kind for name in ("Deploy", "deploy")] == ["allow", "ask"]


def test_the_first_of_many_rules_wins(gate):
    rules = [deny(tools=f"t{i % 7}*", params={"x": f"*-{i}" if i % 2 else f"{i}-*"}) for i in range(300)]
    assert gate(rules=rules).check("t3", {"x": "24-17"}).rule.startswith("rule 18 ")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"rules": [{"match": {"tool": "x"}, "action": "allow"}]},
            "unknown key 'tool'; did you mean 'tools'",
        ),
        ({"rules": [{"match": {}, "action": "allow"}]}, "match is empty"),
        ({"rules": [{"match": {"tools": [], "paths": "a"}, "action": "allow"}]}, "tools is empty"),
        ({"rules": [{"match": {"tools": None}, "action": "allow"}]}, "tools"),
        ({"rules": [{"match": {"params": {"command": []}}, "action": "allow"}]}, "command is empty"),
        ({"rules": [{"match": {"tools": "x"}, "action": "block"}]}, "'allow', 'ask' or 'deny'"),
        ({"rules": [deny(hosts="https://example.com/a")]}, "expected a host"),
        ({"rules": [deny(params={"comand": "dd *"})]}, "did you mean 'command'"),
        ({"rules": [deny(tools="a, b")]}, "write a list: [a, b]"),
        ({"riskOverrides": {"x": "L5"}}, "'L5'"),
        ({"l3Whitelist": [" "]}, "must not be blank"),
        ({"l4Mode": "auto"}, "'ask' or 'deny'"),
        ({"policyFile": "missing.md"}, "missing.md: No such file"),
    ],
)
def test_a_typo_is_an_error(gate, settings, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        gate(**settings)


@pytest.mark.parametrize(
    ("match", "good", "bad"),
    [
        ({"params": {"command": "rm -rf*"}}, "ls; sudo rm -fr x", "echo rm -rf"),
        ({"tools": "read_*", "paths": "secrets/*"}, "./secrets/a", "a"),
        ({"hosts": "example.com"}, "https://example.com/a", "https://example.com.test"),
        ({"tools": "mcp__*"}, "mcp__a__b", "shell"),
        ({"tools": "bash", "paths": "secrets/*"}, "cat secrets/a", "secrets/a"),
        ({"tools": ["bash", "read"], "paths": "secrets/*"}, "secrets/a", "cat secrets/a"),
        ({"tools": "bash", "params": {"user": "root"}}, "root", "me"),
        ({"tools": "mcp__box__run", "params": {"command": "a*"}}, "ab", "b"),
        ({"params": {"n": 2}}, {"tool": "t", "args": {"n": 2}}, {"tool": "t"}),
    ],
)
def test_a_failing_example_fails_the_load(gate, match, good, bad):
    gate(rules=[deny(**match) | {"examples": {"match": [good], "notMatch": [bad]}}])
    with pytest.raises(ConfigError, match="must match, but does not"):
        gate(rules=[deny(**match) | {"examples": {"match": [good, bad]}}])
    with pytest.raises(ConfigError, match="must not match, but does"):
        gate(rules=[deny(**match) | {"examples": {"not_match": [good]}}])


def test_lint_finds_shadowed_rules_open_allows_and_conflicts(cli, tmp_path):
    (tmp_path / "P.md").write_text("```yaml\ntool_risk_overrides:\n- {tool: x, level: L4}\n```\n")
    (tmp_path / "eco.yaml").write_text(
        """eco-permission-gate:
  policyFile: P.md
  riskOverrides: {x: L1, y: L1}
  l3Whitelist: [pytest, python]
  rules:
    - {match: {params: {command: "git log *"}}, action: allow}
    - {match: {tools: shell, params: {command: "git log -p*"}}, action: deny}
    - {match: {params: {command: "git push*"}}, action: deny}
    - {match: {params: {command: "bash -c *"}}, action: allow}
    - {match: {tools: "read_*"}, action: allow}
    - {match: {tools: "shell*"}, action: allow}
"""
    )
    done = cli("policy", "lint", "--config", "eco.yaml")
    assert done.returncode == 1
    assert re.findall(r"(?m)^\S+eco.yaml:(\d+): ([\w-]+):", done.stdout) == [
        ("7", "shadowed"),
        ("9", "runs-anything"),
        ("11", "runs-anything"),
        ("4", "runs-anything"),
        ("3", "conflict"),
    ]
    shown = cli("policy", "show", "--config", "eco.yaml").stdout
    assert '3. deny {"params": {"command": ["git push*"]}}' in shown
    assert "x: L4" in shown


def test_the_example_of_an_allow_rule_must_be_covered_whole(gate):
    examples = {"match": ["timeout 5 make"], "notMatch": ["make; rm x"]}
    host = gate(rules=[{"match": {"params": {"command": "make *"}}, "action": "allow", "examples": examples}])
    assert host.check("shell", {"command": "make"}).kind == "allow"


@pytest.mark.parametrize(
    ("first", "later", "shadowed"),
    [
        ({"tools": "*"}, {"paths": "a"}, True),
        ({"tools": "read_*"}, {"tools": "read_file", "paths": "a"}, True),
        ({"tools": "read_*"}, {"tools": ["read_file", "write_file"]}, False),
        ({"tools": "read_*"}, {"paths": "a"}, False),
        *(({key: "*.a"}, {key: "b.a"}, True) for key in ("paths", "hosts")),
        *(({key: "*.a"}, {key: "a.b"}, False) for key in ("paths", "hosts")),
        ({"params": {"command": "git push *"}}, {"params": {"command": "git push"}}, True),
        ({"params": {"x": "*"}}, {"tools": "t"}, False),
    ],
)
def test_lint_calls_a_rule_shadowed_only_if_it_can_never_decide(gate, first, later, shadowed):
    findings = gate(rules=[deny(**first), deny(**later)]).ctx.get("ecoPolicy").lint()
    assert [finding.kind for finding in findings] == ["shadowed"] * shadowed


@pytest.mark.parametrize(
    ("match", "is_open"),
    [
        *(({"params": {"command": text}}, True) for text in ("* --help", "python3 -c *", "A=1 /bin/sh *")),
        *(({"params": {"command": text}}, False) for text in ("python", "python -m pytest *")),
        *(
            ({"tools": "bash"}, True),
            ({"tools": "mail"}, False),
            ({"paths": "a"}, False),
            ({"hosts": "a"}, False),
        ),
    ],
)
def test_lint_calls_an_allow_open_only_if_it_runs_anything(gate, match, is_open):
    findings = gate(rules=[{"match": match, "action": "allow"}]).ctx.get("ecoPolicy").lint()
    assert [finding.kind for finding in findings] == ["runs-anything"] * is_open


def test_the_starter_config_is_clean(cli):
    assert cli("init").returncode == 0
    assert cli("policy", "lint").returncode == 0


@pytest.mark.parametrize(
    ("names", "level"),
    [
        ("read read_image glob grep", "L1"),
        ("write edit eco_policy_reload", "L2"),
        ("bash execute_bash", "L3"),
    ],
)
def test_the_tools_of_dsh_are_well_known(gate, names, level):
    host = gate()
    assert {host.check(name, {"command": "ls"}).level for name in names.split()} == {level}


def test_a_nul_in_a_pattern_is_an_error(gate):
    with pytest.raises(ConfigError, match="NUL"):
        gate(rules=[deny(paths="a\0")])


def test_the_workspace_is_the_current_folder_unless_it_is_set(gate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert gate(workspace=None).ctx.get("ecoPolicy").workspace == tmp_path


def test_the_two_ends_of_a_glob_do_not_overlap(gate):
    host = gate(mode="auto", rules=[deny(params={"x": "ab*ba"})])
    assert [host.check("t", {"x": text}).kind for text in ("aba", "abba")] == ["allow", "deny"]


def test_a_rule_may_ask_for_other_arguments_beside_the_command(gate):
    host = gate(mode="auto", rules=[deny(params={"command": "make *", "background": True})])
    calls = [{"command": "make a", "background": value} for value in (True, False)]
    assert [host.check("shell", call).kind for call in calls] == ["deny", "allow"]


def test_an_allow_rule_keeps_the_case_of_what_it_spells(gate):
    host = gate(rules=[{"match": {"tools": "Deploy", "params": {"To": "test"}}, "action": "allow"}])
    assert [host.check("Deploy", {key: "test"}).kind for key in ("To", "to")] == ["allow", "ask"]


def test_only_the_tools_that_are_named_are_shells(gate):
    host = gate(shellTools=["box"], rules=[deny(tools="mail", params={"commands": "x"})])
    assert [host.check(tool, {"command": "ls"}).kind for tool in ("box", "mail")] == ["allow", "ask"]


def test_a_shell_tool_below_l3_needs_no_command_but_one_that_it_has_is_read(gate):
    host = gate(riskOverrides={"shell_status": "L1"})
    assert host.check("shell_status").kind == "allow"
    assert host.check("shell_status", {"command": "cat .env"}).kind == "ask"


def test_a_reason_names_the_rule_and_cuts_a_long_command_without_leaking(gate):
    host = gate(rules=[deny(params={"command": "curl *"}) | {"name": "offline"}])
    reason = host.check("shell", {"command": f"curl {'x' * 80} -u me:{'hunter2' * 100}"}).reason
    assert "[offline]" in reason
    assert len(reason) < 200
    assert "hunter" not in reason


def test_mode_deny_leaves_an_ask_that_l4_gives(gate):
    assert gate(mode="deny").check("submit_file", {"path": ".env"}).kind == "ask"


def test_a_rule_on_another_argument_holds_for_any_command(gate):
    host = gate(rules=[deny(params={"background": True})])
    assert host.check("shell", {"command": "ls", "background": True}).kind == "deny"
