"""Whether a plan still holds anything that came from its request's old values, or from the day it was made."""

import ast
import calendar
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from itertools import count

from ...plan.check.parameters import Literal, Template, assigned_names, find_literals
from ...retrieval.text import spaced, terms
from ...tools.core.spec import ToolSpec
from .cache_keys import declared_keys, has_open_keys

_UNREMARKABLE = (0, 1, 2, 100)
# Any other capitalised word may be a name.
_LABELS = "total result answer count name price summary average found value item number error none yes no unknown"
_UNITS = set(terms("year month day date week weekday quarter hour timestamp epoch since until yyyy mm dd"))
_SPANS = ("years", "months", "weeks", "days", "hours", "minutes")
_CALENDAR = {name.lower() for name in [*calendar.day_name, *calendar.month_name[1:], *calendar.day_abbr]}
_RELATIVE = re.compile(
    r"(?i)\b(today|tonight|tomorrow|yesterday|now|current\w*|ago|this|last|next|past|coming|upcoming|recent\w*|latest"
    r"|so far|to date|ytd|since|until|overdue|old|age|weekend|\w+day)\b"
)


class Review:
    """A wrong hit is worse than a miss, so every doubt counts against the plan."""

    def __init__(self, template: Template, tools: Sequence[ToolSpec]) -> None:
        self._template = template
        self._tools = {tool.plan_name: tool for tool in tools}
        self._wording = " ".join(template.parts[::2])
        self._fixed = set(terms(self._wording))
        self._varying = set(terms(" ".join(map(str, template.values.values())))) - self._fixed
        self._declared = declared_keys(tools)
        self._has_open_keys = has_open_keys(tools)
        tree = ast.parse(template.plan)
        passed_on = _passed_to_tools(tree, set(self._tools))
        self._literals = [
            (self._named(literal), literal.use == "value" and (bool(literal.tool) or node in passed_on))
            for node, literal in find_literals(tree, self._tools)
        ]
        self._labels = {literal.value for literal, _ in self._literals if literal.use == "label"}

    def is_reusable(self) -> bool:
        """Whether all that is written out in the plan comes from the request's fixed words or the tools' fields."""
        return all(
            self._explains_text(literal, is_argument)
            if isinstance(literal.value, str)
            else self._explains_number(literal, is_argument)
            for literal, is_argument in self._literals
        )

    def depends_on_day(self, made: date) -> bool:
        reads_clock = bool(re.search(r"\b(today|now)\(", self._template.plan))
        is_relative = bool(_RELATIVE.search(self._wording)) and not reads_clock
        near = [made + timedelta(days) for days in (-1, 0, 1)]
        spelt = {part for day in near for part in (day.day, day.month, day.isocalendar().week, day.year % 100)}
        for literal, is_argument in self._literals:
            value = literal.value
            is_unit = not _UNITS.isdisjoint(terms(literal.role))
            if isinstance(value, str):
                words = set(re.findall(r"[a-z]{3,}|\d+", value.lower())) - set(
                    re.findall(r"\w+", self._wording.lower())
                )
                if any(word in _CALENDAR or word.isdigit() for word in words):
                    return True
            elif isinstance(value, bool):
                if is_relative and is_argument:
                    return True
            elif str(value) in self._fixed:
                if is_relative and is_unit and literal.role not in _SPANS:
                    return True
            elif reads_clock and literal.role in _SPANS:
                continue
            elif is_relative or is_unit or value >= 1900 or (value in spelt and value not in _UNREMARKABLE):
                return True
        return False

    def with_neutral_names(self) -> str:
        """The model that words the answer sees each variable's name, and would take `mug_stock` at its word."""
        tree = ast.parse(self._template.plan)
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
        declared = (ast.arg, ast.alias, ast.FunctionDef, ast.ExceptHandler, ast.pattern)
        others = set().union(*(assigned_names(node) for node in ast.walk(tree) if isinstance(node, declared)))
        taken = {*(node.id for node in names), *others, *self._template.values}
        fresh = (name for number in count(1) if (name := f"result_{number}") not in taken)
        telling = [name for name in sorted(assigned_names(tree) - others) if self._varying.intersection(terms(name))]
        renamed = dict(zip(telling, fresh, strict=False))
        for node in names:
            node.id = renamed.get(node.id, node.id)
        return ast.unparse(tree)

    def _named(self, literal: Literal) -> Literal:
        if literal.tool is None or literal.position is None:
            return literal
        names = list(self._tools[literal.tool].parameters.get("properties", {}))
        return replace(literal, role=names[literal.position]) if literal.position < len(names) else literal

    def _explains_number(self, literal: Literal, is_argument: bool) -> bool:
        value = literal.value
        values = self._template.values.values()
        if not values:
            return True
        if isinstance(value, bool):  # As metric=False may come from Boston.
            return not is_argument or not self._fixed.isdisjoint(terms(literal.role))
        if str(value) in self._fixed:
            return True
        numbers = [number for number in values if not isinstance(number, str)]
        is_near_a_value = any(abs(number - float(value)) <= 1 for number in numbers) and (value or 1 in numbers)
        names_a_thing = is_argument and re.search(r"(?i)\b(id|code|number|month|zone)$", spaced(literal.role))
        return value in _UNREMARKABLE and not is_near_a_value and not names_a_thing

    def _explains_text(self, literal: Literal, is_argument: bool) -> bool:
        text = str(literal.value)
        if not self._varying.isdisjoint(terms(text)):
            return False
        if is_argument:
            return self._is_in_request(text)
        if literal.use == "key" and (not self._template.values or text in self._labels):
            return True
        if literal.use in ("key", "test") and self._template.values and not self._is_in_request(text):
            if text in self._declared and not text.isupper():
                return True
            if literal.use == "test" or self._has_open_keys:  # Other keys are judged by the results: see cache_keys.py.
                return False
        # Elsewhere the model may use its own words, though not names or figures.
        names = re.findall(r"\b[A-Z]\w+|\d+", text)
        may_open = literal.use == "prompt" or not self._template.values
        if names and text.startswith(names[0]) and names[0].istitle() and may_open:
            del names[0]
        is_ordinary = set() if literal.use in ("key", "test") else set(_LABELS.split())
        names = [name for name in names if name.lower() not in is_ordinary and (terms(name) or name.isupper())]
        return all(map(self._is_in_request, names))

    def _is_in_request(self, text: str) -> bool:
        """Search terms leave out words such as "us" and "it", but as codes they tell a country."""
        words = re.findall(r"\w+", text)
        codes = [word for word in words if (word.isupper() or len(words) == 1) and not terms(word)]
        return self._fixed.issuperset(terms(text)) and set(re.findall(r"\w+", self._wording)).issuperset(codes)


