"""The `model_options` setting: which options a model gets, and which of them are secrets."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from .errors import UsageError
from .secret_forms import is_harmless_name
from .secrets import keep_secret

_SECRET_NAME = re.compile(r"(?:key|token|secret|passw(?:or)?d|credentials?|auth(?:orization)?|cookie|sig)$", re.I)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_IN_URL = re.compile(r"://[^/@\s]*?([^/@\s:]+)@|[?&][\w-]*(?:key|token|secret|sig)=([^&\s]+)", re.IGNORECASE)


def options_for(model: str, options: Mapping[str, Any], names: set[str]) -> dict[str, Any]:
    """The shared options, then the table under this model's name. `names` are models that look like options."""
    tables = {name for name in options if not name.isidentifier() or name in {model, "local", *names}}
    if wrong := [name for name in tables if not isinstance(options[name], Mapping)]:
        raise UsageError(f"In model_options, '{wrong[0]}' is read as a model's name, so it must be a table of options.")
    chosen = _expanded({name: options[name] for name in options if name not in tables} | dict(options.get(model, {})))
    for secret in secrets_in(chosen):
        keep_secret(secret)
    return chosen


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not is_harmless_name(name)


def secrets_in(value: Any, is_secret: bool = False) -> Iterator[str]:
    """Those that are written out. `${NAME}` only says where one is."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from secrets_in(item, is_secret or is_secret_name(str(name)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item, is_secret)
    elif isinstance(value, str):
        found = value.split()[-1:] if is_secret else ["".join(parts) for parts in _IN_URL.findall(value)]
        yield from (secret for secret in found if not _VARIABLE.fullmatch(secret))  # The last word follows "Bearer".


def _expanded(value: Any) -> Any:
    if type(value) is dict:
        return {name: _expanded(item) for name, item in value.items()}
    if type(value) is list:
        return [_expanded(item) for item in value]
    return _VARIABLE.sub(_variable, value) if isinstance(value, str) else value


def _variable(found: re.Match[str]) -> str:
    if not (value := os.environ.get(found[1])):
        raise UsageError(f"model_options reads the variable {found[1]}, which is not set. Set it.")
    return value
