"""Finds the table in a sheet: its header, and the rows that belong under it."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

from ..formats.limits import UNCOMPUTED
from .columns import is_missing
from .dates import read_date
from .numbers import is_code, read_number
from .sheets import Sheet, TableError, column_letters

_SAMPLE_ROWS = 200
_PREAMBLE_ROWS = 30
_COMMENT = re.compile(r"```|#|[^:]{1,30}: ")
_RULE_MARKS = "-=_`"
_RULE = re.compile(f"[{_RULE_MARKS}]{{3,}}")
Line = tuple[int, list[Any]]  # A row's number in the file, and its cells.


@dataclass(frozen=True)
class Aside:
    """A row that is not a record, or may not be."""

    number: int
    kind: str  # Such as "a total".
    doubt: str = ""  # Why it may be a record after all.


@dataclass(frozen=True)
class Layout:
    names: list[str]
    lines: list[Line]
    asides: list[Aside]


def is_label(cell: Any) -> bool:
    return type(cell) is str and cell not in ("", UNCOMPUTED) and not read_number(cell) and not read_date(cell)


def _filled(row: list[Any]) -> int:
    return len(row) - row.count("")


def _is_all_labels(row: list[Any]) -> bool:
    return all(cell == "" or is_label(cell) for cell in row)


def _is_blank(row: list[Any]) -> bool:
    """Empty, or a line that is drawn across the table."""
    if row and type(row[0]) is str and row[0][:1] not in _RULE_MARKS:  # As in nearly every record.
        return False
    return all(cell == "" or (type(cell) is str and _RULE.fullmatch(cell)) for cell in row)


def find_table(sheet: Sheet, header_row: int | None) -> Layout:
    """`header_row` counts from 1, and 0 means that there is none."""
    _fill_merged(sheet)
    lines = [(number, row) for number, row in enumerate(sheet.rows, 1) if not _is_blank(row)]
    if not lines:
        return Layout([], [], [])
    if header_row and header_row not in (number for number, _ in lines):
        raise TableError(f"Row {header_row} is empty, so it cannot be the header.")
    first = _header_row(lines) if header_row is None else header_row
    header, top = _header(sheet, first) if first else ([], 0)
    above = [line for line in lines if line[0] < first and header_row is None]
    asides = [Aside(number, "a title" if _filled(row) == 1 else "above the header") for number, row in above]
    body = [line for line in lines if line[0] > top]
    if _filled(header) > 1:
        body = _without_repeats(body, sheet.rows[top - 1], top)
    if header_row is None and _may_be_the_header(body, header):
        raise _unclear_header(first, body[0][0])
    if header and len(body) > 1 and _holds_units(body[0][1], body[1][1]):
        number, row = body[0]
        asides.append(Aside(number, "units", "may hold units or a record" if row[0] and row[0][0].isalnum() else ""))
    if (second := _second_table(body)) is not None:
        if header_row is None:
            raise TableError(
                f"A second table seems to start at row {body[second][0]}. "
                f"Pass header_row={top} or header_row={body[second][0]} to read one of them."
            )
        asides += [Aside(number, "a second table") for number, _ in body[second:]]
        body = body[:second]
    widths = {len(row) for _, row in body}
    width = max([len(header), *widths])
    may_overflow = sheet.delimiter and 0 < len(header) < width
    if may_overflow and (wide := next((n for n, row in body if any(row[len(header) :])), None)):
        raise TableError(
            f"Row {wide} has more cells than the header in row {top}. "
            f"Put quotation marks around a cell that holds {sheet.delimiter!r}, or pass another header_row."
        )
    header += [""] * (width - len(header))
    if widths != {width}:
        for _, row in body:
            row += [""] * (width - len(row))
    used = [index for index in range(width) if header[index] or any(row[index] != "" for _, row in body)]
    if len(used) < width:
        body = [(number, [row[index] for index in used]) for number, row in body]
    return Layout(_distinct([header[index] or column_letters(index) for index in used]), body, asides)


def _without_repeats(body: list[Line], header: list[Any], top: int) -> list[Line]:
    """Files that were joined repeat their header. In another order, it would put values under the wrong names."""

    def folded(row: list[Any]) -> list[str]:
        return [str(cell).casefold() for cell in row if cell != ""]

    names = folded(header)
    kept = []
    for line in body:
        number, row = line
        first = row[0] if row[0] != "" else next(cell for cell in row if cell != "")
        if str(first).casefold() not in names or sorted(folded(row)) != sorted(names):
            kept.append(line)
        elif folded(row) != names:
            raise TableError(
                f"Row {number} repeats the header of row {top} in another order. "
                "Put the columns in one order, or save each table as a file of its own."
            )
    return kept


def _may_be_the_header(body: list[Line], header: list[str]) -> bool:
    """The first row is full of words, and one of them stands above nothing but values."""
    if len(body) < 3 or _filled(body[0][1]) < max(2, _filled(header)) or not _is_all_labels(body[0][1]):
        return False
    for column, name in enumerate(body[0][1]):
        cells = [row[column] for _, row in body[1:_SAMPLE_ROWS] if column < len(row) and not is_missing(row[column])]
        is_word = name[:1].isalpha() and not is_missing(name)
        if is_word and cells and not any(map(is_label, cells)):
            return True
    return False


def _unclear_header(one: int, other: int) -> TableError:
    return TableError(f"The header may be row {one} or row {other}. Pass header_row={one} or header_row={other}.")


def _fill_merged(sheet: Sheet) -> None:
    """What spans rows holds for each. An amount stays in the first, or sums would count it again."""
    for (top, left), (bottom, _) in sheet.merged:
        rows = [row for row in sheet.rows[top : bottom + 1] if left < len(row)]
        if not rows:
            continue
        cell = rows[0][left]
        is_key = type(cell) is int and not _filled(rows[0][:left])  # A year or an order's number, which leads its row.
        if is_key or is_label(cell) or isinstance(cell, date) or (type(cell) is str and is_code(cell)):
            for row in rows[1:]:
                if _filled(row):
                    row[left] = cell


def _header_row(lines: list[Line]) -> int:
    widths = Counter(width for _, row in lines[:_SAMPLE_ROWS] if (width := _filled(row)) > 1)
    if not widths:  # With one column, only an empty row or the start of the values sets a title apart.
        labels = next((index for index, (_, row) in enumerate(lines) if not _is_all_labels(row)), 0)
        has_title = len(lines) > 2 and lines[1][0] - lines[0][0] > 1 and lines[2][0] - lines[1][0] == 1
        start = labels - 1 if 0 < labels <= 4 else int(has_title)
        if start and (lines[start][0] - lines[start - 1][0] == 1 or start != labels - 1):
            raise _unclear_header(lines[0][0], lines[start][0])
        plain = (number for number, row in lines[start:] if not _COMMENT.match("".join(map(str, row))))
        first_plain = next(plain, lines[start][0])
        if first_plain != lines[start][0]:
            raise _unclear_header(lines[start][0], first_plain)
    else:
        usual = max(widths, key=lambda width: (widths[width], width))
        start = next(index for index, (_, row) in enumerate(lines) if _filled(row) > max(1, usual / 2))
        start = _past_preamble(lines, start)
    number, row = lines[start]
    if not _is_header(row, lines[start + 1 : start + 2]):
        if start and (above := lines[start - 1])[0] == number - 1 and _filled(above[1]) > 1:
            return above[0]
        if start == 1 and len(row) == 2 and row[0] != "" and lines[0][1][0] == "" and number - lines[0][0] == 1:
            return lines[0][0]  # An unnamed index beside one column.
        raise TableError(
            f"Row {number} holds values, not the names of columns. "
            f"Pass header_row={number} if it is the header, or header_row=0 to name the columns A, B, C."
        )
    return number


def _past_preamble(lines: list[Line], start: int) -> int:
    """Lines such as `Account: 1234` come before a header that is wider than any of them."""
    widest, is_keyed, is_headless = 0, True, not _is_header(lines[start][1], lines[start + 1 : start + 2])
    for index, (number, row) in enumerate(islice(lines, start, start + _PREAMBLE_ROWS), start):
        has_key = str(next(cell for cell in row if cell != "")).endswith(":")
        if index > start and index + 1 < len(lines) and _is_all_labels(row) and not has_key:
            is_apart = number - lines[index - 1][0] > 1
            below = lines[index + 1][1]
            heads_values = not _is_all_labels(below) and _filled(below) > widest
            if is_keyed or (_filled(row) > widest and (heads_values or is_headless or (is_apart and widest == 2))):
                return index
        if _filled(row) > 1:
            widest, is_keyed = max(widest, _filled(row)), is_keyed and has_key
        if widest > 2 and not is_keyed and _is_all_labels(lines[start][1]) and not _is_all_labels(row):
            break  # The table is under way.
    return start


def _is_header(row: list[Any], below: list[Line]) -> bool:
    """Names of columns may be years, numbered periods or dates, as in a pivot table."""
    values = {index: str(cell) for index, cell in enumerate(row) if cell != "" and not is_label(cell)}
    if not values or all(re.fullmatch(r"(19|20)\d\d", text) for text in values.values()):
        return len(values) != 1 or not any(re.fullmatch(r"(19|20)\d\d", str(c)) for _, r in below for c in r)
    if len(values) > 2 and list(values.values()) == [str(count + 1) for count in range(len(values))]:
        return True
    under = [str(cells[index]) for _, cells in below for index in values if index < len(cells)]
    return all(map(read_date, values.values())) and bool(under) and not any(map(read_date, under))


def _header(sheet: Sheet, number: int) -> tuple[list[str], int]:
    """The names, and the header's last row. A cell merged across columns is the first word of each name under it."""

    def spans(row: int) -> list[tuple[int, int]]:
        return [(left, right) for (top, left), (_, right) in sheet.merged if top == row - 1 and right > left]

    def texts(row: int) -> list[str]:
        return [" ".join(str(cell).split()) for cell in sheet.rows[row - 1]]

    below = sheet.rows[number] if number < len(sheet.rows) else []
    has_tier = any(_filled(below[left : right + 1]) > 1 for left, right in spans(number)) and _is_header(below, [])
    number += has_tier
    names = texts(number)
    first = next(index for index, name in enumerate(names) if name)
    if has_tier or any(left > first for left, _ in spans(number - 1)):
        groups = texts(number - 1)
        for left, right in spans(number - 1):
            groups[left : right + 1] = [groups[left]] * (right + 1 - left)
        names = [" ".join(dict.fromkeys(filter(None, pair))) for pair in zip(groups, names, strict=False)]
    return names, number


