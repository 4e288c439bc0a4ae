"""Schemas as people write them, turned into real JSON Schema: `"dict"`, `"String"`, `"required": true` on a field."""

import json
import math
import re
from typing import Any

_TYPES = {
    "string": "string", "str": "string", "text": "string", "char": "string", "date": "string", "datetime": "string",
    "integer": "integer", "int": "integer", "long": "integer", "short": "integer",
    "number": "number", "float": "number", "double": "number", "decimal": "number",
    "boolean": "boolean", "bool": "boolean", "null": "null", "none": "null",
    "array": "array", "list": "array", "tuple": "array", "set": "array", "arraylist": "array",
    "object": "object", "dict": "object", "map": "object", "hashmap": "object",
}  # fmt: skip
_ONE_SCHEMA = ("items", "additionalProperties", "contains", "propertyNames", "not", "if", "then", "else")
_SCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_TEXTS = ("description", "title", "format", "contentMediaType", "contentEncoding")
# Dropped, since the result is always of the current draft and refers only to itself.
_DIALECT = ("$schema", "$id", "id", "optional", "nullable")


def object_schema(loose: Any) -> dict[str, Any]:
    """A tool's parameters, given as a schema, a table of fields by name, or a list of fields with names."""
    schema = any_schema(loose) if loose else {}
    if schema.get("type", "object") not in ("object", ["object", "null"]):
        raise ValueError(f"its parameters must be an object, not {schema['type']}")
    return {**schema, "type": "object", "properties": schema.get("properties", {})}


def any_schema(loose: Any) -> dict[str, Any]:
    if isinstance(loose, list) and all(isinstance(field, dict) and "name" in field for field in loose):
        fields = {str(field["name"]): {key: field[key] for key in field if key != "name"} for field in loose}
        loose = {"type": "object", "properties": fields}
    elif isinstance(loose, dict) and _is_table_of_fields(loose):
        loose = {"type": "object", "properties": loose}
    elif not isinstance(loose, dict | str):
        raise ValueError(f"a schema must be an object, not {str(loose)[:40]}")
    return _normal(loose)


def _is_table_of_fields(loose: dict[str, Any]) -> bool:
    """`{"type": {"type": "string"}}` is a table with a field called type; `{"type": "object"}` is a schema."""
    if isinstance(loose.get("type"), str | list) or loose.keys() & {"properties", "$ref", *_SCHEMA_LISTS}:
        return False
    return any(isinstance(field, dict) or (isinstance(field, str) and _type(field)) for field in loose.values())


def _type(name: Any) -> str | None:
    """None for "any" and for whatever else is not understood, so that it allows every value."""
    word = re.match(r"\s*([a-z]+)(\[\])?(?!.*(\||\bor\b))", str(name).lower())
    return word and ("array" if word[2] else _TYPES.get(word[1]))


def _normal(loose: Any) -> dict[str, Any]:
    if isinstance(loose, str):
        loose = {"type": loose}
    if not isinstance(loose, dict):
        return {}
    schema = {key: value for key, value in loose.items() if key not in _DIALECT}
    if isinstance(schema.get("items"), list):  # A tuple, before draft 2020-12.
        schema["prefixItems"] = schema.pop("items")
    _normal_parts(schema)
    if is_true(loose.get("nullable")) and (kinds := schema.get("type")):
        schema["type"] = [*(kinds if isinstance(kinds, list) else [kinds]), "null"]
    mend_keywords(schema)
    schema.pop("required", None)
    if names := required_names(loose):
        schema["required"] = names
        if "properties" in schema:  # Otherwise a call would need an argument that its signature does not show.
            schema["properties"] |= {name: {} for name in names if name not in schema["properties"]}
    return schema


