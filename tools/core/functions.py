"""Python functions as tools, and what their annotations say about the result."""

import functools
import inspect
import operator
import typing
from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import typing_extensions
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import Field, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from ...configs.errors import UsageError
from .variadic import with_python_arguments

_SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean"}


class _AsPlansSeeIt(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        """A mark, and not another type, so that saved plans see no change in the schema."""
        return super().decimal_schema(schema) | {"x-held-as": "number"}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        """One field that cannot be described does not hide the others."""
        return {}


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
        metadata=getattr(function, "metadata", None),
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
        return (
            TypeAdapter(_describable(annotation)).json_schema(mode="serialization", schema_generator=_AsPlansSeeIt)
            or None
        )
    except Exception:  # Any class may be returned; one that pydantic cannot describe has no known shape.
        return None


def _describable(annotation: Any, around: tuple[Any, ...] = ()) -> Any:
    """Before Python 3.12 pydantic refuses `typing.TypedDict`. It also ignores the text in `Annotated[int, "..."]`."""
    if annotation in around:
        return dict
    if typing.is_typeddict(annotation):
        hints = get_type_hints(annotation, include_extras=True)
        fields = {name: _describable(hint, (*around, annotation)) for name, hint in hints.items()}
        for name in annotation.__optional_keys__:
            fields[name] = typing.NotRequired[fields[name]]
        record = typing_extensions.TypedDict(annotation.__name__, fields)  # type: ignore[misc]
        record.__doc__ = annotation.__doc__
        return record
    origin = get_origin(annotation)
    given = get_args(annotation)
    parts = tuple(_describable(part, around) for part in given)
    if origin is Annotated:
        return Annotated[parts[0], *(Field(description=part) if isinstance(part, str) else part for part in parts[1:])]
    if parts == given:
        return annotation
    if origin is UnionType:
        return functools.reduce(operator.or_, parts)
    return origin[parts[0] if len(parts) == 1 else parts]
