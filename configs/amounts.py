"""A number from a file, as it was written there."""

from collections.abc import Callable
from decimal import Decimal
from typing import Any


def as_written(number: Any) -> Any:
    """The float 0.1 as the decimal 0.1. Anything else is left as it is."""
    return Decimal(repr(number)) if type(number) is float else number


def _taking_floats(name: str) -> Callable[..., Any]:
    plain = getattr(Decimal, name)

    def method(self: "Amount", *others: Any, **named: Any) -> Any:
        result = plain(self, *map(as_written, others), **named)
        return Amount(result) if type(result) is Decimal else result

    return method


class Amount(Decimal):
    """A Decimal that takes a float at its word, so that an amount of 19.99 equals the `19.99` in a plan."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "round"):
    setattr(Amount, f"__{_name}__", _taking_floats(f"__{_name}__"))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    setattr(Amount, f"__{_name}__", _taking_floats(f"__{_name}__"))
    setattr(Amount, f"__r{_name}__", _taking_floats(f"__r{_name}__"))
for _name in ("quantize", "normalize", "sqrt", "to_integral_value"):
    setattr(Amount, _name, _taking_floats(_name))
