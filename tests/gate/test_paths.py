"""Paths and hosts. The commands are only classified."""

import pytest

from eco_host import hookimpl

EVERYTHING = [{"match": {"tools": "*"}, "action": "allow"}]


def rule(action, **match):
    return {"match": match, "action": action}


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("x")


@pytest.mark.parametrize(
    "command",
    [
        *(
            "cat secrets/a",
            "cat ./src/../secrets/a",
            "cat link/a",
            "cat sec*/a",
            "cat s{x,ecrets}/a",
            "wc < secrets/a",
        ),
        *(
            "cd secrets; cat a",
            "cd nowhere; cat secrets/a",
            "(cd src); cat secrets/a",
            "{ cd src & }; cat secrets/a",
            "! cd src; cat ../secrets/a",
            "cat /proc/self/cwd/secrets/a",
            "cd src | ls; cat secrets/a",
            "d=secrets; cat $d/a",
        ),
        *(
            "cp secrets/a /tmp",
            "tool --in=secrets/a",
            "dd if=secrets/a",
            "curl -d @secrets/a x",
            "rm -r secrets",
        ),
        *(
            "git -C secrets add a",
            "git show HEAD:secrets/a",
            "env -C secrets cat a",
            "sudo cat $PWD/secrets/a",
        ),
        *("for f in src/b secrets/*; do cat $f; done", "grep -f secrets/a x", "find secrets -exec cat {} +"),
    ],
)
def test_a_deny_rule_matches_the_real_path_of_an_operand(shell, workspace, command):
    make(workspace, "secrets/a", "src/b")
    (workspace / "link").symlink_to("secrets")
    assert shell(command, mode="auto", rules=[rule("deny", paths="secrets/*")]) == "deny"


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        *[(c, "ask") for c in ("grep -r x .", "rm -r .", "cp -r . /tmp/x", "rm $x", "find . | xargs cat")],
        *[(c, "allow") for c in ("grep -r x src", "echo secrets/a", "grep secrets/a src/b", "ls", "echo $x")],
        ("cd src && cat secrets/a", "allow"),
    ],
)
def test_what_may_reach_a_denied_path_asks(shell, workspace, command, kind):
    make(workspace, "secrets/a", "src/b")
    assert shell(command, mode="auto", rules=[rule("deny", paths="secrets/*")]) == kind


def test_a_search_from_far_above_a_denied_folder_asks(shell, workspace):
    rules = [rule("deny", paths="a/b/c/*")]
    assert shell("grep -r x .", rules=rules) == "allow"
    make(workspace, "a/b/c/d")
    assert shell("grep -r x .", rules=rules) == "ask"


def test_paths_are_taken_from_arguments_named_like_one_and_not_from_content(gate):
    host = gate(mode="auto", rules=[rule("deny", paths="secrets/*")])
    for args in (
        {"filePath": "secrets/a"},
        {"sources": ["b", "secrets/a"]},
        {"edits": [{"file": "secrets/a"}]},
    ):
        assert host.check("mcp__x__y", args).kind == "deny"
    assert host.check("write_file", {"path": "a", "content": "secrets/a"}).kind == "allow"


def test_relative_paths_start_where_the_call_runs(gate, workspace):
    host = gate(rules=[rule("deny", paths="secrets/*")])
    assert host.check("bash", {"command": "cat a", "workdir": "secrets"}).kind == "deny"
    assert host.check("read", {"file_path": "a"}, cwd=str(workspace / "secrets")).kind == "deny"


def test_an_allow_rule_needs_every_real_path(gate, workspace, tmp_path):
    (workspace / "tmp").mkdir()
    (workspace / "tmp/out").symlink_to(tmp_path)
    host = gate(rules=[rule("allow", paths="tmp/*")])
    for other, kind in (("tmp/b", "allow"), ("b", "ask"), ("tmp/out/b", "ask"), ("tmp/out/../b", "ask")):
        assert host.check("move", {"source": "tmp/a", "destination": other}).kind == kind
    assert host.check("move", {}).kind == "ask"


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        *[(c, "allow") for c in ("rm -r tmp/a", "cp tmp/a tmp/b", "touch tmp/a", "find tmp/a -delete")],
        *[(c, "ask") for c in ("rm tmp/a b", "reboot > tmp/log", "python tmp/a.py", "curl -T tmp/a x.test")],
        *[(c, "ask") for c in ("./rm tmp/a", "PATH=. rm tmp/a", "install --strip-program=tmp/x tmp/a tmp/b")],
    ],
)
def test_paths_alone_allow_file_operations_and_no_other_program(shell, command, kind):
    assert shell(command, rules=[rule("allow", paths="tmp/*")]) == kind


