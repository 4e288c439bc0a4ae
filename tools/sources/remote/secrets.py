"""Reads `${VARIABLE}` references, and keeps the secrets among them out of whatever a server or an API sends back."""

import base64
import json
import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ....configs import UsageError
from ...core.errors import ToolWarning

HIDDEN = "[hidden]"
WHOLE_ERROR = 100_000
"""The length up to which a tool's own account of its failure is passed on whole."""
_REFERENCE = re.compile(r"\$\{([^{}]+)\}")
# With OpenCode's `{env:NAME}` and a shell's `$NAME`. That is in capitals or stands alone, unlike the end of "pa$word".
_ANY_REFERENCE = re.compile(
    _REFERENCE.pattern + r"|\{((?:env|file):[^{}]+)\}|(?<!\$)\$([A-Z][A-Z0-9_]+\b|(?<=^\$)[A-Za-z]\w*$)"
)
_SECRET_NAME = re.compile(
    r"(key|token|secret|pass(word|wd|phrase)?|pwd|(?<![a-z])pat|auth(orization)?|credentials?|cookie|sig(nature)?|dsn)"
    r"(?![a-z])",
    re.IGNORECASE,
)
# SORT_KEY=created_at is no secret, and hiding it would garble results. Both the name and the value must show that.
_ORDINARY_VALUE = re.compile(r"[a-z]{1,15}([-_.][a-z]{1,15}){0,2}|[A-Z]{1,15}(_[A-Z]{1,15}){0,2}|[0-9]{1,7}")
_SETTING_NAME = re.compile(
    r"(sort|primary|partition|foreign|project|group|order)[-_]?key$|[-_](limit|mode|type|method|column|field|name|ttl)$",
    re.IGNORECASE,
)
_PASSWORD_NAME = "password|passwd|passphrase|pwd|secret"
_ID_NAME = re.compile(r"(^|[-_])ids?$", re.IGNORECASE)
_LONG_WORD = re.compile(r"[\w+=-]{20,}", re.ASCII)
_USER_INFO = re.compile(r"://([^/\s]+)@")
_ASSIGNMENT = re.compile(r"(?<![\w-])([\w-]+)=(?=([^&;\s]+))")
_CONTROL = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Secrets:
    """Errors hide every configured value. Data hides only those that look secret, since a plan may need the rest."""

    def __init__(self) -> None:
        self._in_errors: list[str] = []
        self._in_data: list[str] = []
        self._after_names: dict[str, str] = {}  # Each secret that is too ordinary to hide everywhere, with its names.

    def add(self, name: str, value: str) -> None:
        """Note the value of a variable or a header."""
        if os.path.isabs(value) and os.path.exists(value):
            return
        is_setting = _SETTING_NAME.search(name) and _ORDINARY_VALUE.fullmatch(value)
        if _SECRET_NAME.search(name) and not is_setting:
            # Also the token in "Bearer token", and each line of a private key.
            self.add_secret(value, value.rpartition(" ")[2], *value.splitlines())
            if value in self._after_names:
                self._after_names[value] += f"|{re.escape(name)}"
        elif len(value) >= 6:
            self._in_errors = _with_spellings(self._in_errors, value)
        if not _ID_NAME.search(name):
            self.add_parts(value)

    def add_parts(self, text: str) -> None:
        """Note the secrets inside a URL, a connection string or an argument."""
        for user_info in _USER_INFO.findall(text):
            password = user_info.split(":", 1)[-1]
            self.add_secret(password, unquote(password))
            self._add_in_context(f"{user_info}@", password)
        for name, value in _ASSIGNMENT.findall(text):
            if _SECRET_NAME.search(name):
                self.add_secret(value, unquote(value))
        self.add_secret(*(word for word in _LONG_WORD.findall(text) if _looks_random(word)))

    def add_arguments(self, arguments: list[str]) -> None:
        for option, argument in zip(["", *arguments], arguments, strict=False):
            if option.startswith("-") and "=" not in option and _SECRET_NAME.search(option):
                self.add(option, argument)
            elif "=" in argument or "://" in argument:
                self.add_parts(argument)
            elif header := re.fullmatch(r"([\w-]+): ?(.+)", argument):
                self.add(*header.groups())

    def add_secret(self, *values: str) -> None:
        for value in map(str.strip, values):
            if len(value) >= 4:
                self._in_errors = _with_spellings(self._in_errors, value)
            # A password such as "postgres" is also an ordinary word, and hiding it would garble results.
            if len(value) >= (12 if value.isalpha() else 6):
                self._in_data = _with_spellings(self._in_data, value)
            elif value:
                self._after_names.setdefault(value, _PASSWORD_NAME)

    def _add_in_context(self, context: str, secret: str) -> None:
        """A password that is too ordinary to hide everywhere is still hidden where it stands as one."""
        if ":" in context and secret not in self._in_data:
            self._in_data = _with_spellings(self._in_data, context)
            self._in_errors = _with_spellings(self._in_errors, context)

    def _hidden_after_names(self, text: str) -> str:
        for secret, names in self._after_names.items():
            if secret in text:
                pattern = rf"""((?i:{names})\\?["']?\s?[=:]\s?\\?["']?){re.escape(secret)}(?![\w-])"""
                text = re.sub(pattern, rf"\1{HIDDEN}", text)
        return text

    def _field(self, name: Any, value: Any) -> Any:
        names = self._after_names.get(value) if isinstance(value, str) else None
        return HIDDEN if names and re.search(f"(?i:{names})$", str(name)) else self.data(value)

    def message(self, text: str, limit: int = 2000) -> str:
        """Outside text made fit for an error. It is cut last, so that no half of a secret is left."""
        text = self._hidden_after_names(_replace(_CONTROL.sub("", text), self._in_errors)).strip()
        if len(text) <= limit:
            return text
        return f"{text[: limit // 2]} [... {len(text) - limit:,} characters left out] {text[-limit // 2 :]}"

    def data(self, value: Any) -> Any:
        if not self._in_data and not self._after_names:
            return value
        if isinstance(value, str):
            return self._hidden_after_names(_replace(value, self._in_data))
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if isinstance(value, dict):
            return {self.data(key): self._field(key, item) for key, item in value.items()}
        return value


