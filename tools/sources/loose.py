"""Schemas as people write them, turned into real JSON Schema: `"dict"`, `"String"`, `"required": true` on a field."""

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
_TEXTS = ("description", "title", "format")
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
    _normal_type(schema, nullable=_is_true(loose.get("nullable")))
    _normal_required(schema, loose)
    _normal_limits(schema)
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


def _normal_type(schema: dict[str, Any], nullable: bool) -> None:
    if (written := schema.get("type")) is not None:
        kinds = [_type(name) for name in (written if isinstance(written, list) else [written])] + ["null"] * nullable
        kinds = list(dict.fromkeys(kinds))
        schema["type"] = None if None in kinds or not kinds else kinds if len(kinds) > 1 else kinds[0]
    if schema.get("type") is None:
        schema.pop("type", None)
    choices = schema.get("enum")
    if not isinstance(choices, list) or not choices:
        schema.pop("enum", None)
    elif schema.get("type") == "array" and not any(isinstance(choice, list) for choice in choices):
        items = schema.get("items")
        schema["items"] = {**(items if isinstance(items, dict) else {}), "enum": schema.pop("enum")}
    elif schema.get("type") in ("integer", "number", "boolean") and all(isinstance(c, str) for c in choices):
        # No value could satisfy both. Digits were meant as numbers; other choices were meant as they stand.
        if schema["type"] != "boolean" and all(re.fullmatch(r"-?[0-9]{1,18}", choice) for choice in choices):
            schema["enum"] = [int(choice) for choice in choices]
        else:
            schema["type"] = [schema["type"], "string"]
            schema["enum"] = [*choices, True, False] if "boolean" in schema["type"] else choices


def _normal_required(schema: dict[str, Any], loose: dict[str, Any]) -> None:
    listed = schema.pop("required", None)
    names = [name for name in listed if isinstance(name, str)] if isinstance(listed, list) else []
    fields = loose["properties"] if isinstance(loose.get("properties"), dict) else {}
    names += [name for name, field in fields.items() if isinstance(field, dict) and _is_true(field.get("required"))]
    if names:
        schema["required"] = list(dict.fromkeys(names))
        if "properties" in schema:  # Otherwise a call would need an argument that its signature does not show.
            schema["properties"] |= {name: {} for name in names if name not in fields}


def _normal_limits(schema: dict[str, Any]) -> None:
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if schema.get(exclusive) is True and bound in schema:  # Draft 4.
            schema[exclusive] = schema.pop(bound)
    for key, value in list(schema.items()):
        if key in _NUMBERS or key in _COUNTS:
            if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", value):
                schema[key] = float(value) if "." in value else int(value)
            elif type(value) not in (int, float):
                del schema[key]
        elif (key in _TEXTS and not isinstance(value, str)) or (key == "pattern" and not _compiles(value)):
            del schema[key]
        elif key == "examples" and not isinstance(value, list):
            schema[key] = [value]


def _is_true(value: Any) -> bool:
    return value is True or (isinstance(value, str) and value.lower() == "true")


def _compiles(pattern: Any) -> bool:
    try:
        re.compile(pattern)
    except (re.error, TypeError, OverflowError):
        return False
    return True
