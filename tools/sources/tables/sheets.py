"""A grid of cells, from delimited text or from a parsed workbook."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import islice
from typing import Any

from ....configs.collector import collector_paused
from ..formats.limits import MAX_CELLS, TOO_MANY_CELLS, Unreadable

_DELIMITERS = "\t;,|"  # The first wins a tie: commas are common inside the cells of the first two.
_SAMPLE_CHARS = 100_000
_MOMENTS: dict[str, Callable[[Any], Any]] = {
    **{kind.__name__: kind.fromisoformat for kind in (date, datetime, time)},
    "timedelta": lambda seconds: timedelta(seconds=seconds),
}


class TableError(Exception):
    """The table can be read in more than one way, or in none. The message names the place and the fix."""


@dataclass(frozen=True)
class Sheet:
    rows: list[list[Any]]  # An empty cell is "".
    name: str = ""
    is_hidden: bool = False
    merged: Sequence[Sequence[Sequence[int]]] = ()  # The first and the last cell of each range.
    delimiter: str = ""


@collector_paused()
def from_workbook(parsed: dict[str, Any], most_rows: int | None = None) -> list[Sheet]:
    """The sheets that hold anything."""
    sheets = [
        Sheet([list(map(_cell, row)) for row in s["rows"][:most_rows]], s["name"], s["is_hidden"], s["merged"] or ())
        for s in parsed["sheets"]
    ]
    return [sheet for sheet in sheets if any(cell != "" for row in sheet.rows for cell in row)]


def _cell(written: Any) -> Any:
    if type(written) is list:
        return _MOMENTS[written[0]](written[1])
    if type(written) is float:
        return Decimal(repr(written))
    return written.replace("\u00a0", " ").strip() if type(written) is str else written


@collector_paused()
def from_text(text: str, most_rows: int | None = None) -> Sheet:
    text = text.replace("\u00a0", " ")  # It looks like a space, but a filter would not match it.
    # Files that were joined keep their byte-order marks, and DOS programs end a file with Ctrl-Z.
    text = text.replace("\ufeff", "").removesuffix("\x1a")
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # The default refuses a cell of over 128 kB.
    if declared := re.match(r'(?i)"?sep=(.)"?[,;\t]*\n', text):
        delimiter, text = declared[1], text[declared.end() - 1 :]  # Its line stays, so that rows keep their numbers.
    else:
        delimiter = max(_DELIMITERS, key=lambda candidate: _evenness(text[:_SAMPLE_CHARS], candidate) or -1)
        delimiter = delimiter if delimiter in text[:_SAMPLE_CHARS] else ","
    cleaned = _unwrapped if '="' in text else str.strip
    rows, cells = [], 0
    try:
        for row in islice(_reader(text, delimiter, strict=True), most_rows):
            if (cells := cells + (len(row) or 1)) > MAX_CELLS:
                raise Unreadable(TOO_MANY_CELLS)
            rows.append(list(map(cleaned, row)))
    except csv.Error as error:
        raise TableError(f"Row {len(rows) + 1} is not valid CSV ({error}). Check its quotation marks.") from None
    return Sheet(rows, delimiter=delimiter)


def _unwrapped(cell: str) -> str:
    """Exports write `="007"` so that Excel keeps the zeros."""
    cell = cell.strip()
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2 else cell


def _reader(text: str, delimiter: str, strict: bool) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _evenness(sample: str, delimiter: str) -> int:
    """How many rows the delimiter divides into the same number of cells. `csv.Sniffer` is misled by titles."""
    widths = Counter(len(row) for row in islice(_reader(sample, delimiter, strict=False), 200) if len(row) > 1)
    return max(widths.values(), default=0)


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)
