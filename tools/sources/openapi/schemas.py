"""Turns an OpenAPI document's schemas into JSON Schema that stands alone, following only the document's own `$ref`s."""

import re
from typing import Any, Literal
from urllib.parse import unquote

from jsonpointer import JsonPointerException, resolve_pointer

from ..loose import is_true, mapping, mend_keywords, required_names, sequence

Schema = dict[str, Any]

# The keywords that hold no schema and matter to a plan. Documents carry many others, such as `xml` and `x-...`.
_KEPT = (
    "title", "description", "format", "pattern", "contentMediaType", "contentEncoding", "default", "const",
    "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
    "type", "enum", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum",
)  # fmt: skip
_MOST_VISITS = 20_000_000  # 1,000 operations that each reach 1,000 schemas need a few million.


class Unusable(Exception):
    """Why one operation cannot become a tool."""


def follow(document: dict[str, Any], node: Any) -> dict[str, Any]:
    """The object that `node` is, or refers to."""
    seen: set[str] = set()
    while isinstance(reference := mapping(node).get("$ref"), str):
        if reference in seen:
            raise Unusable(f"the reference {reference} leads back to itself")
        seen.add(reference)
        node = _target(document, reference)
    return mapping(node)


def _target(document: dict[str, Any], reference: str) -> Any:
    if not reference.startswith("#"):
        raise Unusable(f"{reference.partition('?')[0]} is outside the document. Bundle the document into one file")
    try:
        return resolve_pointer(document, unquote(reference[1:]))
    except (JsonPointerException, TypeError):
        raise Unusable(f"the reference {reference} leads nowhere") from None


class Schemas:
    """Converts each named schema once. References stay references, so recursion costs nothing."""

    def __init__(self, document: dict[str, Any], leave_out: Literal["readOnly", "writeOnly"]) -> None:
        self._document, self._leave_out = document, leave_out
        self._names: dict[str, str] = {}
        self._references: dict[str, str] = {}
        self._definitions: dict[str, tuple[Schema, list[str]]] = {}
        self._visits = 0

    def convert(self, node: Any) -> Schema:
        node = mapping(node)
        schema: Schema = {key: node[key] for key in _KEPT if key in node}
        schema |= {key: True for key in ("uniqueItems", "deprecated") if is_true(node.get(key))}
        if isinstance(node.get("$ref"), str):
            follow(self._document, node)  # Refuses a loop of bare references, which no validator could leave.
            schema["$ref"] = f"#/$defs/{self._name(node['$ref'])}"
        if isinstance(node.get("items"), dict):
            schema["items"] = self.convert(node["items"])
        if (others := node.get("additionalProperties")) is not None:
            schema["additionalProperties"] = self.convert(others) if isinstance(others, dict) else is_true(others)
        if "patternProperties" in node:
            schema.pop("additionalProperties", None)
        # Documents often write oneOf for choices that overlap, and their servers accept what fits several.
        for keyword, name in ("allOf", "allOf"), ("oneOf", "anyOf"), ("anyOf", "anyOf"), ("prefixItems", "prefixItems"):
            if members := sequence(node.get(keyword)):
                schema[name] = [self.convert(member) for member in members]
        self._add_properties(node, schema)
        mend_keywords(schema)
        return _or_null(schema) if is_true(node.get("nullable")) else schema

    def opened(self, schema: Schema, seen: set[str] | None = None) -> Schema:
        """A converted schema with its outermost `$ref` and `allOf` merged in, so that its fields can be listed."""
        seen = set() if seen is None else seen
        parts = list(schema.get("allOf", []))
        self._spend(1 + len(parts))
        if (reference := schema.get("$ref")) and reference not in seen:
            seen.add(reference)
            parts.append(self._definition(reference.removeprefix("#/$defs/"))[0])
        own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
        merged: Schema = {}
        for part in [*(self.opened(part, seen) for part in parts), own]:
            properties = merged.get("properties", {}) | part.get("properties", {})
            required = list(dict.fromkeys(merged.get("required", []) + part.get("required", [])))
            merged |= part | ({"properties": properties} if properties else {})
            merged |= {"required": required} if required else {}
        return merged

    def standalone(self, schema: Schema) -> Schema:
        """A converted schema, with every definition that it reaches."""
        definitions: dict[str, Schema] = {}
        waiting = _names_in(schema)
        while waiting:
            if (name := waiting.pop()) not in definitions:
                definitions[name], names = self._definition(name)
                self._spend(len(names))
                waiting += names
        return schema | {"$defs": definitions} if definitions else schema

    def _add_properties(self, node: dict[str, Any], schema: Schema) -> None:
        fields = {str(name): mapping(field) for name, field in mapping(node.get("properties")).items()}
        left_out = {name for name, field in fields.items() if self._is_left_out(field)}
        if fields:
            schema["properties"] = {name: self.convert(field) for name, field in fields.items() if name not in left_out}
        if required := [name for name in required_names(node) if name not in left_out]:
            schema["required"] = required

    def _is_left_out(self, field: dict[str, Any]) -> bool:
        return is_true(field.get(self._leave_out, follow(self._document, field).get(self._leave_out)))

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^\w.-]", "_", unquote(reference).rpartition("/")[2], flags=re.ASCII)
            while name in self._references:
                name += f"_{len(self._references)}"
            self._names[reference], self._references[name] = name, reference
        return self._names[reference]

    def _definition(self, name: str) -> tuple[Schema, list[str]]:
        if name not in self._definitions:
            schema = self.convert(_target(self._document, self._references[name]))
            self._definitions[name] = schema, _names_in(schema)
        return self._definitions[name]

    def _spend(self, visits: int) -> None:
        self._visits += visits
        if self._visits > _MOST_VISITS:
            raise OverflowError


def _or_null(schema: Schema) -> Schema:
    if schema.keys() & {"$ref", "allOf", "anyOf"}:
        notes = {key: schema.pop(key) for key in ("description", "default") if key in schema}
        return {"anyOf": [schema, {"type": "null"}], **notes}
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    if None not in schema.get("enum", [None]):
        schema["enum"] = [*schema["enum"], None]
    return schema


def _names_in(schema: Schema) -> list[str]:
    inner = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    inner += [member for key in ("allOf", "anyOf", "prefixItems") for member in schema.get(key, [])]
    own = [schema["$ref"].removeprefix("#/$defs/")] if "$ref" in schema else []
    return own + [name for member in inner if isinstance(member, dict) for name in _names_in(member)]
