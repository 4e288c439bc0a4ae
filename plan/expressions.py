"""Checks one expression: only allowed syntax, known names, and calls that fit their schemas."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ..configs.errors import did_you_mean
from .calls import CallResolver, bind_arguments, check_literals
from .errors import PlanError, clip
from .functions import FUNCTIONS, QUOTE
from .operators import BINARY, UNARY
from .schema import UNKNOWN, Shape
from .syntax import LLM, Site, Tool

JSON_CONSTANTS = {"true": True, "false": False, "null": None}
_PLAIN = (ast.BoolOp, ast.Compare, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.Slice, ast.JoinedStr, ast.FormattedValue)
_LAMBDA_FIRST = {"map", "filter", "paginate"}


@dataclass(frozen=True)
class Facts:
    """What is known about a value before it exists."""

    shape: Shape = UNKNOWN
    needs: frozenset[str] = frozenset()  # The steps whose calls it comes from.


Scope = Mapping[str, Facts]


@dataclass
class SiteCounter:
    sites: int = 0
    changes: int = 0


class ExpressionChecker:
    """Collects the call sites and the names read in one step."""

    def __init__(self, step: str, names: Scope, resolver: CallResolver, counter: SiteCounter) -> None:
        self.sites: dict[ast.Call, Site] = {}
        self.reads: set[str] = set()
        self._step = step
        self._names = names
        self._resolver = resolver
        self._counter = counter
        self._conditions: frozenset[str] = frozenset()  # What decides whether, or how often, this part runs.

    def check(self, node: ast.expr, local: Scope) -> Facts:
        match node:
            case ast.Constant(value=str() | int() | float() | None):
                return Facts()
            case ast.Name():
                return self._name(node.id, local)
            case ast.Call():
                return self._call(node, local)
            case ast.Subscript(slice=ast.Constant(value=str(name))) | ast.Attribute(attr=name):
                if name.startswith("_") and isinstance(node, ast.Attribute):
                    raise PlanError(f"A plan cannot use the attribute '{name}'. To read a field, write [\"{name}\"].")
                owner = self.check(node.value, local)
                return replace(owner, shape=owner.shape.checked_member(name, clip(ast.unparse(node.value), 60)))
            case ast.Subscript():
                owner, key = self.check(node.value, local), self.check(node.slice, local)
                shape = owner.shape if isinstance(node.slice, ast.Slice) else owner.shape.item()
                return Facts(shape, owner.needs | key.needs)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, local)
            case ast.IfExp(test=first) | ast.BoolOp(values=[first, *_]):
                outer, test = self._conditions, self.check(first, local)
                self._conditions |= test.needs
                rest = self._all((child for child in _children(node) if child is not first), local)
                self._conditions = outer
                return Facts(needs=test.needs | rest.needs)
            case ast.BinOp() | ast.UnaryOp() if type(node.op) in BINARY | UNARY:
                return self._all(_children(node), local)
            case ast.Lambda():
                raise PlanError("A lambda can only be the key= of a sort, or go to map, filter, group_by or paginate.")
        if isinstance(node, _PLAIN):
            return self._all(_children(node), local, spread=isinstance(node, ast.List | ast.Tuple | ast.Set))
        raise PlanError(f"`{clip(ast.unparse(node), 80)}` is not part of the plan language. Use plain expressions.")

    def _all(self, nodes: Iterable[ast.expr], local: Scope, *, spread: bool = False) -> Facts:
        nodes = [node.value if spread and isinstance(node, ast.Starred) else node for node in nodes]
        return Facts(needs=frozenset().union(*(self.check(node, local).needs for node in nodes)))

    def _name(self, name: str, local: Scope) -> Facts:
        if name in local:
            return local[name]
        if name in self._names:
            self.reads.add(name)
            return self._names[name]
        if name in JSON_CONSTANTS:
            return Facts()
        if name in self._resolver.tools or name in FUNCTIONS:
            raise PlanError(f"'{name}' is a function, not a value. Call it, as in {name}(...).")
        hint = did_you_mean(name, [*local, *list(self._names)[-200:]], cutoff=0.6)
        raise PlanError(f"'{clip(name, 60)}' is not defined by an earlier step.{hint} Text needs quotes.")

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp, local: Scope) -> Facts:
        outer, needs = self._conditions, frozenset[str]()
        for loop in node.generators:
            if loop.is_async:
                raise PlanError("Leave out `async`: the calls of a comprehension already run in parallel.")
            items = self.check(loop.iter, local)
            local = {**local, **bound_names(loop.target, replace(items, shape=items.shape.item()))}
            self._conditions |= items.needs
            needs |= items.needs | self._all(loop.ifs, local).needs
            self._conditions |= needs
        made = (
            self._all([node.key, node.value], local) if isinstance(node, ast.DictComp) else self.check(node.elt, local)
        )
        self._conditions = outer
        shape = UNKNOWN if made.shape.schema is None else made.shape.within({"items": made.shape.schema})
        return Facts(shape, needs | made.needs)

    def _call(self, node: ast.Call, local: Scope) -> Facts:
        target = self._resolver.resolve(node, lambda name: name in local or name in self._names)
        if target is None and isinstance(node.func, ast.Attribute):
            return self._all([node.func.value, *node.args, *(k.value for k in node.keywords)], local, spread=True)
        if isinstance(target, str):
            return self._function(target, node, local)
        assert target is not None
        return self._tool(target, node, local)

    def _function(self, name: str, node: ast.Call, local: Scope) -> Facts:
        values = [*node.args[: 1 if name == "isinstance" else None], *(keyword.value for keyword in node.keywords)]
        takes_lambda = name in _LAMBDA_FIRST or name in ("sorted", "min", "max", "group_by")
        lambdas = [value for value in values if takes_lambda and isinstance(value, ast.Lambda)]
        facts = [self.check(v.value if isinstance(v, ast.Starred) else v, local) for v in values if v not in lambdas]
        items = facts[0].shape if facts and len(node.args) == 1 + (name in _LAMBDA_FIRST) else UNKNOWN
        needs = frozenset().union(*(fact.needs for fact in facts))
        for function in lambdas:
            # A page's cursor comes from the call in the same step.
            item = Facts(items.item(), needs | ({self._step} if name == "paginate" else set()))
            needs |= self.check(function.body, {**local, **{arg.arg: item for arg in function.args.args}}).needs
        if name in ("sorted", "reversed", "list", "filter"):
            return Facts(items, needs)
        return Facts(items.item() if name in ("min", "max", "next") else UNKNOWN, needs)

    def _tool(self, tool: Tool, node: ast.Call, local: Scope) -> Facts:
        arguments = bind_arguments(tool, node)
        if tool is LLM:
            arguments = [(name, self._quoted(v, local) if name == "prompt" else v) for name, v in arguments]
        facts = [(name, self.check(value, local)) for name, value in arguments]
        check_literals(tool, arguments)
        needs = self._conditions.union(*(fact.needs for _, fact in facts))
        derived = frozenset(name for name, fact in facts if fact.needs)
        self.sites[node] = Site(self._counter.sites, tool, arguments, derived, needs, self._counter.changes)
        self._counter.sites += 1
        self._counter.changes += tool.effect != "read"
        return Facts(Shape(tool.returns, tool.returns), frozenset([self._step]))

    def _quoted(self, prompt: ast.expr, local: Scope) -> ast.expr:
        """Mark the parts of an `llm()` prompt that come from tools."""
        match prompt:
            case ast.JoinedStr():
                return ast.JoinedStr([self._quoted(part, local) for part in prompt.values])
            case ast.FormattedValue(format_spec=None):
                return ast.FormattedValue(self._quoted(prompt.value, local), -1, None)
            case ast.BinOp(op=ast.Add()):
                return ast.BinOp(self._quoted(prompt.left, local), prompt.op, self._quoted(prompt.right, local))
            case ast.Constant() | ast.FormattedValue():
                return prompt
        names = [node.id for node in ast.walk(prompt) if isinstance(node, ast.Name)]
        known = [local.get(name) or self._names.get(name) for name in names]
        from_tools = any(fact.needs for fact in known if fact) or any(n in self._resolver.tools for n in names)
        return ast.Call(ast.Name(QUOTE), [prompt], []) if from_tools else prompt


def bound_names(target: ast.expr, facts: Facts) -> dict[str, Facts]:
    match target:
        case ast.Name():
            return {target.id: facts}
        case ast.Tuple() | ast.List() if sum(isinstance(part, ast.Starred) for part in target.elts) <= 1:
            parts = [part.value if isinstance(part, ast.Starred) else part for part in target.elts]
            return {name: Facts(needs=facts.needs) for part in parts for name in bound_names(part, facts)}
    written = clip(ast.unparse(target), 60)
    raise PlanError(f"Cannot assign to `{written}`: values never change. Build a new one, as in {{**old, 'key': 1}}.")


def _children(node: ast.expr) -> list[ast.expr]:
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