def _passed_to_tools(tree: ast.Module, tools: set[str]) -> set[ast.AST]:
    """The nodes whose values may reach a tool's arguments, by way of variables and helper functions."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and getattr(node.func, "id", "") in tools]
    reached = {part for call in calls for argument in [*call.args, *call.keywords] for part in ast.walk(argument)}
    flows = list(_flows(tree))
    while True:
        names = {node.id for node in reached if isinstance(node, ast.Name)}
        more = {part for targets, source in flows if targets & names for part in ast.walk(source)}
        if more <= reached:
            return reached
        reached |= more


def _flows(tree: ast.Module) -> Iterator[tuple[set[str], ast.AST]]:
    """Each expression that is put somewhere, with the variables that may then hold it."""

    def names(*targets: ast.AST) -> set[str]:
        return {node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)}

    helpers: dict[str, set[str]] = {}
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name=name, args=args) | ast.Assign([ast.Name(id=name)], ast.Lambda(args=args)):
                helpers[name] = assigned_names(args)
    for node in ast.walk(tree):
        match node:
            case ast.Assign():
                yield names(*node.targets), node.value
            case ast.AnnAssign(value=ast.expr() as value) | ast.AugAssign(value=value) | ast.NamedExpr(value=value):
                yield names(node.target), value
            case ast.For() | ast.comprehension():
                yield names(node.target), node.iter
            case ast.Expr(value=ast.Call(func=ast.Attribute(value=owner)) as call):
                yield names(owner), call
            case ast.Call(func=ast.Name(id=name)) if name in helpers:
                yield helpers[name], node
            case ast.Call(args=[ast.Lambda(args=args), *_]):
                yield assigned_names(args), node
            case ast.arguments():
                yield assigned_names(node), node
            case ast.FunctionDef():
                yield from (({node.name}, part) for part in ast.walk(node) if isinstance(part, ast.Return))
