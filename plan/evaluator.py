"""Evaluates one step's expression by walking its tree. Nothing is compiled, and no Python object is exposed."""

import ast
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

from . import operators
from .arriving import Arriving, collect, elements, outer, whole
from .errors import PlanError, clip
from .expressions import JSON_CONSTANTS
from .forms import FORMS
from .functions import call_function, call_method
from .meter import Meter
from .promise import Promise, Strands
from .schema import as_parameter, parameter_name
from .syntax import Site, Step
from .values import as_data, shape


@dataclass(frozen=True, slots=True)
class Scope:
    names: dict[str, Any]
    path: tuple[int, ...] = ()  # Loop positions: with the site, they tell one task from another on every replay.

    def item(self, position: int) -> "Scope":
        return Scope(self.names.copy(), (*self.path, position))


class Caller(Protocol):
    def __call__(self, site: Site, path: tuple[int, ...], given: Awaitable[dict[str, Any]]) -> Awaitable[Any]: ...


class Evaluator:
    def __init__(self, step: Step, strands: Strands, meter: Meter, call: Caller, now: datetime) -> None:
        self.step = step
        self.strands = strands
        self.meter = meter
        self.now = now
        self.notes: list[str] = []
        self._call_tool = call

    def start(self, node: ast.expr, scope: Scope) -> Any:
        """Begin evaluating, and return the value or a promise of it. Siblings started this way run in parallel."""
        if type(node) is ast.Constant:
            return node.value
        if type(node) is ast.Name:
            return scope.names[node.id] if node.id in scope.names else JSON_CONSTANTS[node.id]
        return self.strands.spawn(self.evaluate(node, scope))

    def whole(self, value: Any) -> Awaitable[Any]:
        return whole(value, self.meter, self.strands)

    async def value(self, node: ast.expr, scope: Scope) -> Any:
        value = await self.evaluate(node, scope)
        return await self.whole(value) if type(value) is Arriving else value

    async def values(self, nodes: list[ast.expr], scope: Scope) -> list[Any]:
        started = [self.start(node, scope) for node in nodes]
        return [await self.whole(value) if type(value) in (Promise, Arriving) else value for value in started]

    async def holds(self, node: ast.expr, scope: Scope) -> bool:
        return bool(as_data(await self.value(node, scope)))

    async def evaluate(self, node: ast.expr, scope: Scope) -> Any:
        """The node's value, whose items may still be arriving."""
        self.meter.spend()
        if type(node) in (ast.Constant, ast.Name):
            return await outer(self.start(node, scope))
        return await _HANDLERS[type(node)](self, node, scope)

    async def bind(self, target: ast.expr, value: Any, names: dict[str, Any]) -> None:
        if not isinstance(target, ast.Tuple | ast.List):
            assert isinstance(target, ast.Name)
            names[target.id] = value
            return
        items, parts = elements(await outer(value), self.meter), list(target.elts)
        for position, part in enumerate(parts):
            if isinstance(part, ast.Starred) and len(items) >= len(parts) - 1:
                end = position + len(items) - len(parts) + 1
                items[position:end], parts[position] = [collect(self.meter, items[position:end])], part.value
        if len(items) != len(parts):
            raise PlanError(f"Cannot unpack {len(items)} values into `{clip(ast.unparse(target), 60)}`.")
        for part, item in zip(parts, items, strict=True):
            await self.bind(part, item, names)

    async def spread(self, nodes: list[ast.expr], scope: Scope) -> list[Any]:
        """The items of a list or an argument list, with each `*items` opened."""
        started = [self.start(node.value if isinstance(node, ast.Starred) else node, scope) for node in nodes]
        self.meter.spend(len(nodes) / 4)
        items = []
        for node, value in zip(nodes, started, strict=True):
            items += elements(await outer(value), self.meter) if isinstance(node, ast.Starred) else [value]
        return items

    async def arguments(self, node: ast.Call, scope: Scope, skip: str = "") -> tuple[list[Any], dict[str, Any]]:
        keywords = [(k.arg, self.start(k.value, scope)) for k in node.keywords if k.arg != skip]
        args = [await self.whole(value) for value in await self.spread(node.args, scope)]
        named: dict[str, Any] = {}
        for name, value in keywords:
            named |= {name: await self.whole(value)} if name else _mapping(await self.whole(value))
        return args, named

    async def _sequence(self, node: ast.List | ast.Tuple | ast.Set, scope: Scope) -> Any:
        items = await self.spread(node.elts, scope)
        if isinstance(node, ast.Set):
            return await self._set(items)
        return collect(self.meter, tuple(items) if isinstance(node, ast.Tuple) else items)

    async def _set(self, items: list[Any]) -> Any:
        members = await self.whole(collect(self.meter, items))
        self.meter.read(members)
        return self.meter.admit(set(members))

    async def _dict(self, node: ast.Dict, scope: Scope) -> Any:
        pairs = [
            (k and self.start(k, scope), self.start(v, scope)) for k, v in zip(node.keys, node.values, strict=True)
        ]
        made = {}
        for written, (key, value) in zip(node.keys, pairs, strict=True):
            made |= {await self._key(key): value} if written else _mapping(await self.whole(value))
        return collect(self.meter, made)

    async def _key(self, key: Any) -> Any:
        self.meter.read(key := await self.whole(key))
        return key

    async def _comprehension(
        self, node: ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp, scope: Scope
    ) -> Any:
        if isinstance(node, ast.DictComp):
            pairs = await self._loop(
                node.generators, scope, lambda s: (self.start(node.key, s), self.start(node.value, s))
            )
            return collect(self.meter, {await self._key(key): value for key, value in pairs})
        items = await self._loop(node.generators, scope, lambda inner: self.start(node.elt, inner))
        return await self._set(items) if isinstance(node, ast.SetComp) else collect(self.meter, items)

    async def _loop(self, loops: list[ast.comprehension], scope: Scope, make: Callable[[Scope], Any]) -> list[Any]:
        branches = []
        for position, item in enumerate(elements(await self.evaluate(loops[0].iter, scope), self.meter)):
            self.meter.spend(2)
            branches.append(self.strands.spawn(self._branch(loops, item, scope.item(position), make)))
        return [made for branch in branches for made in (await branch if type(branch) is Promise else branch)]

    async def _branch(self, loops: list[ast.comprehension], item: Any, scope: Scope, make: Any) -> list[Any]:
        if not await self.admits(loops[0], item, scope):
            return []
        return await self._loop(loops[1:], scope, make) if len(loops) > 1 else [make(scope)]

    async def admits(self, loop: ast.comprehension, item: Any, scope: Scope) -> bool:
        """Bind a loop's variables in `scope`, and test its conditions."""
        await self.bind(loop.target, item, scope.names)
        for test in loop.ifs:
            if not await self.holds(test, scope):
                return False
        return True

    async def _conditional(self, node: ast.IfExp, scope: Scope) -> Any:
        return await self.evaluate(node.body if await self.holds(node.test, scope) else node.orelse, scope)

    async def _boolean(self, node: ast.BoolOp, scope: Scope) -> Any:
        for operand in node.values[:-1]:
            value = await self.value(operand, scope)
            if bool(as_data(value)) is isinstance(node.op, ast.Or):
                return value
        return await self.evaluate(node.values[-1], scope)

    async def _binary(self, node: ast.BinOp, scope: Scope) -> Any:
        return operators.binary(self.meter, type(node.op), *await self.values([node.left, node.right], scope))

    async def _unary(self, node: ast.UnaryOp, scope: Scope) -> Any:
        return operators.UNARY[type(node.op)](await self.value(node.operand, scope))

    async def _compare(self, node: ast.Compare, scope: Scope) -> bool:
        left, right = await self.values([node.left, node.comparators[0]], scope)
        for position, op in enumerate(node.ops):
            if position:
                left, right = right, await self.value(node.comparators[position], scope)
            if not operators.compare(self.meter, type(op), left, right):
                return False
        return True

    async def _subscript(self, node: ast.Subscript, scope: Scope) -> Any:
        owner, key = self.start(node.value, scope), await self._key(self.start(node.slice, scope))
        owner = await outer(owner)
        found = operators.index(owner.items if type(owner) is Arriving else owner, key)
        if isinstance(key, slice):
            return self.meter.admit(found) if isinstance(found, str) else collect(self.meter, found)
        return await outer(found)

    async def _slice(self, node: ast.Slice, scope: Scope) -> slice:
        return slice(*await self.values([p or ast.Constant(None) for p in (node.lower, node.upper, node.step)], scope))

    async def _attribute(self, node: ast.Attribute, scope: Scope) -> Any:
        return operators.field(await self.value(node.value, scope), node.attr)

    async def _text(self, node: ast.JoinedStr, scope: Scope) -> str:
        parts = await self.values(node.values, scope)
        self.meter.reserve(sum(map(len, parts)))
        return self.meter.admit("".join(parts))

    async def _formatted(self, node: ast.FormattedValue, scope: Scope) -> str:
        value, spec = await self.values([node.value, node.format_spec or ast.Constant("")], scope)
        return operators.format_value(self.meter, value, chr(node.conversion) if node.conversion > 0 else None, spec)

    async def _call(self, node: ast.Call, scope: Scope) -> Any:
        if site := self.step.sites.get(node):
            return await self._call_tool(site, scope.path, self._tool_arguments(site, scope))
        self.meter.spend(2)
        if isinstance(node.func, ast.Name):
            if form := FORMS.get(node.func.id):
                return await form(self, node, scope)
            return call_function(self.meter, node.func.id, *await self.arguments(node, scope))
        assert isinstance(node.func, ast.Attribute)
        owner, method = self.start(node.func.value, scope), node.func.attr
        args, named = await self.arguments(node, scope)
        owner = await outer(owner)
        if type(owner) is Arriving and isinstance(owner.items, dict) and method in ("items", "values") and not args:
            self.meter.spend(len(owner.items))
            pairs = [collect(self.meter, pair) for pair in owner.items.items()]
            return collect(self.meter, pairs if method == "items" else list(owner.items.values()))
        return call_method(self.meter, await self.whole(owner), method, args, named)

    async def _tool_arguments(self, site: Site, scope: Scope) -> dict[str, Any]:
        arguments: dict[str, Any] = {}
        values = await self.values([node for _, node in site.arguments], scope)
        for (name, node), value in zip(site.arguments, values, strict=True):
            if name and getattr(node, "quoted", False):
                value = as_parameter(site.tool, name, value)
            given = (
                {name: value} if name else {parameter_name(site.tool, str(k)): v for k, v in _mapping(value).items()}
            )
            if twice := given.keys() & arguments.keys():
                raise PlanError(f"{site.tool.plan_name}() is given '{min(twice)}' twice.")
            arguments |= given
        return arguments


def _mapping(value: Any) -> dict[Any, Any]:
    if not isinstance(data := as_data(value), dict):
        raise PlanError(f"`**` needs a dict, not a value shaped {shape(value)}.")
    return data


_HANDLERS: dict[type, Callable[[Evaluator, Any, Scope], Awaitable[Any]]] = {
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), Evaluator._sequence),
    **dict.fromkeys((ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp), Evaluator._comprehension),
    ast.Dict: Evaluator._dict,
    ast.IfExp: Evaluator._conditional,
    ast.BoolOp: Evaluator._boolean,
    ast.BinOp: Evaluator._binary,
    ast.UnaryOp: Evaluator._unary,
    ast.Compare: Evaluator._compare,
    ast.Subscript: Evaluator._subscript,
    ast.Slice: Evaluator._slice,
    ast.Attribute: Evaluator._attribute,
    ast.JoinedStr: Evaluator._text,
    ast.FormattedValue: Evaluator._formatted,
    ast.Call: Evaluator._call,
}
