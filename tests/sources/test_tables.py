from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
import xlwt

from benchmarks.documents import summing_plan, write_expenses
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.tools import load_tools
from planfold.tools.core.errors import ToolError, ToolWarning
from tests.helpers import ask, execute, request
from tests.sources.helpers import load, save

pytestmark = pytest.mark.filterwarnings("ignore::planfold.tools.core.errors.ToolWarning")
CLEAN = "id,day,amount\n007,2025-03-14,1234.5\n012,2025-04-02,-20\n"
ROWS = [
    {"id": "007", "day": date(2025, 3, 14), "amount": 1234.5},
    {"id": "012", "day": date(2025, 4, 2), "amount": -20},
]


def rows_of(path, **options):
    return load(path)["read_table"].invoke({"name": path.name, **options})


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffsep=;\r\nid;day;amount\r\n007;14.03.2025;1.234,50 €\r\n012;02.04.2025;-20 €\r\n",
        'Spend, by day\n\nid,day,amount\n\n007,3/14/2025,"$1,234.50"\n,,\n012,4/2/2025,($20)\n\nFrom the ledger',
        "Account\t12\nid\tday\tamount\n\t\tEUR\n007\t14 Mar 2025\t1 234,5\n012\tApril 2, 2025\t20-\n",
        CLEAN + "Total,,1214.5",
        CLEAN + ",,1214.5",
        CLEAN + "\x1a",
        f"```\n{CLEAN}```",
        CLEAN.replace("\n007", "\n---,---,------\n007"),
        CLEAN.replace("\n012", "\n\ufeffID,Day,Amount\n012"),
        CLEAN.replace("007", '="007"').replace("012", '"=""012"""'),
        CLEAN.replace("\n012", "\nSubtotal,,1234.5\nid,day,amount\n012"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert rows_of(save(tmp_path / "a.csv", text)) == ROWS


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.5%", "n/a"], [0.125, None]),
        (["1,234", "2,5"], [Decimal("1.234"), Decimal("2.5")]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["$5", "€6"], ["$5", "€6"]),
        (["0.10", "0.2", "3"], [Decimal("0.1"), Decimal("0.2"), 3]),
        (["1.1", "1.10", "2"], ["1.1", "1.10", "2"]),
        (["$1.1", "$1.10"], [Decimal("1.1"), Decimal("1.1")]),
        (["5", "5.0", "5.00"], [5, 5, 5]),
        (["01.10", "02.20"], ["01.10", "02.20"]),
        (["1E5", "2E3", "17"], ["1E5", "2E3", "17"]),
        (["192.168.100.101", "192.168.100.102"], ["192.168.100.101", "192.168.100.102"]),
        (["2 Marble 10", "3 Decks 12"], ["2 Marble 10", "3 Decks 12"]),
        (["2 Sept 2024", "3/14/25"], [date(2024, 9, 2), date(2025, 3, 14)]),
        (["y" * 140_000], ["y" * 140_000]),
        (["5", "pending"], [5, "pending"]),
        (["+4712345678", "22"], ["+4712345678", "22"]),
        (["12345678901234567890", "1"], [12345678901234567890, 1]),
        (["2025-01-02", "2025-01-02 14:30"], [datetime(2025, 1, 2), datetime(2025, 1, 2, 14, 30)]),
    ],
)
def test_a_column_gets_its_type(tmp_path, cells, values):
    path = save(tmp_path / "a.csv", "\n".join(["x;x", *(f"a;{cell}" for cell in cells)]))
    assert [row["x (2)"] for row in rows_of(path)] == values


