"""Runs a plan's statements as Python would. Each pass goes on from where the walk was blocked: see lookahead.py."""

import ast
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import partial
from typing import Any, Protocol

from ..errors import FailedError, Jump, LimitError, PlanError, Stopped, as_plan_error, described
from ..provenance.labels import Label
from ..syntax import Site, Step
from ..values import UNKNOWN, NotYet, data_of, known
from . import operators
from .builtins import BUILTINS, MODULES, Builtin
from .expressions import method
from .forms import classes
from .functions import Functions
from .iteration import END
from .limits import Meter
from .links import Links
from .lookahead import CLOCK, Blocked, Lookahead, Undecided
from .matching import matches
from .parts import Parts
from .scopes import Frame, Scope, undefined
from .untaken import Untaken


@dataclass
class Output:
    """What the plan has said. Nothing is added while the pass is ahead."""

    printed: dict[str, list[str]] = field(default_factory=dict)  # By step.
    notes: dict[str, list[str]] = field(default_factory=dict)
    asked_for: list[Any] = field(default_factory=list)
    ending: Jump | None = None


class Calls(Protocol):
    """Where the interpreter sends each call of a tool. The dispatcher is one."""

    links: Links

    def call(self, site: Site, given: Any, labels: dict[str, Label], frame: Frame, *, insists: bool) -> Any: ...


