"""Chooses the tools that a small model sees. It reads slowly, and calls whatever it is shown, so it is shown less."""

from collections.abc import Sequence
from itertools import permutations

from ..configs import Settings
from ..tools.core.shapes import properties, required
from ..tools.core.spec import ToolSpec
from .documents import documentation
from .finder import Choice, Need
from .index import ToolIndex
from .relations import IDENTIFIER_WORDS
from .replies import Ask
from .selection import best_score, whole_catalogue, within
from .text import clauses, spaced, terms

_TOOLS = 4
_TOKENS = 900
_MARGIN = 0.15
_VAGUE = frozenset(terms("get find look search give show tell calculate use make want given specific base"))


def select_for_small_model(index: ToolIndex, need: Need, settings: Settings, ask: Ask | None) -> list[Choice]:
    choices = whole_catalogue(index, settings) or _nearest(index, need, settings, ask)
    if not need.stands_alone:
        return choices
    left_out = needless([choice.spec for choice in choices], need.request) - {*settings.pinned_tools}
    # What ranks first stays, and so does what is there for a reason other than its rank.
    first = next((choice for choice in choices if choice.score is not None), None)
    return [c for c in choices if c is first or c.basis not in ("match", "unranked") or c.spec.name not in left_out]


def _nearest(index: ToolIndex, need: Need, settings: Settings, ask: Ask | None) -> list[Choice]:
    count = settings.max_tools if "max_tools" in settings.model_fields_set else _TOOLS
    tokens = settings.tool_tokens if "tool_tokens" in settings.model_fields_set else _TOKENS
    choices = index._explain(need, count, settings, ask)
    floor = best_score(choices) - _MARGIN
    near = [choice for choice in choices if choice.score is None or choice.score >= floor]
    if settings.retrieval == "hybrid" and need.stands_alone:
        near = _without_rivals(near, need.request, index._general_searches)
    return within(near, count, tokens)


def _without_rivals(choices: list[Choice], request: str, searches: list[ToolSpec]) -> list[Choice]:
    """Shown two tools for one job, a small model calls both. The ranking chooses between them better than it does."""
    kept: list[Choice] = []
    unexplained = _telling_words(request)
    for choice in choices:
        is_rival = choice.basis == "match" and choice.spec not in searches and any(choice.view == c.view for c in kept)
        if not is_rival or unexplained & _words_in(choice.spec.name):
            kept.append(choice)
            unexplained -= _explained_by(choice.spec)
    return kept


def needless(specs: Sequence[ToolSpec], request: str) -> set[str]:
    """A tool is needless if another shares all its words with the request and two more, and it supplies no input."""
    asked = _telling_words(request)
    shared = {spec.name: asked & _explained_by(spec) for spec in specs}
    named = {spec.name: asked & _words_in(spec.name) for spec in specs}

    def outdoes(one: str, other: str) -> bool:
        return shared[one] > shared[other] and named[one] >= named[other] and len(shared[one] - shared[other]) > 1

    kept = [spec for spec in specs if not any(outdoes(other.name, spec.name) for other in specs)]
    explained = set().union(*(shared[spec.name] for spec in kept))
    if any(len(words) > 1 and words.isdisjoint(explained) for words in map(_telling_words, clauses(request))):
        return set()  # That part of the request may mean any tool, in other words.
    gives = {spec: _words_in(spec.name, *properties(spec.returns or {})) for spec in specs if spec not in kept}
    return {spec.name for spec, given in gives.items() if not any(_may_supply(spec, user, given) for user in kept)}


def seems_unrelated(specs: Sequence[ToolSpec], request: str) -> bool:
    """Whether no tool shares more than one word with the request. One may still fit, in other words."""
    asked = _telling_words(request)
    return all(len(asked & _explained_by(spec)) <= 1 for spec in specs)


def may_chain(specs: Sequence[ToolSpec]) -> bool:
    """Whether one of these tools needs an identifier, or a field of a result, that another may give."""
    return any(
        _may_supply(one, other, _words_in(*properties(one.returns or {}))) for one, other in permutations(specs, 2)
    )


def _may_supply(supplier: ToolSpec, user: ToolSpec, given: set[str]) -> bool:
    needs = [_words_in(name) for name in {*required(user.parameters)} - {*required(supplier.parameters)}]
    return any(need & IDENTIFIER_WORDS or (need and need <= given) for need in needs)


def _telling_words(text: str) -> set[str]:
    return {term for term in terms(text) if not term.isdecimal()} - _VAGUE


def _explained_by(spec: ToolSpec) -> set[str]:
    """The words of a request that this tool would account for."""
    return _telling_words(f"{spaced(spec.name)} {documentation(spec)}")


def _words_in(*names: str) -> set[str]:
    return _telling_words(spaced(" ".join(names)))
