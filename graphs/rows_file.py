"""Writes a run's rows as a CSV file, in which a person can approve them."""

import csv
import os
import secrets
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..configs import UsageError
from .row_cells import ShownRow, defused, shown_rows
from .row_lines import COLUMNS, Line, RowFinder, RowLines, read_lines


def write_rows(run: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Write one line for each row of `run`, a run record. The user's own columns stay, and so do unread decisions."""
    rows = shown_rows(run)
    old = read_lines(path) or RowLines()
    require_no_foreign_decisions(old, run["id"], path)
    finder = RowFinder(rows)
    lines_of: dict[int, list[Line]] = {row.id.number: [] for row in rows}
    for line in old.lines:
        row = finder.by_key(line) or finder.by_id(line)
        if row:
            lines_of[row.id.number].append(line)
        is_placed = row and row is finder.by_id(line) and len(lines_of[row.id.number]) == 1
        if line.is_unread and not is_placed:
            raise UsageError(
                f"{path}, line {line.number} has a decision, but is a duplicate or does not fit its row_id. "
                "The file is left as it is. Mend that line, or name another file."
            )
    header = [*COLUMNS[:-1], *old.extra_columns, COLUMNS[-1]]
    cells = (_cells(row, lines_of[row.id.number], len(old.extra_columns)) for row in rows)
    try:
        _replace(Path(path).resolve(), [header, *cells], old.delimiter)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}. Close it if it is open, or name another.") from None


def require_no_foreign_decisions(file: RowLines, run_id: str | None, path: str | os.PathLike[str]) -> None:
    for line in file.lines:
        if line.is_unread and line.id and line.id.run != run_id:
            raise UsageError(
                f"{path} is from another run, and has decisions that were not read, as in line {line.number}. "
                "Resume that run with it, or delete it, or name another file."
            )


def _cells(row: ShownRow, lines: list[Line], extra_count: int) -> list[str]:
    approve = next((line.approve for line in lines if _still_counts(line, row)), "")
    extras = lines[0].extras if lines else [""] * extra_count
    return [row.key, row.status, approve, row.calls, row.result, row.error, *extras, str(row.id)]


def _still_counts(line: Line, row: ShownRow) -> bool:
    """A yes is for the very calls that were shown. A no stands for as long as the row could be made."""
    if line.decision is False:
        return row.may_yet_be_made
    return line.is_unread and line.id == row.id


def _replace(path: Path, table: Iterable[list[str]], delimiter: str) -> None:
    draft = path.with_name(f".{secrets.token_hex(4)}.rows")
    try:
        # Without the byte-order mark, Excel does not take it for UTF-8.
        with draft.open("x", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            if path.exists():
                shutil.copymode(path, draft)
            writer = csv.writer(file, delimiter=delimiter)
            writer.writerows([defused(cell, delimiter) for cell in cells] for cells in table)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
