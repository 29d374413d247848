"""The proxy's part in the conversation: lines in, lines out, and each `tools/call` through the host."""

import secrets
import types
from collections.abc import Callable, Coroutine, Generator
from dataclasses import dataclass
from typing import Any

from eco_host import Approval, ApprovalRequest, Host, Result, Ticket
from eco_host.adapters.mcp import asking, jsonrpc, results
from eco_host.adapters.mcp.jsonrpc import Id, Json, encode, encode_error, encode_whole, id_key, member
from eco_host.values import clone

MAX_CANCELLED = 10_000

_CANCEL = "notifications/cancelled"
_META = "io.modelcontextprotocol/"
#: The first version in which each request says who the client is, and a question is a result.
_STATELESS = "2026-07-28"
#: The params with which a client goes on from `input_required`.
_ROUND = ("requestState", "inputResponses")

Send = Callable[[bytes], None]


@types.coroutine
def _suspend(request: ApprovalRequest) -> Generator[ApprovalRequest, Approval, Approval]:
    return (yield request)


async def _approver(request: ApprovalRequest) -> Approval:
    """Hands the ask to whoever steps `host.abegin`. A call with no ask is thus relayed at once, in order."""
    return await _suspend(request)


@dataclass(eq=False)
class _Call:
    """One tool call, which in 2026-07-28 may take several requests."""

    #: The latest request, as the server is to get it.
    request: Json
    clearing: Coroutine[Any, Any, Ticket]
    #: Set from the ask until its answer.
    ask: ApprovalRequest | None = None
    #: Set once the call is cleared.
    ticket: Ticket | None = None
    #: The `requestState` that the server gave, and the client never sees.
    server_state: Any = None

    @property
    def id(self) -> Id:
        id: Id = self.request["id"]
        return id

    @property
    def params(self) -> Json:
        params: Json = self.request["params"]
        return params

    def give_up(self, reason: str = "the client did not go on with the call") -> None:
        if self.ticket:
            self.ticket.cancel(reason)
        else:
            self.clearing.close()


