"""Clauses keep the numbers that Word, PowerPoint and a browser show."""

import docx
import pptx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml.parser import parse_xml
from lxml import etree

from tests.sources.helpers import load, save

W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def lines_of(document, path):
    document.save(path)
    return list(filter(None, load(path)["read_document"].invoke(path.name).splitlines()))[1:]


def contract():
    """Its list 90 has three levels. List 91 is the same list, started again at 5."""
    document = docx.Document()
    levels = [("upperRoman", "Article %1", ""), ("decimal", "%1.%2", "<w:isLgl/>"), ("lowerLetter", "(%3)", "")]
    rules = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>{more}'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (style, text, more) in enumerate(levels)
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="5"/></w:lvlOverride>'
    numbering = document.part.numbering_part.element
    numbering.append(parse_xml(f'<w:abstractNum {W} w:abstractNumId="90">{rules}</w:abstractNum>'))
    for list_id, override in (90, ""), (91, restart):
        numbering.append(parse_xml(f'<w:num {W} w:numId="{list_id}"><w:abstractNumId w:val="90"/>{override}</w:num>'))
    return document


def number(owner, depth, list_id=90):
    markup = f'<w:numPr {W}><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>'
    owner.get_or_add_pPr().append(parse_xml(markup))


def test_levels_restarts_tables_and_deleted_clauses(tmp_path):
    document = contract()
    for depth in 0, 1, 2, 2, 1, 2, 0:
        number(document.add_paragraph("x")._p, depth)
    deleted = document.add_paragraph()._p
    number(deleted, 1)
    deleted.pPr.append(parse_xml(f"<w:rPr {W}><w:del/></w:rPr>"))
    number(document.add_table(1, 1).cell(0, 0).paragraphs[0]._p, 1)
    for _ in range(2):
        number(document.add_paragraph("x")._p, 0, list_id=91)
    labels = [line.strip("|x ") for line in lines_of(document, tmp_path / "a.docx")]
    assert labels == ["Article I", "1.1", "(a)", "(b)", "1.2", "(a)", "Article II", "2.1", "Article V", "Article VI"]


def test_numbers_that_come_from_a_style(tmp_path):
    document = contract()
    number(document.styles["Heading 1"].element, 0)
    document.styles.add_style("Clause", 1).base_style = document.styles["List Number"]
    document.add_heading("Term")
    document.add_paragraph("Scope", style="List Number")
    document.add_paragraph("Aside", style="List Bullet")
    number(document.add_paragraph("Plain", style="List Number")._p, 0, list_id=0)
    document.add_paragraph("Payment", style="Clause")
    assert lines_of(document, tmp_path / "a.docx") == ["# Article I Term", "1. Scope", "Aside", "Plain", "2. Payment"]


def test_a_footnote_is_tied_to_its_place(tmp_path):
    document = docx.Document()
    notes = ""
    for text, note_id in ("Rent", 7), ("Notice", 3):
        document.add_paragraph(text).runs[0]._r.append(parse_xml(f'<w:footnoteReference {W} w:id="{note_id}"/>'))
        notes += f'<w:footnote w:id="{note_id}"><w:p><w:r><w:t>Ibid.</w:t></w:r></w:p></w:footnote>'
    markup = f"<w:footnotes {W}>{notes}</w:footnotes>".encode()
    part = Part(PackURI("/word/footnotes.xml"), "application/xml", markup, document.part.package)
    document.part.relate_to(part, "http://schemas.openxmlformats.org/officeDocument/2006/relationships/footnotes")
    assert lines_of(document, tmp_path / "a.docx") == [
        "Rent[footnote 1]",
        "Notice[footnote 2]",
        "[Footnotes]",
        "[footnote 1] Ibid.",
        "[footnote 2] Ibid.",
    ]


def test_a_slide_has_its_own_numbers_and_those_of_its_layout(tmp_path):
    deck = pptx.Presentation()
    layout = deck.slide_layouts[1]
    style = next(layout.placeholders[1].element.iter(f"{A}lstStyle"))
    etree.SubElement(etree.SubElement(style, f"{A}lvl1pPr"), f"{A}buAutoNum", type="arabicPeriod", startAt="3")
    slide = deck.slides.add_slide(layout)
    slide.shapes.title.text = "Steps"
    frame = slide.placeholders[1].text_frame
    for level in 0, 1, 1, 0, 1:
        paragraph = frame.add_paragraph()
        paragraph.text = "x"
        paragraph.level = level
        if level:
            etree.SubElement(paragraph._p.pPr, f"{A}buAutoNum", type="alphaLcParenR")
    assert lines_of(deck, tmp_path / "a.pptx") == ["[slide 1]", "Steps", "3. x", "a) x", "b) x", "4. x", "a) x"]


@pytest.mark.parametrize(
    ("markup", "lines"),
    [
        ("<ol type=a><li>Scope<li value=5>Pay<li>End</ol>", ["a. Scope", "e. Pay", "f. End"]),
        ("<ol reversed><li>Scope</li><li></li><li>End</li></ol>", ["3. Scope", "2.", "1. End"]),
        ("<ol start=4><li>Pay<ol style='list-style-type: lower-roman'><li>Now</ol></ol>", ["4. Pay", "i. Now"]),
        ("<p>10<sup>6</sup> by the 1<sup>st</sup> <img alt='Fee: 5'>", ["10^6 by the 1st [Picture: Fee: 5]"]),
        (
            "<table><tr><th>a<th>b<tr><td rowspan=2>x<td>1<tr><td>2</table>",
            ["| a | b |", "| --- | --- |", "| x | 1 |", "| (merged with the cell above) | 2 |"],
        ),
    ],
)
def test_a_web_page_keeps_the_numbers_that_a_browser_shows(tmp_path, markup, lines):
    text = load(save(tmp_path / "a.html", markup))["read_document"].invoke("a.html")
    assert [line.strip() for line in text.splitlines() if line][1:] == lines


def test_raised_and_struck_digits_stay_apart_in_word(tmp_path):
    document = docx.Document()
    paragraph = document.add_paragraph("Pay ")
    paragraph.add_run("9").font.strike = True
    paragraph.add_run("00").font.strike = True
    paragraph.add_run("750")
    paragraph.add_run("2").font.superscript = True
    assert lines_of(document, tmp_path / "a.docx") == ["Pay ~~900~~750^2"]


def test_raised_and_struck_digits_stay_apart_on_a_slide(tmp_path):
    deck = pptx.Presentation()
    paragraph = deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text_frame.paragraphs[0]
    for text, look in ("900", {"strike": "sngStrike"}), ("750", {"baseline": "0"}), ("2", {"baseline": "30000"}):
        run = paragraph.add_run()
        run.text = text
        run.font._element.attrib.update(look)
    assert lines_of(deck, tmp_path / "a.pptx")[-1] == "~~900~~750^2"
