"""Scores a ranking on queries whose right tools are known."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from ..configs import UsageError
from ..tools.core.catalogue import Catalogue
from ..tools.sources.files import read_document
from .examples import check_names


@dataclass(frozen=True)
class Labelled:
    query: str
    tools: list[str]


def read_labelled(path: Path, catalogue: Catalogue) -> list[Labelled]:
    document, cases = read_document(path), []
    for number, row in enumerate(document if isinstance(document, list) else [document], 1):
        query, tools = (row.get("query"), row.get("tools")) if isinstance(row, dict) else (None, None)
        tools = [tools] if isinstance(tools, str) else tools
        if not (isinstance(query, str) and isinstance(tools, list) and all(isinstance(name, str) for name in tools)):
            raise UsageError(
                f'Entry {number} of {path} is not like {{"query": "Is it raining?", "tools": ["weather"]}}.'
            )
        check_names(catalogue, tools, f"Entry {number} of {path}")
        if tools:  # With no right tool, there is no rank to score.
            cases.append(Labelled(query, list(dict.fromkeys(tools))))
    if not cases:
        raise UsageError(f'{path} has no query with a tool to find. Name the right tools under "tools".')
    return cases


def evaluate(cases: Sequence[Labelled], rank: Callable[[str], list[str]], k: int) -> dict[str, Any]:
    gains, recalls, misses = [], [], []
    for case in cases:
        got = rank(case.query)[:k]
        places = [place for place, name in enumerate(got) if name in case.tools]
        gains.append(_gain(places) / _gain(range(min(k, len(case.tools)))))
        recalls.append(len(places) / len(case.tools))
        if missed := [name for name in case.tools if name not in got]:
            misses.append({"query": case.query, "missed": missed, "got": got})
    return {"queries": len(cases), "k": k, "ndcg": fmean(gains), "recall": fmean(recalls), "misses": misses}


def _gain(places: Sequence[int]) -> float:
    return sum(1 / math.log2(place + 2) for place in places)
