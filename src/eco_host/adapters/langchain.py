"""The host as LangChain middleware: `create_agent(..., middleware=[Guard(host)])`."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, create_model

from eco_host import CallError, ErrorCode, Host, Kind, Result, Ticket
from eco_host.adapters import requiring
from eco_host.adapters._frameworks import PAUSED, Pending, coerced, explain, fail

with requiring("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
    from langchain.agents.middleware.human_in_the_loop import HITLResponse
    from langchain_core.messages import AIMessage, ToolCall, ToolMessage, convert_to_messages
    from langchain_core.tools import BaseTool
    from langgraph.errors import GraphBubbleUp, GraphInterrupt
    from langgraph.prebuilt.tool_node import msg_content_output
    from langgraph.types import Command, interrupt

__all__ = ["Guard"]

#: In a model message's `response_metadata`: the ids of its calls that a person is asked about.
_ASKED = "eco_host_asked"
_DECISIONS = ["approve", "edit", "reject"]

Output = ToolMessage | Command[Any]


class Guard(AgentMiddleware[Any, Any]):
    """Sends every tool call through `host`. List it last, to see what other middleware makes of a call.

    An ask is an interrupt in the format of `HumanInTheLoopMiddleware`. `who` names the agent in the records.
    """

    def __init__(self, host: Host, *, who: str = "agent") -> None:
        self.host, self.who = host, who

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return self._note_asks(request, handler(request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return self._note_asks(request, await handler(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Output]
    ) -> Output:
        cleared = self._clear(request)
        if isinstance(cleared, ToolMessage):
            return cleared
        request, ticket = cleared
        try:
            output = handler(request)
        except BaseException as error:
            return _raised(request.tool_call, ticket, error)
        return _returned(request.tool_call, ticket, output)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Output]]
    ) -> Output:
        cleared = self._clear(request)
        if isinstance(cleared, ToolMessage):
            return cleared
        request, ticket = cleared
        try:
            output = await handler(request)
        except BaseException as error:
            return _raised(request.tool_call, ticket, error)
        return _returned(request.tool_call, ticket, output)

    def _pending(self, call: ToolCall, tool: BaseTool | None) -> Pending:
        return Pending(self.host, call["name"], _arguments(tool, call["args"]), call["id"], self.who)

    def _note_asks(self, request: ModelRequest[Any], response: ModelResponse[Any]) -> ModelResponse[Any]:
        """Keep in the checkpoint which calls will pause.

        A resume reruns `wrap_tool_call` from its start. Without this note, a policy that came to allow
        the call during the pause would skip `interrupt()`, and with it the person's no.
        """
        tools = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
        for message in response.result:
            if isinstance(message, AIMessage):
                calls = [self._pending(call, tools.get(call["name"])) for call in message.tool_calls]
                if asked := [call.id for call in calls if call.check().kind == "ask"]:
                    message.response_metadata[_ASKED] = asked
        return response

    def _clear(self, request: ToolCallRequest) -> ToolMessage | tuple[ToolCallRequest, Ticket]:
        """The first half of a call: its refusal, or the request to run."""
        call = request.tool_call
        pending, answer = self._pending(call, request.tool), {}
        decision = pending.check()
        if decision.kind != "deny" and (_asked_in_turn(request) or _asked_late(request, decision.kind)):
            answer = _ask(call, pending.question(decision))
        if answer.get("type") == "edit":
            call = {**call, "args": answer["edited_action"]["args"]}
            request, pending = request.override(tool_call=call), self._pending(call, request.tool)
        ticket = pending.begin(answer["type"] != "reject" if answer else None)
        if ticket.result is None:
            return request, ticket
        refusal = _message(call, ticket.result)
        if answer.get("message"):
            refusal.content = f"{refusal.content}\nThe person says: {answer['message']}"
        return refusal


def _arguments(tool: BaseTool | None, args: dict[str, Any]) -> Any:
    """LangChain validates after the middleware has run, so see here what it will make of the arguments."""
    if tool is None or not isinstance(tool.args_schema, type):  # with no model, nothing is validated
        return args
    whole: Any = tool.args_schema
    shown: Any = tool.tool_call_schema
    if not hasattr(whole, "model_validate"):  # a pydantic.v1 model
        return coerced(lambda args: whole.parse_obj(args).dict(), args)
    return coerced(_validator(whole, shown), args)


@lru_cache(maxsize=1024)
def _validator(whole: type[BaseModel], shown: type[BaseModel]) -> Callable[[Any], Any]:
    """The schema that the model is shown has lost the validators, and the whole one wants injected values."""
    injected: dict[str, Any] = dict.fromkeys(
        whole.model_fields.keys() - shown.model_fields.keys(), (Any, None)
    )
    model = create_model(whole.__name__, __base__=whole, **injected) if injected else whole
    return lambda args: {name: value for name, value in model.model_validate(args) if name not in injected}


def _asked_in_turn(request: ToolCallRequest) -> bool:
    messages = request.state.get("messages", [])
    last = next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)
    return last is not None and request.tool_call["id"] in last.response_metadata.get(_ASKED, ())


def _asked_late(request: ToolCallRequest, kind: Kind) -> bool:
    """Whether a call with no note from the model's turn asks now, or did before a pause.

    Of a paused task, the checkpoint keeps only its interrupt and the answers to earlier ones. So the note
    is an answer, which we give to an interrupt of our own. LangGraph has no public name for that list.
    """
    task = request.runtime.config["configurable"]["__pregel_scratchpad"]
    note = {_ASKED: request.tool_call["id"]}
    if kind != "ask" and note not in task.resume:
        return False
    task.resume.append(note)
    while (found := interrupt(None)) != note:
        pass  # an answer to the tool itself, which ran before the policy asked; it will ask again
    if found is note:
        task.get_null_resume(True)  # the question is new, so an answer that waits is for another
    else:
        task.resume.pop()
    return True


def _ask(call: ToolCall, question: str) -> dict[str, Any]:
    """Pause, or return the decision. LangGraph raises on an answer that does not fit, and keeps the pause."""

    def check(answer: Any) -> Any:
        decisions = answer["decisions"]
        if len(decisions) != 1 or decisions[0]["type"] not in _DECISIONS:
            raise ValueError(f"expected one decision, whose type is one of {', '.join(_DECISIONS)}")
        if decisions[0].get("edited_action", call)["name"] != call["name"]:
            raise ValueError(f"an edit may change the arguments of {call['name']}, and not the tool")
        return decisions[0]

    schema: Any = Annotated[HITLResponse, AfterValidator(check)]
    request = {
        "action_requests": [{"name": call["name"], "args": call["args"], "description": question}],
        "review_configs": [{"action_name": call["name"], "allowed_decisions": _DECISIONS}],
    }
    decision: dict[str, Any] = interrupt(request, response_schema=schema)
    return decision


def _raised(call: ToolCall, ticket: Ticket, error: BaseException) -> ToolMessage:
    if isinstance(error, GraphBubbleUp):  # control flow, which the graph must see
        if isinstance(error, GraphInterrupt):
            ticket.cancel(PAUSED)
        else:
            ticket.finish()
        raise error
    return _message(call, fail(ticket, error))


def _returned(call: ToolCall, ticket: Ticket, output: Output) -> Output:
    """The second half: plugins see what the model is about to read."""
    reply = _reply(call, output)
    if reply and reply.status == "error":
        result = ticket.fail(reply.text)
        unchanged = result.error == CallError(ErrorCode.TOOL_FAILED, reply.text)
    else:
        content = reply.content if reply else None
        result = ticket.finish(content)
        unchanged = result.ok and result.value is content
    if unchanged:
        return output
    message = _message(call, result)
    if not (result.ok and reply):
        return message
    replaced: Output = _swap(
        output, call, reply.model_copy(update=message.model_dump(include={"content", "status"}))
    )
    return replaced


def _messages(output: Any) -> list[Any]:
    """The messages in a tool's output: a message, a `Command` that carries some, or a list of these."""
    if isinstance(output, list):
        return [message for item in output for message in _messages(item)]
    if isinstance(output, Command):
        return convert_to_messages(
            output.update.get("messages", []) if isinstance(output.update, dict) else []
        )
    return [output]


def _reply(call: ToolCall, output: Any) -> ToolMessage | None:
    replies = (message for message in _messages(output) if isinstance(message, ToolMessage))
    return next((reply for reply in replies if reply.tool_call_id == call["id"]), None)


def _swap(output: Any, call: ToolCall, reply: ToolMessage) -> Any:
    """`output` with `reply` in place of its own."""
    if isinstance(output, list):
        return [_swap(item, call, reply) for item in output]
    if not _reply(call, output):
        return output
    if isinstance(output, Command):
        update: Any = output.update
        return replace(output, update={**update, "messages": _swap(_messages(output), call, reply)})
    return reply


def _message(call: ToolCall, result: Result) -> ToolMessage:
    content: Any = explain(result.error) if result.error else msg_content_output(result.value)
    return ToolMessage(
        content,
        name=call["name"],
        tool_call_id=call["id"],
        status="success" if result.ok else "error",
    )
