"""The text files in one folder. Only files found by walking it are ever opened, so no name can lead outside."""

import json
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..errors import ToolError, ToolWarning

MAX_FILE_BYTES = 50_000_000
MAX_FILES = 200_000
TEXT_SUFFIXES = frozenset(
    ("", ".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".org", ".tex", ".html", ".htm", ".csv", ".tsv")
)
_SKIPPED_FOLDERS = ("node_modules", "__pycache__", "site-packages")
_HEADING = re.compile(r"\s*(?:# +([^\n]+)|([^\n]+)\n={3,} *)(?:\n|\Z)")
_FRONT_MATTER = re.compile(r"---\n(.{0,4000}?)\n---\n", re.DOTALL)


@dataclass(frozen=True)
class Document:
    title: str
    text: str


def walk(root: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each visible file with its name from `root`. Links are followed only to visible files inside the folder."""
    pending, count = [(str(root), "")], 0
    while pending:
        folder, prefix = pending.pop()
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _SKIPPED_FOLDERS:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append((entry.path, f"{prefix}{entry.name}/"))
            elif (not entry.is_symlink() or _is_inside(root, Path(entry.path))) and entry.is_file():
                if (count := count + 1) > MAX_FILES:
                    raise ToolError(f"The folder holds more than {MAX_FILES:,} files. Name a smaller folder.")
                yield prefix + entry.name, entry


def is_text(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in TEXT_SUFFIXES


def _is_inside(root: Path, path: Path) -> bool:
    target = Path(os.path.realpath(path))
    return target.is_relative_to(root) and not any(part.startswith(".") for part in target.relative_to(root).parts)


def read(root: Path, name: str) -> Document | None:
    """The document, or None and a warning."""
    path = root / name
    try:
        if not _is_inside(root, path):  # It may have been replaced by a link since the walk.
            raise ValueError("it leads outside the folder")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES // 10**6} MB; split it")
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data))
        return _titled(re.sub(r"\r\n?", "\n", text), PurePosixPath(name))
    except (OSError, ValueError, RecursionError) as error:
        cause = "it is not UTF-8 text; save it as UTF-8" if isinstance(error, UnicodeError) else error
        warnings.warn(f"The document {name!r} is left out: {cause}.", ToolWarning, stacklevel=2)
        return None


def _titled(text: str, name: PurePosixPath) -> Document:
    """The title is the one that the document gives itself, or else the file's name."""
    title = None
    if name.suffix.lower() in (".html", ".htm"):
        title, text = _from_html(text)
    elif front := _FRONT_MATTER.match(text):
        declared = re.search(r"^title: *(.+)", front[1], re.MULTILINE)
        title, text = declared and declared[1].strip("\"' "), text[front.end() :]
    if heading := _HEADING.match(text[:400]):
        title, text = heading[1] or heading[2], text[heading.end() :]
    return Document(" ".join((title or name.stem.replace("_", " ")).split())[:200], text.strip())


def _from_html(markup: str) -> tuple[str | None, str]:
    """The page's title, and its body as Markdown, in which headings, lists and tables keep their shape."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(markup, "html.parser")
    title = page.title.extract().get_text() if page.title else None
    converter = MarkdownConverter(
        heading_style="atx", strip=["a", "img"], escape_asterisks=False, escape_underscores=False
    )
    return title, converter.convert_soup(page)
