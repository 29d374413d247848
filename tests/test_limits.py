"""Stated limits, just below and just above, each in a process whose memory and CPU time are capped.

A probe takes a size. It returns None when that size was handled in full, and otherwise what became of it.
A limit on time is met by moving the clock. Run as a script, this tries the probe that is named.
"""

import json
import logging
import os
import re
import resource
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import reduce
from pathlib import Path

import eco_hook
from eco_host import Document, EcoError, Host

KIB, MIB, GIB, HOUR = 2**10, 2**20, 2**30, 3600
LIMITS = {}


def limit(below, above, message, memory=GIB):
    def register(probe):
        LIMITS[probe.__name__] = probe, below, above, message, memory
        return probe

    return register


def pytest_generate_tests(metafunc):
    metafunc.parametrize("name", LIMITS)  # the decorator would make each process import pytest


def test_a_limit_holds_on_both_sides(tmp_path, name):
    done = subprocess.run([sys.executable, __file__, name], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    within, past = map(json.loads, done.stdout.splitlines())
    assert within is None
    assert re.search(LIMITS[name][3], str(past))


def main(name):
    probe, below, above, _, memory = LIMITS[name]
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    top = Path.cwd()
    for size in (below, above):
        (folder := top / str(size) / "workspace").mkdir(parents=True)
        os.chdir(folder)
        os.environ.update(ECO_HOME=str(folder.with_name("home")), ECO_AUDIT_DURABILITY="process")
        try:
            outcome = probe(size)
        except EcoError as error:
            outcome = error
        finally:
            with suppress(ConnectionError):
                eco_hook.exchange(eco_hook.folder(), "stop")
            for file in folder.glob("big*"):
                file.unlink()
        print(json.dumps(outcome, default=str))


def nested(levels):
    return reduce(lambda value, _: [value], range(levels), 0)


def unless(condition, otherwise):
    return None if condition else otherwise


def pass_time(seconds):
    for name, step in {"time": seconds, "monotonic": seconds, "time_ns": seconds * 10**9}.items():
        clock = getattr(time, name)
        setattr(time, name, lambda clock=clock, step=step: clock() + step)


def service(name, **config):
    return Host(config=config).ctx.get(name)


def cli(*args, input=b""):
    """The JSON lines that it printed, or its error."""
    done = subprocess.run([sys.executable, "-m", "eco_host", *args], input=input, capture_output=True)
    if done.returncode == 2:
        raise EcoError(done.stderr.decode())
    assert not done.stderr, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


# Calls


def call(value):
    with Host() as host:
        host.tool(lambda x: x, name="get_x")
        result = host.call("get_x", {"x": value})
        assert host.ctx.get("ecoAudit").verify()["ok"]
        return result.error


@limit(16 * MIB - 64, 16 * MIB + 64, "over 16 MiB")
def argument_size(n):
    return call("a b " * (n // 4))


@limit(64, 65, "over 64 levels")
def argument_depth(n):
    return call(nested(n - 1))


@limit(12, 60, "over 16 MiB")
def shared_references(n):
    return call(reduce(lambda x, _: [x, x], range(n), "abc"))


@limit(14_000, 14_001, "over 14,000 bits")
def integer_size(n):
    return call(2**n - 1)


@limit(1024, 1025, "1 to 1,024")
def tool_name(n):
    return Host().begin("get_".ljust(n, "x")).finish().error


@limit(100 * MIB, 100 * MIB + 1, "over 100 MiB")
def call_file_line(n):
    cli("check", "--json", "--file", "-", input=b'{"tool": "get_x"}'.ljust(n) + b"\n")


@limit(64 * KIB, 64 * KIB + 1, "1 more bytes cut")
def shell_output(n):
    Path("text").write_text("x" * n)
    [line] = cli("run", "--json", "shell", "command=cat text")
    return unless(line["value"]["stdout"] == "x" * n, line["value"]["stdout"][-30:])


@limit(3600, 3601, "3600")
def shell_timeout(n):
    return cli("run", "--json", "shell", "command=pwd", f"timeout={n}")[0]["error"]


@limit(16 * MIB, 16 * MIB + 1, "over 16 MiB")
def read_file_size(n):
    Path("big").write_text("x" * n)
    [line] = cli("run", "--json", "read_file", "path=big")
    return unless(line["value"] == "x" * n, line["error"])


# Configuration


def config(text):
    Path("big.yaml").write_text("eco-permission-gate:\n" + text)
    Host(config="big.yaml").close()


def example(args):
    match = f"{{match: [{{tool: t, args: {args}}}]}}"
    return config(f"  rules: [{{match: {{tools: t}}, action: deny, examples: {match}}}]")


@limit(16 * MIB, 16 * MIB + 1, "over 16 MiB")
def config_size(n):
    return config("#" * (n - len("eco-permission-gate:\n")))


@limit(64, 65, "over 64 levels")
def config_depth(n):
    return example(f"{{x: {nested(n - 8)}}}")


@limit(64, 65, "over 64 levels")
def config_depth_by_aliases(n):
    return example(f"{{a: &a {nested(30)}, b: {str(nested(n - 38)).replace('0', '*a')}}}")


@limit(5, 12, "aliases")
def config_aliases(n):
    rows = [f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 10)}]" for i in range(n)]
    return example(f"{{a0: &a0 x, {', '.join(rows)}}}")


@limit(1_000_000, 1_000_001, "over 1,000,000 values")
def config_values(n):
    Document.parse(f"[&a {'x' * 64 * 998}, {'*a, ' * 999}{'1,' * (n - 999_001)}]", "text")


@limit(16 * MIB, 16 * MIB + 1, "over 16 MiB")
def permission_md_size(n):
    Path("big.md").write_text("```yaml\nrules: []\n```\n".ljust(n, "x"))
    return config("  policyFile: big.md")


# Shell commands, which are only judged


def shell(text):
    decision = Host().check("shell", {"command": text})
    return unless(decision.kind == "allow", decision.reason)


@limit(MIB, MIB + 1, "over 1 MiB")
def command_size(n):
    return shell("echo " + "x" * (n - 5))


@limit(50_000, 50_001, "over 50,000 words")
def command_words(n):
    return shell("cat" + " a" * (n - 1))


@limit(500, 501, "over 500 variables")
def command_variables(n):
    return shell("&&".join(f"v{i}=1" for i in range(n)))


@limit(256, 257, "over 256 stages")
def command_pipeline(n):
    return shell("ls|" * (n - 1) + "ls")


@limit(40, 41, "over 40 levels")
def command_nesting(n):
    return shell("{ " * (n - 1) + "ls; " + "}; " * (n - 1))


@limit(20_000, 20_001, "over 20,000 steps")
def command_steps(n):
    return shell("pwd\n" * (n - 1))


# The audit chain


def recorded(entry):
    audit = service("ecoAudit")
    audit.append(entry)
    [line] = audit.export()
    assert len(line.encode()) < 64 * KIB and audit.verify()["ok"]
    return unless(json.loads(line).items() >= entry.items(), line)


def audit_tool(name, entries, **args):
    host = Host(config={"eco-audit-chain": {"autoRecord": False}})
    for entry in entries:
        host.ctx.get("ecoAudit").append(entry)
    return host.call(name, args).value


@limit(4 * KIB, 4 * KIB + 1, "cut from 4095 characters")
def audit_text(n):
    return recorded({"text": "x" * (n - 2)})


@limit(32 * KIB, 32 * KIB + 1, "cut from")
def audit_entry(n):
    return recorded({"x": ["x" * 997] * 32 + ["x" * (n - 32_010)]})


@limit(64, 65, '"n":"')
def audit_integer(n):
    return recorded({"n": 2**n - 1})


@limit(KIB, KIB + 1, "cut from")
def audit_result(n):
    result = service("ecoAudit").record_tool_call("t", result="x" * (n - 2))["result"]
    return unless(result == "x" * (n - 2), result)


@limit(500, 501, "^500$")
def audit_page(n):
    found = len(audit_tool("eco_audit_query", [{}] * 501, limit=n))
    return unless(found == n, found)


@limit(60, 61, "next_offset.: 60")
def audit_query_size(n):
    found = audit_tool("eco_audit_query", [{"x": "x" * 4090}] * n, limit=n)
    return unless("truncated" not in found[-1], found[-1])


@limit(60, 61, "^60$")
def audit_export_size(n):
    return audit_tool("eco_audit_export", [{"x": "x" * 4090}] * n, limit=n)["next_offset"]


@limit(50, 51, "by_tool")
def audit_summary_keys(n):
    return audit_tool("eco_audit_summary", [{"what": f"tool_call:t{i}"} for i in range(n)]).get("truncated")


@limit(168, 169, "by_hour")
def audit_summary_hours(n):
    entries = (pass_time(HOUR) or {} for _ in range(n))
    return audit_tool("eco_audit_summary", entries).get("truncated")


@limit(20, 21, "further problems are not listed")
def audit_problems(n):
    audit = service("ecoAudit")
    for i in range(2 * n):
        audit.append({"note": "sound" if i % 2 else "doomed"})
    [segment] = audit.folder.glob("*.jsonl")
    segment.write_text(segment.read_text().replace("doomed", "forged"))
    last = audit.verify()["problems"][n - 1]
    return unless("not listed" not in last, last)


def segments(entry, count):
    audit = service("ecoAudit")
    for _ in range(count):
        audit.append(entry)
    assert audit.verify()["ok"]
    return unless((found := audit.stats()["segments"]) == 1, found)


@limit(10_000, 10_001, "^2$")
def audit_segment_records(n):
    return segments({}, n)


@limit(32 * MIB - 64 * KIB, 32 * MIB + 64 * KIB, "^2$")
def audit_segment_size(n):
    return segments({"x": ["x" * 3997] * 8}, n // 32_230)


# Memory


@limit(MIB, MIB + 1, "1 MiB")
def memory_size(n):
    service("ecoMemory").add(("word " * n)[:n])


@limit(256, 257, "limit of 256")
def memory_tags(n):
    service("ecoMemory").add("text", tags=[f"{i}".ljust(1024, "字") for i in range(n)])


@limit(1024, 1025, "1,024 characters")
def memory_tag_size(n):
    memory = service("ecoMemory")
    assert memory.add("text", tags=["字" * n]) == memory.search("text", tags=["字" * n])[0].node


def imported(text):
    Path("big.json").write_text(text)
    service("ecoMemory").import_file("big.json")


@limit(1024, 1025, "1,024 characters")
def memory_id_size(n):
    return imported(json.dumps({"nodes": [{"id": "x" * n, "content": "text"}]}))


@limit(GIB, GIB + 1, "over 1 GiB", memory=3 * GIB)
def memory_import_size(n):
    os.mkfifo("big.json")  # it has no size to look at, and spares the disk

    def write():
        with suppress(BrokenPipeError), open("big.json", "wb", 0) as pipe:
            pipe.writelines([b'{"nodes": []}'.ljust(MIB + n % MIB), *[b" " * MIB] * (n // MIB - 1)])

    threading.Thread(target=write).start()
    service("ecoMemory").import_file("big.json")


def synced(text):
    Path("big.md").write_text(text)
    memory = service("ecoMemory", **{"eco-memory-tree": {"obsidianVault": "."}})
    report, again = memory.sync(), memory.sync()
    return unless(report["imported"] and not (report["skipped"] or again["skipped"]), again["skipped"])


@limit(MIB, MIB + 1, "1 MiB")
def note_body(n):
    return synced(("a\n" * n)[: n - 1].replace("\n", "\r\n") + "a")


@limit(MIB - 100, MIB + 1, "front matter is over 1 MiB")
def note_front_matter(n):
    return synced(f"---\n{'mine: '.ljust(n - 1, 'x')}\n---\ntext")


@limit(50, 51, "^x{50}.md$")
def note_name(n):
    memory = service("ecoMemory", **{"eco-memory-tree": {"obsidianVault": "."}})
    memory.add("x" * n)
    [name] = memory.sync()["exported"]
    return unless(name == "x" * n + ".md", name)


@limit(10_000, 10_001, "not found")
def query_size(n):
    memory = service("ecoMemory")
    memory.add("zebra")
    return unless(memory.search("zebra".rjust(n)), "not found")


@limit(64, 65, "alike")
def query_word(n):
    memory = service("ecoMemory")
    memory.add("1".rjust(n, "0"))
    return unless(not memory.search("2".rjust(n, "0")), "taken as alike")


@limit(1000, 1001, "1000")
def search_results(n):
    imported(json.dumps({"nodes": [{"id": str(i), "content": "text"} for i in range(n)]}))
    result = Host().call("eco_memory_search", {"query": "text", "limit": n})
    return unless(result.ok and len(result.value) == n, result.error)


def embedded(texts, seconds=0):
    """A memory whose embedding function takes `seconds`, and the batches that it was given."""
    memory, batches = service("ecoMemory"), []
    for text in texts:
        memory.add(text)
    memory.set_embedding_fn(
        lambda some: (batches.append(some), pass_time(seconds), [[1]] * len(some))[2], "m"
    )
    return memory.search("query"), batches[1:]


@limit(8000, 8001, "^8000$")
def embedded_text(n):
    _, [[text]] = embedded(["x" * n])
    return unless(len(text) == n, len(text))


@limit(32, 33, r"\[32, 1\]")
def embedding_batch(n):
    _, batches = embedded(map(str, range(n)))
    return unless(len(batches) == 1, list(map(len, batches)))


@limit(15, 21, "no vector yet")
def embedding_backlog_seconds(n):
    return embedded(map(str, range(33)), n)[0].hint


@limit(3, 5, "not tried")
def embedding_failure_seconds(n):
    memory, tries = service("ecoMemory"), []
    memory.set_embedding_fn(lambda texts: (tries.append(texts), pass_time(n)))
    logging.disable()
    memory.search("query")
    memory.search("query")
    return unless(len(tries) == 2, "not tried again")


@limit(10, 11, "429")
def embedding_retry_after(n):
    from http.server import BaseHTTPRequestHandler, HTTPServer

    replies = [(200, b'{"data": [{"embedding": [1]}]}'), (429, b"")]

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, body = replies.pop()
            self.wfile.write(b"HTTP/1.0 %d X\r\nRetry-After: %d\r\n\r\n%s" % (status, n, body))

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    time.sleep, os.environ["no_proxy"] = pass_time, "127.0.0.1"
    logging.disable()
    settings = {"embeddingEndpoint": f"http://127.0.0.1:{server.server_port}/v1"}
    return service("ecoMemory", **{"eco-memory-tree": settings}).search("query").hint


# MCP

SERVER = """
import json, sys
for line in sys.stdin:
    message = json.loads(line)
    asked = message["params"]["arguments"]
    deep = "[" * asked.get("depth", 0) + "0" + "]" * asked.get("depth", 0)
    reply = '{"jsonrpc": "2.0", "id": %d, "result": {"content": [], "x": %s}}' % (message["id"], deep)
    print(reply.ljust(asked.get("size", 0)), flush=True)
"""


def tool_call(id, arguments, **params):
    params |= {"name": "t", "arguments": arguments}
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}).encode()


def proxied(line):
    """What went wrong with the call in `line`, whose id is 1. The next call must work either way."""
    command = [sys.executable, "-m", "eco_host", "mcp", "proxy", "--name", "s", sys.executable, "-c", SERVER]
    lines, env = b"\n".join([line, tool_call(2, {}), b""]), os.environ | {"ECO_GATE_MODE": "auto"}
    done = subprocess.run(command, input=lines, env=env, capture_output=True, check=True)
    replies = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
    assert "x" in replies[2]["result"]
    return unless("x" in replies[1].get("result", {}), replies[1])


@limit(64 * MIB, 64 * MIB + 1, "over 64 MiB")
def mcp_request_size(n):
    return proxied(tool_call(1, {}).ljust(n))


@limit(64 * MIB, 64 * MIB + 1, "over 64 MiB")
def mcp_reply_size(n):
    return proxied(tool_call(1, {"size": n}))


@limit(128, 129, "128 levels")
def mcp_request_depth(n):
    return proxied(tool_call(1, {}, more=nested(n - 1)))


@limit(128, 129, "128 levels")
def mcp_reply_depth(n):
    return proxied(tool_call(1, {"depth": n - 2}))


@limit(16 * MIB - 64, 16 * MIB + 64, "over 16 MiB.*isError")
def mcp_argument_size(n):
    return proxied(tool_call(1, {"x": "x" * n}))


@limit(64, 65, "over 64 levels.*isError")
def mcp_argument_depth(n):
    return proxied(tool_call(1, {"x": nested(n - 1)}))


def retried(calls, seconds):
    """Whether the first of some asked calls runs when it is approved, `seconds` later."""
    from eco_host.adapters.mcp.relay import Relay

    client, server = [], []
    relay = Relay(Host(), "s", client.append, server.append)
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {"elicitation": {}}}
    meta = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
    for id in range(calls):
        relay.from_client(tool_call(id, {}, _meta=meta))
    pass_time(seconds)
    asked = json.loads(client[0])["result"]
    answers = {key: {"action": "accept"} for key in asked["inputRequests"]}
    relay.from_client(
        tool_call(calls, {}, _meta=meta, requestState=asked["requestState"], inputResponses=answers)
    )
    return unless(server, client[-1])


@limit(1000, 1001, "input_required")
def mcp_waiting_calls(n):
    return retried(n, 0)


@limit(HOUR - 60, HOUR + 1, "input_required")
def mcp_waiting_seconds(n):
    return retried(1, n)


# Coding-agent hooks


def payload(id, content=""):
    call = {
        "tool_name": "Write",
        "tool_input": {"file_path": "a", "content": content},
        "tool_use_id": str(id),
    }
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "cwd": str(Path.cwd()), **call}
    return json.dumps(event).encode()


def hook(input):
    program = Path(sys.executable).with_name("eco-hook")
    done = subprocess.run([program, "claude"], input=input, capture_output=True)
    assert done.returncode == (2 if done.stderr else 0)
    return done.stdout or done.stderr or None


def given_up():
    return [record["error"] for record in service("ecoAudit").query(operation="tool_call")] or None


def open_calls():
    return list(Path(eco_hook.folder(), "calls").iterdir())


@limit(64 * MIB, 64 * MIB + 1, "over 64 MiB")
def hook_input(n):
    return hook(payload(0).ljust(n))


@limit(16 * MIB - 64, 16 * MIB + 64, "deny.*over 16 MiB")
def hook_argument_size(n):
    return hook(payload(0, "x" * n))


@limit(500, 501, r"^\['cancelled'\]$")
def hook_waiting_calls(n):
    first, *others = map(payload, range(n))
    hook(first)
    for other in others:  # a process for each would take too long
        request = (eco_hook.installation(), ("claude",), dict(os.environ), os.environ["ECO_HOME"], other)
        assert eco_hook.exchange(eco_hook.folder(), "hook", *request) == (True, "", "")
    return given_up()


@limit(64 * MIB, 64 * MIB + 8, r"^\['cancelled'\]$")
def hook_waiting_arguments(n):
    assert not any(hook(payload(id, "x" * (n // 8 - 1))) for id in range(8))
    return given_up()


@limit(7 * 24 * HOUR - 600, 7 * 24 * HOUR + 1, r"^\['cancelled'\]$")
def hook_waiting_seconds(n):
    hook(payload(0))
    later, [file] = payload(1), open_calls()
    eco_hook.exchange(eco_hook.folder(), "stop")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"since": time.time() - n}))
    hook(later)
    return given_up()


@limit(4000, 4001, "left out")
def hook_kept_argument(n):
    hook(payload(0, "x" * n))
    return unless("x" * n in open_calls()[0].read_text(), "left out")


if __name__ == "__main__":
    main(sys.argv[1])