class Interpreter(Functions):
    def __init__(
        self, look: Lookahead, meter: Meter, dispatcher: Calls, zone: tzinfo | None, max_depth: int, *, is_native: bool
    ) -> None:
        """With `is_native`, the steps are the tool calls of one reply, which are independent."""
        super().__init__(look, meter, look.sites)
        self.max_depth = max_depth
        self.failed: dict[str, PlanError] = {}  # The steps that are native calls and have failed, which stops no other.
        self._zone = zone
        self._is_native = is_native
        self.steps: list[Step] = []
        self.walked: dict[str, Any] = {}  # The value of each step that has run to its end.
        self.output = Output()
        self.top = Frame(Scope(), {})
        self._dispatcher = dispatcher
        self.links = dispatcher.links
        self._handling: list[PlanError] = []
        self._tries = 0  # Around this point, with a handler.

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self.sites |= step.sites
        self.number(step.node)
        if step.mutates:
            self.meter.result_sizes = None
        self.meter.earn(len(step.source))

    def walk(self) -> None:
        look = self.look
        parts = Parts(self, self.top) if self._is_native else None
        for position, done in () if self.output.ending else look.turns(self.top, "step"):
            if position == len(self.steps):
                return
            look.step = step = self.steps[position]
            frame = Frame(self.top.scope, done)
            try:
                if parts and step.kind == "value":
                    self._native_step(step, frame, parts)
                else:
                    self._step(step, frame)
            except (Blocked, Undecided):
                return
            except Jump as ending:
                if not look.is_ahead:
                    ending.step = step.name
                    self.output.ending = ending
                    self.walked[step.name] = ending.value
                return

    def moment(self, *, is_exact: bool) -> datetime:
        """The time at which the last call ended, so that a resumed plan computes the same arguments."""
        if not self.look.order.is_sure:
            if is_exact:
                raise NotYet
            self.look.order.has_skipped = True  # The day may yet change, which only a read can risk.
        return datetime.fromtimestamp(self.look.past[CLOCK], self._zone)

    def _step(self, step: Step, frame: Frame) -> None:
        value = self._statement(step.node, frame)
        if not self.look.is_ahead:
            self.walked[step.name] = value

    def _native_step(self, step: Step, frame: Frame, parts: Parts) -> None:
        ending = parts.walk(frame, partial(self._statement, step.node), partial(self.look.skip, frame.scope, step.node))
        if self.look.is_ahead or not ending:
            return
        if isinstance(ending.stop, PlanError):
            self.failed[step.name] = ending.stop
        elif isinstance(ending.stop, Stopped):
            self.failed[step.name] = FailedError(ending.stop.message)
        else:
            self.walked[step.name] = ending.value

    def call_tool(self, site: Site, arguments: Any, labels: dict[str, Label], frame: Frame) -> Any:
        return self._dispatcher.call(site, arguments, labels, frame, insists=self.insists)

    def print(self, text: str) -> None:
        if not self.look.is_ahead:
            self.output.printed.setdefault(self.look.step.name, []).append(text)

    def note(self, text: str) -> None:
        if not self.look.is_ahead:
            self.output.notes.setdefault(self.look.step.name, []).append(text)

    def end(self, kind: str, values: Callable[[], list[Any]]) -> None:
        try:
            given = values()
        except NotYet:
            given = [self.look.miss()]
        if kind != "find_tools":
            raise Jump(kind, given if kind == "join" else given[0])
        if not self.look.is_ahead:
            self.output.asked_for += given

    def run_body(self, function: ast.FunctionDef, frame: Frame) -> Any:
        try:
            self._block(function.body, frame)
        except Jump as jump:
            if jump.kind != "return":
                raise
            return jump.value
        except Undecided:
            self.look.forget(frame.scope, *function.body, fence=True)
            if "stop" in self.look.footprint(*function.body).exits or self.look.may_stop(frame.scope, *function.body):
                raise
            return UNKNOWN

    def _block(self, body: list[ast.stmt], frame: Frame) -> None:
        for position, done in self.look.turns(frame, id(body)):
            if position == len(body):
                return
            self._statement(body[position], frame.within(frame.scope, done, frame.path))

    def _statement(self, node: ast.stmt, frame: Frame) -> Any:
        """Only what leaves it by an exception or a jump passes its label on."""
        flow = self.flow
        outer = flow.begin()
        control = flow.control
        try:
            self.meter.spend()
            value = self.look.failing_once(frame, node, lambda: _HANDLERS[type(node)](self, node, frame))
            if flow.read or flow.control != control:
                self._settle_labels(node, frame, control)
            return value
        except NotYet:
            return self.look.skip(frame.scope, node)
        except Exception as cause:
            error = as_plan_error(cause)
            if frame.is_guarded and error.catchable:
                raise error from None
        finally:
            flow.end(outer)
        self.look.fail(error)  # The pass goes on, to list the writes that are not made.
        if isinstance(error, LimitError):
            raise Blocked
        return self.look.skip(frame.scope, node)

    def _settle_labels(self, node: ast.stmt, frame: Frame, control: Label) -> None:
        """After a statement that began under `control`: what has it decided about those that follow?"""
        flow = self.flow
        steering = flow.steering(flow.read | (flow.control & ~control))
        has_branched = steering & (flow.read | flow.control)
        flow.read = 0
        if flow.control != control and self.look.footprint(node).exits <= {"stop"}:
            flow.control = control  # A jump that was not taken would have decided what follows too.
        if self._tries:  # With another value it might have failed.
            flow.control |= steering
        if has_branched:
            untaken = Untaken(self.look, steering)
            untaken.mark(self.look.footprint(node), frame.scope)
            flow.control |= steering if untaken.may_stop else 0

    def _assign(self, node: ast.Assign | ast.AnnAssign | ast.Expr, frame: Frame) -> Any:
        if not node.value:
            return None
        value = self.evaluate(node.value, frame)
        if frame.scope is self.top.scope and not frame.path and not self.look.is_ahead:
            self.meter.reserve(self.meter.size(value))  # It will be stored.
        for target in [node.target] if isinstance(node, ast.AnnAssign) else getattr(node, "targets", ()):
            self.look.once(frame, (target, "bound"), lambda target=target: self.assign(target, value, frame))
        return value

    def _augment(self, node: ast.AugAssign, frame: Frame) -> None:
        old = self.evaluate(node.target, frame)
        given = self.evaluate(node.value, frame)
        op = type(node.op)
        try:
            data = data_of(old) if isinstance(given, list | dict) else known(old)
            if isinstance(data, list | deque) and op is ast.Add:
                self.extend(data, given, self.inner("+=", frame))
            elif isinstance(data, dict) and op is ast.BitOr and not isinstance(data, Counter):
                self.call(method("update"), [data, given], {}, self.inner("|=", frame))
            else:
                new = operators.binary(self.meter, op, old, given)
                if isinstance(data, list | dict | set) and isinstance(new, list | dict | set):  # These change in place.
                    self.look.change(data).clear()
                    add = data.extend if isinstance(data, list) else data.update
                    (dict.update(data, new) if isinstance(data, Counter) else add(new))  # type: ignore[arg-type]
                else:
                    old = new
        except NotYet:
            self.look.forget(frame.scope, ast.AugAssign(node.target, node.op, ast.Constant(0)))
            self.look.mark_maybe_changed(old)
            old = UNKNOWN
        self.assign(node.target, old, frame)

    def _delete(self, node: ast.Delete | ast.Tuple | ast.List, frame: Frame) -> None:
        for target in node.targets if isinstance(node, ast.Delete) else node.elts:
            self.look.once(frame, (target, "deleted"), lambda target=target: self._delete_one(target, frame))

    def _delete_one(self, target: ast.expr, frame: Frame) -> None:
        if isinstance(target, ast.Subscript):
            owner, key = self.owner_and_key(target, frame)
            del self.look.change(owner)[key]
        elif isinstance(target, ast.Tuple | ast.List):
            self._delete(target, frame)
        elif isinstance(target, ast.Name):
            if target.id not in (names := frame.scope.owner(target.id)):
                raise undefined(target.id)
            del self.look.touch(names)[target.id]

    def _if(self, node: ast.If, frame: Frame) -> None:
        if (holds := self.holds(node.test, frame)) is UNKNOWN:
            self.look.skip(frame.scope, *node.body, *node.orelse)
        else:
            self._block(node.body if holds else node.orelse, frame)

    def _for(self, node: ast.For, frame: Frame) -> None:
        source = self.look.once(frame, "source", lambda: self.stream(self.evaluate(node.iter, frame)))

        length = source.extent()

        def goes_on(turn: Frame) -> bool:
            if self.look.is_ahead and source.extent() > length:  # It feeds itself, and only a failure may end it.
                raise NotYet
            item = self.pull(source, turn)
            self.flow.decide(self.flow.read)
            if item is not END:
                self.assign(node.target, item, turn)
            return item is not END

        self._loop(node, frame, goes_on, may_not_end=getattr(source, "is_endless", False))

    def _while(self, node: ast.While, frame: Frame) -> None:
        self._loop(node, frame, lambda turn: known(self.holds(node.test, turn)), may_not_end=True)

    def _loop(self, node: ast.For | ast.While, frame: Frame, goes_on: Callable[..., bool], may_not_end: bool) -> None:
        look = self.look

        def runs_out() -> bool:
            for turn in self.turns(frame, node):
                if may_not_end and look.may_be_caught:  # It may be a failure that ends it.
                    raise NotYet
                if not look.once(turn, "goes on", lambda turn=turn: goes_on(turn)):
                    break
                try:
                    self._block(node.body, turn)
                except Jump as jump:
                    if jump.kind == "break":
                        return False
                    if jump.kind != "continue":
                        raise
                except Undecided:
                    if look.footprint(*node.body).exits != {"continue"} or look.may_stop(frame.scope, *node.body):
                        raise NotYet from None
                    look.forget(frame.scope, *node.body, fence=True)
            return True

        if look.once(frame, "ran out", runs_out):
            self._block(node.orelse, frame)

    def _try(self, node: ast.Try, frame: Frame) -> None:
        inner = frame.guarded() if node.finalbody else frame
        outcome = self._outcome(frame, "handled", lambda: self._try_and_handle(node, inner))
        self._block(node.finalbody, frame)
        if outcome:
            raise outcome

    def _try_and_handle(self, node: ast.Try, frame: Frame) -> None:
        with self.look.trying() as has_missed:
            outcome = self._outcome(frame, "tried", lambda: self._try_body(node, frame))
            if node.handlers and has_missed():  # It is not yet known whether the body fails.
                if outcome:
                    self.look.skip(frame.scope, *node.body, *node.orelse, *node.handlers)
                    return
                self._block(node.orelse, frame)
                self.look.forget(frame.scope, *node.body, *node.orelse)
                self.look.skip(frame.scope, *node.handlers)
                if self.look.footprint(*node.orelse).exits:
                    raise Undecided
                return
        if not outcome:
            return self._block(node.orelse, frame)
        self.flow.decide(self.flow.read)
        for handler in node.handlers if isinstance(outcome, PlanError) else ():
            assert isinstance(outcome, PlanError)
            if not handler.type or isinstance(outcome.exception, classes(self.evaluate(handler.type, frame))):
                return self._handle(handler, outcome, frame)
        raise outcome

    def _try_body(self, node: ast.Try, frame: Frame) -> None:
        self._tries += bool(node.handlers)
        try:
            self._block(node.body, frame.guarded())
        finally:
            self._tries -= bool(node.handlers)

    def _handle(self, handler: ast.ExceptHandler, error: PlanError, frame: Frame) -> None:
        if name := handler.name:
            self.look.once(frame, "named", lambda: self.assign(ast.Name(name), error.exception, frame))
        self._handling.append(error)
        try:
            self._block(handler.body, frame)
        finally:
            self._handling.pop()

    def _outcome(self, frame: Frame, key: str, work: Callable[[], None]) -> PlanError | Jump | None:
        def outcome() -> PlanError | Jump | None:
            try:
                return work()
            except (Jump, PlanError) as stop:
                return stop

        return self.look.once(frame, key, outcome)

    def _raise(self, node: ast.Raise, frame: Frame) -> None:
        if not node.exc:
            self.flow.read |= self.flow.control
            raise self._handling[-1] if self._handling else RuntimeError("There is no exception to raise again.")
        error = known(self.evaluate(node.exc, frame))
        error = self.call(error, [], {}, frame) if isinstance(error, Builtin) else error
        if not isinstance(error, Exception):
            raise TypeError("Only an exception can be raised, such as ValueError('why').")
        self.meter.read(error)
        raise next((e for e in self._handling if e.exception is error), None) or FailedError(described(error), error)

    def _assert(self, node: ast.Assert, frame: Frame) -> None:
        if not known(self.holds(node.test, frame)):
            self.meter.read(said := [self.evaluate(node.msg, frame)] if node.msg else [])
            raise FailedError(described(AssertionError(*said or [ast.unparse(node.test)])), AssertionError(*said))

    def _match(self, node: ast.Match, frame: Frame) -> None:
        subject = self.evaluate(node.subject, frame)

        def fits(case: ast.match_case) -> bool:
            self.meter.read(subject)
            self.flow.decide(self.flow.read)
            if not matches(case.pattern, subject, names := {}, lambda part: self.evaluate(part, frame)):
                return False
            for name, value in names.items():
                self.assign(ast.Name(name), value, frame)
            return not case.guard or known(self.holds(case.guard, frame))

        for case in node.cases:
            if self.look.once(frame, case, lambda case=case: fits(case)):
                return self._block(case.body, frame)

    def _import(self, node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
        for name, value in imported(node).items():
            self.assign(ast.Name(name), value, frame)

    def _define(self, node: ast.FunctionDef, frame: Frame) -> None:
        self.assign(ast.Name(node.name), self.closure(node, frame), frame)

    def _jump(self, node: ast.Break | ast.Continue | ast.Return, frame: Frame) -> None:
        value = self.evaluate(node.value, frame) if isinstance(node, ast.Return) and node.value else None
        raise Jump(type(node).__name__.lower(), value)


def imported(node: ast.Import | ast.ImportFrom) -> dict[str, Any]:
    """The names that an import binds. `typing` binds none, since annotations are never evaluated."""
    names: dict[str, Any] = {}
    for alias in node.names:
        module = (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
        if module in ("typing", "__future__"):
            continue
        if module not in MODULES:
            raise PlanError(f"A plan cannot import {module}. It has these modules: {', '.join(MODULES)}.")
        if isinstance(node, ast.Import):
            first = module.partition(".")[0]
            names[alias.asname or first] = MODULES[module] if alias.asname else BUILTINS[first]
        elif alias.name in (members := MODULES[module].members):
            names[alias.asname or alias.name] = members[alias.name]
        else:
            raise PlanError(f"A plan cannot use {module}.{alias.name}. It has: {', '.join(sorted(members))}.")
    return names


_HANDLERS: dict[type, Callable[[Interpreter, Any, Frame], Any]] = {
    **dict.fromkeys((ast.Assign, ast.AnnAssign, ast.Expr), Interpreter._assign),
    **dict.fromkeys((ast.Break, ast.Continue, ast.Return), Interpreter._jump),
    **dict.fromkeys((ast.Import, ast.ImportFrom), Interpreter._import),
    **dict.fromkeys((ast.Pass, ast.Global, ast.Nonlocal), lambda self, node, frame: None),
    ast.AugAssign: Interpreter._augment,
    ast.Delete: Interpreter._delete,
    ast.If: Interpreter._if,
    ast.For: Interpreter._for,
    ast.While: Interpreter._while,
    ast.Try: Interpreter._try,
    ast.Raise: Interpreter._raise,
    ast.Assert: Interpreter._assert,
    ast.Match: Interpreter._match,
    ast.FunctionDef: Interpreter._define,
}
STATEMENTS = set(_HANDLERS)
