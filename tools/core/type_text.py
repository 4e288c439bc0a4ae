"""JSON Schema as type expressions: `str(maxLength=9)`, `Literal["a","b"]`, `list[int]`, `{id: int, note?: str}`.

Nothing is left out. A keyword that has no short form is written as `keyword=value`.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .shapes import ALSO, References, Schema, escaped, listed, literal, properties, required

_NAMES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
# Keywords that say nothing about a value.
_BOOKKEEPING = {"$schema", "$id", "$anchor", "$defs", "definitions", "x-held-as"}
_OF_OBJECTS = {"properties", "required", "additionalProperties"}
_OF_ARRAYS = {"items", "prefixItems"}
_STRUCTURE = {"type", "enum", "const", "anyOf", "oneOf", "allOf", *_OF_OBJECTS, *_OF_ARRAYS}
_HOLD_SCHEMAS = {"not", "if", "then", "else", "contains", "propertyNames", "additionalItems", "contentSchema"}
_HOLD_SCHEMAS |= {"anyOf", "oneOf", "allOf", "items", "unevaluatedItems", "unevaluatedProperties", ALSO}
_HOLD_NAMED_SCHEMAS = {"patternProperties", "dependentSchemas", "dependencies"}
_WORTH_A_NAME = 40  # Characters.
_MOST_STEPS = 20_000


class TypeWriter:
    """Writes the types in one schema. One that is used again is named where it first stands: `Node{next: Node}`."""

    def __init__(self, root: Schema, *, inputs: bool) -> None:
        self.notes: dict[tuple[str, str], None] = {}
        """Its keys are the path and the description of each part written so far."""
        self._inputs = inputs
        self._references = References(root)
        self._uses = Counter(_references_in(root))
        self._names: dict[str, str] = {}
        self._written: dict[str, str] = {}  # What stands for each reference from now on.
        self._steps = 0

    def field(self, label: str, schema: Any, is_required: bool, path: str) -> str:
        """One parameter or field: `name: type`, `name: type = default`, or `name?: type`."""
        resolved = self._references.resolve(schema)
        default = resolved.get("default")
        kind = self.type(_without(schema, "default"), path)
        if self._inputs and not is_required and "default" in resolved and default is None:
            kind = kind.removesuffix("|None")  # To pass None is to leave it out.
        kind = "" if kind == "Any" else f": {kind}"
        if default is None:
            return f"{label}{kind}" if is_required else f"{label}?{kind}"
        # A required one must be written out, so `= default` would mislead.
        return f"{label}{kind} (usually {literal(default)})" if is_required else f"{label}{kind} = {literal(default)}"

    def type(self, schema: Any, path: str) -> str:
        """Raises RecursionError if the schema would never end when written out."""
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise RecursionError
        if not isinstance(schema, dict):
            return "Never" if schema is False else "Any"
        parts = listed(schema, "allOf")
        if len(parts) == 1 and isinstance(parts[0], dict) and parts[0].keys().isdisjoint(schema):
            return self.type(parts[0] | _without(schema, "allOf"), path)
        is_reference = isinstance(schema.get("$ref"), str) and _STRUCTURE.isdisjoint(schema)
        rest = dict(schema if is_reference else self._references.resolve(schema))
        self.note(rest, path)
        is_nullable = rest.pop("nullable", None) is True
        options = [self._named(rest.pop("$ref"), path)] if is_reference else self._options(rest, path)
        if is_nullable:
            options.append("None")
        options = sorted(dict.fromkeys(options), key="None".__eq__)
        if "Any" in options:
            options = ["Any"]
        return _with_rules(options, self.rules(rest, path))

    def note(self, rest: Schema, path: str) -> None:
        """Takes the title and the description out of `rest`."""
        title = rest.pop("title", None)
        description = rest.pop("description", None)
        # Pydantic makes a title of each field's or class's name.
        is_made_up = _letters(str(title)) == _letters(path.rpartition(".")[2]) or (
            not _OF_OBJECTS.isdisjoint(rest) and str(title).isidentifier()
        )
        for text in (None if is_made_up else title, description):
            if isinstance(text, str) and text.strip():
                self.notes[path, text] = None

    def rules(self, rest: Schema, path: str) -> list[str]:
        """Every keyword that is left."""
        written = []
        for key, value in rest.items():
            if key in _BOOKKEEPING or value is None or (value is False and key not in _HOLD_SCHEMAS):
                continue
            name = escaped(str(key))
            if key == "format" and re.fullmatch(r"[\w-]+", str(value)):
                written.insert(0, str(value))
            elif key in _HOLD_SCHEMAS:
                written.append(f"{name}={self._part(value, path)}")
            elif key in _HOLD_NAMED_SCHEMAS and isinstance(value, dict):
                parts = [f"{literal(label)}: {self._part(part, path)}" for label, part in value.items()]
                written.append(f"{name}={{{', '.join(parts)}}}")
            else:
                written.append(name if value is True else f"{name}={literal(value)}")
        return written

    def _part(self, value: Any, path: str) -> str:
        if isinstance(value, list):
            return f"[{', '.join(self._part(part, path) for part in value)}]"
        return self.type(value, path) if isinstance(value, dict) else literal(value)

    def _named(self, reference: str, path: str) -> str:
        if reference in self._written:
            self._uses[reference] += 1
            return self._written[reference]
        name = re.sub(r"\W", "_", reference.rpartition("/")[2]).strip("_") or "Self"
        if name in self._names.values():
            name += str(len(self._names))
        self._names[reference] = name
        self._written[reference] = name
        uses = self._uses[reference]
        notes = len(self.notes)
        target = self._references.target(reference)
        if isinstance(target, dict) and _letters(str(target.get("title"))) == _letters(name):
            target = _without(target, "title")
        text = self.type(target, path)
        contains_itself = self._uses[reference] > uses
        if contains_itself or (uses > 1 and (len(text) > _WORTH_A_NAME or len(self.notes) > notes)):
            return f"{name}{text}" if text.startswith("{") else f"{name}({text})"
        self._written[reference] = text
        return text

    def _options(self, rest: Schema, path: str) -> list[str]:
        """Takes the keywords that it writes out of `rest`, as the methods below do."""
        kinds = listed(rest, "type") or [rest.get("x-held-as") or rest.get("type")]
        inherited = {"type": rest.pop("type")} if "type" in rest else {}
        if "const" in rest or listed(rest, "enum"):
            choices = [rest.pop("const")] if "const" in rest else rest.pop("enum")
            self._note_choices(choices, rest, path)
            return [_choices(choices)]
        key = "anyOf" if listed(rest, "anyOf") else "oneOf"
        if not listed(rest, key) or properties(rest) or "items" in rest:
            return [self._single(kind, rest, path) for kind in kinds]
        if all(map(_is_plain_choice, rest[key])):
            choices = [variant["const"] for variant in rest[key]]
            self._note_choices(choices, rest, path)
            return [_choices(choices)]
        variants = rest.pop(key)
        if "x-held-as" in rest:  # Its variants are those of its JSON form.
            return [self._single(kind, rest, path) for kind in kinds]
        return [self.type(_inheriting(variant, inherited), path) for variant in variants]

    def _note_choices(self, choices: list[Any], rest: Schema, path: str) -> None:
        """Variants that only describe each choice become notes. Those of choices that are ruled out say nothing."""
        for key in ("anyOf", "oneOf"):
            if listed(rest, key) and all(map(_is_plain_choice, rest[key])):
                for variant in rest.pop(key):
                    if variant["const"] in choices:
                        self.note(dict(variant), f"{path}={literal(variant['const'])}")

    def _single(self, kind: Any, rest: Schema, path: str) -> str:
        if kind == "object" or (kind is None and (properties(rest) or required(rest))):
            return self._object(rest, path)
        if kind == "array" or (kind is None and not _OF_ARRAYS.isdisjoint(rest)):
            return self._array(rest, path)
        is_custom = isinstance(kind, str) and kind.isidentifier() and kind != "any"  # As Swagger's "file".
        name = _NAMES.get(str(kind), str(kind) if is_custom else "Any")
        return name + _range(rest) if name in ("int", "float") else name

    def _array(self, rest: Schema, path: str) -> str:
        key = "prefixItems" if listed(rest, "prefixItems") else "items"
        if listed(rest, key):
            parts = [self.type(part, f"{path}[{place}]") for place, part in enumerate(rest.pop(key))]
            if rest.get("minItems") == rest.get("maxItems") == len(parts):
                del rest["minItems"], rest["maxItems"]
            return f"[{', '.join(parts)}]"
        item = self.type(rest.pop("items", None), f"{path}[]")
        return "list" if item == "Any" else f"list[{item}]"

    def _object(self, rest: Schema, path: str) -> str:
        needed = required(rest)
        fields = properties(rest) | {n: {} for n in needed if isinstance(n, str) and n not in properties(rest)}
        others = rest.get("additionalProperties", False)
        for key in _OF_OBJECTS:
            rest.pop(key, None)
        values = "Any" if others is False else self.type(others, f"{path}.*")
        if not fields:
            return "dict" if values == "Any" else f"dict[str, {values}]"
        written = []
        for name, schema in fields.items():
            label = name if str(name).isidentifier() else literal(name)
            # Many results' schemas do not say which fields are always there.
            is_certain = name in needed or not (self._inputs or needed)
            written.append(self.field(label, schema, is_certain, f"{path}.{label}".removeprefix(".")))
        if others is not False:
            written.append("**others" if values == "Any" else f"**others: {values}")
        return f"{{{', '.join(written)}}}"


def _with_rules(options: list[str], rules: list[str]) -> str:
    if not rules:
        return "|".join(options)
    if options[1:] in ([], ["None"]) and "|" not in options[0]:
        return "|".join([f"{options[0]}({', '.join(rules)})", *options[1:]])
    return f"({'|'.join(options)})({', '.join(rules)})"


def _range(rest: Schema) -> str:
    """As `(1..100)`, `>=1` or `>0`. Other bounds are left for `keyword=value`."""
    low = rest.get("minimum")
    high = rest.get("maximum")
    above = rest.get("exclusiveMinimum", False)
    if not isinstance(low, int | float) or not isinstance(above, bool):
        return ""
    if isinstance(high, int | float) and not above and not rest.get("exclusiveMaximum"):
        return f"({rest.pop('minimum')}..{rest.pop('maximum')})"
    if rest.keys() - {"minimum", "exclusiveMinimum"}:
        return ""
    rest.clear()
    return f">{low}" if above else f">={low}"


def _choices(choices: list[Any]) -> str:
    return f"Literal[{','.join(map(literal, choices))}]"


def _is_plain_choice(variant: Any) -> bool:
    is_choice = isinstance(variant, dict) and "const" in variant
    return is_choice and variant.keys() <= {"const", "type", "title", "description"}


def _inheriting(variant: Any, inherited: Schema) -> Any:
    return inherited | variant if isinstance(variant, dict) and "$ref" not in variant else variant


def _without(schema: Any, key: str) -> Any:
    return {name: value for name, value in schema.items() if name != key} if isinstance(schema, dict) else schema


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()


def _references_in(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        if isinstance(schema.get("$ref"), str):
            yield schema["$ref"]
        schema = list(schema.values())
    for part in schema if isinstance(schema, list) else ():
        yield from _references_in(part)
