"""Tells notes among and under a table's rows from records that have only one cell filled."""

import re
from functools import cache
from typing import Any

from .layout import Aside, Line, is_label

_NOTE = re.compile(r"(?i)(?:(?:foot)?notes?|sources?|n\.?b\.?|remarks?|quelle|hinweis|nota|fuente) ?\d?:|[*†‡©]|# ")
_KEYED = re.compile(r"[^:]{1,30}: |[(\[]\w[)\]] ")
_SAMPLE_ROWS = 1000


def find_notes(lines: list[Line], banners: set[int]) -> list[Aside]:
    """`banners` holds the rows that are one cell, merged across columns."""
    full = [line for line in lines if len(row := line[1]) - row.count("") > 1 and not _NOTE.match(str(row[0]))]
    if len(full) in (0, len(lines)):
        return []
    end = full[-1][0]
    numbers = {number for number, _ in lines}
    has_empty_rows = any(number not in numbers for number in range(full[0][0], end))
    is_record = {number for number, _ in full}

    @cache
    def cells_of(column: int) -> list[Any]:
        return [row[column] for _, row in full[:_SAMPLE_ROWS] if row[column] != ""]

    found = []
    is_apart = False
    for number, row in lines:
        if number in is_record:
            continue
        is_closing = number > end
        is_apart = is_apart or (is_closing and number - 1 not in numbers and not has_empty_rows)
        column = next(index for index, cell in enumerate(row) if cell != "")
        if not is_label(row[column]):
            continue
        is_note = _is_note(row, column, cells_of(column), is_closing, is_apart or number in banners)
        if is_note:
            found.append(Aside(number, "a note"))
        elif is_note is None:
            found.append(Aside(number, "a note", f"starts with {row[column][:60]!r}, and may be a note or a record"))
    return found


def _is_note(row: list[Any], column: int, others: list[Any], is_closing: bool, is_apart: bool) -> bool | None:
    """None where it is in doubt. `others` holds what the records have in the same column."""
    text = row[column]
    words = len(text.split())
    if len(row) - row.count("") > 1:  # A note that has commas and no quotation marks, or a record with a star.
        return None if is_closing and text[0].isalpha() else False
    if _NOTE.match(text):
        return True if words > 2 or text[0].isalpha() else None
    if others and not any(map(is_label, others)):  # Words where records have numbers or dates.
        return True if words > 1 and is_closing else None
    is_longer = words > max([2, *(len(str(cell).split()) for cell in others)])
    is_sentence = text.endswith(".") and not any(str(cell).endswith(".") for cell in others)
    if is_closing and is_longer and (is_apart or (is_sentence and words > 4)):
        return True
    is_keyed = _KEYED.match(text) and not any(_KEYED.match(str(cell)) for cell in others)
    return None if is_apart or is_keyed or (is_longer and (is_closing or is_sentence)) else False
