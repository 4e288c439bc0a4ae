"""Containers whose items are still arriving, so that each item can move on without waiting for the others."""

from typing import Any

from .errors import PlanError
from .meter import Meter
from .promise import Promise, Strands
from .values import as_data, shape


class Arriving:
    """A list, tuple or dict that holds promises, or other such containers."""

    __slots__ = ("items", "whole")

    def __init__(self, items: Any) -> None:
        self.items = items
        self.whole: Promise | None = None


def collect(meter: Meter, items: list[Any] | tuple[Any, ...] | dict[Any, Any]) -> Any:
    parts = items.values() if isinstance(items, dict) else items
    return Arriving(items) if any(type(part) in (Promise, Arriving) for part in parts) else meter.admit(items)


async def outer(value: Any) -> Any:
    """Wait for the value itself, but not for its items."""
    while type(value) is Promise:
        value = await value
    return value


async def whole(value: Any, meter: Meter, strands: Strands) -> Any:
    """Wait for the value and everything in it."""
    while type(value) is Promise:
        value = await value
    if type(value) is not Arriving:
        return value
    if not value.whole:  # Shared, or n readers of n items would take quadratic time.
        value.whole = Promise()
        items = value.items
        try:
            if isinstance(items, dict):
                complete = {key: await whole(item, meter, strands) for key, item in items.items()}
            else:
                complete = type(items)([await whole(item, meter, strands) for item in items])
            value.whole.settle(meter.admit(complete))
        except Exception as error:
            value.whole.settle(error=strands.blame(error))
    return await value.whole


def elements(value: Any, meter: Meter) -> list[Any]:
    """What a loop over `value` goes through. The items may still be arriving."""
    items = value.items if type(value) is Arriving else as_data(value)
    if not isinstance(items, list | tuple | dict | set | str):
        raise PlanError(f"Cannot loop over a value shaped {shape(items)}.")
    meter.reserve_items(len(items))
    meter.spend(len(items) / 100)
    return list(items)
