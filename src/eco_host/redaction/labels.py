"""A secret that follows its name: `TOKEN=x`, `"password": "x"`, `Cookie: x`, `--password x`."""

import re
import string

from eco_host.redaction.extent import CLOSES, COMMAND, IN_JSON, SUBSTITUTION, open_quote, value_end
from eco_host.redaction.names import names_a_secret

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_NAME = re.compile(r"[\w.-]{2,100}+", re.ASCII)
_SIGN = re.compile(
    r"(?:\\?[\"']|\\|\*\*|`)?\]?"
    r"(?:[\s,]++\\?[\"']?(?:Parameter)?[Vv]alue\\?[\"']?(?= ?[:=])| string(?= =))?"
    r"[ \t\xa0]*+(?P<sign>=>|[:?+]=|=(?!=)|:(?!:|//)|：|,(?= ?b?\\?[\"'])|(?<=\w)\((?=[\"']))[ \t\xa0]*+"
    r"|[ \t]++(?:is:? ++|\| ++)?(?=\S)"
)
_LEAD = re.compile(r"(?i:(?:basic|bearer|digest|token) ++)?(?:\\\n\s*+|(?<!\w=)\r?\n[ \t]++(?=[\"']))?")
# After a colon, a value runs to the end of the line, of the enclosing quotes or of the command.
_TO_THE_END = re.compile(
    r"\{(?:[^}\n]|\n\s*+(?=[\"'}]))*+\}?|\[(?:[^\]\n]|\n\s*+(?=[\"'\]]))*+\]?"
    r"|[|>][-+]?\r?\n(?P<indent>[ \t]++).*+(?:\n(?P=indent).*+)*+"
    r"|(?:\r?\n[ \t]*+- [^\s:]++(?=\s*?$)|\r?\n[ \t]++[^\s:]++(?=\s*?$))++"
    r"|(?P<type>(?:str|string|bytes|SecretStr)(?: \| None)? ?= ?|[&\w.\[\]<>?]{1,30}+ = (?=[\"'])"
    r"|(?=\w++\([\"']))"
    rf"|(?:(?!{SUBSTITUTION})[^\r\n\"';&|]|(?<=\w)'(?=\w)"
    rf"|(?<=[^\s\\])\"(?=\w)|(?![;&|]++{COMMAND})[;&|]++(?=\S)"
    r"|; (?=[\w.-]{1,100}=))++",
    re.MULTILINE,
)
_NOT_A_VALUE = re.compile(rf"""(?i:true|false|null|none)(?![^\s,;)}}])|"?\$\(|(?<=\w= ){COMMAND}""")
# Any other word with a dash may be the secret.
_OPTION = re.compile(r"(?:--[a-z]++(?:-[a-z]++)*+(?:=|(?!\S))|(?:-[A-Za-z]?|--)(?!\S))")
_FILE_NAME = re.compile(r"\.(?:[a-z]{1,2}|cfg|conf|cpp|env|ini|java|json|log|pem|toml|tsx|txt|xml|ya?ml)$")
_RANDOM_WORD = re.compile(r"(?=[^\s\d]{0,100}\d)(?=[^\sa-zA-Z]{0,100}[a-zA-Z])[^\s/.][^\s.]{5,200}+(?!\.\w)")
_SETTER = re.compile(r"\b(?:set|setenv|setx|ENV|define) \Z")
_SETTING_CALL = re.compile(r"(?:^|\.)(?:[Ss]et|with)|[Aa]uth$")
_CALL = re.compile(r"\w\([\"']\Z")
_ONE_SETTING = re.compile(r"(?:(?<!\S)(?:-e?|--env|export) |Environment=)[\"']\Z")
_QUOTED = re.compile(rf"""\s*+b?(?:{IN_JSON}\\"|"(?:[^"\\]|\\.)*+"|'[^']*+')""", re.DOTALL)
_CLOSING = re.compile(rf"[\"']{CLOSES}")


def labelled(text: str, at: int) -> tuple[int, int]:
    """The span of the secret after the name around `at`. Without one, an empty span past that name."""
    before = text[at - 100 if at > 100 else 0 : at]
    first = at - len(before) + len(before.rstrip(_NAME_CHARACTERS))
    if not (found := _NAME.match(text, first)):
        return at, at
    name, end = found[0], max(found.end(), at)
    if name in ("key", "Key", "KEY") and text[first - 1 : first] == " ":  # API key
        name = f"{text[max(first - 20, 0) : first - 1].rpartition(' ')[2]} {name}"
    if names_a_secret(name) and (label := _SIGN.match(text, end)):
        start = label.end()
        if not _NOT_A_VALUE.match(text, start) and (stop := _end(text, first, name, label)) > start:
            return start, stop
    return end, end


def _end(text: str, first: int, name: str, label: re.Match[str]) -> int:
    """Where the value after a secret's name ends, or 0 if what follows is no value."""
    sign, start, quote = label["sign"], label.end(), text[first - 1 : first]
    if sign == "(":
        return value_end(text, start - 1) - 1 if _SETTING_CALL.search(name) else 0
    if quote in ("'", '"') and quote not in label[0] and text.startswith(quote, start):  # grep "TOKEN=" file
        return value_end(text, start + 1) if text[start + 1 : start + 2].isalnum() else 0
    if _CLOSING.match(text, start) and open_quote(text, start) == text[start]:  # echo "Your token:" && ls
        return 0
    if sign == ":":
        if quoted := _QUOTED.match(text, start):
            return quoted.end()
        is_volume = text.startswith(":/", start - 1) and not _RANDOM_WORD.match(text, start + 1)
        return 0 if is_volume or _FILE_NAME.search(name) else _line_end(text, start)  # secrets.py:12: text
    if sign == ",":  # two texts in a row may be only a list of names
        if not ((quoted := _QUOTED.match(text, start)) and label[0][0] in "\\\"'"):
            return 0
        value, is_argument = (
            quoted[0].removeprefix("b").strip("\\\"'"),
            _CALL.search(text, max(first - 3, 0), first),
        )
        told = name[0] == "-" or bool(is_argument and name[0].isupper()) or value.startswith("Basic ")
        return quoted.end() if (told or _RANDOM_WORD.match(value)) and not _is_option(value, 0) else 0
    if not sign:  # it may be prose: "the token expired"
        told = name[0] == "-" or bool(_SETTER.search(text, max(first - 7, 0), first))
        if _is_option(text, start) or not (told or _RANDOM_WORD.match(text, start)):
            return 0
    end = _word_end(text, start)
    if sign == "=" and text[start : start + 1] not in "\"'":
        if _ONE_SETTING.search(text, max(first - 14, 0), first):  # -e "PASSWORD=two words"
            return max(end, value_end(text, first - 1) - 1 if _QUOTED.match(text, first - 1) else 0)
        if label[0] == " = " and quote in "\n\"'":  # a line of an INI file
            return max(end, _line_end(text, start))
    return end


def _is_option(text: str, start: int) -> bool:
    if not text.startswith("-", start):
        return False
    name = _NAME.match(text, start)
    is_flag = name and name[0].startswith("--") and names_a_secret(name[0]) and name[0][-1].isalpha()
    return bool(_OPTION.match(text, start) or is_flag)


def _word_end(text: str, start: int) -> int:
    lead = _LEAD.match(text, start)
    assert lead
    end = value_end(text, lead.end())
    return end if end > lead.end() else value_end(text, start)


def _line_end(text: str, start: int) -> int:
    if not (found := _TO_THE_END.match(text, start)):
        return _word_end(text, start)
    return found.end() if found["type"] is None else value_end(text, found.end())
