"""A sheet's table as a list of dicts."""

from collections import Counter
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import repeat
from typing import Any

from ....configs.amounts import Amount
from ....configs.errors import did_you_mean
from ..formats.limits import UNCOMPUTED
from .columns import typed
from .layout import Aside, Layout, Line, find_table, is_label
from .notes import find_notes
from .sheets import Sheet, TableError
from .totals import find_totals

_NAMED_ROWS = 10
_TYPE_NAMES = {type(None): "None", Amount: "Decimal"}


@dataclass(frozen=True)
class Table:
    rows: list[dict[str, Any]]
    remarks: list[str]  # What was left out or read as text, each with its fix.


def choose(sheets: list[Sheet], wanted: str | int | None) -> Sheet:
    """With no name, only a sheet that has no visible rival: the first of twelve months is not the year."""
    if not sheets or not sheets[0].name:
        return sheets[0] if sheets else Sheet([])
    if wanted is None:
        found = [sheet for sheet in sheets if not sheet.is_hidden] or sheets
        found = [sheet for sheet in found if not _is_prose(sheet)] or found
    else:
        found = [sheet for sheet in sheets if sheet.name.strip().casefold() == str(wanted).strip().casefold()]
    if len(found) == 1:
        return found[0]
    names = ", ".join(repr(sheet.name) + " (hidden)" * sheet.is_hidden for sheet in sheets[:60])
    if wanted is None:
        raise TableError(f"It has {len(sheets)} sheets. Pass one as `sheet`: {names}.")
    hint = did_you_mean(str(wanted), [sheet.name for sheet in sheets])
    raise TableError(f"It has no sheet {str(wanted)[:80]!r} that holds anything. Its sheets are {names}.{hint}")


def _is_prose(sheet: Sheet) -> bool:
    """A title or a few sentences, as on a cover sheet. A list of names is a table."""
    rows = [cells for row in sheet.rows[:31] if (cells := [cell for cell in row if cell != ""])]
    if len(sheet.rows) > 30 or not all(len(cells) == 1 and is_label(cells[0]) for cells in rows):
        return False
    return len(rows) == 1 or any(text.endswith(".") and len(text.split()) > 2 for [text] in rows)


def read_rows(
    sheet: Sheet,
    header_row: int | None = None,
    decimal: str | None = None,
    day_first: bool | None = None,
    totals: str | None = None,
) -> Table:
    layout = find_table(sheet, header_row)
    asides = _asides(sheet, layout, totals)
    lines = _without(layout.lines, asides)
    remarks = _left_out(asides)
    if not lines:
        return Table([], remarks if layout.names else [*remarks, "it is empty, with not even a header"])
    numbers = [number for number, _ in lines]
    columns = dict(zip(layout.names, zip(*(row for _, row in lines), strict=True), strict=True))
    for name, cells in columns.items():
        if UNCOMPUTED in cells:
            raise TableError(
                f"In column {name!r}, the formula in row {numbers[cells.index(UNCOMPUTED)]} has no saved value. "
                "Open the file in a spreadsheet program, recalculate it and save it."
            )
    values, on_types = typed(dict(columns), numbers, sheet.delimiter, decimal, day_first)
    values = [[Amount(cell) if type(cell) is Decimal else cell for cell in column] for column in values]
    rows = list(map(dict, map(zip, repeat(layout.names), zip(*values, strict=True))))
    return Table(rows, remarks + on_types)


def _asides(sheet: Sheet, layout: Layout, totals: str | None) -> list[Aside]:
    """The rows to leave out. `totals` settles those in doubt."""
    banners = {top + 1 for (top, left), (_, right) in sheet.merged if right > left}
    asides = layout.asides + find_notes(_without(layout.lines, layout.asides), banners)
    if totals == "keep":
        return [aside for aside in asides if not aside.doubt]
    asides += find_totals(_without(layout.lines, asides))
    asides.sort(key=lambda aside: aside.number)
    doubts = [f"Row {aside.number} {aside.doubt}." for aside in asides if aside.doubt]
    if doubts and totals is None:
        rest = f" {len(doubts) - _NAMED_ROWS:,} more rows are in doubt." if len(doubts) > _NAMED_ROWS else ""
        raise TableError(
            f'{" ".join(doubts[:_NAMED_ROWS])}{rest} Pass totals="drop" to leave out such rows, '
            'or totals="keep" to get them and every total as records.'
        )
    return asides


def _without(lines: list[Line], asides: list[Aside]) -> list[Line]:
    if not asides:
        return lines
    numbers = {aside.number for aside in asides}
    return [line for line in lines if line[0] not in numbers]


def _left_out(asides: list[Aside]) -> list[str]:
    if not asides:
        return []
    named = ", ".join(f"row {aside.number} ({aside.kind})" for aside in asides[:_NAMED_ROWS])
    rest = f" and {len(asides) - _NAMED_ROWS:,} more" if len(asides) > _NAMED_ROWS else ""
    fix = ', and totals="keep" gives totals' if any(aside.kind == "a total" for aside in asides) else ""
    return [f"leaves out {named}{rest}; read_document shows every row{fix}"]


def outline(sheet: Sheet) -> str:
    """`{'day': date, 'amount': Decimal|None}`, so that a plan can be written before the table is read."""
    try:
        table = read_rows(replace(sheet, rows=[list(row) for row in sheet.rows]))
    except TableError:  # The call will ask. Any answer shows the columns.
        try:
            table = Table(read_rows(sheet, decimal=".", day_first=True, totals="drop").rows, [])
        except TableError:
            return ""
    fields = []
    for name in table.rows[0] if table.rows else ():
        kinds = Counter(_TYPE_NAMES.get(type(row[name])) or type(row[name]).__name__ for row in table.rows)
        shown = [kind for kind, _ in kinds.most_common() if kind != "int" or "Decimal" not in kinds]
        fields.append(f"{name!r}: {'|'.join(shown)}")
    remarks = "".join(f" ({remark})" for remark in table.remarks)
    return f"{{{', '.join(fields)}}}{remarks}" if fields else ""
