"""Operators, indexing and formatting. Each refuses a result that would be too large before building it."""

import ast
import operator
import re
import string
from collections import deque
from collections.abc import Callable, KeysView, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from ...configs.amounts import as_written
from ...configs.errors import did_you_mean
from ..errors import PlanError, RefusedError, clip
from ..values import UNKNOWN, JsonText, LocalTime, NotYet, View, as_data, data_of, known, shape, type_name
from .limits import Meter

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
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
}
UNARY: dict[type, Callable[[Any], Any]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: lambda value: not known(value),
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
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
ADD = ast.Add
MULTIPLY = ast.Mult
_VIEWS = View | range


def binary(meter: Meter, op: type, left: Any, right: Any) -> Any:
    if type(left) not in (int, float) or type(right) not in (int, float):
        left, right = _operands(op, known(left), known(right))
        if op is ast.Add and (isinstance(left, _VIEWS) or isinstance(right, _VIEWS)):
            meter.read(left, right)
            left = list(left)
            right = list(right)
        if op is not ast.Add or isinstance(left, dict):  # Joining two sequences needs none of their items.
            meter.read(left, right)
    if op is ast.LShift and isinstance(right, int):
        meter.reserve_bits(right)
    elif op is ast.Pow and isinstance(left, int) and isinstance(right, int) and abs(left) > 1:
        meter.reserve_bits((left.bit_length() - 1) * min(max(right, 0), 10**9))
    elif op is ast.Mult:
        for items, times in ((left, right), (right, left)):
            if isinstance(items, str | bytes) and isinstance(times, int):
                meter.reserve(len(items) * times)
            elif isinstance(items, list | tuple | deque) and isinstance(times, int):
                meter.reserve_items(len(items) * times)
    elif op is ast.Mod and isinstance(left, str):
        if "*" in "".join(specs := re.findall(r"%(?:\([^%]*\))?([-+ #0-9.*]*)", left)):
            raise RefusedError("A `*` width is not supported. Use an f-string.")
        meter.reserve(_width(" ".join(specs)) + len(specs) * (meter.size(right) if isinstance(right, dict) else 0))
    return meter.admit(BINARY[op](left, right))


def power(meter: Meter, base: Any, exp: Any, mod: int | None = None) -> Any:
    if mod is None:
        return binary(meter, ast.Pow, base, exp)
    meter.spend(exp.bit_length() * mod.bit_length() / 100)
    return pow(base, exp, mod)


def compare(meter: Meter, op: type, left: Any, right: Any) -> bool:
    if op in (ast.In, ast.NotIn):
        right = known(right) if isinstance(left, str) else data_of(right)
        is_lookup = isinstance(right, dict | set | KeysView) or (type(right) is range and type(left) is int)
        meter.read(left, None if is_lookup else right)
    elif type(left) not in (int, float) or type(right) not in (int, float):
        if left is UNKNOWN or right is UNKNOWN:
            raise NotYet
        if op not in (ast.Is, ast.IsNot) and left is not None and right is not None:
            meter.read(left, right)
            left = known(left)
            right = known(right)
            if op in (ast.Eq, ast.NotEq):
                _refuse_a_moment_beside_its_text(left, right)
            else:
                left, right = _in_one_zone(_as_moment_like(left, right), _as_moment_like(right, left))
    return _COMPARE[op](left, right)


def _operands(op: type, left: Any, right: Any) -> tuple[Any, Any]:
    """Gives some pairs that Python refuses the only meaning that they can have."""
    if op is ast.Mod and isinstance(left, bytes):
        raise RefusedError("A plan cannot format bytes with %. Format a text, and encode() it.")
    if op is ast.Mod and isinstance(left, str):
        return left, right
    if op in (ast.Add, ast.BitOr) and (isinstance(left, list | dict) or isinstance(right, list | dict)):
        return as_data(left), as_data(right)
    if isinstance(left, Decimal) or isinstance(right, Decimal):
        return as_written(left), as_written(right)
    if op is ast.Add and isinstance(left, str) and type(right) is date:
        return left, right.isoformat()
    if op is ast.Add and type(left) is date and isinstance(right, str):
        return left.isoformat(), right
    return _in_one_zone(left, right)


def _in_one_zone(left: Any, right: Any) -> tuple[Any, Any]:
    """`datetime.now()` beside a moment that has a zone."""
    if isinstance(left, datetime) and isinstance(right, datetime) and bool(left.tzinfo) != bool(right.tzinfo):
        left = left.astimezone() if isinstance(left, LocalTime) else left
        right = right.astimezone() if isinstance(right, LocalTime) else right
    return left, right


def _as_moment_like(text: Any, moment: Any) -> Any:
    """An ISO text as a moment of the other's kind. A day is no datetime: it could be its start or its end."""
    if isinstance(text, str) and isinstance(moment, date) and isinstance(moment, datetime) == (len(text) > 10):
        with suppress(ValueError):
            return (datetime if isinstance(moment, datetime) else date).fromisoformat(text)
    return text


def _refuse_a_moment_beside_its_text(left: Any, right: Any) -> None:
    """Python says that they differ, which a plan that compares them never means."""
    for moment, text in ((left, right), (right, left)):
        if isinstance(moment, date) and isinstance(text, str) and _as_moment_like(text, moment) == moment:
            raise RefusedError(f"A {type_name(moment)} never equals a text, such as {text!r}. Compare its isoformat().")


def index(container: Any, key: Any) -> Any:
    container = data_of(container) if isinstance(key, str) else known(container)
    if type(container) is JsonText and isinstance(key, int) and isinstance(container.data, list):
        container.require_plain_text()
    if isinstance(container, date | View):
        container = container.isoformat() if isinstance(container, date) else list(container)
    try:
        return container[key]  # type: ignore[index]  # A wrong kind of key is reported below.
    except (LookupError, TypeError) as error:
        missing = f"field {clip(repr(key), 60)}" if isinstance(key, str) else f"item {clip(repr(key), 60)}"
        is_record = isinstance(container, dict) and isinstance(key, str) and len(container) < 200
        hint = did_you_mean(str(key), map(str, container)) if is_record else ""
        raise PlanError(f"There is no {missing} in a value shaped {shape(container)}.{hint}", error) from None


def _with_operator(apply: Callable[..., Any], op: type, meter: Meter, left: Any, right: Any) -> Any:
    return apply(meter, op, left, right)


BY_NAME: dict[str, Callable[..., Any]] = {
    **{function.__name__: partial(_with_operator, binary, op) for op, function in BINARY.items()},
    **{f.__name__: partial(_with_operator, compare, op) for op, f in _COMPARE.items() if f.__name__ != "<lambda>"},
    "neg": lambda meter, value: -value,
    "not_": lambda meter, value: not known(value),
    "getitem": lambda meter, container, key: index(container, key),
    "contains": lambda meter, items, item: compare(meter, ast.In, item, items),
}
"""The `operator` module of plans."""


def format_value(meter: Meter, value: Any, conversion: str | None, spec: str) -> str:
    meter.read(value, spec)
    meter.reserve(_width(spec))
    if conversion:
        value = {"r": repr, "s": str, "a": ascii}[conversion](value)
    return meter.admit(format(value, spec))


def format_template(meter: Meter, template: str, args: Sequence[Any], named: Mapping[str, Any]) -> str:
    """`str.format`, whose own field names could reach Python attributes."""
    parts = []
    unnumbered = iter(range(len(args) + 1))
    for text, name, spec, conversion in string.Formatter().parse(template):
        meter.spend()
        parts.append(text)
        if name is None:
            continue
        if not re.fullmatch(r"\w*", name) or "{" in (spec or ""):
            raise RefusedError(f"A format field is a plain name or number, not {clip(name, 60)!r}. Use an f-string.")
        value = index(named, name) if name.isidentifier() else index(args, int(name) if name else next(unnumbered))
        parts.append(format_value(meter, value, conversion, spec or ""))
    return "".join(parts)


def _width(spec: str) -> int:
    return sum(int(digits.lstrip("0")[:12] or 0) for digits in re.findall(r"\d+", spec))
