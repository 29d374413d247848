"""The gate against real bash, on generated text whose only programs are stubs that log their arguments."""

import os
import random
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

BASH = shutil.which("bash")
STUBS = ["aa", "bb", "cc"]
ROUNDS = int(os.environ.get("BASH_ROUNDS", "700"))

# No slash and no tilde, so that whatever a damaged text writes stays in the temporary folder.
GRAMMAR = {
    "S": [
        *["<C>"] * 8,
        *("<S>; <S>", "<S>\n<S>", "<S> && <S>", "<S> || <S>", "<C> | <C>", "<C> | <C> | <C>\n<C> <R>"),
        *("<C> |& <C>", "<C> & <S>", "<C> &&\n <S>", "<C> \\\n | <C>", "! <C>", "(<S>)", "{ <S>; } <R>"),
        *("if <S>; then <S>; elif <C>; then <C>; else <S>; fi", "while <S>; do <S>; break; done"),
        *("for v in <W> <W>; do <S>; done", "for v in x y; do <C>; continue; v=z; done; <P> $v"),
        *("case <W> in x|<W>) <S>;; *) <C>;; esac", "[[ <W> == <W> ]] || <C>", "[ -n <W> ] && <C>"),
        *("v=<W>; <S>", "v=<P>; $v <W>", "v=x; <C> || v=y; <P> $v", "export v=<W>; <P> $v", "(v=y); <P> $v"),
        *(
            "v=(<W> <W>)",
            "v=(<W>)<C>",
            "v=x\n: $((1/0)); v=y\n<P> $v",
            "[[ x =~ (<W>) ]]",
            "read v <<< <W>; <P> $v",
            "<C> # <W>; <C>\n<C>",
            "((v = 1 + 2)); <P> $v",
        ),
        *("<C> <<E\n<W> <W>\nE\n<C>", "<C> <<'E' && <C>\n<W>\nE\n<C>", "<C> <<-E | <C>\n\t<W>\n\tE\n:"),
        *("for ((v=0; v<2; v++)); do <C>; done", "v='x[$(<P>)]'; <T>"),
    ],
    "T": [
        *("((v))", ": $((v + 1))", "[[ $v -eq 1 ]]", ": ${u[v]}", ": ${!v}", ": ${v@P}", ": ${v:v}", "let v"),
        *('test -v "$v"', 'printf -v "$v" x', 'read "$v" <<< x', 'unset "$v"', "OPTIND=$v", 'declare "$v=1"'),
    ],
    "C": [
        *["<P> <W>", "<P> <W> <W>"] * 3,
        *("<P>", "<P> <R> <W>", "<R> <P> <W>", "u=<W> <P> <W>", "<P> \\\n <W>", "command <P> <W>"),
        *("<R><P> <P> <W>", "<P> <R><W>", "time <P> <W>", "echo <W>", ": <W> <W>", "eval <P> <W>"),
    ],
    "P": [*STUBS * 4, "'aa'", '"b"b', "\\cc", "a\\a", "$'\\x61a'", "{bb,x}", "c\\\nc"],
    "W": [
        *["x", "y", "z"] * 3,
        *("<W><W>", "'<W>'", '"<W>"', '"<W> <W>"', "$v", '"$v"', "${v}", "$(<S>)", '"$(<S>)"', "`<C>`"),
        *(
            "`<P>` `<P>`",
            "${u:-<W>}",
            '"${u:-<W>}"',
            "${v%<W>}",
            "${u:=<W>}",
            "<(<C>)",
            "$((1+2))",
            "$(<C> <<'E'\n<W>\nE\n)",
            "{x,y}",
        ),
        *("{1..2}", "*", "f?", "\\;", "\\ ", "''", "x#y", "$", "é", "$'x\\ty'", "\\$(<P>)", "-f", "x=y"),
    ],
    "R": ["> f1", "2>&1", ">> f2", "< f1", "&> f2", "<<< <W>", "2> f2", "<&-", "2>& -", "3>&1-", "<> f1"],
}
NOISE = [*"\"'`\\$(){}#;&|<>\n\t\r !=-,:@%[]*?+^012", "\\\n", "$(", "E\n"]


def generate(rng, text="<S>", depth=0):
    for name, options in GRAMMAR.items():
        first, *rest = text.split(f"<{name}>")
        chosen = (rng.choice(options if depth < 4 else options[:3]) for _ in rest)
        text = first + "".join(
            generate(rng, c, depth + 1) + after for c, after in zip(chosen, rest, strict=True)
        )
    return text


def damage(rng, text):
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([*NOISE, ""]) + text[at + rng.choice([0, 0, 1]) :]
    return text


@pytest.fixture
def run_in_bash(tmp_path, workspace):
    """Runs text, and gives each stub that ran with its first argument."""
    stubs, log = tmp_path / "stubs", tmp_path / "log"
    stubs.mkdir()
    for status, name in enumerate(STUBS):
        (stubs / name).write_text(
            f"#!/bin/sh\nprintf '%s\\0' \"{name} $1\" >> '{log}'\necho x\nexit {status % 2}\n"
        )
        (stubs / name).chmod(0o755)

    def run(text):
        log.write_text("")
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        command = [BASH, "--norc", "-c", "--", text]
        with subprocess.Popen(
            command, cwd=workspace, env={"PATH": stubs}, start_new_session=True, **pipes
        ) as bash:
            with suppress(subprocess.TimeoutExpired):
                bash.communicate(timeout=1)
            with suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)
        for file in workspace.iterdir():
            if file.name not in ("f1", "f2"):
                file.unlink()
        return {tuple(call.split(" ", 1)) for call in log.read_text(errors="replace").split("\0")[:-1]}

    (workspace / "f1").touch()
    (workspace / "f2").touch()
    return run


def test_every_program_that_bash_runs_was_seen_or_the_text_is_not_allowed(gate, run_in_bash):
    def denying(pattern):
        return gate(mode="auto", rules=[{"match": {"params": {"command": pattern}}, "action": "deny"}])

    rng, lenient = random.Random(int(os.environ.get("BASH_SEED", "1"))), gate(mode="auto")
    hosts = {(name, word): denying(f"{name} {word} *") for name in STUBS for word in ("", "x", "y", "z")}
    missed, programs = [], 0
    for _ in range(ROUNDS):
        call = {"command": damage(rng, generate(rng))}
        decision = lenient.check("shell", call)
        assert "failed in" not in decision.reason, call
        for name, word in run_in_bash(call["command"]) if decision.kind == "allow" else ():
            programs += 1
            if hosts.get((name, word), hosts[name, ""]).check("shell", call).kind == "allow":
                missed.append((call["command"], name, word))
    assert not missed, "\n".join(map(repr, missed))
    assert programs > ROUNDS / 2
