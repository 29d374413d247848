"""Commands that run other commands."""

import re
from itertools import dropwhile, takewhile
from typing import NamedTuple

from eco_permission_gate.globs import HOLE
from eco_permission_gate.shell.find import RUNS, read_find
from eco_permission_gate.shell.options import Options, flags, read_options
from eco_permission_gate.shell.values import Found, Loose


class Inner(NamedTuple):
    """A command that a wrapper runs: its `words`, or else shell text in `script`."""

    words: list[str]
    script: str | None = None
    env: tuple[str, ...] = ()
    folder: str | None = None


class Unwrapped(NamedTuple):
    inner: list[Inner]
    #: The wrapper has no effect of its own.
    inert: bool = False
    doubt: str = ""
    #: Its own operands, where they are known.
    own: list[str] | None = None


class _Wrapper(NamedTuple):
    flags: str = ""
    #: The flags with which it has no effect of its own; None if it always has.
    inert: str | None = None
    #: How many operands come before the command.
    skip: int = 0
    #: Flags whose value is shell text, and flags whose value is the folder to run in.
    script: str = ""
    folder: str = ""
    #: Flags that start a shell on standard input when no command is given.
    shell: str = ""


_SUDO = "-AbBEHiknPSsvlK --login --shell --preserve-env? --non-interactive -uUgCpRrtTh= --user= --group="
_RUNNER = """-qyvUmn -pw= --quiet --verbose --yes --frozen --locked --no-sync --isolated --no-project
    --offline --active --all-extras --with= --from= --spec= --python= --package= --extra= --group=
    --project= --name= --no-dev --dev --all-groups --all-packages --no-cache --exact --script --module
    --no-install --refresh --no-capture-output --live-stream --env-file= --only-group= --with-requirements=
    --prefix= --upgrade --no-progress --no-group= --no-extra= --with-editable= --no-default-groups
    --prefer-offline --workspace= --workspaces --no --silent"""
