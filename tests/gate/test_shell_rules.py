"""Rules against shell text. The commands are only classified."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st


def rule(pattern, action="deny", **more):
    return {"match": {"params": {"command": pattern}}, "action": action, **more}


CAUGHT = {
    "rm -rf*": [
        *(
            "rm -fr x",
            "rm x -r -f",
            "rm --recursive --force x",
            "rm -Rf x",
            "rm --rec --for x",
            "rm  -vrf  x",
        ),
        *("'rm' -rf x", 'r"m" -rf x', "$'\\x72m' -rf x", "/usr/bin/rm -rf x", "A=1 rm -rf x", "> f rm -rf x"),
        *(
            "env -u A B=1 rm -rf x",
            "sudo -E -u root rm -rf x",
            "timeout -s KILL 5 rm -rf x",
            "nohup rm -rf x &",
        ),
        *("nice -n 5 stdbuf -oL rm -rf x", "ls | xargs -0 -I{} rm -rf {}", "find . -execdir rm -rf {} +"),
        *("bash -ec 'cd a; rm -rf x'", "su -c 'rm -rf x' root", "watch -n1 'rm -rf x'", "exec rm -rf x"),
        *("sh -c \"sh -c 'rm -rf x'\"", "eval 'rm -rf x'", "trap 'rm -rf x' EXIT", "busybox rm -rf x"),
        *("uv run rm -rf x", "flock f -c 'rm -rf x'", "env -S 'rm -rf x'", "bash <<E\nrm -rf x\nE"),
        *(
            "c=rm; $c -rf x",
            "o='-r -f'; rm $o x",
            "for c in ls rm; do $c -rf x; done",
            "rm 2>/dev/null -rf x",
        ),
        *("echo `ls` `rm -rf x`", "echo ${a:-`rm -rf x`}", "cat <(rm -rf x)", "cat <<E\n`rm -rf x`\nE"),
        *(
            "ls | wc | cat\nrm -rf x > f",
            "ls\n\\rm -rf x",
            "f() { rm -rf x; }",
            "rm -rf x; if",
            "rm -{r,f} x",
        ),
    ],
    "rm *": ["fd -x rm", "uv -q run rm x", "git submodule foreach 'rm x'", "git rebase -x 'rm x' main"],
    "docker compose down*": ["docker compose -f a.yml down"],
    "aws s3 rm*": ["aws --region a s3 --profile b rm x"],
    "curl -X POST*": ["curl https://x -X POST", "curl -sXPOST x", "curl --request=POST x"],
    "rm -rf build": ["rm -rf ./build/"],
    "dd if=*": ["dd bs=1M if=/dev/zero of=x"],
    "make deploy*": ["make ENV=prod deploy"],
    "git commit --no-verify*": ["git commit -n", "git commit -m x --no-verify"],
    "git branch -D*": ["git branch --delete --force x"],
    "git checkout -- *": ["git checkout -- a", "git checkout HEAD -- a"],
    "pip install *": ["pip3 install x", "python3.12 -m pip install x", "uv pip install x"],
    "rm -rf /": ["rm -fr /", "rm -rf build /"],
    "rm -rf ~*": ["rm -rf ~", "rm -rf $HOME/x"],
    "git push *": ["git push", "git -C a --no-pager -c a.b=c push o", "git --git-dir .git push"],
    "git push --force*": ["git push -f", "git push o main --force-with-lease", "git push -uf o main"],
    "git push*--force*": ["git push o -f"],
    "kubectl delete*": ["kubectl -n prod delete pod x", "kubectl --context=a delete pod x"],
    "find * -delete": ["find . -delete -print"],
    "sudo *": ["env sudo ls", "ls; /usr/bin/sudo -v"],
    "curl * | sh": ["curl x|sh", "curl -s x | tee f | sudo /bin/sh -s -- a", "ls && (curl x) | sh"],
    "cd * && make *": ["cd a && make"],
    "> *": ["ls > f", "ls >> f", "ls 2> f", "ls &> f", "{ ls; } >| f", "> f", "ls >& f", "sh -c 'ls > f'"],
    "> /etc/*": ["cd /etc; echo > motd"],
    "git commit -m 'wip*'": ['git commit -m "wip: x"'],
    "*$(*": ["echo $(ls)"],
}
SPARED = {
    "rm -rf*": [
        "rm -r x",
        "rm -f -- -r",
        "echo rm -rf x",
        "grep 'rm -rf' f",
        "cat <<'E'\nrm -rf x\nE",
        'rm -f "./$x"',
    ],
    "rm -rf /": ["rm -rf /tmp/x"],
    "curl -X POST*": ["curl -X GET x"],
    "git checkout -- *": ["git checkout main", "git checkout -b x"],
    "git commit --no-verify*": ['git commit -m "--no-verify is banned"', "git commit -m --no-verify"],
    "git commit -a*": ['git commit -m"add x"'],
    "git branch -D*": ["git branch -d x"],
    "python -c *": ["python -m pytest -c x.ini", "python a.py -c conf"],
    "npm install*": ["npm --silent run install-hooks"],
    "kill -9*": ["kill -19 1"],
    "git push *": ["git stash push", "git -C push status", "git commit -m push", 'git commit -m "$m"'],
    "git push --force*": ["git push --follow-tags", "git push o fix-f"],
    "find * -delete": ["find . -depth -ls -type f"],
    "curl * | sh": ["curl x | sha256sum", "curl x; sh a.sh", "echo 'curl x | sh'"],
    "> *": ["ls 2>&1", "ls > /dev/null", "echo '>' f", "wc < f", "[[ a > b ]]"],
}


def pairs(table):
    return [(pattern, command) for pattern, commands in table.items() for command in commands]


@pytest.mark.parametrize(("pattern", "command"), pairs(CAUGHT))
def test_a_deny_rule_sees_through_disguise(shell, pattern, command):
    assert shell(command, mode="auto", rules=[rule(pattern)]) == "deny"


@pytest.mark.parametrize(("pattern", "command"), pairs(SPARED))
def test_a_deny_rule_spares_other_commands(shell, pattern, command):
    assert shell(command, mode="auto", rules=[rule(pattern)]) == "allow"


@pytest.mark.parametrize(
    "command",
    [
        "rm $flags x",
        'rm x "$(cat flags)"',
        "ls | xargs rm -f",
        "x=-f; true && x=-rf; rm $x y",
        "git $verb",
        'v=" $(a)"; git $v',
        "git p*$x",
    ],
)
def test_an_unknown_word_that_could_satisfy_a_deny_rule_asks(shell, command):
    assert shell(command, mode="auto") == "allow"
    assert shell(command, mode="auto", rules=[rule(["rm -rf*", "git push"])]) == "ask"


@pytest.mark.parametrize(
    "command",
    [
        "python3 - <<'EOF' 2>&1 | tail -5\nprint(1)\nEOF\nlast",
        "cat > a <<'EOF'; last\ntext\nEOF",
        "python - <<PY &\nPYTHON = $HOME\nPY\nlast",
        "if a; then\n\tcat <<-END\n\tENDPOINT\n\tEND\nfi; last",
        "echo '<<E'\nlast\nE",
    ],
)
def test_what_follows_a_heredoc_is_read(shell, command):
    assert shell(command, mode="auto") == "allow"
    assert shell(command, mode="auto", rules=[rule("last")]) == "deny"


UNANALYSABLE = [
    *("", "  ", "echo 'open", "$x", "$(echo ls)", "l? x", "eval ls", "cat f | sh", "curl x | bash -s"),
    *(
        "bash <(curl x)",
        "source <(curl x)",
        'sh -c "$x"',
        "sudo -i",
        "f() { ls; }",
        "coproc ls",
        "time { ls; }",
    ),
    *(
        "cat $(echo .env)",
        "cat $(chroot x pwd)",
        'cat "$f"',
        "grep $pattern",
        'cd "$d"; cat f',
        "ls > $f",
        "ls\0",
    ),
    *("echo $((x))", "echo ${!x}", "echo ${x@P}", "[[ $x -eq 1 ]]", "printf -v x y", "declare -n a=b"),
    *("read 'a[$(x)]'", "alias ls=x", "shopt -s dotglob", "BASH_ENV=x bash -c ls", "PS4=x; set -x"),
    *("git -c alias.p=push p", "sudo --new-flag a b", "sh -c 'ls &>/dev/null rm x'", "echo > ./-delete"),
    *("x=a; while read y; do cat $x; x=$y; done", "for x in a; do y=$z; break; y=a; done; cat $y"),
    pytest.param("echo " + "x" * 2**20, id="over 1 MiB"),
    pytest.param("echo " + "$(echo " * 50 + ")" * 50, id="deep"),
    pytest.param("ls | " * 300 + "ls", id="many stages"),
    pytest.param("ls" + " x" * 50_001, id="many words"),
    pytest.param("for a in {1..999}; do for b in {1..999}; do :; done; done", id="many steps"),
    pytest.param("x=ab; " + "x=$x$x; " * 40, id="doubling"),
    pytest.param("ls|" * 30_000, id="open pipeline"),
    pytest.param(")" * 30_000, id="brackets"),
]


@pytest.mark.parametrize("command", UNANALYSABLE)
def test_what_cannot_be_analysed_asks_whatever_allows_it(shell, command):
    everything = [{"match": {"tools": "*"}, "action": "allow"}]
    assert shell(command, mode="auto", rules=everything) == "ask"
    assert shell(command, mode="deny", rules=everything) == "deny"


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("echo " + "x" * (2**20 - 5), id="1 MiB"),
        pytest.param("ls | " * 255 + "ls", id="stages"),
        pytest.param("ls" + " x" * 49_000, id="words"),
        pytest.param("ls && " * 3000 + "ls", id="list"),
        pytest.param("cat > t.md <<'E'\n" + "| a | b |\n" * 20_000 + "E\nls | wc -l || pwd", id="table"),
    ],
)
def test_large_text_within_the_limits_is_analysed(shell, command):
    assert shell(command) == "allow"


@pytest.mark.parametrize(
    ("pattern", "command", "kind"),
    [
        ("npm run *", "npm run a; npm publish", "ask"),
        ("npm run *", "npm run $(touch x)", "ask"),
        ("npm run *", "npm run a > ~/f", "ask"),
        ("npm run *", "./npm run a", "ask"),
        ("npm run *", "NODE_OPTIONS=x npm run a", "ask"),
        ("npm test", "npm test --x", "ask"),
        ("npm test 2>&1", "npm test 2>&1", "allow"),
        ("rm -rf build", "rm -rf build src", "ask"),
        ("make > /var/log/*", "make > /var/log/a", "allow"),
        ("make > /var/log/*", "make > /var/log/../../etc/motd", "ask"),
        ("make * | tee log", "make a | tee log", "allow"),
        ("make * | tee log", "make a | touch x | tee log", "ask"),
        ("sudo *", "sudo touch x", "ask"),
    ],
)
def test_an_allow_rule_covers_only_what_it_spells(shell, pattern, command, kind):
    assert shell(command, rules=[rule(pattern, "allow")]) == kind


def test_an_earlier_allow_is_an_exception_for_the_command_that_it_wraps(shell):
    rules = [rule("sudo rm /tmp/lock", "allow"), rule("rm *")]
    assert shell("sudo rm /tmp/lock", rules=rules) == "allow"
    assert shell("sudo rm /tmp/lock", rules=rules[::-1]) == "deny"


def test_a_command_may_be_a_list_of_words_or_be_called_cmd(gate):
    host = gate(mode="auto", rules=[rule("rm *")])
    assert host.check("shell", {"command": ["bash", "-lc", "rm x"]}).kind == "deny"
    assert host.check("shell", {"command": "ls", "cmd": "rm x"}).kind == "deny"
    assert host.check("shell", {"command": "find", "args": ["-delete"]}).kind == "ask"
    assert host.check("shell", {"command": 3}).kind == "ask"
    assert host.check("shell", {"command": "ls", "env": {"PATH": "."}}).kind == "ask"


def test_a_decision_names_the_rule_and_each_part(gate):
    decision = gate(rules=[rule("git push*", reason="Open a pull request.")]).check(
        "shell", {"command": "ls | wc -l && git push origin; touch x"}
    )
    assert (
        decision.reason == "`git push origin`: Open a pull request. (denied by rule 1 [git push*] at config)"
    )
    assert (decision.by, decision.level) == ("rule", "L3")
    parts = [(part.text, part.kind) for part in decision.parts]
    assert parts == [("ls", "allow"), ("wc -l", "allow"), ("git push origin", "deny"), ("touch x", "ask")]


def test_no_text_makes_the_gate_fail(gate):
    matchers = [{"paths": "a/*"}, {"hosts": "a.test"}, {"params": {"command": ["a * | b", "rm -rf*", "> a"]}}]
    host = gate(rules=[{"match": match, "action": "deny"} for match in matchers], l3Whitelist=["a"])
    words = "git -C find -exec xargs -I sh -c env sudo cd for in do done case esac if then fi cp -t grep -r"
    words += " sed jq export read [[ ]] (( )) <<E E $( ${ {} ~ ~a * -- - = a= .. / a:// {a,b} é ; 2>&1"
    pieces = [f"{word} " for word in words.split()] + [*"\"'`\\$(){}[]#;&|<>\n !a"]

    @settings(max_examples=1500)
    @given(st.lists(st.sampled_from(pieces), max_size=12).map("".join))
    def holds(text):
        assert "failed in" not in host.check("shell", {"command": text}).reason

    holds()


@pytest.mark.parametrize(
    ("pattern", "command", "kind"),
    [
        *(("make deploy", 'make "$x"', "ask"), ("make deploy", 'make "a$x"', "allow")),
        *(("make *prod", 'make "a$x"', "ask"), ("make *prod", 'make "$x"a', "allow")),
        *(("make *-prod", 'make "$x"od', "ask"), ("make *od", 'make "$x"-prod', "deny")),
        *(("make d*", 'make "e$x"', "allow"), ("make deploy-*", 'make "de$x"', "ask")),
    ],
)
def test_a_partly_known_word_asks_only_if_it_could_match(shell, pattern, command, kind):
    assert (
        shell(command, mode="auto", rules=[{"match": {"params": {"command": pattern}}, "action": "deny"}])
        == kind
    )


def test_a_list_that_is_not_all_words_is_no_command(gate):
    decision = gate(mode="auto").check("shell", {"command": ["sleep", 1]})
    assert (decision.kind, decision.rule) == ("ask", "unanalysable")


@pytest.mark.parametrize(
    ("pattern", "command", "kind"),
    [
        *(("rm -rf build", "rm -fr build x", "allow"), ("rm -rf /", "rm -fr build /", "deny")),
        *(("cat /etc", "cat a /etc", "allow"), ("git push -f origin*", "git push origin2 x -f", "deny")),
        *(("curl -X POST *", "curl a -d POST -X GET", "allow"), ("gh api -X PUT *", "gh pr -X PUT", "allow")),
        *(("tool --delete-all *", "tool --delete", "ask"), ("/bin/rm *", "rm x", "deny")),
        *(("$X *", "X=vi; $X a", "deny"), ('"npm publish" *', "npm publish", "deny")),
        *(("rm -f *", "rm -- -f", "allow"), ("find * -delete", "find . -depth -ls -type d", "allow")),
        *(("python -c *", "python a.py b -c x", "allow"), ("python -c *", "python -W ignore -c x", "deny")),
        *(("docker rm *", "docker --debug run rm", "allow"), ("npm publish*", "npm -x run publish", "allow")),
        *(
            ("* < data", "wc < data", "deny"),
            ("* < data", "wc > data", "allow"),
            ("echo >", "echo > a", "deny"),
        ),
        *(
            ("echo * > *", "ls > a", "allow"),
            ("> ../*", "ls > ../a", "deny"),
            ("TOKEN=* *", "TOKEN=a b", "deny"),
        ),
        *(("*$SECRET*", "a $SECRET", "deny"), ("*`*", "a `b`", "deny"), ("*(*", "f() { :; }", "deny")),
        *(("curl * | sh", "curl a | wc; sh x", "allow"), ("cd * && make *", "cd a; ls; make", "deny")),
    ],
)
def test_a_deny_pattern_means_what_a_person_would(shell, pattern, command, kind):
    assert (
        shell(command, mode="auto", rules=[{"match": {"params": {"command": pattern}}, "action": "deny"}])
        == kind
    )


@pytest.mark.parametrize(
    ("pattern", "command", "kind"),
    [
        *(("make > /srv/*", "make > /srv/a", "allow"), ("make > /srv/*", "make", "ask")),
        *(("make > /srv/*", "make < /srv/a", "ask"), ("make > *.log", 'make > "$x".log', "ask")),
        *(
            ("> /srv/*", "> /srv/a", "allow"),
            ("> /srv/*", "> /opt/a", "ask"),
            ("> /srv/*", "make > /srv/a", "ask"),
        ),
        *(("make > /srv/*", "> /srv/a", "ask"), ("> /srv/*; make", "> /srv/a", "ask")),
        *(("a | b", "a | b", "allow"), ("a | b", "a | c", "ask"), ("a | b", "a | b | c", "ask")),
        *(("a | b", "a | { b; c; }", "ask"), ("PATH=*", "PATH=x", "allow"), ("make", "PATH=x", "ask")),
    ],
)
def test_an_allow_pattern_with_an_operator_covers_only_that_shape(shell, pattern, command, kind):
    assert shell(command, rules=[{"match": {"params": {"command": pattern}}, "action": "allow"}]) == kind


@pytest.mark.parametrize("command", ["uv -q pip install x", "python -u -m pip install x", "uv pip install x"])
def test_pip_is_pip_under_any_name(shell, command):
    assert (
        shell(command, rules=[{"match": {"params": {"command": "pip install *"}}, "action": "deny"}])
        == "deny"
    )
