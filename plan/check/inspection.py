"""Checks one statement before it runs: only allowed syntax, known names, and calls that fit their schemas."""

import ast
import re
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ...configs.errors import did_you_mean
from ..errors import PlanError, UnknownToolError, clip
from ..interpret.builtins import BUILTINS, Builtin
from ..interpret.expressions import EXPRESSIONS
from ..interpret.interpreter import STATEMENTS, imported
from ..interpret.methods import METHODS
from ..interpret.operators import BINARY
from ..schema import UNKNOWN, Shape, bind_arguments, fit_arguments, parameter_name, require
from ..syntax import LLM, Site, Tool
from .arguments import Arguments, replace_argument

LLM_TYPES = re.compile(r"str|int|float|bool|dict|list|list\[(str|int|float|bool|dict)\]")
_ADVICE = {
    ast.ClassDef: "Use dicts.",
    ast.Await: "Leave out `await`: calls already run in parallel.",
    ast.Yield: "Return a list.",
    ast.YieldFrom: "Return a list.",
}


@dataclass
class Names:
    """What is known of a plan's names, from the steps so far."""

    needs: dict[str, frozenset[str]]  # Each variable, with the steps whose calls it comes from.
    shapes: dict[str, Shape] = field(default_factory=dict)
    functions: dict[str, Any] = field(default_factory=dict)  # Defined or imported, so they hide a tool of that name.
    optional_fields: set[str] = field(default_factory=set)  # Those that the plan tests for or sets.
    awaited: dict[str, PlanError] = field(default_factory=dict)  # Used in a function, and to be defined later.
    site_count: int = 0


