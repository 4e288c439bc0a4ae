"""Keeps secrets out of prompts, records and messages."""

import os
import re
from functools import lru_cache

from .secret_forms import REDACTED, is_secret_variable, passwords_in_addresses, seems_generated, without_secret_forms

_SHORTEST = 8  # Shorter values would match ordinary text.
_SHORTEST_IN_ERRORS = 4
_ESCAPE = r"\\{1,8}"  # Each encoding doubles the backslashes of the one before.
_SHORT_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "\b": "b", "\f": "f", '"': '"', "'": "'", "/": "/"}


_given: list[str] = []


def keep_secret(value: str) -> None:
    """For one that came from somewhere other than the environment."""
    if value not in _given:
        _given.append(value)


class Redactor:
    """Called on any text, it hides the secrets that this process is known to hold."""

    def __init__(self) -> None:
        values = {secret for variable in os.environ.items() for secret in _secrets_in(*variable)} | {*_given}
        ordered = sorted(values, key=len, reverse=True)
        self._secrets = [value for value in ordered if len(value) >= _SHORTEST]
        self._short = [value for value in ordered if _SHORTEST_IN_ERRORS <= len(value) < _SHORTEST]

    def __call__(self, text: str) -> str:
        for secret in self._secrets:
            if _plain_part(secret) in text:
                text = _spellings(secret).sub(REDACTED, text)
        return text

    def error(self, text: str) -> str:
        """An exception's text also loses whatever has the form of a secret. Call this before the text is cut."""
        text = self(without_secret_forms(self(text)))
        for secret in self._short:
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", REDACTED, text)
        return text


def error_text(error: BaseException) -> str:
    return Redactor().error(str(error))


@lru_cache(maxsize=4096)
def _secrets_in(name: str, value: str) -> tuple[str, ...]:
    # A password such as "postgres" is an ordinary word everywhere but in its address.
    found = tuple(filter(seems_generated, passwords_in_addresses(value)))
    is_switch = value.lower() in ("true", "false", "none")
    return (value, *found) if is_secret_variable(name, value) and not is_switch else found


@lru_cache(maxsize=256)
def _plain_part(secret: str) -> str:
    """The longest part that no encoding changes. Most text lacks it, and needs no closer look."""
    return max(re.findall(r"[A-Za-z0-9]*", secret), key=len)


@lru_cache(maxsize=256)
def _spellings(secret: str) -> re.Pattern[str]:
    """The secret as it is, or as JSON, Python or a URL writes it. Encoders differ in which characters they escape."""
    return re.compile(re.sub(r"\\+|[^A-Za-z0-9]", lambda found: _escaped(found[0]), secret))


def _escaped(text: str) -> str:
    if text[0] == "\\":
        return rf"(?:\\|%(?:25)?5[Cc]){{{len(text)},{8 * len(text)}}}"
    utf8, utf16 = text.encode(errors="surrogateescape"), text.encode("utf-16-be", "surrogatepass")
    numbered = [
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),
        "".join(f"{_ESCAPE}x{byte:02x}" for byte in utf8),
        "".join(f"{_ESCAPE}u{unit}" for unit in utf16.hex(" ", 2).split()),
        f"{_ESCAPE}(?:x{ord(text):02x}|U{ord(text):08x})",
    ]
    forms = [re.escape(text), f"(?i:{'|'.join(numbered)})"]
    if text in _SHORT_ESCAPES:
        forms.append(_ESCAPE + _SHORT_ESCAPES[text])
    if text == " ":
        forms.append(r"\+|%2[Bb]")
    return f"(?:{'|'.join(forms)})"
