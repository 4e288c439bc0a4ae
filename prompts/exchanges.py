"""What a model was told and replied, kept in the messages so that each prompt can repeat the one before exactly."""

import json
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from pydantic import BaseModel

from .excerpt import size

KEY, VERSION = "planfold", 1
_encode = json.JSONEncoder(sort_keys=True, default=str).encode
Made = tuple[ToolCall, ToolMessage | None]


class Exchange(BaseModel):
    """One model call. Where its reply was the answer, the message that holds this has the text."""

    notes: str = ""
    tools: dict[str, str] = {}  # Signatures, by `catalogue.key_of`.
    reply: str = ""
    plan: str = ""  # The id of the plan in the reply.
    results: str = ""
    digest: int = 0  # Of the plan's calls and their results in the messages. If those are edited, they are shown.


def marks(exchanges: Sequence[Exchange] = (), **facts: Any) -> dict[str, Any]:
    """The `response_metadata` of a message of ours. Providers are not sent it."""
    stored = [exchange.model_dump(exclude_defaults=True) for exchange in exchanges]
    texts = (text for one in exchanges for text in (one.notes, one.reply, one.results, *one.tools.values()))
    return {
        KEY: {"version": VERSION, **facts} | ({"exchanges": stored, "size": sum(map(size, texts))} if stored else {})
    }


def marks_of(message: BaseMessage) -> dict[str, Any]:
    found = message.response_metadata.get(KEY)
    return found if isinstance(found, dict) and found.get("version") == VERSION else {}


def exchanges_of(message: BaseMessage) -> list[Exchange]:
    return [Exchange(**one) for one in marks_of(message).get("exchanges", ())]


def calls_made(messages: Iterable[BaseMessage]) -> list[tuple[AIMessage, list[Made]]]:
    """Each AI message with its calls and their results. Some models use an id again in a later message."""
    replies: list[tuple[AIMessage, dict[str | None, ToolMessage]]] = []
    results_by_call: dict[str | None, dict[str | None, ToolMessage]] = {}
    for message in messages:
        if isinstance(message, AIMessage):
            replies.append((message, results := {}))
            results_by_call |= {call["id"]: results for call in message.tool_calls}
        elif isinstance(message, ToolMessage) and message.tool_call_id in results_by_call:
            results_by_call[message.tool_call_id][message.tool_call_id] = message
    return [(reply, [(call, results.get(call["id"])) for call in reply.tool_calls]) for reply, results in replies]


def calls_of_plan(replies: Iterable[tuple[AIMessage, list[Made]]], plan: str) -> list[Made]:
    return [one for reply, made in replies if marks_of(reply).get("plan") == plan for one in made]


def content_digest(content: Any) -> int:
    return zlib.crc32(_encode(content).encode())


def digest(made: Sequence[Made]) -> int:
    facts = [(call["name"], call["args"], result and result.content) for call, result in made]
    return zlib.crc32(_encode(facts).encode()) if made else 0
