"""One streamed call to any chat model: its text, its usage, and whether it was cut short."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ..configs import Settings
from .langgraph_compat import provider_and_name
from .local import LocalModel
from .prices import Price, find_price
from .reasoning import ReasoningFilter
from .tokens import estimate_tokens

_STOP_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_CUT_SHORT = ("length", "max_tokens", "incomplete", "content_filter", "model_context_window_exceeded")


@dataclass(frozen=True)
class Prompt:
    messages: list[BaseMessage]
    options: dict[str, Any] = field(default_factory=dict)
    llama_options: dict[str, Any] = field(default_factory=dict)  # Such as a grammar. Only llama.cpp is sent them.


class Model:
    """A chat model, with what has to be known about it before its first call."""

    def __init__(self, chat: BaseChatModel, settings: Settings) -> None:
        kind = chat.asdict()["_type"]
        if chat.require_finish_signal is None and "openai" in kind:
            # Otherwise a stream that a compatible server drops looks like a whole reply.
            chat = chat.model_copy(update={"require_finish_signal": True})
        self.chat = chat
        self.is_local = isinstance(chat, LocalModel)
        provider, name = provider_and_name(chat)
        self.name = name or kind
        self.price: Price | None = None
        # A CPU may read a prompt for minutes, and the local model's first call downloads it.
        self.longest_silence = None if self.is_local else settings.model_timeout
        if self.is_local:
            self.price = lambda *tokens: 0.0
        elif name:
            self.price = find_price(provider, name)

    def stream(self, prompt: Prompt, config: RunnableConfig, *, blocking: bool) -> AsyncGenerator[BaseMessage, None]:
        """`blocking` uses the model's sync client, as a caller of `invoke` expects. An async one is tied to a loop."""
        options = prompt.options | (prompt.llama_options if self.is_local else {})
        if blocking:
            return _from_thread(lambda: self.chat.stream(prompt.messages, config, **options))
        return self.chat.astream(prompt.messages, config, **options)  # type: ignore[return-value]  # A generator.


class Reply:
    """Its text has no reasoning in it, and neither has what `on_text` hears."""

    def __init__(self, on_text: Callable[[str], None]) -> None:
        self.cut: str | None = None  # Why the text may not be whole.
        self._on_text = on_text
        self._written: list[str] = []
        self._parts: list[str] = []
        self._usage: list[Any] = []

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
                    self._usage.append(usage)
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

    def tokens(self) -> tuple[int, int, int] | None:
        """Input, output and cached input tokens, if the provider sent them."""
        with_input = [usage for usage in self._usage if usage["input_tokens"]]
        if not with_input:
            return None
        # Only a server that sends running totals counts the input twice.
        parts = self._usage if len(with_input) == 1 else with_input[-1:]
        cached = sum(usage.get("input_token_details", {}).get("cache_read") or 0 for usage in parts)
        return with_input[-1]["input_tokens"], sum(usage["output_tokens"] for usage in parts), cached


async def _from_thread(start: Callable[[], Any]) -> AsyncGenerator[BaseMessage, None]:
    loop = asyncio.get_running_loop()
    queue: asyncio.Queue[BaseMessage | BaseException | None] = asyncio.Queue()
    abandoned = threading.Event()

    def send(item: BaseMessage | BaseException | None) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(queue.put_nowait, item)

    def work() -> None:
        try:
            for chunk in start():
                if abandoned.is_set():
                    break
                send(chunk)
            send(None)
        except BaseException as error:
            send(error)

    threading.Thread(target=copy_context().run, args=(work,), name="planfold-model", daemon=True).start()
    try:
        while (item := await queue.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            yield item
    finally:
        abandoned.set()
