"""Which tool yields what another one needs, such as the search that gives a `movie_id`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from ..tools.shapes import required
from ..tools.spec import ToolSpec
from .text import spaced, terms

_KEYS = frozenset(terms("id ids uuid key code sha slug"))
_FINDERS = frozenset(terms("search find lookup query"))
_LISTERS = frozenset(terms("list get resolve"))


class Suppliers:
    def __init__(self, specs: Sequence[ToolSpec]) -> None:
        self._specs = specs

    def of(self, row: int, scores: Mapping[int, float]) -> Iterator[tuple[int, str]]:
        """For each identifier that a tool requires, the likeliest tool to give it, and the parameter's name."""
        spec = self._specs[row]
        for parameter, thing in _identifiers(spec):
            options = [
                (strength, scores.get(other, 0), -len(self._specs[other].name), other)
                for other in self._naming.get(thing, ())[:200]
                if other != row and (strength := self._strength(self._specs[other], spec, parameter, thing))
            ]
            if options:
                yield max(options)[-1], parameter

    @cached_property
    def _naming(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, spec in enumerate(self._specs):
            for term in set(terms(spaced(spec.name))):
                rows[term].append(row)
        return rows

    def _strength(self, supplier: ToolSpec, user: ToolSpec, parameter: str, thing: str) -> int:
        if supplier.source != user.source or any(thing == needed for _, needed in _identifiers(supplier)):
            return 0
        name = set(terms(spaced(supplier.name)))
        if name & _FINDERS:
            return 3
        if _has_field(supplier.returns, parameter):
            return 2
        return int(bool(name & _LISTERS) and len(name - _LISTERS) <= 2 and supplier.effect != "write")


def _identifiers(spec: ToolSpec) -> list[tuple[str, str]]:
    """Required parameters such as `movie_id`, each with the thing that it identifies."""
    named = ((name, terms(spaced(name))) for name in required(spec.parameters))
    return sorted((name, words[-2]) for name, words in named if len(words) > 1 and words[-1] in _KEYS)


def _has_field(schema: Any, name: str, depth: int = 4) -> bool:
    if not isinstance(schema, dict) or not depth:
        return False
    fields = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
    return name in fields or any(_has_field(part, name, depth - 1) for part in [*fields.values(), schema.get("items")])
