import os
import re
import subprocess
import sys
from pathlib import Path


def test_the_example_session_shows_an_allow_a_denial_and_an_approved_ask():
    script = Path(__file__).parents[2] / "examples/hooks/session.sh"
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", script], env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r'ecision": "(\w+)"', done.stdout) == ["deny", "ask"]
    assert "approved: " in done.stdout
    assert "Stopped the resident host" in done.stdout
