"""Seeded samples, in two parts that share no case: one to tune on and one to report."""

import json
import random
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal, TypeVar

from planfold.configs import UsageError

Split = Literal["report", "tune"]
T = TypeVar("T")
SEED = 0


def read_lines(path: Path) -> list[Any]:
    try:
        return [json.loads(line) for line in path.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. docs/benchmarks.md lists the data.") from None
    except ValueError as error:
        raise UsageError(f"{path} is not JSON Lines in UTF-8: {error}") from None


def sample(groups: Iterable[Sequence[T]], split: Split) -> list[T]:
    """One part of each group, shuffled. Groups take turns, so that a run cut short is still a balanced sample."""
    parts = []
    for group in groups:
        shuffled = random.Random(SEED).sample(group, len(group))
        boundary = len(shuffled) - len(shuffled) // 3
        parts.append(shuffled[:boundary] if split == "report" else shuffled[boundary:])
    return [case for turn in zip_longest(*parts) for case in turn if case is not None]