class Inspection:
    def __init__(
        self, tree: ast.stmt, names: Names, tools: Mapping[str, Tool], is_gated: Callable[[Tool], bool]
    ) -> None:
        self.sites: dict[ast.AST, Site] = {}
        self._tree = tree
        self._names = names
        self._tools = tools
        self._is_gated = is_gated
        self.calls: dict[ast.Call, Arguments] = {}
        self.last_shape = UNKNOWN  # Of the outermost call of a tool.
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._stores = Counter(filter(None, map(_bound_name, self._parents)))
        own = {_bound_name(part) for target in _targets(tree) for part in ast.walk(target)}
        self._inner = {name for name, count in self._stores.items() if count > (name in own)}
        self._imported = {_bound_name(node) for node in self._parents if isinstance(node, ast.alias)}
        self._parameters = {node.arg for node in self._parents if isinstance(node, ast.arg)}
        self.shapes = {
            name: names.shapes[name] for name in self._read_names(tree) - self._inner if name in names.shapes
        }
        for node in (tree, *self._parents):
            self._note(node)

    def check(self) -> None:
        """Calls are rewritten to name their tools exactly."""
        self._visit(self._tree)

    def _note(self, node: ast.AST) -> None:
        names = self._names
        match node:
            case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda()):
                names.functions[name] = None
                self._inner.add(name)
            case ast.Import() | ast.ImportFrom():
                names.functions |= imported(node)
            case ast.Compare(left=ast.Constant(value=str(key)), ops=[ast.In() | ast.NotIn()]):
                names.optional_fields.add(key)
            case ast.Call(func=ast.Attribute(attr="get" | "setdefault"), args=[ast.Constant(value=str(key)), *_]):
                names.optional_fields.add(key)
            case ast.Subscript(ctx=ast.Store(), slice=ast.Constant(value=str(key))):
                names.optional_fields.add(key)
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(attr="update" | "append" | "extend") | ast.AugAssign():
                names.shapes.clear()
                self.shapes.clear()
                self._stores.update(list(self._stores))  # So that none is given a shape.

    def _visit(self, node: Any) -> Shape:
        self._allow(node)
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Name():
                return self._name(node)
            case ast.Call():
                return self._call(node)
            case ast.Subscript(slice=ast.Constant(value=str(name))) | ast.Attribute(attr=name):
                return self._field(node, name)
            case ast.Subscript():
                shape = self._visit(node.value)
                _ = self._visit(node.slice)
                return shape if isinstance(node.slice, ast.Slice) else shape.item()
            case ast.Assign() | ast.AnnAssign(value=ast.expr()):
                shape = self._visit(node.value)
                for target in _targets(node):
                    self._bind(target, shape)
                return UNKNOWN
            case ast.For() | ast.comprehension():
                self._bind(node.target, self._visit(node.iter).item())
                children = [child for child in children if child not in (node.target, node.iter)]
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp():
                shape = [self._visit(part) for part in (*node.generators, node.elt)][-1]
                return UNKNOWN if shape.schema is None else shape.within({"items": shape.schema})
            case ast.DictComp():
                children = [*node.generators, node.key, node.value]
            case ast.AnnAssign() | ast.arg() | ast.FunctionDef():  # Annotations are never evaluated.
                children = [node.args, *node.body] if isinstance(node, ast.FunctionDef) else []
        for child in children:
            self._visit(child)
        return UNKNOWN

    def _allow(self, node: ast.AST) -> None:
        match node:
            case ast.Constant(value=value) if not isinstance(value, str | bytes | int | float | None):
                pass
            case ast.BinOp(op=op) | ast.AugAssign(op=op) if type(op) not in BINARY:
                pass
            case ast.FunctionDef(decorator_list=[_, *_]) | ast.comprehension(is_async=1):
                pass
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                raise PlanError(f'A plan cannot set an attribute. To set a field, write ["{node.attr}"].')
            case _ if not isinstance(node, ast.stmt | ast.expr) or type(node) in STATEMENTS | EXPRESSIONS:
                return
        written = clip(ast.unparse(node).partition("\n")[0], 80)
        raise PlanError(f"`{written}` is not part of the plan language. {_ADVICE.get(type(node), '')}".strip())

    def _bind(self, target: ast.expr, shape: Shape) -> None:
        self._visit(target)
        if isinstance(target, ast.Name) and self._stores[target.id] == 1:
            is_certain = target in _targets(self._tree) or target.id not in self._names.needs
            self.shapes[target.id] = shape if is_certain else UNKNOWN

    def _is_variable(self, name: str) -> bool:
        return name in self._names.needs or name in self._inner

    def _name(self, node: ast.Name) -> Shape:
        name = node.id
        if _bound_name(node) or self._is_variable(name):
            return self.shapes.get(name, UNKNOWN)
        if name in self._tools:
            self._site(node, self._tools[name])
        elif name not in BUILTINS or name == "type":
            hint = did_you_mean(name, [*self._inner, *list(self._names.needs)[-200:]], cutoff=0.6)
            self._undefined(
                node, PlanError(f"'{clip(name, 60)}' is not defined by an earlier step.{hint} Text needs quotes.")
            )
        return UNKNOWN

    def _undefined(self, node: ast.AST, error: PlanError) -> None:
        if not self._is_inside(node, ast.FunctionDef | ast.Lambda) or not isinstance(node, ast.Name):
            raise error
        self._names.awaited.setdefault(node.id, error)

    def _is_inside(self, node: Any, kind: Any) -> bool:
        while node := self._parents.get(node):
            if isinstance(node, kind):
                return True
        return False

    def _module(self, node: ast.expr) -> Builtin | None:
        if isinstance(node, ast.Attribute):
            found = (owner := self._module(node.value)) and owner.members.get(node.attr)
        elif isinstance(node, ast.Name) and (node.id in self._imported or not self._stores[node.id]):
            found = self._names.functions.get(node.id) if self._is_variable(node.id) else BUILTINS.get(node.id)
        else:
            return None
        return found if isinstance(found, Builtin) else None

    def _field(self, node: ast.Subscript | ast.Attribute, name: str) -> Shape:
        is_attribute = isinstance(node, ast.Attribute)
        if is_attribute and name.startswith("_") and not (name == "__name__" and _calls(node.value, "type")):
            raise PlanError(f"A plan cannot use the attribute '{name}'. To read a field, write [\"{name}\"].")
        if is_attribute and (module := self._module(node.value)):
            if name not in module.members and not (module.kind and name in METHODS):
                raise PlanError(
                    f"A plan cannot use {module.name}.{clip(name, 60)}.{did_you_mean(name, module.members)}"
                )
            return UNKNOWN
        owner = self._visit(node.value)
        if name in self._names.optional_fields or self._is_inside(node, ast.Try) or (is_attribute and name in METHODS):
            return owner.member(name)
        return owner.checked_member(name, clip(ast.unparse(node.value), 60)) if owner.schema else UNKNOWN

    def _call(self, node: ast.Call) -> Shape:
        if tool := self._tool_named(node):
            return self._tool_call(tool, node)
        if isinstance(node.func, ast.Attribute) and not self._module(node.func.value):
            if (name := node.func.attr) not in METHODS:
                raise PlanError(f"A plan cannot use the method .{clip(name, 60)}().{did_you_mean(name, METHODS)}")
            self._visit(node.func.value)
        elif not isinstance(node.func, ast.Name):
            self._visit(node.func)
        name = getattr(node.func, "id", "")
        count = len(node.args) + len(node.keywords)
        if name == "type" and not isinstance(self._parents[node], ast.Attribute | ast.Compare):
            raise PlanError("A plan can only compare type(...), or take its __name__. Use isinstance().")
        if name not in self._names.functions:
            if name in ("answer", "find_tools", "again") and count != 1:
                raise PlanError(f"{name}() takes one value.")
            if name == "attempt" and (not node.args or count > 2):
                raise PlanError("Write it as attempt(call, default).")
        first = [*(self._visit(part) for part in (*node.args, *node.keywords)), UNKNOWN][0]
        if name in ("sorted", "reversed", "list"):
            return first
        return first.item() if name in ("min", "max", "next") and len(node.args) == 1 else UNKNOWN

    def _tool_named(self, call: ast.Call) -> Tool | None:
        """A call finds a tool even where a variable has its name, as after `weather = weather("Oslo")`."""
        written = _dotted(call.func)
        name = written.replace(".", "_")
        first = written.partition(".")[0]
        is_own = first in self._names.functions or first in self._parameters
        if not written or is_own or ("." in written and self._is_variable(first)):
            return None
        if name in self._tools:
            return self._tools[name]
        if first in BUILTINS:
            return None
        if name == "llm" or (name.lower() == "llm" and not self._is_variable(name)):
            return LLM
        if self._is_variable(first):
            return None
        # The papers write Search[...] for search.
        if len(alike := [tool for known, tool in self._tools.items() if known.lower() == name.lower()]) == 1:
            return alike[0]
        if not ("." in written and written.rpartition(".")[2] in METHODS):
            hint = did_you_mean(name, [*self._tools, *BUILTINS]) or " Use only the tools listed."
            self._undefined(
                call.func, UnknownToolError(f"There is no tool or function '{clip(written, 60)}'.{hint}", name)
            )
        return None

    def _tool_call(self, tool: Tool, node: ast.Call) -> Shape:
        node.func = ast.Name(tool.plan_name)
        is_spread = any(isinstance(part, ast.Starred) for part in node.args)
        arguments = bind_arguments(tool, [] if is_spread else node.args, ((k.arg, k.value) for k in node.keywords))
        if not is_spread and None not in dict(arguments):
            require(tool, dict(arguments))
        if tool is LLM and (kind := dict(arguments).get("type")):
            replace_argument(node, kind, named := _llm_type(kind))
            arguments = [(name, named if name == "type" else value) for name, value in arguments]
        for part in (*node.args, *node.keywords):
            self._visit(part)
        _check_literals(tool, arguments)
        self._site(node.func, tool)
        self.calls[node] = arguments + [(None, part) for part in node.args if is_spread]
        self.last_shape = Shape(tool.returns, tool.returns)
        return self.last_shape

    def _site(self, node: ast.expr, tool: Tool) -> None:
        # Later calls may read the state that a Command updates.
        is_write = tool is not LLM and (tool.effect != "read" or tool.updates_state or self._is_gated(tool))
        self.sites[node] = Site(self._names.site_count, tool, is_write)
        self._names.site_count += 1

    def _read_names(self, tree: ast.AST) -> set[str]:
        nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in self.sites)
        return {node.id for node in nodes if not _bound_name(node)}


def _check_literals(tool: Tool, arguments: list[tuple[str | None, ast.expr]]) -> None:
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


def _bound_name(node: ast.AST) -> str | None:
    match node:
        case ast.Name(ctx=ast.Store()):
            return node.id
        case ast.arg():
            return node.arg
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
            return node.name
    return node.rest if isinstance(node, ast.MatchMapping) else None


def _targets(node: ast.AST) -> list[ast.expr]:
    return node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []


def _calls(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Call) and _dotted(node.func) == name


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute) and (owner := _dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""
