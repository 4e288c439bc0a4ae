"""How tools belong together: by their service, and through identifiers, as a search gives the id that others take."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..tools.core.shapes import properties, required
from ..tools.core.spec import ToolSpec
from .text import spaced, terms

IDENTIFIER_WORDS = frozenset(terms("id ids uuid key code sha slug uri"))
_FINDERS = frozenset(terms("search find lookup query"))
_GETTERS = frozenset(terms("list get resolve"))
LOOK_UP_WORDS = _FINDERS | _GETTERS
_MOST_SUPPLIERS = 10


@dataclass(frozen=True)
class Supply:
    row: int
    parameter: str
    is_search: bool
    """Whether it searches for that kind of thing. Otherwise its result has a field of the parameter's name."""
    share: float
    """Less than 1 where other tools can give the same."""


class Relations:
    """All but the services is worked out for a tool or a service when it first matches, so a large index opens fast."""

    def __init__(self, specs: Sequence[ToolSpec]) -> None:
        self.specs = specs
        numbers: dict[tuple[str, str], int] = {}
        keys = ((spec.source, spec.name.rpartition("__")[0]) for spec in specs)
        self.service = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
        """By row. Tools of one source share a service, unless names such as `crm__find` tell them apart."""
        self.service_size = np.bincount(self.service)
        self.name_terms, self.suppliers = cache(self._name_terms), cache(self._suppliers)
        self._offers = cache(self._offers_of)

    def members(self, service: int) -> list[int]:
        return np.flatnonzero(self.service == service).tolist()

    def _name_terms(self, row: int) -> frozenset[str]:
        return frozenset(terms(spaced(self.specs[row].name.rpartition("__")[2])))

    def _suppliers(self, row: int) -> list[Supply]:
        if not (needs := self._needs(row)):
            return []
        searches, fields = self._offers(self.service[row])
        found = []
        for parameter, words in needs.items():
            # A bare `id` is of the thing that the tool is named after.
            things = {words[-2]} if words[1:] else self.name_terms(row) - _GETTERS - IDENTIFIER_WORDS
            finders = sorted({other for thing in things for other in searches.get(thing, ())[:_MOST_SUPPLIERS]})
            found += [Supply(other, parameter, True, 1) for other in finders if parameter not in self._needs(other)]
            givers = fields.get("".join(words), [])
            found += [Supply(other, parameter, False, len(givers) ** -0.5) for other in givers[:_MOST_SUPPLIERS]]
        return [supply for supply in found if supply.row != row]

    def _needs(self, row: int) -> dict[str, list[str]]:
        """Required parameters such as `movie_id`, with their words."""
        named = ((name, terms(spaced(str(name)))) for name in required(self.specs[row].parameters))
        return {name: words for name, words in named if words and words[-1] in IDENTIFIER_WORDS}

    def _offers_of(self, service: int) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """Its searches by the things that they name, and its tools by the fields that they give but do not take."""
        searches, fields = defaultdict(list), defaultdict(list)
        words_of = cache(lambda name: "".join(terms(spaced(str(name)))))
        for row in self.members(service):
            spec, name = self.specs[row], self.name_terms(row)
            for thing in name - _FINDERS if name & _FINDERS else ():
                searches[thing].append(row)
            for field in {*map(words_of, _fields(spec.returns))} - {*map(words_of, required(spec.parameters))}:
                fields[field].append(row)
        return searches, fields


def _fields(schema: Any, depth: int = 4) -> Iterator[str]:
    if isinstance(schema, dict) and depth:
        yield from (fields := properties(schema))
        for part in (*fields.values(), schema.get("items")):
            yield from _fields(part, depth - 1)
