"""Chooses the tools that the planner sees: the likely ones whole, and only the names of the doubtful."""

from dataclasses import replace

from ..configs import Settings
from ..models.tokens import estimate_tokens
from ..tools.core.signature import signature
from .finder import Choice, Need
from .index import ToolIndex
from .replies import Ask

OFFERED_WHOLE = 8
_FEWEST = 3  # These are offered however unlikely.
_LEAST_CHANCE = 0.001  # For a name.
_TOKENS_OF_A_MISS = 3000  # What a further model call is taken to be worth, in money and in time.
_WITH_COMPANIONS = 2
_POOR_MATCH = 0.2  # Where even the best tool matches so poorly, as for small talk, the next are noise.
_POOR_BESIDE_A_SEARCH = 0.3  # A question about some subject is then most likely for the search.


def select(
    index: ToolIndex, need: Need, settings: Settings, ask: Ask | None, *, is_listed: bool = False
) -> list[Choice]:
    """`is_listed` says that the model has the names of all the tools already."""
    if everything := whole_catalogue(index, settings):
        return everything
    count = settings.max_tools if settings.retrieval == "hybrid" else settings.plain_count
    if settings.retrieval != "hybrid":
        return within(index._explain(need, count, settings, ask), count, settings.tool_tokens)
    choices = index._explain(need, 2 * count, settings, ask)
    fixed = [choice for choice in choices if choice.score is None]
    ranked = [choice for choice in choices if choice.score is not None]
    searches = [Choice(spec, "search", "it can look up any subject", 0) for spec in index._general_searches[:1]]
    is_poor = best_score(ranked) < (_POOR_BESIDE_A_SEARCH if searches else _POOR_MATCH)
    others = [choice for choice in ranked[_FEWEST : _FEWEST + 1 if is_poor else None] if choice.chance >= _LEAST_CHANCE]
    likely = [choice for choice in others if choice.chance * _TOKENS_OF_A_MISS >= _tokens(choice)]
    likely.sort(key=lambda choice: -choice.chance / _tokens(choice) ** 0.5)
    best = [*fixed, *ranked[:_FEWEST], *searches]
    leaders = [choice for choice in fixed if choice.basis == "asked"] + ranked[: 0 if is_poor else _WITH_COMPANIONS]
    companions = [one for leader in leaders for one in index._finder("hybrid").companions(leader.spec)]
    tokens = settings.tool_tokens
    if "tool_tokens" not in settings.model_fields_set:  # A long text must not cost a likely tool its place.
        tokens = max(tokens, sum(map(_tokens, best)))
    documented = within([*best, *companions, *likely], count, tokens)
    taken = {choice.spec.name for choice in documented}
    doubtful = [] if is_listed else [choice for choice in ranked[:_FEWEST] + others if choice.spec.name not in taken]
    return documented + [replace(choice, is_name_only=True) for choice in doubtful[: max(0, count - len(documented))]]


def whole_catalogue(index: ToolIndex, settings: Settings) -> list[Choice]:
    """Every tool, if there are too few to be worth ranking. Otherwise none."""
    is_small = len(index.catalogue) <= min(OFFERED_WHOLE, settings.max_tools)
    return [Choice(spec, "unranked", "the catalogue is small") for spec in index.catalogue] if is_small else []


def within(choices: list[Choice], count: int, tokens: int) -> list[Choice]:
    """Pinned and named tools are offered whatever they cost, and a pinned one takes no other's place."""
    chosen: dict[str, Choice] = {}
    for choice in choices:
        cost = _tokens(choice)
        is_pinned, is_fixed = choice.basis == "pinned", choice.basis == "asked"
        fits = count > 0 and (is_fixed or cost <= tokens or all(c.basis == "pinned" for c in chosen.values()))
        if choice.spec.name not in chosen and (is_pinned or fits):
            chosen[choice.spec.name] = choice
            tokens, count = tokens - cost, count - (not is_pinned)
    return list(chosen.values())


def best_score(choices: list[Choice]) -> float:
    return max((choice.score for choice in choices if choice.score is not None), default=0)


def _tokens(choice: Choice) -> int:
    return estimate_tokens(signature(choice.spec))
