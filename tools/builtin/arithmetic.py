"""Arithmetic as people and tools write it: `1,250 * 12%`, `330m - 443m`, `100 km / 2 h in mph`. Nothing is executed."""

import math
import operator
import re
from typing import Any

from ..core.errors import ToolError
from .operations import FUNCTIONS, MAX_BITS, OF_MANY, add, as_written, bounded, divide, power
from .units import is_quantity, quantity, unit

MAX_CHARS = 10_000
MAX_NESTING = 50

_SPELLINGS = str.maketrans({"×": "*", "·": "*", "÷": "/", "−": "-", "–": "-", "²": "^2", "³": "^3", "π": "pi"})
_CURRENCY = re.compile("[$€£¥₹]")
_GROUPED = re.compile(r"(?<![\d.,])\d{1,3}(?:[,'\u202f\xa0]\d{3})+(?!\d|,\d)")
_BARE_POWER = re.compile(r"(?<![a-z])([ckm]?m|ft|in|yd|mi)([23])\b")
_DATE = re.compile(r"(?<![\d.])\d{4}-[01]\d-[0-3]\d(?![\d.])")
_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|log(?:10|2)|°?[^\W\d]+|\*\*|//|\S")
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
_times = as_written(operator.mul)
_PRODUCTS = {
    "*": _times, "x": _times, "of": _times, "/": divide, "per": divide,
    "//": as_written(operator.floordiv), "%": as_written(operator.mod), "mod": as_written(operator.mod),
}  # fmt: skip
_LIST_WITHOUT_SPACES = re.compile(rf"\b(?:average|{'|'.join(OF_MANY)})\s*\(")
_POWERS = {"square": 2, "sq": 2, "cubic": 3}


class _Percent(float):
    """Remembered so that `80 + 15%` is 92, as on a pocket calculator."""


def evaluate(text: str) -> Any:
    """A number, or a Pint quantity."""
    if len(text) > MAX_CHARS:
        raise ToolError(f"The expression is longer than {MAX_CHARS:,} characters. Pass only numbers and operators.")
    if len(set(_CURRENCY.findall(text))) > 1:
        raise ToolError("The expression mixes currencies. Convert them to one first.")
    if date := _DATE.search(text):
        raise ToolError(
            f"{date[0]} looks like a date. Use days_between or add_to_date, or put spaces in a subtraction."
        )
    clean = _CURRENCY.sub("", text).translate(_SPELLINGS).strip().rstrip("=?. ").replace("math.", "")
    clean = _BARE_POWER.sub(r"\1^\2", clean)
    clean = re.sub(r"\s%\s+(?=-\d)", " mod ", clean)  # Spaced like this, it is not a percentage.
    if ", " in clean or not _LIST_WITHOUT_SPACES.search(clean):  # In max(100,200) the comma separates.
        clean = _GROUPED.sub(lambda match: re.sub(r"\D", "", match[0]), clean)
    shown = text if len(text) <= 80 else f"{text[:80]}..."
    try:
        return _Parser(_TOKEN.findall(clean)).whole()
    except OverflowError:
        cause = "The result is too large."
    except ZeroDivisionError:
        cause = "It divides by zero."
    except ToolError as error:
        cause = f"{error} Pass only numbers, units and operators; read a number out of a passage first."
    except (TypeError, ValueError, ArithmeticError) as error:  # Pint's errors are TypeErrors.
        cause = f"{str(error).rstrip('.')}."
    raise ToolError(f"Cannot calculate {shown!r}. {cause}")


