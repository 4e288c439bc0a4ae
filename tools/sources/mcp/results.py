"""From the blocks and the structured content of a result to one value."""

import base64
import json
import re
from contextlib import suppress
from typing import Any

from mcp.types import CallToolResult

from ....configs.links import SERVER_TEXT_KEY
from ..remote.bridge import Result

_WRAPPER = "planfold/value"
_WORD = re.compile(r"\w+")


def wrap_structured(result: dict[str, Any]) -> None:
    """Older protocols allow only an object, and the SDK would refuse the whole result for anything else."""
    if not isinstance(result.get("structuredContent"), dict | None):
        result["structuredContent"] = {_WRAPPER: result["structuredContent"]}
        result.setdefault("content", [])


def unwrapped(schema: dict[str, Any] | None) -> dict[str, Any] | None:
    """Python servers send a number, string or list as `{"result": ...}`. If this one does, the schema inside."""
    if not schema or not isinstance(properties := schema.get("properties"), dict) or list(properties) != ["result"]:
        return None
    if schema.get("required") != ["result"] or not isinstance(properties["result"], dict):
        return None
    return properties["result"] | {key: schema[key] for key in ("$defs",) if key in schema}


def read_result(result: CallToolResult, schema: dict[str, Any] | None) -> Result:
    content, artifact = read_content(result)
    if (data := result.structured_content) is None or (data == {} and content not in ("", "{}")):
        return content, artifact
    if list(data) == [_WRAPPER] or (list(data) == ["result"] and unwrapped(schema) is not None):
        return next(iter(data.values())), artifact
    if _says_more(content, data):
        # Hooks and other agents read the message, so it has the text too. A plan gets the data alone.
        return data | {SERVER_TEXT_KEY: content}, [*(artifact or ()), {SERVER_TEXT_KEY: content}]
    return data, artifact


def read_error(result: CallToolResult) -> str:
    """The text of a failure, and its structured content unless the text is just that."""
    content, _ = read_content(result)
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    data = result.structured_content
    data = data.get(_WRAPPER, data) if data else None
    with suppress(ValueError, RecursionError):
        if data == text or data == json.loads(text):
            return text
    structured = "" if data is None else json.dumps(data, ensure_ascii=False)
    return f"{text}\n{structured}".strip() or "The tool failed."


def read_content(result: CallToolResult) -> Result:
    """The text of a result. Images, audio and files go in the artifact, and leave a note in the text."""
    texts: list[str] = []
    links: list[dict[str, Any]] = []
    binary: list[dict[str, Any]] = []
    for block in result.content:
        part = getattr(block, "resource", block)
        if (text := _text_of(part)) is not None:
            texts.append(text)
        elif block.type == "resource_link":
            shown = {"uri", "name", "title", "description", "mime_type", "size"}
            links.append(block.model_dump(mode="json", by_alias=True, exclude_none=True, include=shown))
            texts.append(json.dumps(links[-1], ensure_ascii=False))
        else:
            origin = f" of {block.resource.uri}" if block.type == "resource" else ""
            texts.append(f"[{getattr(part, 'mime_type', None) or block.type} content{origin}]")
            binary.append(block.model_dump(mode="json", by_alias=True, exclude_none=True))
    return (links if len(links) == len(texts) else _as_records(texts)) or "\n".join(texts), binary or None


def _text_of(part: Any) -> str | None:
    """Servers send text files as blobs too."""
    media_type = (getattr(part, "mime_type", None) or "").partition(";")[0]
    if hasattr(part, "blob") and (media_type.startswith("text/") or media_type.endswith(("/json", "/xml"))):
        with suppress(ValueError):
            return base64.b64decode(part.blob).decode()
    return getattr(part, "text", None)


def _as_records(texts: list[str]) -> list[Any]:
    """Servers send a list of objects as one block each, and joining those would make text that is not JSON."""
    try:
        return list(map(json.loads, texts)) if len(texts) > 1 and all(text[:1] == "{" for text in texts) else []
    except (ValueError, RecursionError):
        return []


def _says_more(content: Any, data: dict[str, Any]) -> bool:
    """Most servers send the same data twice, once as text."""
    with suppress(ValueError, RecursionError):
        content = json.loads(content) if isinstance(content, str) else content
    return content != data and content not in data.values() and not _words(content) <= _words(data)


def _words(value: Any) -> set[str]:
    text = re.sub(r"\\[nrt]", " ", json.dumps(value, ensure_ascii=False))
    return set(_WORD.findall(text.casefold()))
