"""One streamed call to any chat model: its text, its usage, and whether it was cut short."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from contextvars import copy_context
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from .local import LocalModel
from .prices import Price, find_price

_STOP_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_CUT_SHORT = ("length", "max_tokens", "incomplete", "content_filter", "model_context_window_exceeded")


class Model:
    """A chat model, with what has to be known about it before its first call."""

    def __init__(self, chat: BaseChatModel) -> None:
        if chat.require_finish_signal is None and "openai" in chat._llm_type:
            # Otherwise a stream that a compatible server drops looks like a whole reply.
            chat = chat.model_copy(update={"require_finish_signal": True})
        self.chat = chat
        self.is_local = isinstance(chat, LocalModel)
        described = chat._get_ls_params()
        name = described.get("ls_model_name")
        self.name = name or chat._llm_type
        self.price: Price | None = None
        if self.is_local:
            self.price = lambda *tokens: 0.0
        elif name:
            self.price = find_price(described.get("ls_provider", ""), name)

    def stream(
        self, messages: list[BaseMessage], config: RunnableConfig, options: dict[str, Any], *, blocking: bool
    ) -> AsyncGenerator[BaseMessage, None]:
        """`blocking` uses the model's sync client, as a caller of `invoke` expects. An async one is tied to a loop."""
        if blocking:
            return _from_thread(lambda: self.chat.stream(messages, config, **options))
        return self.chat.astream(messages, config, **options)  # type: ignore[return-value]  # It is a generator.


class Reply:
    def __init__(self) -> None:
        self.cut: str | None = None  # Why the text may not be whole.
        self._parts: list[str] = []
        self._usage: list[Any] = []

    @property
    def text(self) -> str:
        return "".join(self._parts)

    async def read(
        self, chunks: AsyncGenerator[BaseMessage, None], on_text: Callable[[str], None], silence: float | None
    ) -> None:
        async with aclosing(chunks), asyncio.timeout(silence) as stall:
            async for chunk in chunks:
                if silence:
                    stall.reschedule(asyncio.get_running_loop().time() + silence)
                if usage := getattr(chunk, "usage_metadata", None):
                    self._usage.append(usage)
                if any(str(chunk.response_metadata.get(key)).lower() in _CUT_SHORT for key in _STOP_KEYS):
                    self.cut = "the model stopped at a limit"
                if text := str(chunk.text):
                    self._parts.append(text)
                    on_text(text)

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
