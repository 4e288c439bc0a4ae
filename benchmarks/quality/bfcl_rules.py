"""BFCL's rules for Python calls: the right calls in any order, with accepted values of the right types."""

import re
from collections.abc import Sequence
from typing import Any

from .bfcl import CallingCase, Function

_OMITTED = ""
_TYPES = {"integer": int, "float": float, "boolean": bool, "array": list, "tuple": list, "dict": dict}


def fault(case: CallingCase, calls: Sequence[Sequence[Any]]) -> str | None:
    """Why `calls`, each a name and its arguments, fail the case, or None if they pass."""
    if len(calls) != len(case.expected):
        return "too many calls" if len(calls) > len(case.expected) else "too few calls"
    functions = {function["name"]: function for function in case.functions}
    unmatched = list(calls)
    for expected in case.expected:
        [(name, accepted)] = expected.items()
        faults = {
            position: _call_fault(functions[name], args, accepted)
            for position, (called, args) in enumerate(unmatched)
            if called == name
        }
        match = next((position for position, found in faults.items() if found is None), None)
        if match is None:
            return next(iter(faults.values()), "wrong function")
        del unmatched[match]
    return None


def _call_fault(function: Function, args: dict[str, Any], accepted: dict[str, list[Any]]) -> str | None:
    schemas = function["parameters"]["properties"]
    needed = {*function["parameters"].get("required", ()), *(n for n in accepted if _OMITTED not in accepted[n])}
    if needed - args.keys():
        return "missing argument"
    if args.keys() - (schemas.keys() & accepted.keys()):
        return "unexpected argument"
    return None if all(_is_accepted(args[name], schemas[name], accepted[name]) for name in args) else "wrong value"


def _is_accepted(value: Any, schema: dict[str, Any], options: list[Any]) -> bool:
    declared = _TYPES.get(schema["type"], str)
    if declared is float and type(value) is int:
        value = float(value)
    if not _has_type(value, declared, options):
        return False
    if _type_of(options, declared) is not declared:  # The answer names a variable, which must match to the letter.
        return value in options
    if declared is dict:
        return any(_dict_matches(value, option) for option in options if option != _OMITTED)
    if declared is list:
        item_type = _TYPES.get(schema.get("items", {}).get("type"), str)
        return _items_have_type(value, item_type, options) and any(_list_matches(value, o, item_type) for o in options)
    return _loose(value) in map(_loose, options)


def _type_of(options: list[Any], default: type) -> type:
    return next((type(option) for option in options if option != _OMITTED), default)


def _has_type(value: Any, declared: type, options: list[Any]) -> bool:
    return type(value) in (declared, _type_of(options, declared))


def _items_have_type(items: list[Any], declared: type, options: list[Any]) -> bool:
    # The leaderboard widens an int to a float only at the top level, so [1, 2] fails where it expects [1.0, 2.0].
    return any(not isinstance(o, list) or all(_has_type(item, declared, o) for item in items) for o in options)


def _list_matches(items: list[Any], option: Sequence[Any], item_type: type) -> bool:
    if item_type is dict:
        return len(items) == len(option) and all(map(_dict_matches, items, option))
    return [*map(_loose, items)] == [*map(_loose, option)]


def _dict_matches(value: Any, accepted: dict[str, list[Any]]) -> bool:
    return (
        isinstance(value, dict)
        and all(key in accepted and _loose(item) in map(_loose, accepted[key]) for key, item in value.items())
        and all(key in value or _OMITTED in options for key, options in accepted.items())
    )


def _loose(value: Any) -> Any:
    """Text is compared without case, spaces or light punctuation."""
    return re.sub(r"[ ,./\-_*^]", "", value).lower().replace("'", '"') if isinstance(value, str) else value
