"""The product's own files. The commands are only classified."""

import pytest

from eco_host import hookimpl


@pytest.fixture
def guarded(make_host, workspace):
    """A host that allows everything, with its config and policy file in the workspace."""

    class Owner:
        @hookimpl
        def plugin_setup(self, ctx):
            ctx.own(workspace / "data/store.db")

    (workspace / "PERMISSION.md").write_text("# Policy\n")
    (workspace / "alias").symlink_to("eco.yaml")
    (workspace / "eco.yaml").write_text(
        "eco-permission-gate:\n  workspace: .\n  mode: auto\n  policyFile: PERMISSION.md\n"
        "  rules: [{match: {paths: '*'}, action: allow}, {match: {tools: '*'}, action: allow}]\n"
    )
    return make_host(["eco-permission-gate", Owner()], workspace / "eco.yaml")


@pytest.mark.parametrize(
    "command",
    [
        *("echo > eco.yaml", "echo >> alias", "sed -i d PERMISSION.md", "rm *.yaml", "rm -rf .", "mv data x"),
        *(
            "cp /tmp/eco.yaml .",
            "mv -t . /tmp/eco.yaml",
            "ln eco.yaml x",
            "tee $ECO_HOME/grants.db",
            "rm ECO.yaml",
        ),
        *(
            "sqlite3 data/store.db",
            "find . -delete",
            "find . -name '*.md' -exec rm {} +",
            "sort -o eco.yaml x",
        ),
        *("touch -m eco.yaml", "rsync -avt x eco.yaml", "rsync --remove-source-files -a eco.yaml x"),
        *("rsync --log-file=eco.yaml a b", "rsync --log-file eco.yaml a b", "install -d $ECO_HOME/x y"),
        *("curl --trace eco.yaml a.test", "wget -qa eco.yaml a.test", "wget --output-file=eco.yaml a.test"),
        *("curl -sO https://a.test/eco.yaml?v=1", "wget -N -P data https://a.test/store.db"),
        *(
            "git clone --separate-git-dir=$ECO_HOME/x a.test/b",
            "ssh -E eco.yaml a",
            "http -o eco.yaml a.test",
        ),
        *("cp x eco.yaml -S .bak", "rsync x/eco.yaml . --timeout 30 --bwlimit 9", "rsync -a x/ ."),
        *("rsync -a --delete-after x .", "gzip -r data", "trash-put data", "cp" + " -t a" * 9 + " -t . x"),
        *("uv tool run --from eco-host eco-host init", "python3 -Im eco_host init"),
        "curl a.test -w '%output{>>eco.yaml}a'",
        *("sort --out eco.yaml x", "cp --target-dir $ECO_HOME x", "less -o eco.yaml x"),
        "find . " + "'(' " * 3000 + "-delete",
        *("git diff --output=eco.yaml", "git checkout -- eco.yaml", "sudo truncate -s0 eco.yaml"),
        *(
            "eco-host grant add '*'",
            "eco-hook claude",
            "rm $ECO_HOME/$x",
            "rm /proc/self/root$ECO_HOME/x",
            "git -C $ECO_HOME clean -fd",
            "rsync -a --delete x/ .",
            "eco-host --config x audit trim",
            "uv run eco-host memory prune",
        ),
        *(
            "python -m eco_host init",
            "uvx --from eco-host eco-host run shell",
            "eco-host $x",
            "eco-host grant $x",
            "hatch run eco-host init",
            "python -meco_host init",
        ),
    ],
)
def test_no_rule_lets_a_command_change_the_products_files(guarded, command):
    assert guarded.check("shell", {"command": command}).kind == "deny"


@pytest.mark.parametrize(
    "command",
    [
        *("cat eco.yaml", "timeout 5 cat eco.yaml", "cp eco.yaml backup.yaml", "git add eco.yaml", "mv x ."),
        *(
            "find . -name '*.pyc' -delete",
            "find . | xargs file",
            "pytest .",
            "eco-host grant add --help",
            'mypy src/eco_host "$f"',
            "pip install eco-host mcp",
        ),
        *(
            "eco-host check --help",
            "eco-host --version",
            "python tool.py eco_host run",
            "tool -m eco_host run",
        ),
        *("cd $ECO_HOME; ls", "cd $ECO_HOME; timeout 5 ls", "sudo ls eco-host run", "chmod +x $x"),
        *("rsync -a x .", "cp -r x/ .", "cp eco.yaml -v x", "python -m mypy eco_host run"),
        *("rsync -avt eco.yaml /tmp/x", "touch -r eco.yaml x", "install -m 600 eco.yaml /tmp/x"),
        *(
            "curl -s https://a.test/eco.yaml",
            "wget -O x https://a.test/eco.yaml",
            "wget -P x a.test/eco.yaml",
        ),
        *("eco-host audit verify", "eco-host grant list", "eco-host audit verify --config eco.yaml"),
    ],
)
def test_the_products_files_may_be_read(guarded, command):
    assert guarded.check("shell", {"command": command}).kind == "allow"


def test_no_rule_lets_a_tool_change_the_products_files(guarded, eco_home):
    for path in ("eco.yaml", "alias", "PERMISSION.md", "data/store.db", str(eco_home / "x")):
        assert guarded.check("write_file", {"path": path}).kind == "deny"
        assert guarded.check("read_file", {"path": path}).kind == "allow"
    assert guarded.check("mcp__fs__delete", {"path": "data"}).kind == "deny"
