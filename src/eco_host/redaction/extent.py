"""Where a secret value ends. All that could be the secret is taken, but not a command that follows it."""

import re
from functools import cache

#: Programs that are taken for a command wherever they could be one.
COMMAND = (
    r"(?:(?:rm|rmdir|mv|cp|dd|ln|ls|cat|tee|tar|find|sed|chmod|chown|shred|truncate|mkfs[.\w]*|kill|pkill"
    r"|reboot|shutdown|halt|poweroff|sudo|su|env|eval|exec|xargs|echo|(?:ba|da|z)?sh|python[\d.]*|perl|ruby"
    r"|node|npm|npx|pip|make|git|docker|kubectl|curl|wget|ssh|scp|nc)(?![^\s;&|)\"'])"
    r"|(?:\.\.?|~|/(?:usr|s?bin|tmp|opt|home))/)"
)
#: The start of a command whose output stands in a word.
SUBSTITUTION = rf"(?:\$\(|`){COMMAND}"
#: A quote that is followed by this closes something.
CLOSES = rf"(?:[),;\]}}]*+(?:\s|$)|&&|\|\||[;&|]{COMMAND}|,[\"'])"

# `PASSWORD=ab&cd` is one value in a file of settings, and two commands in a shell. What is joined on with
# no space is part of the secret, unless it reads as a command or as the next parameter.
_JOINT = (
    rf"(?![;&|]++{COMMAND}|(?:&&|\|\|)[a-z][a-z_-]*+(?![^\s;&|])|[;|][a-z][a-z_-]*+ ++[^\s#&|]"
    r"|[&;](?:amp;)?_?(?:[A-Za-z][a-z]++[_. -]?){1,6}+(?:[A-Z]{2,3}|\d|\[\w*+\])?=(?!=)"
    r"|[&;][A-Z][A-Z_]{2,}+=(?!=)|&[a-z]=)"
    r"[;&|]++(?=[^\s\"'`]|[\"']\w)"
)
#: Text that is quoted inside a JSON string, up to its closing quote.
IN_JSON = r'\\"(?:[^\\]|\\[^"])*+'
_QUOTED = {'"': rf'(?:(?!{SUBSTITUTION})[^"\\]|\\.)', "'": "[^']"}  # one character inside each quote


@cache
def _value(enclosing: str) -> re.Pattern[str]:
    opened = "|".join(
        f"(?!{q}{CLOSES})" * (q == enclosing) + f"{q}{inside}*+{q}?" for q, inside in _QUOTED.items()
    )
    # A quote inside a word may be an apostrophe, or close one that was opened out of `open_quote`'s sight.
    in_a_word = "|".join(rf"(?!{q}{CLOSES}){q}(?:(?!\n){inside})*+{q}?" for q, inside in _QUOTED.items())
    return re.compile(
        rf'[bfr]?{IN_JSON}(?:\\")?'
        r"|\w*+[(\[]\s*+(?:(?:\"[^\"\n]*+\"|'[^'\n]*+'),?\s*+)++[)\]]"
        rf"|(?:[bfr$]?(?:{opened}))?(?:(?<=[=:(\[\"'])(?:{opened})|{in_a_word}|\\."
        rf"|(?!{SUBSTITUTION})(?:[^\s\"'\\;&|`]|`(?=[^\s:]))|{_JOINT})*+",
        re.DOTALL,
    )


def open_quote(text: str, at: int) -> str:
    """The quote that its line has left open before `at`, if any."""
    line = text[max(at - 300, 0) : at].rpartition("\n")[2]
    return max((q for q in _QUOTED if (line.count(q) - line.count(f"\\{q}")) % 2), key=line.rfind, default="")


def value_end(text: str, start: int) -> int:
    """The end of the word that begins at `start`, or `start` if there is none."""
    found = _value(open_quote(text, start)).match(text, start)
    return found.end() if found else start