@pytest.mark.parametrize(
    ("text", "words", "options", "last"),
    [
        ("a;b\nx;1,234", "'1,234' in row 2 may have a decimal point", {"decimal": "."}, 1234),
        ("a,b\nx,03/04/2025", "day or the month first", {"day_first": True}, date(2025, 4, 3)),
        ("a,b\nx,1\ny,2\nTotal,9", "Row 4 is labelled 'Total'", {"totals": "drop"}, 2),
        ("a,b\nx,1\ny,2\nTotal,9", "not the sum", {"totals": "keep"}, 9),
        ("a,b\nx,1\ny,2\nTotal Energies,3", "may be a record", {"totals": "keep"}, 3),
        ("a,b,c\nx,p,1\ny,q,2\nAccount Total,,9", "not the sum", {"totals": "drop"}, 2),
        ("a,b,c\nx,p,1\ny,q,2\nTotal,EUR,3", "may be a record", {"totals": "drop"}, 2),
        ("a,b\nTotal,3\nx,1\ny,5", "Row 2 is labelled", {"totals": "drop"}, 5),
        ("a,b\nx,1\ny,3\nAverage,2", "'Average'", {"totals": "drop"}, 3),
        ("a,b\nx,1\ny,3\nz,7\nJumla,11", "Row 5 adds up", {"totals": "drop"}, 7),
        ("a,b\nx,1\ny,2\n,3", "Row 4 adds up", {"totals": "keep"}, 3),
        ("a,b\nx,1\ny,2\n\nz,", "a note or a record", {"totals": "keep"}, None),
        ("a,b\nx,1\ny,2\nCall the plumber about it,", "a note or a record", {"totals": "drop"}, 2),
        ("a,b\nx,1\ny,2\nSource: Census, 2020", "a note or a record", {"totals": "drop"}, 2),
        ("amount\npending\n1\n2", "may be row 1 or row 2", {"header_row": 1}, 2),
        ("name\n\nAnn\nBo", "may be row 1 or row 3", {"header_row": 1}, "Bo"),
        ("# From the ledger\nname\nAnn", "may be row 1 or row 2", {"header_row": 2}, "Ann"),
        ("What,Cost\nitem,price\nx,1\ny,2", "may be row 1 or row 2", {"header_row": 2}, 2),
        ("a,b\nx,1\ny,2\nTotal due,4\nThanks,", "Row 4 is labelled", {"totals": "keep"}, None),
        ("a,b\nx,1\ny,2\nz,7\n,11", "Row 5 has no label", {"totals": "drop"}, 7),
        ("x,1\ny,2", "holds values", {"header_row": 0}, 2),
        ("a,b\nx,1\n\ncity,size\ny,2", "second table", {"header_row": 1}, 1),
    ],
)
def test_doubt_is_an_error_that_an_option_settles(tmp_path, text, words, options, last):
    with pytest.raises(ToolError, match=words):
        rows_of(path := save(tmp_path / "a.csv", text))
    assert [*rows_of(path, **options)[-1].values()][-1] == last


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a,b\nx,10\ny,20\nz,30", ["x", "y", "z"]),
        ("a,b\nx,1\nTotal Wine,7\ny,2", ["x", "Total Wine", "y"]),
        ("a,b,c\nx,UK,1\ny,NL,2\nTotal,FR,7", ["x", "y", "Total"]),
        ("a,b\nx,1\ny,2\nNew York,", ["x", "y", "New York"]),
        ("a,b\n\nx,1\n\ny,2\n\nz,", ["x", "y", "z"]),
        ("a,b\nx,n/a\ny,2\nz,5", ["x", "y", "z"]),
        ("a,b\nx,1\ny,9\n,4", ["x", "y", None]),
        ("a\nx\na\nTotal", ["x", "a", "Total"]),
    ],
)
def test_a_record_that_is_a_little_like_a_total_or_a_note_stays(tmp_path, text, names):
    assert [row["a"] for row in rows_of(save(tmp_path / "a.csv", text))] == names


def test_dropping_totals_spares_a_record_that_has_the_word(tmp_path):
    path = save(tmp_path / "a.csv", "a,b\nx,1\nTotal Wine,7\ny,2\nTotal,99")
    assert [row["b"] for row in rows_of(path, totals="drop")] == [1, 7, 2]


@pytest.mark.parametrize(
    ("ending", "remark"),
    [
        ("Total,3", "row 4 (a total)"),
        ("Note: estimated,", "row 4 (a note)"),
        ("* Counted in May,", "row 4 (a note)"),
        ("Some are counted in two states.", "row 4 (a note)"),
        ("Итого,3\nSource: a survey", "row 4 (a total), row 5 (a note)"),
    ],
)
def test_the_planner_and_the_user_are_told_of_rows_that_are_left_out(tmp_path, ending, remark):
    path = save(tmp_path / "a.csv", f"a,b\nx,1\ny,2\n{ending}")
    with pytest.warns(ToolWarning) as caught:
        assert rows_of(path) == [{"a": "x", "b": 1}, {"a": "y", "b": 2}]
    assert remark in str(caught[0].message)
    assert remark in load(path)["read_table"].description


def test_two_spellings_of_a_number_are_text_until_the_plan_says_otherwise(tmp_path):
    path = save(tmp_path / "a.csv", "a,b\nx,2.5\ny,2.50")
    assert 'pass decimal="."' in load(path)["read_table"].description
    assert [str(row["b"]) for row in rows_of(path, decimal=".")] == ["2.5", "2.50"]
    assert sum(row["b"] for row in rows_of(path, decimal=".")) == 5


@pytest.mark.parametrize(
    ("cell", "words", "day"),
    [("14/3/55", "1955 or 2055", date(2055, 3, 14)), ("20-11-12", "may be a code", date(2012, 11, 20))],
)
def test_a_doubtful_date_is_text_until_the_plan_says_otherwise(tmp_path, cell, words, day):
    path = save(tmp_path / "a.csv", f"a,b\nx,{cell}")
    assert words in load(path)["read_table"].description
    assert rows_of(path)[0]["b"] == cell
    assert rows_of(path, day_first=True)[0]["b"] == day


