"""Results kept case by case, so that a run can stop at any moment and go on later."""

import json
import re
from pathlib import Path
from typing import Any

from planfold.configs import UsageError

VERSION = 1


class Journal:
    """A folder with one JSON file a key. Files appear whole, so several processes can share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> dict[str, Any] | None:
        if not (path := self._path(key)).exists():
            return None
        entry = json.loads(path.read_bytes())
        if entry.pop("version") != VERSION:
            raise UsageError(f"{path} was written by a newer benchmark. Update the checkout, or delete {self.folder}.")
        return entry

    def put(self, key: str, entry: dict[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self._path(key).with_suffix(".partial")
        partial.write_text(json.dumps({"version": VERSION} | entry), encoding="utf-8")
        partial.replace(self._path(key))

    def _path(self, key: str) -> Path:
        return self.folder / f"{file_name(key)}.json"


def file_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "-", text)
