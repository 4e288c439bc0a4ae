"""Bounds the size of a plan's values and the work of computing them."""

from itertools import chain
from typing import Any

from ..configs import Settings
from .errors import LimitError, PlanError
from .values import StableSet

MAX_INT_BITS = 10_000
_BYTES_PER_STEP = 400  # What one native operation gets through in the time of one evaluation step.
_ITEMS_PER_STEP = 4
_CONTAINERS = (list, dict, tuple, set)


class Meter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._left: float = settings.max_work
        # Holding the value keeps its id from being used again.
        self._measured: dict[int, tuple[int, int, Any]] = {}

    def spend(self, steps: float = 1) -> None:
        self._left -= steps
        if self._left < 0:
            limit = self._settings.max_work
            raise LimitError(f"The plan computes too much (max_work is {limit:,}). Work on fewer items, or use a tool.")

    def earn(self, steps: float) -> None:
        self._left += steps

    def earn_for(self, result: Any) -> None:
        """Real data earns the work of going through it a few times, so only made-up work hits the limit."""
        self._left += self._measure(result, 0)[0] / 3

    def read(self, *values: Any) -> None:
        """Pay for an operation that goes through all of `values`."""
        self.spend(sum(map(self.size, values)) / _BYTES_PER_STEP)

    def reserve(self, size: float) -> None:
        """Refuse a value before it is built."""
        if size > self._settings.max_value_size:
            limit = self._settings.max_value_size
            raise LimitError(f"The result would be larger than {limit:,} bytes (max_value_size). Make it smaller.")

    def reserve_items(self, count: int) -> None:
        self.reserve(8 * count)
        if count > _ITEMS_PER_STEP * self._left:
            self.spend(count)

    def admit(self, value: Any) -> Any:
        """Check and pay for a value that was just computed."""
        if isinstance(value, _CONTAINERS):
            value = StableSet(value) if type(value) is set else value
            if id(value) not in self._measured:
                self.spend(len(value) / _ITEMS_PER_STEP)
            self.reserve(self.size(value))
        elif isinstance(value, str):
            self.reserve(len(value))
            self.spend(len(value) / _BYTES_PER_STEP)
        elif isinstance(value, int):
            self.reserve_bits(value.bit_length())
        elif isinstance(value, complex):
            raise PlanError("The result is not a real number.")
        return value

    def reserve_bits(self, bits: float) -> None:
        if bits > MAX_INT_BITS:
            raise LimitError(f"The number would be larger than {MAX_INT_BITS:,} bits. Use smaller numbers.")
        self.spend(bits / 500)

    def size(self, value: Any) -> int:
        """Roughly the bytes needed to write the value out: a part that occurs twice counts twice."""
        return self._measure(value, 0)[0]

    def _measure(self, value: Any, level: int) -> tuple[int, int]:
        if isinstance(value, str):
            return 8 + len(value), 0
        if not isinstance(value, _CONTAINERS):
            return 8 + (value.bit_length() // 3 if isinstance(value, int) else 0), 0
        size, depth, _ = self._measured.get(id(value), (8, 0, None))
        if not depth and level <= self._settings.max_nesting:
            for item in chain(value, value.values()) if isinstance(value, dict) else value:
                item_size, item_depth = self._measure(item, level + 1)
                size, depth = size + item_size, max(depth, item_depth)
            depth += 1
            self._measured[id(value)] = size, depth, value
        if level + depth > self._settings.max_nesting:
            raise LimitError(f"A value nests deeper than {self._settings.max_nesting} levels (max_nesting).")
        return size, depth
