"""The chat model behind `local`: ChatOpenAI on a llama.cpp server that starts on first use."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from functools import cached_property
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import RunnableConfig
from pydantic import Field, SecretStr

from .server import Endpoint, serve

_URL = ("http://", "https://")
_UNTRACED: RunnableConfig = {"callbacks": []}  # The outer model is traced; the client would be a second call.


class LocalModel(BaseChatModel):
    """Takes `grammar=` (GBNF) on a call, beside ChatOpenAI's own options."""

    weights: str = ""
    context: int = 4096
    require_finish_signal: bool | None = True
    options: dict[str, Any] = Field(default_factory=dict, repr=False, exclude=True)  # For llama.cpp, on every call.

    @classmethod
    def named(cls, name: str, context: int, options: dict[str, Any] | None = None) -> Self:
        if name and not name.startswith(_URL):
            from .weights import check_name

            check_name(name)
        return cls(weights=name, context=context, options=options or {})

    @property
    def _llm_type(self) -> str:
        return "local"

    def download(self) -> None:
        from .weights import find_weights

        if not self.weights.startswith(_URL):
            find_weights(self.weights)

    @cached_property
    def client(self) -> BaseChatModel:
        """Blocks while the weights download and load."""
        from langchain_openai import ChatOpenAI

        from .weights import find_weights

        if self.weights.startswith(_URL):
            key = self.options.get("api_key") or os.environ.get("LLAMA_API_KEY", "none")
            endpoint = Endpoint(self.weights.rstrip("/").removesuffix("/v1"), key)
        else:
            endpoint = serve(find_weights(self.weights), self.context)
        return ChatOpenAI(
            model="local",
            base_url=f"{endpoint.url}/v1",
            api_key=SecretStr(endpoint.key),
            temperature=0,
            stream_usage=True,
            max_retries=0,
            stream_chunk_timeout=None,  # A CPU may read a long prompt for minutes, and calls queue.
            # The client's pool outlives an event loop, so a kept connection would fail under the next `asyncio.run`.
            default_headers={"Connection": "close"},
        )

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages, stop, **kwargs))

    def _stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        for chunk in self.client.stream(messages, _UNTRACED, stop=stop, **self._request(**kwargs)):
            yield ChatGenerationChunk(message=chunk)

    async def _astream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        client = await asyncio.to_thread(lambda: self.client)
        async for chunk in client.astream(messages, _UNTRACED, stop=stop, **self._request(**kwargs)):
            yield ChatGenerationChunk(message=chunk)

    def _request(self, grammar: str | None = None, max_tokens: int | None = None, **options: Any) -> dict[str, Any]:
        # A model can repeat itself until the context is full, so every reply has a bound.
        extra = {"max_tokens": self.context // 4}
        extra |= {name: value for name, value in self.options.items() if name not in {*options, "api_key"}}
        extra |= {name: value for name, value in (("max_tokens", max_tokens), ("grammar", grammar)) if value}
        return options | {"extra_body": extra | options.get("extra_body", {})}
