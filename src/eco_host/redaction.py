"""Mask secrets in whatever is about to be recorded or logged."""

import dataclasses
import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, overload

from eco_host.values import MAX_DEPTH

MASK = "[REDACTED]"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(r"(?:pass(?:word|wd|phrase)|secret|credential|authorization|cookie)s?$")
_SECRET_END = re.compile(
    r"(?:token|(?:^|_)(?:pass|auth|jwt|otp)|._(?:pwd|pw)|(?:access|api|auth|refresh)_?tokens"
    r"|(?:access|account|api|app|auth|client|encryption|license|master|private|secret|session"
    r"|signing|ssh|subscription)_?keys?)$"
)
_ABOUT_A_SECRET = {"count", "dir", "file", "id", "length", "name", "path", "stdin", "type", "url"}

# A quoted value runs to its closing quote; one quoted inside a JSON string has `\"` for that.
_VALUE = r"""(?:\\"(?:[^\\]|\\[^"])*+(?:\\")?|(?:"(?:[^"\\]|\\.)*+"?|'[^']*+'?|\\.|[^\s"'\\;&|])++)"""
_PREFIXED = (
    r"(?:sk|pk|rk)[-_](?:live|test)_|sk-|gh[opsru]_|github_pat_|glpat-|xox[a-z]-|xapp-|xai-|gsk_|hf_"
    r"|npm_|pypi-AgE|whsec_|dop_v1_|shp(?:at|ss)_|AIza|ya29\.|SG\."
)
# Each shape has words, one of which a text must hold before the pattern is worth running.
# The group named `s` is masked, or else the whole match.
_SHAPES = [
    (
        "private key",
        r"(?s)-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z0-9 ]{0,50}-----|\Z)",
    ),
    (
        "sk-|k_live_|k_test_|ghp_|gho_|ghs_|ghr_|ghu_|_pat_|glpat-|xox|xapp-|xai-|gsk_|hf_|npm_|pypi-"
        "|whsec_|dop_v1|shpat_|shpss_|aiza|ya29.|sg.",
        rf"(?<![A-Za-z0-9])(?:{_PREFIXED})(?![a-z_-]++(?![\w-]))[\w-]{{16,}}+(?:\.[\w-]{{16,}}+)?",
    ),
    ("akia|asia", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("eyj", r"(?<![\w-])eyJ[\w-]{6,}+\.[\w-]{6,}+\.[\w-]*+"),
    ("bearer", r"(?i)\bbearer[ \t]++(?P<s>(?![a-z]{1,15}\b(?![-.~+/=]\w))[\w.~+/=-]{6,}+)"),
    ("://", r"://[^\s/:]{0,256}+:(?P<s>[^\s/]{1,1024})@"),
    ("hooks.slack.com|/api/webhooks/", r"(?:hooks\.slack\.com/services|/api/webhooks)/(?P<s>[\w/-]++)"),
    ("sig=|signature=|key=", r"(?i)[?&](?:sig|key|[\w-]{0,20}signature)=(?P<s>[^\s&\"']++)"),
    ("curl", r"(?<!\S)(?:-[A-Za-z]{0,5}[uU] *+|--(?:proxy-)?user[ =])[\"']?[^\s:]{0,256}+:(?P<s>[^\s\"']++)"),
    ("mysql|mariadb", rf"\b(?:mysql|mariadb)[^\n;|&]{{0,300}}? -p(?P<s>{_VALUE})"),
    ("sshpass|login", rf"\b(?:sshpass|login)\b[^\n;|&]{{0,300}}? -p *+(?P<s>{_VALUE})"),
    ("redis-cli", rf"\bredis-cli\b[^\n;|&]{{0,300}}? -a ++(?P<s>{_VALUE})"),
]
_PATTERNS = [(words.split("|"), re.compile(pattern)) for words, pattern in _SHAPES]
_NAME_WORDS = ["pass", "pw", "secret", "token", "key", "auth", "cookie", "credential", "jwt", "otp"]
_ANY_WORD = re.compile("|".join(map(re.escape, _NAME_WORDS + [w for words, _ in _PATTERNS for w in words])))
_NAMED = re.compile(
    r"(?<![\w.-])(?P<name>[\w.-]{2,100}+)"
    r"(?:\\?[\"']?\]?[ \t]{0,20}+(?P<sign>=>|:=|=(?!=)|:(?![:/]))[ \t]{0,20}+|[ \t]++(?=[^-\s]))",
    re.ASCII,
)
_NAMED_VALUE = re.compile(rf"(?i:(?:basic|bearer|digest|token) ++)?{_VALUE}", re.DOTALL)
_HEADER_VALUE = re.compile(r"[^\r\n\"']++")
_QUOTED = re.compile(r"""\\"(?:[^\\]|\\[^"])*+\\"|"(?:[^"\\]|\\.)*+"|'[^']*+'""", re.DOTALL)


@lru_cache(maxsize=4096)
def _names_a_secret(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _ABOUT_A_SECRET:
        return False
    return bool(
        any(map(_SECRET_WORD.search, words))
        or _SECRET_END.search("_".join(words))
        or (name.endswith("_KEY") and name.isupper())
    )


def _mask_shape(match: re.Match[str]) -> str:
    if "s" not in match.re.groupindex:
        return MASK
    return match.string[match.start() : match.start("s")] + MASK + match.string[match.end("s") : match.end()]


def _mask_named(text: str) -> str:
    """Mask the value of `TOKEN=x`, `"password": "x"`, `Cookie: x` and `--password x`."""
    kept, done = [], 0
    for match in _NAMED.finditer(text):
        name, sign = match.groups()
        # Without a sign only a flag or a compound name takes a value: "the token expired" is prose.
        if match.start() < done or not (sign or name[0] == "-" or "_" in name) or not _names_a_secret(name):
            continue
        start = match.end()
        value = (
            (sign == ":" and (_QUOTED.match(text, start) or _HEADER_VALUE.match(text, start)))
            or _NAMED_VALUE.match(text, start)
        )  # fmt: skip
        if value:
            kept += [text[done:start], MASK]
            done = value.end()
    return "".join([*kept, text[done:]])


def _redact_text(text: str) -> str:
    lower = text.lower()
    if len(text) < 200 and not _ANY_WORD.search(lower):  # on longer text, `in` is faster than a regex
        return text
    for words, pattern in _PATTERNS:
        if any(word in lower for word in words):
            text = pattern.sub(_mask_shape, text)
    return _mask_named(text) if any(word in lower for word in _NAME_WORDS) else text


_redact_short = lru_cache(maxsize=1024)(_redact_text)  # keys, tool names and reasons repeat


@overload
def redact(value: str) -> str: ...
@overload
def redact(value: object) -> Any: ...
def redact(value: object) -> Any:
    """Return `value` as JSON data, with secrets masked by key name and by shape.

    What JSON cannot hold (NaN, an integer over 64 bits, any other object) becomes text, and a lone
    surrogate becomes its escape.
    """
    return _redact(value, [])


def _redact(value: Any, parents: list[int]) -> Any:
    if isinstance(value, str):
        if not value.isascii():
            value = value.encode(errors="backslashreplace").decode()
        return _redact_short(str.__str__(value)) if len(value) < 200 else _redact_text(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        if -(2**63) <= value < 2**64:
            return int(value)
        return str(value) if value.bit_length() < 14_000 else hex(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if len(parents) > MAX_DEPTH + 2 or id(value) in parents:
        return "[NESTED]"
    parents = [*parents, id(value)]
    if isinstance(value, (dict, Mapping)):
        return _redact_mapping(value, parents)
    if isinstance(value, (list, tuple, set, frozenset)):
        return _redact_list(list(value), parents)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _redact_mapping({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, parents)
    try:
        return _redact(str(value), parents)
    except Exception:
        return f"<{type(value).__name__}>"


def _is_secret_name(name: object) -> bool:
    return isinstance(name, str) and len(name) <= 100 and _names_a_secret(name)


def _redact_mapping(mapping: Mapping[Any, Any], parents: list[int]) -> dict[str, Any]:
    labelled = "value" in mapping and _is_secret_name(mapping.get("name") or mapping.get("key"))
    redacted: dict[str, Any] = {}
    for key, value in mapping.items():
        secret = _is_secret_name(key) or (labelled and key == "value")
        name = _redact(key if isinstance(key, str) else str(key), parents)
        if name in redacted:  # two keys were both masked
            name = f"{name}#{len(redacted)}"
        masked = secret and value is not None and not isinstance(value, bool)
        redacted[name] = MASK if masked else _redact(value, parents)
    return redacted


def _redact_list(items: list[Any], parents: list[int]) -> list[Any]:
    """An item is masked after a flag such as `--password`, and in a pair such as `["Cookie", x]`."""
    redacted = [_redact(item, parents) for item in items]
    for i, name in enumerate(items[:-1]):
        is_label = isinstance(name, str) and (name[:1] == "-" or len(items) == 2)
        if is_label and re.fullmatch(r"[\w-]+", name) and _is_secret_name(name):
            redacted[i + 1] = MASK
    return redacted
