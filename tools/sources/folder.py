"""A folder of documents, or one document, as tools: search, read, list, and read a table."""

import re
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from langchain_core.runnables import ensure_config
from langchain_core.tools import BaseTool

from ...configs.collector import collector_paused
from ...configs.errors import UsageError
from ...configs.links import REMARKS_KEY
from ..builtin import documents
from ..builtin.define import read_tool
from ..builtin.passages import split, words
from ..core.errors import ToolError, ToolWarning
from .formats.limits import Unreadable
from .library import Library
from .tables import rows
from .tables.sheets import TableError

PAGE_CHARS = 20_000
_NAMED_UNREAD = 5
_OUTLINE_CHARS = 1500
_OUTLINED_FILES = 8
_OUTLINED_BYTES = 20_000_000
_OUTLINED_WHOLE_BYTES = 200_000
_OUTLINED_ROWS = 300  # Of a larger file.
_LISTED_AS_UNREADABLE = re.compile(r"\[cannot be read: (.*?)\] (.+)", re.DOTALL)


def load_folder(path: Path) -> list[BaseTool]:
    library = Library(path)
    names = _checked_names(library, path)
    source = (library.source.name if library.is_folder else library.source.stem) or "documents"

    @read_tool(
        "Look up a fact in my documents",
        "Which is older, the first one or the second?",
        "Which of the two is taller, longer or larger?",
        "In what year was it built, founded or opened?",
        "Where is it, and who made it?",
        "What do the notes say about this topic?",
        "Find information about a person, a place or a thing",
        "Compare these two and tell me the difference",
        source=source,
    )
    def search_documents(query: str) -> str:
        """Search the documents for facts about one name or topic."""
        passages, unread = library.search(query)
        found = "\n\n".join(f"{p.label}: {p.text}" for p in passages) or f"No document matches {query[:200]!r}."
        return f"{found}\n\n{_not_searched(unread, query)}" if unread else found

    @read_tool(
        "Read the whole of notes.md",
        "Open that document and show me its full text",
        "Summarize the file report.txt",
        "Show the contents of the handbook",
        "Print the next page of the document",
        source=source,
    )
    def read_document(name: str, page: int | None = None) -> str:
        """Read a whole document, given its file name or title."""
        if listed := _LISTED_AS_UNREADABLE.fullmatch(name):  # A loop over the list goes on, and the model is told.
            return f"Error: {listed[2]!r} cannot be read: {listed[1]}."
        try:
            document = documents.read(library.path(library.find(name)))
        except Unreadable as cause:
            raise ToolError(f"{name!r} cannot be read: {cause}.") from None
        is_for_plan = _is_called_by_plan()
        if page is None and (is_for_plan or len(document.text) <= PAGE_CHARS):
            return f"{document.title}\n\n{document.text}"
        pages = (
            [one.text for one in document.sections] if document.page_name else list(split(document.text, PAGE_CHARS))
        )
        if not 1 <= (page := 1 if page is None else page) <= len(pages):
            raise ToolError(f"{name!r} has pages 1 to {len(pages)}.")
        marker = f"\n\n[Page {page} of {len(pages)}]" if len(pages) > 1 or is_for_plan else ""
        return f"{document.title}\n\n{pages[page - 1].strip()}{marker}"

    @read_tool(
        "Which documents are there?",
        "List the files in the folder",
        "How many documents do I have?",
        "Show me the names of all my notes",
        "Go through every file in the collection",
        source=source,
    )
    def list_documents() -> list[str]:
        """The file names of all documents."""
        return [f"[cannot be read: {cause}] {name}" if cause else name for name, cause in library.listing().items()]

    tables = sorted(filter(documents.is_table, names))
    return [
        search_documents,
        read_document,
        list_documents,
        *([_table_tool(library, tables, source)] if tables else []),
    ]


