"""Native tool calls, and calls written as markup or JSON, as a plan of literal calls."""

import json
import keyword
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ..syntax import Tool

Call = Mapping[str, Any]  # With `name` and `args`.
MARKUP = re.compile(r"(?<!`)(?:<tool_calls?>|<function[=_]|<invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>)")
_BETWEEN = re.compile(r"(?:\s|</?tool_calls?>|\[TOOL_CALLS\]|<\|python_tag\|>)*")
_INVENTED = re.compile(r"<tool_(?:response|result)|<\|")


def as_plan(calls: Iterable[Call], tools: Mapping[str, Tool]) -> str:
    """One line for each call."""
    by_name = {tool.name: tool for tool in tools.values()}
    return "\n".join(_line(call, by_name.get(call["name"]) or tools.get(call["name"])) for call in calls)


def read_calls(text: str) -> list[Call] | None:
    """The calls in markup or JSON, or None if the text holds anything else."""
    calls = []
    position = 0
    while (position := _BETWEEN.match(text, position).end()) < len(text):  # type: ignore[union-attr]  # It matches "".
        if calls and _INVENTED.match(text, position):
            break
        try:
            found, position = json.JSONDecoder().raw_decode(text, position)
            calls += map(_call, found if isinstance(found, list) else [found])
        except (ValueError, RecursionError):
            return None
    return calls or None


def _call(data: Any) -> Call:
    match data:
        case {"function": dict(inner)}:
            return _call(inner)
        case {"name": str(name), **rest} if rest.keys() <= {"arguments", "args", "parameters", "id", "type"}:
            args = rest.get("arguments") or rest.get("args") or rest.get("parameters") or {}
            if isinstance(args := json.loads(args) if isinstance(args, str) else args, dict):
                return {"name": name, "args": args}
    raise ValueError("Not a call.")


def _line(call: Call, tool: Tool | None) -> str:
    aliases = {own: alias for alias, own in tool.aliases.items()} if tool else {}
    named = {str(aliases.get(name, name)): value for name, value in call["args"].items()}
    arguments = (
        f"{name}={value!r}" if name.isidentifier() and not keyword.iskeyword(name) else f"**{ {name: value}!r}"
        for name, value in named.items()
    )
    name = tool.plan_name if tool else re.sub(r"\W|^(?=\d)|^$", "_", call["name"])
    return f"{name}({', '.join(arguments)})"
