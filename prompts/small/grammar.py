"""llama.cpp grammars for a list of calls in JSON, and for the simplest plans: a call a line, which may use results.

They fix tool and parameter names, required arguments, types, choices and which results exist yet. Bounds, patterns
and whether a field belongs to that particular result are left to the checker.
"""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import count, islice
from typing import Any

from ...plan.schema import UNKNOWN, Shape
from ...plan.syntax import Tool
from .gbnf import Rules, either, text

MAX_STEPS = 8
CALLS_OPEN = "<tool_call>"
CALLS_CLOSE = "</tool_call>"
_MAX_DEPTH = 4  # Of lists and objects in an argument. Schemas may be recursive.
_CHARACTER = r'[^"\\\x00-\x1f] | "\\" ["\\nt]'
_INTEGER = '"-"? ("0" | [1-9] [0-9]{0,17})'
_NUMBER = rf'{_INTEGER} ("." [0-9]{{1,17}})? ("e" [-+]? [0-9]{{1,2}})?'
_NUMBERS = {"integer": _INTEGER, "number": _NUMBER}
_CONSTANTS = {"boolean": (True, False), "null": (None,)}
_ANY_TYPE = ("string", "number", "boolean", "array", "object")
# With no bracket, `=`, `;` or tag, and after an opening in plain words, a reply cannot be taken for a step.
_PROSE = r"[^\x00-\x1f(\[=;<]*"


def plan_grammar(
    tools: Sequence[Tool], known: Collection[str] = (), *, openings: Sequence[str] = (), max_steps: int = MAX_STEPS
) -> str:
    """Allow steps named r1, r2 and so on, skipping the `known` names, or a line that starts with one of `openings`."""
    rules = Rules()
    names = list(islice(step_names(tools, known), max_steps))
    fields = _result_fields(tools, any_field=bool(known))
    steps = ""
    for position in reversed(range(max_steps if tools else 0)):
        values = _Values(rules, _python, [*known, *names[:position]], fields)
        step = f"{text(f'{names[position]} = ')} {either(map(values.call, tools))}"
        steps = rules.add(rf'{step} ("\n" {steps})?' if steps else step)
    return rules.write(either(filter(None, [steps, *_replies(openings)])))


def calls_grammar(tools: Sequence[Tool], *, openings: Sequence[str] = ()) -> str:
    """Allow a tagged JSON list of calls, which may be empty, or a line that starts with one of `openings`."""
    rules = Rules()
    calls = ""
    if tools:
        call = rules.add(either(map(_Values(rules, _json, [], []).json_call, tools)))
        calls = f'({call} (", " {call}){{0,{MAX_STEPS - 1}}})?'
    return rules.write(either([f"{text(f'{CALLS_OPEN}[')} {calls} {text(f']{CALLS_CLOSE}')}", *_replies(openings)]))


def step_names(tools: Sequence[Tool], known: Collection[str]) -> Iterator[str]:
    taken = {*known, *(tool.plan_name for tool in tools)}
    return (name for number in count(1) if (name := f"r{number}") not in taken)


def _replies(openings: Sequence[str]) -> list[str]:
    return [f"{text(opening)} {_PROSE}" for opening in openings]


def _result_fields(tools: Sequence[Tool], *, any_field: bool) -> list[str] | None:
    """The fields that results declare, or None if some result may have others."""
    fields: list[str] = []
    shapes = [Shape(tool.returns, tool.returns) for tool in tools]
    for _ in range(_MAX_DEPTH):
        options = [(shape, option) for shape in shapes for option in shape.options()]
        if any_field or any(o.get("type") in (None, "object") and not _properties(o) for _, o in options):
            return None
        fields += [name for _, option in options for name in _properties(option) if name.isidentifier()]
        shapes = [shape.within(part) for shape, option in options for part in _properties(option).values()]
        shapes += [shape.within(option.get("items")) for shape, option in options if option.get("type") == "array"]
        del shapes[200:]
    return fields


