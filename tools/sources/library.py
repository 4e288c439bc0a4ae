"""The documents of one source: their index, their names, and which of them cannot be read."""

import os
import threading
import time
import warnings
from contextlib import suppress
from itertools import groupby
from pathlib import Path, PurePosixPath

from ...configs.errors import did_you_mean
from ..builtin import documents
from ..builtin.passages import Passage, PassageIndex
from ..core.errors import ToolError, ToolWarning
from .formats.limits import Unreadable


class Library:
    """A folder, or one file. The index is built on first use and kept in step with the files."""

    def __init__(self, source: Path) -> None:
        self.is_folder = source.is_dir()
        self.source = source.resolve() if self.is_folder else source.absolute()
        self._lock = threading.Lock()
        self._index = PassageIndex()
        self._titles: dict[str, str] = {}
        self._unreadable: dict[str, str] = {}
        self._partly_read: dict[str, str] = {}
        self._versions: dict[str, tuple[int, int]] = {}
        self._fresh_until = 0.0

    def files(self) -> dict[str, os.stat_result]:
        found = {}
        for name, entry in documents.walk(self.source) if self.is_folder else [(self.source.name, self.source)]:
            with suppress(OSError):  # It has just been deleted.
                found[name] = entry.stat(follow_symlinks=not entry.is_symlink() or os.path.exists(entry))
        return found

    def path(self, name: str) -> Path:
        return documents.located(self.source, name) if self.is_folder else self.source

    def search(self, query: str) -> tuple[list[Passage], dict[str, str]]:
        """The passages, and by file name why all or part of a file was not searched."""
        with self._lock:
            self._refresh()
            return self._index.search(query), self._unreadable | self._partly_read

    def listing(self) -> dict[str, str | None]:
        """Every file name, with why the file cannot be read."""
        with self._lock:
            self._refresh()
            return {name: self._unreadable.get(name) for name in sorted(self._versions)}

    def find(self, wanted: str) -> str:
        """The file that a name or a title stands for. A file's own name is found without parsing the others."""
        if wanted in self._versions or wanted in self.files():
            return wanted
        with self._lock:
            self._refresh()
            titles = {name: self._titles.get(name, name) for name in sorted(self._versions)}
        key = wanted.strip().replace("\\", "/").removeprefix("./").casefold()
        matches = [
            name
            for name, title in titles.items()
            if key in (title.casefold(), (path := PurePosixPath(name.casefold())).as_posix(), path.name, path.stem)
        ]
        # A name that meant a text file still does when its PDF or Word twin lies beside it.
        texts = [name for name in matches if documents.suffix_of(name) in documents.TEXT_SUFFIXES]
        matches = texts or list(filter(documents.is_document, matches)) or matches
        if len(matches) > 1:
            raise ToolError(f"{wanted!r} could be any of {', '.join(matches[:5])}. Give one of these file names.")
        if not matches:
            raise ToolError(f"The folder has no document {wanted[:200]!r}.{did_you_mean(wanted, titles, cutoff=0.6)}")
        return matches[0]

    def _refresh(self) -> None:
        if (started := time.monotonic()) < self._fresh_until:
            return
        versions = {name: (stat.st_mtime_ns, stat.st_size) for name, stat in self.files().items()}
        walk_seconds = time.monotonic() - started
        for name, _ in self._versions.items() - versions.items():
            self._index.remove(name)
            for known in self._titles, self._unreadable, self._partly_read:
                known.pop(name, None)
        for name, _ in sorted(versions.items() - self._versions.items()):
            self._add(name)
        self._versions = versions
        # A small folder is checked on every call; a large one spends at most a twentieth of its time on it.
        self._fresh_until = time.monotonic() + 20 * walk_seconds if len(versions) > 200 else 0

    def _add(self, name: str) -> None:
        try:
            document = documents.read(self.path(name))
        except Unreadable as cause:
            self._unreadable[name] = str(cause)
            if documents.is_document(name):  # The list and each search name the others, which may be thousands.
                warnings.warn(f"The document {name!r} is left out: {cause}.", ToolWarning, stacklevel=2)
            return
        self._index.add(name, document)
        self._titles[name] = document.title
        if document.scanned:
            self._partly_read[name] = f"{document.page_name} {_ranges(document.scanned)}: only a picture, with no text"


def _ranges(numbers: tuple[int, ...]) -> str:
    runs = [[number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    written = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    return ", ".join(written[:8]) + " and more" * (len(written) > 8)
