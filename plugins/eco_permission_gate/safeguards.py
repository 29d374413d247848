"""Files that need more care than their level gives: secrets, files that run later, and the product's own."""

import os
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from eco_permission_gate.globs import HOLE, shell_matches
from eco_permission_gate.paths import CHANGING, Folders, Target, Tree, is_under

_SECRET = re.compile(
    r"""/(?:
        \.env(?:[._*-][^/]*)? | \.envrc | [^/]+\.(?:env|pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|tfstate)
      | id_(?:rsa|dsa|ecdsa|ed25519)[\w-]* | \.ssh(?:/.*)? | \.gnupg(?:/.*)? | \.aws(?:/.*)? | \.azure(?:/.*)?
      | \.config/(?:gcloud|gh|op|rclone|sops)(?:/.*)? | \.kube(?:/config[^/]*)? | \.docker/config\.json
      | [._]netrc | \.git-credentials | \.npmrc | \.pypirc | \.pgpass | \.my\.cnf | \.vault-token | \.s3cfg
      | \.password-store(?:/.*)? | \.?credentials\.(?:json|toml|tfrc\.json) | \.(?:cargo|gem)/credentials
      | service[-_]?account[^/]*\.json | \.codex/auth\.json | \.gemini/oauth_creds\.json
      | \.claude\.json | huggingface/token | \.boto | \.dev\.vars | \.streamlit/secrets\.toml
      | \.(?:bash|zsh)_history | etc/g?shadow-? | ssh_host_\w+_key | proc/.+/environ | run/secrets/.*
    )\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_NOT_SECRET = re.compile(
    r"(?:[./](?:example|sample|template|dist|defaults)(?:\.env)?|\.pub|\.d\.ts|/known_hosts|\bprocess\.env)\Z",
    re.IGNORECASE,
)
# A word of an unknown program that only ends like a secret's file: prose, a query of yq or jq, or sed's `s`.
_NO_PATH = re.compile(r"(?:\s[^/]{0,255}|/\.\w+\.key|/(?:\.[\w-]{1,100}){2,9}\.(?:env|key)|/s/[^/]+/[^/]+)\Z")
_SECRET_NAMES = (".env", ".env.local", ".netrc", ".npmrc", "id_rsa", "id_ed25519", "credentials", "shadow")
# A file called HEAD can make its folder a repository, whose config git then obeys.
_RUNS_LATER = re.compile(
    r"""/(?:
        \.(?:bashrc|bash_profile|bash_login|bash_logout|bash_aliases|profile|zshrc|zshenv|zprofile|zlogin
            |zlogout|cshrc|tcshrc|kshrc|envrc|gitconfig|vimrc|mcp\.json|claude\.json|pre-commit-config\.yaml)
      | \.config/(?:fish|git|autostart|systemd)/.* | \.ssh/(?:authorized_keys2?|config|rc)
      | \.git | \.git/(?:.*/)?(?:hooks(?:/.*)?|config|config\.worktree|commondir) | \.husky/.*
      | \.claude/(?:settings[^/]*\.json|(?:hooks|commands|agents)/.*)
      | \.codex/(?:config\.toml|hooks\.json|rules/.*)
      | \.gemini/settings\.json | \.cursor/(?:mcp|hooks|cli)\.json | \.vscode/(?:tasks|settings|mcp)\.json
      | (?-i:HEAD) | \.githooks/.* | \.github/hooks/.* | opencode\.jsonc? | \.aider\.conf\.yml
      | Library/Launch(?:Agents|Daemons)/.* | var/spool/cron/.*
    )\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_SYSTEM_START_UP = tuple(
    f"/etc/{name}"
    for name in ("profile", "bash.bashrc", "zsh", "cron", "sudoers", "systemd/", "ld.so.preload")
)
# The subcommands of eco-host that change nothing, under each that can.
_OWN_SUBCOMMANDS: dict[str, tuple[str, ...]] = {
    "init": (),
    "run": (),
    "mcp": (),
    **dict.fromkeys(["claude", "codex", "gemini"], ()),  # of eco-hook, which would record what it is told
    "grant": ("list",),
    "hook": ("status",),
    "audit": ("verify", "query", "summary", "tail", "export", "report", "key"),
    "memory": ("search", "show", "tree", "stats", "export"),
}
_OWN_PROGRAM = re.compile(r"(?:.*/|-[A-Za-z]*m)?eco[-_]ho(?:st|ok)(?:\.[\w.]+|@.*)?", re.DOTALL)


def _is_secret(path: str) -> bool:
    return bool(_SECRET.search(path[-4096:])) and not _NOT_SECRET.search(path[-64:])


def _may_name_a_secret(glob: str) -> bool:
    """Whether a glob is aimed at secrets. `*` and `*.json` are not, but `.e*` and `*.pem` are."""
    if _is_secret("/" + glob.rstrip("*")):
        return True
    glob = glob.lower()
    if not glob.strip("*?.") or len(glob) >= 100:
        return False
    return any(map(partial(shell_matches, glob), _SECRET_NAMES))


def concern(target: Target, folders: Folders) -> str:
    """Why touching `target` needs approval, or nothing."""
    mode = target.mode
    if mode == "name":
        return ""
    if mode == "read" and target.unknown:
        return "cannot be analysed: the file that it reads is computed"
    if mode != "write":
        for name in target.names:
            if _is_secret(name) and not (
                mode == "any" and _NO_PATH.search(name) and not os.path.lexists(name)
            ):
                return f"{name} may hold secrets"
        name = target.path.rpartition("/")[2]
        if name[:1] == "." and ("*" in name or "?" in name or "[" in name) and _may_name_a_secret(name):
            return f"{name} may match secrets"
        if target.tree and (reason := _search_concern(target, target.tree, folders)):
            return reason
    for name in target.names if mode in CHANGING else ():
        if _RUNS_LATER.search(name[-4096:]) or name.startswith(_SYSTEM_START_UP):
            return f"{name} runs code later"
    return ""


def _search_concern(target: Target, tree: Tree, folders: Folders) -> str:
    if is_under(folders.real_home, target.real):
        return f"it searches all of {target.real}, which holds the home folder's secrets"
    for glob in tree.names:
        if _may_name_a_secret(glob):
            return f"{glob} may match secrets"
    # A virtual environment may be called `.env`; of folders, only the well-known ones hold secrets.
    for child in target.children:
        if _is_secret(child) and (_is_secret(child + "/x") or not os.path.isdir(child)):
            return f"the search would print from {child}, which may hold secrets"
    return ""


class OwnFiles:
    """The config, the policy file, `ECO_HOME` and the files that plugins own."""

    def __init__(self, owned: tuple[Path, ...]) -> None:
        # In lower case, since a disk may ignore it.
        self._paths = {f"{p.lower()}/": p for path in owned for p in (str(path), os.path.realpath(path))}
        self._keys = tuple(self._paths)

    def changed_by(self, target: Target) -> str:
        """The one that a change to `target` may reach, or nothing."""
        if target.unknown:  # what is known of it may already be inside a folder of ours
            folder = target.path.partition(HOLE)[0].rpartition("/")[0]
            return folder and self.changed_by(Target(folder, target.mode, None))
        tree = target.tree
        for name in target.names:
            name = name.lower().rstrip("/") + "/"
            for key, own in self._paths.items() if tree or name.startswith(self._keys) else ():
                if name.startswith(key):
                    return own
                if tree and key.startswith(name) and any(map(tree.takes, _names(own, target))):
                    return own
        return ""


def _names(own: str, target: Target) -> Iterator[str]:
    """The names by which a filtered search from `target` can reach `own`, or a file in it."""
    yield from Path(own).parts[len(Path(target.real).parts) - 1 :]
    for _, folders, files in islice(os.walk(own), 100):
        yield from folders + files


def own_subcommand(words: list[str]) -> str:
    """The subcommand of eco-host in `words` that changes its files, or nothing."""
    for i, word in enumerate(words if "eco" in "".join(words) else ()):
        # Its name may also be an operand, as in `mypy src/eco_host`.
        runs = (
            not i
            or ("python" in words[0] and (word[:1] == "-" or re.fullmatch("-[A-Za-z]*m", words[i - 1])))
            or words[i - 1] in ("run", "exec", "--")
        )
        if runs and _OWN_PROGRAM.fullmatch(word):
            return _subcommand(words[i + 1 : i + 50])
    return ""


def _subcommand(rest: list[str]) -> str:
    names = [w for w, before in zip(rest, ["", *rest], strict=False) if w[:1] != "-" and before != "--config"]
    first, second = [*names, "", ""][:2]
    if HOLE in first:
        return "…"
    harmless = _OWN_SUBCOMMANDS.get(first)
    if (
        harmless is None
        or (harmless and second in (*harmless, ""))
        or rest in ([first, "--help"], [first, second, "--help"])
    ):
        return ""
    return f"{first} {second}".strip() if harmless else first
