"""From a model and tools to a compiled graph."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langgraph.cache.base import BaseCache
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer

from ..configs import Settings, UsageError
from ..models.client import Chat
from ..retrieval import ToolIndex
from ..retrieval.examples import check_names
from ..runtime.execution.context import Agent, Strategy
from ..runtime.execution.gates import Gates
from ..runtime.execution.model_calls import speakers_for
from ..tools.core.functions import as_tool
from .application import Graph, application
from .arguments import chosen_settings, require_no_intents, require_strategy
from .foreign_threads import OwnGraph
from .llm_compiler import build_llm_compiler
from .middleware.agent import Middleware, app_schema, asked_by_middleware, checked, langchain_agent, model_guard
from .rewoo import build_rewoo

Tools = Iterable[BaseTool | Callable[..., Any] | dict[str, Any]] | ToolIndex
_BUILDERS = {"llmcompiler": build_llm_compiler, "rewoo": build_rewoo}
_NODES = {"planner": "model", "task_fetching_unit": "tools"}  # LangChain's names for them.


def create_agent(
    model: Chat | str,
    tools: Tools | None = None,
    strategy: Strategy = "llmcompiler",
    system_prompt: str | SystemMessage | None = None,
    interrupt_on: Mapping[str, Any] | None = None,
    settings: Settings | None = None,
    checkpointer: Checkpointer = None,
    store: BaseStore | None = None,
    name: str | None = None,
    *,
    middleware: Sequence[Middleware] = (),
    response_format: Any = None,
    state_schema: type | None = None,
    context_schema: type | None = None,
    interrupt_before: Sequence[str] | Literal["*"] | None = None,
    interrupt_after: Sequence[str] | Literal["*"] | None = None,
    debug: bool = False,
    cache: BaseCache[Any] | None = None,
    transformers: Sequence[Any] | None = None,
) -> Graph:
    """An agent that takes `{"messages": [...]}`, and returns the messages and the run record under `"run"`.

    `model` is a chat model, "local", "local:<GGUF file or hub repo>" or "provider:name". `tools` are LangChain tools
    and plain functions, or a ToolIndex. `interrupt_on` names the tools that wait for approval. The arguments that
    LangChain's `create_agent` has too mean what they mean there.
    """
    require_strategy(strategy)
    settings = chosen_settings(settings, tools)
    middleware = checked(middleware)
    index, provider_tools = _index(tools, middleware, settings)
    check_names(index.catalogue, settings.pinned_tools, "pinned_tools")
    sources = {spec.source for spec in index.catalogue} | {"llm"}
    check_names(index.catalogue, settings.tool_rate.keys() - sources, "tool_rate")
    if guard := model_guard(middleware):
        require_no_intents(settings, f"The middleware '{guard}'")
    instructions = SystemMessage(system_prompt) if isinstance(system_prompt, str) else system_prompt
    if (asked := asked_by_middleware(middleware)) is not None:
        settings = settings.model_copy(update={"approve_held_calls": True})
    gates = Gates(interrupt_on, index.catalogue, settings, asked or ())
    agent = Agent(speakers_for(model, settings), index, settings, strategy, instructions, gates, name=name)
    before = _breakpoints(interrupt_before)
    after = _breakpoints(interrupt_after)
    stops_at_calls = any(names == "*" or {*names} & {*_NODES.values()} for names in (before, after) if names)

    # Hooks, and all else that needs a whole reply before any call, are LangChain's to run.
    if middleware or provider_tools or stops_at_calls or response_format is not None:
        schema = app_schema(middleware, state_schema)
        return langchain_agent(
            replace(agent, schema=schema, has_llm=not guard, works_in_waves=True),
            middleware,
            [*agent.tools, *provider_tools],
            response_format=response_format,
            state_schema=state_schema,
            context_schema=context_schema,
            checkpointer=checkpointer,
            store=store,
            interrupt_before=before,
            interrupt_after=after,
            debug=debug,
            cache=cache,
            transformers=transformers,
        )

    app = application(state_schema, context_schema, transformers)
    agent = replace(agent, schema=app.schema)
    graph = _BUILDERS[strategy](agent, app).compile(
        checkpointer,
        store=store,
        name=name or strategy,
        interrupt_before=before,
        interrupt_after=after,
        debug=debug,
        cache=cache,
        transformers=app.template.stream_transformers,
    )
    graph.__class__ = OwnGraph
    config: Any = app.template.config or {}
    return graph.with_config(config | {"metadata": config["metadata"] | ({"lc_agent_name": name} if name else {})})


def create_planner(model: Chat | str, index: ToolIndex, settings: Settings) -> Graph:
    """A graph that plans, checks and repairs, but calls no tool. Its answer is the plan."""
    gates = Gates(None, index.catalogue, settings)
    agent = Agent(speakers_for(model, settings), index, settings, "rewoo", None, gates, dry_run=True)
    return build_rewoo(agent, application()).compile()


def _index(tools: Tools | None, middleware: list[Middleware], settings: Settings) -> tuple[ToolIndex, list[Any]]:
    """With the tools that only a provider can run."""
    added = [tool for one in middleware for tool in getattr(one, "tools", ())]
    if isinstance(tools, ToolIndex):
        if missing := [tool.name for tool in added if tool.name not in tools.catalogue.by_name]:
            raise UsageError(f"The middleware's tools {missing} are not in the ToolIndex. Add them, or pass a list.")
        return tools, []
    if isinstance(tools, str | BaseTool) or not isinstance(tools, Iterable | None):
        raise UsageError("Pass the tools as a list, such as [my_tool] or load_tools('servers.json').")
    given = list(tools or ())
    own = [as_tool(tool) for tool in given if not isinstance(tool, dict)]
    names = {tool.name for tool in own}  # As in LangChain, these take the place of middleware's of the same name.
    index = ToolIndex([*(tool for tool in map(as_tool, added) if tool.name not in names), *own], settings=settings)
    return index, [tool for tool in given if isinstance(tool, dict)]


def _breakpoints(names: Sequence[str] | Literal["*"] | None) -> Any:
    return names if names in (None, "*") else [_NODES.get(name, name) for name in names or ()]
