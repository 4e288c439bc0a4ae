"""The graphs that langgraph.json names. Their model and tools come from `PLANFOLD_*` variables or planfold.toml."""

import asyncio
import threading
from functools import cache

from ..configs import Settings
from ..retrieval import ToolIndex
from ..runtime.execution.context import Strategy
from ..tools.loading import load_tools, sources_with_builtins
from .factory import Graph, create_agent

_building = threading.Lock()


async def llmcompiler() -> Graph:
    return await asyncio.to_thread(_graph_once, "llmcompiler")  # Servers refuse blocking work on their loop.


async def rewoo() -> Graph:
    return await asyncio.to_thread(_graph_once, "rewoo")


def _graph_once(strategy: Strategy) -> Graph:
    with _building:  # Servers call a factory for every request, and each MCP server must start only once.
        return _graph(strategy)


@cache
def _graph(strategy: Strategy) -> Graph:
    index = _index()
    return create_agent(index.settings.model, index, strategy, settings=index.settings)


@cache
def _index() -> ToolIndex:
    settings = Settings.load()
    tools = load_tools(sources_with_builtins(settings.tools), settings=settings)
    return ToolIndex(tools, settings=settings)
