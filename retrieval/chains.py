"""How tools chain through identifiers: the search that gives a `movie_id`, and the tools that take one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from ..tools.shapes import properties, required
from ..tools.spec import ToolSpec
from .ranking import Hit
from .text import spaced, terms

IDENTIFIER_WORDS = frozenset(terms("id ids uuid key code sha slug"))
_FINDERS = frozenset(terms("search find lookup query"))
_LISTERS = frozenset(terms("list get resolve"))
_IN_A_FAMILY = 2
_MOST_LOOKED_AT = 100


class Chains:
    def __init__(self, specs: Sequence[ToolSpec]) -> None:
        self._specs = specs
        self._identifiers: dict[int, list[tuple[str, str]]] = {}

    def complete(self, hits: Sequence[Hit], request: str, leaders: int) -> Iterator[tuple[Hit, str]]:
        """The hits, with the tools that a plan over them would also need, and for each of those the reason.

        Past the best few, a hit gives way if others of its family are in, since a chain needs several families.
        """
        scores = {hit.row: hit.score for hit in hits}
        best = hits[:leaders]
        yield from ((hit, "") for hit in best)
        lookups = list(self._lookups(best, request))
        yield from lookups
        for hit in [*best, *(hit for hit, _ in lookups)]:
            yield from self._suppliers(hit, scores)
        families, later = Counter(self._family(hit.row) for hit in best), []
        for hit in hits[leaders:]:
            if (family := self._family(hit.row)) and families[family] >= _IN_A_FAMILY:
                later.append((hit, ""))
                continue
            families[family] += 1
            yield hit, ""
            yield from self._suppliers(hit, scores)
        yield from later

    def _lookups(self, best: Sequence[Hit], request: str) -> Iterator[tuple[Hit, str]]:
        """For each kind of thing that the request mentions, the tool that gets one by its identifier."""
        sources = {self._specs[hit.row].source for hit in best if self._family(hit.row)}
        for thing in dict.fromkeys(terms(request)) if sources else ():
            for row in self._naming.get(thing, ())[:_MOST_LOOKED_AT]:
                is_plain = (
                    self._names[row] - IDENTIFIER_WORDS - _LISTERS == {thing} and self._specs[row].source in sources
                )
                if is_plain and [needed for _, needed in self._needs(row)] == [thing]:
                    yield Hit(row, best[-1].score, 0), f"looks up a {self._needs(row)[0][0]}, of a kind in the request"

    def _suppliers(self, user: Hit, scores: dict[int, float]) -> Iterator[tuple[Hit, str]]:
        for parameter, thing in self._needs(user.row):
            options = [
                (strength, scores.get(row, 0), -len(self._specs[row].name), row)
                for row in self._naming.get(thing, ())[:_MOST_LOOKED_AT]
                if (strength := self._strength(row, user.row, parameter, thing))
            ]
            if options:
                why = f"can give the {parameter} that {self._specs[user.row].name} needs"
                yield Hit(max(options)[-1], user.score, user.view), why

    def _strength(self, row: int, user: int, parameter: str, thing: str) -> int:
        supplier, name = self._specs[row], self._names[row]
        if supplier.source != self._specs[user].source or any(thing == needed for _, needed in self._needs(row)):
            return 0
        if name & _FINDERS:
            return 3
        if _has_field(supplier.returns, parameter):
            return 2
        return int(bool(name & _LISTERS) and len(name - _LISTERS) <= 2 and supplier.effect != "write")

    def _family(self, row: int) -> tuple[str, ...]:
        """Tools that start from the same identifiers, or that list things which other tools identify."""
        if needs := self._needs(row):
            return self._specs[row].source, *(thing for _, thing in needs)
        is_listing = not required(self._specs[row].parameters) and any(
            thing == needed
            for thing in self._names[row] - _LISTERS
            for other in self._naming[thing][:_MOST_LOOKED_AT]
            for _, needed in self._needs(other)
        )
        return (self._specs[row].source,) if is_listing else ()

    def _needs(self, row: int) -> list[tuple[str, str]]:
        """Required parameters such as `movie_id`, each with the thing that it identifies."""
        if row not in self._identifiers:
            named = ((name, terms(spaced(name))) for name in sorted(required(self._specs[row].parameters)))
            self._identifiers[row] = [
                (name, words[-2]) for name, words in named if words[1:] and words[-1] in IDENTIFIER_WORDS
            ]
        return self._identifiers[row]

    @cached_property
    def _names(self) -> list[frozenset[str]]:
        return [frozenset(terms(spaced(spec.name))) for spec in self._specs]

    @cached_property
    def _naming(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, name in enumerate(self._names):
            for term in name:
                rows[term].append(row)
        return dict(rows)


def _has_field(schema: Any, name: str, depth: int = 4) -> bool:
    if not isinstance(schema, dict) or not depth:
        return False
    fields = properties(schema)
    return name in fields or any(_has_field(part, name, depth - 1) for part in [*fields.values(), schema.get("items")])
