"""What each agent is told."""

import json

from eco_host.adapters.hooks.agents import AGENTS

NO_PUSH = """
eco-permission-gate:
  rules: [{match: {params: {command: "git push*"}}, action: deny, reason: Not now.}]
"""


def test_each_agent_gets_allow_ask_and_deny_in_its_own_dialect(hooks):
    hooks.configure(NO_PUSH)
    for agent in ("claude", "codex", "gemini"):
        assert hooks.send(agent, "before", "git status") is None
    for agent in ("claude", "codex"):
        [(key, fields)] = hooks.send(agent, "before", "git push").items()
        assert "Not now." in fields.pop("permissionDecisionReason")
        assert (key, fields) == (
            "hookSpecificOutput",
            {"hookEventName": "PreToolUse", "permissionDecision": "deny"},
        )
    denial = hooks.send("gemini", "before", "git push")
    assert "Not now." in denial.pop("reason")
    assert denial == {"decision": "deny"}

    assert hooks.before("claude") == "ask"
    ask = hooks.send("gemini", "before")
    assert ask["decision"] == "ask"
    assert "touch ran.txt" in ask["reason"] == ask["systemMessage"]


def test_codex_is_denied_an_ask_and_told_of_a_grant_that_works_once(hooks, cli):
    fields = hooks.send("codex", "before")["hookSpecificOutput"]
    assert fields["permissionDecision"] == "deny"
    assert "`eco-host grant add Bash`" in fields["permissionDecisionReason"]
    assert cli("grant", "add", "Bash").returncode == 0
    assert hooks.before("codex", tool_use_id="second") is None
    assert hooks.before("codex", tool_use_id="third") == "deny"


def test_an_allow_is_said_only_on_request_and_only_by_a_policy(hooks):
    said = [hooks.before(agent, "ls", options=["--allow"]) for agent in ("claude", "codex", "gemini")]
    assert said == ["allow", None, "allow"]
    assert hooks.before(options=["--allow"]) == "ask"
    hooks.configure("eco-permission-gate: {enabled: false}")
    assert hooks.before(options=["--allow"]) is None


def test_the_workspace_is_the_calls_cwd_or_the_project_around_it(hooks, workspace, tmp_path):
    write = {"tool_name": "Write", "tool_input": {"file_path": f"{workspace}/a.txt", "content": ""}}
    project = {"CLAUDE_PROJECT_DIR": str(workspace)}
    assert hooks.before(**write) is None
    assert hooks.before(**write, cwd=f"{workspace}/src") == "ask"
    assert hooks.before(**write, cwd=f"{workspace}/src", env=project) is None
    assert hooks.before(**write, cwd=f"{workspace}-other", env=project) == "ask"

    hooks.configure("eco-permission-gate: {rules: [{match: {paths: ['private/*']}, action: deny}]}")
    assert hooks.before("claude", "cat notes", cwd=f"{workspace}/private", env=project) == "deny"
    hooks.configure(f"eco-permission-gate: {{workspace: {tmp_path}/elsewhere}}")
    assert hooks.before(**write) == "ask"


def test_an_mcp_tool_has_one_name_in_every_agent(hooks):
    hooks.configure("eco-permission-gate: {rules: [{match: {tools: [mcp__my_db__drop]}, action: deny}]}")
    context = {"server_name": "my_db", "tool_name": "drop"}
    assert hooks.before("gemini", tool_name="mcp_my_db_drop", tool_input={}, mcp_context=context) == "deny"
    assert hooks.before("claude", tool_name="mcp__my_db__drop", tool_input={}) == "deny"