@pytest.mark.parametrize(("text", "words"), [("Spring,\na,b\nx,1", r"row 1 \(a title\)"), ("", "it is empty")])
def test_a_title_and_an_empty_file_are_named(tmp_path, text, words):
    with pytest.warns(ToolWarning, match=words):
        rows_of(save(tmp_path / "a.csv", text))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,b\nx,1\ny,2\nz,3,4", "Row 4 has more"),
        ('a,b\n"x,1', "quotation"),
        ("a,b\nx,1\nb,a\n2,y", "Row 3 repeats the header of row 1 in another order"),
    ],
)
def test_a_broken_row_is_named(tmp_path, text, words):
    with pytest.raises(ToolError, match=words):
        rows_of(save(tmp_path / "a.csv", text))


def test_a_workbook_with_merged_cells_formulas_and_a_hidden_sheet(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        sheet, hidden = book.add_worksheet("Sales"), book.add_worksheet("Old")
        sheet.merge_range("A1:D1", "Sales by region")
        sheet.write_row("A3", ["region", "day"])
        sheet.merge_range("C3:D3", "Q1")
        sheet.write_row("C4", ["units", "price"])
        sheet.merge_range("A5:A6", "North")
        sheet.write_row("B5", [date(2025, 4, 3), 2, 0.1 + 0.2])
        sheet.write("B6", date(2025, 4, 4))
        sheet.write_formula("C6", "=C5*2", value=4)
        sheet.write_formula("D6", "=1/0", value="#DIV/0!")
        sheet.write_row("A7", ["Total", None, 6])
        hidden.write_column("A1", ["n", 1])
        hidden.hide()
        book.add_worksheet("Read me").write("A1", "Prices are net.")
    assert rows_of(path) == [
        {"region": "North", "day": date(2025, 4, 3), "Q1 units": 2, "Q1 price": Decimal("0.3")},
        {"region": "North", "day": date(2025, 4, 4), "Q1 units": 4, "Q1 price": "#DIV/0!"},
    ]
    assert "hidden sheet 'Old'" in load(path)["read_table"].description
    with pytest.warns(ToolWarning, match="pass `sheet` for 'Old', 'Read me'"):
        rows_of(path)
    assert rows_of(path, sheet="old") == [{"n": 1}]
    assert load(path)["search_documents"].invoke("north").startswith('a.xlsx, sheet "Sales": ')


def test_a_formula_with_no_saved_value_is_neither_empty_nor_zero(tmp_path):
    rows = [["n", "twice"], [2, "=A2*2"]]
    book = openpyxl.Workbook()
    with xlsxwriter.Workbook(tmp_path / "zero.xlsx") as other:
        sheet = other.add_worksheet()
        for number, row in enumerate(rows):
            book.active.append(row)
            sheet.write_row(number, 0, row)
    book.save(tmp_path / "empty.xlsx")
    for name in "zero.xlsx", "empty.xlsx":
        with pytest.raises(ToolError, match="'twice', the formula in row 2 has no saved value"):
            rows_of(tmp_path / name)


def test_one_of_several_sheets_must_be_named(tmp_path):
    book = xlwt.Workbook()
    for amount, name in enumerate(["May", "June"]):
        (sheet := book.add_sheet(name)).write(0, 0, "amount")
        sheet.write(1, 0, amount)
    book.save(path := tmp_path / "a.xls")
    with pytest.raises(ToolError, match="'May', 'June'"):
        rows_of(path)
    assert rows_of(path, sheet="June") == [{"amount": 1}]


def test_a_plan_is_shown_the_columns_and_sums_every_row(tmp_path):
    total = write_expenses(path := tmp_path / "a.csv", 2000)
    model = ScriptedModel([summing_plan("a.csv")])
    assert create_agent(model, list(load(path).values())).invoke(request())["messages"][-1].text == str(total)
    assert "'day': date, 'kind': str, 'amount': Decimal" in model.prompts[0]


def test_a_plan_takes_an_amount_as_it_is_written(tmp_path):
    (tmp_path / "prices.csv").write_text("item,price\nmug,0.10\nurn,19.99\n")
    plan = "p = [r['price'] for r in read_table('prices.csv')]\nanswer(str([p[0] >= 0.1, sum(p) == 20.09, p[1] * 1.5]))"
    assert execute(plan, load_tools(str(tmp_path)))["answer"] == "[True, True, 29.985]"


@pytest.mark.filterwarnings("ignore:read_table")
def test_the_model_is_told_which_rows_were_left_out(tmp_path):
    (tmp_path / "sales.csv").write_text("item,sold\nmug,2\nurn,3\nTotal,5\n")
    prompts = ask(["rows = read_table('sales.csv')", "Five."], load_tools(str(tmp_path)))["prompts"]
    assert "leaves out row 4" in prompts[1].partition("Results:")[2]