def _holds_units(row: list[Any], below: list[Any]) -> bool:
    """Nothing but short labels, each above a value."""
    pairs = [(cell, under) for cell, under in zip(row, below, strict=False) if cell != ""]
    return 0 < len(pairs) < _filled(below) and all(
        is_label(cell) and len(cell) <= 12 and under != "" and not is_label(under) for cell, under in pairs
    )


def _second_table(body: list[Line]) -> int | None:
    """After an empty row, names in a column that has values both above and below."""
    if not body or body[-1][0] - body[0][0] < len(body):  # No row is skipped.
        return None
    last_full, is_apart = None, False
    for index, (number, row) in enumerate(body[:-1]):
        is_apart = is_apart or (index > 0 and number - body[index - 1][0] > 1)
        if _filled(row) < 2:
            continue
        if is_apart and last_full and _is_all_labels(row) and not _is_all_labels(last_full):
            pairs = zip(row, body[index + 1][1], strict=False)
            if any(len(name) > 3 and under != "" and not is_label(under) for name, under in pairs):
                return index
        last_full, is_apart = row, False
    return None


def _distinct(names: list[str]) -> list[str]:
    found: dict[str, None] = {}
    for name in names:
        numbered, count = name, 1
        while numbered in found or (count > 1 and numbered in names):
            numbered = f"{name} ({(count := count + 1)})"
        found[numbered] = None
    return list(found)
