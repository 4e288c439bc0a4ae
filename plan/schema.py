"""Holds arguments to a tool's input schema, and field references to its output schema."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from jsonschema.exceptions import best_match

from ..configs.errors import did_you_mean
from .dialects import validator
from .errors import PlanError, clip
from .syntax import Tool
from .values import SEQUENCES, JsonText, to_json

T = TypeVar("T")
_NUMBER = re.compile(r"\s*[-+]?\d{1,300}(\.\d+)?\s*")
_validators: WeakKeyDictionary[Tool, Any] = WeakKeyDictionary()


@dataclass(frozen=True)
class Shape:
    """A part of a JSON Schema, with the document that its references point into."""

    schema: Any
    root: Any

    def options(self, depth: int = 0) -> list[dict[str, Any]]:
        """The alternatives that it allows, with references followed."""
        schema = self.schema if isinstance(self.schema, dict) and depth < 10 else {}
        if isinstance(reference := schema.get("$ref"), str):
            target = self.root
            for part in reference.split("/")[1:]:
                target = target.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
            return self.within(target).options(depth + 1)
        parts = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
        if not isinstance(parts, list):
            return [schema]
        own = [schema] if "properties" in schema else []
        return own + [option for part in parts for option in self.within(part).options(depth + 1)]

    def within(self, schema: Any) -> "Shape":
        return Shape(schema, self.root)

    def types(self) -> set[str]:
        """The JSON types allowed, or none if any is."""
        named = [option.get("type") for option in self.options()]
        return {kind for n in named if n for kind in ([n] if isinstance(n, str) else n)} if all(named) else set()

    def takes_null(self) -> bool:
        marked = (part.get("nullable") is True for part in (self.schema, *self.options()) if isinstance(part, dict))
        return "null" in self.types() or any(marked) or any(None in (o.get("enum") or ()) for o in self.options())

    def item(self) -> "Shape":
        items = [option.get("items") for option in self.options() if option.get("type") != "null"]
        return self.within(items[0] if len(items) == 1 else {"anyOf": items})

    def member(self, name: str) -> "Shape":
        found = [option["properties"][name] for option in self.options() if name in (option.get("properties") or ())]
        return self.within(found[0] if len(found) == 1 else {"anyOf": found} if found else None)

    def checked_member(self, name: str, owner: str) -> "Shape":
        options = [option for option in self.options() if option.get("type") != "null"]
        fields = [field for option in options for field in option.get("properties") or ()]
        if options and all(option.get("type") == "array" for option in options):
            raise PlanError(f"{owner} is a list, so it has no field '{name}'. Take an item first, as in {owner}[0].")
        is_open = any(option.get("additionalProperties") or not option.get("properties") for option in options)
        # A nameless field is a slip in the schema, and may be the very one that is meant.
        if options and not is_open and name not in fields and "" not in fields:
            listed = clip(", ".join(fields), 400)
            raise PlanError(f"{owner} has no field '{name}'.{did_you_mean(name, fields)} Its fields are: {listed}.")
        return self.member(name)


UNKNOWN = Shape(None, None)


def parameter_name(tool: Tool, written: str) -> str:
    """The parameter's own name, for a name as a plan writes it."""
    if written in tool.aliases:
        return tool.aliases[written]
    if written in tool.parameters["properties"] or takes_other_names(tool.parameters):
        return written
    hint = did_you_mean(written, tool.aliases)
    known = ", ".join(tool.aliases) or "none"
    raise PlanError(f"{tool.plan_name}() has no parameter '{clip(written, 60)}'.{hint} Its parameters are: {known}.")


def takes_other_names(schema: dict[str, Any]) -> bool:
    """JSON Schema allows them by default, but only a schema that says so means it."""
    parts = [schema, *Shape(schema, schema).options()]
    keys = ("additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames")
    return any(part.get(key) not in (None, False) for part in parts for key in keys)


