"""Tells rows of totals from records, so that a sum does not count everything twice."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from ..formats.limits import UNCOMPUTED
from .layout import Aside, Line, is_label
from .numbers import read_number

# No word drops a row by itself: the row must add up too. Otherwise the word only raises a doubt.
_TOTAL = (
    r"(?:grand |sub-? ?)?(?:totals?|totale|totaal|totalt|totaux|sum|summe|summa|suma|soma|gesamt(?:summe)?|insgesamt"
    r"|zwischensumme|sous-total|razem|celkem|toplam|yhteensä|i alt|итого|всего|合计|合計|总计|總計|小计|小計|합계)"
)
_WORDS = rf"(?:{_TOTAL}|average|avg|mean|median|overall)"
_LABEL = re.compile(rf"(?i)\W{{0,3}}{_WORDS}\b.{{0,60}}|.{{1,60}} {_WORDS}\b\W{{0,3}}(?:\(.{{0,20}}\))?")
_TWO_LETTERS = re.compile(r"[^\W\d]{2}")  # Each of the words has them, and most ids, amounts and dates have not.
_ONLY_THE_WORD = re.compile(rf"(?i)\W*{_WORDS}\W*(?:\(.*\))?")
_ROUNDING = Decimal("0.005")
_UNLIKE_CHANCE = 3  # Two numbers often add up to the next one, as in 10, 20, 30.


def find_totals(lines: list[Line]) -> list[Aside]:
    """The rows that are totals, and those that may be: a firm can be called Total too."""
    texts = {cell for _, row in lines for cell in row if type(cell) is str}
    labels = set(filter(_LABEL.fullmatch, filter(_TWO_LETTERS.search, texts)))
    usual = _usually_filled(lines, labels)
    records = _Records()
    last = next((number for number, row in reversed(lines) if UNCOMPUTED in row or any(map(_amounts, row))), 0)
    found = []
    for number, row in lines:
        label = next((cell for cell in row if cell in labels), "") if labels else ""
        gaps = sum(row[column] == "" for column in usual) if "" in row else 0
        is_last = number >= last
        aside = None
        if label and len(row) > 1:
            aside = _labelled((number, row), label, gaps, is_last, records)
        elif gaps or (is_last and len(row) > 1):
            aside = _unlabelled((number, row), gaps, is_last, records)
        if aside:
            found.append(aside)
            records.end_group()
        else:
            records.rows.append(row)
    return found


def _usually_filled(lines: list[Line], labels: set[str]) -> list[int]:
    """The columns that records fill, and a total often leaves empty."""
    rows = [row for _, row in lines[:-1][:1000] if labels.isdisjoint(row)]
    columns = enumerate(zip(*rows, strict=True))
    return [index for index, cells in columns if cells.count("") <= len(cells) / 4]


def _labelled(line: Line, label: str, gaps: int, is_last: bool, records: "_Records") -> Aside | None:
    number, row = line
    amounts = [cell for cell in row if _amounts(cell)]
    has_formula = UNCOMPUTED in row
    is_bare = bool(_ONLY_THE_WORD.fullmatch(label))
    # A record has more to it than a name and amounts, such as a date or a second text.
    is_plain = len(row) - row.count("") - row.count(UNCOMPUTED) - len(amounts) == 1
    matched = records.added_up(row, fewest=1 if gaps or is_last or is_bare else 2)
    adds_up_fully = len(matched) >= sum(any(_amounts(cell)) for cell in amounts)
    if is_plain and (matched or has_formula) and (gaps or (is_bare and adds_up_fully)):
        return Aside(number, "a total")
    if matched:
        return Aside(number, "a total", f"is labelled {label!r} and adds up the rows above it, but may be a record")
    if (amounts or has_formula or is_bare) and (gaps or (is_plain and (is_bare or is_last))):
        return Aside(number, "a total", f"is labelled {label!r}, but is not the sum of the rows above it")
    return None


def _unlabelled(line: Line, gaps: int, is_last: bool, records: "_Records") -> Aside | None:
    number, row = line
    amounts = [cell for cell in row if _amounts(cell)]
    others = len(row) - row.count("") - row.count(UNCOMPUTED) - len(amounts)
    if others > 1:
        return None
    if gaps and not others and not amounts and len(records.rows) > 1:
        return Aside(number, "a total", "holds only formulas with no saved value")
    is_unlike_chance = bool(records.added_up(row, _UNLIKE_CHANCE))
    matched = records.added_up(row, 2)
    if gaps and not others and matched and (is_unlike_chance or gaps > 1):
        return Aside(number, "a total")
    if matched and (gaps or (is_unlike_chance and len(matched) == len(amounts) and any(map(is_label, row)))):
        return Aside(number, "a total", "adds up the rows above it, but may be a record")
    if is_last and gaps and not others and row[0] == "" and records.are_all_below(row):
        return Aside(number, "a total", "has no label and the largest amounts, but is not the sum of the rows above it")
    return None


def _amounts(cell: Any) -> Sequence[int | Decimal]:
    """With a decimal point, and with a decimal comma."""
    if type(cell) in (int, Decimal):
        return cell, cell
    if type(cell) is str and (number := read_number(cell)):
        point, comma, _ = number
        return (comma if point is None else point) or 0, (point if comma is None else comma) or 0
    return ()


class _Records:
    """The records so far. Their running sums are worked out only when a row may be a total."""

    def __init__(self) -> None:
        self.rows: list[list[Any]] = []
        self._running: dict[int, list[tuple[Any, Any, int]]] = {}
        self._starts = [0]

    def end_group(self) -> None:
        self._starts.append(len(self.rows))

    def added_up(self, row: list[Any], fewest: int) -> list[int]:
        """The columns in which `row` is the sum of `fewest` amounts or more: all, or those since a recent total."""
        return [column for column, cell in enumerate(row) if self._is_sum(column, _amounts(cell), fewest)]

    def are_all_below(self, row: list[Any]) -> bool:
        """Whether each amount in `row` is larger than that of every record."""
        amounts = {column: _amounts(cell)[0] for column, cell in enumerate(row) if _amounts(cell)}
        pairs = ((_amounts(record[column]), amount) for record in self.rows for column, amount in amounts.items())
        return bool(amounts) and len(self.rows) > 1 and all(abs(own[0]) < abs(amount) for own, amount in pairs if own)

    def _is_sum(self, column: int, amounts: Sequence[int | Decimal], fewest: int) -> bool:
        if not amounts:
            return False
        running = self._sums(column)
        for start in {0, *self._starts[-50:]}:
            *sums, count = (now - then for now, then in zip(running[-1], running[start], strict=True))
            is_equal = any(abs(total - amount) <= _ROUNDING for total, amount in zip(sums, amounts, strict=True))
            if is_equal and count >= fewest:
                return True
        return False

    def _sums(self, column: int) -> list[tuple[Any, Any, int]]:
        """After each record: the sum by a decimal point, the sum by a comma, and how many amounts were not 0."""
        running = self._running.setdefault(column, [(0, 0, 0)])
        for row in self.rows[len(running) - 1 :]:
            point, comma = _amounts(row[column]) or (0, 0)
            by_point, by_comma, count = running[-1]
            running.append((by_point + point, by_comma + comma, count + bool(point)))
        return running
