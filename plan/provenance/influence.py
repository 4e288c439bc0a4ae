"""Finds arguments that a result decides without being copied into them, so that approval requests can mark them."""

import ast
from collections.abc import Iterable, Iterator, Mapping

from ..interpret.footprint import flows, footprint
from ..syntax import Site
from .origins import Arguments


class Influence:
    """Follows one plan, a statement at a time. Unlike origins, it counts branches, loops and shared objects."""

    def __init__(self, results: Iterable[str]) -> None:
        self._influenced = set(results)
        self._sharing: dict[str, set[str]] = {}  # The names that may hold the same object as each.

    def mark(self, tree: ast.stmt, sites: Mapping[ast.AST, Site], calls: Mapping[ast.Call, Arguments]) -> None:
        whole = footprint([tree], sites)
        flowing = list(flows(tree))
        decided = list(_decisions(tree))
        influenced = whole.reads & self._influenced

        def is_influenced(node: ast.AST) -> bool:
            return any(part in sites or part.id in influenced for part in ast.walk(node) if isinstance(part, ast.Name))

        for name, value, binds in flowing:
            for source in _held_in(value) if binds else ():
                group = self._sharing.get(name, {name}) | self._sharing.get(source, {source})
                self._sharing |= dict.fromkeys(group, group)
        # What a plain assignment binds is not there yet when its calls are made.
        last = {name for name, value, _ in flowing if isinstance(tree, ast.Assign) and value is tree.value}
        effects = [(value, self._reach(name, binds)) for name, value, binds in flowing if name not in last]
        for test, governed in decided:
            effects += [(test, self._reach(name, binds)) for name, _, binds in flows(governed) if name not in last]
        while new := {
            name for cause, names in effects if names - influenced and is_influenced(cause) for name in names
        }:
            influenced |= new
        for call, arguments in calls.items():
            sites[call.func].derived |= {name for name, value in arguments if is_influenced(value)}
        bound = last if isinstance(tree, ast.Assign) and is_influenced(tree.value) else set()
        shared = (self._reach(name, False) for name, _ in whole.mutates)
        self._influenced |= influenced & whole.assigns.union(*shared)
        self._influenced -= last
        self._influenced |= bound

    def _reach(self, name: str, binds: bool) -> set[str]:
        return {name} if binds else self._sharing.get(name, {name})


def _decisions(tree: ast.stmt) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Each part that decides whether, or how often, another part runs."""
    for node in ast.walk(tree):
        match node:
            case ast.If(test=test) | ast.While(test=test) | ast.IfExp(test=test):
                tests = [test]
            case ast.For(iter=test) | ast.Match(subject=test):
                tests = [test]
            case ast.Try(body=tests) | ast.BoolOp(values=tests):
                pass
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                yield from ((loop, part) for loop in node.generators for part in _elements(node))
                continue
            case _:
                continue
        jumps = footprint([node], {}).exits - {"stop"}  # These decide what follows them too.
        yield from ((test, tree if jumps else node) for test in tests)


def _elements(comprehension: ast.expr) -> list[ast.AST]:
    return [part for part in ast.iter_child_nodes(comprehension) if not isinstance(part, ast.comprehension)]


def _held_in(value: ast.AST) -> list[str]:
    """The variables that `value` is, is a part of, or holds."""
    match value:
        case ast.Name():
            return [value.id]
        case ast.Subscript():
            return _held_in(value.value)
        case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Dict(values=items):
            return [name for item in items for name in _held_in(item)]
    return []
