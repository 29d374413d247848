import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/mcp/client.py"


def test_the_example_allows_asks_denies_and_remembers(tmp_path, home):
    done = subprocess.run(
        [sys.executable, EXAMPLE], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    for part in [
        "-> tea, rice",
        "Allow mcp__notes__delete_note (L3)?",
        "-> deleted shopping",
        "deny L3 tool_call:mcp__notes__delete_note",
        "[SECURITY] denied mcp__notes__delete_note",
    ]:
        assert part in done.stdout
    assert not [*tmp_path.iterdir(), *home.iterdir()]
