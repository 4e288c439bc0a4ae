"""Finds the values that a plan took from its request, and turns them into parameters and back."""

import ast
import keyword
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from ..interpret.builtins import BUILTINS

Value = str | int | float
# Inside longer text, what looks like a name or an identifier: capitalised words, or a word with a digit, / or @.
_NAME = re.compile(r"[\w.-]+[/@][\w./-]*\w|\b[A-Z\d][\w'-]*(?: (?:(?:of|the|and|de) )*[A-Z\d][\w'-]*)*")
_LOOK_UPS = {"get", "pop", "setdefault", "itemgetter"}
_SEARCHES = {"startswith", "endswith", "count", "index", "find", "search", "match", "fullmatch", "findall", "remove"}


@dataclass(frozen=True)
class Literal:
    value: Value
    role: str = "value"  # The parameter or variable that it is given to.
    tool: str | None = None  # Whose argument it is part of.
    is_whole: bool = True  # Not a piece of an f-string.
    use: str = "value"  # Or "prompt"; "label", a new field's name; "key", a look-up; "test", what data is held against.
    position: int | None = None  # Which of the tool's positional arguments it is in.
    is_fixed: bool = False  # No variable can stand in its place, as in a `case` pattern.


_ANYWHERE = Literal("")


@dataclass(frozen=True)
class Template:
    parts: list[str]
    """The request's own text and the parameters' names, by turns."""
    plan: str
    values: dict[str, Value]


def generalise(
    request: str,
    steps: list[str],
    tools: Collection[str],
    accepts: Callable[[Value], bool] = lambda value: True,
    calls: Mapping[str, list[dict[str, Any]]] | None = None,
) -> Template:
    """`steps` are Python statements. Only values that `accepts` become parameters.

    `calls` has the arguments that each tool was called with, which name the values that were given by position.
    """
    tree = ast.parse("\n".join(steps))
    written = [(node, literal) for node, literal in find_literals(tree, tools) if _can_vary(literal)]
    literals = [literal for _, literal in written if literal.use not in ("key", "label")]
    roles: dict[Value, str] = {}
    for literal in literals:
        for value in filter(accepts, _candidates(literal, request, literals)):
            if roles.get(value, _ANYWHERE.role) == _ANYWHERE.role:
                roles[value] = _role(literal, (calls or {}).get(literal.tool or "", []))
    spans: dict[tuple[int, int], Value] = {}
    for value in sorted(roles, key=lambda value: -len(str(value))):
        for start, end in (found.span() for found in _spelling(value).finditer(request)):
            if all(end <= first or last <= start for first, last in spans):
                spans[start, end] = value
    taken = {*tools, *BUILTINS, *_variables(tree)}
    names: dict[Value, str] = {}
    parts = []
    position = 0
    for (start, end), value in sorted(spans.items()):
        if value not in names:
            options = (f"{roles[value]}_{number}" if number > 1 else roles[value] for number in count(1))
            names[value] = next(name for name in options if name not in taken and name not in names.values())
        parts += [request[position:start], names[value]]
        position = end
    tree = _Replace({node: _with_names(node, literal, names) for node, literal in written}).visit(tree)
    return Template([*parts, request[position:]], ast.unparse(tree), {n: v for v, n in names.items()})


def _role(literal: Literal, calls: list[dict[str, Any]]) -> str:
    if literal.role != _ANYWHERE.role or literal.position is None or not calls:
        return literal.role
    # A None that was left out moves later arguments up, so an argument with this very value is the surer sign.
    at_position = list(max(calls, key=len))[literal.position :][:1]
    equal = [name for args in calls for name, value in args.items() if value == literal.value]
    names = [name for name in at_position if name in equal] or equal or at_position
    name = re.sub(r"\W+", "_", names[0]).strip("_") if names else ""
    return name if name.isidentifier() and not keyword.iskeyword(name) else literal.role


