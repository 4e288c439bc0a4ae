"""Functions with `*args`, `**kwargs` or positional-only parameters, which LangChain calls with keywords alone."""

import functools
import inspect
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from pydantic import BaseModel, ConfigDict, create_model, model_validator

_UNUSUAL = (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def with_python_arguments(tool: BaseTool) -> BaseTool:
    """The tool, or a copy whose function gets its arguments as Python would pass them."""
    schema = tool.args_schema
    if not (isinstance(tool, StructuredTool) and isinstance(schema, type) and issubclass(schema, BaseModel)):
        return tool
    function = tool.coroutine or tool.func
    if not function or schema.__name__ != tool.name or hasattr(function, "spreads_arguments"):
        return tool  # A schema that the user wrote says for itself what the function is given.
    parameters = inspect.signature(function).parameters
    unusual = {p.kind: name for name, p in parameters.items() if p.kind in _UNUSUAL and name in schema.model_fields}
    if not unusual:
        return tool
    changes = {
        "func": tool.func and _spreading(tool.func, parameters),
        "coroutine": tool.coroutine and _spreading(tool.coroutine, parameters),
        "args_schema": _schema(schema, parameters, unusual.get(Parameter.VAR_KEYWORD)),
    }
    return type(tool)(**{name: getattr(tool, name) for name in type(tool).model_fields} | changes)


def takes_any_keyword(tool: BaseTool) -> bool:
    return getattr(tool.args_schema, "model_config", {}).get("extra") == "allow"


def _schema(schema: type[BaseModel], parameters: Mapping[str, Parameter], rest: str | None) -> type[BaseModel]:
    """Without the helper fields that pydantic adds for such functions. Extra arguments are gathered under `rest`."""

    def gather(given: Any) -> Any:
        if not rest or not isinstance(given, dict) or not isinstance(table := given.get(rest) or {}, dict):
            return given
        extra = {name: value for name, value in given.items() if name not in parameters}
        # By way of the table, a plan could otherwise set a parameter that is hidden from it.
        if twice := table.keys() & (parameters.keys() - {rest} | extra.keys()):
            raise ValueError(f"'{min(twice)}' cannot be given inside '{rest}'")
        return {name: value for name, value in given.items() if name in parameters} | {rest: table | extra}

    fields: Any = {name: (field.annotation, field) for name, field in schema.model_fields.items() if name in parameters}
    return create_model(
        schema.__name__,
        __config__=ConfigDict(arbitrary_types_allowed=True, extra="allow" if rest else "ignore"),
        __doc__=schema.__doc__,
        __validators__={"gather": model_validator(mode="before")(gather)},  # type: ignore[dict-item]
        **fields,
    )


def _spreading(function: Callable[..., Any], parameters: Mapping[str, Parameter]) -> Callable[..., Any]:
    def call(**given: Any) -> Any:
        ordered, rest = [], {}
        for name, parameter in parameters.items():
            if parameter.kind is Parameter.VAR_KEYWORD:
                rest = given.pop(name, None) or {}
            elif parameter.kind is Parameter.VAR_POSITIONAL:
                ordered += given.pop(name, None) or ()
            elif parameter.kind is not Parameter.KEYWORD_ONLY:
                ordered.append(
                    given.pop(name) if parameter.default is Parameter.empty else given.pop(name, parameter.default)
                )
        return function(*ordered, **given, **rest)

    async def acall(**given: Any) -> Any:
        return await call(**given)

    spreading = functools.wraps(function)(acall if inspect.iscoroutinefunction(function) else call)
    vars(spreading)["spreads_arguments"] = True
    return spreading
