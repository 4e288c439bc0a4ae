"""`parallel`, and the rows of `each`: parts that the plan says are independent, so that their calls overlap.

The parts are still walked one after another. But each begins with the order that the whole began with, so its calls
need not wait for those of the parts before it.
"""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..errors import Jump, PlanError, RefusedError, Stopped, as_plan_error
from ..values import NotYet, Opaque
from .iteration import END, NOTHING, Iteration
from .lookahead import CLOCK, Order, Undecided
from .scopes import Frame, Generator

_USAGE = "Write it as parallel(f(1), g(2)), or as parallel(f(x) for x in items)."


@dataclass(frozen=True)
class Ending:
    """How a part ended."""

    value: Any = None
    stop: PlanError | Stopped | Jump | None = None


class Parts:
    def __init__(self, run: Iteration, frame: Frame) -> None:
        self._look = look = run.look
        self._entry = look.order.copy()
        self._may_be_caught = look.may_be_caught
        self._past_at_entry = look.once(frame, "past at entry", lambda: dict(look.past))
        self._past_at_end = look.once(frame, "past at end", lambda: dict(look.past))
        self._endings: list[Ending] = look.once(frame, "endings", list)
        self._labels_at_entry = look.flow.read, look.flow.control
        self._is_whole = True
        self._may_leave = False

    def walk(self, frame: Frame, work: Callable[[Frame], Any], forget: Callable[[], Any]) -> Ending | None:
        """None while a result is missing. Then `forget` hides from the later parts all that this one may yet change."""
        look = self._look
        whole = look.order
        look.order = self._order_of_a_part()
        flow = look.flow
        outer = flow.read
        flow.read, flow.control = self._labels_at_entry
        try:
            return look.once(frame, "ending", lambda: self._ending(frame, work, forget))
        finally:
            flow.read |= outer
            flow.control = self._labels_at_entry[1]
            whole.join(look.order)
            if look.order.halted:
                self._entry.halted = look.order.halted
                self._entry.is_sure = False
            look.order = whole

    def endings(self) -> list[Ending]:
        self._restore(self._past_at_end)
        if self._may_leave:
            raise Undecided
        if not self._is_whole:
            raise NotYet
        return self._endings

    def _order_of_a_part(self) -> Order:
        order = self._entry.copy()
        order.is_in_part = True
        if not self._may_be_caught:
            order.try_misses = self._look.misses  # Its failure is caught, as in a `try` that begins here.
        return order

    def _ending(self, frame: Frame, work: Callable[[Frame], Any], forget: Callable[[], Any]) -> Ending | None:
        look = self._look
        look.once(frame, "begun", lambda: self._restore(self._past_at_entry))
        misses = look.misses
        ending = Ending()
        try:
            ending = Ending(work(frame.guarded()))
        except (NotYet, Undecided):
            look.miss()
        except (Stopped, Jump) as stop:
            ending = Ending(stop=stop)
        except Exception as cause:
            error = as_plan_error(cause)
            if not error.catchable:
                raise
            ending = Ending(stop=error)
        self._keep_the_past()
        if look.misses == misses:
            look.touch(self._endings).append(ending)
            return ending
        self._is_whole = False
        try:
            forget()
        except Undecided:
            self._may_leave = True
        return None

    def _restore(self, past: dict[Any, Any]) -> None:
        self._look.touch(self._look.past).clear()
        self._look.past.update(past)

    def _keep_the_past(self) -> None:
        past = self._look.past
        at_end = self._look.touch(self._past_at_end)
        latest = max(past[CLOCK], at_end[CLOCK])
        at_end.update({group: write for group, write in past.items() if write != self._past_at_entry.get(group)})
        at_end[CLOCK] = latest


def parallel(run: Iteration, node: ast.Call, frame: Frame) -> Any:
    """Its arguments are not evaluated first, since they are the parts."""
    written = _written_parts(node)
    frame = run.inner(node, frame)
    if isinstance(written, list):
        return _values(run, _listed(run, written, frame))
    values = _values(run, _generated(run, written, frame))
    if isinstance(written, ast.DictComp):
        run.meter.read([key for key, _ in values])
        return dict(values)
    return values


def _written_parts(node: ast.Call) -> list[ast.expr] | ast.expr:
    """The parts, or the one expression whose items they are."""
    parts = node.args
    match parts:
        case _ if node.keywords:
            raise RefusedError(_USAGE)
        case [ast.List() | ast.Tuple() as listed] | [ast.Starred(value=ast.List() | ast.Tuple() as listed)]:
            parts = listed.elts
        case [ast.GeneratorExp() | ast.ListComp() | ast.DictComp() | ast.Name() as items] | [ast.Starred(value=items)]:
            return items
        case [ast.Dict() | ast.Set() | ast.SetComp()]:
            raise RefusedError(_USAGE)
    if any(isinstance(part, ast.Starred) for part in parts):
        raise RefusedError(_USAGE)
    return parts


def _listed(run: Iteration, written: list[ast.expr], frame: Frame) -> list[Ending]:
    parts = Parts(run, frame)
    for position, done in run.look.turns(frame, "part"):
        if position == len(written):
            break
        node = written[position]
        turn = frame.within(frame.scope, done, frame.path)
        parts.walk(turn, partial(run.evaluate, node), partial(run.look.skip, frame.scope, node))
    return parts.endings()


def _generated(run: Iteration, node: ast.expr, frame: Frame) -> list[Ending]:
    """Each turn of a comprehension is a part."""
    items = run.generator(node, frame) if isinstance(node, ast.ListComp | ast.DictComp) else run.evaluate(node, frame)
    if not isinstance(items, Generator) or items.refill:  # Their calls have been made already.
        return [Ending(item) for item in run.items(items, frame, "given")]
    parts = Parts(run, frame)
    for turn in run.turns(frame, "part"):
        ending = parts.walk(turn, partial(run.advance, items), partial(run.look.skip, items.scope, items.node))
        if ending and ending.value is END:
            break
    return [ending for ending in parts.endings() if ending.value is not END and ending.value is not NOTHING]


def _values(run: Iteration, endings: list[Ending]) -> list[Any]:
    stops = [ending.stop for ending in endings if ending.stop]
    for stop in stops:
        if isinstance(stop, Stopped):  # Before any error, since a `try` might catch that.
            run.look.stop(stop)
            raise NotYet
    if stops and isinstance(stops[0], PlanError):
        stops[0].calls.update(*(stop.calls for stop in stops if isinstance(stop, PlanError)))
    if stops:
        raise stops[0]
    if any(isinstance(ending.value, Opaque) for ending in endings):
        raise RefusedError(f"parallel() takes calls, not functions or iterators. {_USAGE}")
    return [ending.value for ending in endings]