def _normal_parts(schema: dict[str, Any]) -> None:
    for key, value in list(schema.items()):
        if key in _ONE_SCHEMA and not isinstance(value, bool):
            schema[key] = _normal(value)
        elif key in _SCHEMA_LISTS and isinstance(value, list) and value:
            schema[key] = [_normal(part) for part in value]
        elif key in _SCHEMA_MAPS and isinstance(value, dict):
            schema[key] = {name: _normal(part) for name, part in value.items()}
        elif key in _SCHEMA_LISTS or key in _SCHEMA_MAPS or (key == "$ref" and not str(value).startswith("#")):
            del schema[key]


def required_names(loose: dict[str, Any]) -> list[str]:
    """The fields that are listed as required, or that say so themselves."""
    names = [str(name) for name in sequence(loose.get("required")) if isinstance(name, str | int)]
    fields = mapping(loose.get("properties"))
    names += [str(name) for name, field in fields.items() if is_true(mapping(field).get("required"))]
    return list(dict.fromkeys(names))


def mend_keywords(schema: dict[str, Any]) -> None:
    """Of the keywords that hold no schema, those with a value of the wrong kind are mended or dropped."""
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if is_true(schema.get(exclusive)) and bound in schema:  # Draft 4.
            schema[exclusive] = schema.pop(bound)
    if isinstance(schema.get("pattern"), str) and not _compiles(schema["pattern"]):
        schema["description"] = joined(schema.get("description"), f"Must match {schema['pattern']}")
    for key, value in list(schema.items()):
        if key == "type":
            kinds = list(dict.fromkeys(map(_type, sequence(value) or [value])))
            value = None if value is None or None in kinds else kinds if len(kinds) > 1 else kinds[0]
        elif key in _NUMBERS:
            value = _number(value)
        elif key in _COUNTS:
            value = None if (count := _number(value)) is None or count < 0 else int(count)
        elif key == "enum":
            value = sequence(value) or None
        elif key == "examples":
            value = value if isinstance(value, list) else [value]
        elif (key in _TEXTS and not isinstance(value, str)) or (key == "pattern" and not _compiles(value)):
            value = None
        else:
            continue
        schema[key] = value
        if value is None:
            del schema[key]
    if "enum" in schema:
        _fit_choices(schema, schema.get("type"), schema["enum"])


def _fit_choices(schema: dict[str, Any], kind: Any, choices: list[Any]) -> None:
    """Where no value could have the type and be a choice, digits were meant as numbers, and the rest as they stand."""
    if kind == "array" and not any(isinstance(choice, list) for choice in choices):
        schema["items"] = {**mapping(schema.get("items")), "enum": schema.pop("enum")}
    elif kind in ("integer", "number") and all(_number(choice) is not None for choice in choices if choice is not None):
        schema["enum"] = [*map(_number, choices)]
    elif kind in ("integer", "number", "boolean") and all(isinstance(choice, str) for choice in choices):
        schema["type"] = [kind, "string"]
        schema["enum"] = [*choices, True, False] if kind == "boolean" else choices


def joined(*texts: Any) -> str:
    """Each text on a line of its own, and only once."""
    lines: list[str] = []
    for text in texts:
        if isinstance(text, str) and text.strip() and f"\n{text.strip()}\n" not in "\n".join(["", *lines, ""]):
            lines.append(text.strip())
    return "\n".join(lines)


def with_notes(schema: dict[str, Any], *texts: Any) -> dict[str, Any]:
    """The schema, with further texts after its description."""
    description = joined(schema.get("description"), *texts)
    return schema | {"description": description} if description else schema


def in_words(keywords: dict[str, Any]) -> str:
    """Constraints that the model is told of, and that the server checks."""
    return "; ".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in keywords.items())


def is_true(value: Any) -> bool:
    return value is True or (isinstance(value, str) and value.strip().lower() == "true")


def mapping(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _number(value: Any) -> float | None:
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", value):
        return float(value) if "." in value else int(value)
    return value if type(value) is int or (type(value) is float and math.isfinite(value)) else None


def _compiles(pattern: Any) -> bool:
    try:
        re.compile(pattern)
    except (re.error, TypeError, OverflowError):
        return False
    return True
