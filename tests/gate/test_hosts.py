"""The `hosts` matcher. The commands are only classified."""

import pytest

from eco_host import ConfigError


def rule(action, **match):
    return {"match": match, "action": action}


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
        *(
            ("curl --trace ~/x URL", "ask"),
            ("cd ~; git clone URL/a.git", "ask"),
            ("git clone URL/a", "allow"),
        ),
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


@pytest.mark.parametrize(
    ("tool", "args", "kind"),
    [
        ("fetch", {"url": "https://other.test\\@example.com"}, "ask"),
        (
            "fetch",
            {"url": "https://example.com", "retries": 3, "host": "", "note": "see file://a/b"},
            "allow",
        ),
        ("fetch", {"note": "no address"}, "ask"),
        ("shell", {"command": 'curl "https://$user@example.com"'}, "ask"),
    ],
)
def test_an_allow_needs_a_host_that_every_client_would_read_so(gate, tool, args, kind):
    assert gate(rules=[rule("allow", hosts="example.com")]).check(tool, args).kind == kind


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        *(("scp a me@db:x", "deny"), ("rsync -a x example.com:y", "deny"), ("tool example.com:y", "allow")),
        *(('tool "$x"', "ask"), ("timeout 5 echo https://example.com", "allow")),
    ],
)
def test_a_host_may_be_spelt_as_scp_does(shell, command, kind):
    assert shell(command, mode="auto", rules=[rule("deny", hosts=["db", "example.com"])]) == kind


@pytest.mark.parametrize("host", ["example.com/a", "example.com:80", "a b"])
def test_a_hosts_entry_that_could_never_match_is_an_error(gate, host):
    with pytest.raises(ConfigError, match="expected a host"):
        gate(rules=[rule("deny", hosts=host)])


def test_a_host_that_clients_read_differently_may_match_a_deny_rule(gate):
    host = gate(mode="auto", rules=[rule("deny", hosts="example.com")])
    assert host.check("fetch", {"url": "https://example.com\\@other.test"}).kind == "ask"