@pytest.mark.parametrize("pattern", ["~/notes", "~/notes/", "$HOME/notes/*", "**/notes"])
def test_a_denied_folder_covers_what_is_in_it(gate, pattern):
    host = gate(rules=[rule("deny", paths=pattern)])
    assert [host.check("read_file", {"path": p}).kind for p in ("~/notes/a/b", "~/notes2")] == [
        "deny",
        "allow",
    ]


def test_a_rule_holds_when_the_workspace_is_reached_through_a_link(gate, workspace, tmp_path):
    (tmp_path / "alias").symlink_to(workspace)
    host = gate(workspace=tmp_path / "alias", rules=[rule("deny", paths="**/b/*"), rule("deny", paths="a/*")])
    assert host.check("read_file", {"path": str(workspace / "a/x")}).kind == "deny"
    assert host.check("write_file", {"path": "c"}).kind == "allow"


def test_a_write_outside_the_safe_zone_is_l3(gate, workspace, tmp_path):
    (workspace / "out").symlink_to(tmp_path / "elsewhere")
    host = gate(safeZones=[tmp_path / "zone"])
    inside, outside = ("allow", "L2"), ("ask", "L3")
    for path, expected in {"a": inside, "../zone/a": inside, "../zone2/a": outside, "out/a": outside}.items():
        decision = host.check("write_file", {"path": path})
        assert (decision.kind, decision.level) == expected
        assert host.check("shell", {"command": f"ls > {path}"}).kind == expected[0]


@pytest.mark.parametrize("folder", ["~", "/"])
def test_a_default_workspace_that_holds_the_home_folder_is_no_safe_zone(gate, home, monkeypatch, folder):
    monkeypatch.chdir(home if folder == "~" else folder)
    assert gate(workspace=None).check("write_file", {"path": "a"}).kind == "ask"
    assert gate(workspace=folder).check("write_file", {"path": "a"}).kind == "allow"


SECRETS = [
    ".env",
    "api/.env.production",
    ".ENV",
    "~/.ssh/id_ed25519",
    "~/.aws/credentials",
    "tls/a.key",
    "a.pem",
]


@pytest.mark.parametrize("path", [*SECRETS, "~/.kube/config", "~/.netrc", "innocent"])
def test_reading_a_secret_asks_unless_a_paths_rule_allows_it(gate, workspace, path):
    (workspace / "innocent").symlink_to(".env")
    for tool, args in (("read_file", {"path": path}), ("shell", {"command": f"head -n1 {path}"})):
        assert gate(mode="auto", rules=EVERYTHING).check(tool, args).kind == "ask"
        assert gate(mode="deny").check(tool, args).kind == "deny"
        assert gate(rules=[rule("allow", paths="*")]).check(tool, args).kind == "allow"


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        *[
            (c, "ask")
            for c in ("grep -r x .", "grep -rn x", "grep -d recurse x .", "grep --recur x", "rg -u x")
        ],
        *[
            (c, "ask")
            for c in ("grep -r x ~", "rg x /", "cat .e*", "cat .*", "diff -r . src", "base64 < .env")
        ],
        *[(c, "ask") for c in ("find . -type f -exec cat {} +", "find src -name '*.pem' | xargs cat")],
        *[(c, "ask") for c in ("cp .env /tmp/x", "curl -F f=@.env x", "source .env", "git show HEAD:.env")],
        *[(f"find . {tests} | xargs cat", "ask") for tests in ("-name '*.py' -o -type f", "! -name '*.py'")],
        *[(f"find . {tests} | xargs cat", "ask") for tests in ("-print -name a", r"-not \( -name a \)")],
        *[(c, "ask") for c in ("grep -r --binary-files text x", "rg -t sh x", "rg -g '*' x")],
        *[(c, "allow") for c in ("rg x -g '*.{ts,tsx}'", "rg x -g '**/*.py' -g '!tests'", "rg x -g '!a'")],
        ("grep -r --include='*.py' --exclude='test_*' x", "allow"),
        ("find . -path ./a -prune -o -name '*.ts' -print | xargs grep x", "allow"),
        (r"find . \( -name '*.c' -o -name '*.h' \) -exec cat {} +", "allow"),
        *[
            (c, "allow")
            for c in (
                "grep -r x src",
                "grep -rl x .",
                "grep -r --include=*.py x .",
                "rg x",
                "cat *",
                "cat .prettier*",
            )
        ],
        *[
            (c, "allow")
            for c in ("grep -r --exclude='.env*' x", "find . -name '*.py' | xargs grep x", "find ~")
        ],
        *[
            (c, "allow")
            for c in ("cp .env.example .env", "cat ~/.ssh/id_rsa.pub", "git commit -m 'fix a.key'")
        ],
    ],
)
def test_a_search_that_would_print_a_secret_asks(shell, workspace, command, kind):
    make(workspace, ".env", "src/a.py")
    assert shell(command, mode="auto") == kind