def bind_arguments(tool: Tool, args: Sequence[T], named: Iterable[tuple[str | None, T]]) -> list[tuple[str | None, T]]:
    """By the parameters' own names. A name is None for `**mapping`."""
    if len(args) > len(tool.aliases):
        listed = f"{len(tool.aliases)} arguments: {', '.join(tool.aliases)}"
        raise PlanError(f"{tool.plan_name}() takes {listed}. Pass them by name.")
    arguments: list[tuple[str | None, T]] = list(zip(tool.aliases.values(), args, strict=False))
    for written, value in named:
        if (name := written and parameter_name(tool, written)) and name in dict(arguments):
            raise PlanError(f"{tool.plan_name}() is given '{written}' twice.")
        arguments.append((name, value))
    return arguments


def plainest(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """With 5.0 as 5, and without defaults that were written out. The arguments themselves if they have neither."""
    plain = _plainest(arguments, Shape(tool.parameters, tool.parameters))
    return arguments if repr(plain) == repr(arguments) else plain


def _plainest(value: Any, shape: Shape) -> Any:
    if isinstance(value, list):
        item_shape = shape.item()
        return [_plainest(item, item_shape) for item in value]
    if not isinstance(value, dict):
        return int(value) if type(value) is float and value.is_integer() else value
    plain = {}
    for key, item in value.items():
        part = shape.member(key)
        if not (isinstance(part.schema, dict) and part.schema.get("default", ...) == item):
            plain[key] = _plainest(item, part)
    return plain


def require(tool: Tool, given: Iterable[str | None]) -> None:
    if missing := set(tool.parameters.get("required") or ()).difference(given):
        names = [alias for alias, name in tool.aliases.items() if name in missing] or sorted(missing)
        raise PlanError(f"{tool.plan_name}() is missing the required argument {', '.join(map(repr, names))}.")


def fit_arguments(tool: Tool, arguments: Mapping[str, Any], *, literal: bool = False) -> dict[str, Any]:
    """Plain JSON arguments that the schema accepts. `literal` checks only those written out in the plan."""
    parameters = Shape(tool.parameters, tool.parameters)
    fitted = {}
    for name, value in arguments.items():
        shape = parameters.member(name)
        # `None` is how a plan leaves out an optional argument, such as the first page's cursor.
        if value is not None or shape.takes_null() or name in (tool.parameters.get("required") or ()):
            fitted[name] = _fit(value, shape, literal)
    if not literal:
        require(tool, fitted)
    if error := best_match(error for error in _errors(tool, fitted) if error.path or not literal):
        where = "".join(f"[{part!r}]" if i else str(part) for i, part in enumerate(error.absolute_path))
        choices = error.validator_value if error.validator == "enum" else ()
        hint = did_you_mean(str(error.instance), [choice for choice in choices if isinstance(choice, str)])
        cause = error.message.replace(shown := repr(error.instance), clip(shown, 80), 1)
        raise PlanError(f"{tool.plan_name}() cannot take {where or 'these arguments'}: {clip(cause)}.{hint}")
    return fitted


def takes_only_text(tool: Tool, name: str) -> bool:
    return Shape(tool.parameters, tool.parameters).member(name).types() - {"null"} == {"string"}


def _errors(tool: Tool, arguments: dict[str, Any]) -> list[Any]:
    try:
        if tool not in _validators:
            _validators[tool] = validator(tool.parameters)
        return list(_validators[tool].iter_errors(arguments))
    except Exception:  # The schema itself is faulty, such as a pattern in another dialect: the tool decides.
        return []


def _fit(value: Any, shape: Shape, literal: bool) -> Any:
    """Make only the conversions that lose nothing: "4" to 4, a computed 4 to "4", and JSON text to data."""
    if shape.schema is None:
        return to_json(value)
    types = shape.types()
    if isinstance(value, str) and types and "string" not in types:
        if type(value) is JsonText:
            value = value.data
        elif (number := _NUMBER.fullmatch(value)) and types & {"integer", "number"}:
            value = float(value) if number[1] else int(value)
    if isinstance(value, dict):
        return {str(key): _fit(item, shape.member(str(key)), literal) for key, item in value.items()}
    if isinstance(value, SEQUENCES):
        item_shape = shape.item()
        return [_fit(item, item_shape, literal) for item in value]
    if isinstance(value, Decimal) and types:
        value = str(value) if "string" in types else float(value)
    if type(value) is float and value.is_integer() and "integer" in types and "number" not in types:
        return int(value)
    if type(value) in (int, float) and not literal and "string" in types and not types & {"integer", "number"}:
        return str(value)
    return to_json(value)
