"""The values that a plan can hold, and how they are shown."""

import ast
import base64
import json
import re
from collections import deque
from collections.abc import ItemsView, Iterator, KeysView, ValuesView
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any, NoReturn

from .errors import RefusedError, clip

View = KeysView | ValuesView | ItemsView
_LONGEST_LITERAL = 200_000
SEQUENCES = list | tuple | set | frozenset | deque | range | View


class NotYet(BaseException):
    """An operation needs a value that no call has given yet."""


class _Unknown:
    def _needed(self, *other: Any) -> NoReturn:
        raise NotYet

    __bool__ = __eq__ = __hash__ = __iter__ = __len__ = __index__ = _needed  # type: ignore[assignment]


UNKNOWN: Any = _Unknown()
"""Stands for a missing result, and for all that is computed from one."""


class Opaque:
    """A function, a module or an iterator. It is never data."""

    name = "iterator"

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def __call__(self, *args: Any, **named: Any) -> NoReturn:
        raise RefusedError(f"A plan cannot pass {self!r} to this function. Call it in a loop instead.")

    def __deepcopy__(self, memo: Any) -> "Opaque":
        if self.name == "iterator" or isinstance(self, Holder):
            raise RefusedError(f"A plan cannot copy {self!r}.")
        return self


class Holder(Opaque):
    """An object whose whole state is one list, which can be rolled back like any other."""

    def __init__(self, contents: list[Any]) -> None:
        self.contents = contents


class JsonText(str):
    """A tool's text that may hold JSON or a Python literal. It is a text, but where Python would refuse, it is data."""

    @cached_property
    def data(self) -> Any:
        return self._parsed()

    @property
    def is_changed(self) -> bool:
        """Whether the plan has changed its data in place."""
        return "data" in vars(self) and self.data != self._unchanged

    @cached_property
    def _unchanged(self) -> Any:
        return self._parsed()

    def __str__(self) -> str:
        return to_text(self.data) if self.is_changed else self[:]

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    def __iter__(self) -> Iterator[str]:
        self.require_plain_text()
        return super().__iter__()

    def require_plain_text(self) -> None:
        """A plan that takes its items nearly always means those of the data, and Python would give characters."""
        if not isinstance(self.data, str):
            raise RefusedError("This result is a text that holds JSON, so its items are characters. Use json.loads().")

    def _parsed(self) -> Any:
        with suppress(ValueError, RecursionError):
            return json.loads(self)
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            if len(self) <= _LONGEST_LITERAL:  # Many tools return str(rows).
                return to_json(ast.literal_eval(ast.parse(self.strip(), "<plan>", "eval")))
        return self[:]


class StableSet(set):
    """Iterates in the same order in every process, so that a resumed plan makes the same calls."""

    def __iter__(self) -> Iterator[Any]:
        items = list(set.__iter__(self))
        try:
            return iter(sorted(items))
        except TypeError:
            return iter(sorted(items, key=repr))

    def pop(self) -> Any:
        self.remove(first := next(iter(self)) if self else "pop from an empty set")
        return first

    def __repr__(self) -> str:
        return f"{{{repr(list(self))[1:-1]}}}" if self else "set()"


class StableFrozenSet(frozenset):
    def __iter__(self) -> Iterator[Any]:
        return iter(StableSet(frozenset.__iter__(self)))

    def __repr__(self) -> str:
        return f"frozenset({StableSet(self)!r})" if self else "frozenset()"


class LocalTime(datetime):
    """`datetime.now()`. It has no zone, as in Python, but can be ordered beside a moment that has one."""

    def __repr__(self) -> str:
        return repr(datetime.combine(self, self.timetz()))


def from_tool(result: Any) -> Any:
    return JsonText(result) if type(result) is str and result[:200].lstrip()[:1] in ("{", "[") else result


def as_data(value: Any) -> Any:
    return value.data if type(value) is JsonText else value


def known(value: Any) -> Any:
    """The value as Python has it. Its items may still be unknown."""
    if value is UNKNOWN:
        raise NotYet
    return value.data if type(value) is JsonText and value.is_changed else value


def data_of(value: Any) -> Any:
    """For a use that Python would refuse of a text."""
    if value is UNKNOWN:
        raise NotYet
    return as_data(value)


def to_json(value: Any) -> Any:
    """A fresh copy made of JSON types, with NaN and infinity as Python's `json` has them."""
    if value is None or type(value) in (str, int, bool, float):
        return value
    match value:
        case dict():
            return {key if type(key) is str else str(key): to_json(item) for key, item in value.items()}
        case bytes():
            return base64.b64encode(value).decode()
        case date() | time():
            return value.isoformat()
        case Decimal() if value.is_finite() and Decimal(repr(float(value))) == value:
            return float(value)
        case Opaque():
            raise RefusedError(f"{value!r} is not data. Call it, or put it in list(...).")
    return [to_json(item) for item in value] if isinstance(value, SEQUENCES) else str(value)


def to_text(value: Any) -> str:
    plain = str(value) if isinstance(value, Decimal | bytes) else to_json(value)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def shape(value: Any, depth: int = 3) -> str:
    """A value's fields and types, without its contents."""
    if type(value) is JsonText and not isinstance(value.data, str):
        return f"str holding JSON {shape(value.data, depth)}"
    if isinstance(value, dict) and depth:
        fields = [f"{clip(repr(k), 40)}: {shape(value[k], depth - 1)}" for k, _ in zip(value, range(30), strict=False)]
        return clip("{" + ", ".join(fields + ["…"] * (len(value) > 30)) + "}", 300 * depth)
    if isinstance(value, list | tuple) and value and depth:
        return f"[{len(value)} x {shape(value[0], depth - 1)}]"
    if isinstance(value, list | tuple) and not value:
        return "[]"
    return "None" if value is None else type_name(value)


def type_name(value: Any) -> str:
    if isinstance(value, Opaque):
        return "iterator" if value.name == "iterator" else "function"
    return next(
        (kind.__name__ for kind in (str, set, frozenset, datetime, Decimal) if isinstance(value, kind)),
        type(value).__name__,
    )


def is_error_shaped(result: Any) -> bool:
    """Whether a tool reported a failure in place of raising one."""
    if isinstance(result, str) and len(result) > 20_000:
        return False
    if not isinstance(data := as_data(from_tool(result)), dict):
        return isinstance(data, str) and bool(re.match(r"(?i)\s*(error|failed|failure|exception)\b", data))
    has_error = any(data.get(key) for key in ("error", "errors", "Error", "isError", "is_error", "error_message"))
    has_failed = str(data.get("status"))[:10].lower() in ("error", "failed", "failure")
    return has_error or has_failed or data.get("ok") is False or data.get("success") is False
