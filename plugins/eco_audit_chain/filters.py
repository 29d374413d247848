"""Which records a reader wants."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from eco_audit_chain.records import LAST_TIME, AuditError
from eco_host import ConfigError, Section, shorten

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])")
_EPOCH = re.compile(r"\d{9,14}(\.\d+)?|0")
_TIME = "an ISO date or time (local unless it has a zone), an age such as 2h, or epoch seconds"


def to_seconds(value: object, *, end: bool = False) -> float:
    """A time as epoch seconds. With `end`, a bare date stands for its last moment."""
    text = str(value).strip()
    if (isinstance(value, int | float) and not isinstance(value, bool)) or _EPOCH.fullmatch(text):
        if 0 <= (number := float(text)) < LAST_TIME * 1000:
            return number if number < LAST_TIME else number / 1000  # milliseconds
    elif age := _AGE.fullmatch(text.lower()):
        return time.time() - float(age[1]) * _UNITS[age[2]]
    else:
        with suppress(ValueError, OverflowError):
            midnight = datetime.combine(date.fromisoformat(text), datetime.min.time())
            return (midnight + timedelta(days=1, microseconds=-1) if end else midnight).timestamp()
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(text.upper()).timestamp()
    raise ValueError(f"{shorten(text, 60)!r} is not a time; write one as 2025-06-15, 2025-06-15T09:30 or 2h")


class Filters(Section):
    """Each filter that is given must hold. Text is compared in any letter case."""

    model_config = ConfigDict(str_max_length=4096)

    operation: str | None = Field(None, description="Such as tool_call, tool_start or policy_reload.")
    decision: str | None = Field(None, description="allow, ask or deny.")
    level: str | None = Field(None, description="L1, L2, L3 or L4.")
    who: str | None = Field(None, description="Who made the call.")
    tool: str | None = Field(None, description="A tool's name, in which * matches anything.")
    keyword: str | None = Field(None, description="Text in any value, such as an argument or a reason.")
    from_: Annotated[float | None, BeforeValidator(to_seconds)] = Field(
        None, description=f"The earliest time: {_TIME}."
    )
    to: Annotated[float | None, BeforeValidator(lambda value: to_seconds(value, end=True))] = Field(
        None, description="The latest time, written the same way. A date includes its whole day."
    )

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Validate what a caller gave, where None and empty text mean no filter."""
        try:
            return cls.read({k: v for k, v in given.items() if v not in (None, "")}, lambda place: "")
        except ConfigError as error:
            raise AuditError(f"bad filter: {error}".replace("from_", "from")) from None

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.from_ is not None and self.to is not None and self.from_ > self.to:
            raise ValueError("`from` is later than `to`")
        return self
