"""Recognise a credential by its name, or inside a piece of text. Callers use `secrets`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from adfkit.content.built_text import built, spans
from adfkit.content.url_tokens import url_tokens

_CREDENTIAL_NAME = re.compile(
    r"(password|passwd|pwd|passphrase|secret|authorization|sasuri|credstring|pfx|embeddedcert"
    r"|principalcredential|(privatekey|keyfile)content"
    r"|(?<!continuation)(?<!page)(?<!next)(?<!skip)(?<!delta)(?<!sync)(?<!resume)(?<!cancellation)token"
    r"|(api|app|access|account|auth|client|consumer|encryption|functions?|license|master|principal|private|sas|secret"
    r"|shared|signing|storage|subscription|workspace)key)(value)?\d*$"
)
_CREDENTIAL_SETTING = re.compile(
    # Hadoop's keys end in the account that they are for. The other names are those of environment variables.
    r"(?i:(?:^|\.)fs\.(?:\w+\.)+?(?:account\.key|client\.secret|user\.password|sas\.fixed\.token|sas(?!\.token\.provider))\.)"
    r"|(?i:\.credential$)|[A-Z\d]_(?:PASS|PAT|SAS)$"
)
_PLACEHOLDER = re.compile(
    r"\W*|x+|redacted|null|none|n/?a|true|false|todo|tbd|dummy|placeholder|change_?me|replace_?me"
    r"|<[^<>]*>|\$?\{[\w :.-]*\}|\{\{.*\}\}|#\{.*\}#?|\$\([\w:.-]*\)|__\w+__|%\w+%|\$env:\w+|\[parameters\(.*"
    r"|(your|enter|insert)[ _-].*",
    re.IGNORECASE | re.DOTALL,
)
_EXPRESSION = re.compile(r"@\s*(\w+\s*\(|')")
_INTERPOLATION = re.compile(r"[@$]\{(?:[^}'{]|'[^']*+')*+\}")
_WORDS = re.compile(r"[A-Za-z]+|[A-Za-z]+\d{0,4}([-_ ]([A-Za-z]+\d{0,4}|\d{1,4}))++")


@lru_cache(maxsize=8192)
def is_credential_name(name: str) -> bool:
    """Whether a property, parameter, header or variable of this name would hold a credential."""
    letters = re.sub(r"[^a-z\d]", "", name[-80:].lower())
    return bool(_CREDENTIAL_NAME.search(letters) or _CREDENTIAL_SETTING.search(name[:200]))


def is_expression(text: str) -> bool:
    return bool(_EXPRESSION.match(text))


def is_placeholder(text: str) -> bool:
    """Blank, masked, a token for a later substitution, or text that is only filled in at run time."""
    literal = _INTERPOLATION.sub("", re.sub(r"(?i)^\s*(bearer|basic|token)\b", "", text)).strip()
    return bool(_PLACEHOLDER.fullmatch(literal))


def is_words(text: str) -> bool:
    """It reads like a name, such as a vault secret's, more than like a key."""
    return bool(_WORDS.fullmatch(text))


@dataclass(frozen=True, slots=True)
class Embedded:
    """A credential at `text[start:end]`."""

    start: int
    end: int
    certain: bool
    what: str


def _always(value: str, text: str) -> bool:
    return True


def _if_long(value: str, text: str) -> bool | None:
    # `code=US` and `key=name` are everyday query parameters.
    if len(value) >= 20 and not is_words(value):
        return ".azurewebsites." in text or len(value) >= 32
    return False if ".azurewebsites." in text and len(value) >= 8 else None


def _unless_words(value: str, text: str) -> bool:
    return not is_words(value)


def _never(value: str, text: str) -> bool:
    return False


def _in_connection_string(value: str, text: str) -> bool | None:
    return None if is_expression(value) else ";" in text or not is_words(value)


def _as_argument(value: str, text: str) -> bool | None:
    """A shell's variable, a path, another option or a piece of an expression is not the credential itself."""
    if re.match(r"[-$%@(,)\\/]|\w+:[\\/]|\.+/|(env|file):", value):
        return None
    return len(value) >= 6 and not is_words(value)


def _as_assigned(value: str, text: str) -> bool | None:
    """Code assigns names and calls too, as in `a.token=b.token`, and none of those has a digit."""
    is_code = not re.search(r"\d", value) or re.match(r"[\w.]++[(\[]|[A-Za-z]\w*+\.[A-Za-z_]++$", value)
    return None if is_code or len(value) < 8 or is_words(value) else _as_argument(value, text)


