"""A Word document's text, heading by heading, as it reads with its tracked changes accepted."""

import io
import re
from collections.abc import Iterator
from typing import Any

from docx.oxml.parser import parse_xml
from docx.package import Package

from .limits import Unreadable, checked_archive
from .numerals import raised
from .word_numbers import Numbering, W, setting

# A text box is stored twice, the second time as a fallback for older programs.
_NOT_SHOWN = frozenset(("Fallback", "del", "moveFrom", "pPr", "rPr"))
_PICTURE = "[Picture]"
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-", "blip": _PICTURE, "imagedata": _PICTURE}
_NOTES = {"footnoteReference": "footnote", "endnoteReference": "endnote"}
_EMBEDDED = "[An embedded document, whose text cannot be read. Save the file again in Word.]"
_BESIDE_THE_BODY = ("header", "footer", "footnotes", "endnotes", "comments")


def parse(data: bytes) -> dict[str, Any]:
    checked_archive(data)
    main = Package.open(io.BytesIO(data)).main_document_part
    parts: dict[str, list[Any]] = {kind: [] for kind in ("styles", "numbering", *_BESIDE_THE_BODY)}
    for link in main.rels.values():
        kind = link.reltype.rpartition("/")[2]
        if kind in parts and not link.is_external:
            parts[kind].append(parse_xml(link.target_part.blob))
    headings = {style for styles in parts["styles"] for style in _heading_styles(styles)}
    reader = _Reader(Numbering(next(iter(parts["numbering"]), None), next(iter(parts["styles"]), None)))
    sections: list[tuple[str, list[str]]] = [("", [])]
    for style, text in reader.blocks(parse_xml(main.blob)):
        if style in headings:
            sections.append((f'under "{" ".join(text.split())[:80]}"', []))
        sections[-1][1].append(f"# {text}" if style in headings else text)
    body = "".join(line for _, lines in sections for line in lines)
    if body and not body.replace(_PICTURE, "").strip():
        raise Unreadable("it holds only pictures, as a scan does; run OCR on it")
    for kind in _BESIDE_THE_BODY:
        lines = [text for part in parts[kind] for text in reader.beside_the_body(part)]
        if kind in ("header", "footer"):  # Each section of the document may repeat them.
            lines = list(dict.fromkeys(lines))
        if lines:
            sections.append((kind, [f"[{kind.capitalize()}]", *lines]))
    return {"sections": [[place, "\n\n".join(lines)] for place, lines in sections if lines]}


def _heading_styles(styles: Any) -> Iterator[str]:
    """A style's id is in the author's language, but a built-in one's name is always English."""
    for name in styles.iterfind(f"{W}style/{W}name"):
        if re.fullmatch(r"(?i)heading \d", name.get(f"{W}val", "")):
            yield name.getparent().get(f"{W}styleId")


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _within(element: Any, *names: str) -> Iterator[Any]:
    """The outermost shown elements with these names, through content controls, links and other wrappers."""
    for child in element:
        if (name := _name(child)) in names:
            yield child
        elif name not in _NOT_SHOWN:
            yield from _within(child, *names)


def _as_shown(part: Any) -> str:
    """A run's text, with the formatting that changes its meaning."""
    run = part.getparent()
    text = part.text or ""
    if setting(run, "rPr/vertAlign") == "superscript":
        text = raised(text)
    is_struck = any(setting(run, f"rPr/{line}") in ("true", "1", "on") for line in ("strike", "dstrike"))
    return f"~~{text}~~" if is_struck and text.strip() else text


class _Reader:
    """Reads in the document's order, in which clauses and notes get their numbers."""

    def __init__(self, numbering: Numbering) -> None:
        self._numbering = numbering
        self._notes: dict[str, dict[str, str]] = {kind: {} for kind in _NOTES.values()}

    def blocks(self, element: Any) -> Iterator[tuple[str, str]]:
        """The style and the text of each paragraph and table."""
        for block in _within(element, "p", "tbl", "altChunk"):
            if _name(block) == "p":
                yield from self._paragraph(block)
            elif _name(block) == "altChunk":
                yield "", _EMBEDDED
            elif rows := [row for row in map(self._row, _within(block, "tr")) if row.strip("| ")]:
                yield "", "\n".join(rows)

    def beside_the_body(self, part: Any) -> Iterator[str]:
        marks = self._notes.get(_name(part).removesuffix("s"))
        if marks is None:
            yield from (text for _, text in self.blocks(part))
            return
        for note in part:
            if text := "\n".join(text for _, text in self.blocks(note)):
                yield f"{marks.get(note.get(f'{W}id'), '')} {text}".strip()

    def _paragraph(self, paragraph: Any) -> Iterator[tuple[str, str]]:
        parts = list(_within(paragraph, "t", "txbxContent", *_MARKS, *_NOTES))
        text = "".join(map(self._text, parts)).replace("~~~~", "").strip()
        is_gone = not text and any(setting(paragraph, f"pPr/rPr/{change}") for change in ("del", "moveFrom"))
        is_section_break = not text and setting(paragraph, "pPr/sectPr")
        label = "" if is_gone or is_section_break else self._numbering.label(paragraph)
        if label or text:
            yield setting(paragraph, "pPr/pStyle") or "", f"{label} {text}".strip()
        for box in parts:
            if _name(box) == "txbxContent":
                yield from self.blocks(box)

    def _text(self, part: Any) -> str:
        name = _name(part)
        if name in _NOTES:
            marks = self._notes[_NOTES[name]]
            return marks.setdefault(part.get(f"{W}id"), f"[{_NOTES[name]} {len(marks) + 1}]")
        return _as_shown(part) if name == "t" else _MARKS.get(name, "")

    def _row(self, row: Any) -> str:
        cells = [""] * int(setting(row, "trPr/gridBefore") or 0)
        for cell in _within(row, "tc"):
            if setting(cell, "tcPr/vMerge") in ("true", "continue"):
                cells.append("(merged with the cell above)")
            else:
                cells.append(" ".join(word for _, text in self.blocks(cell) for word in text.split()))
            cells += [""] * (int(setting(cell, "tcPr/gridSpan") or 1) - 1)
        return f"| {' | '.join(cells)} |"