def _table_tool(library: Library, tables: list[str], source: str) -> BaseTool:
    @read_tool(
        "What is the total of the amount column in the spreadsheet?",
        "Count, sum or average the rows of a CSV file, grouped by a column",
        "Which rows of the Excel sheet match a condition?",
        "How much was spent in March, by category?",
        "Find the largest, the smallest or the latest entry in the table",
        source=source,
        has_artifact=True,
        description="All rows of a CSV file or a sheet, with numbers and dates. Use it to count, filter or sum. "
        f"Pass the other arguments only if an error asks. Tables: {_outlines(library, tables)}.",
    )
    def read_table(
        name: str,
        sheet: str | None = None,
        header_row: int | None = None,
        decimal: Literal[".", ","] | None = None,
        day_first: bool | None = None,
        totals: Literal["drop", "keep"] | None = None,
    ) -> tuple[list[dict[str, Any]], Any]:
        listed = _LISTED_AS_UNREADABLE.fullmatch(name)
        if not documents.is_table(name := library.find(listed[2] if listed else name)):
            raise ToolError(f"{name!r} is not a CSV file or a workbook. Read it with read_document.")
        try:
            sheets = documents.read_sheets(library.path(name))
            chosen = rows.choose(sheets, sheet)
            with collector_paused():
                table = rows.read_rows(chosen, header_row, decimal, day_first, totals)
        except Unreadable as cause:
            raise ToolError(f"{name!r} cannot be read: {cause}.") from None
        except TableError as error:
            raise ToolError(f"{name!r}: {error}") from None
        remarks = list(table.remarks)
        if sheet is None and len(sheets) > 1:
            others = ", ".join(repr(other.name) for other in sheets if other is not chosen)
            remarks.append(f"reads only the sheet {chosen.name!r}; pass `sheet` for {others}")
        for remark in remarks:
            warnings.warn(f"read_table({name!r}): {remark}.", ToolWarning, stacklevel=2)
        return table.rows, {REMARKS_KEY: remarks} if remarks else None

    return read_table


def _outlines(library: Library, tables: list[str]) -> str:
    """The first tables with their columns, and a count of the rest."""
    shown: list[str] = []
    room = _OUTLINED_BYTES
    for name in tables[:_OUTLINED_FILES]:
        parts = []
        with suppress(Unreadable, TableError, OSError):
            path = library.path(name)
            size = path.stat().st_size
            room -= size
            if room >= 0:
                for sheet in documents.read_sheets(path, None if size <= _OUTLINED_WHOLE_BYTES else _OUTLINED_ROWS):
                    if sheet.is_hidden:
                        parts.append(f"hidden sheet {sheet.name!r}")
                    else:
                        parts.append((f"sheet {sheet.name!r} " if sheet.name else "") + rows.outline(sheet))
        full = f"{name!r} {', '.join(parts)}".strip()
        shown.append(full if sum(map(len, shown)) + len(full) <= _OUTLINE_CHARS else repr(name))
    rest = len(tables) - len(shown)
    return "; ".join(shown) + (f"; and {rest:,} more, which list_documents names" if rest else "")


def _is_called_by_plan() -> bool:
    """A plan can hold a text of any length. Another agent puts the result in its prompt, so it gets pages."""
    return ensure_config().get("metadata", {}).get("langgraph_node") == "task_fetching_unit"


def _not_searched(unread: dict[str, str], query: str) -> str:
    asked = set(words(query[:2000]))
    names = sorted(
        unread, key=lambda name: (-len(asked.intersection(words(name))), not documents.is_document(name), name)
    )
    named = ", ".join(f"{name} ({unread[name]})" for name in names[:_NAMED_UNREAD])
    rest = f", and {len(names) - _NAMED_UNREAD:,} more" if len(names) > _NAMED_UNREAD else ""
    return f"[These cannot be read, were not searched, and may hold the answer or a later one: {named}{rest}.]"


def _checked_names(library: Library, path: Path) -> list[str]:
    try:
        names = list(library.files())
        if not library.is_folder:
            documents.read(library.source)
    except ToolError as error:
        raise UsageError(f"Cannot use {path}. {error}") from None
    except Unreadable as cause:
        raise UsageError(f"Cannot read {path}: {cause}.") from None
    if not any(map(documents.is_document, names)):
        suffixes = ", ".join(sorted({*documents.TEXT_SUFFIXES, *documents.PARSERS} - {""}))
        raise UsageError(f"The folder {path} holds no documents. Planfold reads {suffixes}.")
    return names