class _Parser:
    """Recursive descent that computes as it reads. A unit binds to its number more tightly than any operator."""

    def __init__(self, tokens: list[str]) -> None:
        self.tokens, self.position, self.nesting = tokens, 0, 0

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[self.position + ahead] if self.position + ahead < len(self.tokens) else ""

    def take(self, *expected: str) -> str:
        """The next token, if it is one of those expected, or if none are named."""
        if expected and self.peek() not in expected:
            return ""
        self.position += 1
        return self.peek(-1)

    def unexpected(self) -> ToolError:
        return ToolError(f"It has an unexpected '{self.peek()[:40]}'." if self.peek() else "It is incomplete.")

    def whole(self) -> Any:
        value = self.sum()
        if self.take("to", "in", "as"):
            if not is_quantity(value):
                raise ToolError("The value to convert has no unit.")
            value = value.to(self.units())
        elif is_quantity(value) and value.dimensionless and len(value.units._units) != 1:
            value = value.to("").magnitude
        if self.peek():
            raise self.unexpected()
        return bounded(value)

    def sum(self) -> Any:
        value = self.product()
        while sign := self.take("+", "-"):
            term = self.product()
            both_percent = isinstance(term, _Percent) and isinstance(value, _Percent)
            term = _times(value, float(term)) if isinstance(term, _Percent) and not both_percent else term
            value = bounded(add(value, term) if sign == "+" else as_written(operator.sub)(value, term))
            value = _Percent(value) if both_percent else value
        return value

    def product(self) -> Any:
        value = self.signed()
        while symbol := self.take(*_PRODUCTS):
            value = bounded(_PRODUCTS[symbol](value, self.signed()))
        return value

    def signed(self) -> Any:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise ToolError(f"It is nested more than {MAX_NESTING} levels deep.")
        if sign := self.take("+", "-"):
            value = self.signed()
            value = value if sign == "+" else -value
        else:
            value = self.atom()
            if self.take("!"):
                value = bounded(FUNCTIONS["factorial"](value))
            if self.take("**", "^"):
                value = bounded(power(value, self.signed()))
        self.nesting -= 1
        return value

    def atom(self) -> Any:
        token = self.peek()
        if _is_number(token):
            value = self.measured(self.number())
            while is_quantity(value) and _is_number(self.peek()) and _is_name(self.peek(1)):  # 5 ft 3 in
                value = value + self.measured(self.number())
            return value
        if self.take("("):
            return self.measured(self.closed(self.sum(), ")"))
        if token.lower() in FUNCTIONS and self.peek(1) == "(":
            self.position += 2
            is_list = self.take("[")
            arguments = [self.sum()]
            while self.take(","):
                arguments.append(self.sum())
            self.closed(self.closed(None, "]") if is_list else None, ")")
            return bounded(FUNCTIONS[token.lower()](*arguments))
        if token in _CONSTANTS:
            return _CONSTANTS[self.take()]
        raise self.unexpected()

    def closed(self, value: Any, bracket: str) -> Any:
        if not self.take(bracket):
            raise self.unexpected()
        return value

    def number(self) -> int | float:
        token = self.take()
        if len(token) > MAX_BITS // 4:
            raise OverflowError
        scale = _SCALES[self.take().lower()] if self.peek().lower() in _SCALES else 1
        return bounded((int(token) if token.isdigit() else float(token)) * scale)

    def measured(self, value: Any) -> Any:
        if self.peek() == "percent" or (self.peek() == "%" and not _is_number(self.peek(1)) and self.peek(1) != "("):
            self.take()
            return _Percent(value / 100)
        if self.peek() in _CONSTANTS:
            return value * _CONSTANTS[self.take()]
        converts = self.peek() == "in" and _is_name(self.peek(1)) and self.peek(1) != "in"
        if is_quantity(value) or converts or not _is_name(self.peek()):
            return value
        return quantity(value, self.units())

    def units(self) -> Any:
        """`km/h`, `kg*m/s^2`, `square feet`, `miles per hour`."""
        units = self.unit()
        for _ in range(8):
            follower = self.peek(1)
            if not _is_name(follower) or follower in _CONSTANTS or self.peek(2) == "(":
                break
            if not (symbol := self.take("/", "per", "*")):
                break
            units = _PRODUCTS[symbol](units, self.unit())
        return units

    def unit(self) -> Any:
        exponent = _POWERS.get(self.take(*_POWERS), 1)
        if not _is_name(self.peek()):
            raise self.unexpected()
        name = self.take()
        if name in ("degree", "degrees") and self.peek().lower() in ("celsius", "fahrenheit", "c", "f"):
            name = self.take()
        elif name in ("fl", "fluid", "nautical", "light", "metric", "imperial") and _is_name(self.peek()):
            name = f"{'fluid' if name == 'fl' else name}_{'ounce' if (last := self.take()) == 'oz' else last}"
        if self.peek() in ("^", "**") and re.fullmatch("[1-9]", self.peek(1)):
            self.take()
            exponent *= int(self.take())
        return unit(name) ** exponent


def _is_number(token: str) -> bool:
    return re.match(r"\.?[0-9]", token) is not None


def _is_name(token: str) -> bool:
    return token.lstrip("°").isidentifier() and token not in _PRODUCTS and token not in ("to", "as")
