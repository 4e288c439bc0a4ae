"""Units of measure. Pint is only ever given one unit's name: its own expression parser has no limits."""

import functools
import threading
from typing import Any

from ..core.errors import ToolError

# What people mean by these, where Pint would read coulomb, farad, kilobarn or nothing at all.
_EVERYDAY = {
    "C": "degC", "c": "degC", "°c": "degC", "celsius": "degC", "centigrade": "degC",
    "F": "degF", "f": "degF", "°f": "degF", "fahrenheit": "degF",
    "kmh": "kph", "mins": "minute", "hrs": "hour", "yrs": "year",
    "KB": "kB", "kb": "kB", "mb": "MB", "gb": "GB", "tb": "TB", "kwh": "kWh",
    "Kb": "kilobit", "Mb": "megabit", "Gb": "gigabit",
}  # fmt: skip
_loading = threading.Lock()


@functools.cache
def _load() -> Any:
    import pint

    units = pint.UnitRegistry()
    units.define("mile_per_gallon = mile / gallon = mpg")
    return units


def registry() -> Any:
    with _loading:  # Parallel calls must share one registry, or their quantities could not be combined.
        return _load()


def unit(name: str) -> Any:
    for spelling in (name, name.lower()):
        if known := registry().parse_unit_name(_EVERYDAY.get(spelling, spelling)):
            return registry().Unit("".join(known[0][:2]))
    raise ToolError(f"'{name[:40]}' is not a number, a function or a unit.")


def quantity(magnitude: float, units: Any) -> Any:
    return registry().Quantity(float(magnitude), units)


def is_quantity(value: Any) -> bool:
    return hasattr(value, "units")


def symbol(units: Any) -> str:
    return f"{units:~C}".replace("**", "^") if str(units) != "year" else "year"
