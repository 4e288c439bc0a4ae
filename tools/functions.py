"""Python functions as tools, and what their annotations say about the result."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, get_args, get_type_hints

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from ..configs.errors import UsageError
from .variadic import with_python_arguments

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


class _AsPlansSeeIt(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        """A mark, and not another type, so that saved plans see no change in the schema."""
        return super().decimal_schema(schema) | {"x-held-as": "number"}


def as_tool(candidate: object) -> BaseTool:
    """A tool as it is, or a plain function wrapped as one."""
    if isinstance(candidate, BaseTool):
        return with_python_arguments(candidate)
    if isinstance(candidate, dict):
        raise UsageError(
            f"The tool {candidate.get('name') or candidate.get('type')!r} is a dict. Tools that a provider runs cannot "
            "be called from a plan: pass a function or a BaseTool that does the work."
        )
    if isinstance(candidate, str):
        raise UsageError(f"{candidate!r} is text, not a tool. To load a source, pass load_tools({candidate!r}).")
    if inspect.isclass(candidate):
        raise UsageError(f"{candidate.__name__} is a class, not a tool. Pass an instance of a BaseTool, or a function.")
    name = getattr(candidate, "__name__", "<lambda>")
    if not callable(candidate) or name == "<lambda>":
        raise UsageError(
            f"A {type(candidate).__name__} without a name is not a tool. Pass a flat list of named functions and "
            "BaseTools; StructuredTool.from_function(f, name=..., description=...) names any callable."
        )
    try:
        return with_python_arguments(_wrap(candidate, name))
    except Exception as error:
        raise UsageError(
            f"The function '{name}' cannot be a tool: {error}. Annotate its parameters with JSON or pydantic types."
        ) from None


def _wrap(function: Callable[..., Any], name: str) -> BaseTool:
    is_async = inspect.iscoroutinefunction(function)
    return StructuredTool.from_function(
        func=None if is_async else function,
        coroutine=function if is_async else None,
        name=name,
        description=inspect.getdoc(function) or "",
    )


def annotations_of(function: Callable[..., Any]) -> dict[str, Any]:
    if isinstance(function, functools.partial):
        function = function.func
    try:
        return get_type_hints(function, include_extras=True)
    except (NameError, TypeError):  # Names imported only for type checkers, or a callable object.
        return {}


def result_schema(tool: BaseTool, annotation: Any) -> dict[str, Any] | None:
    """JSON Schema of what a function so annotated gives to a plan, if that can be told."""
    if tool.response_format == "content_and_artifact":
        annotation = next(iter(get_args(annotation)), None)
    if annotation in (None, Any, type(None)):
        return None
    if inspect.isclass(annotation):
        if annotation in _SCALARS:
            return {"type": _SCALARS[annotation]}
        if issubclass(annotation, BaseMessage):
            return None
    try:
        return TypeAdapter(annotation).json_schema(mode="serialization", schema_generator=_AsPlansSeeIt) or None
    except Exception:  # Any class may be returned; one that pydantic cannot describe has no known shape.
        return None
