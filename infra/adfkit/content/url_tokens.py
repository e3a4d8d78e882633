"""Find the part of a URL that is itself the permission to call it, as in a webhook's."""

from __future__ import annotations

import re
from collections.abc import Iterator

_URL_TAIL = re.compile(r"""https?://[^/?\s'"]*+([^\s'"\\]++)""", re.IGNORECASE)
_PART = re.compile(r"(?<=[/=:])[\w~+%-]{8,}+(?=[/?&#@]|$)")
GUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
_ESCAPE = re.compile(r"%[\dA-Fa-f]{2}")
_DIGITS_WITHIN = re.compile(r"[A-Za-z]\d++(?=[A-Za-z])")


def looks_generated(text: str) -> bool:
    """Long, in both letter cases, and with digits among its letters, as names that people choose are not."""
    text = _ESCAPE.sub("-", text)
    return len(text) >= 16 and text.lower() != text != text.upper() and len(_DIGITS_WITHIN.findall(text)) >= 2


def url_tokens(text: str, *, doubtful: bool = False) -> Iterator[tuple[int, int]]:
    """Where a path or query has one. With `doubtful`, also each part that merely could be one."""
    for url in _URL_TAIL.finditer(text):
        is_hook = "hook" in url[0].lower()
        for part in _PART.finditer(text, *url.span(1)):
            plain = _ESCAPE.sub("-", part[0])
            if _is_token(plain, is_hook) or (doubtful and _could_be_token(plain, is_hook)):
                yield part.span()


def _is_token(part: str, is_hook: bool) -> bool:
    if is_hook and _DIGITS_WITHIN.search(part):
        return True
    return looks_generated(part) or (is_hook and len(part) >= 16 and bool(re.search(r"\d", part)))


def _could_be_token(part: str, is_hook: bool) -> bool:
    if is_hook:
        return not part.isalpha()
    if GUID.fullmatch(part) or part.endswith("-preview"):  # A resource's id, or an API's version.
        return False
    has_both = bool(re.search(r"\d", part) and re.search("[A-Za-z]", part))
    return bool(_DIGITS_WITHIN.search(part)) or (has_both and len(part) >= 12)
