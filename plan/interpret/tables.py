"""The `csv` module of plans, with as much of `io.StringIO` as it needs. Looking ahead can undo all that they do."""

import csv
import io
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ..errors import RefusedError
from ..values import Holder
from .limits import Meter
from .scopes import Stream


class TextBuffer(Holder):
    """`io.StringIO()`. Its contents are the pieces that have been written."""

    name = "StringIO"

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"string argument expected, got '{type(text).__name__}'")
        self.contents.append(str(text))
        return len(text)

    def getvalue(self) -> str:
        return "".join(self.contents)


class RowWriter(Holder):
    """`csv.writer` or `csv.DictWriter`. It shares its contents with its buffer."""

    name = "writer"

    def __init__(self, buffer: TextBuffer, make: Callable[[TextBuffer], Any]) -> None:
        if not isinstance(buffer, TextBuffer):
            raise RefusedError("A plan writes CSV into an empty io.StringIO(), and then takes its getvalue().")
        super().__init__(buffer.contents)
        self._writer = make(buffer)

    def writeheader(self) -> Any:
        return self._writer.writeheader()

    def writerow(self, row: Any) -> Any:
        return self._writer.writerow(row)

    def writerows(self, rows: Iterable[Any]) -> None:
        self._writer.writerows(rows)


@dataclass(eq=False, repr=False)
class Rows(Stream):
    """`csv.DictReader`."""

    fieldnames: Any = None


def string_io(meter: Meter, initial_value: str | None = None, newline: str | None = "\n") -> TextBuffer | Stream:
    """With a text, it is only for reading by lines. Without one, it is only for writing."""
    if initial_value is not None:
        return Stream(meter.collect(io.StringIO(initial_value, newline)).__getitem__)
    if newline not in ("", "\n"):
        raise RefusedError("A plan's io.StringIO() does not translate line ends. Leave out `newline`.")
    return TextBuffer([])


def dict_reader(meter: Meter, lines: Iterable[str], *args: Any, **named: Any) -> Rows:
    reader = csv.DictReader(lines, *args, **named)
    rows = []
    for row in reader:
        meter.spend(1 + len(row) / 10)
        rows.append(row)
    return Rows(rows.__getitem__, fieldnames=reader.fieldnames)


def writer(buffer: TextBuffer, *args: Any, **named: Any) -> RowWriter:
    return RowWriter(buffer, lambda target: csv.writer(target, *args, **named))


def dict_writer(buffer: TextBuffer, *args: Any, **named: Any) -> RowWriter:
    return RowWriter(buffer, lambda target: csv.DictWriter(target, *args, **named))
