"""The calls that wait for their after-hook. Each has a small file, so that it outlives the resident host."""

import hashlib
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eco_host import Decision, Ticket, make_private_dir, redact, shorten
from eco_host.adapters.hooks.agents import Event

VERSION = 1
MAX_CALLS = 500
#: A prompt may well stay open over a weekend.
MAX_SECONDS = 7 * 24 * 3600
#: Of the arguments that tickets keep in memory.
MAX_BYTES = 64 * 2**20

_MAX_KEPT = 4000


@dataclass(eq=False)
class OpenCall:
    """A call that was allowed, or asked about. Its text is masked, and its long arguments left out."""

    file: Path
    id: str
    who: str
    tool: str
    args: dict[str, Any]
    #: Of the whole arguments.
    digest: str
    decision: Decision
    since: float
    ticket: Ticket | None = None
    size: int = 0

    @property
    def live_ticket(self) -> Ticket | None:
        """Its ticket, unless that has ended with its host."""
        return self.ticket if self.ticket is not None and self.ticket.result is None else None


def key_of(event: Event) -> str:
    """What a call's two hooks share: its id or, where there is none, the call itself."""
    return digest_of([event.agent.name, event.session, event.tool, event.id or event.args])


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


class OpenCalls:
    def __init__(self, folder: Path) -> None:
        self._folder = make_private_dir(folder)
        self._calls: list[OpenCall] = []  # oldest first
        for file in sorted(folder.iterdir()):
            try:
                data = json.loads(file.read_bytes())
                if data.pop("version") != VERSION:
                    raise ValueError
                self._calls.append(OpenCall(file, **data | {"decision": Decision(*data["decision"])}))
            except (ValueError, KeyError, TypeError):  # torn by a crash, or another release's
                file.unlink()

    def __len__(self) -> int:
        return len(self._calls)

    def add(self, event: Event, id: str, decision: Decision, ticket: Ticket | None = None) -> None:
        sizes = {
            name: len(value if isinstance(value, str) else str(value)) for name, value in event.args.items()
        }
        short = {name: value for name, value in event.args.items() if sizes[name] <= _MAX_KEPT}
        reason, rule = (shorten(redact(text), _MAX_KEPT) for text in (decision.reason, decision.rule))
        brief = (decision.kind, reason, decision.level, decision.by, rule)
        data = redact({"id": id, "who": event.agent.name, "tool": event.tool, "args": short})
        data |= {"digest": digest_of(event.args), "since": time.time()}
        file = self._folder / f"{time.time_ns()}-{key_of(event)}"
        file.write_text(json.dumps({"version": VERSION, **data, "decision": brief}))
        size = 0 if ticket is None else sum(sizes.values())
        self._calls.append(OpenCall(file, **data, decision=Decision(*brief), ticket=ticket, size=size))

    def find(self, key: str) -> OpenCall | None:
        """The newest call under this key. An older twin was most likely refused, and then tried again."""
        return next((call for call in reversed(self._calls) if call.file.name.endswith(key)), None)

    def remove(self, call: OpenCall) -> None:
        self._calls.remove(call)
        call.file.unlink(missing_ok=True)

    def overdue(self) -> Iterator[OpenCall]:
        """The calls to give up on, oldest first. Each is removed once the caller has dealt with it."""
        while (calls := self._calls) and (
            len(calls) > MAX_CALLS
            or time.time() - calls[0].since > MAX_SECONDS
            or sum(call.size for call in calls) > MAX_BYTES
        ):
            yield calls[0]
            self.remove(calls[0])
