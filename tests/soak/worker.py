"""Eight threads of mixed calls. Each result is acknowledged in the file `acks`, after it has returned."""

import itertools
import json
import os
import random
import resource
import sys
import threading
import time

from eco_host import Host

name = sys.argv[1]
acks = os.open("acks", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
host = Host(config="eco.yaml", approver=lambda request: request.call.args["command"].startswith("make"))


def note(**fields):
    os.write(acks, b"\n" + json.dumps(fields).encode() + b"\n")


@host.tool
def shell(command: str) -> str:
    """Runs nothing."""
    if not command.startswith(("ls", "make")):
        note(forbidden=command)
    return command


@host.tool
def get_number(n: int) -> int:
    return 100 // (n % 10)


def work(thread):
    rng = random.Random(f"{name}-{thread}")
    for n in itertools.count():
        if os.path.exists("stop"):
            return
        id = f"{name}-{thread}-{n}"
        tool, args = rng.choice(
            [
                *[("get_number", {"n": n})] * 8,
                *[("shell", {"command": f"{start} {n}"}) for start in ("ls", "make", "sudo rm -fr", "curl")]
                * 2,
                ("eco_memory_add", {"content": f"note {id}"}),
                ("eco_memory_search", {"query": f"note {rng.random()}" if n % 2 else id}),
                ("eco_policy_reload", {}),
                ("no_such_tool", {}),
            ]
        )
        result = host.call(tool, args, id=id)
        stored = result.value["node"]["id"] if tool == "eco_memory_add" and result.ok else None
        note(id=id, tool=tool, error=result.error and result.error.code, memory=stored)


threads = [threading.Thread(target=work, args=[i]) for i in range(8)]
for each in threads:
    each.start()
while any(each.is_alive() for each in threads):
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    note(worker=name, megabytes=peak, files=len(os.listdir("/dev/fd")))
    time.sleep(0.1)
host.close()
