"""What the adapters for agent frameworks share: one call in the host's terms, from question to result."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from pydantic import BaseModel, RootModel
from pydantic_core import to_jsonable_python

from eco_host import (
    Approval,
    ApprovalRequest,
    Call,
    CallError,
    Decision,
    ErrorCode,
    Host,
    Origin,
    Result,
    Ticket,
    describe,
)
from eco_host.values import MAX_DEPTH

PAUSED = "the tool paused itself"

_AS_IS = {str, int, bool, type(None)}
_PREFIXES = {ErrorCode.TOOL_FAILED: "", ErrorCode.BLOCKED: "The tool ran, and its result was withheld: "}


class Pending(NamedTuple):
    """A call that a framework is about to run. Arguments that are no JSON object are the host's to refuse."""

    host: Host
    tool: str
    args: Any
    id: str | None
    who: str

    def check(self) -> Decision:
        return self.host.check(self.tool, self.args, who=self.who, id=self.id)

    def question(self, decision: Decision) -> str:
        """The whole call, and why a person is asked about it."""
        args = self.args if isinstance(self.args, dict) else {"arguments": self.args}
        return str(ApprovalRequest(Call(self.tool, args), decision))

    def begin(self, approved: bool | None) -> Ticket:
        """Judge the call as of now. `approved` is the person's answer, or None when no one was asked.

        The answer is already there, so this never waits, and serves async callers too.
        """
        origin: Origin = {"who": self.who, "id": self.id}
        if approved is False:  # a no holds even where the policy does not ask, or no longer does
            decision = self.check()
            asked = decision if decision.kind == "deny" else dataclasses.replace(decision, kind="ask")
            return self.host.resume(self.tool, self.args, asked, False, **origin)
        answer = approved or Approval.UNAVAILABLE
        return self.host.begin(self.tool, self.args, approver=lambda _: answer, **origin)


def plain(value: Any, depth: int = 0) -> Any:
    """Validated arguments as JSON values.

    Fields are read, not dumped: a model's serializers and exclusions would hide what the tool gets.
    """
    if type(value) in _AS_IS or depth > MAX_DEPTH:
        return value
    if type(value) is dict:
        return {str(plain(key)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Iterator):
        return value  # reading it would leave the tool nothing, so the host refuses it
    if isinstance(value, RootModel):
        return plain(value.root, depth)
    if isinstance(value, BaseModel | Mapping):
        return plain(dict(value), depth)
    if dataclasses.is_dataclass(value):
        return plain({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, depth)
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    value = to_jsonable_python(value, serialize_unknown=True)
    return str(value) if isinstance(value, float) and value - value else value  # JSON has no inf or NaN


def listed(args: Any) -> dict[str, Any]:
    """Validated arguments by name. pydantic makes an `Iterable` one lazy; here it becomes a list."""
    return {name: list(value) if isinstance(value, Iterator) else value for name, value in dict(args).items()}


def coerced(validate: Callable[[Any], Any], args: Any) -> Any:
    """The arguments as the tool's validation will hand them over. Those that fail it are judged as sent."""
    try:
        return plain(listed(validate(args)))
    except Exception:  # the framework validates again, and reports the failure in its own way
        return args


def fail(ticket: Ticket, error: BaseException) -> Result:
    """Report the tool's exception and raise it again, unless a plugin replaced or blocked it."""
    if not isinstance(error, Exception):
        ticket.cancel()
        raise error
    result = ticket.fail(error)
    if result.error == CallError(ErrorCode.TOOL_FAILED, describe(error)):
        raise error
    return result


def explain(error: CallError) -> str:
    """What the model is told in place of a result."""
    return _PREFIXES.get(error.code, "Not run: ") + error.message
