"""HotpotQA's questions, and its paragraphs as a folder of documents."""

from dataclasses import dataclass
from pathlib import Path

from .sampling import Split, read_lines, sample

# Scores compare words, so every system is asked for the answer alone.
SHORT_ANSWER = "Give only the answer, in as few words as possible: a name, a date, a number, yes or no."


@dataclass(frozen=True)
class Question:
    id: str
    group: str
    request: str
    answer: str


def load_questions(data: Path, split: Split) -> list[Question]:
    rows = read_lines(data / "hotpotqa" / "questions.jsonl")
    questions = [Question(row["id"], row["type"], row["question"], row["answer"]) for row in rows]
    return sample(([q for q in questions if q.group == group] for group in ("comparison", "bridge")), split)


def write_corpus(data: Path, folder: Path) -> Path:
    """One Markdown file a paragraph, under its title."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, row in enumerate(read_lines(data / "hotpotqa" / "corpus.jsonl")):
        if not (path := folder / f"{number}.md").exists():
            path.write_text(f"# {row['title']}\n\n{''.join(row['sentences'])}\n", encoding="utf-8")
    return folder
