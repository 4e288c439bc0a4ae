"""What a piece of a plan may read, change and call, worked out without running it."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from ..syntax import ENDINGS, Site
from .methods import MUTATORS

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_EXITS = {ast.Break: "break", ast.Continue: "continue", ast.Return: "return", ast.Raise: "stop", ast.Assert: "stop"}


@dataclass
class Footprint:
    reads: set[str] = field(default_factory=set)
    assigns: set[str] = field(default_factory=set)
    mutates: set[tuple[str, bool]] = field(default_factory=set)  # Each name, and whether the change is inside an item.
    sites: set[Site] = field(default_factory=set)
    exits: set[str] = field(default_factory=set)
    mutates_arguments: bool = False
    calls_a_value: bool = False  # As in `handlers[kind](item)`.

    def add(self, inner: "Footprint", local: Iterable[str] = (), exits: Iterable[str] = ()) -> None:
        """Take in a part, less the names and the exits that it keeps to itself."""
        local = set(local)
        self.reads |= inner.reads - local
        self.assigns |= inner.assigns - local
        self.mutates |= {change for change in inner.mutates if change[0] not in local}
        self.sites |= inner.sites
        self.exits |= inner.exits.difference(exits)
        self.mutates_arguments |= inner.mutates_arguments
        self.calls_a_value |= inner.calls_a_value


def footprint(nodes: Iterable[ast.AST], sites: Mapping[ast.AST, Site]) -> Footprint:
    found = Footprint()
    nodes = list(nodes)
    for node in nodes:
        _visit(node, found, sites)
    if found.mutates:  # After `row = rows[0]`, a change to `row` is a change to `rows`.
        aliases = [(name, _names(value, sites)) for node in nodes for name, value in _bindings(node)]
        _follow_aliases(found, aliases)
    return found


def _bindings(tree: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each name that is bound, with the expression that its value is or is a part of."""
    for node in ast.walk(tree):
        match node:
            case ast.Assign(targets=targets, value=value):
                pass
            case ast.AnnAssign(target=target, value=ast.expr() as value) | ast.NamedExpr(target=target, value=value):
                targets = [target]
            case ast.For(target=target, iter=value) | ast.comprehension(target=target, iter=value):
                targets = [target]
            case ast.Match(subject=value):
                targets = [case.pattern for case in node.cases]
            case _:
                continue
        yield from ((name, value) for name in footprint(targets, {}).assigns)


def parameters(function: ast.FunctionDef | ast.Lambda) -> set[str]:
    return {part.arg for part in ast.iter_child_nodes(function.args) if isinstance(part, ast.arg)}


def declared(function: ast.AST, kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    inner = (child for child in ast.iter_child_nodes(function) if not isinstance(child, ast.FunctionDef))
    return {n for child in inner for n in (child.names if isinstance(child, kind) else declared(child, kind))}


def body_of(function: ast.FunctionDef | ast.Lambda) -> list[ast.AST]:
    return [function.body] if isinstance(function, ast.Lambda) else [*function.body]


def local_names(node: ast.AST) -> frozenset[str]:
    """Of a function or a comprehension."""
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        names = parameters(node) | footprint(body_of(node), {}).assigns
        return frozenset(names - declared(node, ast.Global) - declared(node, ast.Nonlocal))
    assert isinstance(node, COMPREHENSIONS)
    return frozenset(footprint([loop.target for loop in node.generators], {}).assigns)


def of_a_call(function: ast.FunctionDef | ast.Lambda, sites: Mapping[ast.AST, Site]) -> Footprint:
    found = Footprint()
    inner = footprint(body_of(function), sites)
    local = (parameters(function) | inner.assigns) - declared(function, ast.Global) - declared(function, ast.Nonlocal)
    found.add(inner, local, ["return"])
    found.mutates_arguments |= any(name in parameters(function) for name, _ in inner.mutates)
    return found


def _visit(node: ast.AST, found: Footprint, sites: Mapping[ast.AST, Site]) -> None:
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    match node:
        case ast.Name() if node in sites:
            found.sites.add(sites[node])
        case ast.Name(ctx=ast.Store() | ast.Del()):
            found.assigns.add(node.id)
        case ast.Name():
            found.reads.add(node.id)
        case ast.Subscript(ctx=ast.Store() | ast.Del(), value=owner):
            _note_change(owner, found)
        case ast.Attribute(value=owner) if node.attr in MUTATORS:
            _note_change(owner, found)
        case ast.AugAssign(target=owner):
            _note_change(owner, found)
            found.reads |= _roots(owner)
        case ast.Call(func=ast.Name(id=name)) if name in ENDINGS:
            found.exits |= {"stop"} if name != "find_tools" else set()
        case ast.Call(func=function):
            found.calls_a_value |= not isinstance(function, ast.Name | ast.Attribute | ast.Lambda)
        case ast.FunctionDef() | ast.Lambda():
            found.add(of_a_call(node, sites))
            found.assigns |= {node.name} if isinstance(node, ast.FunctionDef) else set()
            children = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            found.add(footprint(children, sites), local_names(node))
            children = [node.generators[0].iter] if local_names(node) & _names(node.generators[0].iter, sites) else []
        case ast.For() | ast.While():
            found.add(footprint(node.body, sites), exits=["break", "continue"])
            children = [child for child in children if child not in node.body]
        case ast.alias():
            found.assigns.add(node.asname or node.name.partition(".")[0])
        case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
            found.assigns.add(name)
        case ast.MatchMapping(rest=str(name)):
            found.assigns.add(name)
        case ast.AnnAssign():
            children = [node.target, node.value] if node.value else []
        case _ if type(node) in _EXITS:
            found.exits.add(_EXITS[type(node)])
    for child in children:
        _visit(child, found, sites)


def _note_change(owner: ast.expr, found: Footprint) -> None:
    found.mutates |= {(name, not isinstance(owner, ast.Name)) for name in _roots(owner)}


def _roots(node: ast.expr) -> set[str]:
    """The variables that `node` may be, or be a part of."""
    match node:
        case ast.Subscript(value=owner) | ast.Attribute(value=owner) | ast.Call(func=ast.Attribute(value=owner)):
            return _roots(owner)
    return _names(node, {})


def _names(node: ast.AST, sites: Mapping[ast.AST, Site]) -> set[str]:
    """Outside calls of tools, whose results are new objects."""
    if isinstance(node, ast.Call) and node.func in sites:
        return set()
    own = {node.id} if isinstance(node, ast.Name) else set()
    return own.union(*(_names(child, sites) for child in ast.iter_child_nodes(node)))


def _follow_aliases(found: Footprint, aliases: list[tuple[str, set[str]]]) -> None:
    changed = {name for name, _ in found.mutates}
    while new := {(s, True) for name, sources in aliases if name in changed for s in sources} - found.mutates:
        found.mutates |= new
        changed |= {name for name, _ in new}
