"""The details of an .ods file's sheets: codes as they are shown, currencies, errors and merged cells."""

import re
import zipfile
from itertools import product
from typing import Any

from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

from .cell_formats import Details
from .limits import MAX_CELLS, TOO_MANY_CELLS, UNCOMPUTED, Unreadable

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_PADDED = re.compile(r"(?:[A-Za-z]+-?)?0[0-9][0-9 -]*")
_ERROR = re.compile(r"#[A-Z/0]+[!?]?|Err:[0-9]+")


def details(archive: zipfile.ZipFile) -> dict[str, Details]:
    content = etree.fromstring(archive.read("content.xml"))
    return {table.get(f"{_TABLE}name"): _sheet(table) for table in content.iter(f"{_TABLE}table")}


def _sheet(table: Any) -> Details:
    found = Details()
    row = 0
    for cells in table.iter(f"{_TABLE}table-row"):
        rows = range(row, row + _count(cells, "rows-repeated"))
        column = 0
        for cell in cells.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
            columns = range(column, column + _count(cell, "columns-repeated"))
            text = _text(cell)
            currency = cell.get(f"{_OFFICE}currency")
            if (text or currency) and rows.stop * columns.stop > MAX_CELLS:
                raise Unreadable(TOO_MANY_CELLS)
            if text:
                found.texts.update(dict.fromkeys(product(rows, columns), text))
            elif currency:
                found.formats.update(dict.fromkeys(product(rows, columns), f"[${currency} ]"))
            last = row + _count(cell, "rows-spanned") - 1, column + _count(cell, "columns-spanned") - 1
            if last != (row, column):
                found.merged.append(((row, column), last))
            column = columns.stop
        row = rows.stop
    return found


def _count(element: Any, name: str) -> int:
    return int(element.get(f"{_TABLE}number-{name}", 1))


def _text(cell: Any) -> str:
    """What to give in place of the cell's value, if anything. The file holds each cell as it is shown, too."""
    shown = "".join(text for paragraph in cell.iterfind("{*}p") for text in paragraph.itertext())
    kind = cell.get(f"{_OFFICE}value-type")
    has_formula = cell.get(f"{_TABLE}formula") is not None
    if cell.get(f"{_CALC}value-type") == "error" or (has_formula and _ERROR.fullmatch(shown)):
        return shown or "#ERROR"
    if has_formula and kind is None and cell.find("{*}p") is None:
        return UNCOMPUTED
    return shown if kind == "float" and _PADDED.fullmatch(shown) else ""
