"""A call's two hooks as the two halves of the pipeline."""

import os
import shlex
import time
from collections import deque

from eco_host import (
    CallError,
    Decision,
    ErrorCode,
    Host,
    Kind,
    Result,
    printable,
    redact,
    shorten,
)
from eco_host.adapters.hooks.agents import Event, Json
from eco_host.adapters.hooks.open_calls import OpenCall, OpenCalls, digest_of, key_of
from eco_host.values import clone

MAX_REASON = 2000

_UNJUDGED = Decision("allow", "the agent ran it, with no clearance on record", by="agent")
_UNREPORTED = "the agent never reported an outcome"
_INTERRUPTED = "the call was interrupted"


class Relay:
    def __init__(self, calls: OpenCalls) -> None:
        self._calls = calls
        self._ended: deque[str] = deque(maxlen=256)

    def before(self, host: Host, event: Event, say_allow: bool) -> Json | None:
        """Judge a call. An allow is said only when wanted, since it skips the agent's own prompt."""
        answer = self._judge(host, event, say_allow)
        for call in self._calls.overdue():
            _give_up(host, call)
        return answer

    def _judge(self, host: Host, event: Event, say_allow: bool) -> Json | None:
        agent, id = event.agent, event.id or os.urandom(12).hex()
        # The pipeline ends an unanswered ask as a denial, so one that the agent will put stays out of it.
        if "ask" in agent.obeys and (decision := _check(host, event)).kind == "ask":
            verdict = {"decision": "ask", "level": decision.level, "reason": decision.reason}
            _note(host, event, id, "tool_ask", verdict | {"decided_by": decision.by, "rule": decision.rule})
            self._calls.add(event, id, decision)
            return _verdict(event, "ask", decision.reason)
        ticket = host.begin(event.tool, event.args, who=agent.name, id=id, cwd=event.cwd)
        if ticket.result is not None:
            advice = _how_to_grant(event) if ticket.approval else ""
            return _verdict(event, "deny", str(ticket.result.error), advice)
        assert ticket.decision is not None
        self._calls.add(event, id, ticket.decision, ticket)
        # "host" means that no policy is loaded, which is no ground to skip a prompt.
        if say_allow and "allow" in agent.obeys and ticket.decision.by != "host":
            return _verdict(event, "allow", ticket.decision.reason)
        return None

    def after(self, host: Host, event: Event) -> Json | None:
        """Record a call's outcome, once. There is an answer only if a plugin replaced or blocked it."""
        call = self._calls.find(key := key_of(event))
        if not call and event.id and key in self._ended:
            return None
        result = _conclude(host, event, call)
        self._ended.append(key)
        if call:
            self._calls.remove(call)
        reported = _outcome(event)
        same = result.error == reported.error and result.value == reported.value
        return None if same else event.agent.after[event.name](result)


def _check(host: Host, event: Event) -> Decision:
    return host.check(event.tool, event.args, who=event.agent.name, id=event.id or None, cwd=event.cwd)


def _verdict(event: Event, kind: Kind, reason: str, advice: str = "") -> Json:
    return event.agent.verdict(kind, printable(f"eco-host: {shorten(redact(reason), MAX_REASON)}{advice}"))


def _how_to_grant(event: Event) -> str:
    command = shlex.join(["eco-host", "grant", "add", event.tool])
    return (
        f". A hook cannot make {event.agent.title} ask. Tell the user, who can allow it once by running "
        f"`{command}` in their own terminal, or for good with a rule or l3Whitelist in eco-host's config."
    )


def _note(host: Host, event: Event, id: str, operation: str, fields: Json) -> None:
    if audit := host.ctx.get("ecoAudit"):
        about = {"when": round(time.time(), 3), "who": event.agent.name, "what": f"tool_call:{event.tool}"}
        audit.append({**about, **fields, "call_id": id, "args": event.args}, operation)


def _outcome(event: Event) -> Result:
    if event.interrupted:
        return Result(error=CallError(ErrorCode.CANCELLED, _INTERRUPTED))
    if event.error:
        return Result(error=CallError(ErrorCode.TOOL_FAILED, event.error))
    return Result(event.response)


def _conclude(host: Host, event: Event, call: OpenCall | None) -> Result:
    args = event.args
    if call and call.digest != digest_of(args):  # by another hook, or by the user at the agent's prompt
        _note(host, event, call.id, "tool_changed", {"reason": "it ran with these arguments instead"})
        args = call.args  # the decision was not about the new ones
    ticket = call.live_ticket if call else None
    if ticket is None:  # it is too late to judge it, and that it ran is the answer to any ask
        decision, id = (call.decision, call.id) if call else (_UNJUDGED, event.id or None)
        ticket = host.resume(event.tool, args, decision, True, who=event.agent.name, id=id, cwd=event.cwd)
    if event.duration is not None:
        ticket.duration = event.duration
    elif call:
        ticket.duration = max(time.time() - call.since, 0)  # the clock may have been set back
    if event.interrupted:
        return ticket.cancel(_INTERRUPTED)
    if event.error:
        return ticket.fail(event.error)
    return ticket.finish(*clone([event.response]))  # a plugin may edit it in place


def _give_up(host: Host, call: OpenCall) -> None:
    """An ask needs no further record: `tool_ask` is all that is known of it."""
    if call.live_ticket is not None:
        call.live_ticket.cancel(_UNREPORTED)
    elif call.decision.kind == "allow":
        ticket = host.resume(call.tool, call.args, call.decision, who=call.who, id=call.id)
        ticket.duration = time.time() - call.since
        ticket.cancel(_UNREPORTED)
