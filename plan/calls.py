"""Works out what a call in a plan calls, and which argument goes where."""

import ast
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from ..configs.errors import did_you_mean
from .errors import PlanError, UnknownToolError, clip
from .functions import FUNCTIONS, METHODS, SPELLINGS, TYPES
from .schema import fit_arguments, parameter_name, require
from .syntax import LLM, Tool

ENDINGS = ("answer", "join", "find_tools")
LLM_TYPES = re.compile(r"str|int|float|bool|dict|list|list\[(str|int|float|bool|dict)\]")
_MUTATORS = {"append", "extend", "insert", "pop", "remove", "sort", "reverse", "update", "add", "setdefault", "clear"}
# For the functions that the evaluator runs itself: how many positional arguments, which keywords, and an example.
_FORMS: dict[str, tuple[range, set[str], str]] = {
    "attempt": (range(1, 3), {"default"}, "attempt(call, default)"),
    "paginate": (range(1, 2), {"items", "cursor", "start", "max_pages"}, "paginate(lambda page: call, max_pages=5)"),
    "group_by": (range(1, 2), {"key"}, "group_by(items, key=lambda item: ...)"),
    "map": (range(2, 3), set(), "map(function, items)"),
    "filter": (range(2, 3), set(), "filter(function, items)"),
    "isinstance": (range(2, 3), set(), "isinstance(value, dict)"),
    "now": (range(1), set(), "now()"),
    "today": (range(1), set(), "today()"),
}


class CallResolver:
    def __init__(self, tools: Mapping[str, Tool]) -> None:
        self.tools = tools

    def resolve(self, node: ast.Call, is_variable: Callable[[str], bool]) -> Tool | str | None:
        """A tool, a function's name, or None for a method. The call is rewritten into its one standard form."""
        written = _dotted(node.func)
        if isinstance(node.func, ast.Attribute) and (not written or is_variable(written.partition(".")[0])):
            _check_method(node.func.attr)
            return None
        if not written:
            raise PlanError(f"`{clip(ast.unparse(node.func), 60)}` cannot be called. Call a tool by its name.")
        target = self._find(written)
        node.func = ast.Name(target if isinstance(target, str) else target.plan_name)
        if isinstance(target, str):
            _standardise(target, node)
        return target

    def _find(self, written: str) -> Tool | str:
        name = written.replace(".", "_")
        if name in self.tools:
            return self.tools[name]
        if (function := SPELLINGS.get(written, written)) in FUNCTIONS:
            return function
        if name.lower() == "llm":
            return LLM
        if name in ENDINGS:
            raise PlanError(f"{name}(...) must be a whole statement. Put any condition inside its brackets.")
        if written.rpartition(".")[2] in METHODS and "." in written:
            raise PlanError(f"'{written.partition('.')[0]}' is not defined by an earlier step.")
        # The papers write Search[...] for search.
        if len(alike := [tool for known, tool in self.tools.items() if known.lower() == name.lower()]) == 1:
            return alike[0]
        hint = did_you_mean(name, [*self.tools, *FUNCTIONS]) or " Use only the tools listed."
        raise UnknownToolError(f"There is no tool or function '{clip(written, 60)}'.{hint}", name)


def bind_arguments(tool: Tool, node: ast.Call) -> list[tuple[str | None, ast.expr]]:
    order = list(tool.aliases.values())
    if len(node.args) > len(order) or any(isinstance(arg, ast.Starred) for arg in node.args):
        raise PlanError(
            f"{tool.plan_name}() takes {len(order)} arguments: {', '.join(tool.aliases)}. Pass them by name."
        )
    arguments: list[tuple[str | None, ast.expr]] = list(zip(order, node.args, strict=False))
    for keyword in node.keywords:
        name = keyword.arg and parameter_name(tool, keyword.arg)
        if name and name in dict(arguments):
            raise PlanError(f"{tool.plan_name}() is given '{keyword.arg}' twice.")
        arguments.append((name, keyword.value))
    if None not in dict(arguments):
        require(tool, dict(arguments))
    return [(name, _llm_type(value) if tool is LLM and name == "type" else value) for name, value in arguments]


