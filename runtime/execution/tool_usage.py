"""Counts the model calls that a tool makes, as a subagent does, in the run's usage."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from ...models.providers.prices import find_price
from ...models.providers.usage import reported_tokens
from ..storage.usage import ModelCall
from .budgets import Budgets

_price_of = cache(find_price)


class _Counter(BaseCallbackHandler):
    run_inline = True

    def __init__(self, budgets: Budgets) -> None:
        self._budgets = budgets
        self._begun: dict[UUID, tuple[float, dict[str, Any]]] = {}

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **details: Any) -> None:
        self._begun[run_id] = self._budgets.clock(), details.get("metadata") or {}

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **details: Any) -> None:
        if run_id not in self._begun:
            return
        started, metadata = self._begun.pop(run_id)
        messages = [getattr(one, "message", None) for generations in response.generations for one in generations]
        tokens = reported_tokens([usage for one in messages if (usage := getattr(one, "usage_metadata", None))])
        name = metadata.get("ls_model_name") or "unknown"
        call = ModelCall(role="tool", model=name, started=started, ended=self._budgets.clock(), cost=None)
        call.estimated = not tokens
        if tokens:
            price = _price_of(metadata.get("ls_provider") or "", name)
            call.input_tokens = tokens.input
            call.output_tokens = tokens.output
            call.cached_tokens = tokens.cache_read
            call.cache_write_tokens = tokens.cache_write
            call.cost = price(tokens) if price else None
        self._budgets.add(call)


_counter: ContextVar[_Counter | None] = ContextVar("planfold_tool_usage", default=None)
register_configure_hook(_counter, inheritable=True)


@contextmanager
def counting_model_calls(budgets: Budgets) -> Iterator[None]:
    token = _counter.set(_Counter(budgets))
    try:
        yield
    finally:
        _counter.reset(token)
