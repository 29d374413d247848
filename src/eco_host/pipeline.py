"""The way of a call, written once for sync and async callers."""

import hashlib
import json
import threading
from dataclasses import replace
from time import perf_counter
from typing import Any

from eco_host.approval import ApprovalRequest, Approver
from eco_host.calls import Approval, Call, CallError, ErrorCode, Origin, Result
from eco_host.context import Context
from eco_host.decisions import STRICTNESS, Decision
from eco_host.errors import describe
from eco_host.invoke import Invoke, NeedsAcall
from eco_host.plugins import Plugins
from eco_host.redaction.echoes import echoes_of, without
from eco_host.text import shorten, suggest
from eco_host.tools import MAX_NAME, Tool, is_tool_name
from eco_host.values import ArgumentError, snapshot

_UNOPPOSED = Decision("allow", "no plugin judges this call", by="host")
_CLOSED = Decision("deny", "the host is closed", by="host")
_ANSWERS = {True: Approval.ALLOWED_ONCE, False: Approval.REJECTED, None: Approval.UNAVAILABLE}
_OUTCOMES = {
    Approval.ALLOWED_ONCE: "approved",
    Approval.ALLOWED_ALWAYS: "approved for the life of the host",
    Approval.REJECTED: "rejected",
    Approval.CANCELLED: "approval cancelled",
    Approval.UNAVAILABLE: "needs approval, and there is no one to ask",
}


class Ticket:
    """A call between its two halves. `result` is None while the call is cleared and not finished.

    Set `duration`, in seconds, when the tool's own time is known better than from the ticket's age.
    """

    __slots__ = ("_ending", "_pipeline", "_started", "approval", "call", "decision", "duration", "result")

    def __init__(self, pipeline: "Pipeline", call: Call) -> None:
        self._pipeline, self.call = pipeline, call
        self.decision: Decision | None = None
        self.approval: Approval | None = None
        self.result: Result | None = None
        self.duration: float | None = None
        self._started: float | None = None
        self._ending = threading.RLock()
        pipeline.open.add(self)

    def finish(self, value: Any = None) -> Result:
        """Report the tool's value. Use the returned result: a plugin may have replaced or blocked it."""
        return self._end(value, None, review=True)

    def fail(self, error: BaseException | str) -> Result:
        """Report that the tool failed."""
        message = error if isinstance(error, str) else describe(error)
        return self._end(None, CallError(ErrorCode.TOOL_FAILED, message), review=True)

    def cancel(self, reason: str = "the call was cancelled") -> Result:
        """Report that the call was given up."""
        return self._refuse(ErrorCode.CANCELLED, reason)

    def _refuse(self, code: ErrorCode, message: str) -> Result:
        return self._end(None, CallError(code, message), review=False)

    def _end(self, value: Any, error: CallError | None, review: bool) -> Result:
        """Only the first report counts. A later one, such as the closing host's, waits for its observers."""
        with self._ending:
            if self.result:
                return self.result
            decision, approval = self.decision, self.approval
            if decision and decision.kind == "ask":
                approval = Approval.CANCELLED
                decision = _discreet(_answered(decision, approval), self.call)
            if error:
                error = CallError(error.code, _masked(error.message, self.call))
            if (duration := self.duration) is None:
                duration = 0.0 if self._started is None else perf_counter() - self._started
            result = Result(value, error, decision, approval, duration)
            if review:
                try:
                    result = self._pipeline.review(self.call, result)
                except BaseException:
                    self.cancel()
                    raise
            if self.result is None:  # a plugin that reviewed the call may have ended it
                self.result = result
                self._pipeline.report(self, result)
            return self.result


