"""Asking a person about a call."""

import json
import select
import sys
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from eco_host.calls import Approval, Call
from eco_host.decisions import Decision
from eco_host.text import printable


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """A call, and the decision that asks about it."""

    call: Call
    decision: Decision
    #: False once the call has been given up, and the answer no longer matters.
    is_open: Callable[[], bool] = field(default=lambda: True, repr=False, compare=False)

    def __str__(self) -> str:
        """The whole call and why it is asked about, with control characters made visible."""
        level = f" ({self.decision.level})" if self.decision.level else ""
        lines = [f"Allow {self.call.tool}{level}?"]
        lines += [
            f"  {key} = {json.dumps(value, ensure_ascii=False)}" for key, value in self.call.args.items()
        ]
        lines += [f"In: {self.call.cwd}"] if self.call.cwd else []
        asked = [f"{part.text}: {part.reason}" for part in self.decision.parts if part.kind == "ask"]
        lines += [f"Why: {reason}" for reason in (asked if len(asked) > 1 else [self.decision.reason])]
        return "\n".join(map(printable, lines))


#: Answers True (allowed once), False (rejected) or an `Approval`. It may be async.
Approver = Callable[[ApprovalRequest], bool | Approval | Awaitable[bool | Approval]]

_ANSWERS = {
    "y": Approval.ALLOWED_ONCE,
    "yes": Approval.ALLOWED_ONCE,
    "a": Approval.ALLOWED_ALWAYS,
    "always": Approval.ALLOWED_ALWAYS,
}
_TERMINAL = threading.Lock()  # a process has one terminal, however many hosts it has


def terminal_approver(request: ApprovalRequest) -> Approval:
    """Ask on the terminal. With no terminal the answer is "unavailable", at once."""
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        return Approval.UNAVAILABLE
    with _TERMINAL:
        if not request.is_open():
            return Approval.CANCELLED
        print(f"{request}\n[y]es, [a]lways for this same call, [N]o: ", end="", file=sys.stderr, flush=True)
        # Under `acall` this is a worker thread, which must not hold the terminal for a call that has gone.
        while not select.select([sys.stdin], [], [], 0.1)[0]:
            if not request.is_open():
                print("(withdrawn)", file=sys.stderr)
                return Approval.CANCELLED
        line = sys.stdin.readline()
    return _ANSWERS.get(line.strip().lower(), Approval.REJECTED) if line else Approval.CANCELLED
