"""Reads the decisions in a rows file, and refuses a file that could approve something that its reader did not see."""

import os
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from langgraph.types import Command

from ..configs import UsageError
from .row_cells import NOTHING_WAITS, ShownRow, shown_rows
from .row_lines import Line, RowFinder, bare, read_lines

_START_AGAIN = "Or delete the file, and have it written again."
_QUOTES = str.maketrans({"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'"})


def read_rows(run: Mapping[str, Any], path: str | os.PathLike[str]) -> Command[Any]:
    """The input that resumes the paused `run` with the decisions in its rows file. Undecided rows go on waiting."""
    return Command(resume={"rows": row_decisions(run, path)})


def row_decisions(run: Mapping[str, Any], path: str | os.PathLike[str]) -> dict[str, bool]:
    rows = shown_rows(run)
    if not (file := read_lines(path)):
        raise UsageError(f"{path} is missing or empty. Write it first, with write_rows(run, path).")
    finder = RowFinder(rows)
    seen: dict[int, Line] = {}
    decisions: dict[str, bool] = {}
    for line in file.lines:
        where = f"{path}, line {line.number}"
        if line.id and line.id.run != run["id"]:
            raise UsageError(f"{path} is from another run. Resume that run with it, or name a new file for this one.")
        if not line.approve and (not line.id or line.id.digest == NOTHING_WAITS):
            continue  # A note or a total, or a row with nothing to decide.
        row = _row_of(line, finder, where)
        if (first := seen.setdefault(row.id.number, line)) is not line:
            raise UsageError(f"{where}: the key {row.key} is a duplicate of line {first.number}. Delete one of them.")
        if line.approve:
            decision = _decision(line, row, where)
            if row.waits_as is not None:
                _require_same_calls(line, row, where, is_unicode=file.is_unicode)
                decisions[row.waits_as] = decision
    listed = {line.id.number for line in file.lines if line.id}
    missing = [row for row in rows if row.waits_as is not None and row.id.number not in listed]
    if missing and any(line.approve for line in file.lines):
        more = f", and {len(missing) - 1:,} more" if len(missing) > 1 else ""
        raise UsageError(
            f"{path} is missing the line with the key {missing[0].key}{more}. "
            f"Keep every line, and leave `approve` empty to decide later. {_START_AGAIN}"
        )
    return decisions


def _row_of(line: Line, finder: RowFinder, where: str) -> ShownRow:
    if not (row := finder.by_id(line)):
        raise UsageError(f"{where}: its row_id is missing or has been changed. Put it back. {_START_AGAIN}")
    if not line.key:
        raise UsageError(f"{where}: its key is missing. By its row_id, that is {row.key}. Put it back.")
    if finder.by_key(line) not in (None, row):
        raise UsageError(
            f"{where}: it has the key {line.key}, but its row_id is that of {row.key}. "
            f"If only some columns were sorted, undo that. {_START_AGAIN}"
        )
    return row


def _decision(line: Line, row: ShownRow, where: str) -> bool:
    if line.decision is None:
        raise UsageError(f"{where}: `approve` has {line.approve[:40]!r}. Write yes or no, or leave it empty.")
    if row.waits_as is not None and line.id != row.id:
        raise UsageError(
            f"{where}: the file is stale, since the waiting calls of row {row.key} have changed. "
            "Use the file that was written last. Or delete this one, have it written again, and decide anew."
        )
    if row.waits_as is None and line.id != row.id and line.decision == row.was_rejected:
        was = "rejected" if row.was_rejected else "approved"
        raise UsageError(f"{where}: the file is stale, since row {row.key} has been {was} already. Empty that cell.")
    return line.decision


def _require_same_calls(line: Line, row: ShownRow, where: str, *, is_unicode: bool) -> None:
    found = _comparable(line.calls)
    shown = _comparable(row.calls)
    if not is_unicode or found.count("?") > shown.count("?"):  # A code page has lost letters.
        found = _ascii_part(found)
        shown = _ascii_part(shown)
    if line.decision and found != shown:
        raise UsageError(
            f"{where}: `calls` has been edited, but edits have no effect. A yes would make {row.calls[:300]}. "
            "Put that back, or write no."
        )


def _comparable(cell: str) -> str:
    return bare(unicodedata.normalize("NFKC", cell).translate(_QUOTES))


def _ascii_part(text: str) -> str:
    return re.sub(r"[^!->@-~]", "", text)
