"""What a policy says about a call."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

Kind = Literal["allow", "ask", "deny"]
Level = Literal["L1", "L2", "L3", "L4"]

STRICTNESS = {"allow": 0, "ask": 1, "deny": 2}
LEVELS = ("L1", "L2", "L3", "L4")


class Part(NamedTuple):
    """The verdict on one piece of a call, such as one command of a pipeline."""

    text: str
    kind: Kind
    reason: str


@dataclass(frozen=True, slots=True)
class Decision:
    """Allow, ask or deny, and why.

    `by` says who decided: `rule`, `level`, `grant`, `person`, `host`, or else the plugin's name.
    `rule` identifies the rule or safeguard, and is the same for each call that it catches.
    """

    kind: Kind
    reason: str = ""
    level: Level | None = None
    by: str = ""
    rule: str = ""
    parts: tuple[Part, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in STRICTNESS:
            raise ValueError(f"a decision is allow, ask or deny, not {self.kind!r}")
        if self.level is not None and self.level not in LEVELS:
            raise ValueError(f"a level is L1, L2, L3, L4 or None, not {self.level!r}")

    @classmethod
    def allow(cls, reason: str = "", level: Level | None = None) -> Self:
        return cls("allow", reason, level)

    @classmethod
    def ask(cls, reason: str = "", level: Level | None = None) -> Self:
        return cls("ask", reason, level)

    @classmethod
    def deny(cls, reason: str = "", level: Level | None = None) -> Self:
        return cls("deny", reason, level)
