"""A model's streamed reply: its text, its usage, and whether it was cut short."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from langchain_core.messages import BaseMessage

from .reasoning import ReasoningFilter
from .tokens import estimate_tokens

_STOP_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_CUT_SHORT = ("length", "max_tokens", "incomplete", "content_filter", "model_context_window_exceeded")


class Reply:
    """Its text has no reasoning in it, and neither has what `on_text` hears."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self.cut: str | None = None  # Why the text may not be whole.
        self._on_text = on_text
        self._written: list[str] = []
        self._parts: list[str] = []
        self.usage: list[Any] = []

    @property
    def text(self) -> str:
        return "".join(self._parts)

    @property
    def has_begun(self) -> bool:
        return bool(self._written)

    @property
    def estimated_tokens(self) -> int:
        return estimate_tokens("".join(self._written))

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
                if text := str(chunk.text):
                    self._written.append(text)
                    self._hear(reasoning.feed(text))
        self._hear(reasoning.close())

    def _hear(self, text: str) -> None:
        if text:
            self._parts.append(text)
            self._on_text(text)