def with_values(statement: ast.stmt, values: Mapping[str, Any]) -> ast.stmt:
    """Write each parameter's value in its place, so that the checker holds it to the tool's schema."""
    replacements = {}
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and node.id in values and not _is_bound(node):
            replacements[node] = ast.parse(repr(values[node.id]), mode="eval").body
            for part in ast.walk(replacements[node]):
                ast.copy_location(part, node)
    return ast.fix_missing_locations(_Replace(replacements).visit(statement))


def assigned_names(statement: ast.AST) -> set[str]:
    """Every name that it binds or deletes, in any scope."""
    names = set()
    for node in ast.walk(statement):
        match node:
            case ast.Name() if _is_bound(node):
                names.add(node.id)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.arg(arg=name) | ast.MatchMapping(rest=str(name)):
                names.add(name)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(node.name)
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                names.add(name)
    return names


def find_literals(
    node: ast.AST, tools: Collection[str], place: Literal = _ANYWHERE
) -> Iterator[tuple[ast.AST, Literal]]:
    """Every text, number and field name, other than those that give a type or a format, with the place it is in."""
    inherited = replace(place, is_whole=not isinstance(node, ast.JoinedStr))
    children: dict[Any, Literal] = dict.fromkeys(ast.iter_child_nodes(node), inherited)

    def mark(parts: Iterable[ast.AST | None], **changes: Any) -> None:
        children.update({part: replace(children[part], **changes) for part in parts if part})

    match node:
        case ast.Constant(value=str() | int() | float() as value):
            yield node, replace(place, value=value)
        case ast.Expr(value=ast.Constant()):
            return
        case ast.FormattedValue():
            children = {node.value: children[node.value]}
        case ast.Subscript():
            mark([node.slice], use="test" if isinstance(node.slice, ast.Slice) else "key")
        case ast.Attribute():
            yield node, replace(place, value=node.attr, use="key", is_fixed=True)
        case ast.Dict():
            mark(node.keys, use="label")
        case ast.Compare():
            mark(children, use="test")
        case ast.pattern():
            mark(children, use="test", is_fixed=True)
        case ast.Call(func=ast.Name(id="llm")):
            asked = [child for child in children if getattr(child, "arg", None) != "type"]
            children = dict.fromkeys(asked, Literal("", use="prompt"))
        case ast.Call(func=ast.Name(id=name)) if name in tools:
            children = dict.fromkeys(children, Literal("", tool=name))
            children |= {part: Literal("", tool=name, position=index) for index, part in enumerate(node.args)}
        case ast.Call(func=ast.Attribute(attr=method, value=owner)):
            children = {owner: children[node.func], **children}
            del children[node.func]
            mark(node.args[:1], use="key" if method in _LOOK_UPS else "test" if method in _SEARCHES else place.use)
        case ast.Call(func=ast.Name(id="dict")):
            yield from ((k, replace(place, value=k.arg, use="label", is_fixed=True)) for k in node.keywords if k.arg)
        case ast.keyword(arg=str(name)) | ast.Assign(targets=[ast.Name(id=name)]):
            mark(children, role=name)
        case ast.AnnAssign(target=ast.Name(id=name)):
            mark(children, role=name)
    for child, inner in children.items():
        if child is not getattr(node, "annotation", None) and child is not getattr(node, "returns", None):
            yield from find_literals(child, tools, inner)


def _is_bound(name: ast.Name) -> bool:
    return isinstance(getattr(name, "ctx", None), ast.Store | ast.Del)


def _variables(tree: ast.Module) -> set[str]:
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return {"answer", "join", "llm", *used, *assigned_names(tree)}


def _can_vary(literal: Literal) -> bool:
    """The 1 of `rows[1]` is a position, whatever the request says."""
    is_position = literal.use == "key" and isinstance(literal.value, int) and literal.value < 10
    return not (literal.is_fixed or is_position or isinstance(literal.value, bool))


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


def _with_names(node: Any, literal: Literal, names: Mapping[Value, str]) -> ast.expr:
    if (text := literal.value) in names:
        return ast.Name(names[text])
    if not isinstance(text, str) or not names or literal.use == "key":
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
        return ast.copy_location(ast.JoinedStr(parts), node)
