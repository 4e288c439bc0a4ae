"""The cells of a workbook's sheets. Dates, times and durations are written as `[kind, value]`."""

import io
import zipfile
from datetime import date, time, timedelta
from typing import Any

import python_calamine as calamine

from . import cell_formats, ods, xls, xlsb, xlsx
from .limits import DAMAGED, LOCKED, MAX_CELLS, TOO_MANY_CELLS, Unreadable, checked_archive, is_old_office


def parse(data: bytes) -> dict[str, Any]:
    archive = None if is_old_office(data) else checked_archive(data)
    try:
        book = calamine.load_workbook(io.BytesIO(data))
    except calamine.PasswordError:
        raise Unreadable(LOCKED) from None
    details = _details(data, archive)
    is_ods = archive is not None and "content.xml" in archive.namelist()  # Calamine cannot read its merged cells.
    sheets = []
    cells = 0
    for about in book.sheets_metadata:
        if about.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        try:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
        except calamine.CalamineError as error:
            raise Unreadable(TOO_MANY_CELLS if "limit exceeded" in str(error) else DAMAGED) from None
        if sheet.end and (cells := cells + (sheet.end[0] + 1) * (sheet.end[1] + 1)) > MAX_CELLS:
            raise Unreadable(TOO_MANY_CELLS)
        rows = [list(map(_written, row)) for row in sheet.to_python(skip_empty_area=False)]
        own = details.get(about.name, cell_formats.Details())
        cell_formats.apply(own, rows)
        is_hidden = about.visible != calamine.SheetVisibleEnum.Visible
        merged = own.merged if is_ods else sheet.merged_cell_ranges
        sheets.append({"name": about.name, "is_hidden": is_hidden, "rows": rows, "merged": merged})
    return {"sheets": sheets}


def _written(cell: Any) -> Any:
    if isinstance(cell, float):  # Excel keeps 15 digits; the rest is the noise of its arithmetic.
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else float(f"{cell:.15g}")
    if isinstance(cell, date | time):
        return [type(cell).__name__, cell.isoformat()]
    return ["timedelta", cell.total_seconds()] if isinstance(cell, timedelta) else cell


def _details(data: bytes, archive: zipfile.ZipFile | None) -> dict[str, cell_formats.Details]:
    if archive is None:
        return xls.details(data)
    if "xl/workbook.xml" in archive.namelist():
        return xlsx.details(archive)
    if "xl/workbook.bin" in archive.namelist():
        return xlsb.details(archive)
    return ods.details(archive) if "content.xml" in archive.namelist() else {}
