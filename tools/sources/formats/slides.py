"""A presentation's text, slide by slide."""

import io
from collections.abc import Iterator
from typing import Any

from pptx import Presentation
from pptx.oxml import parse_xml

from .limits import Unreadable, checked_archive
from .numerals import raised
from .slide_numbers import A, SlideNumbering

_C = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"


def parse(data: bytes) -> dict[str, Any]:
    checked_archive(data)
    sections, pictures, has_text = [], [], False
    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        lines = list(_lines(slide.element, slide))
        links = [(link.reltype.rpartition("/")[2], link) for link in slide.part.rels.values() if not link.is_external]
        for kind, link in links:
            if kind in ("chart", "diagramData"):
                drawing = parse_xml(link.target_part.blob)
                lines += [*_lines(drawing, slide), *map(_series, drawing.iter(f"{_C}ser"))]
        if not lines and any(kind == "image" for kind, _ in links):
            pictures.append(number)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text.strip():
            lines.append(f"Speaker notes: {notes.text}")
        has_text = has_text or bool(lines)
        if number in pictures:
            lines.insert(0, "[This slide is a picture, whose text cannot be read.]")
        hidden = " (hidden)" if slide.element.get("show") in ("0", "false") else ""
        sections.append([f"slide {number}{hidden}", "\n".join(lines)])
    if pictures and not has_text:
        raise Unreadable("it holds only pictures, as a scan does; run OCR on it")
    return {"sections": sections, "scanned": pictures}


def _lines(element: Any, slide: Any) -> Iterator[str]:
    """Paragraphs and tables' rows, in every shape however it is grouped."""
    numbering = SlideNumbering(element, slide)
    for child in element:
        if child.tag == f"{A}tr":
            yield f"| {' | '.join(' '.join(_lines(cell, slide)) for cell in child.iterfind(f'{A}tc'))} |"
        elif child.tag == f"{A}p":
            parts = child.iter(f"{A}t", f"{A}br")
            if text := "".join(" " if part.tag == f"{A}br" else _as_shown(part) for part in parts).strip():
                yield f"{numbering.label(child)} {text}".strip()
        elif not str(child.tag).endswith("}Fallback"):
            yield from _lines(child, slide)


def _as_shown(part: Any) -> str:
    """A run's text, with the formatting that changes its meaning."""
    text = part.text or ""
    look = part.getparent().find(f"{A}rPr")
    if look is None:
        return text
    if not look.get("baseline", "0").startswith(("0", "-")):
        text = raised(text)
    return text if look.get("strike", "noStrike") == "noStrike" or not text.strip() else f"~~{text}~~"


def _series(series: Any) -> str:
    def points(*names: str) -> dict[str, str]:
        found = (point for name in names for point in series.iterfind(f"{_C}{name}//{_C}pt"))
        return {point.get("idx"): point.findtext(f"{_C}v") for point in found}

    labels = points("cat", "xVal")
    values = (f"{labels.get(index, '')} {value}".strip() for index, value in points("val", "yVal").items())
    return f"Chart of {' '.join(points('tx').values()) or 'values'}: {'; '.join(values)}"
