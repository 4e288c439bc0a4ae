"""The automatic numbers of a slide's paragraphs."""

from typing import Any

from .numerals import numeral

A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"
_BULLETS = tuple(A + name for name in ("buAutoNum", "buNone", "buChar", "buBlip"))
_STYLES = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}
_FORMS = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_NOT_BODY = ("title", "ctrTitle", "dt", "ftr", "sldNum")


class SlideNumbering:
    """Counts within one text body. Give it each paragraph that has text, in order."""

    def __init__(self, body: Any, slide: Any) -> None:
        self._body = body
        self._slide = slide
        self._runs: dict[int, tuple[tuple[str, int], int]] = {}  # By level, the scheme and start, and the last number.

    def label(self, paragraph: Any) -> str:
        own = paragraph.find(f"{A}pPr")
        level = 0 if own is None else int(own.get("lvl", 0))
        formats = [own, *(style.find(f"{A}lvl{level + 1}pPr") for style in self._list_styles())]
        bullet = next((child for one in formats if one is not None for child in one if child.tag in _BULLETS), None)
        last = self._runs.get(level)
        self._runs = {above: run for above, run in self._runs.items() if above < level}
        if bullet is None or bullet.tag != f"{A}buAutoNum":
            return ""
        scheme = bullet.get("type", "")
        start = int(bullet.get("startAt", 1))
        number = last[1] + 1 if last and last[0] == (scheme, start) else start
        self._runs[level] = (scheme, start), number
        form = next((form for ending, form in _FORMS.items() if scheme.endswith(ending)), "{}.")
        return form.format(numeral(number, _STYLES.get(scheme[:7], "decimal")))

    def _list_styles(self) -> list[Any]:
        """The body's own, and then those that a placeholder inherits from its layout and the master."""
        styles = self._body.findall(f"{A}lstStyle")
        placeholder = self._body.getparent().find(f"{_P}nvSpPr/{_P}nvPr/{_P}ph")
        if placeholder is None or placeholder.get("type") in _NOT_BODY:
            return styles
        layout = self._slide.slide_layout
        for shape in layout.element.iter(f"{_P}sp"):
            other = shape.find(f"{_P}nvSpPr/{_P}nvPr/{_P}ph")
            if other is not None and other.get("idx") == placeholder.get("idx"):
                styles += shape.findall(f"{_P}txBody/{A}lstStyle")
        return styles + layout.slide_master.element.findall(f"{_P}txStyles/{_P}bodyStyle")
