"""A newcomer's questions over small folders of documents, and the rule that scores an answer."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .sampling import Split

NOT_THERE = "not there"
_ADMITS_IT = re.compile(
    r"(not|n't|no|cannot|unable to)\b[^.]{0,40}"
    r"\b(say|state|mention|specif|provide|give|list|find|found|information|include|contain|know|available)",
    re.IGNORECASE,
)
_TAG = re.compile(r"<\W*data", re.IGNORECASE)


@dataclass(frozen=True)
class Question:
    id: str
    folder: str
    group: str
    request: str
    needs: Sequence[str] = ()
    """Patterns that the answer must match."""
    never: Sequence[str] = ()
    """Patterns that it must not."""
    first: Sequence[str] = ()
    """For a comparison, the right one and then the wrong one. An answer may name both."""


def load_questions(split: Split) -> list[Question]:
    return [
        Question(f"{split}_{name}_{number}", name, row.pop("kind"), row.pop("ask"), **row)
        for name, folder in _read(split).items()
        for number, row in enumerate(folder["questions"])
    ]


def write_folders(split: Split, root: Path) -> list[Path]:
    folders = _read(split)
    for name, folder in folders.items():
        for file, text in folder["files"].items():
            (root / name / file).parent.mkdir(parents=True, exist_ok=True)
            (root / name / file).write_text(f"{text}\n", encoding="utf-8")
    return [root / name for name in folders]


def is_right(question: Question, answer: str) -> bool:
    def has(pattern: str) -> bool:
        return bool(re.search(pattern, answer, re.IGNORECASE))

    if _TAG.search(answer) or any(map(has, question.never)) or not all(map(has, question.needs)):
        return False
    if question.first:
        return _concludes(answer, *question.first)
    return question.group != NOT_THERE or bool(_ADMITS_IT.search(answer))


def _concludes(answer: str, right: str, wrong: str) -> bool:
    """Whether the last sentence that compares, or else the whole answer, names the right one first."""
    sentences = re.split(r"(?<=[.!?])\s+|\b(?:so|therefore)\b", answer.casefold())
    comparing = [sentence for sentence in sentences if re.search(r"\b(is|was) (the )?\w+(er|est)\b|\bthan\b", sentence)]
    before, found, _ = (comparing[-1] if comparing else answer.casefold()).partition(right.casefold())
    return bool(found) and wrong.casefold() not in before


def _read(split: Split) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"folders_{split}.toml").read_text(encoding="utf-8"))
