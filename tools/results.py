"""What a tool returned, as the plain JSON data that plans work on."""

import math
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.messages.tool import ToolOutputMixin
from pydantic_core import to_jsonable_python

from .errors import ToolError


@dataclass(frozen=True)
class ToolResult:
    value: Any
    artifact: Any = None


def read_result(name: str, message: Any, returned: Any) -> ToolResult:
    """`message` is LangChain's output, in which data has become text; `returned` is the tool's own value."""
    if not isinstance(message, ToolMessage):
        if any(isinstance(part, ToolOutputMixin) for part in (message if isinstance(message, list) else [message])):
            raise ToolError(f"{name} returned a Command or several messages, which a plan cannot use. Return data.")
        return ToolResult(to_data(message))
    if message.status == "error":
        raise ToolError(message.text or f"{name} failed.")
    artifact = message.artifact
    if isinstance(artifact, dict) and artifact.get("structured_content") is not None:
        return ToolResult(to_data(artifact["structured_content"]), artifact)
    content: Any = message.content if isinstance(returned, ToolMessage) else returned
    if isinstance(content, list) and content and all(map(_is_text_block, content)):
        content = "\n".join(block["text"] for block in content)
    return ToolResult(to_data(content), artifact)


def to_data(value: Any) -> Any:
    """Models, dataclasses, dates, sets and the like become JSON data, in a copy that the tool cannot change later."""
    if value is None or type(value) in (str, int, bool):
        return value
    try:
        return _finite(to_jsonable_python(value, bytes_mode="base64", fallback=_unknown))
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The result is not JSON data: {error}.") from None


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, list | dict):
        for key, item in enumerate(value) if isinstance(value, list) else value.items():
            if isinstance(item, float | list | dict):
                value[key] = _finite(item)
    return value


def _unknown(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars.
        return value.tolist()
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):  # Mappings, database rows and data frames.
        return dict(value)
    if hasattr(value, "__fields__"):  # Pydantic 1.
        return value.dict()
    return list(value) if hasattr(value, "__iter__") else str(value)


def _is_text_block(item: Any) -> bool:
    """Rows of data can have a `type` and a `text` too, but they have other keys as well."""
    return (
        isinstance(item, dict)
        and item.get("type") == "text"
        and isinstance(item.get("text"), str)
        and item.keys() <= {"type", "text", "id", "annotations", "index", "extras"}
    )
