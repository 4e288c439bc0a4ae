"""One provider's chat model, and the request that it is sent."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from contextvars import copy_context
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig

from .langgraph_compat import provider_and_name
from .local.chat import LocalModel
from .providers import ollama
from .providers.caching import Caching, caching_for, without_foreign_marks
from .providers.endings import until_finished
from .providers.media import has_media, limits_for, within_limits
from .providers.prices import Price, find_price
from .providers.schemas import for_openai

Chat = Runnable[Any, Any]
"""A chat model, or one that LangChain has wrapped with options, fallbacks, retries or a choice by config."""
Chunks = AsyncGenerator[BaseMessage, None]
_ENDS_UNCHECKED = ("anthropic-chat", "chat-google-generative-ai", ollama.KIND)
_COUNT_DIFFERENCES = ("chat-google-generative-ai", "vertexai")


@dataclass(frozen=True)
class Prompt:
    messages: list[BaseMessage]
    options: dict[str, Any] = field(default_factory=dict)
    llama_options: dict[str, Any] = field(default_factory=dict)  # Such as a grammar. Only llama.cpp is sent them.
    tools: list[Any] | None = None  # To bind natively, along with the options.
    is_streamed: bool = True
    is_cached: bool = False  # Whether later prompts will begin with this one, so that writing a cache pays.
    documented: frozenset[str] | None = None  # The tools whose documentation it has, unless that is all of them.


class Client:
    """`bound` holds the options that `bind` gave the model."""

    def __init__(self, chat: Chat, bound: dict[str, Any]) -> None:
        self.chat, self.bound, self.is_local = chat, bound, isinstance(chat, LocalModel)
        self.price: Price | None = None
        if not isinstance(chat, BaseChatModel):  # Such as a function that apologises, as the last fallback.
            self.kind = self.name = chat.get_name()
            self._caching = Caching()
            return
        self.kind = chat.asdict()["_type"]
        if chat.require_finish_signal is None and "openai" in self.kind:
            # Otherwise a stream that a compatible server drops looks like a whole reply.
            self.chat = chat.model_copy(update={"require_finish_signal": True})
        provider, name = provider_and_name(chat)
        name = bound.get("model") or name
        self.name = name or self.kind
        self._caching = caching_for(chat, self.kind, self.name)
        if self.is_local:
            self.price = lambda tokens: 0.0
        elif name:
            self.price = find_price(provider, name)

    @property
    def counts_differences(self) -> bool:
        """Whether each chunk's usage is the change since the chunk before."""
        return self.kind in _COUNT_DIFFERENCES

    async def stream(
        self, prompt: Prompt, config: RunnableConfig, *, blocking: bool, is_stand_in: bool = False
    ) -> Chunks:
        """`is_stand_in` says that the prompt was written with another provider in mind."""
        if has_media(prompt.messages):
            limits = limits_for(self.chat, self.kind, self.name)
            prompt = replace(prompt, messages=await asyncio.to_thread(within_limits, prompt.messages, limits))
        async with aclosing(self._send(prompt, config, blocking, is_stand_in)) as chunks:
            async for chunk in chunks:
                yield chunk

    def _send(self, prompt: Prompt, config: RunnableConfig, blocking: bool, is_stand_in: bool) -> Chunks:
        chat, messages, options = self._request(prompt, is_stand_in)
        if not prompt.is_streamed:
            if blocking:
                return _from_thread(lambda: [chat.invoke(messages, config, **options)])
            return _once(chat.ainvoke(messages, config, **options))
        if blocking:
            chunks = _from_thread(lambda: chat.stream(messages, config, **options))
        else:
            chunks = chat.astream(messages, config, **options)
        is_watched = self.kind in _ENDS_UNCHECKED and getattr(self.chat, "require_finish_signal", None) is not False
        return until_finished(chunks) if is_watched else chunks

    def _request(self, prompt: Prompt, is_stand_in: bool) -> tuple[Any, list[BaseMessage], dict[str, Any]]:
        chat: Any = self.chat
        if not isinstance(chat, BaseChatModel):
            return chat, prompt.messages, self.bound
        replaced = ("tools", "tool_choice") if prompt.tools is not None else ()
        bound = {name: value for name, value in self.bound.items() if name not in replaced}
        messages, options = prompt.messages, bound | prompt.options | (prompt.llama_options if self.is_local else {})
        if is_stand_in:
            messages, options = without_foreign_marks(self.kind, messages, options)
        if prompt.is_cached:
            messages, options = self._caching.apply(messages, options)
        if "openai" in self.kind and "response_format" in options:
            options = options | {"response_format": for_openai(options["response_format"])}
        if self.kind == ollama.KIND:
            chat, options = ollama.fitted(chat, messages, options, prompt.tools)
        if prompt.tools is not None:
            # What `bind` was given is in the provider's own form already, and `bind_tools` may not take it.
            kept = {name: value for name, value in options.items() if name in bound and name not in prompt.options}
            with suppress(NotImplementedError):  # Such a model can still write the call as text.
                chat = chat.bind_tools(prompt.tools, **{n: value for n, value in options.items() if n not in kept})
                options = kept
        return chat, messages, options


async def _once(reply: Awaitable[BaseMessage]) -> Chunks:
    yield await reply


async def _from_thread(start: Callable[[], Any]) -> Chunks:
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
