"""The details of an .xls file's sheets: formats and errors."""

import io

import xlrd

from .cell_formats import Details, matters


def details(data: bytes) -> dict[str, Details]:
    book = xlrd.open_workbook(
        file_contents=data,
        formatting_info=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,  # Calamine has read it already, and many exporters bend the container's rules.
        logfile=io.StringIO(),
    )
    formats = [book.format_map[style.format_key].format_str or "" for style in book.xf_list]
    sheets = {}
    for sheet in book.sheets():
        found = sheets[sheet.name] = Details()
        for row in range(sheet.nrows):
            for column, cell in enumerate(sheet.row(row)):
                if cell.ctype == xlrd.XL_CELL_ERROR:
                    found.texts[row, column] = xlrd.error_text_from_code.get(int(cell.value), "#ERROR")
                elif cell.ctype == xlrd.XL_CELL_NUMBER and matters(formats[cell.xf_index or 0]):
                    found.formats[row, column] = formats[cell.xf_index or 0]
    return sheets
