"""From logged data to messages. No class is ever looked up by a name in the log."""

import json
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolCall,
    ToolMessage,
    UsageMetadata,
)

DEEPEST = 100
TOO_DEEP = f"it is nested more than {DEEPEST} levels deep"
_ROLES = {"user": "human", "assistant": "ai", "developer": "system", "function": "tool"}
_FOREIGN_BLOCKS = ("tool_use", "tool_call", "function_call", "tool_result")


class UnreadableError(ValueError):
    """One conversation cannot be read. The message gives the cause, as a clause."""


def read_messages(entries: Any) -> list[BaseMessage]:
    if not isinstance(entries, list):
        raise UnreadableError('it is neither a list of messages nor an object with "messages"')
    _require_shallow(entries)
    messages = []
    for number, entry in enumerate(entries, 1):
        try:
            messages.append(_message(_fields(entry)))
        except UnreadableError as error:
            raise UnreadableError(f"in message {number}, {error}") from None
        except KeyError as error:
            raise UnreadableError(f'message {number} lacks "{error.args[0]}"') from None
        except (ValueError, AttributeError, LookupError, TypeError):
            raise UnreadableError(f"message {number} is not a LangChain or OpenAI chat message") from None
    return messages


def _require_shallow(value: Any) -> None:
    level = [value]
    for _ in range(DEEPEST):
        children = (part.values() if isinstance(part, dict) else part for part in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
        if not level:
            return
    raise UnreadableError(TOO_DEEP)


def _fields(entry: Any) -> dict[str, Any]:
    if isinstance(entry, str):
        raise UnreadableError("there is text where an object with a role and content should be")
    if isinstance(entry, list):  # ("user", "Hello")
        return dict(zip(("role", "content"), entry, strict=True))
    if entry.get("type") == "constructor":  # dumpd
        return {"type": entry["id"][-1]} | entry["kwargs"]
    if isinstance(entry.get("data"), dict):  # messages_to_dict
        return entry["data"] | {"type": entry["type"]}
    return entry


def _message(fields: dict[str, Any]) -> BaseMessage:
    named = fields.get("role") or fields.get("type")
    if not isinstance(named, str):
        raise UnreadableError('there is no "role" or "type"')
    role = named.strip().lower().removesuffix("chunk").removesuffix("message")
    content = fields.get("content")
    message_id = fields["id"] if isinstance(fields.get("id"), str) else None
    match _ROLES.get(role, role):
        case "system":
            return SystemMessage(fields["content"], id=message_id)
        case "human":
            _refuse_foreign_calls(content)
            return HumanMessage(fields["content"], id=message_id)
        case "ai":
            calls = _calls(fields)
            if not calls and not fields.get("invalid_tool_calls"):
                _refuse_foreign_calls(content)
            if not calls and "content" not in fields:
                raise UnreadableError('a reply has neither "content" nor "tool_calls"')
            # Signed reasoning belongs to the logged agent's requests, so only the text is kept.
            text = AIMessage(content or fields.get("refusal") or "").text
            return AIMessage(str(text), tool_calls=calls, usage_metadata=_usage(fields), id=message_id)
        case "tool":
            is_content = isinstance(content, str) or _is_blocks(content)
            return ToolMessage(
                content if is_content else json.dumps(fields["content"], ensure_ascii=False, default=str),
                tool_call_id=str(fields.get("tool_call_id") or fields["name"]),
                status="error" if fields.get("status") == "error" else "success",
                artifact=fields.get("artifact"),
                id=message_id,
            )
        case "remove":
            return RemoveMessage(fields["id"])
    raise UnreadableError(f"the role {named[:40]!r} is not system, user, assistant or tool")


def _is_blocks(content: Any) -> bool:
    kinds = ("text", "image", "image_url", "file", "audio")
    if not isinstance(content, list) or not content:
        return False
    return all(isinstance(block, dict) and block.get("type") in kinds for block in content)


def _refuse_foreign_calls(content: Any) -> None:
    """Passing over them would make a turn with writes look like one with none."""
    for block in content if isinstance(content, list) else ():
        if isinstance(block, dict) and block.get("type") in _FOREIGN_BLOCKS:
            raise UnreadableError(
                f"there is a '{block['type']}' block, where tool_calls and tool messages are expected"
            )


def _calls(fields: dict[str, Any]) -> list[ToolCall]:
    if fields.get("tool_calls") or fields.get("invalid_tool_calls"):
        return [_call(call) for call in fields.get("tool_calls") or ()]
    raw = fields.get("additional_kwargs") or fields
    if raw.get("function_call"):
        return [_call(raw["function_call"])]
    return [_call(call) for call in raw.get("tool_calls") or ()]


def _call(call: dict[str, Any]) -> ToolCall:
    function = call.get("function") or call
    name = function.get("name")
    if not isinstance(name, str) or not name:
        raise UnreadableError("a tool call has no name")
    args = function["args"] if "args" in function else function["arguments"]
    if isinstance(args, str):
        try:
            args = json.loads(args.strip() or "{}")
        except (ValueError, RecursionError):
            raise UnreadableError(f"the arguments of {name[:80]!r} are not JSON") from None
    if not isinstance(args, dict):
        raise UnreadableError(f"the arguments of {name[:80]!r} are not an object")
    _require_shallow(args)
    return ToolCall(name=name, args=args, id=str(call.get("id") or name), type="tool_call")


def _usage(fields: dict[str, Any]) -> UsageMetadata | None:
    metadata = fields.get("response_metadata") or {}
    usage = fields.get("usage_metadata") or fields.get("usage") or metadata.get("token_usage") or {}
    read = usage.get("input_tokens", usage.get("prompt_tokens"))
    written = usage.get("output_tokens", usage.get("completion_tokens"))
    if not all(isinstance(count, int | float) and 0 <= count < 10**9 for count in (read, written)) or not read:
        return None
    counts: Any = (read, written)
    return UsageMetadata(input_tokens=int(counts[0]), output_tokens=int(counts[1]), total_tokens=int(sum(counts)))
