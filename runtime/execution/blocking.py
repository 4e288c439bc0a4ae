"""Our async work, for a graph that was called with `invoke` or `stream`."""

from collections.abc import Coroutine
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig

from ...models.langgraph_compat import when_graph_stops
from ...tools.core.background import submit

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T], config: RunnableConfig) -> T:
    """On the background loop, so that async tools keep their connections, and the caller's own loop is free."""
    with when_graph_stops(config) as call_back:
        future = submit(work)
        call_back(lambda _: future.cancel())
        return future.result()
