"""The functions and modules that a plan may use. Nothing outside these tables is reachable."""

import base64
import builtins
import calendar
import collections
import copy
import csv
import datetime as dates
import decimal
import functools
import itertools
import json
import math
import re
import statistics
import string
import textwrap
import urllib.parse
import zoneinfo
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any, Literal

from ...configs.amounts import as_written
from ..syntax import ENDINGS
from ..values import JsonText, Opaque, as_data, from_tool, to_json, to_text, type_name
from . import operators, patterns, tables
from .limits import Meter
from .methods import require_quick_codec

Takes = Literal["data", "text", "items", "iterators"]
TO_TEXT = "to text"  # Put in by the checker. The space keeps a plan from naming it.


@dataclass(eq=False, repr=False)
class Builtin(Opaque):
    """A function, a class or a module. One with no `run` is run by forms.py, or cannot be called."""

    name: str = ""
    run: Callable[..., Any] | None = None
    takes: Takes = "data"
    """A text as `data` costs work by the letter. Only the top of `items` is looked at. `iterators` stay lazy."""
    is_metered: bool = False  # Then `run` takes the meter first.
    kind: Any = None  # The class that it stands for in `isinstance`, `except` and `match`.
    members: dict[str, Any] = field(default_factory=dict)


def quote(value: Any) -> str:
    """Mark a tool's output as data, in a way that the output cannot undo."""
    return "<data>" + to_text(value).replace("</data", "<\\/data") + "</data>"


def _from(owner: Any, names: str, takes: Takes = "data") -> dict[str, Any]:
    found = {name: getattr(owner, name) for name in names.split()}
    return {
        name: Builtin(name, value, takes, kind=value if isinstance(value, type) else None) if callable(value) else value
        for name, value in found.items()
    }


def _own(takes: Takes = "data", /, **functions: Callable[..., Any]) -> dict[str, Builtin]:
    return {name: Builtin(name, function, takes) for name, function in functions.items()}


def _metered(takes: Takes = "data", /, **functions: Callable[..., Any]) -> dict[str, Builtin]:
    return {name: Builtin(name, function, takes, is_metered=True) for name, function in functions.items()}


def _forms(names: str, prefix: str = "") -> dict[str, Builtin]:
    return {name: Builtin(prefix + name) for name in names.split()}


def _small(function: Callable[..., Any], most: int) -> Callable[..., Any]:
    """For functions whose work or memory grows with a number that they are given."""

    def run(meter: Meter, *args: Any, **named: Any) -> Any:
        numbers = [part for part in (*args, *named.values()) if isinstance(part, int)]
        meter.reserve_bits(10_000 * min(max(numbers, default=0), 10**9) / most)
        return function(*args, **named)

    return run


def _text_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """For textwrap, which may put its other arguments on every line, and is quadratic in a word's length."""

    def run(meter: Meter, text: str, *args: Any, **named: Any) -> Any:
        meter.reserve(len(text) * sum(len(part) for part in (*args, *named.values()) if isinstance(part, str)))
        meter.spend(len(text) / 10 + max(map(len, text.split()), default=0) ** 2 / 10_000)
        return function(text, *args, **named)

    return run


def _datetime(*parts: Any, **named: Any) -> dates.datetime:
    if len(parts) == 1 and not named:
        return dates.datetime.fromisoformat(str(parts[0]).strip())
    return dates.datetime(*parts, **named)


def _from_iso(kind: Any) -> Callable[[Any], Any]:
    """Also of a moment that a tool gave as one, where the plan expected its text."""

    def run(text: Any) -> Any:
        if not isinstance(text, dates.date):
            return kind.fromisoformat(text)
        return kind.fromisoformat(text.isoformat()[: 10 if kind is dates.date else None])

    return run


def _loads(text: Any, **options: Any) -> Any:
    """Data that a tool gave as data, where the plan expected its text, is left as it is."""
    if isinstance(text, list | dict | int | float):
        return text
    return json.loads(str(text) if isinstance(text, str) else text, **options)


def _dumps(meter: Meter, value: Any, *, indent: int | str | None = None, default: Any = None, **options: Any) -> str:
    meter.reserve(meter.size(value) * meter.size(options.get("separators")) / 20)
    width = len(indent) if isinstance(indent, str) else indent or 0
    meter.reserve(meter.size(value) * width / 8)
    value = str(value) if isinstance(value, JsonText) else value
    return json.dumps(value, indent=indent, default=default or _plain_json, **options)


def _plain_json(value: Any) -> Any:
    if isinstance(value, dates.date | dates.time | decimal.Decimal):
        return to_json(value)
    raise TypeError(f"Object of type {type_name(value)} is not JSON serializable")


def _str(*args: Any, **named: Any) -> str:
    require_quick_codec(*args[1:2], named.get("encoding"))
    return str(*args, **named)


