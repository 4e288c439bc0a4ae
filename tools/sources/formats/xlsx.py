"""The details of an .xlsx file's sheets: formats, errors, and formulas with no saved value."""

import io
import posixpath
import re
import zipfile

from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]

from .cell_formats import Details, matters
from .limits import UNCOMPUTED

_FORMULA_ERROR_OR_LONG_ID = re.compile(rb"""[<:]f[ >/]|t=["']e["']|v>[0-9]{16}""")
_LONG_ID = re.compile("[0-9]{16,}")


def sheet_paths(archive: zipfile.ZipFile, book: str) -> dict[str, str]:
    links = etree.fromstring(archive.read(f"xl/_rels/{book}.rels"))
    return {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}


def details(archive: zipfile.ZipFile) -> dict[str, Details]:
    book = etree.fromstring(archive.read("xl/workbook.xml"))
    paths = sheet_paths(archive, "workbook.xml")
    formats = _formats(archive)
    sheets: dict[str, Details] = {}
    zeros = []
    is_computed = False
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        found = sheets[sheet.get("name")] = Details()
        path = paths.get(next((value for key, value in sheet.items() if key.endswith("}id")), ""), "")
        markup = archive.read(path) if path in archive.namelist() else b""
        if not markup or not (formats or _FORMULA_ERROR_OR_LONG_ID.search(markup)):
            continue
        row = -1
        for _, cells in etree.iterparse(io.BytesIO(markup), tag="{*}row"):
            row = int(cells.get("r", row + 2)) - 1
            column = -1
            for cell in cells:
                column = _column(cell.get("r")) if cell.get("r") else column + 1
                value = cell.findtext("{*}v")
                if value and cell.get("s") in formats:
                    found.formats[row, column] = formats[cell.get("s")]
                if cell.get("t") == "e":
                    found.texts[row, column] = value or "#N/A"
                elif len(cell) and cell[0].tag.endswith("}f"):
                    if not value and cell.get("t") not in ("str", "inlineStr"):
                        found.texts[row, column] = UNCOMPUTED
                    elif value == "0":
                        zeros.append((found, (row, column)))
                    else:
                        is_computed = True
                elif value and _LONG_ID.fullmatch(value):  # A float would change its last digits.
                    found.texts[row, column] = value
            cells.clear()
    # Some libraries save 0 for every formula, and ask Excel to compute them all on opening.
    if not is_computed and book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None:
        for found, place in zeros:
            found.texts[place] = UNCOMPUTED
    return sheets


def _formats(archive: zipfile.ZipFile) -> dict[str, str]:
    """The number formats that matter, by the index of a cell's style."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = etree.fromstring(archive.read("xl/styles.xml"))
    codes = {one.get("numFmtId"): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/{*}numFmt")}
    used = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(index): code for index, code in enumerate(used) if matters(code)}


def _column(reference: str) -> int:
    number = 0
    for letter in reference.rstrip("0123456789"):
        number = number * 26 + ord(letter) - 64
    return number - 1
