"""A call's arguments are checked, shown and stored as JSON. A Python tool still gets what JSON cannot hold."""

import math
from typing import Any

from .errors import RefusedError
from .ledger import Task, call_key
from .schema import Shape
from .storing import UnstorableError, dump_value, load_value
from .syntax import Tool
from .values import SEQUENCES, JsonText, to_json


def exact_arguments(tool: Tool, given: dict[str, Any], fitted: dict[str, Any]) -> str:
    """The arguments that differ from their JSON, stored for `arguments_of`. Empty if none does."""
    parameters = Shape(tool.parameters, tool.parameters)
    exact = {}
    for name, plain in fitted.items():
        if name not in given or (given[name] is plain and not isinstance(plain, float)):
            continue
        if not tool.takes_objects:
            _require_json(tool, given[name], parameters.member(name))
        elif repr(value := _restored(given[name], plain, parameters.member(name))) != repr(plain):
            exact[argument_key(name, plain)] = value
    return dump_value(exact) if exact else ""


def arguments_of(task: Task) -> dict[str, Any]:
    """What the tool is given."""
    return with_exact(task.args, task.exact)


def with_exact(args: dict[str, Any], stored: str) -> dict[str, Any]:
    """An argument that a reviewer or a hook has changed is given as it now stands."""
    if not stored:
        return args
    exact = load_value(stored)
    return {name: exact.get(argument_key(name, plain), plain) for name, plain in args.items()}


def argument_key(name: str, plain: Any) -> str:
    return call_key(name, {name: plain})


def _restored(given: Any, plain: Any, shape: Shape) -> Any:
    """A parameter that has a type is made from its JSON by the tool's own validation."""
    if isinstance(given, bytes):
        return given
    if isinstance(given, dict) and isinstance(plain, dict):
        takes_any_key = all(one.get("additionalProperties", True) is True for one in shape.options())
        return {
            key if takes_any_key else str(key): _restored(item, plain[str(key)], shape.member(str(key)))
            for key, item in given.items()
        }
    if isinstance(given, SEQUENCES) and isinstance(plain, list):
        item_shape = shape.item()
        items = [_restored(item, part, item_shape) for item, part in zip(given, plain, strict=True)]
        keeps_its_kind = isinstance(given, tuple | set | frozenset) and not shape.types()
        return (tuple if isinstance(given, tuple) else set)(items) if keeps_its_kind else items
    if shape.types() or isinstance(given, JsonText):
        return plain
    try:
        dump_value(given)
    except UnstorableError:
        return to_json(given)
    return given


def _require_json(tool: Tool, value: Any, shape: Shape) -> None:
    if isinstance(value, float) and not math.isfinite(value):
        raise RefusedError(f"{tool.plan_name}() takes JSON, which has no {value}.")
    if isinstance(value, bytes) and not any(map(_takes_base64, shape.options())):
        raise RefusedError(f"{tool.plan_name}() takes JSON, which has no bytes. Use decode(), or base64.b64encode().")
    if isinstance(value, dict):
        for key, item in value.items():
            _require_json(tool, item, shape.member(str(key)))
    elif isinstance(value, SEQUENCES):
        item_shape = shape.item()
        for item in value:
            _require_json(tool, item, item_shape)


def _takes_base64(schema: dict[str, Any]) -> bool:
    return schema.get("format") == "byte" or schema.get("contentEncoding") == "base64"
