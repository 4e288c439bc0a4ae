"""The methods and fields of a plan's values. No other attribute of a Python object is reachable."""

import codecs
from collections import Counter, OrderedDict, deque
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from string import Template
from typing import Any
from urllib.parse import ParseResult, SplitResult

import regex

from ..errors import PlanError, RefusedError
from ..values import Opaque, View, as_data, known, shape, type_name
from .limits import Meter
from .operators import format_template, index
from .patterns import SEARCHES, Pattern, by_pattern
from .tables import Rows, RowWriter, TextBuffer

_SETS = "copy difference intersection isdisjoint issubset issuperset symmetric_difference union"
_CHANGING = {
    list: "append clear extend insert pop remove reverse sort",
    dict: "clear pop popitem setdefault update",
    set: "add clear difference_update discard intersection_update pop remove symmetric_difference_update update",
    deque: "append appendleft clear extend extendleft pop popleft remove reverse rotate",
    Counter: "subtract",
    OrderedDict: "move_to_end",
    TextBuffer: "write",
    RowWriter: "writeheader writerow writerows",
}
_PURE = {
    str: "capitalize casefold center count encode endswith find format index isalnum isalpha isascii isdecimal "
    "isdigit isidentifier islower isnumeric isspace istitle isupper join ljust lower lstrip partition removeprefix "
    "removesuffix replace rfind rindex rjust rpartition rsplit rstrip split splitlines startswith strip swapcase "
    "title translate upper zfill",
    bytes: "count decode endswith find hex index join lower lstrip partition removeprefix removesuffix replace rstrip "
    "split splitlines startswith strip upper",
    TextBuffer: "getvalue",
    list | deque: "copy count index",
    tuple | range: "count index",
    dict: "copy get items keys most_common values",
    Counter: "elements total",
    set | frozenset: _SETS,
    View: "isdisjoint",
    int: "bit_length",
    float: "is_integer",
    Decimal: "normalize quantize sqrt to_integral_value is_finite is_infinite is_nan is_zero",
    date: "isocalendar isoformat isoweekday replace strftime toordinal weekday",
    datetime: "astimezone date time timestamp tzname utcoffset",
    time: "isoformat replace strftime",
    timedelta: "total_seconds",
    Pattern: " ".join(SEARCHES),
    regex.Match: "end group groupdict groups span start",
    ParseResult | SplitResult: "geturl",
    Template: "substitute safe_substitute",
}
_FIELDS = {
    date | time: "year month day hour minute second microsecond tzinfo",
    timedelta: "days seconds microseconds",
    type(date.min.isocalendar()): "year week weekday",
    ParseResult | SplitResult: "scheme netloc path params query fragment hostname port username password",
    Pattern: "pattern",
    regex.Match: "lastgroup lastindex string",
    range: "start stop step",
    Exception: "args",
    Rows: "fieldnames",
}
_METHODS = [(kind, set(names.split())) for table in (_PURE, _CHANGING) for kind, names in table.items()]
MUTATORS = {name for names in _CHANGING.values() for name in names.split()}
METHODS = set().union(*(names for _, names in _METHODS))
# These look only at so many of their first arguments, and not at their owner's items. The rest may be unknown.
_SHALLOW: dict[str, int] = dict.fromkeys(
    ("append", "appendleft", "clear", "copy", "items", "keys", "popleft", "values"), 0
)
_SHALLOW |= dict.fromkeys(("add", "discard", "get", "insert", "move_to_end", "pop", "setdefault"), 1)
_RETURN_A_PART = {"get", "pop", "popleft", "setdefault"}


def has_method(value: Any, name: str) -> bool:
    return name in _methods_of(type(value))


@lru_cache
def _methods_of(owner: type) -> set[str]:
    return set().union(*(names for kind, names in _METHODS if issubclass(owner, kind)))


def method_owner(value: Any, name: str) -> Any:
    """What `value.name(...)` acts on: JSON text is data, and a date is its text, where only that has the method."""
    if has_method(value := known(value), name):
        return value
    if has_method(data := as_data(value), name):
        return data
    if isinstance(value, date) and has_method("", name):
        return value.isoformat()
    message = f"A {type_name(data)} has no method {name}() in a plan. The value is shaped {shape(data)}."
    is_pythons = hasattr(value, name) or hasattr(data, name) or isinstance(value, Opaque)
    raise RefusedError(message) if is_pythons else PlanError(message, AttributeError(message))


def field(value: Any, name: str) -> Any:
    """`value.name` reads a listed field, or else a key."""
    if any(isinstance(value, kind) and name in names.split() for kind, names in _FIELDS.items()):
        return getattr(value, name)
    if isinstance(as_data(value), dict):
        return index(value, name)
    message = f"There is no field '{name}' in a value shaped {shape(value)}."
    raise (
        RefusedError(message)
        if hasattr(value, name) or isinstance(value, Opaque)
        else PlanError(message, AttributeError(message))
    )


def takes_items(name: str) -> bool:
    """Whether an iterator that is given to the method is used up."""
    return name not in _SHALLOW


def call_method(meter: Meter, owner: Any, name: str, args: list[Any], named: dict[str, Any]) -> Any:
    if name in _SHALLOW:
        meter.read(*args[: _SHALLOW[name]])
        meter.spend(len(owner) / 1000 if name in ("insert", "pop") and isinstance(owner, list) and args else 0)
        result = getattr(owner, name)(*args, **named)
        return result if name in _RETURN_A_PART else meter.admit(result)
    meter.read(*args, *named.values(), None if name in MUTATORS - {"remove", "reverse"} else owner)
    if isinstance(owner, Pattern):
        return by_pattern(name, meter, owner, *args, **named)
    if name == "format":
        return meter.admit(format_template(meter, owner, args, named))
    if name == "update" and isinstance(owner, dict) and not isinstance(owner, Counter):
        args = list(map(as_data, args))
    if name in ("encode", "decode"):
        require_quick_codec(*args[:1], named.get("encoding"))
    if name == "most_common" and isinstance(owner, dict):
        owner = Counter(owner)
    elif isinstance(owner, Template):
        meter.reserve(owner.template.count("$") * meter.size([args, named]))
    elif isinstance(owner, str | bytes):
        _reserve_text(meter, owner, name, args)
    elif name in MUTATORS and args and isinstance(args[0], str):
        meter.reserve_items(len(args[0]))
    return meter.admit(getattr(owner, name)(*args, **named))


def require_quick_codec(*encodings: Any) -> None:
    for encoding in encodings:
        if isinstance(encoding, str) and codecs.lookup(encoding).name in ("punycode", "idna"):  # They are quadratic.
            raise RefusedError(f"A plan cannot use the encoding {encoding}.")


def _reserve_text(meter: Meter, text: Any, name: str, args: list[Any]) -> None:
    match name, args:
        case "replace", [str() | bytes() as old, str() | bytes() as new, *_]:
            meter.reserve(text.count(old) * len(new))
        case "join", [items]:
            meter.reserve_items(len(items))
            meter.reserve(len(items) * len(text))
        case "translate", [dict(table)]:
            meter.reserve(len(text) * max(map(meter.size, table.values()), default=0) / 8)
        case "center" | "ljust" | "rjust" | "zfill", [int(width), *_]:
            meter.reserve(width)
        case "split" | "rsplit", [str() | bytes() as separator, *_] if separator:
            meter.reserve_items(text.count(separator) if len(args) == 1 else 0)
    if name in ("strip", "lstrip", "rstrip", "rfind", "rindex", "rsplit", "rpartition") and args and args[0]:
        meter.spend(len(text) * len(args[0]) / 4000)  # These are quadratic at worst.
