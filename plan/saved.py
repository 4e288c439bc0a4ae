"""The saved plan's format: a plan under a TOML header. docs/saved-plans.md describes it."""

import json
import keyword
import math
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any
from weakref import WeakKeyDictionary

from ..configs.errors import PlanfoldError, UsageError, did_you_mean
from .syntax import Tool

FORMAT_VERSION = 1
_OPENING = re.compile(r"\s*\+\+\+[ \t]*\r?\n")
_CLOSING = re.compile(r"^[ \t]*\+\+\+[ \t]*\r?$", re.MULTILINE)
_WIDENED = {"42fce5e1685e": "adc3ef3c2c3d"}  # read_document, whose `page` may be None.
_KEYS = {"version": int, "request": str, "parameters": dict, "tools": dict}
_PROSE = ("description", "title", "examples", "example", "x-held-as")
_KINDS = {bool: "true or false", int: "a number", float: "a number", list: "a JSON list", dict: "a JSON object"}
_fingerprints: WeakKeyDictionary[Tool, str] = WeakKeyDictionary()


@dataclass(frozen=True)
class SavedPlan:
    plan: str
    request: str = ""
    """With each parameter as `{name}`."""
    parameters: dict[str, Any] = field(default_factory=dict)
    tools: dict[str, str] = field(default_factory=dict)
    """The fingerprint of each tool that the plan was written for, by its name in plans."""
    first_line: int = 1

    @property
    def numbered_plan(self) -> str:
        """The plan on the lines that it has in its file, so that errors point there."""
        return "\n" * (self.first_line - 1) + self.plan

    @property
    def filled_request(self) -> str:
        return re.sub(r"\{(\w+)\}", lambda hole: str(self.parameters.get(hole[1], hole[0])), self.request)

    def text(self) -> str:
        lines = ["+++", f"version = {FORMAT_VERSION}", f"request = {_toml(self.request)}", "[parameters]"]
        lines += [f"{_key(name)} = {_toml(value)}" for name, value in self.parameters.items()]
        lines += ["[tools]  # Fingerprints of their schemas. Delete a line to accept a tool that has changed."]
        lines += [f"{_key(name)} = {_toml(digest)}" for name, digest in self.tools.items()]
        lines += [""] * (self.first_line - len(lines) - 2)
        return "\n".join([*lines, "+++", self.plan.rstrip(), ""])

    def with_values(self, values: Mapping[str, Any]) -> "SavedPlan":
        """Text given for a parameter of another type is read as JSON."""
        parameters = dict(self.parameters)
        for name, value in values.items():
            if name not in parameters:
                known = f" Its parameters are: {', '.join(parameters)}." if parameters else " It has none."
                raise UsageError(f"The plan has no parameter '{name}'.{did_you_mean(name, parameters)}{known}")
            parameters[name] = _like(parameters[name], name, value)
        return replace(self, parameters=parameters)

    def changed_tools(self, tools: Mapping[str, Tool]) -> list[str]:
        """A tool that is missing is left to the checker."""
        return [name for name, digest in self.tools.items() if name in tools and not _fits(tools[name], digest)]

    def require_same_tools(self, tools: Mapping[str, Tool]) -> None:
        if changed := self.changed_tools(tools):
            raise PlanfoldError(
                f"The schema of {', '.join(changed)} has changed since this plan was saved, so nothing was run. "
                "Save the plan again, or check its calls and delete that line under [tools]."
            )


def read_saved(text: str) -> SavedPlan:
    """Text with no header is a plan with no parameters."""
    text = text.removeprefix("\ufeff")
    if not (opening := _OPENING.match(text)):
        return SavedPlan(text)
    if not (closing := _CLOSING.search(text, opening.end())):
        raise UsageError("The plan's header has no closing line. Add a line of +++ before the first step.")
    try:
        header = tomllib.loads(text[: closing.start()].replace("+++", "", 1))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The plan's header is not valid TOML: {error}. Text needs quotes.") from None
    if str(version := header.pop("version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise UsageError(f"The plan has version {version!r}, but this Planfold reads {FORMAT_VERSION}. Upgrade it.")
    for key, value in header.items():
        if not isinstance(value, _KEYS.get(key, ())):
            fix = did_you_mean(key, _KEYS.keys() - {key}, 0.7) or " It holds version, request, [parameters], [tools]."
            raise UsageError(f"The plan's header cannot have {key} = {value!r}.{fix}")
    if wrong := [name for name in header.get("parameters", ()) if not name.isidentifier() or keyword.iskeyword(name)]:
        raise UsageError(f"'{wrong[0]}' cannot name a parameter. Use letters, digits and underscores.")
    parameters = json.loads(json.dumps(header.get("parameters", {}), default=lambda moment: moment.isoformat()))
    first_line = text.count("\n", 0, closing.end()) + 2
    return SavedPlan(
        text[closing.end() + 1 :], header.get("request", ""), parameters, header.get("tools", {}), first_line
    )


def fingerprint(tool: Tool) -> str:
    """Of what a plan depends on. A reworded description is no change."""
    if tool not in _fingerprints:
        _fingerprints[tool] = _digest(tool, tool.declared)
    return _fingerprints[tool]


def _fits(tool: Tool, digest: str) -> bool:
    """A plan still fits a tool that has only come to accept more."""
    if fingerprint(tool) in (digest, _WIDENED.get(digest)):
        return True
    if digest == _digest(tool, tool.declared, knows_result=False):  # Its result has only come to be described.
        return True
    is_open = tool.declared.get("additionalProperties") not in (None, False)
    return is_open and digest == _digest(tool, tool.declared | {"additionalProperties": False})


def _digest(tool: Tool, parameters: dict[str, Any], *, knows_result: bool = True) -> str:
    returns = tool.returns if knows_result else None
    contract = json.dumps([_bare(parameters), _bare(returns), tool.effect], sort_keys=True, default=str)
    return blake2b(contract.encode(), digest_size=6).hexdigest()


def _bare(schema: Any, is_names: bool = False) -> Any:
    if isinstance(schema, dict):
        kept = {key: part for key, part in schema.items() if is_names or key not in _PROSE}
        return {key: _bare(part, key == "properties" and not is_names) for key, part in kept.items()}
    return [_bare(part) for part in schema] if isinstance(schema, list) else schema


def _like(saved: Any, name: str, value: Any) -> Any:
    if isinstance(saved, str):
        return value if isinstance(value, str) else str(value)
    try:
        read = json.loads(value.lower() if type(saved) is bool else value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        read = None
    if _KINDS.get(type(read)) != _KINDS[type(saved)] or (isinstance(read, float) and not math.isfinite(read)):
        raise UsageError(f"The parameter '{name}' takes {_KINDS[type(saved)]}, such as {_toml(saved)}, not {value!r}.")
    return read


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _toml(name)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_key(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
