"""A pytest plugin for plugin authors. Installing eco-host makes its fixtures available."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from eco_host.approval import ApprovalRequest, Approver
from eco_host.calls import Approval
from eco_host.config import ConfigSource
from eco_host.host import Host

__all__ = ["ScriptedApprover"]


class ScriptedApprover:
    """Gives its answers in order, then "unavailable". `requests` holds what it was asked."""

    def __init__(self, *answers: bool | Approval) -> None:
        self.answers = list(answers)
        self.requests: list[ApprovalRequest] = []

    def __call__(self, request: ApprovalRequest) -> bool | Approval:
        self.requests.append(request)
        return self.answers.pop(0) if self.answers else Approval.UNAVAILABLE


@pytest.fixture
def eco_home(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A temporary `ECO_HOME`, not yet created, with every other `ECO_*` variable unset."""
    for name in [name for name in os.environ if name.upper().startswith("ECO_")]:
        monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("eco") / "home"
    monkeypatch.setenv("ECO_HOME", str(home))
    return home


@pytest.fixture
def make_host(eco_home: Path) -> Iterator[Callable[..., Host]]:
    """Builds hosts under `eco_home`, with the arguments of `Host`, and closes them after the test."""
    with ExitStack() as stack:

        def make(
            plugins: Iterable[object] | None = None,
            config: ConfigSource = None,
            approver: Approver | None = None,
            **folders: str | os.PathLike[str],
        ) -> Host:
            return stack.enter_context(Host(plugins, config, approver, **folders))

        yield make
