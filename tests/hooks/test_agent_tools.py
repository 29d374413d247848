"""How the gate judges the coding agents' own tools, by default."""

import pytest

from eco_host import Host


@pytest.fixture
def judge(workspace):
    """Judges in a repository whose `.env` git ignores."""
    (workspace / ".git").mkdir()
    (workspace / ".gitignore").write_text(".env\n")
    (workspace / ".env").write_text("")

    def judge(tool, args, **settings):
        with Host(["eco-permission-gate"], {"eco-permission-gate": settings}, cwd=workspace) as host:
            decision = host.check(tool, args)
        assert "failed in" not in decision.reason
        return decision.kind

    return judge


def patch(*lines):
    return {"command": "\n".join(["*** Begin Patch", *lines, "*** End Patch"])}


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("Bash", {"command": "git diff | head", "description": "Show changes"}),
        ("Read", {"file_path": "/usr/include/stdio.h"}),
        ("Write", {"file_path": "src/a.py", "content": ""}),
        ("Edit", {"file_path": "src/a.py", "old_string": "/etc/passwd", "new_string": ""}),
        ("MultiEdit", {"file_path": "a.py", "edits": [{"old_string": "a", "new_string": "b"}]}),
        ("NotebookEdit", {"notebook_path": "a.ipynb", "new_source": "/ 2"}),
        ("Glob", {"pattern": "**/.env"}),
        ("Grep", {"pattern": "KEY", "glob": ".env"}),
        ("Grep", {"pattern": "KEY", "output_mode": "count", "glob": "*"}),
        ("Grep", {"pattern": "KEY", "output_mode": "content"}),
        ("Grep", {"pattern": "KEY", "output_mode": "content", "glob": "src/**/*.{ts,tsx}"}),
        ("Grep", {"pattern": "KEY", "output_mode": "content", "glob": "*.py,*.md *.txt"}),
        ("TodoWrite", {"todos": [{"content": "Fix it", "status": "pending"}]}),
        ("Agent", {"prompt": "Look around"}),
        ("ExitPlanMode", {"plan": "1. Fix it"}),
        ("apply_patch", patch("*** Add File: a.py", "+*** Add File: /etc/a", "*** Delete File: b.py")),
        ("apply_patch", patch("*** Update File: a.py\r", "*** Move to: src/b.py\r", "@@", "-a", "+b")),
        ("update_plan", {"plan": [{"step": "Fix it", "status": "pending"}]}),
        ("view_image", {"path": "shot.png"}),
        ("replace", {"file_path": "a.py", "old_string": "a", "new_string": "b"}),
        ("list_directory", {"dir_path": "~/.ssh"}),
        ("grep_search", {"pattern": "KEY"}),
        ("grep_search", {"pattern": "KEY", "include_pattern": "*.py", "no_ignore": True}),
        ("grep_search", {"pattern": "KEY", "include_pattern": ".env", "names_only": True}),
        ("read_many_files", {"include": ["README.md", "**/*.{py,md}", "docs/"]}),
        ("write_todos", {"todos": []}),
    ],
)
def test_ordinary_work_is_not_asked_about(judge, tool, args):
    assert judge(tool, args) == "allow"


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("Bash", {"command": "make"}),
        ("Monitor", {"command": "make"}),
        ("Monitor", {"ws": {}}),
        ("WebFetch", {"url": "https://example.com"}),
        ("Read", {"file_path": ".env"}),
        ("Write", {"file_path": "../a.py", "content": ""}),
        ("Edit", {"file_path": ".claude/settings.json"}),
        ("NotebookEdit", {"notebook_path": "/a.ipynb"}),
        ("Grep", {"pattern": "KEY", "output_mode": "content", "path": ".env"}),
        ("Grep", {"pattern": "KEY", "output_mode": "content", "path": "~"}),
        *[
            ("Grep", {"pattern": "KEY", "output_mode": "content", "glob": glob})
            for glob in ["*", "*.py,.env", "*.py .env", "*.{py,pem}", "!*.py", "{a,{b,.env}}", "x/.aws/*"]
        ],
        ("apply_patch", patch("*** Add File: a.py", "+a", "*** Delete File: ../b.py")),
        ("apply_patch", patch("*** Update File: a.py", "*** Move to: /etc/a")),
        ("apply_patch", patch("*** Add File: a.py", "+a", "\u00a0 *** Add File: /etc/a", "+a")),
        ("apply_patch", patch("*** Add File: .git/hooks/pre-commit \r", "+a")),
        ("apply_patch", {"command": "--- a/x\n+++ b/x"}),
        ("apply_patch", {}),
        ("write_stdin", {"chars": "make\n"}),
        ("run_shell_command", {"command": "echo a > b", "dir_path": "/etc"}),
        ("replace", {"file_path": "/etc/hosts"}),
        ("grep_search", {"pattern": "KEY", "no_ignore": True}),
        ("grep_search", {"pattern": "KEY", "include_pattern": "**/.env*", "names_only": False}),
        *[
            ("read_many_files", {"include": ["a.py", glob]})
            for glob in [".env", "**/*", "**/*.pem", "~/.ssh/*", "{a,.env}", "*/../../*.txt", "."]
        ],
    ],
)
def test_secrets_other_folders_and_running_code_are_asked_about(judge, tool, args):
    assert judge(tool, args) == "ask"


def test_a_search_that_would_print_an_unignored_secret_is_asked_about(judge, workspace):
    (workspace / ".gitignore").write_text("")
    assert judge("Grep", {"pattern": "KEY", "output_mode": "content"}) == "ask"


def test_rules_and_own_files_reach_into_a_patch(judge, eco_home):
    rules = [{"match": {"paths": ["vendor/*"]}, "action": "deny"}]
    assert (
        judge("apply_patch", patch("*** Delete File: a", "*** Delete File: vendor/a"), rules=rules) == "deny"
    )
    assert judge("apply_patch", patch(f"*** Add File: {eco_home}/eco.yaml", "+{}")) == "deny"
