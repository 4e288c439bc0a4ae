"""An application's middleware and state, as parts of the graph.

LangChain builds an agent of its own from them, which is never run. Its hook nodes, schemas and checks are taken over,
so that they mean here just what they mean there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, get_type_hints

from langchain.agents import create_agent as create_langchain_agent
from langchain.agents.middleware import ModelCallLimitMiddleware
from langgraph.graph.state import CompiledStateGraph
from typing_extensions import TypedDict

from ..configs import UsageError
from ..models import ScriptedModel
from ..runtime.app_state import AppSchema
from ..runtime.hooks import Hooks, Middleware
from ..runtime.state import Input, Output, State

Graph = CompiledStateGraph[Any, Any, Any, Any]
_UNUSED = ScriptedModel([])


@dataclass(frozen=True)
class HookNode:
    name: str
    spec: Any  # LangGraph's description of the node.
    may_jump: bool
    counts_model_calls: bool


@dataclass(frozen=True)
class Application:
    template: Graph
    hooks: Hooks
    schema: AppSchema
    state: Any
    input: Any
    output: Any

    def nodes(self, hook: str) -> list[HookNode]:
        """In the order in which they run."""
        builder, found = self.template.builder, []
        for middleware in self.hooks.having(hook):
            name, is_limit = f"{middleware.name}.{hook}", isinstance(middleware, ModelCallLimitMiddleware)
            # LangChain lets the last hook after the model jump without having declared it.
            may_jump = name in builder.branches or (hook == "after_model" and not found)
            found.append(HookNode(name, builder.nodes[name], may_jump, is_limit and hook == "after_model"))
        return found[::-1] if hook.startswith("after") else found


def application(
    hooks: Hooks, state_schema: type | None, context_schema: type | None, transformers: Sequence[Any] | None
) -> Application:
    is_plain = not (hooks.middleware or state_schema or transformers is not None or hooks.response_format is not None)
    if is_plain and context_schema is None:
        return Application(_plain_template(), hooks, AppSchema(), State, Input, Output)
    template = create_langchain_agent(
        _UNUSED,
        [_placeholder],  # Without a tool there would be no node for a hook to jump to.
        middleware=hooks.middleware,
        state_schema=state_schema,
        context_schema=context_schema,
        transformers=transformers,
    )
    theirs = template.builder
    schema = AppSchema(_hints(theirs.state_schema).keys(), theirs.channels)

    def merged(own: type, other: type) -> Any:
        fields = {schema.key(key): hint for key, hint in _hints(own).items()} | _hints(other)
        return TypedDict(own.__name__, fields)  # type: ignore[operator]

    schemas = (
        merged(State, theirs.state_schema),
        merged(Input, theirs.input_schema),
        merged(Output, theirs.output_schema),
    )
    return Application(template, hooks, schema, *schemas)


def checked(middleware: Sequence[Middleware] | None) -> list[Middleware]:
    if not isinstance(middleware, Sequence | None):
        raise UsageError("Pass the middleware as a list, as in middleware=[PIIMiddleware('email')].")
    for one in middleware or ():
        if isinstance(one, type) or not hasattr(one, "wrap_model_call"):
            name = getattr(one, "__name__", type(one).__name__)
            raise UsageError(
                f"'{name}' is not middleware. Pass an instance of an AgentMiddleware, or a function with one of its "
                "decorators, such as @before_model."
            )
    return list(middleware or ())


def may_jump_to_tools(middleware: Middleware) -> bool:
    hooks = (
        f"{prefix}{when}_{what}" for prefix in ("", "a") for when in ("before", "after") for what in ("agent", "model")
    )
    return any("tools" in getattr(getattr(type(middleware), hook), "__can_jump_to__", ()) for hook in hooks)


@cache
def _plain_template() -> Graph:
    return create_langchain_agent(_UNUSED)


def _placeholder() -> None:
    """Never called."""


def _hints(schema: type) -> dict[str, Any]:
    return get_type_hints(schema, include_extras=True)
