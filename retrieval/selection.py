"""Chooses the tools that the planner sees: the best, as far as the budget of tools and tokens goes."""

import re

from ..configs import Settings
from ..models.tokens import estimate_tokens
from ..tools.signature import signature
from ..tools.spec import ToolSpec
from .documents import documentation
from .finder import Choice, Need
from .index import ToolIndex
from .needless import needless, telling_words
from .replies import Ask
from .text import spaced

OFFERED_WHOLE = 8
_SMALL = "the catalogue is small"
_POOR_MATCH, _POOR_TOOLS = 0.2, 4  # Where even the best tool matches poorly, the next are noise.
_LEAST_SHARE = 0.25  # Of the best score. A higher share saves tokens, but loses tools that are needed.
_QUESTION = re.compile(r"(?is)(?!.*\b(?:you|please|if so)\b)[^.!?]*\b(?:what|which|who|when|where|how many)\b[^.!?]*\?")
# A small model reads slowly, and calls whatever it is shown.
_BRIEF_TOOLS, _BRIEF_TOKENS, _BRIEF_MARGIN = 4, 450, 0.15


def select(index: ToolIndex, need: Need, settings: Settings, ask: Ask | None) -> list[Choice]:
    if len(index.catalogue) <= min(OFFERED_WHOLE, settings.max_tools):
        choices = [Choice(spec, _SMALL) for spec in index.catalogue]
    else:
        choices = (_for_small_model if need.brief else _for_large_model)(index, need, settings, ask)
    return _without_needless(choices, need, settings) if need.brief else choices


def _for_large_model(index: ToolIndex, need: Need, settings: Settings, ask: Ask | None) -> list[Choice]:
    count = settings.max_tools
    if settings.retrieval != "hybrid":
        return _within(index._explain(need, count, settings, ask), count, settings.tool_tokens, brief=False)
    choices = index._explain(need, 2 * count, settings, ask)
    best = _best(choices)
    ranked = [choice for choice in choices if choice.score is not None]
    kept = [choice for choice in ranked[1:] if (choice.score or 0) >= _LEAST_SHARE * best or _is_supplier(choice)]
    kept = [*ranked[:1], *kept]
    if _QUESTION.fullmatch(need.request):  # "Which issues are open?" is about issues, but will close none.
        kept.sort(key=lambda choice: choice.spec.effect == "write")
    kept = kept[: _POOR_TOOLS if best < _POOR_MATCH else None]
    searches = [Choice(spec, "it can look up any subject", 0) for spec in index._general_searches[:1]]
    fixed = [choice for choice in choices if choice.score is None]
    ordered = [*fixed, *kept[:_POOR_TOOLS], *searches, *kept[_POOR_TOOLS:]]
    return _within(ordered, count, settings.tool_tokens, brief=False)


def _for_small_model(index: ToolIndex, need: Need, settings: Settings, ask: Ask | None) -> list[Choice]:
    count = settings.max_tools if "max_tools" in settings.model_fields_set else _BRIEF_TOOLS
    tokens = settings.tool_tokens if "tool_tokens" in settings.model_fields_set else _BRIEF_TOKENS
    choices = index._explain(need, count, settings, ask)
    floor = _best(choices) - _BRIEF_MARGIN
    near = [choice for choice in choices if choice.score is None or choice.score >= floor]
    if settings.retrieval == "hybrid" and need.stands_alone:
        near = _without_rivals(near, need.request, index._general_searches)
        if _QUESTION.fullmatch(need.request) and not re.search(r"\d", need.request):  # It gives nothing to work on.
            near.sort(key=lambda choice: choice.spec not in index._general_searches)
    return _within(near, count, tokens, brief=True)


def _without_rivals(choices: list[Choice], request: str, searches: list[ToolSpec]) -> list[Choice]:
    """Shown two tools for one job, a small model calls both. The ranking chooses between them better than it does."""
    kept: list[Choice] = []
    unexplained = telling_words(request)
    for choice in choices:
        is_rival = choice.score is not None and not _is_supplier(choice) and choice.spec not in searches
        is_rival = is_rival and any(_part(choice) == _part(other) for other in kept)
        if not is_rival or unexplained & telling_words(spaced(choice.spec.name)):
            kept.append(choice)
            unexplained -= telling_words(f"{spaced(choice.spec.name)} {documentation(choice.spec)}")
    return kept


def _part(choice: Choice) -> str:
    """Of the request, that a tool was chosen for."""
    return choice.why.removesuffix(" and words")


def _without_needless(choices: list[Choice], need: Need, settings: Settings) -> list[Choice]:
    if not need.stands_alone:
        return choices
    # What ranks first by meaning stays, and so does what is there for a reason other than its rank.
    ranked = [choice for choice in choices if choice.score is not None]
    doubtful = [choice for choice in choices if choice.why == _SMALL] + [c for c in ranked[1:] if not _is_supplier(c)]
    left_out = needless([choice.spec for choice in choices], need.request) - {*settings.pinned_tools}
    return [choice for choice in choices if not (choice in doubtful and choice.spec.name in left_out)]


def _within(choices: list[Choice], count: int, tokens: int, *, brief: bool) -> list[Choice]:
    """Pinned and named tools are offered whatever they cost, and a pinned one takes no other's place."""
    chosen: dict[str, Choice] = {}
    for choice in choices:
        cost = estimate_tokens(signature(choice.spec, brief=brief))
        is_fixed = choice.score is None and not choice.why.startswith("used")
        is_pinned = choice.why == "pinned"
        fits = count > 0 and (is_fixed or cost <= tokens or all(c.why == "pinned" for c in chosen.values()))
        if choice.spec.name not in chosen and (is_pinned or fits):
            chosen[choice.spec.name] = choice
            tokens, count = tokens - cost, count - (not is_pinned)
    return list(chosen.values())


def _best(choices: list[Choice]) -> float:
    return max((choice.score for choice in choices if choice.score is not None), default=0)


def _is_supplier(choice: Choice) -> bool:
    return not choice.why.startswith("matches")
