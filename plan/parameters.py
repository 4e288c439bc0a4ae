"""Finds the values that a plan took from its request, and turns them into parameters and back."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from .functions import FUNCTIONS

Value = str | int | float
# Inside longer text, what looks like a name or an identifier: capitalised words, or a word with a digit, / or @.
_NAME = re.compile(r"[\w.-]+[/@][\w./-]*\w|\b[A-Z\d][\w'-]*(?: (?:(?:of|the|and|de) )*[A-Z\d][\w'-]*)*")


@dataclass(frozen=True)
class Literal:
    value: Value
    role: str  # The parameter or variable that it is given to.
    tool: str | None  # Whose argument it is part of.
    is_whole: bool = True  # Not a piece of an f-string.


@dataclass(frozen=True)
class Template:
    parts: list[str]
    """The request's own text and the parameters' names, by turns."""
    plan: str
    values: dict[str, Value]
    leftovers: list[Literal]
    """The literals that are still written out in the plan."""


def generalise(
    request: str, steps: list[str], tools: Collection[str], accepts: Callable[[Value], bool] = lambda value: True
) -> Template:
    """`steps` are Python statements. Only values that `accepts` become parameters."""
    tree = ast.parse("\n".join(steps))
    literals = [literal for _, literal in _literals(tree, tools)]
    roles: dict[Value, str] = {}
    for literal in literals:
        for value in filter(accepts, _candidates(literal, request, literals)):
            roles.setdefault(value, literal.role)
    spans: dict[tuple[int, int], Value] = {}
    for value in sorted(roles, key=lambda value: -len(str(value))):
        for start, end in (found.span() for found in _spelling(value).finditer(request)):
            if all(end <= first or last <= start for first, last in spans):
                spans[start, end] = value
    taken = {*tools, *FUNCTIONS, *re.findall(r"\w+", " ".join(_variables(tree)))}
    names: dict[Value, str] = {}
    parts, position = [], 0
    for (start, end), value in sorted(spans.items()):
        if value not in names:
            options = (f"{roles[value]}_{number}" if number > 1 else roles[value] for number in count(1))
            names[value] = next(name for name in options if name not in taken and name not in names.values())
        parts += [request[position:start], names[value]]
        position = end
    tree = _Replace({node: _with_names(node, names) for node, _ in _literals(tree, tools)}).visit(tree)
    leftovers = [literal for _, literal in _literals(tree, tools)]
    return Template([*parts, request[position:]], ast.unparse(tree), {n: v for v, n in names.items()}, leftovers)


def with_values(statement: ast.stmt, values: Mapping[str, Any]) -> ast.stmt:
    """Write each parameter's value in its place, so that the checker holds it to the tool's schema."""
    uses = [node for node in ast.walk(statement) if isinstance(node, ast.Name) and node.id in values]
    return _Replace({node: ast.parse(repr(values[node.id]), mode="eval").body for node in uses}).visit(statement)


def assigned_names(statement: ast.stmt) -> set[str]:
    nodes = list(ast.walk(statement))
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and type(getattr(node, "ctx", None)) is ast.Store}
    return stored | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _variables(tree: ast.Module) -> set[str]:
    return {"answer", "join", "llm"}.union(*map(assigned_names, tree.body))


def _literals(
    node: ast.AST, tools: Collection[str], role: str = "value", tool: str | None = None, is_whole: bool = True
) -> Iterator[tuple[ast.Constant, Literal]]:
    """Every text and number, other than those that name a field, an item, a type or a format."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Constant(value=str() | int() | float() as value) if not isinstance(value, bool):
            yield node, Literal(value, role, tool, is_whole)
        case ast.Subscript(slice=ast.Constant() | ast.UnaryOp()) | ast.FormattedValue():
            children = [node.value]
        case ast.Dict():
            children = list(node.values)
        case ast.Call(func=ast.Attribute(attr="get")):
            children = [node.func, *node.args[1:]]
        case ast.Call(func=ast.Name(id=name)) if name in tools or name == "llm":
            tool, role = (None, "value") if name == "llm" else (name, "value")
            children = [child for child in children if tool or getattr(child, "arg", None) != "type"]
        case ast.keyword(arg=str(name)) | ast.Assign(targets=[ast.Name(id=name)]):
            role = name
    for child in children:
        yield from _literals(child, tools, role, tool, not isinstance(node, ast.JoinedStr))


def _candidates(literal: Literal, request: str, literals: list[Literal]) -> list[Value]:
    value = literal.value
    if not isinstance(value, str):
        # In "the top 1" and page=1, nothing tells which 1 is the request's.
        is_clear = len(_spelling(value).findall(request)) == 1 == sum(other.value == value for other in literals)
        return [value] if is_clear else []
    is_sentence = not literal.tool and len(value.split()) > 8
    if literal.is_whole and not is_sentence and re.search(r"\w", value) and _spelling(value).search(request):
        return [value]
    names = _NAME.findall(value) if literal.tool else []
    return [name for name in names if _spelling(name).search(request, 0 if " " in name else 1)]


def _spelling(value: Value) -> re.Pattern[str]:
    if isinstance(value, str):  # Scripts without spaces have no word boundaries to respect.
        return re.compile(rf"(?<![A-Za-z0-9_À-ɏ]){re.escape(value)}(?![A-Za-z0-9_À-ɏ])")
    return re.compile(rf"(?<![\w.,/:-]){re.escape(str(value))}(?![\w/:-]|[.,]\d)")


def _with_names(node: ast.Constant, names: Mapping[Value, str]) -> ast.expr:
    text = node.value
    if isinstance(text, str | int | float) and text in names:
        return ast.Name(names[text])
    if not isinstance(text, str) or not names:
        return node
    longest_first = sorted(names, key=lambda value: -len(str(value)))
    pieces = re.split(f"({'|'.join(_spelling(value).pattern for value in longest_first)})", text)
    by_text = {str(value): name for value, name in names.items()}
    parts: list[ast.expr] = [
        ast.FormattedValue(ast.Name(by_text[piece]), -1, None) if position % 2 else ast.Constant(piece)
        for position, piece in enumerate(pieces)
        if piece
    ]
    return ast.JoinedStr(parts) if len(pieces) > 1 else node


class _Replace(ast.NodeTransformer):
    def __init__(self, replacements: Mapping[Any, ast.expr]) -> None:
        self._replacements = replacements

    def visit(self, node: ast.AST) -> Any:
        return self._replacements.get(node) or super().visit(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        parts: list[ast.expr] = []
        for part in map(self.visit, node.values):
            match part:
                case ast.FormattedValue(value=ast.Constant(value=value), conversion=-1, format_spec=None):
                    parts.append(ast.Constant(str(value)))
                case ast.JoinedStr():
                    parts += part.values
                case _:
                    parts.append(ast.FormattedValue(part, -1, None) if isinstance(part, ast.Name) else part)
        return ast.JoinedStr(parts)
