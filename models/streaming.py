"""One streamed call to any chat model, through its fallbacks and retries."""

import asyncio
from contextlib import aclosing
from itertools import count

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ..configs import PlanfoldError, Settings, UsageError
from .client import Chat, Chunks, Client, Prompt
from .providers.prices import Price
from .reply import Attempt
from .windows import DEFAULT_WINDOW, window_of
from .wrappers import Call, Fallbacks, Route, clients_of, depends_on_config, route_of

__all__ = ["Model", "Prompt"]

_INPUTS = ("image_inputs", "pdf_inputs", "audio_inputs", "video_inputs")


class Model:
    """A chat model, with what has to be known about it before its first call.

    For a wrapped one, that describes the first model tried by default. `Reply.client` is the one that answered.
    """

    def __init__(self, chat: Chat, settings: Settings) -> None:
        self.chat, self._settings, self._varies = chat, settings, depends_on_config(chat)
        try:
            clients = list(clients_of(route_of(chat, {}, {})))
        except Exception:
            if not self._varies:
                raise
            clients = []  # It has no default, or none that works. Each call's config may still name a model.
        if unpriced := self._unpriced(clients):
            raise UsageError(unpriced)
        self._first = first = clients[0] if clients else None
        self.name = first.name if first else "configurable"
        self.price: Price | None = first.price if first else lambda tokens: 0.0
        self.counts_differences = bool(first and first.counts_differences)
        self.is_local = bool(first and first.is_local)
        # Reasoning models refuse a temperature, and so have none set.
        temperatures = [
            client.bound.get("temperature", getattr(client.chat, "temperature", None)) for client in clients
        ]
        self.takes_temperature = not self._varies and None not in temperatures
        profiles = [getattr(client.chat, "profile", None) or {} for client in clients]
        # What any model that may answer can take.
        self.inputs = {name for name in _INPUTS if not self._varies and all(one.get(name) for one in profiles)}
        self.window = min(map(window_of, clients), default=DEFAULT_WINDOW)
        self._plain = first if isinstance(chat, BaseChatModel) else None
        # Behind a wrapper each attempt is timed apart, so that a stall leads to the fallback.
        self.longest_silence = self._plain and self._silence(self._plain)

    def stream(self, prompt: Prompt, config: RunnableConfig, *, blocking: bool) -> Chunks:
        """`blocking` uses the model's sync client, as a caller of `invoke` expects. An async one is tied to a loop."""
        if self._plain:
            return self._plain.stream(prompt, config, blocking=blocking)
        return self._unwrapped(prompt, config, blocking)

    async def _unwrapped(self, prompt: Prompt, config: RunnableConfig, blocking: bool) -> Chunks:
        if self._varies:
            try:
                route = await asyncio.to_thread(route_of, self.chat, config, {})
            except Exception as error:
                raise ValueError(f"The config's `configurable` chooses no model that can be used: {error}") from error
            if unpriced := self._unpriced(list(clients_of(route))):
                raise PlanfoldError(unpriced)
        else:
            route = route_of(self.chat, config, {})
        async with aclosing(self._follow(route, prompt, blocking)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def _follow(self, route: Route, prompt: Prompt, blocking: bool) -> Chunks:
        """LangChain's wrappers give up on a stream once it has begun. Here they work as they do for `invoke`."""
        errors: list[Exception] = []
        for attempts in count(1):
            if isinstance(route, Call):
                chunks = self._call(route, prompt, blocking)
            else:
                inner = route.routes[attempts - 1] if isinstance(route, Fallbacks) else route.route
                chunks = self._follow(inner, prompt, blocking)
            try:
                async with aclosing(chunks):
                    async for chunk in chunks:
                        yield chunk
                return
            except Exception as error:
                if isinstance(route, Fallbacks) and isinstance(error, route.handled):
                    errors.append(error)
                    if attempts == len(route.routes):
                        break
                elif isinstance(route, Call | Fallbacks) or (wait := route.wait_after(error, attempts)) is None:
                    raise
                else:
                    await asyncio.sleep(wait)
        yield Attempt(next(clients_of(route)))  # As in LangChain, the failure is the first model's.
        raise errors[0]

    async def _call(self, call: Call, prompt: Prompt, blocking: bool) -> Chunks:
        client = call.client
        yield Attempt(client)
        is_stand_in = not self._first or client.kind != self._first.kind
        silence = self._silence(client) if prompt.is_streamed else None
        async with aclosing(client.stream(prompt, call.config, blocking=blocking, is_stand_in=is_stand_in)) as chunks:
            while True:
                async with asyncio.timeout(silence):
                    if (chunk := await anext(chunks, None)) is None:
                        return
                if not isinstance(chunk, BaseMessage):
                    raise PlanfoldError(
                        f"The model '{client.name}' gave a {type(chunk).__name__}, not a message. "
                        "Pass the chat model without a parser or with_structured_output()."
                    )
                yield chunk

    def _silence(self, client: Client) -> float | None:
        """A CPU may read a prompt for minutes, and the local model's first call downloads it."""
        return None if client.is_local else self._settings.model_timeout

    def _unpriced(self, clients: list[Client]) -> str | None:
        for client in clients if self._settings.max_cost else ():
            if not client.price:
                return f"max_cost cannot be held to: the price of '{client.name}' is unknown. Use max_tokens."
        return None
