"""An application's own state, as a part of our two graphs.

LangChain builds an agent from the application's schemas, which is never run. What it makes of them is taken over, so
that they mean here just what they mean there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, get_type_hints

from langchain.agents import create_agent as create_langchain_agent
from langgraph.graph.state import CompiledStateGraph
from typing_extensions import TypedDict

from ..models import ScriptedModel
from ..runtime.execution.app_state import AppSchema
from ..runtime.execution.graph_state import Input, Output, State

Graph = CompiledStateGraph[Any, Any, Any, Any]
_UNUSED = ScriptedModel([])


@dataclass(frozen=True)
class Application:
    template: Graph
    schema: AppSchema
    state: Any
    input: Any
    output: Any


def application(
    state_schema: type | None = None, context_schema: type | None = None, transformers: Sequence[Any] | None = None
) -> Application:
    if state_schema is None and context_schema is None and transformers is None:
        return Application(_plain_template(), AppSchema(), State, Input, Output)
    template = create_langchain_agent(
        _UNUSED,
        state_schema=state_schema,
        context_schema=context_schema,
        transformers=transformers,
    )
    theirs = template.builder
    schema = AppSchema(fields_of(theirs.state_schema).keys(), theirs.channels)

    def merged(own: type, other: type) -> Any:
        fields = {schema.key(key): hint for key, hint in fields_of(own).items()} | fields_of(other)
        return TypedDict(own.__name__, fields)  # type: ignore[operator]

    return Application(
        template,
        schema,
        state=merged(State, theirs.state_schema),
        input=merged(Input, theirs.input_schema),
        output=merged(Output, theirs.output_schema),
    )


def fields_of(schema: type) -> dict[str, Any]:
    return get_type_hints(schema, include_extras=True)


@cache
def _plain_template() -> Graph:
    return create_langchain_agent(_UNUSED)
