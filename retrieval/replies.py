"""Asks a chat model for a list, and reads the list in whichever form it comes."""

import json
import re
import time
from collections.abc import Callable
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from ..models.providers import faults
from ..models.providers.reasoning import without_reasoning

Ask = Callable[[list[BaseMessage]], str]

_MARKER = re.compile(r"^(?:[-*•]\s+|\d+[.)]\s+)?(?:(?:request|query|intent)\s*\d*:\s*)?", re.IGNORECASE)
_ITEM_CHARS = 500


def asker(model: BaseChatModel, temperature: float, retries: int) -> Ask:
    def ask(messages: list[BaseMessage]) -> str:
        for tried in range(retries):
            try:
                return ask_once(messages)
            except Exception as error:
                if not faults.is_passing(error):
                    raise
                time.sleep(min(max(faults.retry_after(error) or 0.5 * 2**tried, 0), 60))
        return ask_once(messages)

    def ask_once(messages: list[BaseMessage]) -> str:
        try:
            return model.invoke(messages, temperature=temperature).text
        except Exception as error:
            if "temperature" not in str(error).lower():
                raise
            return model.invoke(messages).text  # Reasoning models accept only their own temperature.

    return ask


def read_list(reply: str) -> list[str]:
    """The distinct items of a reply given as lines, as a numbered or bulleted list, or as JSON."""
    lines = [line.strip() for line in without_reasoning(reply).splitlines() if not line.lstrip().startswith("```")]
    try:
        items = _strings(json.loads("\n".join(lines)))
    except (ValueError, RecursionError):
        items = [_MARKER.sub("", line) for line in lines if not line.endswith(":")]
    items = [item.strip(' ",“”*')[:_ITEM_CHARS] for item in items]
    return list(dict.fromkeys(item for item in items if any(map(str.isalpha, item))))


def _strings(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _strings(item)]
    return [value] if isinstance(value, str) else []