@dataclass(frozen=True)
class _Form:
    """A way in which credentials appear in text. The last group of `pattern` is the credential.

    A group `name` must hold a credential's name.
    """

    what: str
    needles: tuple[str, ...]
    """One of these is in the lower-cased text of every match; testing them first spares most searches."""
    pattern: str
    judge: Callable[[str, str], bool | None] = _always
    """Certain (True), suspicious (False) or harmless (None)."""
    hint: str = ""
    """A pattern that is in the lower-cased text of every match, and is much quicker to look for."""

    @property
    def is_named(self) -> bool:
        return "(?P<name>" in self.pattern

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern, re.IGNORECASE)


_HOLE = r"[@$]\{[^{}]*+\}"
_QUERY_VALUE = rf"""((?:{_HOLE}|[^&\s'"\\;])++)"""
_KEYWORDS = r"password|pwd|(?:account|access|api|application|app) ?key|secret|(?:access|auth|api) ?token"
_NOT_SQL = r"(?!(?:select|update|set|where|and|or|on|create|alter|with|declare|exec|when|if) )"
_NEEDLES = ("password", "pwd", "key", "secret", "token")
_NAME_NEEDLES = (*_NEEDLES, "pass", "_pat=", "sas", ".credential")
_NAME_END = r"""(?:key|secret|token|pass(?:word|wd|phrase)?|pwd|_pat|sas|credential)(?:value)?\d*+[\s=:.\\"']"""
_ASSIGNED = r'(?:key|secret|token|password|pwd)\\?"?\s*+[=:]'
_ARGUMENT = rf"""((?<=")[^"\r\n]++(?=")|(?<=')[^'\r\n]++(?=')|(?:{_HOLE}|[^\s'"])++)"""
_QUOTE = r"""(?:\\?"|'{1,2})?+"""
_SHORT_OPTIONS = {
    ("sqlcmd", "bcp", "osql"): r"(?-i:[-/]P) *+",
    ("mysql", "mariadb"): r"(?-i:-p)",
    ("sshpass", "az login", "docker login", "mongo"): r"(?-i:-p) ++",
    ("redis-cli",): r"-a ++",
    ("curl",): rf"""(?:-u *+|--(?:proxy-)?user[ =]++){_QUOTE}[^\s:'"]*+:""",
    ("dtexec",): r"/de(?:crypt)? ++",
    ("convertto-securestring",): r"(?:-string ++)?+(?=['\"])",
}
"""Programs, and what stands before a password in their arguments without naming it."""
_COMMAND_FORMS = (
    *(
        _Form(
            "a password in a command",
            programs,
            rf"\b(?:{'|'.join(programs)})[^\r\n|]{{0,400}}?\s{option}{_QUOTE}{_ARGUMENT}",
            _as_argument,
        )
        for programs, option in _SHORT_OPTIONS.items()
    ),
    _Form(
        "a credential in a command",
        _NAME_NEEDLES,
        rf"""(?<![^\s'"])(?:--?|/(?=\w++:))(?P<name>[a-z][\w.-]{{2,80}}+)(?:[=:]| ++(?!-)){_QUOTE}{_ARGUMENT}""",
        _as_argument,
        _NAME_END,
    ),
    _Form(
        "a credential in a setting",
        _NAME_NEEDLES,
        # NAME=value, conf.set("dotted.name", "value"), "NAME": "value", and a line of spark-defaults.conf.
        rf"""(?<![\w.-])(?=[\w-]*+(?:=|\.\w|\\?["']:))(?P<name>[\w.-]{{3,200}}+)"""
        r"""(?:=|\\?["'] *+[,:] *+(?=\\?["'])| ++(?![=-]))"""
        rf"""(?={_QUOTE}((?:{_HOLE}|[^\s'"\\;&,]){{1,2000}}+))""",
        _as_assigned,
        _NAME_END,
    ),
    _Form("a storage account's key", ("==",), r"(?<![\w+/])([a-z\d+/]{86}==)", _never, r"==(?<=[\w+/]{86}==)"),
)
_FORMS = (
    _Form("a shared access signature", ("sig=",), rf"(?:^|[?&;'])sig={_QUERY_VALUE}"),
    _Form("a key in a URL", ("code=", "key=", "token="), rf"[?&](?:code|key|token)={_QUERY_VALUE}", _if_long),
    _Form(
        "a key in a URL or form",
        _NEEDLES,
        rf"(?:[?&]|^(?=\S{{0,2000}}&))(?:password|pwd|(?:api|subscription)[-_]?key|(?:client_?)?secret"
        rf"|(?:access|refresh|auth|api)_?token)={_QUERY_VALUE}",
        hint=_ASSIGNED,
    ),
    _Form(
        "a password in a URL", ("://",), r"://[^/\s:@'\"]*+:((?:[^/\s@'\"]++@)*?[^/\s@'\"]++)@(?=[\w.-]++(?![\w@(]))"
    ),
    _Form(
        "a credential in a connection string",
        _NEEDLES,
        rf"""(?:^|[;'"])\s*+{_NOT_SQL}[\w ]{{0,24}}?(?:{_KEYWORDS})\s*+=\s*+"""
        rf"""("(?:[^"]|"")*+"(?=\s*+(?:;|$))|'(?!\s*+[,)])(?:[^']|'')*+'(?=\s*+(?:;|$))|\{{(?:[^{{}}]|\}}\}})*+\}}(?=;|$)"""
        rf"""|(?:{_HOLE}|[^;'\r\n]|'(?!\s*+(?:[,)]|$)))++)""",
        _in_connection_string,
        _ASSIGNED,
    ),
    _Form("a password in text", ("password=", "pwd="), rf"(?<=[\s-])(?:password|pwd)=(?!@){_QUERY_VALUE}", _never),
    _Form(
        "a credential in a script",
        _NEEDLES,
        r"""(?:password|pwd|secret|api_?key|account_?key|access_?token)\s*+[=:]\s*+N?'(?!\s*+[,)])((?:[^'\s]|'')++)'""",
        _unless_words,
        _ASSIGNED,
    ),
    _Form(
        "a credential in JSON text",
        _NEEDLES,
        r"""(?:password|pwd|(?:client|app|api)[-_]?secret|(?:api|account|access)[-_]?key|(?:access|refresh|auth|api)"""
        r"""[-_]?token)\\?"\s*+:\s*+\\?"(?!'\s*+,)((?:[^"\\]|\\[^"])++)""",
        _unless_words,
        _ASSIGNED,
    ),
    _Form(
        "a credential in a header",
        ("authorization", "-key"),
        r"""(?:authorization|x-api-key|x-functions-key|subscription-key)\\?"?\s*+:\s*+\\?"?"""
        rf"""(?:(?:bearer|basic|token)\s*+)?+((?:{_HOLE}|[\w.~+/=-]){{6,}}+)""",
        _unless_words,
    ),
    _Form(
        "a bearer token", ("bearer ", "basic "), r"(?:^|')(?:bearer|basic) (?:', ?')?((?=\S{0,40}\d)[\w.~+/=-]{16,}+)"
    ),
    _Form("a private key", ("private key-",), r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----([^-]{40,}+)"),
    _Form(
        "an access token",
        ("eyj", "dapi", "ghp_", "github_pat_", "xoxb-"),
        r"(?<![\w-])(eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{10,}+|dapi[\da-f]{32}(?:-\d)?|ghp_\w{36}|github_pat_\w{40,}+"
        r"|xoxb-[\w-]{20,}+)",
    ),
    _Form(
        "a webhook's address",
        ("hooks.slack.com", "incomingwebhook/", "api.telegram.org/bot"),
        r"(?:hooks\.slack\.com/services/|/IncomingWebhook/|api\.telegram\.org/bot\d++:)([\w/-]{20,}+)",
    ),
    *_COMMAND_FORMS,
)


@lru_cache(maxsize=16_384)  # Factories repeat the same expressions and scripts many times.
def embedded(text: str) -> tuple[Embedded, ...]:
    """The credentials inside a connection string, URL, header block, body or script."""
    if len(text) < 20 and "=" not in text and "@" not in text and "-" not in text:
        return ()
    lowered = text.lower()
    present = {needle for needle in _ALL_NEEDLES if needle in lowered}
    if not present:
        return ()
    forms = [form for form in _FORMS if not present.isdisjoint(form.needles)]
    hits = [hit for form in forms for hit in _matches(form, text)]
    joined, positions = built(text) if forms else ("", [])
    for hit in (hit for form in forms for hit in _matches(form, joined)) if joined else ():
        if positions[hit.start] >= 0:  # Otherwise a run supplies it.
            hits += [replace(hit, start=start, end=end) for start, end in spans(positions[hit.start : hit.end])]
    if "://" in present:
        hits += [Embedded(start, end, False, "a token in a URL") for start, end in url_tokens(text)]
    return tuple(dict.fromkeys(hits))


@lru_cache(maxsize=8)  # Several forms share a hint.
def _holds(text: str, hint: str) -> bool:
    return re.search(hint, text.lower()) is not None


def _matches(form: _Form, text: str) -> Iterator[Embedded]:
    if form.hint and not _holds(text, form.hint):
        return
    for match in form.regex.finditer(text):
        if form.is_named and not is_credential_name(match["name"]):
            continue
        last = form.regex.groups
        value = match[last].strip("'\"")
        # Only the neighbourhood is judged, so that a long text with many matches stays linear.
        context = text[max(0, match.start() - 300) : match.end() + 300]
        if not is_placeholder(value) and (certain := form.judge(value, context)) is not None:
            yield Embedded(*match.span(last), certain and "@{" not in value, form.what)


_ALL_NEEDLES = tuple({needle for form in _FORMS for needle in form.needles})
