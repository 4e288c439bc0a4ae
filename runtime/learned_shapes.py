"""The shapes of results that tools have returned, for tools that publish none."""

import threading
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from ..plan.values import as_data, from_tool, is_error_shaped
from ..tools.field_names import SharedFields, own_fields
from ..tools.outlines import MORE, Outline, outline_of
from ..tools.shapes import Shapes, literal, properties
from ..tools.spec import ToolSpec

_LONGEST_SHAPE = 400
# Depth, and the fields of outer and of inner records, tried in turn until the text fits.
_DETAIL = ((5, 60, 60), (4, 40, 6), (3, 30, 3), (3, 20, 2), (3, 16, 2), (3, 12, 2), (2, 12, 1), (2, 8, 1), (1, 5, 1))
_ENOUGH_RESULTS, _ENOUGH_CALLS = 20, 200  # Errors and empty results count only as calls.
_LONGEST_JSON = 5_000_000
_LARGEST_OUTLINE, _ENTRY_SIZE = 4000, 10


@dataclass
class _Entry:
    outline: Outline = Outline()  # noqa: RUF009  # It is frozen.
    calls: int = 0
    results: int = 0


class LearnedShapes:
    """A scope is one conversation. It sees the keys of its own results, and only safe ones of other scopes'."""

    def __init__(self, capacity: int = 100_000) -> None:
        """`capacity` counts fields and types, over all tools and scopes. The least recently used go first."""
        self._room = capacity
        self._entries: OrderedDict[tuple[ToolSpec, str | None], _Entry] = OrderedDict()  # None is for every scope.
        self._lock = threading.Lock()

    def learn(self, spec: ToolSpec, args: dict[str, Any], result: Any, scope: str) -> None:
        with self._lock:
            entry = self._entry(spec, scope)
            entry.calls += 1
            self._evict()
            if entry.calls > _ENOUGH_CALLS or entry.results >= _ENOUGH_RESULTS:
                return
        is_too_long = isinstance(result, str) and len(result) > _LONGEST_JSON
        if is_too_long or (data := as_data(from_tool(result))) is None or is_error_shaped(data):
            return
        own, shared = outline_of(data, own_fields), outline_of(data, SharedFields(spec, args))
        with self._lock:
            self._add(self._entry(spec, None), shared)
            self._add(entry := self._entry(spec, scope), own)
            entry.results += not own.is_blank
            self._evict()

    def shape(self, spec: ToolSpec, scope: str) -> str | None:
        """Such as `list[{id: int, note?: str}]`. None if nothing is known beyond what the tool publishes."""
        with self._lock:
            found = [self._entry(spec, key).outline for key in (scope, None) if (spec, key) in self._entries]
        outline = min((outline for outline in found if outline.kinds), key=lambda o: o.is_blank, default=None)
        if not outline or not _adds(outline, spec.returns, Shapes(spec.returns or {}, 0, 0, inputs=False)):
            return None
        for depth, width, inner_width in (*_DETAIL, (0, 0, 0)):
            schema = outline.schema(width, inner_width)
            # As for inputs, a field that may be missing is marked.
            text = Shapes(schema, depth, 100, inputs=True).type(schema).replace(literal(MORE), MORE)
            if len(text) <= _LONGEST_SHAPE:
                return None if text == "Any" else text
        return None

    def _entry(self, spec: ToolSpec, scope: str | None) -> _Entry:
        if (entry := self._entries.get((spec, scope))) is None:
            entry = self._entries[spec, scope] = _Entry()
            self._room -= _ENTRY_SIZE + entry.outline.size
        self._entries.move_to_end((spec, scope))
        return entry

    def _add(self, entry: _Entry, outline: Outline) -> None:
        if (merged := entry.outline.merge(outline)).size <= _LARGEST_OUTLINE:
            self._room -= merged.size - entry.outline.size
            entry.outline = merged

    def _evict(self) -> None:
        while self._room < 0 and self._entries:
            self._room += _ENTRY_SIZE + self._entries.popitem(last=False)[1].outline.size


def _adds(outline: Outline, published: Any, shapes: Shapes, hops: int = 0) -> bool:
    """Whether the outline has a field or a type on which the published schema is silent."""
    schema = shapes.resolve(published)
    variants = schema.get("anyOf") or schema.get("oneOf")
    if isinstance(variants, list) and not properties(schema) and hops < 20:
        return all(_adds(outline, variant, shapes, hops + 1) for variant in variants)
    fields = properties(schema)
    if not schema.keys() & {"type", "properties", "items", "enum", "const"}:
        return bool(outline.kinds - {"null", "any"})
    if schema.get("type") == "string" and outline.kinds & {"array", "object"}:  # JSON text.
        return True
    parts = [
        (outline.items if "prefixItems" not in schema else None, schema.get("items")),
        (None if fields else outline.values, schema.get("additionalProperties")),
        *((part, fields.get(name)) for name, part in outline.fields.items()),
    ]
    is_new = bool(outline.fields.keys() - fields.keys())
    return is_new or any(part and _adds(part, inner, shapes, hops + 1) for part, inner in parts)
