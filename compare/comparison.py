"""What `compare` returns. Its turns stay on disk, and are read as they are asked for."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from ..configs import UsageError
from .page import page
from .results import VERDICTS, open_results
from .wording import sentences


@dataclass(frozen=True)
class Comparison:
    summary: dict[str, Any]
    """Plain JSON, which docs/compare.md describes."""
    results: Path
    _fingerprint: str

    @property
    def is_same(self) -> bool:
        """Whether every entry was read, and every turn was played and had the same writes."""
        summary = self.summary
        return summary["verdicts"]["same"] == summary["turns_in_log"] and not summary["unreadable"]

    def __str__(self) -> str:
        return "\n".join(sentences(self.summary))

    def turns(self) -> Iterator[dict[str, Any]]:
        """Those that differ come first."""
        with open_results(self.results, self._fingerprint) as results:
            for verdict in VERDICTS:
                for _, turn in results.turns(self.summary["conversations"], verdict):
                    yield turn

    def unreadable(self) -> Iterator[dict[str, str]]:
        with open_results(self.results, self._fingerprint) as results:
            yield from results.unreadable()

    def write_page(self, path: str | Path) -> None:
        try:
            with open(path, "w", encoding="utf-8") as file:
                file.writelines(page(self.summary, self.turns(), self.unreadable()))
        except OSError as error:
            raise UsageError(f"Cannot write the page to {path}: {error.strerror}.") from None

    def write_json(self, file: TextIO) -> None:
        """One object, written a turn at a time."""
        file.write(f'{{"summary": {json.dumps(self.summary, indent=2)}')
        for name, entries in (("unreadable", self.unreadable()), ("turns", self.turns())):
            file.write(f',\n"{name}": [')
            for place, entry in enumerate(entries):
                file.write(f"{',' * bool(place)}\n{json.dumps(entry)}")
            file.write("\n]")
        file.write("}\n")
