import io
import zipfile

import docx
import openpyxl
import pptx
import pytest
from docx.oxml.parser import parse_xml
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from benchmarks.documents import make_pdf
from planfold.configs import UsageError
from planfold.tools.core.errors import ToolError
from planfold.tools.sources.formats import cache, limits
from tests.sources.helpers import load, save

pytestmark = pytest.mark.filterwarnings("ignore::planfold.tools.core.errors.ToolWarning")
LOCK = b"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O (%s) /U (%s) >> /Root" % (b"o" * 32, b"u" * 32)


def bomb():
    """Only its directory need say how large it is."""
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "x")
        archive.infolist()[0].file_size = 10**9
    return data.getvalue()


def test_a_pdf_names_its_pages_and_those_that_are_scanned(tmp_path):
    form = "/Annots [<< /Subtype /Widget /Rect [0 0 9 9] /T (Tenant) /V (Ann) >>]"
    (tmp_path / "lease.pdf").write_bytes(make_pdf(["Rent is 900.", "Notice is 90 days.", None, None]))
    (tmp_path / "form.pdf").write_bytes(make_pdf(["Sign here."], form))
    tools = load(tmp_path)
    found, note = tools["search_documents"].invoke("notice").split("\n\n")
    assert found == "lease.pdf, page 2: Notice is 90 days." and "lease.pdf (page 3-4" in note
    assert tools["read_document"].invoke({"name": "lease", "page": 2}) == "lease\n\nNotice is 90 days.\n\n[Page 2 of 4]"
    assert tools["read_document"].invoke("form").endswith("Sign here.\nTenant: Ann")


def test_word_tables_text_boxes_tracked_changes_and_footers(tmp_path):
    document = docx.Document()
    document.add_heading("Term")
    box = "<txbxContent><p><r><t>Boxed</t></r></p></txbxContent>"
    document.element.body.insert(
        1,
        parse_xml(
            '<p xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:mc="urn:mc">'
            "<del><r><delText>30</delText></r></del><ins><r><t>90</t></r></ins><r><t> days</t>"
            f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></r></p>"
        ),
    )
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ["Rent", "900"], strict=True):
        cell.text = text
    document.sections[0].footer.paragraphs[0].text = "Draft"
    document.save(path := tmp_path / "a.docx")
    tools = load(path)
    assert (
        tools["read_document"].invoke("a") == "a\n\n# Term\n\n90 days\n\nBoxed\n\n| Rent | 900 |\n\n[Footer]\n\nDraft"
    )
    assert tools["search_documents"].invoke("rent").startswith('a.docx, under "Term": ')


def test_slides_with_groups_tables_charts_and_notes(tmp_path):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    table = slide.shapes.add_table(1, 2, 0, 0, 9, 9).table
    table.cell(0, 0).text, table.cell(0, 1).text = "Rent", "900"
    data = CategoryChartData()
    data.categories = ["May"]
    data.add_series("Sales", [7])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    slide.notes_slide.notes_text_frame.text = "Smile"
    deck.save(path := tmp_path / "a.pptx")
    expected = "a.pptx, slide 1: Grouped\n| Rent | 900 |\nChart of Sales: May 7\nSpeaker notes: Smile"
    assert load(path)["search_documents"].invoke("smile") == expected


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("a.pdf", make_pdf([None]), "scanned"),
        ("a.pdf", make_pdf(["Secret"]).replace(b"/Root", LOCK), "password"),
        ("a.pdf", b"%PDF-1.4", "damaged"),
        ("a.pptx", b"", "damaged"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "password"),
        ("a.docx", bomb(), "unpacks to more"),
        ("a.doc", b"", "save it as .docx"),
    ],
    ids=["scanned", "locked", "cut", "empty", "locked sheet", "bomb", "old"],
)
def test_every_tool_tells_of_a_file_that_cannot_be_read(tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    save(tmp_path / "~$open.docx", "lock")
    tools = load(tmp_path)
    [entry] = tools["list_documents"].invoke({})
    assert entry.endswith(name) and words in entry
    assert words in tools["search_documents"].invoke("rent") and words in tools["read_document"].invoke(entry)
    with pytest.raises(ToolError, match=words):
        tools["read_document"].invoke(name)
    with pytest.raises(UsageError, match=words):
        load(tmp_path / name)


def test_a_small_file_of_billions_of_cells_costs_only_itself(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    (tmp_path / "b.pdf").write_bytes(make_pdf(["Fine"]))
    first, second = load(tmp_path)["list_documents"].invoke({})
    assert "5,000,000 cells" in first and second == "b.pdf"


def test_parsing_has_a_time_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", 0)
    cache.PARSER.stop()
    (tmp_path / "a.pdf").write_bytes(make_pdf(["Slow"]))
    assert "takes more than" in load(tmp_path)["list_documents"].invoke({})[0]
    monkeypatch.setattr(limits, "MAX_SECONDS", 50)
    assert load(tmp_path)["list_documents"].invoke({}) == ["a.pdf"]


def test_a_file_is_parsed_again_only_if_it_or_the_format_changes(tmp_path, monkeypatch):
    parses, parse = [], cache.PARSER.parse
    monkeypatch.setattr(cache.PARSER, "parse", lambda *args: parses.append(1) or parse(*args))
    for text, version, count in ("One", 1, 1), ("One", 1, 1), ("Two", 1, 2), ("Two", 2, 3):
        monkeypatch.setattr(cache, "VERSION", version)
        (tmp_path / "a.pdf").write_bytes(make_pdf([text]))
        assert load(tmp_path)["read_document"].invoke("a").endswith(text) and len(parses) == count
