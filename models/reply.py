"""A model's streamed reply: its text, its usage, and whether it was cut short."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from langchain_core.messages import BaseMessage, ToolCall

from .reasoning import ReasoningFilter, after_lone_closing
from .tokens import estimate_tokens

_STOP_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_CUT_SHORT = ("length", "max_tokens", "incomplete", "content_filter", "model_context_window_exceeded")


class Reply:
    """Its text has no reasoning in it. `listen` makes a listener, and a new one if all that it heard was reasoning.

    With `waits`, nothing is heard before the reasoning or the reply has ended.
    """

    def __init__(self, listen: Callable[[], Callable[[str], None]], *, waits: bool = False) -> None:
        self.cut: str | None = None  # Why the text may not be whole.
        self.usage: list[Any] = []
        self.had_unmarked_reasoning = False
        self._listen, self._on_text, self._waits = listen, listen(), waits
        self._written: list[str] = []
        self._parts: list[str] = []
        self._tail = ""
        self._with_calls: list[Any] = []

    @property
    def text(self) -> str:
        return "".join(self._parts)

    @property
    def has_begun(self) -> bool:
        return bool(self._written or self._with_calls)

    @property
    def estimated_tokens(self) -> int:
        return estimate_tokens("".join(self._written) + "".join(str(call["args"]) for call in self.calls()[0]))

    def calls(self) -> tuple[list[ToolCall], bool]:
        """The native tool calls, and whether one is broken. LangChain would complete JSON that stops halfway."""
        if not self._with_calls:
            return [], False
        first, *rest = self._with_calls
        whole = first + rest if rest else first
        pieces = [piece["args"] or "{}" for piece in getattr(whole, "tool_call_chunks", ())]
        return whole.tool_calls, bool(whole.invalid_tool_calls) or not all(map(_is_json, pieces))

    async def read(self, chunks: AsyncGenerator[BaseMessage, None], silence: float | None) -> None:
        reasoning = ReasoningFilter()
        async with aclosing(chunks), asyncio.timeout(silence) as stall:
            async for chunk in chunks:
                if silence:
                    stall.reschedule(asyncio.get_running_loop().time() + silence)
                if usage := getattr(chunk, "usage_metadata", None):
                    self.usage.append(usage)
                if any(str(chunk.response_metadata.get(key)).lower() in _CUT_SHORT for key in _STOP_KEYS):
                    self.cut = "the model stopped at a limit"
                if any(getattr(chunk, key, None) for key in ("tool_call_chunks", "tool_calls", "invalid_tool_calls")):
                    self._with_calls.append(chunk)
                if text := str(chunk.text):
                    self._written.append(text)
                    self._hear(reasoning.feed(text))
        self._hear(reasoning.close())
        if self._waits and self._parts:
            self._on_text(self.text)

    def _hear(self, text: str) -> None:
        self._parts.append(text)
        self._tail = self._tail[-20:] + text
        may_close = "</think" in self._tail and not self.had_unmarked_reasoning
        if may_close and (rest := after_lone_closing(self.text)) is not None:
            self.had_unmarked_reasoning, self._waits = True, False
            self._on_text, self._parts, text = self._listen(), [rest], rest
        if text and not self._waits:
            self._on_text(text)


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
