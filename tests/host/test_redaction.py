import dataclasses
import json
import logging
import subprocess
import sys
from typing import Annotated

import orjson
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eco_host import Decision, redact

SECRET = "hunter2Xy9"
MASK = "[REDACTED]"

#: `§` stands for the secret, and `¶` for a line break.
SPELLINGS = r"""
export TOKEN=§
PGPASSWORD=§ psql
MYSQL_PWD=§ mysql
GH_PAT=§ gh
DB_PASS='two § words' run
API_KEY_PROD=§
SECRET_KEY_BASE=§
OPENAI_KEY=§
stripeKey=§
run --password §
run --password=§
run --password "a §"
run --password \¶  §
run --api-key §
run --client-secret §
curl -u bob:§ https://example.com
curl -H "Authorization: Basic §" example.com
curl -H 'X-Api-Key: §' example.com
curl -d 'user=a&password=§' example.com
curl -b "session=§" example.com
Authorization: Bearer §
sent Bearer § to it
Set-Cookie: a=§; b=§
https://bob:§@example.com/x
redis://:§@cache
https://§§§@example.com/a.git
postgres://u:p@§@db/app
postgres://u:ab/§@db/app
https://example.com/?access_token=§&a=b
https://example.com/?X-Amz-Signature=§
https://hooks.slack.com/services/T0/B0/§
{"password": "§"}
{'password': '§'}
{\"password\": \"§\"}
{"password":¶ "§"}
{"secrets": ["a", "§"]}
{"credentials": {"a": "§"}}
password: §
password: it's§
password: |¶  §¶other: 1
password: str = "§"
os.environ["API_KEY"] = "§"
$env:API_KEY = "§"
ENV API_KEY §
- name: DB_PASSWORD¶  value: §
<password>§</password>
Server=db;Pwd=§;
machine example.com login bob password §
aws configure set aws_secret_access_key §
//registry.example.com/:_authToken=§
docker login -u bob -p §
echo § | docker login --password-stdin
mysql -uroot -p§
redis-cli -a §
sshpass -p § ssh host
openssl rsa -passin pass:§
zip -P § a.zip
CREATE USER bob WITH PASSWORD '§'
CREATE USER bob IDENTIFIED BY '§'
密码：§
sk-ant-api03-§§
sk_live_§§
ghp_§§§§
github_pat_§_§
xoxb-123-§§
AIza§§§
eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.§
-----BEGIN RSA PRIVATE KEY-----¶Proc-Type: 4,ENCRYPTED¶¶§¶-----END RSA PRIVATE KEY-----
-----BEGIN OPENSSH PRIVATE KEY-----\n§§\n§
"""

HARMLESS = r"""
the token expired
max_tokens=100
tokenizer=bert author=bob use_auth=true
PRIMARY_KEY=id PWD=/home/user
secrets.yaml:3: unknown key
cat: credentials.json: No such file
tests/test_auth.py::test_token PASSED
get_token is L1
git commit -m "fix password reset"
grep -rn api_key src/
grep "password=" a.txt b.txt
grep token main2.py
ssh -p 22 host && mkdir -p secrets/x
sort --key=2
if token == "x":
http://localhost:8080/a@b
git clone https://bob@example.com/a git@example.com:a/b.git
pip install scikit-learn task-1234567890abcdefgh
docker run -u 1000:1000 curlimages/curl
docker login --password-stdin registry
run --no-auth file.txt --token-file path
bearer of bad news
hf_hub_download_with_retry
commit 9fceb02d0ae598e95dc970b74767f19372d61af8
-----BEGIN PUBLIC KEY-----
"""


@pytest.mark.parametrize("spelling", SPELLINGS.strip().split("\n"))
@pytest.mark.parametrize("padding", ["", "a line\n" * 200], ids=["short", "long"])
def test_a_secret_is_masked_by_its_shape(spelling, padding):
    redacted = redact(padding + spelling.replace("§", SECRET).replace("¶", "\n") + "\n" + padding)
    assert SECRET not in redacted and MASK in redacted and redacted.startswith(padding)


@pytest.mark.parametrize("text", HARMLESS.strip().split("\n"))
def test_harmless_text_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "TOKEN=x; deploy now",
        "TOKEN=x deploy now",
        "`run --token x`: deploy now",
        "TOKEN=$(deploy now)",
        "echo password: x && deploy now",
        'echo "TOKEN=" ; deploy now ; echo ""',
        "echo '-----BEGIN PRIVATE KEY-----'; deploy now",
    ],
)
def test_a_mask_does_not_hide_the_command_beside_it(text):
    assert "deploy now" in redact(text)


@pytest.mark.parametrize(
    "key",
    [
        "password",
        "db_passwd",
        "apiKey",
        "X-API-Key",
        "AWS_SECRET_ACCESS_KEY",
        "refreshToken",
        "Cookie",
        "数据库密码",
    ],
)
@pytest.mark.parametrize("value", [SECRET, 123456, ["a"], {"a": "b"}])
def test_a_secret_is_masked_by_its_key_at_any_depth(key, value):
    assert redact({"outer": [{key: value, "user": "bob"}]}) == {"outer": [{key: MASK, "user": "bob"}]}


@pytest.mark.parametrize("key", ["AKIA" + "A1" * 8, "sk-" + "abcdefghij" * 3])
def test_a_key_is_masked_whole(key):
    assert redact(f"use {key} here") == f"use {MASK} here"


def test_harmless_keys_keep_their_values():
    data = {"max_tokens": 5, "token_count": 1, "key": "a", "author": "b", "password_file": "c", "auth": True}
    assert redact(data) == data


