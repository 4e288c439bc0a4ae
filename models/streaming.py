"""One streamed call to any chat model."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ..configs import Settings
from .caching import caching_for
from .langgraph_compat import provider_and_name
from .local import LocalModel
from .prices import Price, find_price


@dataclass(frozen=True)
class Prompt:
    messages: list[BaseMessage]
    options: dict[str, Any] = field(default_factory=dict)
    llama_options: dict[str, Any] = field(default_factory=dict)  # Such as a grammar. Only llama.cpp is sent them.
    tools: list[Any] | None = None  # To bind natively, along with the options.
    is_streamed: bool = True
    is_cached: bool = False  # Whether later prompts will begin with this one, so that writing a cache pays.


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
        self._caching = caching_for(chat, kind, self.name)
        self.price: Price | None = None
        # A CPU may read a prompt for minutes, and the local model's first call downloads it.
        self.longest_silence = None if self.is_local else settings.model_timeout
        if self.is_local:
            self.price = lambda tokens: 0.0
        elif name:
            self.price = find_price(provider, name)

    def stream(self, prompt: Prompt, config: RunnableConfig, *, blocking: bool) -> AsyncGenerator[BaseMessage, None]:
        """`blocking` uses the model's sync client, as a caller of `invoke` expects. An async one is tied to a loop."""
        messages, options = prompt.messages, prompt.options | (prompt.llama_options if self.is_local else {})
        if prompt.is_cached:
            messages, options = self._caching.apply(messages, options)
        chat: Any = self.chat
        if prompt.tools is not None:
            with suppress(NotImplementedError):  # Such a model can still write the call as text.
                chat, options = chat.bind_tools(prompt.tools, **options), {}
        if not prompt.is_streamed:
            if blocking:
                return _from_thread(lambda: [chat.invoke(messages, config, **options)])
            return _once(chat.ainvoke(messages, config, **options))
        if blocking:
            return _from_thread(lambda: chat.stream(messages, config, **options))
        return chat.astream(messages, config, **options)


async def _once(reply: Awaitable[BaseMessage]) -> AsyncGenerator[BaseMessage, None]:
    yield await reply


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
