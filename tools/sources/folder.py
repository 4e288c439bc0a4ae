"""A folder of documents as three tools: search, read and list."""

import threading
import time
import warnings
from pathlib import Path, PurePosixPath

from langchain_core.tools import BaseTool

from ...configs.errors import UsageError, did_you_mean
from ..builtin import documents
from ..builtin.define import read_tool
from ..builtin.passages import PassageIndex, split
from ..errors import ToolError, ToolWarning

PAGE_CHARS = 20_000
_OFFICE_SUFFIXES = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".pptx", ".xlsx", ".epub")


class _Library:
    """The index of one folder, built on first use and kept in step with its files."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._lock = threading.Lock()
        self._index = PassageIndex()
        self._titles: dict[str, str] = {}
        self._versions: dict[str, tuple[int, int]] = {}
        self._fresh_until = 0.0

    def search(self, query: str) -> list[documents.Document]:
        with self._lock:
            self._refresh()
            return self._index.search(query)

    def titles(self) -> dict[str, str]:
        """By file name."""
        with self._lock:
            self._refresh()
            return dict(sorted(self._titles.items()))

    def _refresh(self) -> None:
        if (started := time.monotonic()) < self._fresh_until:
            return
        stats = {name: entry.stat() for name, entry in documents.walk(self.root) if documents.is_text(name)}
        versions = {name: (stat.st_mtime_ns, stat.st_size) for name, stat in stats.items()}
        walk_seconds = time.monotonic() - started
        for name, _ in self._versions.items() - versions.items():
            self._index.remove(name)
            self._titles.pop(name, None)
        for name, _ in sorted(versions.items() - self._versions.items()):
            if document := documents.read(self.root, name):
                self._index.add(name, document)
                self._titles[name] = document.title
        self._versions = versions
        # A small folder is checked on every call; a large one spends at most a twentieth of its time on it.
        self._fresh_until = time.monotonic() + 20 * walk_seconds if len(versions) > 200 else 0


def load_folder(folder: Path) -> list[BaseTool]:
    library = _Library(folder.resolve())
    _check(folder, library.root)
    source = library.root.name or "documents"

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
        passages = library.search(query)
        return "\n\n".join(f"{p.title}: {p.text}" for p in passages) or f"No document matches {query[:200]!r}."

    @read_tool(
        "Read the whole of notes.md",
        "Open that document and show me its full text",
        "Summarize the file report.txt",
        "Show the contents of the handbook",
        "Print the next page of the document",
        source=source,
    )
    def read_document(name: str, page: int = 1) -> str:
        """Read a whole document, given its file name or title."""
        document = documents.read(library.root, _find(name, library.titles()))
        if document is None:
            raise ToolError(f"The document {name!r} cannot be read any more.")
        pages = list(split(document.text, PAGE_CHARS))
        if not 1 <= page <= len(pages):
            raise ToolError(f"{name!r} has pages 1 to {len(pages)}.")
        marker = f"\n\n[Page {page} of {len(pages)}]" if len(pages) > 1 else ""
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
        return list(library.titles())

    return [search_documents, read_document, list_documents]


def _check(folder: Path, root: Path) -> None:
    try:
        names = [name for name, _ in documents.walk(root)]
    except ToolError as error:
        raise UsageError(f"Cannot use {folder}. {error}") from None
    if not any(map(documents.is_text, names)):
        suffixes = ", ".join(sorted(documents.TEXT_SUFFIXES - {""}))
        raise UsageError(f"The folder {folder} holds no text documents. Planfold reads {suffixes}.")
    if unread := [name for name in names if name.lower().endswith(_OFFICE_SUFFIXES)]:
        message = f"{len(unread)} file(s) in {folder}, such as {unread[0]!r}, are not searched. Save them as text."
        warnings.warn(message, ToolWarning, stacklevel=2)


def _find(wanted: str, titles: dict[str, str]) -> str:
    if wanted in titles:
        return wanted
    key = wanted.strip().replace("\\", "/").removeprefix("./").casefold()
    matches = [
        name
        for name, title in titles.items()
        if key in (title.casefold(), (path := PurePosixPath(name.casefold())).as_posix(), path.name, path.stem)
    ]
    if len(matches) > 1:
        raise ToolError(f"{wanted!r} could be any of {', '.join(matches[:5])}. Give one of these file names.")
    if not matches:
        raise ToolError(f"The folder has no document {wanted[:200]!r}.{did_you_mean(wanted, titles, cutoff=0.6)}")
    return matches[0]