class Relay:
    """Stands between a client and the server called `name`. It does no I/O, and never waits."""

    def __init__(self, host: Host, name: str, to_client: Send, to_server: Send) -> None:
        self._host, self._name = host, name
        self._to_client, self._to_server = to_client, to_server
        self._initialize: object = None
        #: The client's open requests by id: a call, or the bare id of any other.
        self._open: dict[str | None, _Call | Id] = {}
        #: The ids of cancelled requests, to which the server may still reply; True for a call's.
        self._cancelled: dict[str | None, bool] = {}
        self._paused: asking.Paused[_Call] = asking.Paused(_Call.give_up)
        self._questions: dict[str, _Call] = {}
        # Random, so that it is not the start of any id of the server's, be that another proxy.
        self._question_prefix = f"eco-host-{secrets.token_hex(8)}-"

    @property
    def busy(self) -> bool:
        """Whether the client waits for any reply."""
        return bool(self._open)

    # From the client

    def from_client(self, line: bytes) -> None:
        if not line or line.isspace():
            return
        try:
            message = jsonrpc.read_client(line)
        except jsonrpc.Refused as refusal:
            seen = jsonrpc.skim(line)
            self._refuse(refusal, seen.get("id") if "method" in seen else None)
            if "method" not in seen and (call := self._questions.pop(str(seen.get("id")), None)):
                self._advance(call, Approval.UNAVAILABLE)  # no other answer will come
            return
        method, id = message.get("method"), message.get("id")
        if method is None and str(id).startswith(self._question_prefix):
            if call := self._questions.pop(str(id), None):
                self._advance(call, asking.approval(message.get("result")))
        elif method == _CANCEL:
            self._cancel(id_key(member(message, "params", "requestId")), line)
        elif method is None or id is None:
            self._to_server(line)
        elif self._in_use(id):
            self._refuse(jsonrpc.Refused("the id is that of a request that is still open"), None)
        elif method == jsonrpc.CALL:
            self._call(message, line)
        else:
            if method == "initialize":
                self._initialize = message.get("params")
            self._open[id_key(id)] = id
            self._to_server(line)

    def _in_use(self, id: object) -> bool:
        return (key := id_key(id)) in self._open or key in self._cancelled

    def _refuse(self, refusal: jsonrpc.Refused, id: Any) -> None:
        self._host.ctx.log.warning("refused a message from the MCP client", cause=str(refusal))
        id = id if jsonrpc.is_id(id) and not self._in_use(id) else None  # never answer another request
        self._to_client(encode_error(id, refusal.code, f"eco-host refused the message: {refusal}"))

    def _client(self, request: Json, field: str, in_meta: str) -> object:
        """What the client says of itself: in each request or, before 2026-07-28, in `initialize`."""
        if _is_stateless(request):
            return member(request, "params", "_meta", _META + in_meta)
        return member(self._initialize, field)

    def _call(self, request: Json, line: bytes) -> None:
        params = request["params"]
        state, args = params.get("requestState"), params.get("arguments")
        if call := self._paused.take(state, params["name"], args):
            self._resume(call, request)
            return
        client = member(self._client(request, "clientInfo", "clientInfo"), "name")
        clearing = self._host.abegin(
            f"mcp__{self._name}__{params['name']}",
            args,
            approver=_approver,
            who=results.who(client),
            cwd=str(self._host.ctx.cwd),
        )
        if asking.is_nonce(state):  # spent, expired or made up: this is a new call
            self._advance(_Call(_with_round(request, {}), clearing))
        else:
            self._advance(_Call(request, clearing), line=line)

    def _resume(self, call: _Call, retry: Json) -> None:
        """Go on from `input_required`, be it the server's or ours."""
        responses = retry["params"].get("inputResponses")
        if call.ticket:
            call.request = _with_round(
                retry, {"requestState": call.server_state, "inputResponses": responses}
            )
            self._forward(call)
            return
        call.request = _with_round(retry, call.params)
        if (answer := member(responses, asking.KEY)) is None:
            self._ask(call)
        else:
            self._advance(call, asking.approval(answer))

    def _advance(self, call: _Call, answer: Approval | None = None, line: bytes | None = None) -> None:
        """Run the first half of the call up to its ask, or to its end."""
        try:
            call.ask = call.clearing.send(answer)
        except StopIteration as done:
            call.ask, call.ticket = None, done.value
            if done.value.result:
                self._reply(call, done.value.result)
            else:
                self._forward(call, line)
        else:
            self._ask(call)

    def _forward(self, call: _Call, line: bytes | None = None) -> None:
        self._open[id_key(call.id)] = call
        self._to_server(line or encode_whole(call.request))

    def _ask(self, call: _Call) -> None:
        assert call.ask
        if not asking.can_ask(self._client(call.request, "capabilities", "clientCapabilities")):
            self._advance(call, Approval.UNAVAILABLE)
        elif _is_stateless(call.request):
            self._to_client(encode(id=call.id, result=asking.input_required(call.ask, self._pause(call))))
        else:
            id = self._question_id(call.ask)
            self._open[id_key(call.id)] = self._questions[id] = call
            self._to_client(encode(id=id, **asking.question(call.ask)))

    def _pause(self, call: _Call) -> str:
        return self._paused.add(call, call.params["name"], call.params.get("arguments"))

    def _question_id(self, ask: ApprovalRequest) -> str:
        return self._question_prefix + ask.call.id

    def _withdraw(self, ask: ApprovalRequest) -> None:
        """Take an open question off the client's screen."""
        del self._questions[id := self._question_id(ask)]
        self._to_client(encode(method=_CANCEL, params={"requestId": id}))

    def _cancel(self, key: str | None, line: bytes) -> None:
        request = self._open.pop(key, None)
        if isinstance(request, _Call):
            request.give_up("the client cancelled the call")
            if request.ask:
                self._withdraw(request.ask)
                return  # the server has not heard of it
        if request is not None:
            self._cancelled[key] = isinstance(request, _Call)
            if len(self._cancelled) > MAX_CANCELLED:
                del self._cancelled[next(iter(self._cancelled))]
        self._to_server(line)

    # From the server

    def from_server(self, line: bytes) -> None:
        message = jsonrpc.read_server(line)
        seen = jsonrpc.skim(line) if message is None else message
        key = None if "method" in seen else id_key(seen.get("id"))
        request = self._open.get(key)
        if self._cancelled.pop(key, False):
            return  # nobody waits for it, and no plugin can review it any more
        if isinstance(request, _Call) and request.ask:
            self._host.ctx.log.warning("dropped the MCP server's reply to a call that it was not sent")
        elif len(line) > jsonrpc.MAX_LINE:
            self._fail(key, f"sent a message of over {jsonrpc.MAX_LINE >> 20} MiB")
        elif not isinstance(request, _Call):
            self._open.pop(key, None)
            self._to_client(line)
        elif message is None or jsonrpc.is_too_deep(message):
            self._fail(key, f"sent a reply that is not JSON of at most {jsonrpc.MAX_DEPTH} levels")
        else:
            del self._open[key]
            self._finish(request, message, line)

    def _finish(self, call: _Call, reply: Json, line: bytes) -> None:
        assert call.ticket
        value = reply.get("result")
        if _is_stateless(call.request) and member(value, "resultType") == "input_required":
            call.server_state = member(value, "requestState")
            reply["result"]["requestState"] = self._pause(call)
            self._to_client(encode_whole(reply))
            return
        if (failure := results.failure(reply)) is not None:
            result = call.ticket.fail(failure)
            unchanged = result.error is not None and result.error.message == failure
        else:
            result = call.ticket.finish(clone(reply).get("result"))  # a plugin may edit it in place
            unchanged = result.ok and result.value == value
        if unchanged:
            self._to_client(line)
        else:
            self._reply(call, result)

    def _reply(self, call: _Call, result: Result) -> None:
        """Answer a call in the server's stead."""
        assert call.ticket
        self._open.pop(id_key(call.id), None)
        tool = call.ticket.call.tool
        if result.error and "task" in call.params and not _is_stateless(call.request):
            # The client expects a task's handle, and would find no reason in a tool's result.
            self._to_client(encode_error(call.id, jsonrpc.INVALID_REQUEST, results.error_text(tool, result)))
            return
        value = results.tool_result(tool, result)
        if isinstance(member(value, "structuredContent", "content"), list):  # a plugin gave a whole result
            value = value["structuredContent"]
        if _is_stateless(call.request):
            value["resultType"] = "complete"
        self._to_client(encode(id=call.id, result=value))

    def _fail(self, key: str | None, what: str) -> None:
        """End an open request with an error, because of `what` the server did."""
        cause = f"the MCP server {self._name} {what}"
        if (request := self._open.pop(key, None)) is None:
            self._host.ctx.log.warning("dropped a message", cause=cause)
            return
        if isinstance(request, _Call):
            if request.ticket:
                request.ticket.fail(cause)
            elif request.ask:
                request.give_up()
                self._withdraw(request.ask)
            request = request.id
        self._to_client(encode_error(request, jsonrpc.INTERNAL_ERROR, cause))

    # Endings

    def client_ended(self) -> None:
        """No answer can come any more. The server may still reply to what it has been sent."""
        self._paused.clear()
        while self._questions:
            self._advance(self._questions.popitem()[1], Approval.CANCELLED)

    def server_ended(self, how: str) -> None:
        """Each open request gets an error, and each open call is recorded."""
        self._paused.clear()
        for key in list(self._open):
            self._fail(key, f"{how} before it replied")


def _is_stateless(request: Json) -> bool:
    version = member(request, "params", "_meta", _META + "protocolVersion")
    return isinstance(version, str) and version >= _STATELESS


def _with_round(request: Json, source: Json) -> Json:
    """`request`, with the `requestState` and `inputResponses` of `source` in place of its own."""
    params = {key: value for key, value in request["params"].items() if key not in _ROUND}
    return request | {"params": params | {key: source[key] for key in _ROUND if source.get(key) is not None}}
