"""LangChain's own agent, with our middleware innermost. `create_agent` builds this wherever hooks are needed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain.agents import create_agent as create_langchain_agent
from langchain.agents import middleware as built_in
from langchain.agents.middleware import AgentMiddleware

from ...configs import UsageError
from ...runtime.execution.app_state import AppSchema
from ...runtime.execution.context import Agent
from ..application import Graph, fields_of
from .hooks import PlanningApprovals, PlanningRun, PlanningSteps
from .planning import PlanningMiddleware
from .released_threads import MigratingGraph
from .setup import Setup

Middleware = AgentMiddleware[Any, Any, Any]
# LangChain's own that neither limit model calls nor keep anything from a model. A subclass may, so it is not listed.
_HARMLESS = (
    built_in.ContextEditingMiddleware,
    built_in.LLMToolSelectorMiddleware,
    built_in.ModelFallbackMiddleware,
    built_in.ModelRetryMiddleware,
    built_in.SummarizationMiddleware,
    built_in.TodoListMiddleware,
    built_in.ToolSearchMiddleware,
)


def checked(middleware: Sequence[Middleware] | None) -> list[Middleware]:
    if not isinstance(middleware, Sequence | None):
        raise UsageError("Pass the middleware as a list, as in middleware=[PIIMiddleware('email')].")
    for one in middleware or ():
        if isinstance(one, PlanningMiddleware):
            raise UsageError("Planfold's create_agent plans already. Give PlanningMiddleware to LangChain's instead.")
        if isinstance(one, type) or not hasattr(one, "wrap_model_call"):
            name = getattr(one, "__name__", type(one).__name__)
            raise UsageError(
                f"'{name}' is not middleware. Pass an instance of an AgentMiddleware, or a function with one of its "
                "decorators, such as @before_model."
            )
    return list(middleware or ())


def model_guard(middleware: Sequence[Middleware]) -> str | None:
    """The name of a middleware that a model call outside the hooks, such as `llm()`, might get round."""
    hooked = (one for one in middleware if _has_hook(one, "before_model") or _has_hook(one, "wrap_model_call"))
    return next((one.name for one in hooked if not _is_harmless(one)), None)


def asked_by_middleware(middleware: Sequence[Middleware]) -> set[str] | None:
    """The tools whose every call is put to a person. None if no middleware asks a person at all."""
    asking = [one for one in middleware if isinstance(one, built_in.HumanInTheLoopMiddleware)]
    plain = (one for one in asking if type(one) is built_in.HumanInTheLoopMiddleware)
    return {name for one in plain for name, rule in one.interrupt_on.items() if "when" not in rule} if asking else None


def app_schema(middleware: Sequence[Middleware], state_schema: type | None) -> AppSchema:
    schemas = [state_schema, *(one.state_schema for one in middleware)]
    return AppSchema({"messages", *(key for schema in schemas if schema for key in fields_of(schema))})


def langchain_agent(agent: Agent, middleware: list[Middleware], tools: list[Any], **arguments: Any) -> Graph:
    error_handlers = built_in.ToolRetryMiddleware | built_in.ToolErrorMiddleware
    setup = Setup(
        _with_model_call_limit(agent, middleware),
        leaves_model_errors=any(_has_hook(one, "wrap_model_call") for one in middleware),
        leaves_tool_errors=any(isinstance(one, error_handlers) for one in middleware),
        takes_saved_plans=True,
        runs_added_tools=any(_has_hook(one, "wrap_tool_call") for one in middleware),
    )
    approvals = [PlanningApprovals(setup)] if agent.gates.may_hold_any else []
    graph = create_langchain_agent(
        agent.speakers["planner"].model.chat,  # type: ignore[arg-type]  # It takes a wrapped model too.
        tools,
        system_prompt=agent.system,
        middleware=[PlanningRun(setup), *approvals, *middleware, PlanningSteps(setup)],
        name=agent.name,
        **arguments,
    )
    graph.__class__ = MigratingGraph
    return graph


def _with_model_call_limit(agent: Agent, middleware: list[Middleware]) -> Agent:
    """LangChain counts steps, and a step that repairs a plan asks the model more than once."""
    limits = [one.run_limit for one in middleware if isinstance(one, built_in.ModelCallLimitMiddleware)]
    limit = min(filter(None, [*limits, agent.settings.max_model_calls]), default=None)
    return replace(agent, settings=agent.settings.model_copy(update={"max_model_calls": limit}))


def _has_hook(middleware: Middleware, hook: str) -> bool:
    names = (hook, f"a{hook}")
    return any(getattr(type(middleware), name) is not getattr(AgentMiddleware, name) for name in names)


def _is_harmless(middleware: Middleware) -> bool:
    kind = type(middleware)
    is_prompt = kind.awrap_model_call.__qualname__.startswith("dynamic_prompt.")
    is_caching = kind.__module__.startswith("langchain") and kind.__name__.endswith("PromptCachingMiddleware")
    return kind in _HARMLESS or is_prompt or is_caching