class Pipeline:
    """snapshot -> pre-execute -> approval -> dispatch -> tool -> post-execute -> result"""

    def __init__(self, plugins: Plugins, tools: dict[str, Tool], ctx: Context) -> None:
        self._plugins, self._tools, self._ctx = plugins, tools, ctx
        self._always: set[bytes] = set()
        self.open: set[Ticket] = set()
        self.closed = False

    def close(self) -> None:
        """Refuse new calls, and end the open ones while their observers are still loaded."""
        self.closed = True
        for ticket in self.open.copy():
            ticket.cancel("the host closed before the call ended")

    def check(self, name: str, args: object, origin: Origin) -> Decision:
        try:
            return self._judge(self._call(name, args, origin))
        except ArgumentError as error:
            return Decision("deny", str(error), by="host")

    def _call(self, name: str, args: object, origin: Origin) -> Call:
        if not is_tool_name(name):
            raise ArgumentError(f"a tool's name is 1 to {MAX_NAME:,} printable characters")
        taken = snapshot({} if args is None else args)
        if (tool := self._tools.get(name)) is None:
            return Call(name, taken, None, **origin)
        for key, default in tool.defaults.items():
            taken.setdefault(key, default)
        return Call(name, taken, tool.level, **origin)

    def admit(self, name: str, args: object, origin: Origin) -> Ticket:
        """Take the snapshot. A call that cannot be taken comes back already ended."""
        try:
            ticket = Ticket(self, self._call(name, args, origin))
        except ArgumentError as error:
            ticket = Ticket(self, Call(shorten(str(name), MAX_NAME), {}, None, **origin))
            ticket._refuse(ErrorCode.INVALID_ARGUMENTS, str(error))
        if self.closed:
            ticket._refuse(ErrorCode.HOST_CLOSED, _CLOSED.reason)
        return ticket

    async def run(self, ticket: Ticket, approver: Approver | None, invoke: Invoke) -> Result:
        """Both halves, with a registered tool between them."""
        if ticket.result:
            return ticket.result
        call = ticket.call
        if (tool := self._tools.get(call.tool)) is None:
            near = suggest(call.tool, list(self._tools))
            return ticket._refuse(ErrorCode.UNKNOWN_TOOL, f"unknown tool {call.tool!r}{near}")
        try:
            kwargs = tool.bind(call.args)
        except ArgumentError as error:
            return ticket._refuse(ErrorCode.INVALID_ARGUMENTS, str(error))
        await self.clear(ticket, approver, invoke)
        if ticket.result:
            return ticket.result
        try:
            value = await invoke(tool.function, (), kwargs)
        except NeedsAcall as error:
            return ticket._refuse(ErrorCode.NEEDS_ACALL, str(error))
        except (Exception, SystemExit) as error:
            return ticket.fail(error)
        except BaseException:
            ticket.cancel()
            raise
        return ticket.finish(value)

    async def clear(self, ticket: Ticket, approver: Approver | None, invoke: Invoke) -> Ticket:
        """The first half: judge, ask and dispatch."""
        try:
            if not ticket.result:
                ticket.decision = decision = self._judge(ticket.call)
                if decision.kind == "ask":
                    decision = await self._approve(ticket, decision, approver, invoke)
                if decision.kind == "deny" or ticket.approval:
                    ticket.decision = decision = _discreet(decision, ticket.call)
                if decision.kind == "allow" and not ticket.result:
                    ticket.decision = decision = self._dispatch(ticket.call, decision)
                if decision.kind == "allow":
                    ticket._started = perf_counter()
                else:
                    ticket._refuse(ErrorCode.DENIED, decision.reason)
        except BaseException:
            ticket.cancel()
            raise
        return ticket

    def resume(self, ticket: Ticket, decision: Decision, approved: bool | None) -> Ticket:
        if not ticket.result:
            if decision.kind == "ask":
                ticket.approval = _ANSWERS[approved]
                decision = _answered(decision, ticket.approval)
            ticket.decision = decision = _discreet(decision, ticket.call)
            if decision.kind == "deny":
                ticket._refuse(ErrorCode.DENIED, decision.reason)
        return ticket

    def _judge(self, call: Call) -> Decision:
        listeners = self._plugins.listeners["tools_pre_execute"]
        if self.closed:  # looked at second: closing unloads the plugins, and must not open the gate
            return _CLOSED
        winner, level = None, None
        for function, ctx in listeners:
            try:
                answer = function(ctx, call)
                if answer is None:
                    continue
                if not isinstance(answer, Decision):
                    raise TypeError(f"expected a Decision or None, got {type(answer).__name__}")
            except Exception as error:
                answer = _failure(ctx, "tools_pre_execute", call, error)
            if not (answer.by and answer.reason):
                reason = answer.reason or f"{ctx.name} says {answer.kind}"
                answer = replace(answer, by=answer.by or ctx.name, reason=reason)
            if answer.level and (level is None or answer.level > level):
                level = answer.level
            if winner is None or STRICTNESS[answer.kind] > STRICTNESS[winner.kind]:
                winner = answer
        winner, level = winner or _UNOPPOSED, level or call.level
        return winner if winner.level == level else replace(winner, level=level)

    async def _approve(
        self, ticket: Ticket, ask: Decision, approver: Approver | None, invoke: Invoke
    ) -> Decision:
        call = ticket.call  # the same words in another folder are another call
        key = hashlib.sha256(json.dumps([call.tool, call.args, call.cwd], sort_keys=True).encode()).digest()
        outcome, detail = Approval.UNAVAILABLE, ""
        if key in self._always:
            outcome = Approval.ALLOWED_ALWAYS
        elif approver:
            try:
                answer = await invoke(
                    approver, (ApprovalRequest(call, ask, lambda: ticket.result is None),), {}
                )
                outcome = _ANSWERS[answer] if isinstance(answer, bool) else Approval(answer)
            except Exception as error:
                detail = f" (the approver failed: {describe(error)})"
                self._ctx.log_failure("the approver failed", error, call)
        if outcome is Approval.ALLOWED_ALWAYS:
            self._always.add(key)
        ticket.approval = outcome
        return _answered(ask, outcome, detail)

    def _dispatch(self, call: Call, decision: Decision) -> Decision:
        for function, ctx in self._plugins.listeners["tools_dispatch"]:
            try:
                answer = function(ctx, call, decision)
            except Exception as error:
                answer = _failure(ctx, "tools_dispatch", call, error)
            if isinstance(answer, Decision) and answer.kind != "allow":
                reason = answer.reason or f"{ctx.name} stopped the call"
                denial = replace(
                    answer, kind="deny", reason=reason, level=decision.level, by=answer.by or ctx.name
                )
                return _discreet(denial, call)
        return decision

    def review(self, call: Call, result: Result) -> Result:
        """Let each plugin in turn replace or block what the tool gave."""
        for function, ctx in self._plugins.listeners["tools_post_execute"]:
            try:
                answer = function(ctx, call, result)
                if not isinstance(answer, Result | Decision | None):
                    raise TypeError(f"expected a Result, a Decision or None, got {type(answer).__name__}")
                if isinstance(answer, Result) and not isinstance(answer.error, CallError | None):
                    raise TypeError(f"a result's error is a CallError, not {type(answer.error).__name__}")
            except Exception as error:
                answer = _failure(ctx, "tools_post_execute", call, error)
            if isinstance(answer, Result):
                result = replace(result, value=answer.value, error=answer.error)
            elif answer and answer.kind != "allow":
                reason = _masked(answer.reason, call) or f"{ctx.name} blocked the result"
                return replace(result, value=None, error=CallError(ErrorCode.BLOCKED, reason))
        return result

    def report(self, ticket: Ticket, result: Result) -> None:
        """Tell every observer, even when one of them is interrupted."""
        interrupt = None
        for function, ctx in self._plugins.listeners["tools_result"]:
            try:
                function(ctx, ticket.call, result)
            except Exception as error:
                ctx.log_failure("tools_result failed", error, ticket.call)
            except BaseException as error:
                interrupt = error
        self.open.discard(ticket)
        if interrupt:
            raise interrupt


def _answered(ask: Decision, outcome: Approval, detail: str = "") -> Decision:
    allowed = outcome in (Approval.ALLOWED_ONCE, Approval.ALLOWED_ALWAYS)
    return replace(
        ask,
        kind="allow" if allowed else "deny",
        reason=f"{_OUTCOMES[outcome]}: {ask.reason}{detail}",
        by=ask.by if outcome is Approval.UNAVAILABLE else "person",
    )


def _masked(message: str, call: Call) -> str:
    if call._echoes is None:
        call._echoes = echoes_of(call.args)
    masked: str = without(message, call._echoes)
    return masked


def _discreet(decision: Decision, call: Call) -> Decision:
    """A reason is recorded and remembered, so it must not repeat a secret of the call."""
    reason = _masked(decision.reason, call)
    return decision if reason == decision.reason else replace(decision, reason=reason)


def _failure(ctx: Context, hook: str, call: Call, error: Exception) -> Decision:
    """Log a plugin's exception, and return the denial that it amounts to."""
    ctx.log_failure(f"{hook} failed", error, call)
    reason = f"{ctx.name} failed in {hook}: {describe(error)}"
    return _discreet(Decision("deny", reason, by=ctx.name, rule=hook), call)
