"""Requests of the README's kind: which of two things, each with its own document, is taller, older and so on."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from .sampling import Split

_FILE = Path(__file__).with_suffix(".toml")


@dataclass(frozen=True)
class Comparison:
    id: str
    group: str
    request: str
    right: str
    wrong: str


def load_comparisons(split: Split) -> list[Comparison]:
    rows = tomllib.loads(_FILE.read_text(encoding="utf-8"))[split]
    return [Comparison(f"{split}_{number}", "comparison", **row) for number, row in enumerate(rows)]


def write_documents(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for title, text in tomllib.loads(_FILE.read_text(encoding="utf-8"))["documents"].items():
        (folder / f"{title}.md").write_text(f"# {title}\n\n{text}\n", encoding="utf-8")
    return folder


def names_the_right_one(case: Comparison, answer: str) -> bool:
    """A hosted model may go on to mention the other, so the one named first counts."""
    before, found, _ = answer.casefold().partition(case.right.casefold())
    return bool(found) and case.wrong.casefold() not in before
