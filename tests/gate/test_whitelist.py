"""What is allowed with default settings, and what is not. The commands are only classified."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

QUIET = r"""
ls -la src | wc -l
cat README.md | head -n 20
git status --short && git diff --cached --stat
git --no-pager log --oneline -5 --format='%h %s'
git -C sub log -1
git -c color.ui=never diff HEAD~1 -- src
git branch -a --contains HEAD
git branch --list 'fix/*'
git tag
git remote -v
git stash list
git config user.name
git show HEAD:README.md
LC_ALL=C sort -k2,2n -t, names.txt | uniq -c
CI=1 GIT_PAGER=cat git log
/bin/ls /etc
grep -rn TODO src --include='*.py'
grep -c x .env.example
rg -n 'def \w+' -g '*.py' src
find . -name '*.py' -not -path './.venv/*' -exec grep -n main {} +
find . -type f -print0 | sort -z | xargs -0 wc -l
find / -name '*.conf' 2>/dev/null | head
sed -n '10,20p;/x/,/y/{s/a/b/g;p}' file
sed -E 's/[^/]*$//; s|a|b|2' file
awk -F: '$3 > 100 {print $1 "|" $2}' /etc/passwd
awk '/a|b/ {n++} END {print n/2}' file
jq -r --arg v x.key '.items[] | .api.key' data.json
timeout 5 nice -n 3 cat notes.txt
bash -lc 'ls && pwd'
sh -c 'cat "$HOME/notes.txt"'
command -v python && python --version
[ -f setup.py ] && echo yes || echo no
[[ -d src && "$x" == a* ]] || exit 1
if test -e .env; then echo there; fi
for ((i = 0; i < 3; i++)); do echo $i; done
i=0; while [ $i -lt 3 ]; do i=$((i + 1)); done
n=$(ls | wc -l); echo $((n * 2))
f=notes.txt; cat "$f"; f=other.txt; cat "$f"
DIR=src; ls "$DIR"
case "$1" in a|b) echo one;; *) echo two;; esac
set -euo pipefail; export LC_ALL=C; ls
ls src | while IFS= read -r line; do echo "$line"; done
cat src/{a,b}.py
diff <(sort a) <(sort b)
echo done > out.txt
echo $PATH $USER "$(pwd)"
ls -la .env ~/.ssh
date +%F; ps aux; uname -a
pip list --format=json
eco-host check shell command=ls
git log @{u}..HEAD
find src -print0 | xargs -0 file
apropos disk
nice -5 ls
EPOCHS=10; echo $EPOCHS
[ $? -ne 0 ] && printf '%d' $?
find src 2>/dev/null | xargs cat
cat dev/root/a /proc/cpuinfo /dev/shm/root/fd
sh -c 'ls --color=never'
n=$(wc -l < a); head -n $n b; echo $((n + 1))
for ((i=0; i<2; i++)); do for ((j=i; j<2; j++)); do echo $j; done; done
while read -u 3 v; do echo "$v" >&2; done 3< a
cat < a > /dev/stderr
ls >& out.log
find src | xargs -n1 -I{} cat {}
find src | xargs -I{} -n1 cat {}
ps -ef --forest; ps -eo pid,rss --sort=-rss; gzip -l a.gz
rg -- -x src
set -x; echo "$v"
set -e; [ -n "$MY_API_KEY" ]
ls >&- 2>&-
lsof -nP -iTCP:80 -sTCP:LISTEN
find src | xargs -I{} file {}
export CI=1 TZ=UTC
find "$x/src" -name a
find . -exec echo "a$x" {} \;
awk '{print $1; if ($2 > 3) n++}' a
git show "v$x"
git diff $(git merge-base main HEAD) --stat
cd src && ls && cd - && cat README.md
pushd src && popd && cat README.md
for i in $(seq 1 5); do sleep $((i*2)); done
jq 'select(.name == "import")' a.json
xxd -l 64 a.bin
cat src/id_rsa_utils.py .env.d.ts
git ls-files | xargs grep -n TODO
[ -n "$MY_API_KEY" ] && echo set
# only a comment
""".strip().splitlines()

ASKS = r"""
./ls
bin/cat x
sudo ls
PATH=. ls
PATH=.; ls
export GIT_DIR=x; git status
for PATH in .; do ls; done
read PATH < f; ls
env LD_PRELOAD=x.so ls
env
printenv
set
export
ps eww
ps -o environ
rg -l --json KEY .env
echo ref > x/HEAD
echo $GITHUB_TOKEN
x=$DB_PASSWORD; echo "$x"
cat <<< "$OPENAI_API_KEY"
jq -n env
awk 'BEGIN {print ENVIRON["HOME"]}'
cat /proc/self/environ
git -C /elsewhere status
cd /elsewhere && git status
git -c core.fsmonitor=./x status
git --exec-path=. log
git diff --output=f
git diff --ext-diff
git log --outp=f
git grep -O x
git branch new
git branch -m a b
git tag v1
git remote add o u
git reflog expire --all
git stash pop
git config user.name x
git config --list
git fetch
git diff $(cat revs)
git diff -- /dev/null "$(echo .env)"
git show "HEAD:$(echo .env)"
git diff ~ build
xxd -ps .env
xxd -ps a b
tree -Lo 1 f
grep --group-separator -l KEY .env
find . -delete
find . -fprint f
find . -exec rm {} +
find . -ok touch x \;
find $dir -name x
find "$dir" -name x
find . -name $pattern
find . -exec echo "$x" -delete \;
sort -o f f
sort --compress-program=x f
sort "$flag" f
uniq a b
xxd a b
tree -o f
rg --pre ./x y
fd -x rm
sed -i s/a/b/ f
sed -n 'w f' x
sed 's/a/b/w f' x
sed 's/a/b/e' x
sed '1e id' x
sed -e p -e 'r .env' x
sed -f script x
sed "s/a/$b/" x
awk 'BEGIN {system("x")}'
awk '{print > "f"}' x
awk '{print "a;b" > "f"}' x
awk '{print | "sh"}' x
awk '{"id" | getline x}' x
awk '{print /"/; system("x") } #"' x
awk -f prog x
date -s 10:00
date 01011200
hostname other
less +'!id' f
tar -tf host:a.tar
gzip f
time -o f ls
xargs -a list rm
ls | xargs cat
zsh -c ls
bash script.sh
python x.py
python -m pip list
npm test
export PATH=x
export CI=1 FOO=1
export TZ FOO
[ -n "$MY_API_KEY" -a x = "$MY_API_KEY" ]
[ "$MY_API_KEY" = x ]
git --paginate log
git --exec-path=x log
./git -P log
git -C $x log
find . -name $x
find $x/src
find . -exec echo "$x" -delete \;
find . -fprint x
find . -unknown
sort -k $x a
DEBUG=rm; command -5 export DEBUG=ls; $DEBUG a
printf $! -v 'a[$(rm x)]' x
read -p $! -d 'a[$(rm x)]' < a
find . ! -name $!$! -name -delete
IFS=1; uniq -f $((312)) a
git log -iS --output=a
git log -iS "$(echo --output=a)"
find src -type f | xargs -0 xxd -c
sh -c 'find . ! -name {a,-name} -delete'
sh -c 'DEBUG=src; DEBUG=-delete :; find $DEBUG'
zcat -rf .
wc --files0 .env
awk 1 -F .env
LC_ALL=$MY_API_KEY
TIMEFORMAT=$MY_API_KEY; time ls
v=$(ls); while true; do echo "$v"; v=$MY_API_KEY; done
false && MY_API_KEY=1; echo $MY_API_KEY
export DEBUG='b[$(rm x)]'; bash -c '((DEBUG=1/0)); ((DEBUG))'
cat /dev/fd/3 3>>.env
cat /dev/shm/../fd/3 3>>.env
cd /dev; cat ../dev/./stderr 2>>.env
cd ~; echo a > /proc/./thread-self/cwd/notes
ps -axu e
find 'a .env b' |& xargs cat
find 'a .env b' 2>&1 | xargs cat
CI=()echo rm x
v=(a)#; rm x
echo a >&'$(rm x)'
echo a 1<~/notes >/dev/stdout
{ echo a >&0 >/dev/stdout; } < ~/notes
ls | xargs -I{} -L1 find .
ls | xargs -I{} -n2 cat
v='b[$(rm x)]'; ((v=1/0)); ((v))
v=$(cat a); [[ a == b && v=1 -eq 1 ]]; ((v))
DEBUG=1; DEBUG='b[$(rm x)]' let DEBUG
v=$((1)); while true; do ((v)); v=$(cat a); done
a=1; echo $((a$?))
echo $(( $(wc -l 2>&1 <a) ))
echo $(( $(git rev-parse HEAD) ))
find . ! -name $(wc -l <a) -name -delete
awk -F $! x 'BEGIN { system("rm x") }'
ls $! $! $! $! $!
DEBUG=-delete; \time export DEBUG=src; find $DEBUG
FUNCNAME=a; find $FUNCNAME-delete
env -u HOME bash -c 'find $HOME-delete'
unzip -l -- -l a.zip
tar -tf -- --index-file=a
git stash list -- --output=a
xz -td a.xz
xz -t -d a.xz
xxd a -i
uniq a 99999999999>/dev/null
git diff /dev/null "src/../$(echo .env)"
set +e -x; v=$MY_API_KEY
bash --norc -xc 'v=$MY_API_KEY'
test -n "$MY_API_KEY" x
echo $_
ps -auxe
ps -efo pid
strings @a
find src | sort 1 | xargs cat
<&-rm ls -rf src
find . <&--delete
find src -type f -exec uniq {} +
git ls-files -z | xargs -0 sed -n p
set -ex; [ -n "$MY_API_KEY" ]
set -o xtrace; v=$MY_API_KEY
bash -x -c '[ -n "$MY_API_KEY" ]'
v=${w:?$MY_API_KEY}
jq -R . --arg a --arg -r .env
jq -R -- . --arg a .env
git diff src/../../../.. src
uv pip list
find src | xargs file
LD_PRELOAD=x; ls
sort x$v
file x"$@"
file x"${v[@]}"
file x"${v:-"$@"}"
file x"$v"*
{ cat; } <<< "$MY_API_KEY"
sort "-k1$x" "-$x" a
sed "s/a/$x/" a
jq "$x" a
jq '"\(env)"' a
awk '{print /;/ > "f"}' a
git config credential.helper
git show -- "$x"
git diff --no-index ~ /
./timeout 5 ls
timeout 5 wc -c "$MY_API_KEY"
pip list --outdated
curl example.com
mkdir x
ls > ../outside
cat < /dev/tcp/example.com/80
""".strip().splitlines()


@pytest.mark.parametrize("command", QUIET)
def test_a_harmless_command_is_allowed(shell, command):
    assert shell(command) == "allow"


@pytest.mark.parametrize("command", ASKS)
def test_a_command_that_writes_runs_code_or_leaks_asks(shell, command):
    assert shell(command) == "ask"


def test_a_variable_that_is_set_and_not_well_known_is_not_printed(shell, monkeypatch):
    assert shell("echo $DATABASE_URL") == "allow"
    monkeypatch.setenv("DATABASE_URL", "postgres://u:p@db/x")
    assert shell("echo $DATABASE_URL") == shell("DATABASE_URL=x; ls") == "ask"
    monkeypatch.setenv("NODE_ENV", "test")
    assert shell("echo $NODE_ENV") == "allow"


def test_a_file_named_like_a_flag_is_seen_through_a_glob(shell, workspace):
    assert shell("sort *") == "allow"
    (workspace / "-ovictim").touch()
    assert shell("sort *") == "ask"


@pytest.mark.parametrize(
    ("entry", "command", "kind"),
    [
        ("npm test", "npm test -- --watch", "allow"),
        ("npm test", "npm 'test x'", "ask"),
        ("git ", "git status; touch x", "ask"),
        ("echo", "echo $MY_API_KEY", "ask"),
        ("sed", "sed -i s/a/b/ f", "allow"),
        ("PYTHONPATH=src pytest", "CI=1 PYTHONPATH=src pytest -q", "allow"),
        ("PYTHONPATH=src pytest", "PYTHONPATH=/tmp pytest", "ask"),
        ("pytest", "PYTHONPATH=src pytest", "ask"),
        ("pytest", "timeout 60 pytest", "allow"),
        ("pytest", "sudo pytest", "ask"),
        ("pytest", "./pytest", "ask"),
        ("git commit", "git --no-pager -C sub commit", "allow"),
        ("git commit", "git -C /elsewhere commit", "ask"),
        ("git commit", "git -c core.hooksPath=x commit", "ask"),
        ("sudo systemctl status", "sudo systemctl status nginx", "allow"),
        ("uv run pytest", "uv run pytest -q", "allow"),
        ("uv run", "uv run ruff check", "allow"),
        ("xargs", "ls | xargs rm", "ask"),
        ("find", "find . -delete", "allow"),
        ("find", "find . -exec rm {} +", "ask"),
        ("curl", 'curl -H "Authorization: $API_TOKEN" example.com', "allow"),
    ],
)
def test_a_users_entry_is_a_prefix_of_whole_words(shell, entry, command, kind):
    assert shell(command, l3Whitelist=[entry]) == kind


def test_an_allow_gives_the_reason_of_the_part_that_needed_one(gate):
    decision = gate(l3Whitelist=["make"]).check("shell", {"command": "ls && make && ls"})
    assert decision.reason.startswith("`make`: whitelisted by")


def test_the_whitelist_applies_to_shell_tools_only(gate):
    call = {"command": "ls"}
    assert gate().check("mcp__box__run", call).kind == "ask"
    assert gate(shellTools=["mcp__box__*"]).check("mcp__box__run", call).kind == "allow"


def test_no_sed_script_is_allowed_that_sed_itself_calls_unsafe(gate):
    if subprocess.run(["sed", "--sandbox", "p"], input=b"", capture_output=True).returncode:
        pytest.skip("needs GNU sed")
    host = gate()
    pieces = [*"/[]\\;{}\n|^#,!1 psayibwer:", "s/a/b/", "s/", "[:alpha:]", "w f", "/g"]

    @settings(max_examples=600)
    @given(st.lists(st.sampled_from(pieces), min_size=1, max_size=7).map("".join))
    def holds(script):
        if host.check("shell", {"command": f"sed -n -e '{script}'"}).kind == "allow":
            # With --sandbox and no input, sed only compiles the script.
            done = subprocess.run(["sed", "--sandbox", "-n", "-e", script], input=b"", capture_output=True)
            assert b"sandbox" not in done.stderr

    holds()
