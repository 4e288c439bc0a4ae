"""The values that a plan can hold: JSON data, plus tuples, sets and dates."""

import json
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any

from .errors import clip


class JsonText(str):
    """A tool's text that may hold JSON. It is data when indexed, searched, counted or iterated, and text otherwise."""

    @cached_property
    def data(self) -> Any:
        try:
            return json.loads(self)
        except (ValueError, RecursionError):
            return str(self)


class StableSet(set):
    """Iterates in the same order in every process, so that a resumed plan makes the same calls."""

    def __iter__(self) -> Iterator[Any]:
        items = list(set.__iter__(self))
        try:
            return iter(sorted(items))
        except TypeError:
            return iter(sorted(items, key=repr))

    def __repr__(self) -> str:
        return f"{{{repr(list(self))[1:-1]}}}" if self else "set()"


class Keys(list):
    """`mapping.keys()`: a list that also takes set operators."""


def from_tool(result: Any) -> Any:
    return JsonText(result) if isinstance(result, str) and result[:200].lstrip()[:1] in ("{", "[") else result


def as_data(value: Any) -> Any:
    return value.data if type(value) is JsonText else value


def to_json(value: Any) -> Any:
    """A fresh copy made of JSON types, so that a tool cannot change what other steps see."""
    match value:
        case JsonText():
            return str(value)
        case dict():
            return {key if isinstance(key, str) else str(key): to_json(item) for key, item in value.items()}
        case list() | tuple() | set():
            return [to_json(item) for item in value]
        case date():
            return value.isoformat()
        case timedelta():
            return str(value)
    return value


def to_text(value: Any) -> str:
    plain = to_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def shape(value: Any, depth: int = 3) -> str:
    """A value's fields and types, without its contents."""
    value = as_data(value)
    if isinstance(value, dict) and depth:
        fields = [f"{clip(repr(key), 40)}: {shape(item, depth - 1)}" for key, item in list(value.items())[:30]]
        return clip("{" + ", ".join(fields + ["…"] * (len(value) > 30)) + "}", 300 * depth)
    if isinstance(value, list | tuple) and value and depth:
        return f"[{len(value)} x {shape(value[0], depth - 1)}]"
    if isinstance(value, list | tuple) and not value:
        return "[]"
    return "None" if value is None else type_name(value)


def type_name(value: Any) -> str:
    return next((kind.__name__ for kind in (str, list, set) if isinstance(value, kind)), type(value).__name__)


def dump_value(value: Any) -> str:
    """JSON that `load_value` reads back with the same types."""
    return json.dumps(_tag(value))


def load_value(text: str) -> Any:
    return json.loads(text, object_hook=lambda entry: _UNTAG[entry["$"]](entry["v"]) if "$" in entry else entry)


def _tag(value: Any) -> Any:
    match value:
        case JsonText():
            return {"$": "text", "v": str(value)}
        case dict() if "$" not in value and all(isinstance(key, str) for key in value):
            return {key: _tag(item) for key, item in value.items()}
        case dict():
            return {"$": "dict", "v": [[_tag(key), _tag(item)] for key, item in value.items()]}
        case list():
            return [_tag(item) for item in value]
        case tuple() | set():
            return {"$": type_name(value), "v": [_tag(item) for item in value]}
        case date():
            return {"$": type_name(value), "v": value.isoformat()}
        case timedelta():
            return {"$": "timedelta", "v": [value.days, value.seconds, value.microseconds]}
    return value


_UNTAG: dict[str, Any] = {
    "text": JsonText,
    "dict": dict,
    "tuple": tuple,
    "set": StableSet,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "timedelta": lambda parts: timedelta(*parts),
}
