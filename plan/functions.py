"""The pure functions and methods that a plan may call. Nothing outside these tables is reachable."""

import ast
import json
import math
import statistics
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from typing import Any

from .errors import PlanError
from .meter import Meter
from .operators import binary, format_template
from .values import Keys, as_data, shape, to_json, to_text, type_name

TYPES = {kind.__name__: kind for kind in (bool, dict, float, int, list, set, str, tuple)}
QUOTE = "quote data"  # Put in by the checker. The space keeps a plan from naming it.


def quote(value: Any) -> str:
    """Mark a tool's output as data, in a way that the output cannot undo."""
    return "<data>" + to_text(value).replace("</data", "<\\/data") + "</data>"


def _date(*parts: Any) -> date:
    return _datetime(*parts).date()


def _datetime(*parts: Any) -> datetime:
    return datetime.fromisoformat(str(parts[0]).strip()) if len(parts) == 1 else datetime(*parts[:6])


def _round(number: Any, ndigits: int | None = None) -> Any:
    return round(number, ndigits and max(-400, min(400, ndigits)))  # Python would build 10**ndigits.


def _next(items: Iterable[Any], *default: Any) -> Any:
    if first := [*items][:1] or default:
        return first[0]
    raise PlanError("next() found nothing. Give it a default, as in next(items, None).")


def _dumps(value: Any, indent: int | None = None, sort_keys: bool = False, ensure_ascii: bool = True) -> str:
    return json.dumps(to_json(value), indent=indent and min(indent, 8), sort_keys=sort_keys, ensure_ascii=ensure_ascii)


_ON_TEXT: dict[str, Callable[..., Any]] = {
    "str": lambda value="": str(value),
    "repr": repr,
    "json.loads": lambda text: json.loads(text) if isinstance(text, str) else text,
    QUOTE: lambda value: value if isinstance(value, int | float) else quote(value),
}
_ON_DATA: dict[str, Callable[..., Any]] = {
    **{name: kind for name, kind in TYPES.items() if name != "str"},
    **{function.__name__: function for function in (abs, all, any, divmod, len, max, min, sorted)},
    **{function.__name__: function for function in (math.ceil, math.floor, math.log, math.sqrt, statistics.median)},
    "mean": statistics.fmean,
    "round": _round,
    "next": _next,
    "reversed": lambda items: list(reversed(items)),
    "Counter": lambda items=(): dict(Counter(items)),
    "json.dumps": _dumps,
    "date": _date,
    "datetime": _datetime,
    "timedelta": timedelta,
}


def _range(meter: Meter, *bounds: int) -> list[int]:
    numbers = range(*bounds)
    meter.reserve_items(len(numbers[: 10**15]))
    return list(numbers)


def _sum(meter: Meter, items: Iterable[Any], start: Any = 0) -> Any:
    if isinstance(start, int | float):
        return sum(items, start)
    for item in items:
        start = binary(meter, ast.Add, start, item)
    return start


_METERED: dict[str, Callable[..., Any]] = {
    "range": _range,
    "sum": _sum,
    "pow": lambda meter, base, exponent: binary(meter, ast.Pow, base, exponent),
}
# The evaluator runs these itself: they take lambdas, or work on results that are still arriving.
_SPECIAL = {"attempt", "paginate", "map", "filter", "group_by", "zip", "enumerate", "isinstance", "now", "today"}
FUNCTIONS = {*_ON_TEXT, *_ON_DATA, *_METERED, *_SPECIAL}
# As models write them out of habit.
SPELLINGS = {
    **{f"math.{name}": name for name in ("ceil", "floor", "log", "sqrt", "pow")},
    **{f"statistics.{name}": name for name in ("mean", "median")},
    **{f"{name}.fromisoformat": name for name in ("date", "datetime")},
    "collections.Counter": "Counter",
    "datetime.timedelta": "timedelta",
    "datetime.now": "now",
    "date.today": "today",
}

_METHODS: dict[type, set[str]] = {
    kind: set(names.split())
    for kind, names in {
        str: "capitalize casefold center count endswith find format index isalnum isalpha isdecimal isdigit islower "
        "isnumeric isspace istitle isupper join ljust lower lstrip partition removeprefix removesuffix replace rfind "
        "rindex rjust rpartition rsplit rstrip split splitlines startswith strip swapcase title upper zfill",
        list: "copy count index",
        tuple: "count index",
        dict: "copy get items keys most_common values",
        set: "copy difference intersection isdisjoint issubset issuperset symmetric_difference union",
        float: "is_integer",
        date: "date isoformat isoweekday strftime timestamp weekday",
        timedelta: "total_seconds",
    }.items()
}
METHODS = set().union(*_METHODS.values())


def call_function(meter: Meter, name: str, args: list[Any], named: dict[str, Any]) -> Any:
    if name not in _ON_TEXT:
        args = [as_data(arg) for arg in args]
    if name != "len":
        meter.read(*args, *named.values())
    if name not in _ON_TEXT and name not in ("len", "bool") and args and isinstance(args[0], str):
        meter.reserve_items(len(args[0]))  # Most of these would go through it a character at a time.
    if name in _METERED:
        return meter.admit(_METERED[name](meter, *args, **named))
    return meter.admit((_ON_TEXT.get(name) or _ON_DATA[name])(*args, **named))


def call_method(meter: Meter, owner: Any, name: str, args: list[Any], named: dict[str, Any]) -> Any:
    if name not in _METHODS[str] or (name in _METHODS[list] and isinstance(as_data(owner), list)):
        owner = as_data(owner)
    if not any(isinstance(owner, kind) and name in names for kind, names in _METHODS.items()):
        raise PlanError(f"A {type_name(owner)} has no method {name}(). The value is shaped {shape(owner)}.")
    if name == "get":
        meter.read(*args[:1])
        return owner.get(*args, **named)
    meter.read(owner, *args, *named.values())
    if name == "format":
        return meter.admit(format_template(meter, owner, args, named))
    if name == "most_common":
        return meter.admit(Counter(owner).most_common(*args, **named))
    if name == "join":
        args = [as_data(arg) for arg in args]
    if isinstance(owner, str):
        _reserve_text(meter, owner, name, args)
    result = getattr(owner, name)(*args, **named)
    if name in ("keys", "values", "items"):
        result = Keys(result) if name == "keys" else list(result)
    return meter.admit(result)


def _reserve_text(meter: Meter, text: str, name: str, args: list[Any]) -> None:
    match name, args:
        case "replace", [str(old), str(new), *_]:
            meter.reserve(text.count(old) * len(new))
        case "join", [items]:
            meter.reserve_items(len(items))
            meter.reserve(len(items) * len(text))
        case "center" | "ljust" | "rjust" | "zfill", [int(width), *_]:
            meter.reserve(width)
        case "split" | "rsplit", [str(separator), *_] if separator:
            meter.reserve_items(text.count(separator) if len(args) == 1 else 0)
    if name in ("strip", "lstrip", "rstrip", "rfind", "rindex", "rsplit", "rpartition") and args and args[0]:
        meter.spend(len(text) * len(args[0]) / 4000)  # These are quadratic at worst.
