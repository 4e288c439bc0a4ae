"""Lets the walk of a plan run on past a missing result, and then takes back all that it did there.

A pass starts where the walk was blocked, and is plain Python until a result is missing. From there it is *ahead*: the
result is UNKNOWN, a branch on it is skipped, and each container is copied before its first change. Nothing that the
pass does ahead lasts, except the calls that the dispatcher lets it start.
"""

import ast
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..errors import FailedError, PlanError, Stopped, as_plan_error
from ..provenance.labels import Flow
from ..rows import Rows
from ..syntax import Site, Step
from ..values import UNKNOWN, Holder, NotYet, Opaque, as_data
from .footprint import Footprint, footprint, of_a_call
from .limits import Meter, viewed
from .methods import MUTATORS
from .scopes import Closure, Frame, Generator, Partial, Scope, Stream

CLOCK: Any = object()


class Blocked(BaseException):
    """Ends a pass."""


class Undecided(BaseException):
    """Whether the code after this point runs depends on a missing result."""


@dataclass
class Order:
    """What the calls before this point in the pass leave free to start. `fenced` and `blocked` hold groups of tools."""

    fenced: set[str] = field(default_factory=set)
    """A write has not finished, so no read starts."""
    blocked: set[str] = field(default_factory=set)
    """A call has not finished, and may yet fail, so no write starts."""
    overlapping: set[Site] = field(default_factory=set)
    """Where unfinished writes hold back all writes but the next ones from the same place."""
    halted: Literal["failure", "rejection"] | None = None
    is_sure: bool = True
    """Whether nothing is missing so far, so that Python certainly comes here."""
    is_searching_ahead: bool = False
    """Whether this is only a search for reads, past a point at which Python may well stop."""
    has_skipped: bool = False
    """Whether skipped code may have changed a value, so that no write of any group starts."""
    is_in_part: bool = False
    """Of `parallel` or `each`."""
    try_misses: int | None = None
    """The count of misses when the outermost `try` began."""

    def lets_start(self, write: Site) -> bool:
        group = write.tool.group
        if self.is_searching_ahead or group in self.blocked or (self.has_skipped and not self.halted):
            return False
        return all(site is write or site.tool.group != group for site in self.overlapping)

    def copy(self) -> "Order":
        return replace(self, fenced=set(self.fenced), blocked=set(self.blocked), overlapping=set(self.overlapping))

    def join(self, part: "Order") -> None:
        """What follows a part waits for it."""
        self.fenced |= part.fenced
        self.blocked |= part.blocked | {site.tool.group for site in part.overlapping}
        self.halted = part.halted or self.halted
        self.is_sure &= part.is_sure
        self.has_skipped |= part.has_skipped


def values_read(code: Footprint, scope: Scope) -> list[Any]:
    """Code such as `handlers[kind](item)` may call a function that is inside one of them."""
    values = [scope.find(name) for name in code.reads]
    opened: set[int] = set()
    for value in values if code.calls_a_value else ():
        if id(value) not in opened:
            opened.add(id(value))
            values += (item for item in items_in(value) if isinstance(item, Opaque | list | dict | tuple))
    return values


def items_in(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple | deque) else []


