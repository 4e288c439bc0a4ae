"""Each kind of workbook gives what its sheet shows."""

import hashlib
import json
import struct
import zipfile
from decimal import Decimal

import openpyxl
import pytest
import xlwt

from planfold.configs.paths import cache_dir
from planfold.tools.core.errors import ToolError
from tests.sources.helpers import load, save

ROWS = [{"region": "North", "zip": "06791", "rate": "#DIV/0!"}, {"region": "North", "zip": "90210", "rate": 2}]


def rows_of(path, **options):
    return load(path)["read_table"].invoke({"name": path.name, **options})


def write_xlsx(path):
    book = openpyxl.Workbook()
    for row in ["region", "zip", "rate"], ["North", 6791, "#DIV/0!"], [None, 90210, 2]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active["B2"].number_format = book.active["B3"].number_format = "00000"
    book.save(path)


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for column, name in enumerate(ROWS[0]):
        sheet.write(0, column, name)
    sheet.write_merge(1, 2, 0, 0, "North")
    for row, code in (1, 6791), (2, 90210):
        sheet.write(row, 1, code, xlwt.easyxf(num_format_str="00000"))
    sheet.row(1).set_cell_error(2, 7)
    sheet.write(2, 2, 2)
    book.save(path)


def write_ods(path):
    def cell(shown, attributes='office:value-type="string"'):
        return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"

    def number(shown):
        return cell(shown, f'office:value-type="float" office:value="{int(shown)}"')

    error = cell("#DIV/0!", 'table:formula="of:=1/0" office:value-type="string" office:string-value=""')
    rows = [
        "".join(map(cell, ROWS[0])),
        cell("North", 'office:value-type="string" table:number-rows-spanned="2"') + number("06791") + error,
        "<table:covered-table-cell/>" + number("90210") + number("2"),
    ]
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    table = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">{table}'
            "</table:table></office:spreadsheet></office:body></office:document-content>",
        )


def write_xlsb(path):
    def record(kind, body=b""):
        return bytes([kind] if kind < 128 else [kind % 128 + 128, kind // 128]) + bytes([len(body)]) + body

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(kind, column, value, style=0):
        return record(kind, struct.pack("<II", column, style) + value)

    def row(number, *cells):
        return record(0, struct.pack("<I", number) + bytes(21)) + b"".join(cells)

    def number(column, value, style=0):
        return cell(5, column, struct.pack("<d", value), style)

    sheet = [
        record(129) + record(148, struct.pack("<4I", 0, 2, 0, 2)) + record(145),
        row(0, *(cell(6, column, text(name)) for column, name in enumerate(ROWS[0]))),
        row(1, cell(6, 0, text("North")), number(1, 6791, style=1), cell(3, 2, b"\x07")),
        row(2, number(1, 90210, style=1), number(2, 2)),
        record(146) + record(177, struct.pack("<I", 1)) + record(176, struct.pack("<4I", 1, 2, 0, 0)),
        record(178) + record(130),
    ]
    styles = [
        record(615, struct.pack("<I", 1)) + record(44, struct.pack("<H", 164) + text("00000")) + record(616),
        record(617, struct.pack("<I", 2)),
        *(record(47, struct.pack("<HH", 0, code) + bytes(12)) for code in (0, 164)),
        record(618),
    ]
    book = record(131) + record(143) + record(156, bytes(8) + text("r1") + text("S")) + record(144) + record(132)
    link = '<Relationship Id="r1" Target="worksheets/sheet1.bin" Type="{}/worksheet"/>'
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    root = f'<Relationship Id="r1" Target="xl/workbook.bin" Type="{kinds}/officeDocument"/>'
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        archive.writestr("xl/workbook.bin", book)
        archive.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{link.format(kinds)}</Relationships>")
        archive.writestr("xl/styles.bin", b"".join(styles))
        archive.writestr("xl/worksheets/sheet1.bin", b"".join(sheet))


@pytest.mark.parametrize("write", [write_xlsx, write_xls, write_ods, write_xlsb])
def test_padded_codes_errors_and_merged_labels(tmp_path, write):
    path = tmp_path / f"a.{write.__name__.removeprefix('write_')}"
    write(path)
    assert rows_of(path) == ROWS


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([(67911234, "00000\\-0000"), (123456789, "00000\\-0000")], ["06791-1234", "12345-6789"]),
        ([(7, '"INV-"000'), (1234, '"INV-"000')], ["INV-007", "INV-1234"]),
        ([(7, "0.00"), (1200, "#,##0"), (0.1, "0%")], [7, 1200, Decimal("0.1")]),
        ([(5, '"$"#,##0.00'), (6.5, '"$"#,##0.00')], [5, Decimal("6.5")]),
        ([(5, '"$"#,##0.00'), (6, "#,##0.00 [$€-407]")], ["$5", "€6"]),
        ([(9007199254740992, "0"), (1, "0")], [9007199254740992, 1]),
    ],
)
def test_a_format_changes_a_value_only_where_the_number_would_mislead(tmp_path, cells, values):
    book = openpyxl.Workbook()
    book.active.append(["name", "x"])
    for row, (value, number_format) in enumerate(cells, 2):
        book.active.append(["a", value])
        book.active.cell(row, 2).number_format = number_format
    book.save(tmp_path / "a.xlsx")
    assert [row["x"] for row in rows_of(tmp_path / "a.xlsx")] == values


def test_a_merged_key_is_repeated_and_a_merged_amount_is_not(tmp_path):
    book = openpyxl.Workbook()
    for row in ["order", "item", "postage"], [1001, "mug", 5], [None, "pot", None]:
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("C2:C3")
    book.save(tmp_path / "a.xlsx")
    assert [(row["order"], row["postage"]) for row in rows_of(tmp_path / "a.xlsx")] == [(1001, 5), (1001, None)]


def test_a_list_of_names_is_not_passed_over_as_a_cover_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["a", "b"])
    guests = book.create_sheet("Guests")
    for name in "name", "Ann", "Bo":
        guests.append([name])
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(ToolError, match="'Sheet', 'Guests'"):
        rows_of(tmp_path / "a.xlsx")


def test_what_the_first_release_cached_is_not_served(tmp_path):
    path = tmp_path / "a.xlsx"
    write_xlsx(path)
    stale = {"sheets": [{"name": "Sheet", "is_hidden": False, "rows": [["zip"], [6791]], "merged": []}]}
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    save(cache_dir() / "documents" / f"v1-workbook-{digest}.json", json.dumps(stale))
    assert rows_of(path) == ROWS