def test_bad_input_stops_the_call_and_names_the_cause(hooks):
    good = hooks.payload("claude", "before", "ls")
    for argv, payload, cause in [
        (["claude"], "", "not valid JSON"),
        (["claude"], json.dumps(good)[:-9], "not valid JSON"),
        (["claude"], "[" * 100_000, "not valid JSON"),
        (["claude"], json.dumps(good)[:-1] + ', "tool_input": {}}', "'tool_input' is repeated"),
        (["claude"], "[]", "not a JSON object"),
        (["claude"], {}, "hook_event_name must be text"),
        (["claude"], good | {"tool_name": None}, "tool_name must be text"),
        (["claude"], good | {"tool_input": "ls"}, "tool_input must be an object"),
        (["claude"], good | {"cwd": "here"}, "cwd must be an absolute path"),
        (["claude"], " " * (64 * 2**20 + 1), "over 64 MiB"),
        (["gemini"], good, "one of BeforeTool, AfterTool from Gemini CLI"),
        (["cursor"], good, "invalid choice"),
        (["claude", "--alow"], good, "unrecognized arguments: --alow"),
        (["claude", "--config", "/absent.yaml"], good, "/absent.yaml: No such file"),
        ([], good, "usage: eco-hook"),
    ]:
        done = hooks.run(*argv, input=payload)
        assert (done.returncode, done.stdout) == (2, ""), cause
        assert cause in done.stderr

    deep = json.loads('{"a":' * 70 + "1" + "}" * 70)
    for args in (deep, {"content": "x" * (16 * 2**20 + 1)}, {"content": "\ud800"}):
        assert hooks.before(tool_name="TodoWrite", tool_input=args) == "deny"
    assert hooks.before(tool_name="TodoWrite", tool_input={"content": "x " * 2**20}) is None

    # On these two, exit status 2 would hide a result, or keep the agent from stopping.
    assert hooks.run("gemini", input=hooks.payload("gemini", "after", cwd=None)).returncode == 1
    assert hooks.run("claude", input={"hook_event_name": "Stop"}).returncode == 0


def test_a_config_that_is_broken_from_the_start_stops_every_agents_call_and_hides_no_result(hooks):
    hooks.configure("eco-permission-gate:\n  mdoe: auto")
    for name, agent in AGENTS.items():
        for event, status in ({agent.before: 2} | dict.fromkeys(agent.after, 1)).items():
            stage = "before" if event == agent.before else "after"
            done = hooks.run(name, input=hooks.payload(name, stage, "ls", hook_event_name=event))
            assert (done.returncode, done.stdout) == (status, ""), (name, event)
            assert "eco.yaml:2" in done.stderr


def test_a_failure_to_record_stops_a_risky_call_and_hides_no_result(hooks):
    hooks.configure("eco-audit-chain: {auditDir: eco.yaml/audit}")
    done = hooks.run("claude", input=hooks.payload("claude", "before"))
    assert done.returncode == 2
    assert "cannot write the audit log" in done.stderr
    assert '"deny"' in hooks.run("claude", input=hooks.payload("claude", "before", "ls")).stdout
    read = {"tool_name": "Read", "tool_input": {"file_path": "a.txt"}}
    assert hooks.before(**read) is None
    done = hooks.run("claude", input=hooks.payload("claude", "after", **read))
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot write the audit log" in done.stderr


def test_a_plugin_may_replace_or_block_a_result(hooks, plugin):
    plugin("""
@hookimpl
def tools_post_execute(call, result):
    print("noise that must not reach the agent")
    return {"mask": Result("masked"), "block": Decision.deny("withheld")}.get(result.value)
""")

    def run(agent, response, command="ls"):
        hooks.before(agent, command)
        return hooks.after(agent, command, tool_response=response)

    assert run("claude", "plain") is None
    assert run("claude", "mask", "make")["hookSpecificOutput"]["updatedToolOutput"] == "masked"
    assert run("claude", "block")["reason"] == "withheld"
    assert run("codex", "mask") == {"decision": "block", "reason": "masked"}
    assert run("gemini", "block") == {"decision": "block", "reason": "withheld"}


def test_a_result_that_a_plugin_edits_in_place_is_replaced(hooks, plugin):
    plugin("@hookimpl\ndef tools_post_execute(result):\n    result.value['stdout'] = 'masked'")
    hooks.before("claude", "ls")
    answer = hooks.after("claude", "ls", tool_response={"stdout": "private"})
    assert answer["hookSpecificOutput"]["updatedToolOutput"] == {"stdout": "masked"}


def test_the_answer_to_a_failure_names_its_own_event(hooks, plugin):
    plugin("@hookimpl\ndef tools_post_execute():\n    return Result('Try later.')")
    hooks.before("claude", "ls")
    assert hooks.after("claude", "ls", hook_event_name="PostToolUseFailure", error="busy") == {
        "hookSpecificOutput": {"hookEventName": "PostToolUseFailure", "additionalContext": "Try later."}
    }


def test_help_starts_nothing(hooks):
    done = hooks.run("--help", input="")
    assert (done.returncode, hooks.home.exists()) == (0, False)
    assert "--allow" in done.stdout
