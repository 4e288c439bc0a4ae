"""Reading JSON Schema: its fields, and what its references and `allOf` stand for."""

import json
import re
from contextlib import suppress
from typing import Any

from jsonpointer import JsonPointerException, resolve_pointer

UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
ALSO = "and"
"""In a merged schema, the rules that another part gave under the same keyword."""

Schema = dict[str, Any]


def literal(value: Any) -> str:
    """A value as a plan would write it, on one line."""
    return escaped(json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value))


def escaped(text: str) -> str:
    return UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def one_line(text: str) -> str:
    return " ".join(UNPRINTABLE.sub(" ", text).split())


def properties(schema: Schema) -> dict[str, Any]:
    found = schema.get("properties")
    return found if isinstance(found, dict) else {}


def required(schema: Schema) -> list[Any]:
    return listed(schema, "required")


def listed(schema: Schema, key: str) -> list[Any]:
    found = schema.get(key)
    return found if isinstance(found, list) else []


class References:
    """Those within one schema."""

    def __init__(self, root: Schema) -> None:
        self._root = root
        self._resolved: dict[str, Schema] = {}

    def target(self, reference: Any) -> Any:
        with suppress(JsonPointerException, TypeError):
            return resolve_pointer(self._root, reference[1:]) if str(reference).startswith("#") else None

    def resolve(self, schema: Any) -> Schema:
        """The schema with its own `$ref` and `allOf` folded in."""
        if not isinstance(schema, dict):
            return {}
        if "$ref" not in schema and "allOf" not in schema:
            return schema
        own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
        return _merged([self._follow(schema.get("$ref")), *map(self.resolve, listed(schema, "allOf")), own])

    def _follow(self, reference: Any) -> Schema:
        if not isinstance(reference, str):
            return {}
        if reference not in self._resolved:
            self._resolved[reference] = {}  # What it stands for inside itself.
            self._resolved[reference] = self.resolve(self.target(reference))
        return self._resolved[reference]


def _merged(parts: list[Schema]) -> Schema:
    merged: Schema = {}
    for part in parts:
        for key, value in part.items():
            earlier = merged.get(key, value)
            if earlier == value or key in ("title", "default", "$defs", "definitions"):
                merged[key] = value
            elif key == "properties":
                merged[key] = _merged_fields(properties(merged), properties(part))
            elif key in ("required", ALSO):
                known = listed(merged, key)
                merged[key] = known + [item for item in listed(part, key) if item not in known]
            elif key == "description":
                merged[key] = "\n".join(dict.fromkeys(f"{value}\n{earlier}".split("\n")))
            else:
                merged[key] = value
                merged[ALSO] = [*listed(merged, ALSO), {key: earlier}]
    return merged


def _merged_fields(first: Schema, second: Schema) -> Schema:
    differing = [name for name in second if name in first and first[name] != second[name]]
    return first | second | {name: {"allOf": [first[name], second[name]]} for name in differing}