_PNPM = "-rws --recursive --parallel --silent --workspace-root -F= --filter= --package="
#: These run a project's tools, so that allowing one is allowing what it runs.
RUNNERS = [
    *(
        "uvx",
        "npx",
        "bunx",
        "uv run",
        "uv tool run",
        "pipx run",
        "poetry run",
        "pipenv run",
        "pdm run",
        "conda run",
    ),
    *("npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "bundle exec", "mise exec", "dotenv run"),
]
_WRAPPERS = {
    "builtin": _Wrapper(inert=""),
    "command": _Wrapper(inert="-p"),
    "time": _Wrapper("-a --append -o= --output=", inert="-pvql --portability --verbose -f= --format="),
    "timeout": _Wrapper(inert="-v --foreground --preserve-status -ks= --kill-after= --signal=", skip=1),
    "nice": _Wrapper(inert="-n= --adjustment="),
    "stdbuf": _Wrapper(inert="-ioe= --input= --output= --error="),
    "env": _Wrapper(
        "-i0v --ignore-environment -u= --unset=",
        inert="",
        script="-S= --split-string=",
        folder="-C= --chdir=",
    ),
    "xargs": _Wrapper(
        "-po --interactive -a= --arg-file=",
        inert="-0rtx --null --no-run-if-empty --verbose -eil? --replace? -EIJLnPsd= --max-args= --max-procs= "
        "--max-lines? --delimiter=",
    ),
    "exec": _Wrapper("-cl -a="),
    "sudo": _Wrapper(_SUDO, folder="-D= --chdir=", shell="-is --login --shell"),
    "doas": _Wrapper("-ns -uC=", shell="-s"),
    "pkexec": _Wrapper("--user="),
    "nohup": _Wrapper(),
    "setsid": _Wrapper("-cfw --fork --wait"),
    "unbuffer": _Wrapper("-p"),
    "busybox": _Wrapper(),
    "caffeinate": _Wrapper("-dimsu -tw="),
    "fakeroot": _Wrapper(),
    "ionice": _Wrapper("-t -cn="),
    "chrt": _Wrapper("-bfior", skip=1),
    "taskset": _Wrapper("-ac", skip=1),
    "chroot": _Wrapper("--userspec= --groups=", skip=1),
    "unshare": _Wrapper("-mnipuUCTfr"),
    "flock": _Wrapper("-sxneuo --nonblock -wE= --timeout=", skip=1, script="-c= --command="),
    "strace": _Wrapper("-cfFtTvyqr -eopsu="),
    "ltrace": _Wrapper("-cfS -eops="),
    "watch": _Wrapper("-bcegtpx -d? --differences? -n= --interval="),
    "xvfb-run": _Wrapper("-a --auto-servernum -ns= --server-args="),
    "cross-env": _Wrapper(),
    "direnv exec": _Wrapper(skip=1),
    **dict.fromkeys(RUNNERS, _Wrapper(_RUNNER, folder="--directory=")),
    **dict.fromkeys(["npx", "npm exec"], _Wrapper(_RUNNER, script="-c= --call=")),
    "conda run": _Wrapper(f"{_RUNNER} -n="),
    "poetry run": _Wrapper(_RUNNER, folder="-C= --directory="),
    **dict.fromkeys(["pnpm exec", "pnpm dlx"], _Wrapper(_PNPM, folder="-C= --dir=")),
}
_WRAPPERS["gtimeout"] = _WRAPPERS["timeout"]
_TABLES = {name: flags(f"{w.flags} {w.inert or ''} {w.script} {w.folder}") for name, w in _WRAPPERS.items()}
_INERT = {name: flags(w.inert) for name, w in _WRAPPERS.items() if w.inert is not None}
_SHELLS = {"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "rbash"}
_SHELL_FLAGS = flags("-cseuxvnl -o= --login --noprofile --norc --version --help")
_SET_OPTIONS = {"errexit", "nounset", "pipefail", "xtrace", "verbose", "noclobber"}
_BASH_ONLY = re.compile(r"\$'|&>|\[\[|(?<!\$)\(\(")  # which another shell reads as more commands
_SH_DIFFERS = re.compile(  # braces stay, a prefix may last, and bash's own builtins fail
    r"\{[^{}\s]*?(?:,|\.\.)|(?<![^\s;&|(`])\w++\+?="
    r"|\b(?:declare|typeset|let|local|source|pushd|popd|read|mapfile|readarray|builtin|time)\b"
)
_AS_USER = flags("-lmpfqe --login -c= --command= -sgGu= --shell=")
_ASSIGNMENT = re.compile(r"[^=\0]+=")
_MARKS, _COUNTS = flags("-IJi --replace"), flags("-nLl --max-args --max-lines")
_FD_RUNS = re.compile(r"-[HIsigFaLpu]*[xX]|--exec(?:-batch)?")
_FED = "it runs a shell on text that the gate cannot see"

#: These run their command in the shell itself, so it can change folder and set variables.
SAME_SHELL = {"builtin", "command", "time"}
NAMES = {
    *(name.split()[0] for name in _WRAPPERS),
    *_SHELLS,
    "find",
    "su",
    "runuser",
    "script",
    "parallel",
    "fd",
    "fdfind",
    "git",
}


def unwrap(name: str, args: list[str], piped: list[Found] | None, stdin: str | None) -> Unwrapped | None:
    """What the command runs. `piped` are the paths on its input if `find` feeds it, `stdin` its heredoc."""
    if name == "find":
        return _find(args)
    if name in _SHELLS:
        return _shell(name, args, stdin)
    if name in ("su", "runuser", "script"):
        scripts = read_options(args, _AS_USER).values(("-c", "--command"))
        return Unwrapped([Inner([], script) for script in scripts], doubt="" if scripts else _FED)
    if name == "parallel":
        return Unwrapped([], doubt=_FED)
    if name in ("fd", "fdfind", "git"):
        return _on_request(name, args)
    if name == "uv" and "tool" in args[:5] and args[(i := args.index("tool")) + 1 :][:1] == ["run"]:
        args = args[:i] + args[i + 1 :]  # it takes the options of `uv run`
    for i, word in enumerate(args[:6] if name not in _WRAPPERS else ()):  # `uv -q run` is `uv run -q`
        if f"{name} {word}" in _WRAPPERS and (i == 0 or args[0][:1] == "-"):
            name, args = f"{name} {word}", args[:i] + args[i + 1 :]
            break
    if name not in _WRAPPERS or (name == "command" and args[:1] in (["-v"], ["-V"])):
        return None
    options = read_options(args, _TABLES[name], leading=True)
    if not options.listed and args not in (["--help"], ["--version"]):
        return Unwrapped([], doubt=f"the options of {name} are not understood")
    return _generic(name, options, piped)


def _generic(name: str, options: Options, piped: list[Found] | None) -> Unwrapped:
    wrapper = _WRAPPERS[name]
    inert = name in _INERT and all(flag in _INERT[name] for flag, _ in options.given)
    skipped, words = options.operands[: wrapper.skip], options.operands[wrapper.skip :]
    if any(isinstance(word, Loose) for word in skipped):
        return Unwrapped([], doubt=f"an operand of {name} is computed")
    sets = name in ("env", "cross-env", "sudo", "time")
    env = tuple(takewhile(lambda word: word == "-" or _ASSIGNMENT.match(word), words)) if sets else ()
    words = words[len(env) :]
    if any(isinstance(word, Loose) for word in env):
        return Unwrapped([Inner(words)], doubt=f"an operand of {name} is computed")
    folder = next(reversed(options.values(flags(wrapper.folder))), None) if wrapper.folder else None
    scripts = options.values(flags(wrapper.script)) if wrapper.script else []
    if name == "watch" or scripts or (name == "flock" and words[:1] == ["-c"]):
        text = " ".join(scripts + words[name == "flock" :])
        return Unwrapped([Inner([], text, env, folder)], doubt="env -S is not followed" * (name == "env"))
    if name == "mise exec" and "--" in words:  # the tools' versions come first
        words = words[words.index("--") + 1 :]
    if name == "xargs":
        words = _xargs(options, piped)
    if not words:
        return Unwrapped([], doubt=_FED if options.has(flags(wrapper.shell)) or name == "chroot" else "")
    own = [value for flag, value in options.given if flag not in _INERT.get(name, ())] + skipped
    return Unwrapped([Inner(words, None, env, folder)], inert, own=[] if inert else own)


def _xargs(options: Options, piped: list[Found] | None) -> list[str]:
    words = options.operands or ["echo"]
    marks = options.values(_MARKS)
    later = dropwhile(lambda given: given[0] not in _MARKS, options.given)
    if any(flag in _COUNTS and (flag, value) != ("-n", "1") for flag, value in later):
        words = [*words, Loose(HOLE)]  # for GNU xargs, a count cancels an earlier mark
    whole = bool(marks) or options.has(("-0", "--null"))
    items: list[str] = [HOLE if marks else Loose(HOLE)]
    if (
        piped
        and len(piped) * len(words) < 100_000
        and not options.has(("-a", "--arg-file", "-d", "--delimiter"))
    ):
        items = [Found(found.root, found.names, whole and found.whole) for found in piped]
    return _fill(words, marks[-1] or "{}", items) if marks else words + items


def _fill(words: list[str], mark: str, items: list[str]) -> list[str]:
    """Put `items` where `mark` stands alone, and a hole where it is part of a word."""
    if HOLE in mark:
        return [HOLE]
    part = items[0] if len(items) == 1 else HOLE
    filled = []
    for word in words:
        if word == mark:
            filled += items
        elif mark in word:
            text = word.replace(mark, part)
            filled.append(Loose(text) if isinstance(word, Loose) else text)
        else:
            filled.append(word)
    return filled


def _find(args: list[str]) -> Unwrapped | None:
    if RUNS.isdisjoint(args):
        return None
    find = read_find(args)
    found: list[str] = [*find.found]
    if len(found) * len(args) > 10**6:
        return Unwrapped([], doubt="it has too many folders and commands")
    inner = []
    for words, moves in find.commands:
        # `-execdir` runs beside each file, so only its `{}` is still known.
        elsewhere = moves and any(word != "{}" and word[:1] not in "-/" for word in words[1:])
        inner.append(Inner(_fill(words, "{}", found), None, (), HOLE if elsewhere else None))
    return Unwrapped(inner, own=[])


def _on_request(name: str, args: list[str]) -> Unwrapped | None:
    """The commands that `fd -x`, `git bisect run`, `git submodule foreach` and `git rebase -x` are given."""
    for i, word in enumerate(args, 1):
        if name != "git" and _FD_RUNS.fullmatch(word):
            return Unwrapped([Inner([*args[i:], HOLE])])
        if (
            name == "git"
            and word in ("run", "foreach")
            and not {"bisect", "submodule"}.isdisjoint(args[max(i - 4, 0) : i])
        ):
            return Unwrapped([Inner([], " ".join(dropwhile(lambda w: w[:1] == "-", args[i:])))])
        if name == "git" and word == "rebase":
            scripts = read_options(args[i:], flags("-x= --exec=")).values(("-x", "--exec"))
            return Unwrapped([Inner([], script) for script in scripts])
    return None


def _shell(name: str, args: list[str], stdin: str | None) -> Unwrapped | None:
    options = read_options(args, _SHELL_FLAGS, leading=True)
    first = options.operands[0] if options.operands else None
    plain = options.listed and _SET_OPTIONS.issuperset(options.values(("-o",)))
    if options.has(("--version", "--help")) and plain:
        return None
    if options.has(("-c",)) and first is not None:
        clear = plain and first[:1] != "+" and (name == "bash" or not _BASH_ONLY.search(first))
        doubt = "" if clear else f"{name} may read this text in another way"
        inert = name == "bash" or (name in ("sh", "dash") and not _SH_DIFFERS.search(first))
        return Unwrapped([Inner([], first)], inert, doubt, own=[])
    if first is None or options.has(("-s",)) or not plain or is_stream(first) or first[:1] == "+":
        return Unwrapped([] if stdin is None else [Inner([], stdin)], doubt=_FED)
    return None  # a script file is a program like any other


def is_stream(path: str) -> bool:
    """Whether a script's path is unknown, or is a pipe and not a file."""
    return HOLE in path or path == "-" or bool(re.search(r"(?:^|/)(?:dev|proc)/|(?:^|/)stdin$", path))
