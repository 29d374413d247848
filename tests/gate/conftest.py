import pytest


@pytest.fixture
def workspace(tmp_path):
    path = tmp_path / "workspace"
    path.mkdir()
    return path


@pytest.fixture
def gate(make_host, workspace):
    """Builds a host with the gate alone, from its settings."""

    def make(approver=None, **settings):
        config = {"eco-permission-gate": {"workspace": workspace, **settings}}
        return make_host(["eco-permission-gate"], config, approver)

    return make


@pytest.fixture
def shell(gate):
    """Judges shell text, which is never run, and gives the verdict."""

    def judge(command, **settings):
        decision = gate(**settings).check("shell", {"command": command})
        assert "failed in" not in decision.reason
        return decision.kind

    return judge
