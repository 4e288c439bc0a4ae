"""Operators, indexing and formatting. Each refuses a result that would be too large before building it."""

import ast
import operator
import re
import string
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from ..configs.errors import did_you_mean
from .errors import PlanError, clip
from .meter import Meter
from .values import Keys, as_data, shape

BINARY: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.BitXor: operator.xor,
}
UNARY: dict[type, Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: lambda value: not as_data(value),
}
_COMPARE: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: lambda item, items: item in as_data(items),
    ast.NotIn: lambda item, items: item not in as_data(items),
}
_DATE_FIELDS = {"year", "month", "day", "hour", "minute", "second", "days", "seconds"}


def binary(meter: Meter, op: type, left: Any, right: Any) -> Any:
    if isinstance(left, list | dict) or isinstance(right, list | dict):
        left, right = as_data(left), as_data(right)
    if op is not ast.Add and (isinstance(left, Keys) or isinstance(right, Keys)):
        left, right = set(left), set(right)
    if op is ast.Pow and isinstance(left, int) and isinstance(right, int) and abs(left) > 1:
        meter.reserve_bits((left.bit_length() - 1) * min(max(right, 0), 10**9))
    elif op is ast.Mult:
        for items, times in ((left, right), (right, left)):
            if isinstance(items, str) and isinstance(times, int):
                meter.reserve(len(items) * times)
            elif isinstance(items, list | tuple) and isinstance(times, int):
                meter.reserve_items(len(items) * times)
    elif op is ast.Mod and isinstance(left, str):
        if "*" in "".join(specs := re.findall(r"%(?:\([^%]*\))?([-+ #0-9.*]*)", left)):
            raise PlanError("A `*` width is not supported. Use an f-string.")
        meter.reserve(_width(" ".join(specs)) + len(specs) * (meter.size(right) if isinstance(right, dict) else 0))
    if not isinstance(left, int | float):
        meter.read(left, right)
    return meter.admit(BINARY[op](left, right))


def compare(meter: Meter, op: type, left: Any, right: Any) -> bool:
    if op in (ast.In, ast.NotIn):
        meter.read(left, None if isinstance(as_data(right), dict | set) else right)
    elif not isinstance(right, int | float | None):
        meter.read(min(left, right, key=meter.size))
    return _COMPARE[op](left, right)


def index(container: Any, key: Any) -> Any:
    if not (isinstance(key, slice) and isinstance(as_data(container), dict)):
        container = as_data(container)
    if isinstance(container, dict) and isinstance(key, int) and key not in container and str(key) in container:
        key = str(key)  # JSON has only string keys.
    try:
        return container[key]
    except (LookupError, TypeError):
        missing = f"field {clip(repr(key), 60)}" if isinstance(key, str) else f"item {clip(repr(key), 60)}"
        hint = did_you_mean(key, map(str, container)) if isinstance(container, dict) and isinstance(key, str) else ""
        raise PlanError(f"There is no {missing} in a value shaped {shape(container)}.{hint}") from None


def field(value: Any, name: str) -> Any:
    """`value.name` reads a key or a date's part. It never reads a Python attribute."""
    if isinstance(value, date | timedelta) and name in _DATE_FIELDS:
        return getattr(value, name)
    return index(value, name)


def format_value(meter: Meter, value: Any, conversion: str | None, spec: str) -> str:
    meter.read(value)
    meter.reserve(_width(spec))
    if conversion:
        value = {"r": repr, "s": str, "a": ascii}[conversion](value)
    return meter.admit(format(value, spec))


def format_template(meter: Meter, template: str, args: Sequence[Any], named: Mapping[str, Any]) -> str:
    """`str.format`, whose own field names could reach Python attributes."""
    parts, unnumbered = [], iter(range(len(args) + 1))
    for text, name, spec, conversion in string.Formatter().parse(template):
        meter.spend()
        parts.append(text)
        if name is None:
            continue
        if not re.fullmatch(r"\w*", name) or "{" in (spec or ""):
            raise PlanError(f"A format field must be a plain name or number, not {clip(name, 60)!r}. Use an f-string.")
        value = index(named, name) if name.isidentifier() else index(args, int(name) if name else next(unnumbered))
        parts.append(format_value(meter, value, conversion, spec or ""))
    return "".join(parts)


def _width(spec: str) -> int:
    return sum(int(digits.lstrip("0")[:12] or 0) for digits in re.findall(r"\d+", spec))
