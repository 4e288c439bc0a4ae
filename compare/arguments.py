"""One spelling for arguments that mean the same."""

import json
import re
from typing import Any

from jsonpointer import resolve_pointer

_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,30})(?:\.\d{1,30})?")
_MOST_REFERENCES = 8


def spelled(args: dict[str, Any], schema: dict[str, Any]) -> dict[str, str]:
    """Each argument as JSON, with sorted keys, 5 for 5.0, and nothing that only repeats a default."""
    return {name: _text(value) for name, value in _normal(args, schema, schema).items()}


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)


def _normal(value: Any, schema: Any, root: dict[str, Any]) -> Any:
    schema = _resolved(schema, root)
    if isinstance(value, dict):
        properties = schema.get("properties") or {}
        fields = {str(name): _normal(item, properties.get(name), root) for name, item in value.items()}
        return {name: item for name, item in fields.items() if not _is_default(item, properties.get(name), root)}
    if isinstance(value, list | tuple):
        return [_normal(item, schema.get("items"), root) for item in value]
    if isinstance(value, str) and schema.get("type") in ("number", "integer") and _NUMBER.fullmatch(value):
        value = json.loads(value)  # The tool's own validation would read it so.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_default(value: Any, schema: Any, root: dict[str, Any]) -> bool:
    if not isinstance(schema, dict) or "default" not in schema:
        return False
    return _text(value) == _text(_normal(schema["default"], schema, root))


def _resolved(schema: Any, root: dict[str, Any]) -> dict[str, Any]:
    """Through references, and through "this or null"."""
    for _ in range(_MOST_REFERENCES):
        if not isinstance(schema, dict):
            break
        choices = [choice for choice in schema.get("anyOf") or () if choice != {"type": "null"}]
        if str(schema.get("$ref")).startswith("#/"):
            schema = resolve_pointer(root, schema["$ref"][1:], None)
        elif len(choices) == 1:
            schema = choices[0]
        else:
            return schema
    return {}
