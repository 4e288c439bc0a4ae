"""Reads the request, and the earlier turns that fit their budget, out of the messages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from ..configs.secrets import Redactor
from ..models.tokens import estimate_tokens
from ..plan.builtins import quote
from ..plan.errors import clip
from ..plan.values import to_text
from ..tools.spec import ToolSpec
from .excerpt import excerpt


@dataclass(frozen=True)
class Situation:
    """What a prompt is written from."""

    request: str
    tools: list[ToolSpec]
    history: list[BaseMessage] = field(default_factory=list)  # Earlier turns, already within their budget.
    system_prompt: str | None = None
    known: dict[str, str] = field(default_factory=dict)  # Results that a plan may use by name, with their shapes.
    can_replan: bool = False
    now: datetime = field(default_factory=datetime.now)
    attachments: list[Any] = field(default_factory=list)  # The request's images and files, as content blocks.
    has_more_tools: bool = False


def last_request(messages: Sequence[BaseMessage]) -> BaseMessage | None:
    return next((message for message in reversed(messages) if isinstance(message, HumanMessage)), None)


def history(messages: Sequence[BaseMessage], tokens: int) -> list[BaseMessage]:
    """What was asked and answered. Tool calls are left out: their results are offered by name."""
    request, kept, room, redact = last_request(messages), [], tokens, Redactor()
    for message in reversed(_with_unfinished_runs(messages)):
        is_answer = isinstance(message, AIMessage) and not message.tool_calls
        if message is request or not (is_answer or isinstance(message, HumanMessage)) or not message.text:
            continue
        text = excerpt(redact(str(message.text)), tokens * 2)
        if (room := room - estimate_tokens(text) - 4) < 0:
            break
        kept.append(AIMessage(text) if is_answer else HumanMessage(text))
    while kept and isinstance(kept[-1], AIMessage) and room < 0:  # Some providers insist that a user speaks first.
        kept.pop()
    return kept[::-1]


def _with_unfinished_runs(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A run that a new message cut short has no answer to tell of its calls, and they would be planned again."""
    told: list[BaseMessage] = []
    calls: dict[str | None, str] = {}
    made: list[str] = []
    for message in messages:
        if isinstance(message, AIMessage):
            calls = {call["id"]: f"{call['name']} {clip(to_text(call['args']), 200)}" for call in message.tool_calls}
            made = made if calls else []
        elif isinstance(message, ToolMessage) and message.tool_call_id in calls:
            made.append(f"{calls[message.tool_call_id]}: {message.status}")
        elif isinstance(message, HumanMessage) and made:
            told.append(AIMessage(f"That was left unfinished. Calls already made: {quote('; '.join(made))}"))
            made = []
        told.append(message)
    return told


def system_prompt(own: str | None, messages: Sequence[BaseMessage]) -> str | None:
    return "\n".join(filter(None, [own, *(m.text for m in messages if isinstance(m, SystemMessage))])) or None


def attachments(messages: Sequence[BaseMessage]) -> list[Any]:
    request = last_request(messages)
    blocks = request.content if request and isinstance(request.content, list) else []
    return [block for block in blocks if isinstance(block, dict) and block.get("type") != "text"]
