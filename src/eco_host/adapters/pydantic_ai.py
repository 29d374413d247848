"""The host as a pydantic-ai capability: `Agent(..., capabilities=[Guard(host)])`."""

from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import takewhile
from typing import Any, Self

from eco_host import Host, Result, Ticket
from eco_host.adapters import requiring
from eco_host.adapters._frameworks import PAUSED, Pending, coerced, explain, fail, listed, plain

with requiring("pydantic-ai"):
    from pydantic_ai import AgentRunResult, RunContext, ToolDefinition, ToolDenied
    from pydantic_ai.capabilities import (
        AbstractCapability,
        CapabilityOrdering,
        WrapRunHandler,
        WrapToolExecuteHandler,
    )
    from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, SkipToolExecution, ToolFailed
    from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart, ToolReturn, ToolReturnPart
    from pydantic_ai.models import ModelRequestContext

__all__ = ["Guard"]

#: Where `before_tool_execute` leaves its ticket for the `wrap_tool_execute` around it.
_TICKETS: ContextVar[list[Ticket]] = ContextVar("eco_host_tickets")


@dataclass
class Guard(AbstractCapability[Any]):
    """Sends every tool call through `host`.

    An ask raises `ApprovalRequired`, with the question as `description` in its metadata.
    `who` names the agent in the records.
    """

    host: Host
    _: KW_ONLY
    who: str = "agent"
    #: The calls of the model's last response that are already recorded.
    _settled: set[str] = field(default_factory=set, init=False, repr=False)

    @classmethod
    def get_serialization_name(cls) -> None:
        """A host cannot be written in an agent spec."""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        return replace(self)

    async def before_tool_execute(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: dict[str, Any]
    ) -> dict[str, Any]:
        """The first half: here, as other capabilities may still change the arguments in this hook."""
        args = listed(args)
        pending = self._pending(call, _flattened(tool_def, plain(args)))
        if not ctx.tool_call_approved and (decision := pending.check()).kind == "ask":
            raise ApprovalRequired({"description": pending.question(decision)})
        ticket = pending.begin(ctx.tool_call_approved or None)
        if ticket.result is not None and ticket.result.error:
            raise SkipToolExecution(ToolDenied(explain(ticket.result.error)))
        _TICKETS.get().append(ticket)
        return args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        """The second half."""
        tickets: list[Ticket] = []
        token = _TICKETS.set(tickets)
        self._settled.add(call.tool_call_id)
        try:
            output = await handler(args)
        except (ApprovalRequired, CallDeferred):
            self._settled.discard(call.tool_call_id)
            if tickets:
                tickets[0].cancel(PAUSED)
            raise
        except SkipToolExecution as skip:
            if not tickets:
                raise
            output = skip.result
        except BaseException as error:
            if not tickets:
                raise
            return _answer(fail(tickets[0], error))
        finally:
            _TICKETS.reset(token)
        if not tickets:
            return output
        value = output.return_value if isinstance(output, ToolReturn) else output
        answer = _answer(tickets[0].finish(value))
        if answer is value:
            return output
        # `content` goes to the model too, so it does not outlive the value that it came with.
        return (
            replace(output, return_value=answer, content=None) if isinstance(output, ToolReturn) else answer
        )

    # No tool hook runs for a rejected call, so rejections are read from the messages.

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        self._settled.update(part.tool_call_id for part in _denials(ctx))  # an earlier run's
        try:
            return await handler()
        finally:
            self._record_rejections(ctx)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._record_rejections(ctx)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        self._settled -= {call.tool_call_id for call in response.tool_calls}  # some models reuse ids
        return response

    def _record_rejections(self, ctx: RunContext[Any]) -> None:
        if not (rejected := {part.tool_call_id for part in _denials(ctx)} - self._settled):
            return
        self._settled |= rejected
        tools = (ctx.tool_manager and ctx.tool_manager.tools) or {}
        response = next(message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))
        for call in response.tool_calls:
            if call.tool_call_id in rejected:
                args = call.args_as_dict()
                if tool := tools.get(call.tool_name):
                    args = _flattened(tool.tool_def, coerced(tool.args_validator.validate_python, args))
                self._pending(call, args).begin(approved=False)

    def _pending(self, call: ToolCallPart, args: Any) -> Pending:
        return Pending(self.host, call.tool_name, args, call.tool_call_id, self.who)


def _flattened(tool: ToolDefinition, args: dict[str, Any]) -> dict[str, Any]:
    """Where a tool's only parameter is an object, its fields are the arguments that the model is shown."""
    if len(args) == 1 and (shown := tool.parameters_json_schema.get("properties")):
        [(name, value)] = args.items()
        if isinstance(value, dict) and (name not in shown or shown[name].get("type") == "string"):
            return value
    return args


def _denials(ctx: RunContext[Any]) -> Iterator[ToolReturnPart]:
    """The denials among the answers to the model's last response."""
    for message in takewhile(lambda message: isinstance(message, ModelRequest), reversed(ctx.messages)):
        yield from (
            part for part in message.parts if isinstance(part, ToolReturnPart) and part.outcome == "denied"
        )


def _answer(result: Result) -> Any:
    if result.error:
        raise ToolFailed(explain(result.error))
    return result.value
