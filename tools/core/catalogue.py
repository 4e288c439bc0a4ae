"""The tools of one agent, each described once and given a name that a plan can call."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, get_args, get_origin, overload

from langchain_core.tools import BaseTool, Tool
from langchain_core.utils.pydantic import model_json_schema

from ...configs.errors import UsageError
from ...models.langgraph_compat import function_of
from .argument_schema import with_all_parameters
from .functions import annotations_of, as_tool, result_schema
from .injection import has_untyped_runtime, injectors
from .names import RESERVED, plan_names
from .spec import ToolSpec
from .variadic import takes_any_keyword


class Catalogue(Sequence[ToolSpec]):
    def __init__(self, tools: Iterable[BaseTool | Callable[..., Any]], known: "Catalogue | None" = None) -> None:
        """Tools that are in `known` too are not described again."""
        if isinstance(tools, str | BaseTool) or not isinstance(tools, Iterable):
            raise UsageError("Pass the tools as a list, such as [my_tool] or load_tools('servers.json').")
        wrapped = [as_tool(tool) for tool in tools]
        self.by_name: dict[str, ToolSpec] = {}
        for tool, plan_name in zip(wrapped, plan_names([tool.name for tool in wrapped], RESERVED), strict=True):
            if tool.name in self.by_name:
                raise UsageError(
                    f"Two tools are named '{tool.name}'. Rename one, or load their sources in one load_tools() call."
                )
            spec = known.by_name.get(tool.name) if known else None
            is_same = spec and spec.tool is tool and spec.plan_name == plan_name
            self.by_name[tool.name] = spec if spec and is_same else _describe(tool, plan_name)
        self._specs = list(self.by_name.values())
        self.by_plan_name = {spec.plan_name: spec for spec in self._specs}

    @overload
    def __getitem__(self, position: int) -> ToolSpec: ...
    @overload
    def __getitem__(self, position: slice) -> list[ToolSpec]: ...
    def __getitem__(self, position: int | slice) -> ToolSpec | list[ToolSpec]:
        return self._specs[position]

    def __iter__(self) -> Iterator[ToolSpec]:
        return iter(self._specs)

    def __len__(self) -> int:
        return len(self._specs)


def _describe(tool: BaseTool, plan_name: str) -> ToolSpec:
    metadata = tool.metadata or {}
    if (effect := metadata.get("effect")) not in (None, "read", "write"):
        raise UsageError(f"The tool '{tool.name}' has the effect {effect!r}. Set it to 'read' or 'write'.")
    declared = _parameters(tool)
    parameters = with_all_parameters(declared)
    names = list(parameters["properties"])
    returns = metadata.get("output_schema")
    updates_state = "Command" in getattr(getattr(function_of(tool), "__code__", None), "co_names", ())
    if not isinstance(tool.args_schema, dict):  # Reading annotations is slow, and large catalogues have none.
        annotation = annotations_of(function_of(tool)).get("return")
        updates_state |= _names_command(annotation)
        injectors(tool, names)
        returns = returns or (None if updates_state else result_schema(tool, annotation))
    examples = metadata.get("examples") or ()
    return ToolSpec(
        tool=tool,
        name=tool.name,
        plan_name=plan_name,
        description=tool.description,
        parameters=parameters,
        declared=declared,
        aliases=dict(zip(plan_names(names), names, strict=True)),
        returns=returns,
        effect=effect,
        source=str(metadata.get("source", "python")),
        group=str(metadata.get("planfold_group", "")),
        overlaps=metadata.get("overlap") is True,
        updates_state=updates_state,
        examples=(examples,) if isinstance(examples, str) else tuple(e for e in examples if isinstance(e, str)),
    )


def _parameters(tool: BaseTool) -> dict[str, Any]:
    if isinstance(tool, Tool) and tool.args_schema is None:
        return {"type": "object", "properties": {"tool_input": {"type": "string"}}, "required": ["tool_input"]}
    schema = tool.args_schema
    if not isinstance(schema, dict):
        try:
            model = tool.tool_call_schema
            schema = model if isinstance(model, dict) else model_json_schema(model)
        except Exception as error:
            cause = str(error).splitlines()[0]
            raise UsageError(
                f"The parameters of the tool '{tool.name}' are not JSON data ({cause}). Use JSON or pydantic types."
            ) from None
        schema = {key: value for key, value in schema.items() if key not in ("title", "description")}
        schema = _without_runtime(schema) if has_untyped_runtime(tool) else schema
        schema |= {"additionalProperties": True} if takes_any_keyword(tool) else {}
    return schema if isinstance(schema.get("properties"), dict) else {**schema, "properties": {}}


def _without_runtime(schema: dict[str, Any]) -> dict[str, Any]:
    properties = {name: part for name, part in schema.get("properties", {}).items() if name != "runtime"}
    return schema | {"properties": properties, "required": [n for n in schema.get("required", ()) if n != "runtime"]}


def _names_command(annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    if inspect.isclass(kind) and kind.__name__ == "Command" and kind.__module__.startswith("langgraph"):
        return True
    return any(map(_names_command, get_args(annotation)))