def test_a_secret_is_masked_by_the_label_beside_it():
    login = dataclasses.make_dataclass("Login", ["password"])(SECRET)
    data = [["run", "--token", SECRET], ("Cookie", SECRET), {"name": "API_KEY", "value": SECRET}, login]
    assert SECRET not in json.dumps(redact(data))


def test_the_original_is_not_changed_and_a_cycle_ends():
    data = {"password": SECRET}
    data["self"] = data
    assert redact(data) == {"password": MASK, "self": "[NESTED]"}
    assert data["password"] == SECRET


FRAGMENTS = st.lists(st.sampled_from(["token", "=", ": ", '"', "'", "\\", " ", "\n", "\ud800", MASK, "abcd"]))
LEAVES = st.one_of(
    st.none(), st.booleans(), st.integers(), st.integers(0, 5000).map(lambda n: 10**n), st.floats(),
    st.binary(), st.dates(),
    st.text(st.characters()), FRAGMENTS.map("".join), st.builds(object),
)  # fmt: skip


@given(
    st.recursive(
        LEAVES,
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(LEAVES, inner),
        max_leaves=10,
    )
)
def test_the_result_is_always_json(value):
    redacted = redact(value)
    assert orjson.loads(orjson.dumps(redacted)) == redacted


@given(FRAGMENTS.map("".join), FRAGMENTS.map("".join))
def test_any_arguments_can_be_given(argument, text):
    orjson.dumps(redact({"text": text}, given={"command": argument, "token": [argument], argument: {}}))


def test_hostile_text_takes_linear_time():
    """The allowance of CPU is there to end a pattern that runs away."""
    code = r"""
import resource
from eco_host import redact
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for piece in [
    "a", " ", "\\", "token=", 'token:"', "token: {", "token:\n ", 'token=\\"', "token a", "://a:", "://",
    "sk-", "eyJ-", "bearer ", "-----BEGIN PRIVATE KEY-----", "mysql ", "login ", "curl -u",
    "echo ", "<token>", "password '", "name: token ", "zip -", "Aa", "\n",
]:
    redact("password-stdin curl </ value: token: " + piece * (200_000 // len(piece)))
redact("sk-" * 300_000)
redact("x" * 10**7, given={"secrets": [f"secret {n}" for n in range(10**5)]})
"""
    subprocess.run([sys.executable, "-c", code], check=True)


class TestASecretDoesNotComeBack:
    """Bare in a message, it has neither its key nor a shape."""

    @pytest.fixture(autouse=True)
    def _debug(self, caplog):
        caplog.set_level(logging.DEBUG, "eco_host")

    @pytest.mark.parametrize(
        "args",
        [
            {"password": SECRET},
            {"password": f'"{SECRET}\n'},
            {"headers": {"Authorization": f"Bearer {SECRET}"}},
            {"command": f"run --password '{SECRET}' --verbose"},
            {"url": f"https://bob:{SECRET}@example.com"},
        ],
    )
    def test_in_a_tool_s_error_or_result(self, make_host, args):
        def login(**args):
            bare = args.get("password", SECRET)
            raise ValueError(f"refused {bare}, {bare!r}, {json.dumps(bare)}")

        host = make_host([])
        host.tool(login)
        message = host.call("login", args).error.message
        assert "refused" in message and SECRET not in message
        assert redact({"lines": [f"got {args.get('password', SECRET)}"]}, given=args) == {
            "lines": [f"got {MASK}"]
        }

    def test_in_a_validation_error(self, make_host):
        host, long = make_host([]), f"{SECRET}-" * 20

        def refuse(value):
            raise ValueError(f"{value} is weak")

        @host.tool
        def outer(password: Annotated[str, pydantic.AfterValidator(refuse)]): ...

        @host.tool
        def inner(password: str):
            pydantic.TypeAdapter(int).validate_python(password)

        for tool, password, cause in [
            ("outer", long, "weak"),
            ("inner", long, "integer"),
            ("inner", [long], "string"),
        ]:
            message = host.call(tool, {"password": password}).error.message
            assert SECRET not in message and cause in redact(message)

    @pytest.mark.parametrize(
        "hook", ["tools_pre_execute", "tools_dispatch", "tools_post_execute", "tools_result"]
    )
    def test_in_a_plugin_s_failure(self, make_host, plugin, caplog, hook):
        host = make_host([plugin(**{hook: lambda call: int(call.args["password"])})])
        host.tool(lambda password: None, name="login")
        assert SECRET not in repr(host.call("login", {"password": SECRET})) + caplog.text
        assert "Traceback" in caplog.text

    @pytest.mark.parametrize(
        "approver", [lambda request: True, lambda request: int(request.call.args["password"])]
    )
    def test_in_a_reason(self, make_host, plugin, caplog, approver):
        policy = plugin(tools_pre_execute=lambda call: Decision.ask(f"is {call.args['password']} right?"))
        host = make_host([policy], approver=approver)
        host.tool(lambda password: None, name="login")
        assert SECRET not in repr(host.call("login", {"password": SECRET})) + caplog.text


def test_logs_are_redacted_one_line_each_and_never_on_stdout(make_host, caplog, capsys):
    log = make_host([]).ctx.log
    log.warning(
        "sent\nTOKEN=%s", SECRET, api_key=SECRET, user="bob", exc_info=ValueError(f"--token {SECRET}")
    )
    [message] = caplog.messages
    assert SECRET not in message and "\n" not in message and "user='bob'" in message
    assert capsys.readouterr().out == ""