def _bytes(meter: Meter, *args: Any, **named: Any) -> bytes:
    require_quick_codec(*args[1:2], named.get("encoding"))
    meter.reserve(sum(part for part in (*args, *named.values()) if isinstance(part, int)))
    return bytes(*args, **named)


def _dict(*args: Any, **named: Any) -> dict[Any, Any]:
    return dict(*map(as_data, args), **named)


def _copy(copier: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, Opaque):
        return copy.deepcopy(value)
    return from_tool(str(value)) if isinstance(value, JsonText) else copier(value)


def _urlencode(meter: Meter, query: Any, *args: Any, **named: Any) -> str:
    pairs = query.items() if isinstance(query, dict) else query
    meter.reserve(sum(meter.size(key) * len(value) for key, value in pairs if isinstance(value, Collection)))
    return urllib.parse.urlencode(query, *args, **named)


def _round(number: Any, ndigits: int | None = None) -> Any:
    return round(number, ndigits and max(-400, min(400, ndigits)))  # Python would build 10**ndigits.


def _fold(op: Any, first: Any) -> Callable[..., Any]:
    def run(meter: Meter, items: Any, start: Any = first) -> Any:
        if op is operators.ADD and isinstance(start, int | float):
            items = list(items)
            has_decimals = any(isinstance(item, decimal.Decimal) for item in items)
            return sum(map(as_written, items), as_written(start)) if has_decimals else sum(items, start)
        return functools.reduce(functools.partial(operators.binary, meter, op), items, start)

    return run


def _groups(items: Any, key: Any = None) -> Any:
    return ((group, list(members)) for group, members in itertools.groupby(items, key))


def _class(kind: type, run: Callable[..., Any], takes: Takes = "data", /, **members: Any) -> Builtin:
    return Builtin(kind.__name__, run, takes, kind=kind, members=members)


def _module(name: str, *tables: dict[str, Any]) -> Builtin:
    return Builtin(name, members={name: member for table in tables for name, member in table.items()})


_DATE = _class(
    dates.date,
    lambda *parts, **named: _datetime(*parts).date() if len(parts) == 1 and not named else dates.date(*parts, **named),
    **_own(fromisoformat=_from_iso(dates.date)),
    **_from(dates.date, "fromtimestamp fromordinal fromisocalendar min max"),
    **_forms("today"),
)
_DATES = {
    "date": _DATE,
    "time": _class(dates.time, dates.time, **_from(dates.time, "fromisoformat min max")),
    "timezone": _class(dates.timezone, dates.timezone, utc=dates.UTC),
    **_from(dates, "timedelta UTC"),
}
# One value is both the module and its class, since models write both `datetime.now()` and `datetime.datetime.now()`.
_DATETIME = _class(dates.datetime, _datetime, **_DATES, **_forms("now today utcnow", "datetime."))
_DATETIME.members |= _from(dates.datetime, "strptime fromtimestamp utcfromtimestamp combine min max")
_DATETIME.members |= {"datetime": _DATETIME, **_own(fromisoformat=_from_iso(dates.datetime))}
_CHAIN = Builtin("chain", members=_forms("from_iterable", "chain."))
_URLS = "quote quote_plus unquote unquote_plus urljoin urlparse urlsplit urlunparse parse_qs parse_qsl"
_PARSE = _module("urllib.parse", _from(urllib.parse, _URLS, "text"), _metered(urlencode=_urlencode))
_COMBINATIONS = ("product", "permutations", "combinations", "combinations_with_replacement")

