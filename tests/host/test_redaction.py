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

#: `§` stands for the secret, `¶` for a line break and `␛` for the escape character.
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
run --password -§
run --password --§
run --password --oauth2-token §
aws configure set aws_secret_access_key -§
PASSWORD=ab&§
PASSWORD=ab;§
PASSWORD=ab|§
PASSWORD=ab&&§
PASSWORD=&§
password: ab&&§
password: ab"§
PASSWORD=ab`§
mysql -pab&§
run --github-pat §
githubPat: §
AZURE_DEVOPS_PAT=§
password = correct horse §
PASSWORD ?= §
PASSWORD += §
password = b"§"
password = '''§'''
password = ("§")
"password" : [ "§" ]
password:§
password:/§
password: &a §
password: !!str §
password:¶  - §
private_key: |¶  abc def¶  §
define('DB_PASSWORD', '§');
os.environ.setdefault("API_KEY", "§")
headers.set("Authorization", "Basic §")
conn.setPassword("§")
requests.get(u, auth=("bob", "§"))
HTTPBasicAuth("bob", "§")
const apiKey: string = "§";
let token: &str = "§";
var password string = "§"
#define API_KEY "§"
<add key="ApiKey" value="§"/>
<property name="password" value="§"/>
<input type="password" value="§">
<password type="x">§</password>
{"name": "DB_PASSWORD", "value": "§"}
[{"Key":"password","Value":"§"}]
ParameterKey=DBPassword,ParameterValue=§
["run", "--password", "§"]
The password is §
my api key is §
API key: §
Secret Key = §
**Password:** §
**Password**: §
`API_KEY`: §
| password | §  |
password	§
%22password%22%3A%22§%22
redirect=a%3Ftoken%3D§
{&quot;password&quot;:&quot;§&quot;}
{\\\"password\\\":\\\"§\\\"}
a\npassword=§
a\nTOKEN=§
a\nsk-§§
a\nghp_§§§
echo bob:§ | chpasswd
echo § | passwd --stdin bob
echo § | gh auth login --with-token
sudo -S ls <<< §
docker login --password-stdin <<< "§"
printf '%s' § | docker login --password-stdin
htpasswd -b f bob §
mongosh -u bob -p §
mongodump -u bob -p§
sqlcmd -S h -U sa -P §
ldapsearch -D cn=a -w §
smbclient //h/s -U bob%§
sqlplus bob/§@db
7z a -p§ a.7z
keytool -storepass § -keypass §
ssh-keygen -N § -f k
vault login §
gh secret set X --body §
gh secret set X -b §
aws ssm put-parameter --name x --type SecureString --value §
az keyvault secret set --name x --value §
kubectl create secret generic s --from-literal=password=§
ConvertTo-SecureString "§" -AsPlainText
Connect -Password §
net user bob § /add
tool /password:§
wget --http-password=§ x
http -a bob:§ example.com
curl --oauth2-bearer § x
curl -u "bob:two § words" x
curl -u §§: https://x
mysql -u root \¶  -p§
docker login \¶ -u bob \¶ -p §
redis-cli AUTH §
requirepass §
masterauth §
bob:§@tcp(db:3306)/app
jdbc:oracle:thin:bob/§@db
ALTER USER bob IDENTIFIED WITH mysql_native_password BY '§'
CREATE USER bob IDENTIFIED BY "§"
CREATE USER bob IDENTIFIED BY §
SET PASSWORD FOR bob = '§'
DefaultEndpointsProtocol=https;AccountKey=§==;E=x
SharedAccessKey=§
"auths":{"r":{"auth":"§"}}
PrivateKey = §
PresharedKey = §
psk="§"
wpa_passphrase=§
DBPASS=§
pwd=§
passcode: §
X-Amz-Security-Token: §
SESSIONID=§
mnemonic: abandon §
SENTRY_DSN=https://§§§@o1.ingest.sentry.io/1
https://api.telegram.org/bot123456789:AA§§§/getMe
hvs.§§§
dckr_pat_§§§
lin_api_§§§
GOCSPX-§§
AGE-SECRET-KEY-1§§
dapi0123456789abcdef0123456789abcdef§
ntn_§§§
pplx-§§§
r8_§§§
tvly-§§§
sbp_§§§
glrt-§§
ATATT3§§§
bob:$6$salt$§§:19000:0
␛[1mghp_§§§
PASSWORD=ab&§ ./run
PASSWORD=a&b;§|c
TOKEN=a;password: §
curl https://example.com/\?token\=§
docker run -e "PASSWORD=two § words" image
mysql -e "use a; show tables" -p§
echo "TOKEN="§
tls.key: LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0t§
password                              = "§"
password:                              §
"name": "DB_PASSWORD",¶                              "value": "§"
password：§
const apiKey =¶  "§";
SECRET_KEY = (¶    "§"¶)
password = '''¶§¶'''
PRIVATE_KEY="a¶§"
mysql -p' §' db
password = b" §"
"api_keys": [¶  "a",¶  "§"¶]
"credentials": {¶  "a": "§"¶}
{'api_key': SecretStr('§')}
[('Authorization', 'Basic §')]
[(b'x-api-key', b'§')]
␛[36mtoken␛[0m=␛[35m§␛[0m
␛[01;31m␛[Kpassword␛[m␛[K: §
token=a,password: §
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
psql --password -h host
psql --password --host=db1
grep token -A10 file
grep password --include=*.py3 .
bypass=1 compass=2 passed: 12
the password is wrong
Token usage: 1234
my_path=/a/b
fields = ["password", "email"]
settings.get("token", "default")
get_secret("db/prod")
def read(name, pwd=None):
docker login -u bob && docker run -p 80:80 image
docker run -v secrets:/run/secrets image
htpasswd -c file bob
vault login -method=oidc
net user bob /delete
echo hello | sudo tee file
"""


@pytest.mark.parametrize("spelling", SPELLINGS.strip().split("\n"))
def test_a_secret_is_masked_by_its_shape(spelling):
    text = spelling.replace("§", SECRET).replace("¶", "\n").replace("␛", "\x1b")
    for padding in ("", "İ, a line\n" * 200):
        redacted = redact(f"{padding}{text}\n{padding}")
        assert SECRET not in redacted and MASK in redacted and redacted.startswith(padding)
    assert SECRET not in redact(json.dumps({"command": text}, ensure_ascii=False))


def test_a_secret_is_found_wherever_it_stands_in_a_long_text():
    for size in range(2**16 - 40, 2**16 + 2):
        assert SECRET not in redact(f"{' ' * size}ConvertTo-SecureString '{SECRET}'")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("PASSWORD=ab&cd", "PASSWORD=§"),
        ("PASSWORD=ab&cd ./run", "PASSWORD=§ ./run"),
        ("run --password -abc --verbose", "run --password § --verbose"),
        ("https://h/?token=x&page=2&q=a", "https://h/?token=§&page=2&q=a"),
        ("Password=x;User Id=bob", "Password=§;User Id=bob"),
        ("TOKEN=x;PATH=/tmp make", "TOKEN=§;PATH=/tmp make"),
        ("TOKEN=x|sh", "TOKEN=§|sh"),
        ("TOKEN=x&rm -rf y", "TOKEN=§&rm -rf y"),
        ("TOKEN=x&./run", "TOKEN=§&./run"),
        ("TOKEN=x$(rm -rf y)", "TOKEN=§$(rm -rf y)"),
        ("TOKEN=`cat file`", "TOKEN=`cat file`"),
        ('TOKEN="x$(rm -rf y)"', 'TOKEN=§$(rm -rf y)"'),
        ("echo password: x`rm -rf y`", "echo password: §`rm -rf y`"),
        ("echo $(cat file) | sudo -S ls", "echo $(cat file) | sudo -S ls"),
        ("echo 密码:x;rm -rf y", "echo 密码:§;rm -rf y"),
        ("\x1b[1mtoken\x1b[0m=x next", "\x1b[1mtoken\x1b[0m=§ next"),
        ("echo password: x;rm -rf y", "echo password: §;rm -rf y"),
        (r'"a\tb\nsshpass -p x ssh\nls"', r'"a\tb\nsshpass -p § ssh\nls"'),
    ],
)
def test_a_mask_ends_where_the_secret_must(text, expected):
    assert redact(text) == expected.replace("§", MASK)


@pytest.mark.parametrize("text", HARMLESS.strip().split("\n"))
def test_harmless_text_is_left_alone(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "TOKEN=x; deploy now",
        "TOKEN=x deploy now",
        "TOKEN=x && deploy now",
        "TOKEN=x & deploy now",
        "TOKEN=x&&deploy now",
        "TOKEN=x;deploy now",
        "TOKEN=x|deploy now",
        "curl -u bob:x;deploy now",
        "curl -d 'password=x' example.com && deploy now",
        'curl "https://example.com/?token=x" && deploy now',
        'docker run -e "TOKEN=x" image deploy now',
        'sh -c "mysql -px" && deploy now',
        'sh -c "TOKEN=x deploy now"',
        'echo "Your password:" && deploy now && echo "done"',
        "`run --token x`: deploy now",
        "TOKEN=$(deploy now)",
        "echo password: x && deploy now",
        'echo "TOKEN=" ; deploy now ; echo ""',
        "echo '-----BEGIN PRIVATE KEY-----'; deploy now",
        'git commit -m "Fix\n\nUse --password x" && deploy now && echo "done"',
        f"curl 'https://example.com/?q={'a' * 400}&token=x'; deploy now; echo 'done'",
        "# token = it's old\ndeploy now\necho 'done'",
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


@pytest.mark.parametrize(
    "data",
    [
        ["mysql", "-u", "root", f"-p{SECRET}"],
        ["sshpass", "-p", f"two; {SECRET}", "ssh"],
        ["curl", "-u", f"bob:{SECRET}"],
        ["docker", "login", "-p", SECRET],
        {"Name": "password", "Value": SECRET},
        {"selector": "#password", "value": SECRET},
        {"element": "Password input", "text": SECRET},
        ["sshpass", "-p", SECRET, "\ud800"],
        {"pwd": SECRET},
    ],
)
def test_a_secret_is_masked_by_its_place_and_where_it_comes_back(data):
    assert SECRET not in json.dumps(redact(data))
    assert SECRET not in redact(f"refused {SECRET}", given={"data": data})


def test_harmless_lists_and_fields_keep_their_values():
    data = [
        ["ssh", "-p", "22"],
        {"pwd": "/srv"},
        {"element": "Search", "text": "a"},
        {"name": "a", "value": 1},
    ]
    assert redact(data) == data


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
    "7z=", "htpasswd -", "token=a&", '"token=a" ', "token=(", "token\\n", "--token -",
    "token\x1b[0m", "token=a,", 'token: [\n"', 'token=(\n"a"', "token=a'",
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


@pytest.mark.parametrize(
    ("name", "masked"),
    [
        *[
            (name, True)
            for name in ("API_KEY_OPENAI", "GITHUB_TOKEN_READONLY", "apiKeyBackup", "auth_token_ci")
        ],
        *[
            (name, False)
            for name in ("TOKEN_LIMIT", "API_KEY_ENV_VAR", "token_kind", "ACCESS_TOKEN_EXPIRES_IN")
        ],
    ],
)
def test_a_secrets_name_may_go_on_to_say_whose_it_is(name, masked):
    assert ("abc123" not in redact(f"{name}=abc123 run")) == masked
    assert (redact({name: "abc123"})[name] != "abc123") == masked
