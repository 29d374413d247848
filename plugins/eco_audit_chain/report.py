"""The log as one HTML page."""

import base64
import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.resources import files
from itertools import islice
from typing import Any, NamedTuple

import jinja2

from eco_audit_chain import display, tally, verifier
from eco_audit_chain.filters import Filters
from eco_audit_chain.index import FACETS
from eco_audit_chain.reader import Reader
from eco_audit_chain.records import parse
from eco_audit_chain.store import Store
from eco_audit_chain.verifier import Progress
from eco_host import redact

DECISIONS = ("deny", "ask", "allow")

_MIN_BARS, _MAX_BARS = 24, 72
_STEPS = {1: "hour", 3: "3 hours", 6: "6 hours", 24: "day", 168: "week"}


class Bar(NamedTuple):
    start: int
    counts: Counter[str]


def render(
    store: Store, reader: Reader, given: Mapping[str, Any], limit: int, progress: Progress | None
) -> str:
    filters = Filters.of(given)
    verdict = verifier.verify(store, progress=progress)
    counts = tally.count(reader, store.view().segments, filters, FACETS, progress)
    step, bars = _timeline(counts)
    template, script = (
        (files(__package__) / "page" / name).read_text("utf-8") for name in ("report.html", "filter.js")
    )
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters.update(
        text=display.text,
        subject=display.subject,
        details=display.details,
        why=display.why,
        number="{:,}".format,
        utc=lambda seconds, length=19: datetime.fromtimestamp(seconds, UTC).isoformat(" ")[:length],
    )
    return pages.from_string(template).render(
        folder=str(store.folder),
        now=datetime.now().timestamp(),
        filters={name.rstrip("_"): redact(value) for name, value in given.items() if value},
        verdict=verdict,
        status=display.status(verdict),
        counts=counts,
        decisions=DECISIONS,
        step=_STEPS.get(step, f"{step // 168} weeks"),
        bars=bars,
        peak=max((bar.counts.total() for bar in bars), default=0),
        records=list(filter(None, map(parse, islice(reader.lines(filters, newest_first=True), limit)))),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _timeline(counts: tally.Tally) -> tuple[int, list[Bar]]:
    """The hours that one bar spans, and the bars, with the empty ones between."""
    hours = [hour for decision in DECISIONS for hour in counts.hours[decision]]
    if not hours:
        return 1, []
    least = (max(hours) - min(hours) + 1) / _MAX_BARS
    step = next((step for step in _STEPS if step >= least), 168 * math.ceil(least / 168))
    bars: dict[int, Counter[str]] = defaultdict(Counter)
    for decision in DECISIONS:
        for hour, count in counts.hours[decision].items():
            bars[hour // step][decision] += count
    end = max(bars) + 1
    return step, [Bar(i * step * 3600, bars[i]) for i in range(min(*bars, end - _MIN_BARS), end)]
