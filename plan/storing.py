"""Writes a plan's values as JSON, and reads them back with the same types."""

import base64
import json
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from itertools import chain
from json.encoder import encode_basestring_ascii
from operator import itemgetter
from typing import Any
from zoneinfo import ZoneInfo

import orjson

from ..configs.amounts import Amount
from ..configs.collector import collector_paused
from .values import JsonText, LocalTime, StableFrozenSet, StableSet, to_json, type_name

_MANY_ROWS = 100


class UnstorableError(ValueError):
    """The value would come back as something else."""


def dump_value(value: Any) -> str:
    """JSON that `load_value` reads back with the same types. Raises UnstorableError where it cannot."""
    with suppress(TypeError):  # Plain data, as most large results are, takes a tenth of the time.
        if type(value) in (list, dict):
            plain = orjson.dumps(value, option=orjson.OPT_PASSTHROUGH_SUBCLASS)
            if b'"$"' not in plain and _survives_json(value):
                return plain.decode()
    return (type(value) is list and _dump_table(value)) or json.dumps(_tag(value))


def _dump_table(rows: list[Any]) -> str | None:
    """The same text, a column at a time, for many rows with the same names. None for any other list."""
    if len(rows) < _MANY_ROWS or set(map(type, rows)) != {dict}:
        return None
    names = tuple(rows[0])
    if set(map(type, names)) != {str} or "$" in names or not all(map(names.__eq__, map(tuple, rows))):
        return None
    columns = [list(map(itemgetter(name), rows)) for name in names]
    if not _CELL_WRITERS.keys() >= set(map(type, chain.from_iterable(columns))):
        return None
    written = [[_CELL_WRITERS[type(cell)](cell) for cell in cells] for cells in columns]
    form = "{" + ", ".join(json.dumps(name).replace("%", "%%") + ": %s" for name in names) + "}"
    return "[" + ", ".join([form % cells for cells in zip(*written, strict=True)]) + "]"


def _survives_json(value: list[Any] | dict[Any, Any]) -> bool:
    """In pieces, so that other threads can run."""
    pieces = (value[start : start + 500] for start in range(0, len(value), 500)) if isinstance(value, list) else [value]
    return all(orjson.loads(orjson.dumps(piece)) == piece for piece in pieces)


def load_value(text: str) -> Any:
    if '"$"' in text:
        with collector_paused():
            return json.loads(text, object_hook=_untag)
    return json.loads(text)


def _untag(entry: dict[str, Any]) -> Any:
    return _UNTAG[entry["$"]](entry["v"]) if "$" in entry else entry


def _tag(value: Any) -> Any:
    match value:
        case JsonText():
            return {"$": "text", "v": str(value)}
        case str() | int() | float() | None:
            return value
        case list():
            return [_tag(item) for item in value]
        case dict():
            return _tag_dict(value)
        case tuple() | set() | frozenset() if not hasattr(value, "_fields") and not hasattr(value, "n_fields"):
            return {"$": type_name(value), "v": [_tag(item) for item in value]}
        case deque():
            return {"$": "deque", "v": [[_tag(item) for item in value], value.maxlen]}
        case range():
            return {"$": "range", "v": [value.start, value.stop, value.step]}
        case bytes():
            return {"$": "bytes", "v": to_json(value)}
        case datetime(tzinfo=ZoneInfo(key=str(zone))):
            return {"$": "zoned", "v": [value.isoformat(), zone]}
        case LocalTime():
            return {"$": "local", "v": value.isoformat()}
        case date() | time():
            return {"$": type_name(value), "v": value.isoformat()}
        case timedelta():
            return {"$": "timedelta", "v": [value.days, value.seconds, value.microseconds]}
        case Decimal() | ZoneInfo():
            return {"$": type(value).__name__, "v": str(value)}
        case timezone():
            return {"$": "timezone", "v": _tag(value.utcoffset(None))}
    raise UnstorableError(f"A {type_name(value)} cannot be stored.")


def _tag_dict(value: dict[Any, Any]) -> Any:
    if type(value) is dict and "$" not in value and all(isinstance(key, str) for key in value):
        return {key: _tag(item) for key, item in value.items()}
    pairs = [[_tag(key), _tag(item)] for key, item in value.items()]
    if not isinstance(value, defaultdict):
        return {"$": type(value).__name__, "v": pairs}
    factory: Any = getattr(value.default_factory, "kind", value.default_factory)
    if factory not in _FACTORIES.values():
        raise UnstorableError("A defaultdict with a function of the plan's own cannot be stored.")
    return {"$": "defaultdict", "v": [factory.__name__, pairs]}


_CELL_WRITERS: dict[type, Callable[[Any], str]] = {
    str: encode_basestring_ascii,
    int: repr,
    float: json.dumps,
    bool: json.dumps,
    type(None): lambda _: "null",
    Amount: '{{"$": "Amount", "v": "{!s}"}}'.format,
    Decimal: '{{"$": "Decimal", "v": "{!s}"}}'.format,
    date: '{{"$": "date", "v": "{!s}"}}'.format,
    **dict.fromkeys((datetime, time, timedelta), lambda moment: json.dumps(_tag(moment))),
}
_FACTORIES: dict[str, Any] = {kind.__name__: kind for kind in (list, dict, set, int, float, str, Decimal, Counter)}
_UNTAG: dict[str, Callable[[Any], Any]] = {
    **{kind.__name__: kind for kind in (dict, OrderedDict, tuple, Decimal, Amount, ZoneInfo, timezone)},
    **{kind.__name__: kind.fromisoformat for kind in (date, datetime, time)},
    "text": JsonText,
    "bytes": base64.b64decode,
    "set": StableSet,
    "frozenset": StableFrozenSet,
    "Counter": lambda pairs: Counter(dict(pairs)),
    "defaultdict": lambda parts: defaultdict(_FACTORIES[parts[0]], parts[1]),
    "deque": lambda parts: deque(*parts),
    "range": lambda parts: range(*parts),
    "local": LocalTime.fromisoformat,
    "zoned": lambda parts: datetime.fromisoformat(parts[0]).astimezone(ZoneInfo(parts[1])),
    "timedelta": lambda parts: timedelta(*parts),
}
