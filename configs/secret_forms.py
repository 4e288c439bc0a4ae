"""Tells a secret by its name, its form or its place, such as the password in a database's address."""

import re

REDACTED = "[redacted]"

_PASSWORD = r"password|passwd|passphrase|passcode|(?<![a-z])(?:pwd|pass|pw)"
_KEY = r"(?:api|access|secret|private|account|auth|signing|encryption|master|subscription|license)[-_ ]?key"
_SECRET = rf"{_PASSWORD}|{_KEY}|secret|token|credentials?"
_SURE_NAME = re.compile(rf"(?:{_SECRET})$", re.IGNORECASE)
_POSSIBLE_NAME = re.compile(rf"(?:{_SECRET}|key|(?<![a-z])pat)(?![a-z])|(?<![a-z])auth$", re.IGNORECASE)
# What a secret is called or where it is kept, tokens that only mark a place, and keys that open nothing.
_HARMLESS_NAME = re.compile(
    r"[-_](?:id|ur[li]|endpoint|file|path|dir|name|arn)$|^(?:old)?pwd$"
    r"|(?:page|next|pagination|continuation|cursor|sync|max|eos|bos|pad|stop)[-_]?token$"
    r"|(?<![a-z])(?:sort|partition|primary|foreign|row|object|cache|routing|idempotency|public|publishable)[-_]?key$"
    r"|boarding[-_]?pass$",
    re.IGNORECASE,
)
_ORDINARY_PIECE = re.compile(r"(?:[a-z]{1,15}|[A-Z]{1,15}|[a-z]*(?:[A-Z][a-z]+)+)\d{0,2}|\d{1,4}|[Qq]\d")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_STATES = {"none", "null", "true", "false", "yes", "no", "required", "missing", "invalid", "expired", "incorrect"}

# A password may hold any mark, also "@" and "/". A port, as in "host:80/?to=a@b", is none.
_IN_ADDRESS = re.compile(r""":\\?/\\?/[^\s:/"]{0,200}:(?!\d{1,5}[/?])(?P<secret>(?:(?!://)[^\s"]){1,500})@""")
_USER_IN_ADDRESS = re.compile(r"(?<=://)(?P<secret>[\w.%-]{16,500})@")
_UNMISTAKABLE = [
    _IN_ADDRESS,
    re.compile(r"(?i)%3A%2F%2F[\w.-]{0,200}%3A(?P<secret>(?:(?!%3A%2F%2F)[\w%.~-]){1,500})%40"),
    re.compile(r"(?i)<(?:\w+:)?(?:password|secret|api_?key)(?: [^<>]{0,200})?>(?P<secret>[^<>]{1,500})</"),
    re.compile(r"""(?i)\bidentified (?:with \w+ )?by (["'])(?P<secret>(?:(?!\1).){1,200})\1"""),
    re.compile(r"""(?i)auth=?\((["'])[^"']{0,200}\1, ?(["'])(?P<secret>(?:(?!\2).){1,200})\2\)"""),
    re.compile(r"""\bcurl\b.{0,500}?[\s"'](?:-u|--user)(?:\s["']?|["'],\s["'])[^\s:"']{1,200}:(?P<secret>[^\s"']+)"""),
    re.compile(r"""\b(?:mysql|mariadb)\w{0,10}\b.{0,500}?[\s"']-p(?P<secret>[^\s"']+)"""),
    re.compile(r"\w:(?P<secret>[^\s:]{1,200})@(?:tcp|unix)\("),
    re.compile(r"jdbc:oracle:\w+:\w+/(?P<secret>\S{1,200})@"),
    re.compile(r"(?s)(?P<secret>-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z))"),
    re.compile(r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]+)"),
    re.compile(r"/bot(?P<secret>\d+:[\w-]{20,})"),
    re.compile(r"""(?i)\b(?:set-)?cookie\\?["']?\s?[:=,]\s?b?\\?["']?(?P<secret>[\w.-]+=[^\n"']+)"""),
    re.compile(
        r"""(?i)authorization\\?["']?\s?[:=,]\s?b?\\?["']?(?:bearer|basic|token|bot|api-?key|negotiate|ntlm)\s+"""
        r"""(?P<secret>[^\s"'\\,]+)"""
    ),
    re.compile(r"""(?i)(?<![\w-])--(?:password|token|api-key)(?:\s|["'],\s["'])(?P<secret>[^\s"']+)"""),
]
_IF_GENERATED = [
    _USER_IN_ADDRESS,
    # An address with no scheme. Its port tells it from an email address.
    re.compile(r"""(?<![^\s"'=(])\w{1,60}[:/](?P<secret>[^\s"'/]{4,200})@[\w.-]{1,200}:\d"""),
    re.compile(
        r"""(?i)\b(?:password|secret|token|api[-_ ]?key) (?:for|of) (?:user )?\S{1,80}(?::| is| was) ["']?"""
        r"""(?P<secret>[^\s"']{5,200}[^\s"'.,])"""
    ),
    re.compile(
        r"(?<![\w-])(?P<secret>(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_"
        r"|gsk_|AIza|ya29\.)[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|(?:eyJ|SG\.)[\w-]{8,}\.[\w.-]{8,})"
    ),
    re.compile(r"(?i)[?&](?:[\w-]{0,40}signature|(?:app|user)?[-_]?key|sig|auth|appid)=(?P<secret>[\w%+/=.~-]{8,})"),
    re.compile(
        rf"(?i)(?:bearer|(?<!page )(?<![\w-])(?:{_SECRET}))(?: (?:is|was|provided|given|used))?:? "
        r"""["'`]?(?P<secret>[\w%+/=.~-]{7,}[\w=])"""
    ),
]
_QUOTED_PASSWORD = re.compile(r"""(?i)\b(?:password|passphrase)(?: is| was)? (["'])(?P<secret>(?:(?!\1).){1,200})\1""")
_NAMED = re.compile(
    r"""(?<![\w-])(?P<name>[\w-]{2,80}+)(?P<link>\\?["']? {0,20}(?:=>?|:)[ \t]{0,20}|["'],\s?(?=b?["']))(?=b?"""
    r"""(?:(?P<quote>\\?["'])(?P<quoted>(?:\\.|.){1,2000}?)(?P=quote)"""
    r"""|(?P<bare>\{[^{}"':]{1,200}\}|[^\s"'{\[][^\s"]{0,2000})))"""
)
_NEXT_SETTING = re.compile(r"[;&,][\w-]+=|[;&,.)}\]']*$")


