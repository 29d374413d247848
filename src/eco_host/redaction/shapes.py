"""What a secret looks like in text, and which names announce one."""

import re
import string
from functools import lru_cache
from itertools import groupby

MASK = "[REDACTED]"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(r"(?:pass(?:word|wd|phrase)|secret|credential|authorization|cookie)s?$")
_SECRET_CHINESE = ("密码", "口令", "密钥", "令牌")
_SECRET_END = re.compile(
    r"(?:token|(?:^|_)(?:pass|auth|jwt|otp)|._(?:pwd|pw)|(?:gh|github|gitlab)_pat|(?:access|api|auth|refresh)_?tokens"
    r"|(?:access|account|anthropic|api|app|auth|client|encryption|license|master|openai|private|secret"
    r"|session|signing|ssh|stripe|subscription)_?keys?)$"
)
_ABOUT_A_SECRET = {"count", "dir", "file", "id", "length", "name", "path", "stdin", "type", "url"}
_VARIANTS = {"dev", "hex", "new", "old", "prod", "production", "staging", "test", "value"}
_HARMLESS_KEYS = ("CACHE_KEY", "FOREIGN_KEY", "PARTITION_KEY", "PRIMARY_KEY", "PUBLIC_KEY", "SORT_KEY")

# A quoted value runs to its closing quote; one quoted inside a JSON string has `\"` for that.
_VALUE = (
    r"""(?:\\"(?:[^\\]|\\[^"])*+(?:\\")?|(?:"(?:[^"\\]|\\.)*+"?|'[^']*+'?|\\.|[^\s"'\\;&|`]|`(?=[^\s:]))++)"""
)
_PREFIXED = (
    r"(?:sk|pk|rk)[-_](?:live|test)_|sk-|gh[opsru]_|github_pat_|glpat-|xox[a-z]-|xapp-|xai-|gsk_|hf_"
    r"|npm_|pypi-AgE|whsec_|dop_v1_|shp(?:at|ss)_|AIza|ya29\.|SG\."
)
_PLAIN_WORDS = r"(?:[a-z]{1,15}+[-_]){0,10}+[a-z]{1,15}+(?![\w-])"  # hf_hub_download_with_retry is no key
# Each shape has words, one of which a text must hold before the pattern is worth running.
# The group named `s` is masked, or else the whole match.
_SHAPES = [
    (
        "private key",
        # With no end line, only what looks like a key is masked: the commands after it stay readable.
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-{0,5}"
        r"(?:(?:(?!-----)[^;|&`$])*+-----END [A-Z0-9 ]{0,50}-----"
        r"|(?:(?:\\++[nr]|\s)*+(?:(?:Proc-Type|DEK-Info): [\w,-]++|[A-Za-z0-9+/=]{8,}+))*+)",
    ),
    (
        "sk-|k_live_|k_test_|ghp_|gho_|ghs_|ghr_|ghu_|_pat_|glpat-|xox|xapp-|xai-|gsk_|hf_|npm_|pypi-"
        "|whsec_|dop_v1|shpat_|shpss_|aiza|ya29.|sg.",
        rf"(?<![A-Za-z0-9])(?:{_PREFIXED})(?!{_PLAIN_WORDS})[\w-]{{16,}}+(?:\.[\w-]{{16,}}+)?",
    ),
    ("akia|asia", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("eyj", r"(?<![\w-])eyJ[\w-]{6,}+\.[\w-]{6,}+\.[\w-]*+"),
    ("bearer", r"(?i)\bbearer[ \t]++(?P<s>(?![a-z]{1,15}\b(?![-.~+/=]\w))[\w.~+/=-]{6,}+)"),
    ("://", r"://[^\s/:]{0,256}+:(?P<s>[^\s/]{1,1024}|(?![\d/$])(?:(?!://)[^\s@\"']){1,128})@"),
    ("://", r"://(?P<s>[\w-]{20,1024}+)@"),
    ("pwd", r"(?i)(?<=;) ?pwd=(?P<s>[^;\s\"'/$][^;\s\"']*+)"),
    ("password|identified", r"(?i)\b(?:(?<![\"'-])password|identified by) ++'(?P<s>[^'\s][^'\n]*+)'"),
    ("</", r"(?i)<([\w:-]{0,40}?(?:password|secret|token|api[-_]?key))>(?P<s>[^<]++)</\1>"),
    ("value:", r"(?i)\bname: ++[\w\"'-]{0,60}?(?:password|secret|token|_key)[\"']?\s++value: ++(?P<s>.++)"),
    ("|".join(_SECRET_CHINESE), rf"(?:{'|'.join(_SECRET_CHINESE)})\"? ?[:=：] ?(?P<s>[!-~]++)"),
    ("password-stdin", r"\becho (?:-n )?(?P<s>[^|\n]{1,200}?) ?\|[^|\n]{0,200}--password-stdin"),
    ("sudo -s", r"\becho (?:-n )?(?P<s>[^|\n]{1,200}?) ?\| ?sudo -S"),
    ("hooks.slack.com|/api/webhooks/", r"(?:hooks\.slack\.com/services|/api/webhooks)/(?P<s>[\w/-]++)"),
    ("sig=|signature=|key=", r"(?i)[?&](?:sig|key|[\w-]{0,20}signature)=(?P<s>[^\s&\"']++)"),
    (
        "curl",
        r"(?<!\S)(?:-[A-Za-z]{0,5}[uU] *+|--(?:proxy-)?user[ =])"
        r"[\"']?(?!\d++:)[^\s:]{0,256}+:(?P<s>[^\s\"']++)",
    ),
    ("curl", rf"(?<!\S)-b ++(?=[\"']?[\w.-]{{1,100}}=)(?P<s>{_VALUE})"),
    (
        "zip -|openssl",
        rf"\b(?:(?:un)?zip\b[^\n;|&]{{0,100}}? -P|openssl [^\n;|&]{{0,100}}? -k) ++(?P<s>{_VALUE})",
    ),
    ("mysql|mariadb", rf"\b(?:mysql|mariadb)[^\n;|&]{{0,300}}? -p(?P<s>{_VALUE})"),
    ("sshpass|login", rf"\b(?:sshpass|login)\b[^\n;|&]{{0,300}}? -p *+(?P<s>{_VALUE})"),
    ("redis-cli", rf"\bredis-cli\b[^\n;|&]{{0,300}}? -a ++(?P<s>{_VALUE})"),
]
_PATTERNS = [re.compile(pattern) for _, pattern in _SHAPES]
_TRIGGERS = [
    (word, [i for i, (words, _) in enumerate(_SHAPES) if word in words.split("|")])
    for word in dict.fromkeys("|".join(words for words, _ in _SHAPES).split("|"))
]
_FAR_FROM_THE_SECRET = {"curl", "</", "://", "private key"}
_NAME_WORDS = ["pass", "pw", "secret", "token", "key", "auth", "cookie", "credential", "jwt", "otp", "_pat"]
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
# Grouped by first letter, so that the search tries few words at each place.
_ANY_WORD = re.compile(
    "|".join(
        f"{re.escape(first)}(?:{'|'.join(re.escape(word[1:]) for word in words)})"
        for first, words in groupby(sorted([*_NAME_WORDS, *dict(_TRIGGERS)]), lambda word: word[0])
    )
)
_NAMED = re.compile(
    r"(?<![\w.-])(?P<name>[\w.-]{2,100}+)"
    r"(?:\\?[\"']?\]?[ \t]{0,20}+(?P<sign>=>|:=|=(?!=)|:(?![:/]))[ \t]{0,20}+|[ \t]++(?=[^-\s]))",
    re.ASCII,
)
_NAMED_VALUE = re.compile(rf"(?i:(?:basic|bearer|digest|token) ++)?(?:\\\n\s*+)?{_VALUE}", re.DOTALL)
# After a colon, a value runs to the end of the line, of the enclosing quotes or of the command.
_COLON_VALUE = re.compile(
    r"\{[^}\n]*+\}?|\[[^\]\n]*+\]?"
    r"|(?:[|>][-+]?)?(?:\r?\n[ \t]++[^\s:]++(?=\s*?$))++"
    rf"|(?:str|string|bytes|SecretStr)(?: \| None)? ?= ?{_VALUE}"
    r"|(?:[^\r\n\"';&|]|(?<=\w)'(?=\w)|[;&|](?=[^\s&|])|; (?=[\w.-]{1,100}=))++",
    re.MULTILINE,
)
_NOT_A_VALUE = re.compile(r"""(?i:true|false|null|none)(?![^\s,;)}])|"?\$\(""")
_FILE_NAME = re.compile(r"\.(?:[a-z]{1,2}|cfg|conf|cpp|env|ini|java|json|log|pem|toml|tsx|txt|xml|ya?ml)$")
_RANDOM_WORD = re.compile(r"(?=[^\s\d]{0,100}\d)(?=[^\sa-zA-Z]{0,100}[a-zA-Z])[^\s/.][^\s.]{5,200}+(?!\.\w)")
_SETTER = re.compile(r"\b(?:set|setenv|setx|ENV) \Z")
_QUOTED = re.compile(r"""\s{0,40}+(?:\\"(?:[^\\]|\\[^"])*+\\"|"(?:[^"\\]|\\.)*+"|'[^']*+')""", re.DOTALL)


@lru_cache(maxsize=4096)
def names_a_secret(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if name.endswith(_SECRET_CHINESE):
        return True
    if len(words) > 1 and words[-1] in _VARIANTS:
        words.pop()
    if not words or words[-1] in _ABOUT_A_SECRET or words[0] == "no":
        return False
    return bool(
        any(map(_SECRET_WORD.search, words))
        or _SECRET_END.search("_".join(words))
        or (name.endswith("_KEY") and name.isupper() and not name.endswith(_HARMLESS_KEYS))
    )


def _mask_shape(match: re.Match[str]) -> str:
    if "s" not in match.re.groupindex:
        return MASK
    return match.string[match.start() : match.start("s")] + MASK + match.string[match.end("s") : match.end()]


def _value_of(label: re.Match[str]) -> re.Match[str] | None:
    """The value that follows a secret's name, if what follows is one."""
    text, (name, sign), (first, start) = label.string, label.groups(), label.span()
    quote = text[first - 1 : first]
    if _NOT_A_VALUE.match(text, start):
        return None
    if quote in ("'", '"') and quote not in label[0] and text.startswith(quote, start):  # grep "TOKEN=" file
        return None
    if sign == ":":
        if quoted := _QUOTED.match(text, start):
            return quoted
        if _FILE_NAME.search(name):  # secrets.py:12: a message
            return None
        return _COLON_VALUE.match(text, start) or _NAMED_VALUE.match(text, start)
    # With no sign it may be prose: "the token expired".
    if (
        sign
        or name[0] == "-"
        or _SETTER.search(text, max(first - 7, 0), first)
        or _RANDOM_WORD.match(text, start)
    ):
        return _NAMED_VALUE.match(text, start)
    return None


def _name_starts(text: str, lower: str) -> list[int]:
    """Where each name that holds a telling word begins. Trying every name would take ten times as long."""
    if len(lower) != len(text):  # a few letters grow in lower case
        lower = text.encode("ascii", "replace").decode().lower()
    starts = set()
    for word in _NAME_WORDS:
        at = lower.find(word)
        while at >= 0:
            before = text[max(at - 100, 0) : at]
            starts.add(at - len(before) + len(before.rstrip(_NAME_CHARACTERS)))
            at = lower.find(word, at + len(word))
    return sorted(starts)


def _mask_named(text: str, lower: str) -> str:
    """Mask the value of `TOKEN=x`, `"password": "x"`, `Cookie: x` and `--password x`."""
    kept, done = [], 0
    for start in _name_starts(text, lower):
        match = start >= done and _NAMED.match(text, start)
        if match and names_a_secret(match["name"]) and (value := _value_of(match)):
            kept += [text[done : value.start()], MASK]
            done = value.end()
    return "".join([*kept, text[done:]])


def _is_near(pattern: re.Pattern[str], word: str, text: str, lower: str) -> bool:
    """Whether the pattern may match, by the lines around its word: a pass over all the text is slow."""
    if len(text) < 1000 or word in _FAR_FROM_THE_SECRET or len(lower) != len(text):
        return True
    at = lower.find(word)
    while at >= 0:
        start = text.rfind("\n", 0, max(at - 200, 0)) + 1
        end = text.find("\n", at + 400)  # so a word up to 200 before `end` has been given its context
        if pattern.search(text, start, len(text) if end < 0 else end):
            return True
        at = -1 if end < 0 else lower.find(word, end - 200)
    return False


def redact_text(text: str) -> str:
    lower = text.lower()
    if len(text) < 200 and not _ANY_WORD.search(lower):  # on longer text, `in` is faster than a regex
        return text
    masked = text
    hits = [(i, word) for word, shapes in _TRIGGERS if word in lower for i in shapes]
    for i in sorted({i for i, word in hits if _is_near(_PATTERNS[i], word, text, lower)}):
        masked = _PATTERNS[i].sub(_mask_shape, masked)
    return _mask_named(masked, lower if masked is text else masked.lower())
