"""The documents in one folder. Only files inside it are ever opened, so no name can lead outside."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from ...configs.paths import cache_dir
from ..core.errors import ToolError
from ..sources.formats import cache, limits
from ..sources.formats.limits import Unreadable
from ..sources.tables.sheets import Sheet, from_text, from_workbook

MAX_FILE_BYTES = 50_000_000
MAX_FILES = 200_000
_TITLE_CHARS = 200
TEXT_SUFFIXES = frozenset(
    ("", ".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".org", ".tex", ".html", ".htm", ".csv", ".tsv")
)
PARSERS = {
    ".pdf": "pdf",
    **dict.fromkeys((".docx", ".docm", ".dotx"), "word"),
    **dict.fromkeys((".pptx", ".pptm"), "slides"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
}
_SAVE_AS = {
    **dict.fromkeys((".doc", ".odt", ".rtf", ".pages", ".wpd"), "save it as .docx or PDF"),
    **dict.fromkeys((".ppt", ".pps", ".ppsx", ".odp"), "save it as .pptx or PDF"),
    **dict.fromkeys((".epub", ".xps", ".eml", ".msg"), "save it as PDF"),
    **dict.fromkeys((".tif", ".tiff"), "run OCR on it, and save it as PDF"),
    ".numbers": "save it as .xlsx",
}
"""Documents that are not read, and how to make them readable."""
_PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".webp", ".heic")
_SKIPPED_PREFIXES = (".", "~$")  # Office keeps a ~$ file beside each open document.
_SKIPPED_NAMES = ("__pycache__", "__MACOSX", "Thumbs.db", "desktop.ini")
_PACKAGE_FOLDERS = ("node_modules", "site-packages")
_HEADING = re.compile(r"\s*(?:# +([^\n]+)|([^\n]+)\n={3,} *)(?:\n|\Z)")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.{0,4000}?)\n---[ \t]*\n", re.DOTALL)


@dataclass(frozen=True)
class Section:
    place: str  # Such as "page 3", or nothing in a plain text.
    text: str


@dataclass(frozen=True)
class Document:
    title: str
    sections: list[Section]
    page_name: str = ""  # "page" or "slide", if each section is one.
    scanned: tuple[int, ...] = ()  # The pages that are pictures.

    @property
    def text(self) -> str:
        if self.page_name:
            return "\n\n".join(f"[{section.place}]\n{section.text}" for section in self.sections)
        return "\n\n".join(section.text for section in self.sections)


def walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str] | Path]]:
    """Each visible file with its name from `root`, and each folder or link that is not entered."""
    pending = [(str(root), "")]
    count = 0
    while pending:
        folder, prefix = pending.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            if not prefix:
                raise ToolError(f"The folder cannot be opened ({error.strerror}).") from None
            yield prefix, Path(folder)
            continue
        for entry in entries:
            if entry.name.startswith(_SKIPPED_PREFIXES) or entry.name in _SKIPPED_NAMES:
                continue
            if entry.is_dir(follow_symlinks=False):
                if entry.name in _PACKAGE_FOLDERS:
                    yield f"{prefix}{entry.name}/", entry
                else:
                    pending.append((entry.path, f"{prefix}{entry.name}/"))
            elif entry.is_symlink() and os.path.isdir(entry) and _is_inside(root, Path(entry.path)):
                continue  # Its files are found under their own names.
            elif entry.is_symlink() or entry.is_file():
                count += 1
                if count > MAX_FILES:
                    raise ToolError(f"The folder holds more than {MAX_FILES:,} files. Name a smaller folder.")
                yield prefix + entry.name, entry


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def is_document(name: str) -> bool:
    suffix = suffix_of(name)
    return not name.endswith("/") and (suffix in TEXT_SUFFIXES or suffix in PARSERS or suffix in _SAVE_AS)


def is_table(name: str) -> bool:
    return (suffix := suffix_of(name)) in (".csv", ".tsv") or PARSERS.get(suffix) == "workbook"


def _is_inside(root: Path, path: Path) -> bool:
    target = Path(os.path.realpath(path))
    return target.is_relative_to(root) and not any(part.startswith(".") for part in target.relative_to(root).parts)


def located(root: Path, name: str) -> Path:
    if not _is_inside(root, root / name):
        raise Unreadable("it is a link that leads outside the folder, or to a hidden file; copy it into the folder")
    return root / name


def read(path: Path) -> Document:
    """Raises Unreadable."""
    suffix = suffix_of(path.name)
    if os.path.isdir(path):
        raise Unreadable("it is a folder of packages, or one that may not be opened; name it as a source of its own")
    if suffix in _SAVE_AS:
        raise Unreadable(f"{suffix} files are not supported; {_SAVE_AS[suffix]}")
    if suffix in _PICTURES:
        raise Unreadable("it is a picture; run OCR on it, and save it as PDF")
    if not is_document(path.name):  # Configs and keys are text too, and must not reach a model unasked.
        raise Unreadable(f"{suffix} files are not read; if it is text, add .txt to its name")
    if suffix not in PARSERS:
        try:
            return _titled(_text(path), PurePosixPath(path.name))
        except RecursionError:
            raise Unreadable("its markup is nested too deeply; save it as text") from None
    title, parsed = path.stem.replace("_", " "), _parsed(path)
    if "sheets" in parsed:
        return Document(title, list(map(_sheet_section, from_workbook(parsed))))
    page_name = {"pdf": "page", "slides": "slide"}.get(PARSERS[suffix], "")
    return Document(title, [Section(*one) for one in parsed["sections"]], page_name, tuple(parsed.get("scanned", ())))


def read_sheets(path: Path, most_rows: int | None = None) -> list[Sheet]:
    if suffix_of(path.name) in PARSERS:
        return from_workbook(_parsed(path), most_rows)
    return [from_text(_text(path), most_rows)]


def _bytes(path: Path, most: int) -> bytes:
    try:
        if path.exists() and not path.is_file():  # Reading a pipe would wait for ever.
            raise Unreadable("it is not a regular file")
        if path.stat().st_size > most:
            raise Unreadable(f"it is larger than {most // 10**6} MB; split it")
        return path.read_bytes()
    except OSError as error:
        raise Unreadable(f"it cannot be opened ({error.strerror})") from None


def _text(path: Path) -> str:
    data = _bytes(path, MAX_FILE_BYTES)
    try:
        return re.sub(r"\r\n?", "\n", data.decode(json.detect_encoding(data)))
    except UnicodeError:
        raise Unreadable("it is not UTF-8 text; save it as UTF-8") from None


def _parsed(path: Path) -> dict[str, Any]:
    return cache.parsed(PARSERS[suffix_of(path.name)], _bytes(path, limits.MAX_FILE_BYTES), cache_dir() / "documents")


def _sheet_section(sheet: Sheet) -> Section:
    place = f'sheet "{sheet.name}"' + " (hidden)" * sheet.is_hidden
    rows = (" | ".join(" ".join(str(cell).split()) for cell in row).rstrip("| ") for row in sheet.rows)
    return Section(place, "\n".join([f"[{place}]", *filter(None, rows)]))


def _titled(text: str, name: PurePosixPath) -> Document:
    """The title is the one that the document gives itself, or else the file's name."""
    title = None
    fields = ""
    if name.suffix.lower() in (".html", ".htm"):
        from ..sources.formats import web_page

        title, text = web_page.read(text)
    elif front := _FRONT_MATTER.match(text):
        declared = re.search(r"^title: *(.+)", front[1], re.MULTILINE)
        title = declared and declared[1].strip("\"' ")
        fields = front[1].replace(declared[0], "", 1).strip() if declared else front[1]
        text = text[front.end() :]
    heading = _HEADING.match(text[:400])
    if heading and len(heading[0]) <= _TITLE_CHARS:
        if title and title.split() != (heading[1] or heading[2]).split():
            fields = f"title: {title.strip()}\n{fields}".strip()
        title = heading[1] or heading[2]
        text = text[heading.end() :]
    title = " ".join((title or name.stem.replace("_", " ")).split())[:_TITLE_CHARS]
    return Document(title, [Section("", f"{fields}\n\n{text.strip()}".strip())])