MODULES = {
    module.name: module
    for module in (
        _DATETIME,
        _PARSE,
        _module("urllib", {"parse": _PARSE}),
        _module("zoneinfo", _from(zoneinfo, "ZoneInfo")),
        _module(
            "json",
            _own("text", loads=_loads),
            _metered("text", dumps=_dumps),
            {"JSONDecodeError": Builtin("JSONDecodeError", kind=json.JSONDecodeError)},
        ),
        _module(
            "re",
            patterns.FLAGS,
            _own("text", compile=patterns.compiled, escape=re.escape),
            _metered("text", **{name: functools.partial(patterns.by_module, name) for name in patterns.SEARCHES}),
            {"error": Builtin("error", kind=re.error)},
        ),
        _module(
            "math",
            _from(math, "acos asin atan atan2 cbrt ceil copysign cos degrees dist e exp fabs floor fmod fsum gcd"),
            _from(math, "hypot inf isclose isfinite isinf isnan isqrt log log10 log1p log2 modf nan pi pow radians"),
            _from(math, "sin sqrt tan tanh tau trunc"),
            _metered(**{name: _small(getattr(math, name), 5000) for name in ("factorial", "comb", "perm")}),
            _metered(prod=_fold(operators.MULTIPLY, 1)),
            _metered(
                lcm=lambda meter, *numbers: functools.reduce(lambda a, b: meter.admit(math.lcm(a, b)), numbers, 1)
            ),
        ),
        _module(
            "statistics",
            _from(statistics, "correlation fmean geometric_mean harmonic_mean mean median median_high median_low"),
            _from(statistics, "mode multimode pstdev pvariance stdev variance StatisticsError"),
            _metered(quantiles=_small(statistics.quantiles, 100_000)),
        ),
        _module("collections", _from(collections, "Counter OrderedDict deque"), _forms("defaultdict")),
        _module(
            "itertools",
            _from(itertools, "compress islice takewhile zip_longest", "iterators"),
            _from(itertools, "dropwhile filterfalse pairwise starmap"),
            _metered(**{name: _small(getattr(itertools, name), 10_000) for name in _COMBINATIONS}),
            _own(groupby=_groups, batched=lambda items, n: ((*items,)[i : i + n] for i in range(0, len(items), n))),
            _forms("accumulate count cycle repeat"),
            {"chain": _CHAIN},
        ),
        _module("base64", _from(base64, "b64decode b64encode urlsafe_b64decode urlsafe_b64encode", "text")),
        _module(
            "calendar",
            _from(calendar, "isleap leapdays monthcalendar monthrange timegm weekday"),
            _from(calendar, "MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY"),
            {name: tuple(getattr(calendar, name)) for name in ("day_abbr", "day_name", "month_abbr", "month_name")},
        ),
        _module(
            "copy",
            _own("text", copy=functools.partial(_copy, copy.copy), deepcopy=functools.partial(_copy, copy.deepcopy)),
        ),
        _module(
            "csv",
            _from(csv, "reader Error QUOTE_ALL QUOTE_MINIMAL QUOTE_NONE QUOTE_NONNUMERIC"),
            _own(writer=tables.writer, DictWriter=tables.dict_writer),
            _metered(DictReader=tables.dict_reader),
        ),
        _module("io", _metered("text", StringIO=tables.string_io)),
        _module("functools", _from(functools, "reduce"), _forms("cmp_to_key partial")),
        _module("operator", _metered("text", **operators.BY_NAME), _forms("attrgetter itemgetter")),
        _module(
            "decimal",
            _from(decimal, "Decimal InvalidOperation ROUND_CEILING ROUND_DOWN ROUND_FLOOR ROUND_HALF_DOWN"),
            _from(decimal, "ROUND_HALF_EVEN ROUND_HALF_UP ROUND_UP"),
        ),
        _module(
            "string",
            _from(string, "ascii_letters ascii_lowercase ascii_uppercase digits hexdigits punctuation whitespace"),
            _from(string, "capwords Template", "text"),
        ),
        _module(
            "textwrap",
            _metered(
                "text", **{n: _text_of(getattr(textwrap, n)) for n in ["dedent", "fill", "indent", "shorten", "wrap"]}
            ),
        ),
    )
}

EXCEPTIONS = _from(
    builtins,
    "Exception ArithmeticError AssertionError AttributeError ConnectionError FileExistsError FileNotFoundError "
    "IndexError KeyError LookupError NameError NotImplementedError OSError OverflowError PermissionError RuntimeError "
    "StopIteration TimeoutError TypeError UnicodeDecodeError UnicodeEncodeError UnicodeError ValueError "
    "ZeroDivisionError",
    "text",
) | {"BaseException": Builtin("BaseException", Exception, "text", kind=Exception)}

BUILTINS: dict[str, Any] = {
    **MODULES,
    **EXCEPTIONS,
    **_from(builtins, "abs bin chr divmod float frozenset hex int oct ord set"),
    **_from(builtins, "bool len list tuple range", "items"),
    **_from(builtins, "repr", "text"),
    **_forms("all any enumerate filter isinstance iter map max min next print reversed sorted type zip"),
    **_forms(f"again attempt each group_by now paginate parallel reply_links today {' '.join(ENDINGS)}"),
    **_own(round=_round),
    **_metered(sum=_fold(operators.ADD, 0), pow=operators.power),
    **_metered("text", format=lambda meter, value, spec="": operators.format_value(meter, value, None, spec)),
    **_own("text", **{TO_TEXT: to_text}),
    "str": _class(str, _str, "text", **_from(str, "maketrans")),
    "bytes": Builtin("bytes", _bytes, is_metered=True, kind=bytes, members=_from(bytes, "fromhex")),
    "dict": _class(dict, _dict, **_from(dict, "fromkeys")),
    # What models write without an import.
    **{name: MODULES["math"].members[name] for name in ("ceil", "floor", "log", "sqrt")},
    **{name: MODULES["collections"].members[name] for name in ("Counter", "defaultdict")},
    **{name: _DATES[name] for name in ("date", "timedelta", "timezone")},
    **_from(decimal, "Decimal"),
    **_from(zoneinfo, "ZoneInfo"),
    **_own(mean=statistics.fmean, median=statistics.median),
    "true": True,
    "false": False,
    "null": None,
}


def class_of(value: Any) -> Builtin:
    name = type_name(value)
    return BUILTINS[name] if getattr(BUILTINS.get(name), "kind", None) else Builtin(name, kind=type(value))
