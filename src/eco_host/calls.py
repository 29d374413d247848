"""A call, and what became of it."""

import os
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypedDict

from eco_host.decisions import Decision, Level
from eco_host.values import clone


class Origin(TypedDict, total=False):
    """What a caller may say about a call: who makes it, its id, and the folder that the tool runs in."""

    who: str
    id: str | None
    cwd: str | None


class Call:
    """One tool call, as plugins see it. Nothing that a plugin does to it changes what runs."""

    __slots__ = ("_args", "_cwd", "_echoes", "_id", "_level", "_tool", "_who", "state")

    def __init__(
        self,
        tool: str,
        args: dict[str, Any],
        level: Level | None = None,
        who: str = "agent",
        id: str | None = None,
        cwd: str | None = None,
    ) -> None:
        self._tool, self._args, self._level, self._who, self._id = tool, args, level, who, id
        self._cwd = cwd and os.path.abspath(cwd)
        self._echoes: list[str] | None = None  # the arguments' secrets, once the pipeline has looked
        #: Notes that a plugin keeps from one stage of this call to the next, under its own name.
        self.state: dict[str, Any] = {}

    @property
    def tool(self) -> str:
        return self._tool

    @property
    def args(self) -> dict[str, Any]:
        """A fresh copy of the arguments."""
        args: dict[str, Any] = clone(self._args)
        return args

    @property
    def level(self) -> Level | None:
        """The level that the tool declares, if it does."""
        return self._level

    @property
    def who(self) -> str:
        return self._who

    @property
    def cwd(self) -> str | None:
        """The folder that the tool runs in, when the caller says so."""
        return self._cwd

    @property
    def id(self) -> str:
        if self._id is None:
            self._id = os.urandom(12).hex()
        return self._id

    def __repr__(self) -> str:
        return f"<Call {self._tool} {self.id}>"


class Approval(StrEnum):
    """How an ask was answered."""

    ALLOWED_ONCE = "allowed-once"
    ALLOWED_ALWAYS = "allowed-always"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    UNAVAILABLE = "unavailable"


class ErrorCode(StrEnum):
    """Why a call has no value. These strings are stable."""

    UNKNOWN_TOOL = "unknown_tool"
    INVALID_ARGUMENTS = "invalid_arguments"
    DENIED = "denied"
    TOOL_FAILED = "tool_failed"
    BLOCKED = "blocked"
    CANCELLED = "cancelled"
    NEEDS_ACALL = "needs_acall"
    HOST_CLOSED = "host_closed"


@dataclass(frozen=True, slots=True)
class CallError:
    code: ErrorCode
    message: str

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True, slots=True)
class Result:
    """What became of a call.

    `decision` is final, so allow or deny; it is None for a call that was refused before it was judged.
    `approval` is set when the call was asked about. `duration` is the tool's own time, in seconds.
    """

    value: Any = None
    error: CallError | None = None
    decision: Decision | None = None
    approval: Approval | None = None
    duration: float = 0.0

    @property
    def ok(self) -> bool:
        return self.error is None