class Lookahead:
    step: Step  # The one that the pass is in.

    def __init__(self, began: float, rows: Rows) -> None:
        self.rows = rows
        self.sites: dict[ast.AST, Site] = {}
        self.flow = Flow()
        self.maybe_changed: dict[int, Any] = {}  # Containers that skipped code may have changed.
        self.marked_throughout: dict[int, Any] = {}  # By untaken.py, so that no loop goes through one at every turn.
        self.past: dict[Any, Any] = {CLOCK: began}  # The plan's time, and the id of each group's last write.
        self.is_ahead = False
        self.order = Order()
        self.failures: dict[str, PlanError] = {}  # By step.
        self._saved: dict[int, tuple[Any, Any]] = {}
        self._footprints: dict[tuple[ast.AST, ...], Footprint] = {}

    def begin(self, meter: Meter, *, may_look: bool) -> None:
        """A pass that may not look ahead ends at its first miss."""
        self.is_ahead = False
        self.misses = 0
        self.order = Order()
        self.failures = {}
        self.ahead_since = 0.0
        self.work_left = 0.0
        self._meter = meter
        self._may_look = may_look
        self._marked_inside: set[int] = set()

    def miss(self) -> Any:
        if not self.is_ahead:
            if not self._may_look:
                raise Blocked
            self.is_ahead = True
            self.ahead_since = time.perf_counter()
            self.work_left = self._meter.left
        self.misses += 1
        self.order.is_sure = False
        return UNKNOWN

    def fail(self, error: PlanError, *, is_rejection: bool = False) -> Any:
        """Nothing catches this, so no further call is made. Python would not come to a second failure."""
        if self.order.halted != "failure":
            self.failures.setdefault(self.step.name, error)
            self.order.halted = "rejection" if is_rejection else "failure"
        return self.miss()

    def stop(self, stopped: Stopped) -> Any:
        """It ends only the part that it is in, if there is one."""
        if self.order.is_in_part:
            raise stopped
        return self.fail(FailedError(stopped.message), is_rejection=stopped.status == "rejected")

    @property
    def may_be_caught(self) -> bool:
        """Whether a `try` may yet leave off before this point."""
        return self.order.try_misses is not None and self.misses > self.order.try_misses

    @contextmanager
    def trying(self) -> Iterator[Callable[[], bool]]:
        """Gives a test of whether anything has been missed inside."""
        outer = self.order.try_misses
        misses = self.misses
        self.order.try_misses = misses if outer is None else outer
        try:
            yield lambda: self.misses > misses
        finally:
            self.order.try_misses = outer

    @contextmanager
    def searching_ahead(self) -> Iterator[None]:
        outer = self.order.is_searching_ahead
        self.order.is_searching_ahead = True
        try:
            yield
        finally:
            self.order.is_searching_ahead = outer

    def touch(self, container: Any) -> Any:
        """Call before each change to a container."""
        if self.is_ahead and id(container) not in self._saved:
            contents = container.items() if isinstance(container, dict) else container
            self._saved[id(container)] = container, list(contents)
        return container

    def change(self, container: Any) -> Any:
        """`touch` for one of the plan's own values, which takes the label of all that the change has read."""
        self.flow.change(container, is_ahead=self.is_ahead)
        return self.touch(container)

    def roll_back(self) -> None:
        self.flow.roll_back()
        for container, contents in self._saved.values():
            container.clear()
            if isinstance(container, dict):
                for key, item in contents:
                    container[key] = item
            else:
                (container.update if isinstance(container, set) else container.extend)(contents)
        self._saved.clear()
        self.maybe_changed.clear()

    def once(self, frame: Frame, key: Any, work: Callable[[], Any]) -> Any:
        """Work that is not done again still leaves the labels that it left."""
        flow = self.flow
        if done := frame.done.get(key):
            flow.read |= done[1]
            flow.control |= done[2]
            return done[0]
        value = work()
        if not self.is_ahead:
            frame.done[key] = value, flow.read, flow.control
        return value

    def failing_once(self, frame: Frame, key: Any, work: Callable[[], Any]) -> Any:
        """Work that has failed is not done again: it may have used something up, and would end another way."""
        error, label = frame.done.get((key, "failed")) or (None, 0)
        if error is None:
            try:
                return work()
            except Exception as cause:
                error = as_plan_error(cause)
            if not self.is_ahead:
                frame.done[key, "failed"] = error, self.flow.read
        self.flow.read |= label
        raise error.with_traceback(None)

    def turns(self, frame: Frame, key: Any) -> Iterator[tuple[int, dict[Any, Any]]]:
        """Endless positions, each with its record of what is done, from the one that the walk was blocked in."""
        flow = self.flow
        position, done, read, control = frame.done.get(key) or (0, {}, 0, 0)
        flow.read |= read
        flow.control |= control
        while True:
            if not self.is_ahead:
                frame.done[key] = position, done, flow.read, flow.control
            yield position, done
            position = position + 1
            done = {}

    def footprint(self, *nodes: ast.AST) -> Footprint:
        if nodes not in self._footprints:
            self._footprints[nodes] = footprint(nodes, self.sites)
        return self._footprints[nodes]

    def footprint_of_a_call(self, function: Closure) -> Footprint:
        key = function.node, function.node
        if key not in self._footprints:
            self._footprints[key] = of_a_call(function.node, self.sites)
        return self._footprints[key]

    def skip(self, scope: Scope, *nodes: ast.AST) -> Any:
        """Pass over code that may or may not run."""
        self.miss()
        if self._assume(self.footprint(*nodes), scope, set(), fence=True):
            raise Undecided
        return UNKNOWN

    def forget(self, scope: Scope, *nodes: ast.AST, fence: bool = False) -> None:
        """What the code assigns or changes is no longer known."""
        self._assume(self.footprint(*nodes), scope, set(), fence=fence)

    def may_stop(self, scope: Scope, *nodes: ast.AST) -> bool:
        """Whether a function that the code calls may raise or end the plan."""
        return self._use([scope.find(name) for name in self.footprint(*nodes).reads], set(), fence=False)

    def skip_uses(self, values: list[Any]) -> None:
        """A call was not made, so the functions and iterators that it was given may or may not have run."""
        if self._use(values, set(), fence=True):
            raise Undecided

    def require_unchanged(self, *values: Any) -> None:
        """For items that reach native code with no expression of their own."""
        if self.maybe_changed and any(id(viewed(value)) in self.maybe_changed for value in values):
            raise NotYet

    def mark_maybe_changed(self, value: Any, *, inside: bool = False) -> None:
        data = viewed(value) if isinstance(value, Holder) else as_data(value)
        if isinstance(data, list | dict | set | deque | Stream | Generator):
            self.maybe_changed |= {id(value): value, id(data): data}
            self.order.has_skipped = True
        if inside and isinstance(data, list | dict | tuple | deque) and id(data) not in self._marked_inside:
            self._marked_inside.add(id(data))
            for item in data.values() if isinstance(data, dict) else data:
                if type(item) not in (str, int, float):
                    self.mark_maybe_changed(item, inside=True)

    def _assume(self, code: Footprint, scope: Scope, seen: set[int], *, fence: bool) -> bool:
        """Returns whether the code may leave the block that it is in."""
        values = values_read(code, scope)
        may_exit = self._use(values, seen, fence=fence, mutates=code.mutates_arguments)
        for name, inside in code.mutates:
            self.mark_maybe_changed(scope.find(name), inside=inside)
        for name in code.assigns:
            self.touch(scope.owner(name))[name] = UNKNOWN
        if fence:
            self._fence(*(self.sites.values() if code.calls_a_value else code.sites))
        return may_exit or bool(code.exits)

    def _use(self, values: list[Any], seen: set[int], *, fence: bool, mutates: bool = False) -> bool:
        may_exit = False
        for value in values:
            if id(value) in seen or not isinstance(value, Site | Closure | Partial | Stream | Generator):
                continue
            seen.add(id(value))
            self.mark_maybe_changed(value)
            if isinstance(value, Closure):
                code = self.footprint_of_a_call(value)
                mutates |= code.mutates_arguments
                may_exit |= self._assume(code, value.scope, seen, fence=fence)
            elif isinstance(value, Stream):
                may_exit |= self._use([*value.parts], seen, fence=fence)
            elif isinstance(value, Generator) and value.loops:
                may_exit |= self._use([source for source, _ in value.loops], seen, fence=fence)
                may_exit |= self._assume(self.footprint(value.node), value.scope, seen, fence=fence)
            elif isinstance(value, Partial):
                may_exit |= self._use([value.function, *value.args], seen, fence=fence, mutates=value.name in MUTATORS)
            elif isinstance(value, Site) and fence:
                self._fence(value)
        for value in values if mutates else ():
            self.mark_maybe_changed(value, inside=True)
        return may_exit

    def _fence(self, *sites: Site) -> None:
        if not self.order.halted:  # Then no skipped call will ever be made.
            self.order.blocked.update(site.tool.group for site in sites)
            self.order.fenced.update(site.tool.group for site in sites if site.is_write)
