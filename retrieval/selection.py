"""Chooses the tools that the planner sees: the best, as far as the budget of tools and tokens goes."""

from ..configs import Settings
from ..models.tokens import estimate_tokens
from ..tools.signature import signature
from .finder import Choice, Need
from .index import ToolIndex
from .needless import needless
from .replies import Ask

OFFERED_WHOLE = 8
_SMALL = "the catalogue is small"
# A small model reads slowly, and calls whatever it is shown.
_BRIEF_TOOLS, _BRIEF_TOKENS, _BRIEF_MARGIN = 4, 450, 0.15


def select(index: ToolIndex, need: Need, settings: Settings, ask: Ask | None) -> list[Choice]:
    choices = _within_budget(index, need, settings, ask)
    if not need.brief or need.history or need.capabilities or need.keep:  # Then the request does not say it all.
        return choices
    ranked = [choice for choice in choices if choice.score is not None]
    # What ranks first by meaning stays, and so does what is there for a reason other than its rank.
    doubtful = {c.spec.name for c in choices if c.why == _SMALL or (c in ranked[1:] and c.why.startswith("matches"))}
    left_out = (needless([choice.spec for choice in choices], need.request) & doubtful) - {*settings.pinned_tools}
    return [choice for choice in choices if choice.spec.name not in left_out]


def _within_budget(index: ToolIndex, need: Need, settings: Settings, ask: Ask | None) -> list[Choice]:
    if len(index.catalogue) <= min(OFFERED_WHOLE, settings.max_tools):
        return [Choice(spec, _SMALL) for spec in index.catalogue]
    count, tokens = settings.max_tools, settings.tool_tokens
    if need.brief:
        count = count if "max_tools" in settings.model_fields_set else _BRIEF_TOOLS
        tokens = tokens if "tool_tokens" in settings.model_fields_set else _BRIEF_TOKENS
    choices = index._explain(need, count, settings, ask)
    floor = max((choice.score for choice in choices if choice.score is not None), default=0) - _BRIEF_MARGIN
    chosen: list[Choice] = []
    for choice in choices:
        cost = estimate_tokens(signature(choice.spec, brief=need.brief))
        is_fixed = choice.score is None and not choice.why.startswith("used")
        is_far = need.brief and choice.score is not None and choice.score < floor
        if is_fixed or not chosen or (cost <= tokens and not is_far):
            chosen.append(choice)
            tokens -= cost
    return chosen
