"""Turns an OpenAPI document's schemas into JSON Schema that stands alone, following only the document's own `$ref`s."""

import re
from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from jsonpointer import JsonPointerException, escape, resolve_pointer

from ..loose import in_words, is_true, mapping, mend_keywords, required_names, sequence, with_notes

Schema = dict[str, Any]

# The keywords that hold no schema and matter to a plan. Documents carry many others, such as `xml` and `x-...`.
_KEPT = (
    "title", "description", "format", "pattern", "contentMediaType", "contentEncoding", "default", "const",
    "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
    "type", "enum", "minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum",
)  # fmt: skip
# These go into the description. A validator would misjudge some, as 0.07 for a multiple of 0.01.
_TOLD = (
    "multipleOf", "not", "if", "then", "else", "contains", "minContains", "maxContains", "propertyNames",
    "patternProperties", "dependentRequired", "dependentSchemas", "dependencies",
    "x-enum-descriptions", "x-enumDescriptions", "x-enum-varnames",
)  # fmt: skip
_MOST_VISITS = 20_000_000  # 1,000 operations that each reach 1,000 schemas need a few million.


class Unusable(Exception):
    """Why one operation cannot become a tool."""


def follow(document: dict[str, Any], node: Any) -> dict[str, Any]:
    """The object that `node` is, or refers to."""
    seen: set[str] = set()
    descriptions = []
    while isinstance(reference := mapping(node).get("$ref"), str):
        if reference in seen:
            raise Unusable(f"the reference {reference} leads back to itself")
        seen.add(reference)
        descriptions.append(node.get("description"))
        node = _target(document, reference)
    return with_notes(mapping(node), *descriptions) if any(descriptions) else mapping(node)


def _target(document: dict[str, Any], reference: str) -> Any:
    if not reference.startswith("#"):
        raise Unusable(f"{reference.partition('?')[0]} is outside the document. Bundle the document into one file")
    try:
        return resolve_pointer(document, unquote(reference[1:]))
    except (JsonPointerException, TypeError):
        raise Unusable(f"the reference {reference} leads nowhere") from None


def _exists(document: dict[str, Any], reference: str) -> bool:
    try:
        return bool(_target(document, reference))
    except Unusable:
        return False


class _Use(NamedTuple):
    """A named schema, as one place needs it."""

    reference: str
    left_out: frozenset[str] = frozenset()
    """Its fields that another part of the same object leaves out."""
    with_subtypes: bool = False


