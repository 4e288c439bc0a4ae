"""From a model and tools to a compiled graph."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langgraph.cache.base import BaseCache
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer

from ..configs import Settings, UsageError
from ..configs.errors import did_you_mean
from ..models.client import Chat
from ..retrieval import ToolIndex
from ..retrieval.examples import check_names
from ..runtime.budgets import Role
from ..runtime.context import Agent, Strategy
from ..runtime.gates import Gates
from ..runtime.hooks import Hooks, Middleware
from ..runtime.model_calls import Speaker, speaker_for
from ..runtime.structured import as_strategy
from ..tools.functions import as_tool
from .llm_compiler import build_llm_compiler
from .middleware import Graph, application, checked, may_jump_to_tools
from .rewoo import build_rewoo

Tools = Iterable[BaseTool | Callable[..., Any] | dict[str, Any]] | ToolIndex
_BUILDERS = {"llmcompiler": build_llm_compiler, "rewoo": build_rewoo}
_NODES = {"model": "planner", "tools": "task_fetching_unit"}  # LangChain's names for them.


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
    if strategy not in _BUILDERS:
        raise UsageError(
            f"The strategy is 'llmcompiler' or 'rewoo', not {strategy!r}.{did_you_mean(str(strategy), _BUILDERS)}"
        )
    if not isinstance(settings, Settings | None):
        raise UsageError(f"settings must be a Settings, not a {type(settings).__name__}. Write Settings(**values).")
    settings = settings or (tools.settings if isinstance(tools, ToolIndex) else Settings())
    middleware = checked(middleware)
    index, provider_tools = _index(tools, middleware, settings)
    check_names(index.catalogue, settings.pinned_tools, "pinned_tools")
    hooks = Hooks(
        middleware,
        as_strategy(response_format),
        provider_tools,
        any(map(may_jump_to_tools, middleware)),
        bool(interrupt_before or interrupt_after),
    )
    needs_intents = settings.intents == "on" or (settings.retrieval == "reinvoke" and settings.intents == "auto")
    if hooks.model_guard and needs_intents:
        raise UsageError(
            f"The middleware '{hooks.model_guard}' would not see the model call that extracts intents. "
            "Use Settings(intents='off')."
        )
    app = application(hooks, state_schema, context_schema, transformers)
    instructions = SystemMessage(system_prompt) if isinstance(system_prompt, str) else system_prompt
    gates = Gates(interrupt_on, index.catalogue, settings)
    agent = Agent(_speakers(model, settings), index, settings, strategy, instructions, gates, hooks, app.schema, name)
    _ = agent.response_format  # A schema that cannot be used is refused now.
    graph = _BUILDERS[strategy](agent, app).compile(
        checkpointer,
        store=store,
        name=name or strategy,
        interrupt_before=_breakpoints(interrupt_before),
        interrupt_after=_breakpoints(interrupt_after),
        debug=debug,
        cache=cache,
        transformers=app.template.stream_transformers,
    )
    config: Any = app.template.config or {}
    return graph.with_config(config | {"metadata": config["metadata"] | ({"lc_agent_name": name} if name else {})})


def create_planner(model: Chat | str, index: ToolIndex, settings: Settings) -> Graph:
    """A graph that plans, checks and repairs, but calls no tool. Its answer is the plan."""
    gates = Gates(None, index.catalogue, settings)
    agent = Agent(_speakers(model, settings), index, settings, "rewoo", None, gates, dry_run=True)
    return build_rewoo(agent, application(agent.hooks, None, None, None)).compile()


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


def _speakers(model: Chat | str, settings: Settings) -> dict[Role, Speaker]:
    planner = speaker_for(model, settings)
    joiner, worker = (
        speaker_for(name, settings) if name else planner for name in (settings.joiner_model, settings.llm_model)
    )
    return {"planner": planner, "joiner": joiner, "llm": worker, "intents": worker}
