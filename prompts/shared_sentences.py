"""Finds the sentences that open or close several tools' descriptions, so that a prompt can say them once."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from ..tools.core.spec import ToolSpec

# A label such as "Usage:" counts as one.
_SENTENCE = re.compile(r".+?(?:[.!?:]\s+|[。！？\n]\s*|\Z)", re.DOTALL)
_LEAST_SHARED = 40  # Characters. A shorter sentence is cheaper to repeat.


@dataclass(frozen=True)
class Group:
    """Each tool's description is `opening`, its own text and `closing`, to the letter."""

    opening: str
    own: dict[ToolSpec, str]
    closing: str


def grouped(specs: Sequence[ToolSpec]) -> list[Group]:
    """The tools that share nothing come first."""
    split = {spec: _SENTENCE.findall(spec.description) for spec in specs}
    ends = {spec: [(0, parts[0]), (-1, parts[-1])] if len(parts) > 1 else [] for spec, parts in split.items()}
    counts = Counter(end for pair in ends.values() for end in pair)
    members: dict[tuple[int, str] | None, list[ToolSpec]] = {None: []}
    for spec in specs:
        shared = (end for end in ends[spec] if counts[end] > 1 and len(end[1]) >= _LEAST_SHARED)
        members.setdefault(next(shared, None), []).append(spec)
    alone = [Group("", {spec: spec.description}, "") for spec in members.pop(None)]
    return alone + [_group({spec: split[spec] for spec in group}) for group in members.values()]


def _group(split: dict[ToolSpec, list[str]]) -> Group:
    opening = _common_start(split.values())
    rests = {spec: parts[len(opening) :] for spec, parts in split.items()}
    closing = _common_start(parts[::-1] for parts in rests.values())[::-1]
    own = {spec: "".join(parts[: len(parts) - len(closing)]) for spec, parts in rests.items()}
    return Group("".join(opening), own, "".join(closing))


def _common_start(texts: Iterable[list[str]]) -> list[str]:
    columns = zip(*texts, strict=False)
    return [column[0] for column in takewhile(lambda column: len(column) > 1 and len(set(column)) == 1, columns)]
