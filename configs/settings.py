"""One flat set of settings, read from options, then the environment, then a TOML file."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, get_origin

from pydantic import ConfigDict, ValidationError

from .errors import UsageError, did_you_mean
from .models import ModelSettings
from .retrieval import RetrievalSettings
from .run import BudgetSettings, PlanSettings, SchedulerSettings
from .sources import SourceSettings

CONFIG_VERSION = 1
_PREFIX = "PLANFOLD_"
# Variables with our prefix that say where things are, or hold a secret, and so are not settings.
_OTHER_VARIABLES = {"config", "cache_dir", "data_dir", "token"}
RETIRED = {"undeclared_tools_write"}
"""Settings that no longer mean anything. Files and stored runs that hold them still open."""


class Settings(BudgetSettings, SchedulerSettings, PlanSettings, RetrievalSettings, SourceSettings, ModelSettings):
    """Every limit and choice. `Settings(...)` takes arguments only; `Settings.load(...)` also reads the outside."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def __init__(self, **values: Any) -> None:
        _refuse_unknown(values, "the settings")
        for name in RETIRED & values.keys():
            raise UsageError(f"The setting '{name}' is gone, so leave it out. CHANGELOG.md says what took its place.")
        try:
            super().__init__(**values)
        except ValidationError as error:
            problem = error.errors()[0]
            name = ".".join(map(str, problem["loc"]))
            raise UsageError(
                f"The setting '{name}' cannot be {_quoted(name, problem['input'])}. {problem['msg']}."
            ) from None

    @classmethod
    def load(cls, config: str | Path | None = None, **options: Any) -> Self:
        """Options win over `PLANFOLD_*` variables, which win over `config`, `$PLANFOLD_CONFIG` or ./planfold.toml."""
        given = {name: value for name, value in options.items() if value is not None}
        layers = [_read_file(config), _read_environment(), given]
        values = {name: value for layer in layers for name, value in layer.items() if name not in RETIRED}
        tables = [layer["model_options"] for layer in layers if "model_options" in layer]
        if tables and all(isinstance(table, dict) for table in tables):  # Each option is a setting of its own.
            values["model_options"] = {name: value for table in tables for name, value in table.items()}
        return cls(**values)


def parse_setting(name: str, text: str) -> Any:
    """Read a value typed as text. Lists and tables are JSON; a list may also be `a,b`."""
    field = Settings.model_fields.get(name)
    kind = field and get_origin(field.annotation)
    if kind is list and not text.lstrip().startswith("["):
        return [item.strip() for item in text.split(",") if item.strip()]
    try:
        return json.loads(text) if kind in (list, dict) else text
    except ValueError as error:
        raise UsageError(f"The setting '{name}' takes JSON, but got {_quoted(name, text)}: {error}.") from None


def _quoted(name: str, value: Any) -> str:
    return "the value given" if name.startswith("model_options") else repr(value)  # It may hold a key.


def _refuse_unknown(values: Mapping[str, Any], where: str) -> None:
    for name in values:
        if name not in Settings.model_fields and name not in RETIRED:
            hint = did_you_mean(name, Settings.model_fields) or " docs/settings.md lists them all."
            raise UsageError(f"Unknown setting '{name}' in {where}.{hint}")


def _read_environment() -> dict[str, Any]:
    named = {key.removeprefix(_PREFIX).lower(): text for key, text in os.environ.items() if key.startswith(_PREFIX)}
    values = {name: parse_setting(name, text) for name, text in named.items() if text and name not in _OTHER_VARIABLES}
    _refuse_unknown(values, f"the environment's {_PREFIX} variables")
    return values


def _read_file(config: str | Path | None) -> dict[str, Any]:
    named = config or os.environ.get("PLANFOLD_CONFIG")
    path = Path(named or "planfold.toml")
    if not named and not path.exists():
        return {}
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"The settings file {path} is not valid UTF-8 TOML: {error}. Correct it and save it."
        ) from None
    if str(version := values.pop("version", CONFIG_VERSION)) != str(CONFIG_VERSION):
        raise UsageError(f"{path} has version {version!r}, but this Planfold reads {CONFIG_VERSION}. Upgrade Planfold.")
    _refuse_unknown(values, str(path))
    return values
