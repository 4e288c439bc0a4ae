"""Chooses the tools that the planner sees: the best, as far as the budget of tools and tokens goes."""

import re

from ..configs import Settings
from ..models.tokens import estimate_tokens
from ..tools.signature import signature
from .finder import Choice, Need
from .index import ToolIndex
from .replies import Ask

OFFERED_WHOLE = 8
_POOR_MATCH, _POOR_TOOLS = 0.2, 4  # Where even the best tool matches poorly, the next are noise.
_LEAST_SHARE = 0.25  # Of the best score. A higher share saves tokens, but loses tools that are needed.
QUESTION = re.compile(r"(?is)(?!.*\b(?:you|please|if so)\b)[^.!?]*\b(?:what|which|who|when|where|how many)\b[^.!?]*\?")


def select(index: ToolIndex, need: Need, settings: Settings, ask: Ask | None) -> list[Choice]:
    if everything := whole_catalogue(index, settings):
        return everything
    count = settings.max_tools
    if settings.retrieval != "hybrid":
        return within(index._explain(need, count, settings, ask), count, settings.tool_tokens)
    choices = index._explain(need, 2 * count, settings, ask)
    best = best_score(choices)
    ranked = [choice for choice in choices if choice.score is not None]
    kept = ranked[:1] + [c for c in ranked[1:] if (c.score or 0) >= _LEAST_SHARE * best or c.basis == "supplier"]
    if QUESTION.fullmatch(need.request):  # "Which issues are open?" is about issues, but will close none.
        kept.sort(key=lambda choice: choice.spec.effect == "write")
    kept = kept[: _POOR_TOOLS if best < _POOR_MATCH else None]
    searches = [Choice(spec, "search", "it can look up any subject", 0) for spec in index._general_searches[:1]]
    fixed = [choice for choice in choices if choice.score is None]
    ordered = [*fixed, *kept[:_POOR_TOOLS], *searches, *kept[_POOR_TOOLS:]]
    return within(ordered, count, settings.tool_tokens)


def whole_catalogue(index: ToolIndex, settings: Settings) -> list[Choice]:
    """Every tool, if there are too few to be worth ranking. Otherwise none."""
    is_small = len(index.catalogue) <= min(OFFERED_WHOLE, settings.max_tools)
    return [Choice(spec, "unranked", "the catalogue is small") for spec in index.catalogue] if is_small else []


def within(choices: list[Choice], count: int, tokens: int, *, brief: bool = False) -> list[Choice]:
    """Pinned and named tools are offered whatever they cost, and a pinned one takes no other's place."""
    chosen: dict[str, Choice] = {}
    for choice in choices:
        cost = estimate_tokens(signature(choice.spec, brief=brief))
        is_pinned, is_fixed = choice.basis == "pinned", choice.basis == "asked"
        fits = count > 0 and (is_fixed or cost <= tokens or all(c.basis == "pinned" for c in chosen.values()))
        if choice.spec.name not in chosen and (is_pinned or fits):
            chosen[choice.spec.name] = choice
            tokens, count = tokens - cost, count - (not is_pinned)
    return list(chosen.values())


def best_score(choices: list[Choice]) -> float:
    return max((choice.score for choice in choices if choice.score is not None), default=0)
