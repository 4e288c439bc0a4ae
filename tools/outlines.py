"""The keys and types of a value, without its contents: read from a sample, merged, and written as JSON Schema."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import islice
from typing import Any

from .field_names import is_anchor, prominence
from .shapes import Schema

MORE = "..."
"""The name of a field that stands for those left out."""

_KINDS = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}
_DEPTH, _SAMPLE, _MOST_FIELDS, _MOST_VALUES = 6, 12, 150, 2000


@dataclass(frozen=True)
class Outline:
    """All that was seen in one place. An object is a record, with `fields`, or a map, with `values`."""

    kinds: frozenset[str] = frozenset()
    items: "Outline | None" = None
    values: "Outline | None" = None
    fields: Mapping[str, "Outline"] = field(default_factory=dict)
    always: frozenset[str] = frozenset()  # The fields that every record had.
    has_more: bool = False

    @cached_property
    def size(self) -> int:
        return 1 + sum(part.size for part in (self.items, self.values, *self.fields.values()) if part)

    @property
    def is_blank(self) -> bool:
        """Whether only None and empty containers were seen."""
        return self.size == 1 and self.kinds <= {"null", "array", "object"}

    def merge(self, other: "Outline") -> "Outline":
        fields = {**self.fields, **other.fields}
        common = self.fields.keys() & other.fields.keys()
        fields |= {name: self.fields[name].merge(other.fields[name]) for name in common}
        merged = Outline(self.kinds | other.kinds, _merged(self.items, other.items), _merged(self.values, other.values))
        are_records = self.fields and other.fields
        are_unrelated = are_records and not common and not any(map(is_anchor, fields))
        # One map in this place shows that its keys are data, also where they looked like fields.
        if merged.values or are_unrelated or len(fields) > _MOST_FIELDS:
            return replace(merged, values=_merged(merged.values, *fields.values()))
        always = self.always & other.always if are_records else self.always | other.always
        return replace(merged, fields=fields, always=always, has_more=self.has_more or other.has_more)

    def schema(self, width: int, inner_width: int) -> Schema:
        """With `width` fields in an outermost record, and `inner_width` in those of its fields."""
        kinds = self.kinds - {"integer"} if "number" in self.kinds else self.kinds
        schema: Schema = {"type": sorted(kinds)}
        if self.items:
            schema["items"] = self.items.schema(width, inner_width)
        if self.values:
            schema["additionalProperties"] = self.values.schema(width, inner_width)
        if self.fields:
            # In an envelope such as {total, items}, the records that matter are one level down.
            is_envelope = len(self.fields) <= 4
            schema["properties"] = {
                name: self.fields[name].schema(width if is_envelope else inner_width, inner_width)
                for name in sorted(self.fields, key=prominence)[:width]
            } | ({MORE: {}} if self.has_more or len(self.fields) > width else {})
            schema["required"] = [*self.always, MORE]
        return schema


def _merged(*outlines: Outline | None) -> Outline | None:
    found = [outline for outline in outlines if outline]
    return reduce(Outline.merge, found) if found else None


def outline_of(value: Any, pick_fields: Callable[[Collection[Any]], list[str]]) -> Outline:
    """Reads a bounded part of the value. An object in which `pick_fields` finds no fields is a map."""
    left = _MOST_VALUES

    def read_some(values: Any, depth: int) -> Outline | None:
        return _merged(*(read(value, depth) for value in islice(values, _SAMPLE) if left > 0))

    def read(value: Any, depth: int) -> Outline:
        nonlocal left
        left -= 1
        is_open = depth < _DEPTH and left > 0
        if isinstance(value, list | tuple):
            spread = value[:: len(value) // _SAMPLE + 1]
            return Outline(frozenset({"array"}), read_some(spread, depth + 1) if is_open else None)
        if not isinstance(value, dict):
            return Outline(frozenset({next((name for kind, name in _KINDS.items() if isinstance(value, kind)), "any")}))
        empty = Outline(frozenset({"object"}))
        if not is_open:
            return empty
        if not (names := pick_fields(value) if len(value) <= _MOST_FIELDS else []):
            return replace(empty, values=read_some(value.values(), depth + 1))
        fields = {name: read(value[name], depth + 1) for name in names}
        return replace(empty, fields=fields, always=frozenset(names), has_more=len(names) < len(value))

    return read(value, 0)
