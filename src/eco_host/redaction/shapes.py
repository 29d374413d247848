"""What a secret looks like in text, and where programs take one."""

from typing import NamedTuple

from eco_host.redaction.extent import COMMAND, SUBSTITUTION
from eco_host.redaction.names import CHINESE


class Shape(NamedTuple):
    """`pattern` is tried where one of `words` begins, in any letter case, or else `anywhere` in that text.

    The secret is the group named `s`, the word that begins at the empty group `word`, or the whole match.
    """

    words: str
    pattern: str
    anywhere: bool = False


_PREFIXES = (
    "sk-|sk_live_|sk_test_|pk_live_|pk_test_|rk_live_|rk_test_|pk-live_|pk-test_|rk-live_|rk-test_|ghp_|gho_"
    "|ghs_|ghr_|ghu_|github_pat_|glpat-|glrt-|gldt-|glsa_|xapp-|xai-|gsk_|hf_|npm_|pypi-AgE|whsec_|dop_v1_"
    "|shpat_|shpss_|AIza|ya29.|SG.|hvs.|dckr_pat_|lin_api_|GOCSPX-|AGE-SECRET-KEY-|ntn_|pplx-|r8_|tvly-|sbp_"
    "|ATATT3"
)
# A word may also begin after a terminal's colour code or a URL's `%20`.
_EDGE = r"(?:(?<![A-Za-z0-9])|(?<=[\[;]\dm)|(?<=[\[;]\d\dm)|(?<=\[[mK])|(?<=%[0-9A-F]{2}))"
_PLAIN_WORDS = r"(?:[a-z]{1,15}+[-_]){0,10}+[a-z]{1,15}+(?![\w-])"  # hf_hub_download_with_retry is no key
_IN_A_COMMAND = r"""(?>\\\r?\n|"[^"\n;|&]{0,300}+[;|&][^"\n]{0,300}+"|[^\n;|&])"""
_READS_ONE = (
    r"(?:sudo -S|chpasswd|passwd --stdin|gh secret set|[^|\n]{0,200}?--(?:password-stdin|with-token))"
)
_ENCODED = ("password", "secret", "token", "api_key", "apikey")


def _option(programs: str, before: str) -> Shape:
    """The word after `before`, among the arguments of one of `programs`."""
    between = rf"(?:(?!(?<![A-Za-z0-9])(?:{programs})){_IN_A_COMMAND}){{0,300}}?"  # the next has its own turn
    return Shape(programs, rf"{_EDGE}(?:{programs}){between}(?<=\s)(?:{before})(?P<word>)(?=\S)")


