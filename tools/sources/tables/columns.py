"""Gives each column its type. How numbers and dates are written is settled by evidence, or else asked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property
from typing import Any

from .dates import doubt_about, read_date
from .numbers import Number, is_code, read_number, read_plain_numbers
from .sheets import TableError

_MISSING = frozenset(("", "-", "–", "—", "n/a", "na", "nan", "null", "none", "#n/a"))
_LONGEST = 60  # A text of this length is not a number or a date.
_DIGIT = re.compile(r"\d")
_DOTTED = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_IP_ADDRESS = re.compile(r"[12]?[0-9]{1,2}(?:\.[12]?[0-9]{1,2}){3}")
_TRUTHS = {"true": True, "false": False}
_QUESTIONS = {
    "number": ("a decimal point or a decimal comma", 'decimal="." or decimal=","'),
    "date": ("the day or the month first", "day_first=True or day_first=False"),
}


@dataclass
class _Column:
    name: str
    cells: Sequence[Any]
    kind: str = "text"
    readings: dict[str, Any] = field(default_factory=dict)
    """Of each text that is a number or a date, its value by the first convention and by the second."""
    remark: str = ""

    @cached_property
    def proofs(self) -> dict[int, str]:
        """For each convention, a cell that only it can read."""
        return {int(one[0] is None): text for text, one in self.readings.items() if one[0] is None or one[1] is None}


def is_missing(cell: Any) -> bool:
    return type(cell) is str and cell.lower() in _MISSING


def typed(
    columns: dict[str, Sequence[Any]], lines: Sequence[int], delimiter: str, decimal: str | None, day_first: bool | None
) -> tuple[list[list[Any]], list[str]]:
    """Each column's values, and remarks on their types. `lines` holds each row's number in the file."""
    read = [_read(name, cells) for name, cells in columns.items()]
    if decimal != ".":
        read = list(map(_kept_apart, read))
    read = [_unless_doubtful(column, is_said_to_be_dates=day_first is not None) for column in read]
    given = {"number": ".,".index(decimal) if decimal else None, "date": None if day_first is None else 1 - day_first}
    proven = {kind: {way for one in read if one.kind == kind for way in one.proofs} for kind in _QUESTIONS}
    values = [_values(one, _convention(one, given.get(one.kind), proven, lines, delimiter)) for one in read]
    return values, [one.remark for one in read if one.remark]


def _read(name: str, cells: Sequence[Any]) -> _Column:
    distinct = dict.fromkeys(cells)
    texts = [cell for cell in distinct if type(cell) is str and cell.lower() not in _MISSING]
    if texts and all(text.lower() in _TRUTHS for text in texts):
        return _Column(name, cells, "truth", {text: (_TRUTHS[text.lower()],) * 2 for text in texts})
    natives = sum(type(cell) is not str for cell in distinct)
    if texts and max(map(len, texts)) < _LONGEST and (plain := read_plain_numbers(texts)):
        return _Column(name, cells, "number", plain)
    with_digits = [text for text in texts if len(text) < _LONGEST and _DIGIT.search(text)]
    if any(map(is_code, with_digits)) or (with_digits and all(map(_IP_ADDRESS.fullmatch, with_digits))):
        return _Column(name, _as_text(cells))
    for kind, reader in ("number", read_number), ("date", read_date):
        if not any(map(reader, with_digits[:: 1 + len(with_digits) // 200])):
            continue
        readings = {text: reading for text in with_digits if (reading := reader(text))}
        if len({one.unit for one in readings.values() if isinstance(one, Number)} - {""}) > 1:
            return _Column(name, cells)  # Dollars and euros must not add up.
        # A word among numbers, such as "pending", stays a word. But 12 beside 12A is a label too.
        count = len(readings) + natives
        if readings and count >= len(texts) - len(readings) and count >= 9 * (len(with_digits) - len(readings)):
            return _Column(name, cells, kind, readings)
    return _Column(name, cells, "native" if natives else "text")


def _as_text(cells: Sequence[Any]) -> list[Any]:
    return [str(cell) if type(cell) in (int, Decimal) else cell for cell in cells]


def _kept_apart(column: _Column) -> _Column:
    """As text, if numbers would make one value of two, as of the versions 1.1 and 1.10."""
    if column.kind != "number" or not all(map(_DOTTED.fullmatch, column.readings)):
        return column  # A sign, a currency or a comma shows that they are amounts.
    spellings: dict[str, str] = {}
    for text in column.readings:
        shortest = text.rstrip("0")
        if "." not in text or shortest.endswith("."):
            continue
        first = spellings.setdefault(shortest, text)
        if first != text:
            remark = f'{column.name!r} is text, as it has {first} and {text}; pass decimal="." if they are numbers'
            return _Column(column.name, _as_text(column.cells), remark=remark)
    return column


def _unless_doubtful(column: _Column, *, is_said_to_be_dates: bool) -> _Column:
    """As text, if a date would rest on a guess that the order of day and month does not settle."""
    if column.kind != "date" or is_said_to_be_dates:
        return column
    for text in column.readings:
        if doubt := doubt_about(text):
            return _Column(column.name, column.cells, remark=f"{column.name!r} is text, as {text} {doubt}")
    return column


def _convention(
    column: _Column, given: int | None, proven: dict[str, set[int]], lines: Sequence[int], delimiter: str
) -> int:
    def place(text: str) -> str:
        return f"{text!r} in row {lines[column.cells.index(text)]}"

    if column.kind not in _QUESTIONS:
        return 0
    question, options = _QUESTIONS[column.kind]
    proofs = column.proofs
    doubts = [text for text, one in column.readings.items() if _is_ambiguous(one)]
    if not doubts:
        return 0
    if len(proofs) == 1:
        return next(iter(proofs))
    if given is not None:
        return given
    if len(proven[column.kind]) == 1:
        return next(iter(proven[column.kind]))
    if not proofs and column.kind == "number" and delimiter == "," and not any("," in text for text in doubts):
        return 0  # Where commas divide the cells, a point is the standard decimal mark.
    mixed = f", and the column has both {' and '.join(map(place, proofs.values()))}" if proofs else ""
    raise TableError(f"In column {column.name!r}, {place(doubts[0])} may have {question}{mixed}. Pass {options}.")


def _is_ambiguous(reading: Any) -> bool:
    # By identity, as a Decimal is slow to compare with None.
    return reading[1] is not None and reading[0] is not None and reading[0] != reading[1]


def _values(column: _Column, way: int) -> list[Any]:
    if column.kind == "text":
        return [None if cell == "" else cell for cell in column.cells]
    known = {text: one[1 - way] if one[way] is None else one[way] for text, one in column.readings.items()}
    values = [
        cell if type(cell) is not str else known[cell] if cell in known else None if cell.lower() in _MISSING else cell
        for cell in column.cells
    ]
    if {date, datetime} <= set(map(type, values)):  # Python cannot compare the two.
        return [datetime.combine(value, time()) if type(value) is date else value for value in values]
    return values