def expand(text: str, secrets: Secrets, known: Mapping[str, str] | None = None) -> str:
    """Fill in `${NAME}`, `${env:NAME}` and `${NAME:-default}`, from `known` or else the environment."""
    return _REFERENCE.sub(lambda reference: _look_up(reference[1], secrets, known), text)


def expand_any(text: str, secrets: Secrets, known: Mapping[str, str], folder: Path, *, bare: bool) -> str:
    """Also `{env:NAME}`, `{file:path}` from `folder`, and with `bare` a `$NAME` that is set."""

    def fill(reference: re.Match[str]) -> str:
        if name := reference[3]:
            if bare and (name in known or name in os.environ):
                return _look_up(name, secrets, known)
            if bare and name.isupper() and reference[0] == text.rpartition(" ")[2] and _SECRET_NAME.search(name):
                warnings.warn(f"The variable {name} is not set, so ${name} is sent as it is.", ToolWarning, 2)
            return reference[0]
        if (inner := reference[1] or reference[2]).startswith("file:"):
            return _read_secret(folder / os.path.expanduser(inner.removeprefix("file:")), secrets)
        return _look_up(inner, secrets, known)

    return _ANY_REFERENCE.sub(fill, text)


def _read_secret(path: Path, secrets: Secrets) -> str:
    try:
        value = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} cannot be read: {getattr(error, 'strerror', 'it is not UTF-8 text')}.") from None
    secrets.add("secret", value)
    return value


def _look_up(reference: str, secrets: Secrets, known: Mapping[str, str] | None) -> str:
    name, has_default, default = reference.removeprefix("env:").partition(":-")
    value = (known or {}).get(name, os.environ.get(name))
    if has_default:
        value = value or default
    if value is not None:
        secrets.add(name, value)
        return value
    if ":" in name:
        variable = re.sub(r"\W", "_", name.partition(":")[2]).upper()
        raise UsageError(
            f"${{{reference}}} is filled in by an editor, which Planfold cannot ask. "
            f"Write ${{env:{variable}}} in its place, and set that variable."
        )
    raise UsageError(f"The environment variable {name} is not set. Set it, or write ${{{name}:-default}}.")


def _looks_random(word: str) -> bool:
    # Names such as "my-project-2024-backup" change between letters and digits far less often than keys do.
    return len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", word)) >= 3


def _with_spellings(known: list[str], value: str) -> list[str]:
    spellings = {value, quote(value, safe=""), quote_plus(value), json.dumps(value)[1:-1]}
    spellings.add(base64.b64encode(value.encode(errors="replace")).decode())
    return sorted({*known, *spellings}, key=len, reverse=True)


def _replace(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, HIDDEN)
    return text
