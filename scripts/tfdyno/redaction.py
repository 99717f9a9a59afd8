"""Removes secrets from outside text, such as an error or a line of the user's code.

People mail reports and commit their history. A secret is known by its place in an address, by the
name beside it, by its shape, or by being the value of a variable with such a name.
"""

import os
import re

HIDDEN = "***"
_SHORTEST_VALUE = 6  # of a variable; a shorter one would match ordinary words

_SECRET_WORD = (
    r"(?:token|secret|pass(?:w(?:or)?d|phrase)|pwd|credentials?|auth(?:orization)?|cookie|login"
    r"|(?:api|access|account|app|client|license|private|secret|subscription|hub)[_ -]?key"
    r"|(?<![_a-z])(?:sig(?:nature)?|pass|pw|bearer|sas))"
)
_SECRET_VARIABLE = re.compile(
    r"(TOKEN|SECRET|PASS(W(OR)?D)?|_PWD|KEY|CREDENTIALS?|AUTH)(_|$)", re.I
)
_STRING = r"""(?P<quote>"{3}|'{3}|["'])(?P<secret>(?:\\.|(?!(?P=quote))[^\\\n])*+)"""

# One slash is enough, since a path that was made of an address has lost the other.
_ADDRESS = re.compile(r"""(?<![a-z0-9+])[a-z][a-z0-9+]++:/[^\s"<>`]++""", re.IGNORECASE)
_CLOSING = "')]},.;:"  # what a sentence or code puts after an address
_HOST = re.compile(r"(\[[^\]]*\]|[^:]*)(:\d*)?")
_GLOB = re.compile(r"(?!.*=).*?(\?\?|-of-|\*|\.\w++$)", re.DOTALL)

_PATTERNS = [  # each hides its group `secret`
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # The parts of an address, as HTTP libraries quote them.
        r"""(?<![^\s'"(])/[^\s?"]*+\?(?P<secret>(?![?.]|-of-)[^\s"]*[^\s"')\],.;:])""",
        r"""(?<![^\s'"(=])[\w.%+@-]++:(?P<secret>[^\s/'"\[\]]{1,300})@(?=[\w-]++[.:/]\w)""",
        r"nonnumeric port: '(?P<secret>[^\n]{1,300})@",
        r"\b(?:Bearer|Basic) +(?P<secret>(?=\S{0,99}?[\d=_-])[\w.~+/=-]{6,})",
        # token="...", "token": "...", environ["TOKEN"] = "..." and get("TOKEN", "...")
        rf"""{_SECRET_WORD}(?:_?\d)?(?:["']\]? *(?:==?|[:,])| *(?:: *\w+ *)?==?|:)"""
        rf" *[bfru]*{_STRING}",
        rf"(?<![a-z])key *= *[bfru]*{_STRING}",
        # The same without quotes, unless it is code that fetches the secret.
        rf"(?<!lambda ){_SECRET_WORD}(?:=|: *| = (?=\S{{0,99}}\d))"
        r"(?!(?:None|True|False|str)\b|[\w.]*+[(\[])"
        r"""(?P<secret>(?:(?:Bearer|Basic|Token) +)?[^\s"'`=,;)&][^\s"'`,;)&]*+)(?!["']\w)""",
        rf"(?<![\w-])--[a-z-]{{0,30}}{_SECRET_WORD} +(?P<secret>[^\s\"'-][^\s\"']*)",
        # As the best known services issue them.
        r"(?<![\w/-])(?P<secret>(?:hf_|gh[pousr]_|github_pat_|glpat-|[sr]k[-_]|xox[a-z]-|ya29\.)"
        r"(?=[\w-]{0,99}?[a-z0-9]{12})[\w-]{16,}|(?-i:A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|eyJ[\w.-]{20,}))",
    )
]
# All strings in login("me", "...") or auth=("me", "...").
_SECRET_CALL = re.compile(rf"{_SECRET_WORD} *+=? *+[(\[{{][^)\n]*+", re.IGNORECASE)
_ANY_STRING = re.compile(rf"{_STRING}(?P=quote)?")
_QUOTED_WORD = re.compile(r"""(?<=["'])(?P<secret>[\w+=-]{12,}+|\w[\w+/=-]{29,}+)(?=["'])""")
_LONG_WORD = re.compile(r"(?<![\w/.-])(?P<secret>[\w-]{20,}+)(?!/|\.\w{1,9}\b)")
# Digits before a letter, but not as in conv2d, 28x28 or a run's name.
_DIGIT_IN_WORD = re.compile(r"(?![123][dD]|\dx\d|\d[vV]\d|\dT\d{6}Z|\dZ-)\d[A-Za-z]")
_HUMP = re.compile(r"[a-z][A-Z](?![a-z]{2})")


def redacted(text: str) -> str:
    if not text:
        return text
    for value in sorted(_secret_values(), key=len, reverse=True):
        text = text.replace(value, HIDDEN)
    text = _ADDRESS.sub(_redacted_address, text)
    for pattern in _PATTERNS:
        text = pattern.sub(_hide, text)
    text = _SECRET_CALL.sub(lambda call: _ANY_STRING.sub(_hide, call[0]), text)
    text = _QUOTED_WORD.sub(lambda word: _hide_if_random(word, 3 if "/" in word[0] else 1), text)
    return _LONG_WORD.sub(lambda word: _hide_if_random(word, 4), text)


def without_secrets(address: str, mark: str = "") -> str:
    """A whole URL without its user, password and query. With a `mark`, that takes their place."""
    scheme, rest = re.split(r"(?<=:/)(?!/)|(?<=://)", address, maxsplit=1)
    authority = re.split(r"[/?#]", rest)[0]
    # What is no host and port must be a password with a slash in it, or one that was cut short.
    if not _HOST.fullmatch(authority.rpartition("@")[2]):
        rest = "@" + rest.rpartition("@")[2] if "@" in rest else "@"
    elif "@" in authority:
        rest = rest[authority.rindex("@") :]
    if rest.startswith("@"):
        rest = mark + rest if mark else rest[1:]
    is_web = scheme.lower().startswith("http")
    if (query := re.search(r"[?#].*", rest, re.S)) and (is_web or not _GLOB.match(query[0])):
        rest = rest[: query.start()] + (query[0][0] + mark if mark else "")
    return scheme + rest


def _redacted_address(found: re.Match[str]) -> str:
    address = found[0].rstrip(_CLOSING)
    # Some services put the secret in the path.
    parts = without_secrets(address, HIDDEN).split("/")
    shown = (HIDDEN if re.fullmatch(r"[\w:-]{20,}", p) and _randomness(p) > 2 else p for p in parts)
    return "/".join(shown) + found[0][len(address) :]


def _secret_values() -> set[str]:
    values = (value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
    return {v for v in values if len(v) >= _SHORTEST_VALUE and not v.startswith("/")}


def _randomness(word: str) -> int:
    """How often it changes between digits and letters, or letter cases, as no name does."""
    long_numbers = re.findall(r"(?<!\dT)(?<=[A-Za-z])\d{5}", word)
    return len(_DIGIT_IN_WORD.findall(word)) + len(_HUMP.findall(word)) // 2 + len(long_numbers)


def _hide_if_random(word: re.Match[str], least: int) -> str:
    return HIDDEN if _randomness(word[0]) >= least else word[0]


def _hide(found: re.Match[str]) -> str:
    start, end = (at - found.start() for at in found.span("secret"))
    return found[0][:start] + HIDDEN * (end > start) + found[0][end:]
