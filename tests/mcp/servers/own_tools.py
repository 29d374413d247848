"""A host app that serves its own tools, whose values are not all plain JSON."""

import datetime
import os
from dataclasses import dataclass

from eco_host import Host
from eco_host.adapters.mcp.server import serve


@dataclass
class Entry:
    day: datetime.date
    share: float


VALUES = {
    "dataclass": Entry(datetime.date(2026, 5, 1), float("nan")),
    "none": None,
    "file name": os.fsdecode(b"caf\xe9"),
    "file names": {os.fsdecode(b"caf\xe9"): [os.fsdecode(b"\xff")]},
}

with Host([]) as host:

    @host.tool
    async def give(kind: str):
        print("noise", flush=True)
        if kind not in VALUES:
            raise OSError(VALUES["file name"])
        return VALUES[kind]

    serve(host)
