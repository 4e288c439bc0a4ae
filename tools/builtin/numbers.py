"""The calculator, unit conversion and summary statistics."""

import statistics
from decimal import Decimal

from typing_extensions import TypedDict

from ..core.errors import ToolError
from .arithmetic import evaluate
from .define import read_tool
from .units import is_quantity, symbol


class Summary(TypedDict):
    count: int
    sum: float
    mean: float
    median: float
    min: float
    max: float
    stdev: float | None


def _tidy(number: float, digits: int = 15) -> float:
    """Without binary noise, so that 0.1 + 0.2 is 0.3, and whole numbers without `.0`."""
    if isinstance(number, int):
        return number
    rounded = float(f"{number:.{digits}g}")
    return int(rounded) if rounded.is_integer() and abs(rounded) < 1e15 else rounded


@read_tool(
    "What is 17 times 243?",
    "Work out 15% of 1,280",
    "Calculate the square root of 7056",
    "Add 12.5 km and 800 m",
    "Split a bill of 184.50 between six",
    "What is 2 to the power of 20?",
    "Subtract 378 from 9,020 and divide by 4",
)
def calculator(expression: str) -> float | str:
    """Calculate an arithmetic expression. It may hold percentages and units."""
    value = evaluate(expression)
    return f"{_tidy(value.magnitude, 12)} {symbol(value.units)}" if is_quantity(value) else _tidy(value)


@read_tool(
    "Convert 26.2 miles to kilometres",
    "What is 72 degrees Fahrenheit in Celsius?",
    "How many pounds is 80 kg?",
    "Change 3 cups into millilitres",
    "Express 100 km/h in metres per second",
    "How many square feet are in 45 square metres?",
)
def convert_units(value: float, from_unit: str, to_unit: str) -> float:
    """Convert a value between units of length, weight, temperature, volume or speed."""
    return _tidy(evaluate(f"({value!r}) {from_unit} to {to_unit}").magnitude, 12)


@read_tool(
    "What is the average of 12, 19, 7 and 31?",
    "Find the median of these scores: 88, 92, 75, 64, 99",
    "Give me the standard deviation of these measurements",
    "Total this list of numbers and give the mean",
    "Summary statistics for 3.2, 4.8, 5.1, 2.9",
)
def summarize_numbers(numbers: list[float]) -> Summary:
    """Statistics of a list of numbers."""
    if not numbers:
        raise ToolError("The list of numbers is empty.")
    total = sum((Decimal(str(number)) for number in numbers), Decimal(0))
    return {
        "count": len(numbers),
        "sum": _tidy(float(total)),
        "mean": _tidy(float(total / len(numbers))),
        "median": _tidy(statistics.median(numbers)),
        "min": _tidy(min(numbers)),
        "max": _tidy(max(numbers)),
        "stdev": _tidy(statistics.stdev(numbers)) if len(numbers) > 1 else None,
    }


NUMBER_TOOLS = [calculator, convert_units, summarize_numbers]
