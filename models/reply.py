"""A model's streamed reply: its text, its usage, and whether it was cut short."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import reduce
from typing import TYPE_CHECKING, Any, cast

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolCall, message_chunk_to_message
from langchain_core.messages.ai import add_usage

from .providers.endings import why_cut
from .providers.reasoning import ReasoningFilter, after_lone_closing
from .tokens import estimate_tokens

if TYPE_CHECKING:
    from .client import Client


class Attempt(AIMessageChunk):
    """In the stream of a wrapped model: what follows is from this client, and replaces all that came before."""

    client: Any

    def __init__(self, client: "Client") -> None:
        super().__init__(content="", client=client)  # type: ignore[call-arg]


class Reply:
    """Its text has no reasoning in it. `listen` makes a listener, and a new one if all that it heard was reasoning.

    With `waits`, nothing is heard before the reasoning or the reply has ended. `paused` holds the parts of this
    turn that the provider sent before it paused.
    """

    def __init__(
        self, listen: Callable[[], Callable[[str], None]], *, waits: bool = False, paused: Sequence[AIMessage] = ()
    ) -> None:
        self._paused = list(paused)
        self.client: Client | None = None  # Which of a wrapped model's it came from.
        self._listen, self._would_wait = listen, waits
        self._begin()

    def _begin(self) -> None:
        self.cut: str | None = None  # Why the text may not be whole.
        self.usage: list[Any] = []
        self.had_unmarked_reasoning = False
        self._on_text, self._waits, self._reasoning = self._listen(), self._would_wait, ReasoningFilter()
        self._written: list[str] = []
        self._parts: list[str] = []
        self._tail = ""
        self._chunks: list[Any] = []
        self._has_calls = False
        for part in self._paused:
            self._hear(self._reasoning.feed(str(part.text)))

    @property
    def text(self) -> str:
        return "".join(self._parts)

    @property
    def has_begun(self) -> bool:
        return bool(self._written or self._has_calls)

    @property
    def estimated_tokens(self) -> int:
        return estimate_tokens("".join(self._written) + "".join(str(call["args"]) for call in self.calls()[0]))

    @property
    def message(self) -> AIMessage:
        """As the provider sent it, or would have without pausing."""
        last = self.last_part
        if not self._paused:
            return last
        parts = [*self._paused, last]
        usages = [part.usage_metadata for part in parts if part.usage_metadata]
        content = [block for part in parts for block in _blocks(part)]
        usage = reduce(add_usage, usages) if usages else None
        return last.model_copy(update={"content": content, "usage_metadata": usage})

    @property
    def last_part(self) -> AIMessage:
        return cast(AIMessage, message_chunk_to_message(self._whole()))

    def _whole(self) -> Any:
        first, *rest = self._chunks or [AIMessage("")]
        self._chunks = [first + rest if rest else first]
        return self._chunks[0]

    def calls(self) -> tuple[list[ToolCall], bool]:
        """The native tool calls, and whether one is broken. LangChain would complete JSON that stops halfway."""
        if not self._has_calls:
            return [], False
        whole = self._whole()
        pieces = [piece["args"] or "{}" for piece in getattr(whole, "tool_call_chunks", ())]
        return whole.tool_calls, bool(whole.invalid_tool_calls) or not all(map(_is_json, pieces))

    async def read(self, chunks: AsyncGenerator[BaseMessage, None], silence: float | None) -> None:
        try:
            async with aclosing(chunks), asyncio.timeout(silence) as stall:
                async for chunk in chunks:
                    if silence:
                        stall.reschedule(asyncio.get_running_loop().time() + silence)
                    self._take(chunk)
        except IncompleteStreamError:
            if not self.cut:  # A blocked prompt's stream has no proper end, and would only be blocked again.
                raise
        self._hear(self._reasoning.close())
        if self._waits and self._parts:
            self._on_text(self.text)

    def _take(self, chunk: BaseMessage) -> None:
        if isinstance(chunk, Attempt):
            self.client = chunk.client
            if self._chunks:
                self._begin()
            return
        if usage := getattr(chunk, "usage_metadata", None):
            self.usage.append(usage)
        self.cut = self.cut or why_cut(chunk)
        if any(getattr(chunk, key, None) for key in ("tool_call_chunks", "tool_calls", "invalid_tool_calls")):
            self._has_calls = True
        self._chunks.append(chunk)
        if text := str(chunk.text):
            self._written.append(text)
            self._hear(self._reasoning.feed(text))

    def _hear(self, text: str) -> None:
        self._parts.append(text)
        self._tail = self._tail[-20:] + text
        may_close = "</think" in self._tail and not self.had_unmarked_reasoning
        if may_close and (rest := after_lone_closing(self.text)) is not None:
            self.had_unmarked_reasoning, self._waits = True, False
            self._on_text, self._parts, text = self._listen(), [rest], rest
        if text and not self._waits:
            self._on_text(text)


def _blocks(message: AIMessage) -> list[Any]:
    if isinstance(message.content, list):
        return message.content
    return [{"type": "text", "text": message.content}] if message.content else []


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return False
    return True
