"""Finds, by words alone, the tools that a small model would call only because it is shown them."""

from collections.abc import Sequence

from ..tools.shapes import required
from ..tools.spec import ToolSpec
from .chains import IDENTIFIER_WORDS
from .documents import documentation
from .text import clauses, spaced, terms

_VAGUE = frozenset(terms("get find look search give show tell calculate use make want given specific base"))


def needless(specs: Sequence[ToolSpec], request: str) -> set[str]:
    """A tool is needless if another shares all its words with the request and two more, and it supplies no input."""
    asked = telling_words(request)
    shared = {spec.name: asked & telling_words(f"{spaced(spec.name)} {documentation(spec)}") for spec in specs}
    named = {spec.name: asked & telling_words(spaced(spec.name)) for spec in specs}

    def outdoes(one: str, other: str) -> bool:
        return shared[one] > shared[other] and named[one] >= named[other] and len(shared[one] - shared[other]) > 1

    kept = [spec for spec in specs if not any(outdoes(other.name, spec.name) for other in specs)]
    explained = set().union(*(shared[spec.name] for spec in kept))
    if any(len(words) > 1 and words.isdisjoint(explained) for words in map(telling_words, clauses(request))):
        return set()  # That part of the request may mean any tool, in other words.
    return {spec.name for spec in specs if spec not in kept and not any(_may_supply(spec, user) for user in kept)}


def _may_supply(supplier: ToolSpec, user: ToolSpec) -> bool:
    given = telling_words(spaced(supplier.name)) | telling_words(
        spaced(" ".join((supplier.returns or {}).get("properties") or ()))
    )
    needs = [telling_words(spaced(name)) for name in {*required(user.parameters)} - {*required(supplier.parameters)}]
    return any(need & IDENTIFIER_WORDS or (need and need <= given) for need in needs)


def telling_words(text: str) -> set[str]:
    return {term for term in terms(text) if not term.isdecimal()} - _VAGUE
