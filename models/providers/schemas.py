"""Which tools and answer formats a provider takes as they are."""

import re
from copy import deepcopy
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

MOST_TOOLS = 128
# What all the providers take.
_TOOL_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_-]{0,63}")
_PARAMETER_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_]{0,63}")
_NOT_STRICT = {"allOf", "oneOf", "not", "if", "dependentRequired", "patternProperties", "prefixItems", "uniqueItems"}


def can_bind(tool: BaseTool, *, is_strict: bool) -> bool:
    """A plan can call any tool, but a native call needs one whose name and schema the provider takes."""
    if not _TOOL_NAME.fullmatch(tool.name):
        return False
    try:
        function = convert_to_openai_function(tool)
    except Exception:  # Such as an argument that has no JSON Schema.
        return False
    parameters = function.get("parameters", {})
    if parameters.keys() & {"anyOf", "oneOf", "allOf"}:
        return False
    if not all(map(_PARAMETER_NAME.fullmatch, parameters.get("properties", ()))):
        return False
    return not is_strict or _made_strict(parameters) is not None


def for_openai(response_format: Any) -> Any:
    """Under a name that OpenAI takes, and strict only if its schema can be. LangChain checks the answer anyway."""
    given = response_format.get("json_schema") if isinstance(response_format, dict) else None
    if not isinstance(given, dict) or not isinstance(schema := given.get("schema"), dict):
        return response_format
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", given.get("name") or "answer")[:64]
    fitted = given | {"name": name}
    if given.get("strict"):
        strict = _made_strict(schema)
        fitted["strict"] = strict is not None
        schema = strict or schema
    # Beside tools, the client takes the name from the title.
    return response_format | {"json_schema": fitted | {"schema": schema | {"title": name}}}


def _made_strict(schema: dict[str, Any]) -> dict[str, Any] | None:
    """As OpenAI's client would send it. None if that would be refused, or would shut out a dict's free keys."""
    if any(_has_free_keys(part) for part in _parts(schema)[1:]) or schema.get("additionalProperties"):
        return None
    function = convert_to_openai_function({"name": "any", "parameters": deepcopy(schema)}, strict=True)
    strict = function["parameters"]
    return strict if all(map(_is_strict, _parts(strict))) else None


def _parts(schema: Any) -> list[Any]:
    """The schema, and all that are inside it."""
    if not isinstance(schema, dict):
        return [schema]
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    inner += [schema["items"]] if "items" in schema else []
    return [schema, *(part for one in inner for part in _parts(one))]


def _is_of_type(schema: dict[str, Any], name: str) -> bool:
    kinds = schema.get("type")
    return name in kinds if isinstance(kinds, list) else name == kinds


def _has_free_keys(schema: Any) -> bool:
    if not isinstance(schema, dict) or not _is_of_type(schema, "object"):
        return False
    return schema.get("additionalProperties", not schema.get("properties")) is not False


def _is_strict(schema: Any) -> bool:
    if not isinstance(schema, dict) or schema.keys() & _NOT_STRICT or not schema.keys() & {"type", "anyOf", "$ref"}:
        return False
    if _is_of_type(schema, "object"):
        is_closed = schema.get("additionalProperties") is False
        return is_closed and set(schema.get("required", ())) == set(schema.get("properties", ()))
    return "items" in schema or not _is_of_type(schema, "array")