class Schemas:
    """Converts each named schema once. References stay references, so recursion costs nothing."""

    def __init__(self, document: dict[str, Any], leave_out: Literal["readOnly", "writeOnly"]) -> None:
        self._document, self._leave_out = document, leave_out
        self._names: dict[_Use, str] = {}
        self._uses: dict[str, _Use] = {}
        self._fields_by_reference: dict[str, dict[str, bool]] = {}
        self._definitions: dict[str, tuple[Schema, list[str]]] = {}
        self._visits = 0

    def convert(self, node: Any, left_out: frozenset[str] = frozenset(), *, is_base: bool = False) -> Schema:
        """`left_out` comes from the other parts of the same object. A base stands for itself, without its subtypes."""
        node = mapping(node)
        left_out |= {name for name, is_left_out in self._fields(node).items() if is_left_out}
        schema: Schema = {key: node[key] for key in _KEPT if key in node}
        schema |= {key: True for key in ("uniqueItems", "deprecated") if is_true(node.get(key))}
        if isinstance(reference := node.get("$ref"), str):
            target = follow(self._document, node)  # Refuses a loop of bare references, which no validator could leave.
            shown = frozenset(name for name, is_out in self._fields_at(reference).items() if not is_out)
            has_subtypes = "discriminator" in target and not target.keys() & {"oneOf", "anyOf"}
            schema["$ref"] = f"#/$defs/{self._name(_Use(reference, left_out & shown, has_subtypes and not is_base))}"
        if isinstance(node.get("items"), dict):
            schema["items"] = self.convert(node["items"])
        if (others := node.get("additionalProperties")) is not None:
            schema["additionalProperties"] = self.convert(others) if isinstance(others, dict) else is_true(others)
        if "patternProperties" in node:
            schema["additionalProperties"] = True
        # Documents often write oneOf for choices that overlap, and their servers accept what fits several.
        for keyword in "oneOf", "anyOf":
            if members := sequence(node.get(keyword)):
                schema["anyOf"] = [self.convert(member, left_out) for member in members]
        if members := sequence(node.get("allOf")):
            is_base = is_base or len(members) > 1 or "properties" in node
            schema["allOf"] = [self.convert(member, left_out, is_base=is_base) for member in members]
        if members := sequence(node.get("prefixItems")):
            schema["prefixItems"] = [self.convert(member) for member in members]
        if fields := {str(name): field for name, field in mapping(node.get("properties")).items()}:
            schema["properties"] = {name: self.convert(field) for name, field in fields.items() if name not in left_out}
        if required := [name for name in required_names(node) if name not in left_out]:
            schema["required"] = required
        if examples := examples_of(node):
            schema["examples"] = examples
        mend_keywords(schema)
        schema = with_notes(schema, in_words({key: node[key] for key in _TOLD if key in node}))
        return _or_null(schema) if is_true(node.get("nullable", node.get("x-nullable"))) else schema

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
            properties = dict(merged.get("properties", {}))
            for name, field in part.get("properties", {}).items():
                properties[name] = _in_place_of(properties[name], field) if name in properties else field
            notes = merged.get("description"), part.get("description")
            required = list(dict.fromkeys(merged.get("required", []) + part.get("required", [])))
            merged |= part | ({"properties": properties} if properties else {})
            merged |= {"required": required} if required else {}
            merged |= with_notes({}, *notes)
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

    def _fields(self, node: dict[str, Any]) -> dict[str, bool]:
        """Each field that any part of an object declares or requires, and whether it is left out."""
        if not node.keys() & {"properties", "required", "allOf", "$ref"}:
            return {}
        parts = [self._fields(mapping(member)) for member in sequence(node.get("allOf"))]
        parts += [self._fields_at(node["$ref"])] if isinstance(node.get("$ref"), str) else []
        fields = dict.fromkeys(required_names(node), False)
        fields |= {str(name): self._is_left_out(field) for name, field in mapping(node.get("properties")).items()}
        for part in parts:
            self._spend(len(part))
            fields |= {name: is_left_out or fields.get(name, False) for name, is_left_out in part.items()}
        return fields

    def _fields_at(self, reference: str) -> dict[str, bool]:
        known = self._fields_by_reference
        if reference not in known:
            known[reference] = {}  # For a schema that is a part of itself.
            known[reference] = self._fields(mapping(_target(self._document, reference)))
        return known[reference]

    def _is_left_out(self, field: Any) -> bool:
        field = mapping(field)
        if self._leave_out in field:
            return is_true(field[self._leave_out])
        target = follow(self._document, field)
        parts = [target, *(follow(self._document, member) for member in sequence(target.get("allOf")))]
        return any(is_true(part.get(self._leave_out)) for part in parts)

    def _name(self, use: _Use) -> str:
        if use not in self._names:
            name = re.sub(r"[^\w.-]", "_", unquote(use.reference).rpartition("/")[2], flags=re.ASCII)
            while name in self._uses:
                name += f"_{len(self._uses)}"
            self._names[use], self._uses[name] = name, use
        return self._names[use]

    def _definition(self, name: str) -> tuple[Schema, list[str]]:
        if name not in self._definitions:
            use = self._uses[name]
            target = mapping(_target(self._document, use.reference))
            schema = self.convert(target, use.left_out, is_base=not use.with_subtypes and "$ref" not in target)
            self._definitions[name] = schema, _names_in(schema)  # A subtype may lead back here.
            if use.with_subtypes and "discriminator" in target:
                schema = self._with_subtypes(self.opened(schema), use.reference, target["discriminator"])
                self._definitions[name] = schema, _names_in(schema)
        return self._definitions[name]

    def _with_subtypes(self, schema: Schema, reference: str, discriminator: Any) -> Schema:
        """A parent with its subtypes' fields as optional ones, each saying which subtypes have it."""
        tag = discriminator if isinstance(discriminator, str) else mapping(discriminator).get("propertyName")
        own, found = schema.get("properties", {}), dict[str, dict[str, Schema]]()
        for value, subtype in self._subtypes(reference, mapping(mapping(discriminator).get("mapping"))).items():
            for name, field in self.opened(self.convert({"$ref": subtype}, is_base=True)).get("properties", {}).items():
                found.setdefault(name, {})[value] = field
        added: dict[str, Schema] = {}
        for name, by_value in found.items():
            if name not in own:
                kinds = list({repr(field): field for field in by_value.values()}.values())
                note = f"Only when {tag} is {' or '.join(map(repr, by_value))}. {kinds[0].get('description', '')}"
                added[name] = (kinds[0] if len(kinds) == 1 else {"anyOf": kinds}) | {"description": note.strip()}
        return schema | {"properties": own | added} if added else schema

    def _subtypes(self, reference: str, mapped: dict[Any, Any]) -> dict[str, str]:
        """References, by the discriminator's value: those that it maps, and every other heir under its own name."""
        named = {str(value): str(target) for value, target in mapped.items()}
        subtypes = {value: to if "/" in to else f"#/components/schemas/{to}" for value, to in named.items()}
        family = [reference]
        for parent in family:  # It grows as it is read.
            family += [heir for heir in self._heirs.get(parent, ()) if heir not in family]
        unmapped = {heir.rpartition("/")[2]: heir for heir in family[1:] if heir not in subtypes.values()}
        return {value: to for value, to in (unmapped | subtypes).items() if _exists(self._document, to)}

    @cached_property
    def _heirs(self) -> dict[str, list[str]]:
        heirs: dict[str, list[str]] = {}
        for home in "/components/schemas", "/definitions":
            for name, node in mapping(resolve_pointer(self._document, home, None)).items():
                for member in sequence(mapping(node).get("allOf")):
                    heirs.setdefault(str(mapping(member).get("$ref")), []).append(f"#{home}/{escape(str(name))}")
        return heirs

    def _spend(self, visits: int) -> None:
        self._visits += visits
        if self._visits > _MOST_VISITS:
            raise OverflowError


def examples_of(node: dict[str, Any]) -> list[Any]:
    """Of a schema or a parameter. Sample objects and lists, which can run to pages, are not kept."""
    named = [mapping(example).get("value") for example in mapping(node.get("examples")).values()]
    examples = [node.get("example"), *sequence(node.get("examples")), *named]
    return [example for example in examples if isinstance(example, str | int | float)]


def _in_place_of(earlier: Schema, later: Schema) -> Schema:
    """A field that two parts of an object declare, with what only the first says of it."""
    rest = {key: earlier[key] for key in _KEPT if key in earlier and key not in later and key != "description"}
    return with_notes(later, earlier.get("description"), in_words(rest))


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
