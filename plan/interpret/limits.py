"""Bounds the size of a plan's values and the work of computing them."""

import gc
from collections import OrderedDict, deque
from collections.abc import Container, Iterable
from decimal import Decimal
from itertools import chain
from typing import Any

from ...configs import Settings
from ..errors import LimitError, RefusedError
from ..provenance.labels import Flow
from ..values import UNKNOWN, Holder, JsonText, NotYet, Opaque, StableFrozenSet, StableSet, View

MAX_INT_BITS = 10_000
STEPS_PER_SECOND = 1_000_000
_BYTES_PER_STEP = 100  # What one native operation gets through in the time of one evaluation step.
_ITEMS_PER_STEP = 10
_MANY = 200
_STABLE = {set: StableSet, frozenset: StableFrozenSet}
_PLAIN = {str, int, float, bool, type(None), list, dict}
_CONTAINERS = list | dict | tuple | set | frozenset | deque | View
_VIEWS = {type(view) for kind in (dict, OrderedDict) for view in (kind().keys(), kind().values(), kind().items())}


def viewed(value: Any) -> Any:
    """The dict behind `keys()`, `values()` or `items()`, or the list behind a buffer. Any other value is itself."""
    if type(value) in _VIEWS:
        return gc.get_referents(value)[0]  # Its `.mapping` only wraps the dict.
    return value.contents if isinstance(value, Holder) else value


class Meter:
    def __init__(self, settings: Settings, maybe_changed: Container[int], flow: Flow) -> None:
        """`maybe_changed` holds the ids of containers whose contents are not known yet."""
        self.result_sizes: dict[int, int] | None = {}  # By id. None once the plan has a step that changes a value.
        self.left: float = settings.max_work
        self._settings = settings
        self._maybe_changed = maybe_changed
        self._flow = flow
        self._data_only = False

    def spend(self, steps: float = 1) -> None:
        self.left -= steps
        if self.left < 0:
            limit = self._settings.max_work
            raise LimitError(f"The plan computes too much (max_work is {limit:,}). Work on fewer items, or use a tool.")

    def earn(self, size: int) -> None:
        """Real data earns the work of going through it a few times, so only made-up work hits the limit."""
        self.left += size

    def read(self, *values: Any) -> None:
        """Pay for an operation that goes through all of `values`. Raises NotYet if a part of one is unknown."""
        for value in values:
            self.reserve(size := self.size(value))
            self.spend(size / _BYTES_PER_STEP)

    def reserve(self, size: float) -> None:
        """Refuse a value before it is built."""
        if size > self._settings.max_value_size:
            limit = self._settings.max_value_size
            raise LimitError(f"The result would be larger than {limit:,} bytes (max_value_size). Make it smaller.")

    def reserve_items(self, count: int) -> None:
        self.reserve(8 * count)
        if count > _ITEMS_PER_STEP * self.left:
            self.spend(count)

    def reserve_bits(self, bits: float) -> None:
        if bits > MAX_INT_BITS:
            raise LimitError(f"The number would be larger than {MAX_INT_BITS:,} bits. Use smaller numbers.")
        self.spend(bits / 500)

    def admit(self, value: Any) -> Any:
        """Check and pay for a value that was just computed."""
        if isinstance(value, int):
            self.reserve_bits(value.bit_length())
        elif isinstance(value, str | bytes):
            self.reserve(len(value))
            self.spend(len(value) / _BYTES_PER_STEP)
        elif isinstance(value, list | dict | tuple | set | frozenset | deque):
            self.reserve(8 * len(value))
            self.spend(len(value) / _ITEMS_PER_STEP)
            return _STABLE[type(value)](value) if type(value) in _STABLE else value
        elif isinstance(value, Decimal) and value.is_finite():
            self.reserve_bits(3 * (abs(value.adjusted()) + len(value.as_tuple().digits)))
        elif isinstance(value, complex):
            raise RefusedError("The result is not a real number.")
        return value

    def collect(self, items: Iterable[Any]) -> list[Any]:
        """The items of a native iterator, which may be endless."""
        found = []
        for item in items:
            self.spend(1 + len(item) / _ITEMS_PER_STEP if type(item) is tuple else 1)
            found.append(item)
        return found

    def size(self, value: Any, *, data_only: bool = False) -> int:
        """Roughly the bytes needed to write the value out: a part that occurs twice counts twice."""
        self._data_only = data_only
        if self.result_sizes and (size := self.result_sizes.get(id(value))):
            return size
        return self._measure(value, 0, {})

    def _measure(self, value: Any, level: int, measured: dict[int, int]) -> int:
        if value is UNKNOWN or id(value) in self._maybe_changed:
            raise NotYet
        if self._flow.changed:
            self._flow.note(value)
            if type(value) is JsonText and "data" in vars(value):  # The plan may have changed a part of it.
                self._measure(value.data, level + 1, measured)
        if isinstance(value, str | bytes):
            return 2 + len(value)
        if self._data_only and isinstance(value, Opaque):
            raise RefusedError(f"{value!r} is not data. Call it, or put it in list(...).")
        if isinstance(value, Holder):
            return self._measure(value.contents, level + 1, measured)
        if isinstance(value, Exception):
            return self._measure(value.args, level + 1, {})
        if not isinstance(value, _CONTAINERS):
            return 8 * len(value[: 10**15]) if type(value) is range else 8
        if total := measured.get(id(value)) or (self.result_sizes or measured).get(id(value), 0):
            return total
        if level >= self._settings.max_nesting:
            raise LimitError(f"A value nests deeper than {self._settings.max_nesting} levels (max_nesting).")
        if type(value) in _VIEWS:  # Its pairs are made anew, and would come to share an id.
            return self._measure(viewed(value), level, measured)
        if type(value) is list and len(value) > _MANY and (total := self._measure_plain(value, level)):
            measured[id(value)] = total
            return total
        parts: Any = set.__iter__(value) if isinstance(value, set) else value
        for item in chain(value, value.values()) if isinstance(value, dict) else parts:
            if (kind := type(item)) is str:
                total += 2 + len(item)
            elif kind is int:
                total += 2 + (item.bit_length() >> 2)
            else:
                total += (
                    4 if kind is float or kind is bool or item is None else self._measure(item, level + 1, measured)
                )
        measured[id(value)] = total = total + 8
        return total

    def _measure_plain(self, items: list[Any], level: int) -> int:
        """The same for JSON data, a level at a time, which is many times quicker. 0 for anything else."""
        total = 0
        for _ in range(level + 1, self._settings.max_nesting):
            if not (kinds := set(map(type, items))) <= _PLAIN:
                return 0
            texts, numbers, lists, dicts = (
                list(filter(kind.__instancecheck__, items)) if kind in kinds else [] for kind in (str, int, list, dict)
            )
            if self._maybe_changed and any(map(self._maybe_changed.__contains__, map(id, chain(texts, lists, dicts)))):
                raise NotYet
            for container in chain(lists, dicts) if self._flow.changed else ():
                self._flow.note(container)
            total += 4 * len(items) + sum(map(len, texts)) + sum(map(int.bit_length, numbers)) // 4
            if not (count := sum(map(len, chain(lists, dicts)))):
                return total
            self.reserve(total + 4 * count)
            items = [*chain.from_iterable(chain(lists, map(dict.values, dicts))), *set().union(*dicts)]
        return 0
