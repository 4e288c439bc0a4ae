"""Arguments that the graph supplies and the planner never sees: runtime, state, store and the call's id."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, get_args, get_origin

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId
from langchain_core.tools.base import get_all_basemodel_annotations
from langchain_core.utils.pydantic import get_fields

from ...configs.errors import UsageError
from ...models.langgraph_compat import function_of
from .errors import ToolError
from .functions import annotations_of

if TYPE_CHECKING:
    from langgraph.runtime import Runtime


@dataclass(frozen=True)
class CallContext:
    config: RunnableConfig
    state: Mapping[str, Any]
    runtime: "Runtime[Any] | None"
    tools: list[BaseTool]
    given_runtime: Any = None  # A ToolRuntime that has been through middleware.

    def tool_runtime(self, call_id: str) -> Any:
        from langgraph.prebuilt import ToolRuntime
        from langgraph.runtime import DEFAULT_RUNTIME

        if self.given_runtime:
            return self.given_runtime
        graph = self.runtime or DEFAULT_RUNTIME
        return ToolRuntime[Any, Any](
            state=self.state,
            context=graph.context,
            config=self.config,
            stream_writer=graph.stream_writer,
            tool_call_id=call_id,
            store=graph.store,
            tools=self.tools,
            execution_info=graph.execution_info,
            server_info=graph.server_info,
        )


Injector = Callable[[CallContext, str], dict[str, Any]]
"""From the context and the call's id to the arguments to add."""


def injectors(tool: BaseTool, visible: Collection[str]) -> dict[str, Injector | None]:
    """Each parameter that is not `visible` to the planner, with its injector if the graph has to supply it."""
    function = function_of(tool)
    annotations = annotations_of(function)
    fields: Mapping[str, Any] = {}
    if isinstance(tool.args_schema, type):
        annotations |= get_all_basemodel_annotations(tool.args_schema)
        fields = get_fields(tool.args_schema)
    if has_untyped_runtime(tool):
        from langgraph.prebuilt import ToolRuntime

        annotations["runtime"] = ToolRuntime
    found = {}
    for name, annotation in annotations.items():
        if name in visible or name == "return" or annotation is RunnableConfig:
            continue
        parameter = inspect.signature(function).parameters.get(name)
        required = parameter.default is parameter.empty if parameter else _is_required(fields[name])
        found[name] = _injector(tool.name, name, annotation, required)
    return found


def has_untyped_runtime(tool: BaseTool) -> bool:
    """LangChain injects a parameter named `runtime`. One with a type of its own, such as a film's, is left alone."""
    function = function_of(tool)
    is_there = not isinstance(tool.args_schema, dict) and "runtime" in inspect.signature(function).parameters
    return is_there and annotations_of(function).get("runtime", Any) is Any


def _is_required(field: Any) -> bool:
    return field.is_required() if hasattr(field, "is_required") else bool(field.required)


def _injector(tool_name: str, name: str, annotation: Any, required: bool) -> Injector | None:
    from langgraph.prebuilt import InjectedState, InjectedStore, ToolRuntime

    def marker(kind: type) -> Any:
        for part in (annotation, *get_args(annotation)):
            origin = get_origin(part) or part
            if isinstance(part, kind) or (inspect.isclass(origin) and issubclass(origin, kind)):
                return part
        return None

    def runtime(context: CallContext, call_id: str) -> dict[str, Any]:
        return {name: context.tool_runtime(call_id)}

    def state(context: CallContext, _: str) -> dict[str, Any]:
        if not (key := getattr(marker(InjectedState), "field", None)):
            return {name: dict(context.state)}
        if required and key not in context.state:
            raise ToolError(f"{tool_name} needs '{key}' from the graph's state, which has no such key.")
        return {name: context.state[key]} if key in context.state else {}

    def store(context: CallContext, _: str) -> dict[str, Any]:
        if context.runtime is None or context.runtime.store is None:
            raise ToolError(f"{tool_name} needs a store. Pass store=... to create_agent.")
        return {name: context.runtime.store}

    for kind, injector in ((ToolRuntime, runtime), (InjectedState, state), (InjectedStore, store)):
        if marker(kind):
            return injector
    if required and marker(InjectedToolArg) and not marker(InjectedToolCallId):  # LangChain supplies the id itself.
        raise UsageError(
            f"Nothing supplies the injected argument '{name}' of the tool '{tool_name}'. Give it a default, or take "
            "a ToolRuntime and read the value from its context."
        )
    return None
