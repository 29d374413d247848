"""Which names announce a secret."""

import re
from functools import lru_cache

CHINESE = ("密码", "口令", "密钥", "令牌")
#: In text, a name is looked at only if it holds one of these, in any letter case.
TELLING = [
    *("pass", "pw", "secret", "token", "key", "auth", "cookie", "credential"),
    *("jwt", "otp", "psk", "mnemonic", "sessionid", "sessid"),
    *(f"{site}{joint}pat" for site in ("gh", "github", "gitlab") for joint in ("", "_", "-", ".")),
    *(f"_pat{end}" for end in "=: \"'\\"),  # but not every `_path`
]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(r"(?:pass(?:word|wd|phrase|code)|secret|credential|authorization|cookie)s?$")
_SECRET_END = re.compile(
    r"(?:token|(?:^|_)(?:auth|jwt|otp|psk|mnemonic)|._(?:pwd|pw)|(?:gh|github|gitlab)_pat|sess(?:ion)?id"
    r"|(?:^|_|admin|db|ftp|key|mysql|pg|require|root|smtp|ssh|store|user)pass|masterauth"
    r"|(?:access|api|auth|refresh)_?tokens"
    r"|(?:access|account|anthropic|api|app|auth|client|encryption|license|master|openai|preshared|private"
    r"|secret|session|signing|ssh|stripe|subscription)_?keys?)$"
)
# As in API_KEY_OPENAI, but not TOKEN_LIMIT.
_QUALIFIED = re.compile(
    r"(?:(?:api|access|private)_?key|(?:access|api|auth|refresh)_?token|(?:^|_)(?P<bare>token))_"
    r"(?!.*(?:limit|budget|max|min|size|usage|used|cost|ttl|expir|lifetime|timeout|seconds|endpoint|uri|prefix"
    r"|enabled|required|env|var|scope|cache|format|algorithm|ids$))"
)
_ABOUT_A_SECRET = {"count", "dir", "file", "id", "length", "name", "path", "stdin", "type", "url"}
_VARIANTS = {"data", "dev", "header", "hex", "new", "old", "prod", "production", "staging", "test", "value"}
_HARMLESS_KEYS = ("CACHE_KEY", "FOREIGN_KEY", "PARTITION_KEY", "PRIMARY_KEY", "PUBLIC_KEY", "SORT_KEY")


@lru_cache(maxsize=4096)
def names_a_secret(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if name.endswith(CHINESE):
        return True
    if len(words) > 1 and words[-1] in _VARIANTS:
        words.pop()
    if not words or words[-1] in _ABOUT_A_SECRET or words[0] == "no":
        return False
    qualified = _QUALIFIED.search("_".join(words))
    return bool(
        (qualified and (name.isupper() or not qualified["bare"]))
        or any(map(_SECRET_WORD.search, words))
        or _SECRET_END.search("_".join(words))
        or (name.endswith(("_KEY", "_PAT")) and name.isupper() and not name.endswith(_HARMLESS_KEYS))
    )
