"""Calls: of tools, of the plan's own functions, of built-ins and of methods."""

import ast
import time
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from ..errors import LimitError, RefusedError, as_plan_error, clip
from ..schema import bind_arguments
from ..syntax import Site
from ..values import UNKNOWN, NotYet, Opaque, known, shape
from .builtins import BUILTINS, MODULES, Builtin
from .expressions import Expressions, mapping, member, method
from .footprint import declared
from .forms import FORMS, Call, sort
from .iteration import END
from .limits import STEPS_PER_SECOND, viewed
from .methods import MUTATORS, call_method, method_owner, takes_items
from .parts import parallel
from .scopes import Closure, Frame, Generator, Partial, Scope, Stream

_FUNCTIONS = (Site, Closure, Partial, Builtin)
_LAZY = {*MODULES["itertools"].members}
_CALL_BACK = {*_LAZY, "reduce", "loads", "dumps", "sub", "subn"}
_SLOW = {name for module in ("re", "statistics", "textwrap", "math") for name in MODULES[module].members}


class Functions(Expressions):
    max_depth: int
    insists = False  # Inside `again(...)`.

    @abstractmethod
    def run_body(self, function: ast.FunctionDef, frame: Frame) -> Any: ...
    @abstractmethod
    def call_tool(self, site: Site, arguments: Any, frame: Frame) -> Any: ...

    def call_node(self, node: ast.Call, frame: Frame) -> Any:
        function, first = self._callee(node.func, frame)
        if function is BUILTINS["attempt"]:
            return self._attempt(node, frame)
        if function is BUILTINS["parallel"]:
            return self._parallel(node, frame)
        insisted = self.insists
        self.insists = self.insists or function is BUILTINS["again"]
        try:
            args = self.spread(node.args, frame)
            keywords = [(keyword.arg, self.evaluate(keyword.value, frame)) for keyword in node.keywords]
        finally:
            self.insists = insisted
        if function is UNKNOWN:
            self.look.skip_uses([*self.sites.values()])
        if function is UNKNOWN or args is UNKNOWN or any(not name and value is UNKNOWN for name, value in keywords):
            return self.look.skip(frame.scope, node)
        args = [*first, *args]
        named = {}
        for name, value in keywords:
            if twice := (given := {name: value} if name else mapping(value)).keys() & named.keys():
                raise TypeError(f"'{min(twice)}' is given twice.")
            named |= given
        try:
            return self.call(function, args, named, self.inner(node, frame))
        except NotYet:
            self.look.miss()
            self.look.skip_uses([function, *args, *named.values()])
            if first and function.name[1:] in MUTATORS:
                self.look.forget(frame.scope, node.func) if first[0] is UNKNOWN else self.look.mark_maybe_changed(
                    first[0]
                )
            raise

    def call(self, function: Any, args: list[Any], named: dict[str, Any], frame: Frame) -> Any:
        match known(function):
            case Site():
                return self._tool(function, args, named, frame)
            case Closure():
                return self._closure(function, args, named, frame)
            case Partial():
                return self.call(function.function, [*function.args, *args], function.named | named, frame)
            case Builtin(name=name) if name.startswith("."):
                return self._method(name[1:], args, named, frame)
            case Builtin(run=None, name=name) if name in FORMS:
                return FORMS[name](Call(self, frame), *args, **named)
            case Builtin(run=run) if run:
                return self._builtin(function, args, named, frame)
        raise TypeError(f"A value shaped {shape(function)} cannot be called.")

    def _callee(self, node: ast.expr, frame: Frame) -> tuple[Any, list[Any]]:
        if isinstance(node, ast.Attribute):
            owner = self.evaluate(node.value, frame)
            if isinstance(owner, Builtin):
                return member(owner, node.attr), []
            if owner is not UNKNOWN and not isinstance(owner, Stream | Generator):
                method_owner(owner, node.attr)  # A missing method fails before any argument is evaluated.
            return method(node.attr), [owner]
        if isinstance(node, ast.Name) and node.id in BUILTINS and node not in self.sites:
            own = frame.scope.find(node.id)  # After `sum = sum(a)`, the function can still be called.
            if own is UNKNOWN and node.id in self.defined:
                return self.look.miss(), []
            return own if isinstance(own, _FUNCTIONS) else BUILTINS[node.id], []
        return self.evaluate(node, frame), []

    def _attempt(self, node: ast.Call, frame: Frame) -> Any:
        default = [*node.args[1:], *(keyword.value for keyword in node.keywords), ast.Constant(None)][0]
        with self.look.trying() as has_missed:
            try:
                value = self.look.failing_once(frame, node, lambda: self.evaluate(node.args[0], frame.guarded()))
                return self.look.skip(frame.scope, default) if has_missed() else value
            except Exception as error:
                if not as_plan_error(error).catchable:
                    raise
        return self.evaluate(default, frame)

    def _parallel(self, node: ast.Call, frame: Frame) -> Any:
        try:
            return parallel(self, node, frame)
        except NotYet:
            return self.look.skip(frame.scope, node)

    def _tool(self, site: Site, args: list[Any], named: dict[str, Any], frame: Frame) -> Any:
        if self.eager_in and site.is_write:
            raise RefusedError(f"{self.eager_in} cannot make writes as it goes. Make them in a `for` loop.")
        arguments = dict(bind_arguments(site.tool, args, named.items()))
        try:
            arguments = {name: self.settled(value, frame, name) for name, value in arguments.items()}
            self.meter.read(arguments)
        except NotYet:
            arguments = UNKNOWN
        return self.call_tool(site, arguments, frame)

    def _closure(self, function: Closure, args: list[Any], named: dict[str, Any], frame: Frame) -> Any:
        if frame.depth >= self.max_depth:
            raise LimitError(f"Calls nest deeper than {self.max_depth} levels (max_nesting). Use a loop.")
        self.meter.spend(3)
        node = function.node
        scope = self.look.once(frame, "scope", lambda: self._scope(function, args, named))
        frame = frame.within(scope, frame.done, frame.path)
        frame.depth += 1
        if isinstance(node, ast.Lambda):
            return self.evaluate(node.body, frame)
        return self.run_body(node, frame)

    def _scope(self, function: Closure, args: list[Any], named: dict[str, Any]) -> Scope:
        node = function.node
        given = function.node.args
        positional = [part.arg for part in (*given.posonlyargs, *given.args)]
        names = [*positional, *(part.arg for part in given.kwonlyargs)]
        values = dict(zip(positional, args, strict=False))
        extra = {name: value for name, value in named.items() if name not in names}
        is_wrong = values.keys() & named.keys() or (extra and not given.kwarg)
        values = function.defaults | values | {name: named[name] for name in named.keys() - extra.keys()}
        if is_wrong or len(values) < len(names) or (len(args) > len(positional) and not given.vararg):
            raise TypeError(f"{function.name}() takes ({clip(ast.unparse(given), 80)}).")
        values |= {given.vararg.arg: tuple(args[len(positional) :])} if given.vararg else {}
        values |= {given.kwarg.arg: extra} if given.kwarg else {}
        return Scope(function.scope, self.locals_of(node), values, self._globals_of(node))

    def _globals_of(self, node: ast.AST) -> frozenset[str]:
        if node not in self._globals:
            self._globals[node] = frozenset(declared(node, ast.Global))
        return self._globals[node]

    def _method(self, name: str, args: list[Any], named: dict[str, Any], frame: Frame) -> Any:
        owner, *args = args
        owner = method_owner(self.peek(owner, frame, "owner") if isinstance(owner, Stream | Generator) else owner, name)
        if id(viewed(owner)) in self.look.maybe_changed:
            raise NotYet
        if name == "sort":
            self.look.touch(owner)[:] = sort(Call(self, frame), owner, **named)
            return None
        if name == "extend" and len(args) == 1 and not named:
            return self.extend(owner, args[0], frame)
        if takes_items(name):
            args = [self._prepared(name, value, frame, str(position)) for position, value in enumerate(args)]
        started = time.thread_time() if name in _SLOW else 0
        if name in MUTATORS:
            self.look.touch(viewed(owner))
        result = call_method(self.meter, owner, name, args, named)
        return self._finished(result, started)

    def _builtin(self, function: Builtin, args: list[Any], named: dict[str, Any], frame: Frame) -> Any:
        assert function.run
        name = function.name
        takes = function.takes
        if name == "len" and args and isinstance(args[0], Stream | Generator):
            args = [self.peek(args[0], frame, "len"), *args[1:]]
        with self.eagerly(f"{name}()" if name in _LAZY else self.eager_in):
            args = [self._prepared(name, value, frame, str(place), takes) for place, value in enumerate(args)]
            named = {key: self._prepared(name, value, frame, key, takes) for key, value in named.items()}
            if takes != "text":
                args = [known(value) for value in args]
            if takes != "items":
                self.meter.read(*args, *named.values())
            if takes != "text" and name not in ("len", "bool") and args and isinstance(args[0], str | bytes | range):
                self.meter.reserve_items(len(args[0][: 10**15]))  # Most would go through it an item at a time.
            started = time.thread_time() if name in _SLOW else 0
            return self._finished(function.run(*[self.meter] * function.is_metered, *args, **named), started)

    def _prepared(self, name: str, value: Any, frame: Frame, key: str, takes: str = "data") -> Any:
        """An argument as a native function can take it."""
        if not isinstance(value, Opaque):
            return value
        if isinstance(value, Stream | Generator):
            if takes != "iterators":
                return self.items(value, frame, key)
            pull = self.replayed(frame, key, lambda turn, _: self.pull(value, turn))
            return iter(pull, END)
        if name in _CALL_BACK:
            return self.replayed(frame, key, lambda turn, args: self.call(value, args, {}, turn))
        return value

    def _finished(self, result: Any, started: float) -> Any:
        if started:  # These take a time that their arguments' size does not tell.
            self.meter.spend(max(0, time.thread_time() - started - 0.001) * STEPS_PER_SECOND / 2)
        if isinstance(result, Iterator):
            return Stream(self.meter.collect(result).__getitem__)
        return self.meter.admit(result)
