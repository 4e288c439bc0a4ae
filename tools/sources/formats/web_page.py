"""An HTML page as Markdown, in which headings, lists and tables keep their shape."""

import re
import textwrap
import warnings
from typing import Any

from bs4 import BeautifulSoup, UnusualUsageWarning
from markdownify import MarkdownConverter

from .numerals import numeral, raised

_STYLES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_CSS_STYLE = re.compile(r"list-style(?:-type)?\s*:[^;]*?(lower|upper)-(alpha|latin|roman)")
_LABEL = "data-planfold-label"
_MOST_SPANNED = 1000


def read(markup: str) -> tuple[str | None, str]:
    """The page's title, and its body."""
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        page = BeautifulSoup(markup, "lxml")  # Unlike html.parser, it closes an open <li> or <td> as a browser does.
    title = page.title.extract().get_text() if page.title else None
    for ordered in page.find_all("ol"):
        _number(ordered)
    for table in page.find_all("table"):
        _fill_spans(page, table)
    converter = _Converter(heading_style="atx", strip=["a"], escape_asterisks=False, escape_underscores=False)
    return title, converter.convert_soup(page)


class _Converter(MarkdownConverter):
    def convert_li(self, el: Any, text: str, parent_tags: set[str]) -> str:
        label = el.get(_LABEL, "*")
        indent = " " * (len(label) + 1)
        return f"{label} {textwrap.indent(text.strip(), indent).lstrip()}\n"

    def convert_sup(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return raised(text)

    def convert_img(self, el: Any, text: str, parent_tags: set[str]) -> str:
        return f"[Picture: {el['alt']}]" if el.get("alt") else ""


def _integer(element: Any, attribute: str, default: int) -> int:
    written = element.get(attribute, "").strip()
    return int(written) if re.fullmatch("-?[0-9]{1,9}", written) else default


def _style(element: Any) -> str | None:
    if declared := _CSS_STYLE.search(element.get("style", "")):
        return declared[1] + ("Roman" if declared[2] == "roman" else "Letter")
    return _STYLES.get(element.get("type"))


def _number(ordered: Any) -> None:
    items = [item for item in ordered.find_all("li") if item.find_parent(["ol", "ul"]) is ordered]
    is_reversed = ordered.has_attr("reversed")
    number = _integer(ordered, "start", len(items) if is_reversed else 1)
    for item in items:
        number = _integer(item, "value", number)
        item[_LABEL] = f"{numeral(number, _style(item) or _style(ordered) or 'decimal')}."
        number += -1 if is_reversed else 1


def _fill_spans(page: BeautifulSoup, table: Any) -> None:
    """Without a cell for the place that a merged one covers, those after it would move to the wrong column."""
    covered_until: dict[int, int] = {}
    rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
    for index, row in enumerate(rows):
        column = 0
        for cell in row.find_all(["td", "th"], recursive=False):
            while covered_until.get(column, 0) > index:
                cell.insert_before(page.new_tag("td", string="(merged with the cell above)"))
                column += 1
            width = min(max(_integer(cell, "colspan", 1), 1), _MOST_SPANNED)
            covered_until.update(dict.fromkeys(range(column, column + width), index + _integer(cell, "rowspan", 1)))
            column += width
