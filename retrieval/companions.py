"""A request names a payee, and the tool wants an IBAN. No word of the request matches the look-up between them."""

from collections.abc import Sequence
from functools import cache
from itertools import takewhile
from typing import TYPE_CHECKING

from ..tools.core.shapes import required
from ..tools.core.spec import ToolSpec
from .relations import LOOK_UP_WORDS
from .text import spaced, terms

if TYPE_CHECKING:
    from .dense import DenseIndex

_NEIGHBOURS = 40
_LEAST_LIKENESS = 0.3
_DESCRIPTION_TERMS = 6
_BEFORE_THE_INPUT = {"by", "based", "from", "for", "of", "with", "using"}


class Companions:
    def __init__(self, specs: Sequence[ToolSpec], dense: "DenseIndex") -> None:
        self._specs = specs
        self._dense = dense
        self.of = cache(self._of)

    def _of(self, row: int) -> list[tuple[int, str]]:
        """For each required parameter, the most alike tool whose name says that it gives such a thing."""
        vector = self._dense.vectors[row][None]
        near = self._dense.nearest(vector, _NEIGHBOURS)
        alike = sorted(zip(self._dense.similarity(vector, near)[0].tolist(), near.tolist(), strict=True), reverse=True)
        others = [other for likeness, other in alike[:_NEIGHBOURS] if likeness >= _LEAST_LIKENESS and other != row]
        gives = {other: thing for other in others if (thing := _thing_given(self._specs[other]))}
        found: dict[int, str] = {}
        for name, words in _parameter_words(self._specs[row]).items():
            givers = (other for other, thing in gives.items() if thing <= words)
            for other in [other for other in givers if name not in required(self._specs[other].parameters)][:1]:
                found.setdefault(other, name)
        return list(found.items())


def _thing_given(spec: ToolSpec) -> set[str]:
    """`find_iban_by_payee` gives an IBAN."""
    words = spaced(spec.name.rpartition("__")[2]).lower().split()
    named = terms(" ".join(takewhile(lambda word: word not in _BEFORE_THE_INPUT, words)))
    is_look_up = spec.effect != "write" and named and named[0] in LOOK_UP_WORDS
    return set(named[1:]) if is_look_up else set()


def _parameter_words(spec: ToolSpec) -> dict[str, set[str]]:
    words = {}
    for name in required(spec.parameters):
        schema = spec.parameters["properties"].get(name)
        description = schema.get("description", "") if isinstance(schema, dict) else ""
        words[name] = {*terms(spaced(str(name))), *terms(str(description))[:_DESCRIPTION_TERMS]}
    return words
