"""What each coding agent sends to a hook, what it reads back, and where it keeps its settings."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from eco_host import EcoError, Kind, Result, shorten
from eco_host.adapters.json_keys import unique_keys

Json = dict[str, Any]


def _permission(kind: Kind, reason: str) -> Json:
    fields = {"hookEventName": "PreToolUse", "permissionDecision": kind, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": fields}


def _decision(kind: Kind, reason: str) -> Json:
    # Gemini CLI gives `reason` to the model. Its prompt shows `systemMessage`.
    return {"decision": kind, "reason": reason} | ({"systemMessage": reason} if kind == "ask" else {})


def _shown(result: Result) -> str:
    shown = result.error.message if result.error else result.value
    return (shown if isinstance(shown, str) else json.dumps(shown, default=str)).strip() or "(no output)"


def _feedback(result: Result) -> Json:
    """A "block" after the call gives the model its reason in place of the result."""
    return {"decision": "block", "reason": _shown(result)}


def _updated_output(result: Result) -> Json:
    """Claude Code adds a block's reason to the result, which only `updatedToolOutput` replaces."""
    output = result.error.message if result.error else result.value
    answer = {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": output}}
    return _feedback(result) | answer if result.error else answer


def _added_context(result: Result) -> Json:
    """Claude Code lets a hook add to a failure, but not replace it."""
    fields = {"hookEventName": "PostToolUseFailure", "additionalContext": _shown(result)}
    return {"hookSpecificOutput": fields}


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    #: Its event before a call.
    before: str
    #: Its events after a call, each with the answer to a result that a plugin replaced or blocked.
    after: dict[str, Callable[[Result], Json]]
    #: The decisions that it obeys. It would run the call on any other.
    obeys: tuple[Kind, ...]
    verdict: Callable[[Kind, str], Json]
    #: Its settings in a home folder or a project; the variable that moves the former, and their path there.
    settings: str
    moved: tuple[str, str]
    #: A minute, in the unit of its time-outs.
    minute: int
    #: The variable that holds the project's root while `cwd` follows the agent's `cd`.
    root_variable: str = ""
    advice: str = ""


AGENTS = {
    agent.name: agent
    for agent in (
        Agent(
            name="claude",
            title="Claude Code",
            before="PreToolUse",
            after={"PostToolUse": _updated_output, "PostToolUseFailure": _added_context},
            obeys=("allow", "ask", "deny"),
            verdict=_permission,
            settings=".claude/settings.json",
            moved=("CLAUDE_CONFIG_DIR", "settings.json"),
            minute=60,
            root_variable="CLAUDE_PROJECT_DIR",
        ),
        Agent(
            name="codex",
            title="Codex",
            before="PreToolUse",
            after={"PostToolUse": _feedback},
            obeys=("deny",),
            verdict=_permission,
            settings=".codex/hooks.json",
            moved=("CODEX_HOME", "hooks.json"),
            minute=60,
            advice="Codex skips a new or changed hook until you trust it: start Codex and run /hooks.",
        ),
        Agent(
            name="gemini",
            title="Gemini CLI",
            before="BeforeTool",
            after={"AfterTool": _feedback},
            obeys=("allow", "ask", "deny"),
            verdict=_decision,
            settings=".gemini/settings.json",
            moved=("GEMINI_CLI_HOME", ".gemini/settings.json"),
            minute=60_000,
        ),
    )
}


@dataclass(frozen=True)
class Event:
    """One hook about one call. `id` is empty when the agent gives none."""

    agent: Agent
    name: str
    session: str
    id: str
    tool: str
    args: Json
    cwd: str
    workspace: str
    response: Any
    error: str
    interrupted: bool
    #: The tool's own time in seconds, if the agent tells it.
    duration: float | None

    @property
    def is_before(self) -> bool:
        return self.name == self.agent.before


def read_event(agent: Agent, payload: bytes) -> Event | None:
    """A hook's input, or None if it is about no tool call."""
    try:
        data = json.loads(payload, object_pairs_hook=unique_keys)
    except (ValueError, RecursionError) as error:
        raise EcoError(f"the hook's input is not valid JSON: {error}") from None
    if not isinstance(data, dict):
        raise EcoError("the hook's input is not a JSON object")
    name, events = _field(data, "hook_event_name", str), (agent.before, *agent.after)
    if name not in events:
        if "tool_name" not in data:
            return None
        raise EcoError(f"expected one of {', '.join(events)} from {agent.title}, not {shorten(name, 60)!r}")
    if not os.path.isabs(cwd := _field(data, "cwd", str)) or "\0" in cwd:
        raise EcoError(f"the hook's input: cwd must be an absolute path, not {shorten(cwd, 200)!r}")
    cwd, root = os.path.normpath(cwd), os.environ.get(agent.root_variable, "").rstrip("/")
    return Event(
        agent,
        name,
        session=str(data.get("session_id")),
        id=str(data.get("tool_use_id") or ""),
        tool=_tool(data),
        args=_field(data, "tool_input", dict),
        cwd=cwd,
        workspace=root if root and cwd.startswith(f"{root}/") else cwd,
        response=data.get("tool_response"),
        error=_error(data),
        interrupted=data.get("is_interrupt") is True,
        duration=_duration(data),
    )


def _field(data: Json, name: str, kind: type) -> Any:
    if not isinstance(value := data.get(name), kind):
        raise EcoError(f"the hook's input: {name} must be {'text' if kind is str else 'an object'}")
    return value


def _tool(data: Json) -> str:
    """Gemini CLI calls an MCP tool `mcp_server_tool`. The policy knows it as everywhere else."""
    match data.get("mcp_context"):
        case {"server_name": str(server), "tool_name": str(tool)}:
            return f"mcp__{server}__{tool}"
    return str(_field(data, "tool_name", str))


def _duration(data: Json) -> float | None:
    match data.get("duration_ms"):
        case int(milliseconds) | float(milliseconds) if 0 <= milliseconds < 10**12:
            return milliseconds / 1000
    return None


def _error(data: Json) -> str:
    match data:
        case {"hook_event_name": "PostToolUseFailure"}:
            return str(data.get("error") or "the tool failed")
        case {"hook_event_name": "AfterTool", "tool_response": {"error": error}} if error:
            return str((isinstance(error, dict) and error.get("message")) or error)
        case {"tool_response": {"isError": True} as response}:  # an MCP tool's
            return json.dumps(response.get("content"), ensure_ascii=False)
    return ""
