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

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 604_800),
}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_AGE = re.compile(rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(_UNITS)})(?: ago)?")
_EPOCH = re.compile(r"\d{9,10}(\.\d+)?|\d{13}|0")  # not 12 or 14 digits, which is how 202506150930 looks
_YEAR_FIRST = re.compile(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_TIME = "an ISO date or time (local unless it has a zone), an age such as 2h, or epoch seconds"


def to_seconds(value: object, *, end: bool = False) -> float:
    """A time as epoch seconds. With `end`, a bare date or a whole second stands for its last moment."""
    text = str(value).strip()
    if (isinstance(value, int | float) and not isinstance(value, bool)) or _EPOCH.fullmatch(text):
        if 0 <= (number := float(text)) < LAST_TIME * 1000:
            return number if number < LAST_TIME else number / 1000  # milliseconds
    elif age := _AGE.fullmatch(text.lower()):
        if age[2] == "m" and "M" in text:
            raise _minutes_or_months(text)
        return time.time() - float(age[1]) * _UNITS[age[2]]
    else:
        iso = _as_iso(text)
        with suppress(ValueError, OverflowError):
            midnight = datetime.combine(date.fromisoformat(iso), datetime.min.time())
            return (midnight + timedelta(days=1, microseconds=-1) if end else midnight).timestamp()
        with suppress(ValueError, OverflowError):
            moment = datetime.fromisoformat(iso)
            whole_second = isinstance(value, str) and not re.search(r"[.,]", iso)
            return (moment.replace(microsecond=999_999) if end and whole_second else moment).timestamp()
    raise ValueError(
        f"{shorten(text, 60)!r} is not a time; write one as 2025-06-15, 2025-06-15T09:30, 2h or 90d"
    )


def cutoff(value: object) -> float:
    """The time before which records are removed. There `6m` is more likely meant as months."""
    try:
        if (age := _AGE.fullmatch(str(value).strip().lower())) and age[2] == "m":
            raise _minutes_or_months(age[0])
        return to_seconds(value)
    except ValueError as error:
        raise AuditError(str(error)) from None


def _minutes_or_months(text: str) -> ValueError:
    return ValueError(f"{text!r} could be minutes or months; write minutes as 6min, and months as 180d")


def _as_iso(text: str) -> str:
    """The spellings of a date that have one meaning. 01/02/2025 has two, and is left to be refused."""
    if (days := _DAYS_AGO.get(text.lower())) is not None:
        return str(date.today() - timedelta(days))
    text = _YEAR_FIRST.sub(lambda day: f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}", text.upper())
    return re.sub(r" ?(UTC|GMT)$", "Z", re.sub(r"(?<=[T ])(?=\d:)", "0", text))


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
