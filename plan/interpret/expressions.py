"""Evaluates expressions by walking their trees. Nothing is compiled, and no Python object is exposed."""

import ast
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import PlanError, RefusedError, clip
from ..provenance.labels import Label
from ..syntax import Quoted
from ..values import UNKNOWN, NotYet, Opaque, data_of, known, shape
from . import operators
from .builtins import BUILTINS, Builtin, quote
from .iteration import Iteration
from .limits import viewed
from .methods import field, has_method
from .scopes import MISSING, Closure, Frame, Generator, Partial, Stream, undefined

_IN = Builtin("in")


class Expressions(Iteration):
    def evaluate(self, node: ast.expr, frame: Frame) -> Any:
        if type(node) is ast.Constant:
            return node.value
        look = self.look
        flow = self.flow
        if done := frame.done.get(node):
            value = done[0]
            flow.read |= done[1]
        else:
            self.meter.spend()
            outer = flow.read
            control = flow.control
            flow.read = 0
            try:
                value = _HANDLERS[type(node)](self, node, frame)
            except NotYet:
                value = UNKNOWN
            finally:
                label = flow.read
                flow.read = label | outer
                flow.control = control
            if not look.is_ahead:
                frame.done[node] = value, label
        if flow.changed:
            flow.note(viewed(value))
        if value is UNKNOWN or (look.maybe_changed and id(viewed(value)) in look.maybe_changed):
            return look.miss()
        return value

    def assign(self, target: ast.expr, value: Any, frame: Frame) -> None:
        if isinstance(target, ast.Name):
            scope = frame.scope.holder(target.id)
            label = self.flow.read | self.flow.control
            self.look.touch(scope.names)[target.id] = value
            if label != scope.labels.get(target.id, 0):
                self.look.touch(scope.labels)[target.id] = label
            return
        try:
            if isinstance(target, ast.Subscript):
                owner, key = self.owner_and_key(target, frame)
                given = self.items(value, frame, target) if isinstance(key, slice) else value
                self.look.change(owner)[key] = given
            else:
                self._unpack(target, value, frame)
        except NotYet:
            self.look.forget(frame.scope, target)

    def owner_and_key(self, target: ast.Subscript, frame: Frame) -> tuple[Any, Any]:
        """Of an item that is about to change."""
        owner = self.evaluate(target.value, frame)
        key = self.evaluate(target.slice, frame)
        self.meter.read(key)
        if not hasattr(owner := data_of(owner), "__setitem__"):
            raise TypeError(f"The items of a value shaped {shape(owner)} cannot change.")
        return owner, key

    def closure(self, node: ast.FunctionDef | ast.Lambda, frame: Frame) -> Closure:
        given = node.args
        pairs = [*zip(reversed([*given.posonlyargs, *given.args]), reversed(given.defaults), strict=False)][::-1]
        pairs += [(name, value) for name, value in zip(given.kwonlyargs, given.kw_defaults, strict=True) if value]
        defaults = {name.arg: self.evaluate(value, frame) for name, value in pairs}
        return Closure(node, frame.scope, defaults, getattr(node, "name", "lambda"))

    def spread(self, nodes: list[ast.expr], frame: Frame, labels: list[Label] | None = None) -> list[Any]:
        """The items of a list or an argument list, with each `*items` opened. `labels` gets one for each."""
        items = []
        is_whole = True
        for node in nodes:
            outer = self.flow.begin()
            try:
                if isinstance(node, ast.Starred):
                    items += self.items(self.evaluate(node.value, frame), frame, node)
                else:
                    items.append(self.evaluate(node, frame))
            except NotYet:
                is_whole = False  # The rest is still evaluated, for its calls.
            finally:
                label = self.flow.end(outer)
            if labels is not None:
                labels += [label] * (len(items) - len(labels))
        return items if is_whole else UNKNOWN

    def _unpack(self, target: ast.expr, value: Any, frame: Frame) -> None:
        assert isinstance(target, ast.Tuple | ast.List)
        items = list(self.items(value, frame, target))
        parts = list(target.elts)
        for position, part in enumerate(parts):
            if isinstance(part, ast.Starred) and len(items) >= len(parts) - 1:
                end = position + len(items) - len(parts) + 1
                items[position:end] = [items[position:end]]
                parts[position] = part.value
        if len(items) != len(parts) or any(isinstance(part, ast.Starred) for part in parts):
            raise PlanError(f"Cannot unpack {len(items)} values into `{clip(ast.unparse(target), 60)}`.")
        for part, item in zip(parts, items, strict=True):
            self.assign(part, item, frame)

    def _name(self, node: ast.Name, frame: Frame) -> Any:
        if node in self.sites:
            return self.sites[node]
        scope = frame.scope.holder(node.id)
        value = scope.names.get(node.id, MISSING)
        if value is MISSING and (value := BUILTINS.get(node.id, MISSING)) is MISSING:
            raise undefined(node.id)
        self.flow.read |= scope.labels.get(node.id, 0)
        return value

    def _named(self, node: ast.NamedExpr, frame: Frame) -> Any:
        self.assign(node.target, value := self.evaluate(node.value, frame), frame)
        return value

    def _sequence(self, node: ast.List | ast.Tuple | ast.Set, frame: Frame) -> Any:
        items = known(self.spread(node.elts, frame))
        return tuple(items) if isinstance(node, ast.Tuple) else self._set(items) if isinstance(node, ast.Set) else items

    def _set(self, items: list[Any]) -> Any:
        self.meter.read(items)
        return self.meter.admit(set(items))

    def _dict(self, node: ast.Dict, frame: Frame) -> Any:
        written = zip(node.keys, node.values, strict=True)
        pairs = [(self.evaluate(k, frame) if k else MISSING, self.evaluate(value, frame)) for k, value in written]
        made = {}
        for key, value in pairs:
            self.meter.read(key)
            made.update(mapping(value) if key is MISSING else [(key, value)])
        return self.meter.admit(made)

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, frame: Frame) -> Any:
        try:
            generator = self.generator(node, frame)
        except NotYet:
            return self.look.skip(frame.scope, node)
        if isinstance(node, ast.GeneratorExp):
            return generator
        items = self.items(generator, frame, node)
        if isinstance(node, ast.DictComp):
            self.meter.read([key for key, _ in items])
            return dict(items)
        return self._set(items) if isinstance(node, ast.SetComp) else items

    def _conditional(self, node: ast.IfExp, frame: Frame) -> Any:
        if (holds := self.holds(node.test, frame)) is UNKNOWN:
            return self.look.skip(frame.scope, node.body, node.orelse)
        return self.evaluate(node.body if holds else node.orelse, frame)

    def _boolean(self, node: ast.BoolOp, frame: Frame) -> Any:
        for position, operand in enumerate(node.values[:-1], 1):
            if (value := self.evaluate(operand, frame)) is UNKNOWN:
                return self.look.skip(frame.scope, *node.values[position:])
            if self.holds(operand, frame) is isinstance(node.op, ast.Or):
                return value
        return self.evaluate(node.values[-1], frame)

    def _binary(self, node: ast.BinOp, frame: Frame) -> Any:
        left = self.evaluate(node.left, frame)
        right = self.evaluate(node.right, frame)
        if isinstance(left, Opaque) or isinstance(right, Opaque):
            if isinstance(node.op, ast.BitOr):  # As in isinstance(x, int | float).
                return left, right
            left = self.settled(left, frame, node.left)
            right = self.settled(right, frame, node.right)
        return operators.binary(self.meter, type(node.op), left, right)

    def _unary(self, node: ast.UnaryOp, frame: Frame) -> Any:
        return operators.UNARY[type(node.op)](known(self.evaluate(node.operand, frame)))

    def _compare(self, node: ast.Compare, frame: Frame) -> Any:
        left = self.evaluate(node.left, frame)
        for position, (op, operand) in enumerate(zip(node.ops, node.comparators, strict=True), 1):
            right = self.evaluate(operand, frame)
            try:
                if not self.look.once(frame, (node, position), partial(self._is_so, op, left, right, frame, operand)):
                    return False
            except NotYet:
                return self.look.skip(frame.scope, *node.comparators[position:])
            left = right
            self.flow.decide(self.flow.read)
        return True

    def _is_so(self, op: ast.cmpop, left: Any, right: Any, frame: Frame, node: ast.expr) -> bool:
        if not (isinstance(op, ast.In | ast.NotIn) and isinstance(right, Stream | Generator)):
            return operators.compare(self.meter, type(op), left, right)
        try:
            return self.call(_IN, [left, right], {}, self.inner(node, frame)) is isinstance(op, ast.In)
        except NotYet:
            self.look.miss()
            self.look.skip_uses([right])
            raise

    def _subscript(self, node: ast.Subscript, frame: Frame) -> Any:
        owner = self.evaluate(node.value, frame)
        key = self.evaluate(node.slice, frame)
        self.meter.read(key)
        if isinstance(owner, defaultdict) and key not in owner and owner.default_factory:
            factory = owner.default_factory  # It is Python's own class if the dict comes from an earlier plan.
            factory = BUILTINS[factory.__name__] if isinstance(factory, type) else factory
            made = self.call(factory, [], {}, self.inner(node, frame))
            self.look.change(owner)[key] = made
        elif isinstance(owner, Stream | Generator):
            owner = self.peek(owner, frame, node)
        found = operators.index(owner, key)
        return self.meter.admit(found) if isinstance(key, slice) else found

    def _slice(self, node: ast.Slice, frame: Frame) -> slice:
        return slice(*map(known, [part and self.evaluate(part, frame) for part in (node.lower, node.upper, node.step)]))

    def _attribute(self, node: ast.Attribute, frame: Frame) -> Any:
        owner = self.evaluate(node.value, frame)
        name = node.attr
        data = data_of(owner)
        if isinstance(owner, Builtin):
            return member(owner, name)
        if not (isinstance(data, dict) and name in data) and (has_method(owner, name) or has_method(data, name)):
            return Partial(method(name), [owner], name=name)
        return field(owner, name)

    def _text(self, node: ast.JoinedStr, frame: Frame) -> str:
        parts = [self.evaluate(part, frame) for part in node.values]
        self.meter.reserve(sum(map(len, parts)))
        return self.meter.admit("".join(parts))

    def _formatted(self, node: ast.FormattedValue, frame: Frame) -> str:
        value = self.evaluate(node.value, frame)
        spec = self.evaluate(node.format_spec, frame) if node.format_spec else ""
        value = self.settled(value, frame, node)
        return operators.format_value(self.meter, value, chr(node.conversion) if node.conversion > 0 else None, spec)

    def _quoted(self, node: Quoted, frame: Frame) -> Any:
        value = self.settled(self.evaluate(node.value, frame), frame, node)
        self.meter.read(value)
        is_data = self.flow.is_data(self.flow.read) and not isinstance(value, int | float)
        return self.meter.admit(quote(value)) if is_data else value


