"""Which of two things is larger or earlier. A small model can read both figures and tell which way the question runs,
but it cannot compare numbers: it mostly takes the first. So it writes up to that point, and the program compares."""

import re
from collections.abc import Mapping

from ..plan.gbnf import either, text

_COMPARATIVE = re.compile(r"(?i)\b(?:(?:is|was) (?!a |the )\w+er|more|fewer|first|earlier|later)\b.*\bor\b")
_FIGURE = r"-?\d+(?:,\d{3})*(?:\.\d+)?"
_WANTS_LARGER = {"larger number": True, "later year": True, "smaller number": False, "earlier year": False}
_FACT = rf"(.+?): ({_FIGURE})( [a-z]+)?\. "
_UNFINISHED = re.compile(rf"{_FACT}{_FACT}The ({'|'.join(_WANTS_LARGER)}) is")


def comparison_grammar(request: str, found: Mapping[str, str]) -> str | None:
    """`found` holds each search's result by its query. A thing's figure must come from its own result."""
    figures = {query: set(re.findall(rf"(?<![\w.]){_FIGURE}", result)) for query, result in found.items()}
    if len(found) != 2 or not (_COMPARATIVE.search(request) and all(q in request and figures[q] for q in found)):
        return None
    facts = [f'{text(f"{q}: ")} {either(map(text, sorted(figures[q])))} (" " [a-z]+)? ". "' for q in found]
    return f'root ::= {" ".join(facts)} "The " {either(map(text, _WANTS_LARGER))} " is"'


def concluded(reply: str) -> str:
    if not (said := _UNFINISHED.fullmatch(reply)):
        return reply
    facts = [said.groups("")[:3], said.groups("")[3:6]]
    if len({unit.removesuffix("s") for _, _, unit in facts}) > 1:
        return f"{reply} unclear, since the units differ."
    low, high = sorted(facts, key=lambda fact: float(fact[1].replace(",", "")))
    name, figure, _ = high if _WANTS_LARGER[said[7]] else low
    return f"{reply} neither: the figures are the same." if low[1] == high[1] else f"{reply} {figure}.\nAnswer: {name}"
