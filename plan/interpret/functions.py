"""Calls: of tools, of the plan's own functions, of built-ins and of methods."""

import ast
import time
from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..errors import LimitError, RefusedError, as_plan_error, clip
from ..gaps import Unfinished
from ..provenance.labels import OUTSIDE, STEERED, ArgumentLabels, Label
from ..schema import bind_arguments
from ..syntax import LLM, Site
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
    def call_tool(self, site: Site, arguments: Any, labels: dict[str, Label], frame: Frame) -> Any: ...

    def call_node(self, node: ast.Call, frame: Frame) -> Any:
        function, first = self._callee(node.func, frame)
        if function is BUILTINS["attempt"]:
            return self._attempt(node, frame)
        if function is BUILTINS["parallel"]:
            return self._parallel(node, frame)
        flow = self.flow
        callee = 0 if first else flow.read
        labels = ArgumentLabels()
        keywords = []
        insisted = self.insists
        self.insists = self.insists or function is BUILTINS["again"]
        try:
            args = self.spread(node.args, frame, labels.positional)
            for keyword in node.keywords:
                keywords.append((keyword.arg, *flow.labelled(partial(self.evaluate, keyword.value, frame))))
        finally:
            self.insists = insisted
        if function is UNKNOWN:
            self.look.skip_uses([*self.sites.values()])
        if function is UNKNOWN or args is UNKNOWN or any(not name and value is UNKNOWN for name, value, _ in keywords):
            return self.look.skip(frame.scope, node)
        flow.decide(callee)  # As in `handlers[kind](item)`.
        args = [*first, *args]
        named = {}
        for name, value, label in keywords:
            if twice := (given := {name: value} if name else mapping(value)).keys() & named.keys():
                raise TypeError(f"'{min(twice)}' is given twice.")
            named |= given
            labels.named |= dict.fromkeys(given, label)
        try:
            return self.call(function, args, named, self.inner(node, frame), labels)
        except NotYet:
            self.look.miss()
            self.look.skip_uses([function, *args, *named.values()])
            if first and function.name[1:] in MUTATORS:
                self.look.forget(frame.scope, node.func) if first[0] is UNKNOWN else self.look.mark_maybe_changed(
                    first[0]
                )
            raise

    def call(
        self, function: Any, args: list[Any], named: dict[str, Any], frame: Frame, labels: ArgumentLabels | None = None
    ) -> Any:
        for value in (*args, *named.values()) if self.flow.changed else ():
            self.flow.note(viewed(value))
        match known(function):
            case Site():
                return self._tool(function, args, named, frame, labels or self._alike(args, named))
            case Closure():
                return self._closure(function, args, named, frame, labels or self._alike(args, named))
            case Partial():
                return self.call(function.function, [*function.args, *args], function.named | named, frame)
            case Builtin(name=name) if name.startswith("."):
                return self._method(name[1:], args, named, frame)
            case Builtin(run=None, name=name) if name in FORMS:
                return FORMS[name](Call(self, frame), *args, **named)
            case Builtin(run=run) if run:
                return self._builtin(function, args, named, frame)
        raise TypeError(f"A value shaped {shape(function)} cannot be called.")

    def _alike(self, args: list[Any], named: dict[str, Any]) -> ArgumentLabels:
        return ArgumentLabels([self.flow.read] * len(args), dict.fromkeys(named, self.flow.read))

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
            if not isinstance(own, _FUNCTIONS):
                return BUILTINS[node.id], []
        return self.evaluate(node, frame), []

    def _attempt(self, node: ast.Call, frame: Frame) -> Any:
        default = [*node.args[1:], *(keyword.value for keyword in node.keywords), ast.Constant(None)][0]
        with self.look.trying() as has_missed:
            try:
                value = self.look.failing_once(frame, node, lambda: self.evaluate(node.args[0], frame.guarded()))
                self.flow.decide(self.flow.steering(self.flow.read))  # With another value it might have failed.
                return self.look.skip(frame.scope, default) if has_missed() else value
            except Exception as error:
                if not as_plan_error(error).catchable:
                    raise
        self.flow.decide(self.flow.read)
        return self.evaluate(default, frame)

    def _parallel(self, node: ast.Call, frame: Frame) -> Any:
        try:
            return parallel(self, node, frame)
        except NotYet:
            return self.look.skip(frame.scope, node)

    def _tool(self, site: Site, args: list[Any], named: dict[str, Any], frame: Frame, given: ArgumentLabels) -> Any:
        if self.eager_in and site.is_write:
            raise RefusedError(f"{self.eager_in} cannot make writes as it goes. Make them in a `for` loop.")
        arguments: Any = dict(bind_arguments(site.tool, args, named.items()))
        labels = dict(zip(arguments, [*given.positional, *given.named.values()], strict=True))
        try:
            for name, value in arguments.items():
                arguments[name], inside = self.flow.labelled(partial(self._argument, name, value, frame))
                labels[name] |= inside
        except NotYet:
            return self.call_tool(site, Unfinished(arguments), labels, frame)
        if site.tool is LLM:
            return self._llm(site, arguments, labels, frame)
        return self.call_tool(site, arguments, labels, frame)

    def _argument(self, name: str, value: Any, frame: Frame) -> Any:
        value = self.settled(value, frame, name)
        self.meter.read(value)
        return value

    def _llm(self, site: Site, arguments: dict[str, Any], labels: dict[str, Label], frame: Frame) -> Any:
        """Outside text in the prompt can dictate the reply, but cannot add to the plan's own options."""
        flow = self.flow
        options = labels.get("type", 0)
        asked = labels.get("prompt", 0) | options
        before = flow.read
        if flow.has(asked, OUTSIDE) or flow.has(asked, STEERED):
            flow.read |= flow.of(STEERED)
        reply = self.call_tool(site, arguments, labels, frame)
        kind = arguments.get("type", "str")
        if (kind == "bool" or not isinstance(kind, str)) and not flow.is_data(options):
            flow.read = (before & ~asked) | options | flow.deciding(flow.without(flow.read, OUTSIDE, STEERED))
        return reply

    def _closure(
        self, function: Closure, args: list[Any], named: dict[str, Any], frame: Frame, labels: ArgumentLabels
    ) -> Any:
        if frame.depth >= self.max_depth:
            raise LimitError(f"Calls nest deeper than {self.max_depth} levels (max_nesting). Use a loop.")
        self.meter.spend(3)
        node = function.node
        scope = self.look.once(frame, "scope", lambda: self._scope(function, args, named, labels))
        frame = frame.within(scope, frame.done, frame.path)
        frame.depth += 1
        control = self.flow.control
        try:
            if isinstance(node, ast.Lambda):
                return self.evaluate(node.body, frame)
            return self.run_body(node, frame)
        finally:
            self.flow.read |= self.flow.control & ~control  # What decided where it returned.
            self.flow.control = control

    def _scope(self, function: Closure, args: list[Any], named: dict[str, Any], labels: ArgumentLabels) -> Scope:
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
        own = dict(zip(positional, labels.positional, strict=False)) | labels.named
        labelled = {name: own.get(name, self.flow.read) for name in values}
        return Scope(function.scope, self.locals_of(node), values, self._globals_of(node), labelled)

    def _globals_of(self, node: ast.AST) -> frozenset[str]:
        if node not in self._globals:
            self._globals[node] = frozenset(declared(node, ast.Global))
        return self._globals[node]

    def _method(self, name: str, args: list[Any], named: dict[str, Any], frame: Frame) -> Any:
        owner, *args = args
        owner = method_owner(self.peek(owner, frame, "owner") if isinstance(owner, Stream | Generator) else owner, name)
        self.look.require_unchanged(owner)
        self.flow.note(viewed(owner))
        if name == "sort":
            ordered = sort(Call(self, frame), owner, **named)
            self.look.change(owner)[:] = ordered
            return None
        if name == "extend" and len(args) == 1 and not named:
            return self.extend(owner, args[0], frame)
        if takes_items(name):
            args = [self._prepared(name, value, frame, str(position)) for position, value in enumerate(args)]
        started = time.thread_time() if name in _SLOW else 0
        if name in MUTATORS:
            self.look.touch(viewed(owner))
        try:
            result = call_method(self.meter, owner, name, args, named)
        finally:
            if name in MUTATORS:
                self.look.change(viewed(owner))  # Only now is all known that it has read.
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
            self.look.require_unchanged(*args)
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
            source = self.stream(value)  # The other arguments decide how far it is read.
            pull = self.replayed(frame, key, lambda turn, _: self.pull(source, turn))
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
