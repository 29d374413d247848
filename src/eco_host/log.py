"""Structured, redacted logs on the standard logger `eco_host`; nothing global is configured."""

import logging
from typing import TYPE_CHECKING, Any

from eco_host.redaction import redact

if TYPE_CHECKING:
    from structlog.stdlib import BoundLogger


def get_logger(plugin: str) -> "BoundLogger":
    import structlog  # 150 ms, which a run that logs nothing should not pay

    def mask(_logger: object, _method: str, event: Any) -> Any:
        return redact(event)

    processors: list[Any] = [
        structlog.stdlib.filter_by_level,
        structlog.stdlib.PositionalArgumentsFormatter(),
        structlog.processors.format_exc_info,
        mask,
        structlog.processors.KeyValueRenderer(key_order=["event", "plugin"]),
    ]
    return structlog.stdlib.BoundLogger(logging.getLogger("eco_host"), processors, {"plugin": plugin})