def check_literals(tool: Tool, arguments: list[tuple[str | None, ast.expr]]) -> None:
    literals = {}
    for name, value in arguments:
        with suppress(ValueError, TypeError):
            literal = ast.literal_eval(value)
            if name:
                literals[name] = literal
            elif isinstance(literal, dict):
                literals |= {parameter_name(tool, str(key)): item for key, item in literal.items()}
    if literals:
        fit_arguments(tool, literals, literal=True)


def _llm_type(node: ast.expr) -> ast.expr:
    """A type becomes its name. Anything else is a list of choices."""
    if isinstance(node, ast.Subscript) and _dotted(node.value) == "Literal":
        return node.slice if isinstance(node.slice, ast.Tuple) else ast.List([node.slice])
    written = node.value if isinstance(node, ast.Constant) else ast.unparse(node)
    if LLM_TYPES.fullmatch(str(written)):
        return ast.Constant(written)
    if isinstance(node, ast.Constant):
        raise PlanError("llm()'s type is str, int, float, bool, dict, list, list[int] and so on, or a list of choices.")
    return node


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _check_method(name: str) -> None:
    if name in _MUTATORS:
        raise PlanError(f"A plan cannot use .{name}(): values never change. Use a comprehension, + or sorted().")
    if name not in METHODS:
        raise PlanError(f"A plan cannot use the method .{clip(name, 60)}().{did_you_mean(name, METHODS)}")


def _standardise(name: str, node: ast.Call) -> None:
    """Check the form of a call, and turn every function passed to it into a lambda of one argument."""
    if name == "group_by" and len(node.args) == 2:
        node.keywords.append(ast.keyword("key", node.args.pop()))
    given = {keyword.arg for keyword in node.keywords}
    if name in _FORMS:
        counts, keywords, example = _FORMS[name]
        spread = any(isinstance(arg, ast.Starred) for arg in node.args)
        if spread or len(node.args) not in counts or given - keywords or (name == "group_by" and not given):
            raise PlanError(
                f"Write it as {example}." + f" Its keywords are: {', '.join(sorted(keywords))}." * bool(given)
            )
    if name in ("map", "filter", "paginate"):
        node.args[0] = _as_lambda(node.args[0])
    if name == "isinstance":
        kinds = node.args[1].elts if isinstance(node.args[1], ast.Tuple) else [node.args[1]]
        if not all(isinstance(kind, ast.Name) and kind.id in TYPES for kind in kinds):
            raise PlanError(f"isinstance() takes these types: {', '.join(TYPES)}.")
    for keyword in node.keywords:
        if (name, keyword.arg) in _FUNCTION_KEYWORDS:
            keyword.value = _as_lambda(keyword.value)


_FUNCTION_KEYWORDS = {(name, "key") for name in ("sorted", "min", "max", "group_by")} | {
    ("paginate", "items"),
    ("paginate", "cursor"),
}


def _as_lambda(node: ast.expr) -> ast.Lambda:
    """Functions never become values, so `len`, `str.lower`, `scores.get` and a field's name are all spelled out."""
    item = ast.Name("item_")
    match node:
        case ast.Lambda(
            args=ast.arguments(args=[_], posonlyargs=[], vararg=None, kwonlyargs=[], kwarg=None, defaults=[])
        ):
            return node
        case ast.Attribute(value=ast.Name(id="str")):
            body = ast.Call(ast.Attribute(item, node.attr), [], [])
        case ast.Name() | ast.Attribute():
            body = ast.Call(node, [item], [])
        case ast.Constant(value=str()):
            body = ast.Call(ast.Attribute(item, "get"), [node], [])
        case ast.Constant(value=None):
            body = item
        case _:
            raise PlanError(f"`{clip(ast.unparse(node), 60)}` must be a lambda of one argument, or a function's name.")
    return ast.Lambda(ast.arguments([], [ast.arg(item.id)], None, [], [], None, []), body)
