"""The host's own cost: beside a bare pluggy hook, a bare sync, and the imports that a CLI like it needs."""

import asyncio
import os
import subprocess
import sys
import tempfile
from itertools import count
from pathlib import Path

import pluggy
from table import Row, show, side_by_side

from eco_host import Host, redact

IMPORTS = "import pluggy, pydantic_settings, structlog, click"


def repeated(job, times):
    def run():
        for _ in range(times):
            job()

    return run


def bare_hook():
    """One hook with one implementation, which takes as many arguments as ours."""

    class Hooks:
        @pluggy.HookspecMarker("bench")
        @pluggy.HookimplMarker("bench")
        def judge(self, ctx, call):
            return None

    manager = pluggy.PluginManager("bench")
    manager.add_hookspecs(Hooks)
    manager.register(Hooks())
    return lambda: manager.hook.judge(ctx=None, call=None)


def with_tools(host):
    async def get_later(key: str) -> str:
        return key

    def get_value(key: str) -> str:
        return key

    host.tool(get_later)
    host.tool(get_value)
    return host


def empty_host(home):
    host, times, args = with_tools(Host([], {}, home=home)), 5000, {"key": "a"}

    def awaited(tool):
        async def run():
            for _ in range(times):
                await host.acall(tool, args)

        return lambda: asyncio.run(run())

    jobs = [repeated(bare_hook(), times), repeated(lambda: host.call("get_value", args), times)]
    hook, *ours = (t / times * 1e6 for t in side_by_side(*jobs, awaited("get_later"), awaited("get_value")))
    works = [("call", 10), ("acall, async tool", None), ("acall, sync tool in a thread", None)]
    for (work, target), taken in zip(works, ours, strict=True):
        yield Row(f"host: empty, {work}", taken, "µs", "a pluggy hook", hook, "within", target)


def all_plugins(home):
    numbers, times = count(), 200
    with with_tools(Host(config={}, home=home)) as host, open(home / "bare", "ab", buffering=0) as file:

        def bare():
            file.write(b"x" * 500)
            os.fdatasync(file.fileno())

        works = {
            "an allowed L1 call": (lambda: host.call("get_value", {"key": f"k{next(numbers)}"}), 2),
            "the same with 100 kB": (
                lambda: host.call("get_value", {"key": f"k{next(numbers)} " * 14_000}),
                None,
            ),
            "a denied call": (lambda: host.call("eco_memory_delete", {"id": f"n{next(numbers)}"}), None),
        }
        for work, (job, target) in works.items():
            ours, theirs = (
                t / times * 1e6 for t in side_by_side(repeated(job, times), repeated(bare, times))
            )
            yield Row(
                f"host: three plugins, {work}", ours, "µs", "write and fdatasync", theirs, "within", target
            )


def redaction():
    text = "".join(path.read_text("utf-8") for path in Path(os.__file__).parent.glob("[a-s]*.py"))[: 10**6]
    [taken] = side_by_side(lambda: redact(text))
    yield Row("host: redact 1 MB of source code", taken * 1e3, "ms")


def command_line(home):
    env = {name: value for name, value in os.environ.items() if not name.startswith("ECO_")}
    env |= {"ECO_HOME": str(home)}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

    def process(*command):
        return lambda: subprocess.run(command, env=env, cwd=home, check=True, stdout=subprocess.DEVNULL)

    program = str(Path(sys.executable).with_name("eco-host"))
    works = {"--help": 1.5, "check shell command=ls": 1.5, "run shell command=ls": None, "policy lint": None}
    jobs = [process(program, *work.split()) for work in works]
    theirs, *ours = side_by_side(process(sys.executable, "-c", IMPORTS), *jobs, rounds=15)
    for (work, target), taken in zip(works.items(), ours, strict=True):
        yield Row(f"eco-host {work}", taken * 1e3, "ms", "four imports", theirs * 1e3, "within", target)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        show([*empty_host(Path(name)), *all_plugins(Path(name)), *redaction(), *command_line(Path(name))])