class _Values:
    """The rules for one step, which may use the results called `names`. `spell` writes a constant."""

    def __init__(self, rules: Rules, spell: Callable[[Any], str], names: list[str], fields: list[str] | None) -> None:
        self._rules = rules
        self._spell = spell
        self._written: dict[tuple[int, int, int], str] = {}
        self._string = rules.add(rf'"\"" ({_CHARACTER})* "\""')
        self._references: list[str] = []
        self._templates: list[str] = []
        if names:
            self._references = [self._reference(names, fields, '"')]
            plain = rules.add(r'[^"\\{}\x00-\x1f]*')
            filled = self._reference(names, fields, "'")
            self._templates = [rules.add(rf'"f\"" {plain} ("{{" {filled} "}}" {plain})+ "\""')]

    def call(self, tool: Tool) -> str:
        schemas = tool.parameters["properties"]
        required = _required(tool.parameters)
        arguments = [
            (f"{text(f'{alias}=')} {self._value(Shape(schemas[name], tool.parameters), 0)}", name in required)
            for alias, name in tool.aliases.items()
        ]
        return self._rules.add(f'{text(f"{tool.plan_name}(")} {self._rules.in_order(arguments)} ")"')

    def json_call(self, tool: Tool) -> str:
        head = text(f'{{"name": {_json(tool.plan_name)}, "arguments": ')
        shape = Shape(tool.parameters, tool.parameters)
        arguments = self._object(shape, tool.parameters, -1) if _properties(tool.parameters) else '"{}"'
        return self._rules.add(f'{head} {arguments} "}}"')

    def _reference(self, names: list[str], fields: list[str] | None, quote: str) -> str:
        keys = ['"-"? [0-9]']
        if fields != []:
            field = either(map(text, fields)) if fields else "[a-zA-Z0-9_]+"
            keys.append(f"{text(quote)} {field} {text(quote)}")
        path = self._rules.add(f'("[" {either(keys)} "]"){{0,{_MAX_DEPTH}}}')
        return self._rules.add(f"{either(map(text, names))} {path}")

    def _value(self, shape: Shape, depth: int) -> str:
        key = id(shape.schema), id(shape.root), depth
        if key not in self._written:
            literals = [rule for option in shape.options() for rule in self._literals(shape, option, depth)]
            self._written[key] = self._rules.add(either([*(literals or [self._string]), *self._references]))
        return self._written[key]

    def _literals(self, shape: Shape, option: dict[str, Any], depth: int) -> list[str]:
        choices = [option["const"]] if "const" in option else option.get("enum")
        if isinstance(choices, list) and choices:
            return [text(self._spell(choice)) for choice in choices]
        declared = option.get("type") or ("object" if _properties(option) else _ANY_TYPE)
        rules = []
        for kind in declared if isinstance(declared, list | tuple) else [declared]:
            if kind == "string":
                rules += [self._string, *self._templates]
            elif kind == "array":
                rules.append(self._list(shape.within(option.get("items")), option, depth))
            elif kind == "object":
                rules.append(self._object(shape, option, depth))
            elif number := _NUMBERS.get(str(kind)):
                rules.append(self._rules.add(number))
            else:
                rules += [text(self._spell(constant)) for constant in _CONSTANTS.get(str(kind), ())]
        return rules

    def _list(self, item: Shape, option: dict[str, Any], depth: int) -> str:
        if depth == _MAX_DEPTH:
            return '"[]"'
        return self._rules.listed(self._value(item, depth + 1), "[", "]", may_be_empty=not option.get("minItems"))

    def _object(self, shape: Shape, option: dict[str, Any], depth: int) -> str:
        if depth == _MAX_DEPTH:
            return '"{}"'
        if not (properties := _properties(option)):
            value = shape.within(option["additionalProperties"]) if "additionalProperties" in option else UNKNOWN
            return self._rules.listed(f'{self._string} ": " {self._value(value, depth + 1)}', "{", "}")
        members = [
            (f'{text(_json(name))} ": " {self._value(shape.within(part), depth + 1)}', name in _required(option))
            for name, part in properties.items()
        ]
        return self._rules.add(f'"{{" {self._rules.in_order(members)} "}}"')


def _properties(schema: dict[str, Any]) -> dict[str, Any]:
    return found if isinstance(found := schema.get("properties"), dict) else {}


def _required(schema: dict[str, Any]) -> list[str]:
    return found if isinstance(found := schema.get("required"), list) else []


def _python(value: Any) -> str:
    return _json(value) if isinstance(value, str) else repr(value)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
