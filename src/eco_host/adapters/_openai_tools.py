"""Guarded copies of the OpenAI Agents SDK's tools, for each kind that runs in this process."""

import copy
import inspect
import json
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, NamedTuple

from agents import (
    ApplyPatchOperation,
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    RunContextWrapper,
    ShellCommandRequest,
    ShellTool,
    Tool,
    ToolApprovalItem,
    ToolGuardrailFunctionOutput,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.function_schema import function_schema
from agents.tool_context import ToolContext

from eco_host import EcoError, Host, Result, Ticket
from eco_host.adapters._frameworks import PAUSED, Pending, coerced, explain, fail


class Refusal(EcoError):
    """What the model is told in place of a result. The SDK reports it as the tool's failure."""


class Guard(NamedTuple):
    host: Host
    who: str

    def tools(self, tools: Iterable[Tool]) -> list[Tool]:
        return [tool if getattr(tool, "eco_host", None) is self.host else self._copy(tool) for tool in tools]

    def calls_in(self, item: ToolApprovalItem) -> list[Pending]:
        """The calls that an interruption is about."""
        raw: Any = item.raw_item if isinstance(item.raw_item, dict) else item.raw_item.model_dump()
        name = item.name or ""
        match raw["type"]:
            case "function_call":
                tool = next((tool for tool in item.agent.tools if tool.name == name), None)
                calls = [_arguments(getattr(tool, "eco_validate", _as_sent), raw["arguments"])]
            case "shell_call":
                calls = _commands(raw["action"]["commands"])
            case "apply_patch_call":
                calls = [_patch(operation) for operation in raw.get("operations") or [raw["operation"]]]
            case "custom_tool_call":
                calls = [{"input": raw["input"]}]
            case _:
                calls = []
        return self._pending(name, calls, raw.get("call_id"))

    def _pending(self, name: str, calls: list[Any], id: str | None) -> list[Pending]:
        return [Pending(self.host, name, args, id, self.who) for args in calls]

    def _copy(self, tool: Tool) -> Tool:
        if isinstance(tool, ComputerTool | LocalShellTool):
            raise EcoError(f"{type(tool).__name__} cannot pause for approval, so it cannot be guarded")
        guarded: Any = copy.copy(tool)
        if isinstance(tool, FunctionTool):
            self._function(guarded)
        elif isinstance(tool, ShellTool) and tool.executor:
            self._shell(guarded)
        elif isinstance(tool, ApplyPatchTool):
            self._editor(guarded)
        elif isinstance(tool, CustomTool):
            self._custom(guarded)
        else:
            return tool  # it runs at the provider
        guarded.eco_host = self.host
        return guarded  # type: ignore[no-any-return]

    def _function(self, tool: Any) -> None:
        tool.eco_validate = validate = _validator(tool)
        if callable(own := tool.needs_approval):
            # The SDK asks when validation changes what such a function saw, and cannot tell that any more.
            tool.needs_approval = lambda ctx, args, id: coerced(validate, args) != args or own(ctx, args, id)
        self._ask_too(tool, lambda args: [coerced(validate, args)])
        # The SDK's own invoker turns an exception into text. Inside it, a failure is still a failure.
        holder, attribute = tool, "on_invoke_tool"
        if hasattr(tool.on_invoke_tool, "_invoke_tool_impl"):
            holder, attribute = tool.on_invoke_tool, "_invoke_tool_impl"
        inner = getattr(holder, attribute)

        async def invoke(ctx: ToolContext[Any], text: str) -> Any:
            calls = self._pending(tool.name, [_arguments(validate, text)], ctx.tool_call_id)
            try:
                return await _run(calls, _approved(ctx), lambda: inner(ctx, text), lambda: _nested_pause(ctx))
            except Refusal as refusal:
                return refusal

        setattr(holder, attribute, invoke)
        tool.tool_output_guardrails = [
            ToolOutputGuardrail(_refuse, "eco-host"),
            *(tool.tool_output_guardrails or []),
        ]

    def _shell(self, tool: Any) -> None:
        self._ask_too(tool, lambda action: _commands(action.commands))
        inner = tool.executor

        async def execute(request: ShellCommandRequest) -> Any:
            id = request.data.call_id
            calls = self._pending(tool.name, _commands(request.data.action.commands), id)
            return await _run(
                calls, request.ctx_wrapper.is_tool_approved(tool.name, id), lambda: inner(request)
            )

        tool.executor = execute

    def _editor(self, tool: Any) -> None:
        self._ask_too(tool, lambda operation: [_patch(operation)])
        inner = tool.editor

        async def apply(operation: ApplyPatchOperation) -> Any:
            context, id = operation.ctx_wrapper, operation.call_id
            approved = context.is_tool_approved(tool.name, id) if context and id else None
            calls = self._pending(tool.name, [_patch(operation)], id)
            return await _run(calls, approved, lambda: getattr(inner, operation.type)(operation))

        tool.editor = SimpleNamespace(create_file=apply, update_file=apply, delete_file=apply)

    def _custom(self, tool: Any) -> None:
        self._ask_too(tool, lambda text: [{"input": text}])
        inner = tool.on_invoke_tool

        async def invoke(ctx: ToolContext[Any], text: str) -> Any:
            calls = self._pending(tool.name, [{"input": text}], ctx.tool_call_id)
            return await _run(
                calls, ctx.is_tool_approved(tool.name, ctx.tool_call_id), lambda: inner(ctx, text)
            )

        tool.on_invoke_tool = invoke

    def _ask_too(self, tool: Any, calls_of: Callable[[Any], list[Any]]) -> None:
        """Pause when the policy or the tool itself asks, but never for a call that will be denied."""
        own = tool.needs_approval

        async def needs_approval(ctx: RunContextWrapper[Any], payload: Any, id: str) -> bool:
            kinds = {call.check().kind for call in self._pending(tool.name, calls_of(payload), id)}
            if "deny" in kinds:
                return False
            return "ask" in kinds or bool(await _awaited(own(ctx, payload, id) if callable(own) else own))

        tool.needs_approval = needs_approval


async def _run(
    calls: list[Pending], approved: bool | None, tool: Callable[[], Any], paused: Callable[[], bool] = bool
) -> Any:
    """Run `tool` if all of `calls` are cleared. A shell call has one for each of its commands."""
    if len(calls) > 1:  # the one that stops the rest goes first, before any is recorded as started
        calls = sorted(calls, key=lambda call: call.check().kind != "deny")
    tickets: list[Ticket] = []
    for call in calls:
        if (refused := (ticket := call.begin(approved)).result) is not None:
            for cleared in tickets:
                cleared.cancel("another command of the same call was refused")
            return _value(refused)
        tickets.append(ticket)

    async def end(tickets: list[Ticket]) -> Any:
        if not tickets:
            return await _awaited(tool())
        try:
            value = await end(tickets[1:])
        except BaseException as error:
            return _value(fail(tickets[0], error))
        if paused():
            tickets[0].cancel(PAUSED)
            return value
        return _value(tickets[0].finish(value))

    return await end(tickets)


def _value(result: Result) -> Any:
    if result.error:
        raise Refusal(explain(result.error))
    return result.value


def _refuse(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    """A guardrail's message reaches the model as it is, whatever the tool's output schema."""
    if isinstance(data.output, Refusal):
        return ToolGuardrailFunctionOutput.reject_content(str(data.output))
    return ToolGuardrailFunctionOutput.allow()


async def _awaited(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def _approved(ctx: ToolContext[Any]) -> bool | None:
    agent: Any = ctx.agent
    item = ToolApprovalItem(agent, ctx.tool_call) if agent and ctx.tool_call else None
    return ctx.get_approval_status(
        ctx.tool_name, ctx.tool_call_id, tool_namespace=ctx.tool_namespace, current_invocation=item
    )


def _nested_pause(ctx: ToolContext[Any]) -> bool:
    """Whether the tool is an agent that has stopped to ask. It is invoked again on resume."""
    scope = get_agent_tool_state_scope(ctx)
    nested = ctx.tool_call and peek_agent_tool_run_result(ctx.tool_call, scope_id=scope)
    return bool(nested and nested.interruptions)


def _arguments(validate: Callable[[Any], Any], text: str) -> Any:
    try:
        args = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return text
    return coerced(validate, args)


def _validator(tool: FunctionTool) -> Callable[[Any], Any]:
    """The SDK validates after approval, with a model that it keeps to itself. Build the same one."""
    if function := getattr(tool, "__wrapped__", None):
        if not (inspect.isroutine(function) or inspect.isclass(function)):
            function = function.__call__
        schema = function_schema(function, use_docstring_info=False, strict_json_schema=False)
        return schema.params_pydantic_model.model_validate
    return _as_sent


def _as_sent(args: Any) -> Any:
    return {**args}


def _commands(commands: Iterable[str]) -> list[Any]:
    """Each is judged alone: joined, an open quote in one could hide the next."""
    return [{"command": command} for command in commands]


def _patch(operation: Any) -> dict[str, Any]:
    fields = operation if isinstance(operation, dict) else {name: getattr(operation, name) for name in _PATCH}
    return {key: fields[name] for name, key in _PATCH.items() if fields.get(name) is not None}


_PATCH = {"type": "type", "path": "path", "move_to": "destination", "diff": "diff"}