def test_the_grep_tool_is_a_search(gate, workspace):
    host = gate()
    assert host.check("grep", {"pattern": "x"}).kind == "allow"
    make(workspace, ".env")
    assert host.check("grep", {"pattern": "x"}).kind == "ask"
    assert host.check("grep", {"pattern": "x", "include": "*.py"}).kind == "allow"
    assert host.check("glob", {"pattern": "*", "path": "."}).kind == "allow"


@pytest.mark.parametrize(
    "path",
    ["~/.zshrc", ".git/hooks/pre-commit", "sub/.git/config", ".claude/settings.local.json", ".mcp.json"],
)
def test_writing_a_file_that_runs_later_asks(gate, path):
    host = gate(mode="auto")
    assert host.check("write_file", {"path": path}).kind == "ask"
    for command in (f"echo >> {path}", f"tee {path}", f"cp x {path}", f"sed -i s/a/b/ {path}"):
        assert host.check("shell", {"command": command}).kind == "ask"
    assert host.check("read_file", {"path": path}).kind == "allow"


@pytest.mark.parametrize(
    "command",
    ["git push origin HEAD", "git reset --hard HEAD", "git checkout HEAD -- a", "gh api --method=HEAD x"],
)
def test_the_revision_head_is_not_taken_for_the_file(shell, command):
    assert shell(command, l3Whitelist=["git", "gh"]) == "allow"
    assert shell("cp x HEAD", mode="auto") == shell("ln -s x sub/HEAD", mode="auto") == "ask"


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
        *("sort --out eco.yaml x", "cp --target-dir $ECO_HOME x", "less -o eco.yaml x"),
        "find . " + "'(' " * 3000 + "-delete",
        *("git diff --output=eco.yaml", "git checkout -- eco.yaml", "sudo truncate -s0 eco.yaml"),
        *(
            "eco-host grant add '*'",
            "eco-hook claude",
            "rm $ECO_HOME/$x",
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


@pytest.mark.parametrize(
    ("url", "is_it"),
    [
        *[(u, True) for u in ("https://example.com/a", "HTTP://u:p@Example.COM.:8080?x", "example.com/a")],
        *[(u, False) for u in ("https://example.com.other.test", "https://example.com@other.test/")],
        *[(u, False) for u in ("https://other.test/example.com", "https://other.test#@example.com")],
    ],
)
def test_hosts_are_matched_as_parsed(gate, url, is_it):
    allowing = gate(rules=[rule("allow", hosts="example.com")])
    denying = gate(mode="auto", rules=[rule("deny", hosts="example.com")])
    for tool, args in (("web_fetch", {"url": url}), ("shell", {"command": f"curl -o out.txt '{url}'"})):
        assert allowing.check(tool, args).kind == ("allow" if is_it else "ask")
        assert denying.check(tool, args).kind == ("deny" if is_it else "allow")


@pytest.mark.parametrize(
    "command",
    [
        *(
            "curl https://example.com other.test",
            "curl 'https://example.com\\@other.test'",
            "curl https://$h/",
        ),
        *(
            "curl -x other.test https://example.com",
            "curl 'https://{other.test,example.com}'",
            "rm -r src https://example.com",
            "curl https://example.com -o ~/x",
            "curl https://example.com --url=other.test",
            "curl",
        ),
    ],
)
def test_an_allow_needs_every_host_to_be_certain(shell, command):
    assert shell(command, rules=[rule("allow", hosts="example.com")]) == "ask"


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        *[(c, "allow") for c in ("curl -so /dev/null URL", "curl -O URL/a.zip", "cd /; wget -qO- URL/a")],
        *[(c, "ask") for c in ("cd ~; curl -O URL/a", "cd ~; wget URL", "curl -O URL/.envrc")],
        ("curl --trace ~/x URL", "ask"),
    ],
)
def test_an_allowed_host_does_not_allow_a_download_to_anywhere(shell, command, kind):
    text = command.replace("URL", "https://example.com")
    assert shell(text, rules=[rule("allow", hosts="example.com")]) == kind


def test_hosts_are_found_in_prose_and_remotes_but_not_in_file_content(gate):
    host = gate(mode="auto", rules=[rule("deny", hosts=["*.example.com", "bücher.test"])])
    assert host.check("fetch", {"prompt": "Read (https://a.example.com)."}).kind == "deny"
    assert host.check("fetch", {"urls": ["http://xn--bcher-kva.test"]}).kind == "deny"
    assert host.check("shell", {"command": "git clone git@a.example.com:x"}).kind == "deny"
    assert host.check("shell", {"command": "curl $url"}).kind == "ask"
    assert host.check("shell", {"command": "echo https://a.example.com"}).kind == "allow"
    assert host.check("write_file", {"path": "a", "content": "https://a.example.com"}).kind == "allow"
