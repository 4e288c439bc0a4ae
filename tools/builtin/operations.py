"""The calculator's functions. Each raises OverflowError rather than work on a huge number."""

import math
import operator
import statistics
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import Any

from ..core.errors import ToolError
from .units import is_quantity

MAX_BITS = 4096


def bounded(value: Any) -> Any:
    magnitude = value.magnitude if is_quantity(value) else value
    if isinstance(magnitude, complex):
        raise ToolError("The result is not a real number.")
    if magnitude.bit_length() > MAX_BITS if isinstance(magnitude, int) else not math.isfinite(magnitude):
        raise OverflowError
    return value


def as_written(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """The operation on numbers as their digits say, so that 1000000.10 - 1000000 is 0.1."""

    def exact(left: Any, right: Any) -> Any:
        if is_quantity(left) or is_quantity(right) or not (isinstance(left, float) or isinstance(right, float)):
            return operation(left, right)
        return float(operation(Fraction(repr(bounded(left))), Fraction(repr(bounded(right)))))

    return exact


add = as_written(operator.add)


def divide(dividend: Any, divisor: Any) -> Any:
    """Whole numbers stay whole where they can, since a float keeps only 15 digits."""
    is_exact = isinstance(dividend, int) and isinstance(divisor, int) and dividend % divisor == 0
    return dividend // divisor if is_exact else as_written(operator.truediv)(dividend, divisor)


def power(base: Any, exponent: Any) -> Any:
    if is_quantity(base):
        if abs(exponent) * max(map(abs, base.dimensionality.values()), default=100) > 20:
            raise OverflowError
    elif isinstance(base, int) and isinstance(exponent, int) and (base.bit_length() - 1) * exponent > MAX_BITS:
        raise OverflowError
    return base**exponent


def _at_most(limit: int, function: Callable[..., Any]) -> Callable[..., Any]:
    def checked(*numbers: Any) -> Any:
        if max(map(abs, numbers)) > limit:
            raise OverflowError
        return function(*numbers)

    return checked


OF_MANY: dict[str, Callable[..., Any]] = {
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sum": lambda first, *rest: reduce(add, rest, first),
    "mean": lambda first, *rest: reduce(add, rest, first) / (len(rest) + 1),
    "median": lambda *values: statistics.median(values),
    "round": lambda value, digits=0: round(value, max(-300, min(digits, 300))),
    "pow": power,
    "comb": _at_most(5000, math.comb),
    "perm": _at_most(5000, math.perm),
    **{name: getattr(math, name) for name in ("log", "gcd", "lcm", "hypot")},
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **OF_MANY,
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "degrees", "radians")},
    **{name: getattr(math, name) for name in ("exp", "log10", "log2", "floor", "ceil", "cbrt")},
    "abs": abs,
    "ln": math.log,
    "sqrt": lambda value: value**0.5,
    "average": OF_MANY["mean"],
    "factorial": _at_most(5000, math.factorial),
}
