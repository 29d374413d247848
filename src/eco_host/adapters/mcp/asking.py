"""An ask as an elicitation, and the calls that wait for the client to send them again."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from eco_host import Approval, ApprovalRequest
from eco_host.adapters.mcp.jsonrpc import Json, member

MAX_PAUSED = 1000
MAX_PAUSE_SECONDS = 3600

#: Our question's key in `inputRequests`, and the start of each nonce.
KEY = "eco-host-approval"

_ACTIONS = {"accept": Approval.ALLOWED_ONCE, "decline": Approval.REJECTED, "cancel": Approval.CANCELLED}

T = TypeVar("T")


def can_ask(capabilities: object) -> bool:
    """Whether a client shows forms. One that names no mode does."""
    modes = member(capabilities, "elicitation")
    return isinstance(modes, dict) and (modes.get("form") is not None or modes.get("url") is None)


def question(request: ApprovalRequest) -> Json:
    """The form has no fields: to accept it is to allow the call, once."""
    form = {"type": "object", "properties": {}}
    params = {"mode": "form", "message": str(request), "requestedSchema": form}
    return {"method": "elicitation/create", "params": params}


def input_required(request: ApprovalRequest, nonce: str) -> Json:
    """The question as a result, which is how 2026-07-28 asks."""
    return {"resultType": "input_required", "inputRequests": {KEY: question(request)}, "requestState": nonce}


def approval(answer: object) -> Approval:
    """What the result of an elicitation amounts to. Anything unexpected is no answer."""
    return _ACTIONS.get(str(member(answer, "action")), Approval.UNAVAILABLE)


def is_nonce(state: object) -> bool:
    return isinstance(state, str) and state.startswith(KEY)


class _Pause(NamedTuple, Generic[T]):
    call: T
    digest: bytes
    expires: float


class Paused(Generic[T]):
    """Calls that were answered with `input_required`. The client holds only a nonce for each.

    `give_up` gets each one that will not go on.
    """

    def __init__(self, give_up: Callable[[T], object]) -> None:
        self._give_up = give_up
        self._pauses: dict[str, _Pause[T]] = {}

    def add(self, call: T, tool: str, args: object) -> str:
        nonce = f"{KEY}-{secrets.token_urlsafe(24)}"
        self._pauses[nonce] = _Pause(call, _digest(tool, args), time.monotonic() + MAX_PAUSE_SECONDS)
        self._trim(MAX_PAUSED)
        return nonce

    def take(self, nonce: object, tool: str, args: object) -> T | None:
        """The call that `nonce` stands for, if this is exactly that call. Either way the nonce is spent."""
        self._trim(MAX_PAUSED)
        if not isinstance(nonce, str) or (pause := self._pauses.pop(nonce, None)) is None:
            return None
        if pause.digest == _digest(tool, args):
            return pause.call
        self._give_up(pause.call)
        return None

    def clear(self) -> None:
        self._trim(0)

    def _trim(self, room: int) -> None:
        while self._pauses:
            nonce, oldest = next(iter(self._pauses.items()))
            if len(self._pauses) <= room and time.monotonic() < oldest.expires:
                return
            self._give_up(self._pauses.pop(nonce).call)


def _digest(tool: str, args: object) -> bytes:
    """Of the JSON text, because to Python 1, 1.0 and True are equal."""
    return hashlib.sha256(json.dumps([tool, {} if args is None else args], sort_keys=True).encode()).digest()