def method(name: str) -> Builtin:
    """Takes its owner first."""
    return Builtin(f".{name}")


def member(owner: Builtin, name: str) -> Any:
    if name in owner.members:
        return owner.members[name]
    if name == "__name__":
        return owner.name
    if owner.kind and hasattr(owner.kind, name) and not name.startswith("_"):  # As in key=str.lower.
        return method(name)
    raise RefusedError(f"A plan cannot use {owner.name}.{clip(name, 60)}.")


def mapping(value: Any) -> dict[Any, Any]:
    if not isinstance(data := data_of(value), dict):
        raise TypeError(f"`**` needs a dict, not a value shaped {shape(value)}.")
    return data


_HANDLERS: dict[type, Callable[[Expressions, Any, Frame], Any]] = {
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), Expressions._sequence),
    **dict.fromkeys((ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp), Expressions._comprehension),
    ast.Name: Expressions._name,
    ast.NamedExpr: Expressions._named,
    ast.Lambda: Expressions.closure,
    ast.Dict: Expressions._dict,
    ast.IfExp: Expressions._conditional,
    ast.BoolOp: Expressions._boolean,
    ast.BinOp: Expressions._binary,
    ast.UnaryOp: Expressions._unary,
    ast.Compare: Expressions._compare,
    ast.Subscript: Expressions._subscript,
    ast.Slice: Expressions._slice,
    ast.Attribute: Expressions._attribute,
    ast.JoinedStr: Expressions._text,
    ast.FormattedValue: Expressions._formatted,
    Quoted: Expressions._quoted,
    ast.Call: lambda self, node, frame: self.call_node(node, frame),
}
EXPRESSIONS = {*_HANDLERS, ast.Constant, ast.Starred}
