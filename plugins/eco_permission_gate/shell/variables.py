"""What the gate knows about variables by their names."""

import os
import re
from functools import lru_cache

from eco_host import redact

_HARMLESS = re.compile(
    r"(?:CI|LANG|LANGUAGE|LC_[A-Z]+|TZ|TERM|COLUMNS|LINES|NO_COLOR|FORCE_COLOR|CLICOLOR|CLICOLOR_FORCE"
    r"|CARGO_TERM_COLOR|DEBUG|VERBOSE|LOG_LEVEL|NODE_ENV|RUST_BACKTRACE|RUST_LOG|GIT_TERMINAL_PROMPT"
    r"|GIT_OPTIONAL_LOCKS|PYTHON(?:UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|IOENCODING|UTF8|FAULTHANDLER)"
    r"|TIME_STYLE|BLOCK_?SIZE|IFS)=.*|(?:GIT_)?PAGER=(?:cat)?",
    re.DOTALL,
)
_EVALUATED = re.compile(
    r"BASH.*|ENV|PS[0-4]|PROMPT_COMMAND|S?RANDOM|SECONDS|OPTIND|HISTCMD|LINENO|MAILCHECK|SHELLOPTS"
    r"|GLOBIGNORE|EXECIGNORE|POSIXLY_CORRECT|PWD|OLDPWD|DIRSTACK|E?UID|PPID|FUNCNAME|GROUPS|EPOCH(?:SECONDS|REALTIME)"
    r"|PIPESTATUS|TIMEFORMAT"
)
_STEERING = re.compile(
    r"(?:LD|DYLD|GIT|NODE|NPM|npm|PIP|UV|XDG|ECO|SSH|AWS|CARGO|RIPGREP)_\w+|(?:PYTHON|PERL|RUBY|LESS)\w*"
    r"|[A-Z_]*PATH(?<!_PATH)|path|HOME|SHELL|IFS|EDITOR|VISUAL|\w*PAGER|TMPDIR|HIST\w+|(?i:\w+_proxy)"
)
_PUBLIC = re.compile(
    r"\w*(?:PATH|HOME|DIR|ROOT|PREFIX|VERSION)|USER|USERNAME|LOGNAME|SHELL|SHLVL|PWD|OLDPWD|HOSTNAME|DISPLAY"
    r"|EDITOR|VISUAL|PAGER|VIRTUAL_ENV|CONDA_DEFAULT_ENV"
)


def is_harmless(assignment: str) -> bool:
    """Whether `NAME=value` before a command leaves it the same command."""
    return bool(_HARMLESS.fullmatch(assignment))


def is_evaluated(name: str) -> bool:
    """Whether bash runs this variable's value, or reads the text that follows differently for it."""
    return bool(_EVALUATED.fullmatch(name))


def is_inherited(name: str) -> bool:
    """Whether only the environment can have set a variable that the script has not."""
    return name[0].isalpha() and not is_evaluated(name)


def steers_programs(name: str) -> bool:
    """Whether setting this, even without `export`, can change what later commands do."""
    return bool(_STEERING.fullmatch(name)) or name in os.environ


@lru_cache(maxsize=1024)
def _names_a_secret(name: str) -> bool:
    return bool(redact({name: ""})[name])


def may_be_secret(name: str) -> bool:
    """Whether an inherited variable may hold a secret: by its name, or for being set and not well known."""
    if name == "_" or _names_a_secret(name):  # `$_` is the last word of any earlier command
        return True
    return name in os.environ and not (_PUBLIC.fullmatch(name) or is_harmless(f"{name}="))
