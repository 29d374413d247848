import os
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def run(*command, cwd, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = (
        {name: value for name, value in os.environ.items() if name != "ECO_HOME"} | {"PATH": path} | variables
    )
    done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def test_the_demo_shows_decisions_denials_and_a_whole_chain_and_leaves_nothing(tmp_path, home):
    output = run("bash", EXAMPLES / "demo/run.sh", cwd=tmp_path, TMPDIR=str(tmp_path), ECO_GATE_MODE="auto")
    _, calls, chain, memories, verdict = output.split("\n# ")
    assert "Ship on Friday." in calls and "6 calls: 4 allow, 2 deny" in calls
    assert "Move it to the trash" in calls and "command=ls && rm -rf notes" in chain
    assert memories.count("[SECURITY] denied shell (L3)") == 2
    assert "Intact" in verdict and "s3cr3t" not in output
    assert [*home.iterdir(), *tmp_path.iterdir()] == []


def test_the_host_app_runs_refuses_and_remembers(tmp_path, home):
    price, invalid, unanswered, denied, *rest = run(
        sys.executable, EXAMPLES / "host_app.py", cwd=tmp_path
    ).splitlines()
    assert price.endswith("-> 3.5") and "invalid_arguments" in invalid
    assert "no one to ask" in unanswered and "We do not trade in gold." in denied
    assert rest[0].startswith("remembered: [SECURITY]") and rest[-1] == "chain verified: True"
    assert list(home.iterdir()) == []
