import subprocess
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, eco_home):
    """Every test has its own home folder and `ECO_HOME`."""
    path = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("HOME", str(path))
    return path


@pytest.fixture
def cli(tmp_path):
    """Runs `eco-host` as a process, in `tmp_path`."""

    def run(*args, input="", cwd=tmp_path):
        command = [sys.executable, "-m", "eco_host", *map(str, args)]
        done = subprocess.run(command, input=input, cwd=cwd, capture_output=True, text=True, timeout=120)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
