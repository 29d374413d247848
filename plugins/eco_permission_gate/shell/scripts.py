"""Whether the small programs given to sed, awk and jq, and a few other operands, only read."""

import re
from collections.abc import Callable

from eco_permission_gate.shell.values import HOLE


def _until(name: str, regex: bool) -> str:
    """Text up to the delimiter in group `name`. Seds differ on one in brackets, so that is refused."""
    other = rf"(?!(?P={name}))"
    if not regex:
        return rf"(?:\\.|{other}[^\\\n])*+(?P={name})"
    bracket = rf"\[\^?+\]?+(?:\[:[a-z]++:\]|(?!\[[:.=]){other}[^\]\n])*+\]"
    return rf"(?:\\.|{bracket}|{other}[^\\\n\[])*+(?P={name})"


def _address(name: str) -> str:
    return rf"(?:[+~]?[0-9]++(?:~[0-9]++)?|\$|(?:\\|(?=/))(?P<{name}>[^\\\n\[\]]){_until(name, True)}[IM]*+)"


# The commands `w`, `W`, `r`, `R` and `e`, and the flags `w` and `e` of `s`, are not here.
_SED_COMMAND = re.compile(
    rf"[\s;]*+(?:{_address('a')}(?: *+, *+{_address('b')})?)?[ !]*+"
    r"(?:[{}]|#[^\n]*+|[aic][^\n]*+(?<!\\)"
    rf"|(?:s(?P<s>[^\\\n\[\]]){_until('s', True)}{_until('s', False)}[gpiImM0-9]*+"
    rf"|y(?P<y>[^\\\n]){_until('y', False) * 2}"
    r"|[pPdDnNgGhHxzF=]|[lqQ] *+[0-9]*+|[:btT] *+\w*+) *+(?=[;}\n]|\Z))[\s;]*+",
    re.DOTALL,
)
_AWK_EFFECTS = re.compile(r"system|getline|ENVIRON|ARGV|SYMTAB|@|(?<!\|)\|(?!\|)|\\\n")
_AWK_PLAIN_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*+"')
_JQ_EFFECTS = re.compile(r"(?<![.\w])(?:env|import|include|modulemeta)\b|\$\s*ENV\b")


def _sed(script: str) -> bool:
    pos = 0
    while pos < len(script) and (match := _SED_COMMAND.match(script, pos)):
        pos = match.end()
    return pos == len(script)


def _awk(program: str) -> bool:
    # A quote inside a regex or a comment would pair up wrongly, so strings are dropped only without those.
    bare = _AWK_PLAIN_STRING.sub('""', program)
    text = program if "/" in bare or "#" in bare else bare
    if _AWK_EFFECTS.search(text):
        return False
    # `>` redirects only in a print statement, which a semicolon or brace ends unless it is in a string.
    after = text.partition("print")[2]
    statements = re.findall(r"print[^;}]*+", text) if text is bare else [after]
    return not any(">" in statement for statement in statements)


#: Each takes the text operands of a command.
CHECKS: dict[str, Callable[[list[str]], bool]] = {
    "sed": lambda scripts: all(HOLE not in script and _sed(script) for script in scripts),
    "awk": lambda scripts: all(HOLE not in script and _awk(script) for script in scripts),
    "jq": lambda scripts: not any(HOLE in script or _JQ_EFFECTS.search(script) for script in scripts),
    "date": lambda operands: all(operand.startswith("+") for operand in operands),  # any other sets the clock
    "ps": lambda operands: all(re.fullmatch(r"[auxwfjlrcmv]+|[0-9,]+", o) for o in operands),  # `e` shows env
    "git-config": lambda keys: (
        len(keys) == 1 and bool(re.fullmatch(r"(?:user|core|init|pull|push|branch)\.[\w./-]+", keys[0]))
    ),
}
