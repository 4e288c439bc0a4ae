"""Reads a rows file into lines, whatever a spreadsheet has done to its form."""

import json
import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from bs4.dammit import UnicodeDammit

from ..configs import UsageError
from ..tools.sources.formats.limits import Unreadable
from ..tools.sources.tables.sheets import TableError, from_text
from .row_cells import NOTHING_WAITS, RowId, ShownRow

COLUMNS = ("key", "status", "approve", "calls", "result", "error", "row_id")
_NEEDED = ("key", "approve", "calls", "row_id")
_WORDS = dict.fromkeys(["yes", "y", "x", "true", "1"], True) | dict.fromkeys(["no", "n", "false", "0"], False)
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_LINES_ABOVE_A_HEADER = 30


@dataclass(frozen=True)
class Line:
    number: int
    """As a spreadsheet counts them."""
    id: RowId | None
    key: str
    approve: str
    calls: str
    extras: list[str]

    @property
    def decision(self) -> bool | None:
        return _WORDS.get(self.approve.lower())

    @property
    def is_unread(self) -> bool:
        """Once a decision is read, its cell is emptied. A yes where nothing waits decides nothing."""
        is_idle = self.decision and self.id and self.id.digest == NOTHING_WAITS
        return bool(self.approve) and not is_idle


@dataclass(frozen=True)
class RowLines:
    lines: list[Line] = field(default_factory=list)
    extra_columns: list[str] = field(default_factory=list)
    """The user's own."""
    delimiter: str = ","
    is_unicode: bool = True


def read_lines(path: str | os.PathLike[str]) -> RowLines | None:
    """None if there is no such file, or an empty one."""
    if not (data := _bytes(Path(path))):
        return None
    decoded = UnicodeDammit(data, [json.detect_encoding(data), "windows-1252"])
    text = re.sub(r"\r\n?", "\n", decoded.unicode_markup or "")
    if not text.strip():
        return None
    parts = text.split("\n", _LINES_ABOVE_A_HEADER)
    top = max(range(len(parts[:_LINES_ABOVE_A_HEADER])), key=lambda place: _likeness_to_a_header(parts[place]))
    try:
        delimiter = from_text(parts[top]).delimiter  # The calls' own commas would mislead a guess from all lines.
        grid = from_text(f"sep={delimiter}\n" + "\n" * top + "\n".join(parts[top:])).rows[1:]
    except (TableError, Unreadable) as error:
        raise UsageError(f"{path} cannot be read as a rows file. {_without_the_added_line(error)}") from None
    header = grid[top] if grid[top:] else []
    places = _places(header, path)
    width = max(map(len, grid))
    grid = [cells + [""] * (width - len(cells)) for cells in grid[top:]]
    extra = [place for place in range(width) if place not in places.values() and any(row[place] for row in grid)]
    lines = [
        Line(
            number=number,
            id=RowId.parse(cells[places["row_id"]]),
            key=cells[places["key"]],
            approve=cells[places["approve"]],
            calls=cells[places["calls"]],
            extras=[cells[place] for place in extra],
        )
        for number, cells in enumerate(grid, top + 1)
        if any(cells) and cells != grid[0]
    ]
    is_unicode = (decoded.original_encoding or "").startswith("utf")
    return RowLines(lines, [grid[0][place] for place in extra], delimiter, is_unicode)


def _bytes(path: Path) -> bytes:
    if path.suffix.lower() in _WORKBOOKS:
        raise UsageError(f"{path} names a workbook, but a rows file is CSV. Use {path.stem}.csv, and save it as CSV.")
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a regular file. Name a file for the rows, such as rows.csv.")
        return path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None


def _likeness_to_a_header(line: str) -> int:
    return len(set(re.findall(r"\w+", line.lower())).intersection(COLUMNS))


def _without_the_added_line(error: Exception) -> str:
    return re.sub(r"^Row (\d+)", lambda found: f"Line {int(found[1]) - 1}", str(error))


def _places(header: list[str], path: str | os.PathLike[str]) -> dict[str, int]:
    names = [name.lower().replace(" ", "_") for name in header]
    if missing := [name for name in _NEEDED if name not in names]:
        raise UsageError(
            f"{path} is not a rows file: it has no column {', '.join(map(repr, missing))}. It is left as it is. "
            "Put back what was removed, or name a new file, which Planfold then writes."
        )
    if twice := [name for name in COLUMNS if names.count(name) > 1]:
        raise UsageError(f"{path} has more than one column '{twice[0]}'. Rename the one that you added.")
    return {name: names.index(name) for name in COLUMNS if name in names}


class RowFinder:
    """A line belongs to the row that its id names. Its key only serves as a check, since spreadsheets change keys."""

    def __init__(self, rows: list[ShownRow]) -> None:
        self._rows = rows
        self._by_key = {bare(row.key): row for row in rows}

    def by_id(self, line: Line) -> ShownRow | None:
        row = self._rows[line.id.number - 1] if line.id and 0 < line.id.number <= len(self._rows) else None
        return row if row and line.id and row.id.run == line.id.run else None

    def by_key(self, line: Line) -> ShownRow | None:
        """Where 007 has become 7, it is still its own row's key, even if another row has the key 7."""
        own = self.by_id(line)
        if own and (bare(own.key) == bare(line.key) or _is_same_number(own.key, line.key)):
            return own
        return self._by_key.get(bare(line.key))


def bare(cell: str) -> str:
    """Without the apostrophes that defuse it, which a spreadsheet may keep or drop, and with plain spaces."""
    return " ".join(cell.replace("'", "").replace("\ufeff", "").split())


def _is_same_number(written: str, found: str) -> bool:
    try:  # Spreadsheets keep 15 digits.
        return math.isclose(float(bare(written)), float(bare(found).replace(",", ".")), rel_tol=1e-14)
    except ValueError:
        return False