#: These are also looked for in a list of words.
OPTIONS = [
    _option("mysql|mariadb|7z", "-p"),
    _option("sshpass|login |mongo", "-p *+"),
    _option("redis-cli", "(?:-a|AUTH) ++"),
    _option("zip |unzip |sqlcmd|bcp ", "-P ++"),
    _option("openssl ", "-k ++"),
    _option("ldap", "-w ++"),
    _option("ssh-keygen", "-[NP] ++"),
    _option("smbclient", r"(?:-U ?|--user=)[^\s%]{1,100}+%"),
    _option("gh secret set|keyvault secret set|ssm put-parameter", "(?:-b|--body|--value)[ =]"),
    Shape("vault login ", r"vault login (?![-<]|\w++=)(?P<word>)"),
    Shape(
        "htpasswd -",
        r"htpasswd (?=(?:-\w++ ){0,5}?-[A-Za-z]{0,5}?b)(?:-(?:C \d++|\w++) ){1,6}+(?:\S++ ){1,2}?"
        r"(?P<word>)(?=\S++ *+(?:$|[\r\n;&|>]))",
    ),
    Shape("net user ", r"net user \S++ (?![/*])(?P<word>)"),
    Shape("http -a |https -a ", r"https? -a [^\s:]{1,256}+:(?P<word>)"),
    Shape(
        "curl",
        r"-(?<!\S-)(?:[A-Za-z]{0,5}[uU] *+|-(?:proxy-)?user[ =])(?:(?=[\w-]{16,256}+:(?!\S))"
        r"|(?=[\"'](?!\d++:)[^\s:]{0,256}+:[^\s\"']*+ [^\n\"']{1,100}+[\"'])"
        r"|[\"']?(?!\d++:)[^\s:]{0,256}+:(?=\S))(?P<word>)",
        anywhere=True,
    ),
    Shape(
        "curl",
        r"-(?<!\S-)(?:b ++(?=[\"']?[\w.-]{1,100}=)|-oauth2-bearer ++)(?P<word>)",
        anywhere=True,
    ),
]
SHAPES = [
    *OPTIONS,
    Shape(
        "-----begin ",
        # With no end line, only what looks like a key is masked: the commands after it stay readable.
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-{0,5}"
        r"(?:(?:(?!-----)[^;|&`$])*+-----END [A-Z0-9 ]{0,50}-----"
        r"|(?:(?:\\++[nr]|\s)*+(?:(?:Proc-Type|DEK-Info): [\w,-]++|[A-Za-z0-9+/=]{8,}+))*+)",
    ),
    # The same in base64, as Kubernetes keeps it.
    Shape("ls0tls1crudjti", r"LS0tLS1CRUdJTi\w{0,30}?(?:UFJJVkFURS|BSSVZBVEUg|QUklWQVRF)[\w+/=]*+"),
    Shape(
        f"{_PREFIXES}|xox",
        rf"{_EDGE}(?:{_PREFIXES.replace('.', '[.]')}|xox[a-z]-)(?!{_PLAIN_WORDS})"
        r"[\w-]{16,}+(?:\.[\w-]{16,}+)?",
    ),
    Shape("akia|asia", rf"{_EDGE}(?:AKIA|ASIA)[A-Z0-9]{{16}}\b"),
    Shape("dapi", rf"{_EDGE}dapi[0-9a-f]{{32}}[\w-]*+"),
    Shape(":aa", r":(?<=\d{8}:)(?P<s>AA[\w-]{30,}+)"),  # a Telegram bot's
    Shape("$2a$|$2b$|$2y$|$5$|$6$|$y$|$apr1$|$argon2", r"\$\w{1,8}+\$(?P<s>[\w$./+=,]{20,}+)"),
    Shape("eyj", rf"(?<![_-]){_EDGE}eyJ[\w-]{{6,}}+\.[\w-]{{6,}}+\.[\w-]*+"),
    Shape("bearer", rf"{_EDGE}(?i:bearer[ \t]++(?P<s>(?![a-z]{{1,15}}\b(?![-.~+/=]\w))[\w.~+/=-]{{6,}}+))"),
    Shape("://", r"://[^\s/:]{0,256}+:(?P<s>[^\s/]{1,1024}|(?![\d/$])(?:(?!://)[^\s@\"']){1,128})@"),
    Shape("://", r"://(?P<s>[\w-]{20,1024}+)@"),
    Shape("@tcp(", r":(?<=\w:)(?P<s>\S{1,128})@tcp\(", anywhere=True),
    Shape("sqlplus |oracle:thin:", r"(?:sqlplus (?:-\w++ )?|oracle:thin:)\w++/(?P<s>[^\s@]++)"),
    Shape(
        "pwd",
        r"(?i)(?<!\w)(?<!alias )pwd(?:=|[\"']: ?)(?![\"']?(?:[`/$~]|[a-z]:\\|none\b|null\b|pwd\b))(?P<word>)",
    ),
    Shape("pwd", r"(?i)(?:(?<=;)|(?<=; ))pwd=(?P<s>[^;\s\"'/$][^;\s\"']*+)"),
    Shape(
        "password|identified",
        r"(?i)\b(?:(?<![\"'-])password(?: for \S++ =)?|identified(?: with \w++)? by) ++"
        r"(?:'|(?<=by )\")(?P<s>(?<=')[^'\s][^'\n]*+(?=')|(?<=\")[^\"\n]++)",
    ),
    Shape("identified by ", r"IDENTIFIED BY (?!PASSWORD)(?P<s>\w[^\s;\"']*+)"),
    Shape(
        "password>|secret>|token>|key>",
        r"<(?i:([\w:-]{0,40}?(?:password|secret|token|api[-_]?key))(?: [^<>]{0,100}+)?>(?P<s>[^<]++)</\1>)",
        anywhere=True,
    ),
    Shape(
        "name: ", r"(?i)\bname: ++[\w\"'-]{0,60}?(?:password|secret|token|_key)[\"']?\s++value: ++(?P<s>.++)"
    ),
    Shape(
        "|".join(f"{name}{end}" for name in _ENCODED for end in ("%", "&quot;")),
        r"(?i)\w++(?:%22|&quot;)?(?:%3[AD]|:)(?:%20|[+ ]|%22|&quot;)*+(?P<s>(?:(?!%2[26])[^\s&\"'])++)",
    ),
    Shape("|".join(CHINESE), rf"(?:{'|'.join(CHINESE)})\"? ?[:=：] ?(?P<s>(?:(?![;&|]++{COMMAND})[!-~])++)"),
    Shape(
        "echo |printf ",
        rf"\b(?:echo (?:-n )?|printf )(?P<s>(?:(?! && |; | \||{SUBSTITUTION})[^|\n]){{1,200}}+)"
        rf" ?\| ?(?:sudo )?{_READS_ONE}",
    ),
    Shape("sudo -s|-stdin|--with-token", r"(?:sudo -S|-stdin|--with-token)[^\n;|&<]{0,200}+<<< ?(?P<word>)"),
    Shape("convertto-securestring ", r"(?i)convertto-securestring (?:-String )?(?=[\"'])(?P<word>)"),
    Shape("hooks.slack.com|/api/webhooks/", r"(?:hooks\.slack\.com/services|/api/webhooks)/(?P<s>[\w/-]++)"),
    Shape(
        "sig=|signature=|?key=|&key=",
        r"[?&](?i:sig|key|[\w-]{0,20}signature)=(?P<s>[^\s&\"']++)",
        anywhere=True,
    ),
]
