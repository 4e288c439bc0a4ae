"""Finds a tool's parameters wherever its input schema declares them."""

from collections.abc import Iterator
from typing import Any

from .shapes import References, Schema, properties, required

_INDIRECT = {"$ref", "allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas", "dependencies"}


def with_all_parameters(schema: Schema) -> Schema:
    """`properties` gains those that stand under a reference, a combination or a condition. The rules all stay."""
    found = dict(properties(schema))
    needed = required(schema)
    if _INDIRECT & schema.keys():
        references = References(schema)
        certain = references.resolve(schema)
        found |= {name: field for name, field in properties(certain).items() if name not in found}
        needed = list(dict.fromkeys([*needed, *required(certain)]))
        possible: dict[str, list[Any]] = {}
        for branch in _branches(schema, references, set()):
            for name, field in properties(branch).items():
                if name not in found and field not in possible.setdefault(name, []):
                    possible[name].append(field)
        found |= {name: fields[0] if len(fields) == 1 else {"anyOf": fields} for name, fields in possible.items()}
    if schema.get("additionalProperties") is not False:  # A name that is only required can still be given.
        found |= {name: {} for name in needed if isinstance(name, str) and name not in found}
    if found == schema.get("properties"):
        return schema
    return schema | {"properties": found} | ({"required": needed} if needed else {})


def _branches(schema: Schema, references: References, seen: set[int]) -> Iterator[Schema]:
    parts = [schema.get("then"), schema.get("else"), references.target(schema.get("$ref"))]
    for key in ("allOf", "anyOf", "oneOf", "dependentSchemas", "dependencies"):
        group = schema.get(key)
        parts += group.values() if isinstance(group, dict) else group if isinstance(group, list) else ()
    for part in parts:
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            yield references.resolve(part)
            yield from _branches(part, references, seen)
