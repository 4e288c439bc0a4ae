"""From a model and tools to a compiled graph."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer

from ..configs import Settings, UsageError
from ..configs.errors import did_you_mean
from ..models import load_model
from ..models.streaming import Model
from ..prompts.instructions import Prompter
from ..prompts.small_model import SmallModelPrompter
from ..retrieval import ToolIndex
from ..retrieval.examples import check_names
from ..runtime.budgets import Role
from ..runtime.context import Agent, Strategy
from ..runtime.gates import Gates
from ..runtime.model_calls import Speaker
from .llm_compiler import build_llm_compiler
from .rewoo import build_rewoo

Graph = CompiledStateGraph[Any, None, Any, Any]
Tools = Iterable[BaseTool | Callable[..., Any]] | ToolIndex
_BUILDERS = {"llmcompiler": build_llm_compiler, "rewoo": build_rewoo}


def create_agent(
    model: BaseChatModel | str,
    tools: Tools = (),
    strategy: Strategy = "llmcompiler",
    system_prompt: str | SystemMessage | None = None,
    interrupt_on: Mapping[str, Any] | None = None,
    settings: Settings | None = None,
    checkpointer: Checkpointer = None,
    store: BaseStore | None = None,
    name: str | None = None,
) -> Graph:
    """An agent that takes `{"messages": [...]}`, and returns the messages and the run record under `"run"`.

    `model` is a chat model, "local", "local:<GGUF file or hub repo>" or "provider:name". `tools` are LangChain tools
    and plain functions, or a ToolIndex. `interrupt_on` names the tools that wait for approval.
    """
    if strategy not in _BUILDERS:
        raise UsageError(
            f"The strategy is 'llmcompiler' or 'rewoo', not {strategy!r}.{did_you_mean(str(strategy), _BUILDERS)}"
        )
    if not isinstance(settings, Settings | None):
        raise UsageError(f"settings must be a Settings, not a {type(settings).__name__}. Write Settings(**values).")
    settings = settings or (tools.settings if isinstance(tools, ToolIndex) else Settings())
    index = tools if isinstance(tools, ToolIndex) else ToolIndex(tools, settings=settings)
    check_names(index.catalogue, settings.pinned_tools, "pinned_tools")
    instructions = SystemMessage(system_prompt) if isinstance(system_prompt, str) else system_prompt
    gates = Gates(interrupt_on, index.catalogue, settings)
    agent = Agent(_speakers(model, settings), index, settings, strategy, instructions, gates)
    return _BUILDERS[strategy](agent).compile(checkpointer, store=store, name=name or strategy)


def create_planner(model: BaseChatModel | str, index: ToolIndex, settings: Settings) -> Graph:
    """A graph that plans, checks and repairs, but calls no tool. Its answer is the plan."""
    gates = Gates(None, index.catalogue, settings)
    return build_rewoo(Agent(_speakers(model, settings), index, settings, "rewoo", None, gates, dry_run=True)).compile()


def _speakers(model: BaseChatModel | str, settings: Settings) -> dict[Role, Speaker]:
    planner = _speaker(model, settings)
    joiner, worker = (
        _speaker(name, settings) if name else planner for name in (settings.joiner_model, settings.llm_model)
    )
    return {"planner": planner, "joiner": joiner, "llm": worker, "intents": worker}


def _speaker(named: BaseChatModel | str, settings: Settings) -> Speaker:
    """The one place that tells a small model from a capable one."""
    model = Model(load_model(named, settings), settings)
    if settings.max_cost and not model.price:
        raise UsageError(f"max_cost cannot be held to: the price of '{model.name}' is unknown. Use max_tokens.")
    is_small = settings.model_size == "small" or (settings.model_size == "auto" and model.is_local)
    return Speaker(model, (SmallModelPrompter if is_small else Prompter)(settings))
