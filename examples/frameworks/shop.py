"""What the three examples share: two tools, the calls that the fake model makes, and a host."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from eco_host import Host

CALLS = {
    "call-1": ("get_weather", {"city": "Oslo"}),
    "call-2": ("submit_order", {"item": "gold"}),
    "call-3": ("submit_order", {"item": "tea"}),
}


def get_weather(city: str) -> str:
    """Tell the weather in a city."""
    return f"sunny in {city}"


def submit_order(item: str) -> str:
    """Order an item."""
    return f"ordered {item}"


@contextmanager
def scratch_host() -> Iterator[Host]:
    """A host with its state in a temporary folder. It prints its audit chain at the end."""
    with TemporaryDirectory() as home, Host(config=Path(__file__).with_name("eco.yaml"), home=home) as host:
        yield host
        print("\nThe audit chain:")
        for record in sorted(
            host.ctx.get("ecoAudit").query(operation="tool_call"), key=lambda r: r["call_id"]
        ):
            print(
                " ", record["call_id"], record["decision"], "by", record["decided_by"], "->", record["result"]
            )
