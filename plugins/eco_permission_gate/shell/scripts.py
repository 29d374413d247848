"""Whether the small programs given to sed, awk and jq, and a few other operands, only read."""

import re
from collections.abc import Callable

from eco_permission_gate.globs import HOLE


def _until(name: str, regex: bool) -> str:
    """Text up to the delimiter in group `name`. In a regex, one in brackets is no delimiter."""
    other = rf"(?!(?P={name}))"
    if not regex:
        return rf"(?:\\.|{other}[^\\\n])*+(?P={name})"
    bracket = r"\[\^?+\]?+(?:\[:[a-z]++:\]|(?!\[[:.=])[^\]\n])*+\]"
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
# A string, a comment, or a regex where a slash cannot be a division.
_AWK_LITERAL = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"|#[^\n]*+'
    r"|(^|[(,~!{};&|=\n])[ \t]*+/(?:[^/\\\n\[]|\\.|\[\^?+\]?+(?:\[:\w+:\]|[^]/\\\n])*+\])*+/"
)
_JQ_EFFECTS = re.compile(r"(?<![.\w])(?:env|import|include|modulemeta)\b|(?<![.\w])ENV\b")


def _sed(script: str) -> bool:
    pos = 0
    while pos < len(script) and (match := _SED_COMMAND.match(script, pos)):
        pos = match.end()
    return pos == len(script)


def _awk(program: str) -> bool:
    bare = _AWK_LITERAL.sub(r'\1""', program)
    # A slash that is left may open a regex, and a quote in that would have paired up wrongly.
    trusted = '"' not in bare.partition("/")[2] and "\\\n" not in program
    text = bare if trusted else program
    # `>` redirects only in a print statement.
    prints = re.findall(r"print[^;}]*+" if trusted and "/" not in bare else r"(?s)print.*", text)
    return not _AWK_EFFECTS.search(text) and not any(">" in statement for statement in prints)


def _jq(program: str) -> bool:
    plain = "#" not in program and "\\" not in program  # so a quote opens or closes a string, and no more
    return HOLE not in program and not _JQ_EFFECTS.search(
        re.sub(r'"[^"]*+"', '""', program) if plain else program
    )


#: Each takes the text operands of a command.
CHECKS: dict[str, Callable[[list[str]], bool]] = {
    "sed": lambda scripts: all(HOLE not in script and _sed(script) for script in scripts),
    "awk": lambda scripts: all(HOLE not in script and _awk(script) for script in scripts),
    "jq": lambda scripts: all(map(_jq, scripts)),
    "date": lambda operands: all(operand.startswith("+") for operand in operands),  # any other sets the clock
    "ps": lambda operands: all(re.fullmatch(r"[auxwfjlrcmv]+|[0-9,]+", o) for o in operands),  # `e` shows env
    "git-config": lambda keys: (
        len(keys) == 1 and bool(re.fullmatch(r"(?:user|core|init|pull|push|branch)\.[\w./-]+", keys[0]))
    ),
}