def is_harmless_name(name: str) -> bool:
    return bool(_HARMLESS_NAME.search(name))


def is_secret_variable(name: str, value: str) -> bool:
    """`DB_PASSWORD` is, whatever it holds. `STRIPE_KEY` and `DB_SORT_KEY` can be told apart only by their values."""
    if is_harmless_name(name) or not _POSSIBLE_NAME.search(name):
        return False
    is_path = value.startswith(("/", "~/", "./")) or name.upper().endswith("APPLICATION_CREDENTIALS")
    return seems_generated(value) or (bool(_SURE_NAME.search(name)) and not is_path)


def seems_generated(value: str) -> bool:
    """Whether it is anything other than words and small numbers, such as `created_at` or `reports/2031/q1.csv`."""
    return not all(map(_ORDINARY_PIECE.fullmatch, re.findall(r"[A-Za-z0-9]+", value)))


def passwords_in_addresses(text: str) -> list[str]:
    return [found["secret"] for found in _IN_ADDRESS.finditer(text)]


def without_secret_forms(text: str) -> str:
    """For the text of an exception. A result is data, in which the same forms may be what the user asked for."""
    spans = [found.span("secret") for form in (*_UNMISTAKABLE, _QUOTED_PASSWORD) for found in form.finditer(text)]
    for form in _IF_GENERATED:
        spans += [found.span("secret") for found in form.finditer(text) if seems_generated(found["secret"])]
    spans += filter(None, map(_named_secret, _NAMED.finditer(text)))
    parts = []
    position = 0
    for start, stop in sorted(spans):
        if start >= position:
            parts += [text[position:start], REDACTED]
        position = max(position, stop)
    return "".join([*parts, text[position:]])


def _named_secret(found: re.Match[str]) -> tuple[int, int] | None:
    """Where the value stands, in `password=...`, `"api_key": "..."` or `X-Auth-Token: ...`."""
    name = found["name"]
    is_header = name.lower().endswith("authorization")
    if not (is_header or _POSSIBLE_NAME.search(name)) or (is_harmless_name(name) and name.lower() != "pwd"):
        return None
    value = found["quoted"] or found["bare"]
    start = found.start("quoted" if found["quoted"] else "bare")
    if found["bare"] and not value.startswith("{"):  # ODBC puts braces around a value with marks in it.
        value = _NEXT_SETTING.split(value)[0]
    stop = start + len(value)
    if not value or value.lower() in _STATES or REDACTED in value:
        return None
    if not _SURE_NAME.search(name):  # Most things called a key are those of a row.
        is_long = len(value) >= (8 if is_header else 20) and " " not in value and "/" not in value
        is_secret = is_long and seems_generated(value) and not (name.lower().endswith("key") and _UUID.fullmatch(value))
    elif "," in found["link"] or name.lower() == "token":  # Perhaps only a list of names, a coin or a parsed word.
        is_secret = seems_generated(value)
    elif found["quoted"] or "=" in found["link"]:
        is_secret = True
    else:  # A colon may only lead on to a sentence, as in "Bad password: too short".
        ends_there = not re.match(r" [a-z]+\b(?![=:])", found.string[stop : stop + 40])
        is_secret = seems_generated(value) or (ends_there and len(value) > 3 and not name.lower().endswith("token"))
    return (start, stop) if is_secret else None
