"""The ```python blocks of each page run in order, in one namespace, in an empty folder."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]


def code_of(text):
    """The blocks, each on its own lines, so that a traceback gives the line of the page."""
    code = ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n"))
        code += re.sub(f"(?m)^{block[1]}", "", block[2])
    return code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path):
    code = code_of(page.read_text("utf-8"))
    script, folder = tmp_path / f"page_{page.stem.replace('-', '_')}.py", tmp_path / "empty"
    script.write_text(code, "utf-8")
    folder.mkdir()
    runner = (
        ["-m", "pytest", "-q", f"--basetemp={tmp_path / 'temp'}"]
        if re.search(r"(?m)^def test_", code)
        else []
    )
    command = [sys.executable, *runner, script]
    done = subprocess.run(command, cwd=folder, input="", capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
