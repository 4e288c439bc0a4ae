"""Lets the walk of a plan run on past a missing result, and then takes back all that it did there.

A pass starts where the walk was blocked, and is plain Python until a result is missing. From there it is *ahead*: the
result is UNKNOWN, a branch on it is skipped, and each container is copied before its first change. Nothing that the
pass does ahead lasts, except the calls that the dispatcher lets it start.
"""

import ast
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from .errors import PlanError, as_plan_error
from .footprint import Footprint, footprint, of_a_call
from .limits import Meter
from .methods import MUTATORS
from .overlap import Claims
from .scopes import MISSING, Closure, Frame, Generator, Partial, Scope, Stream
from .syntax import Site, Step
from .values import UNKNOWN, as_data


class Blocked(BaseException):
    """Ends a pass."""


class Undecided(BaseException):
    """Whether the code after this point runs depends on a missing result."""


@dataclass
class Order:
    """What the calls before this point in the pass leave free to start. The sets hold groups of tools."""

    fenced: set[str] = field(default_factory=set)  # A write has not finished, so no read starts.
    blocked: set[str] = field(default_factory=set)  # No write starts.
    busy: set[str] = field(default_factory=set)  # No write starts, unless in another item of a comprehension.
    claims: dict[str, Claims] = field(default_factory=lambda: defaultdict(Claims))  # Of those other items' writes.
    failures: dict[str, PlanError] = field(default_factory=dict)  # By step.
    halted: Literal["failure", "rejection"] | None = None
    is_doubtful: bool = False  # Python may never come here.
    is_guessing: bool = False  # Something was skipped, so no write of any group starts.
    try_misses: int | None = None  # The count of misses when the outermost `try` began.


class Lookahead:
    step: Step  # The one that the pass is in.

    def __init__(self) -> None:
        self.sites: dict[ast.AST, Site] = {}
        self.clouded: dict[int, Any] = {}  # Containers that skipped code may have changed.
        self.is_ahead, self.order = False, Order()
        self._saved: dict[int, tuple[Any, Any]] = {}
        self._footprints: dict[tuple[ast.AST, ...], Footprint] = {}

    def begin(self, meter: Meter, *, may_look: bool) -> None:
        """A pass that may not look ahead ends at its first miss."""
        self.is_ahead, self.misses, self.order, self.ahead_since, self.work_left = False, 0, Order(), 0.0, 0.0
        self._meter, self._may_look = meter, may_look
        self._clouded_inside: set[int] = set()

    def miss(self) -> Any:
        if not self.is_ahead:
            if not self._may_look:
                raise Blocked
            self.is_ahead, self.ahead_since, self.work_left = True, time.perf_counter(), self._meter.left
        self.misses += 1
        return UNKNOWN

    def fail(self, error: PlanError, *, is_rejection: bool = False) -> None:
        """Nothing catches this, so no further write is made."""
        self.order.failures.setdefault(self.step.name, error)
        self.order.halted = "rejection" if is_rejection and self.order.halted != "failure" else "failure"
        self.miss()

    @property
    def may_be_caught(self) -> bool:
        """Whether a `try` may yet leave off before this point."""
        return self.order.try_misses is not None and self.misses > self.order.try_misses

    @contextmanager
    def trying(self) -> Iterator[Callable[[], bool]]:
        """Gives a test of whether anything has been missed inside."""
        outer, misses = self.order.try_misses, self.misses
        self.order.try_misses = misses if outer is None else outer
        try:
            yield lambda: self.misses > misses
        finally:
            self.order.try_misses = outer

    @contextmanager
    def doubting(self) -> Iterator[None]:
        outer, self.order.is_doubtful = self.order.is_doubtful, True
        try:
            yield
        finally:
            self.order.is_doubtful = outer

    def touch(self, container: Any) -> Any:
        """Call before each change to a container."""
        if self.is_ahead and id(container) not in self._saved:
            contents = container.items() if isinstance(container, dict) else container
            self._saved[id(container)] = container, list(contents)
        return container

    def roll_back(self) -> None:
        for container, contents in self._saved.values():
            container.clear()
            if isinstance(container, dict):
                for key, item in contents:
                    container[key] = item
            else:
                (container.update if isinstance(container, set) else container.extend)(contents)
        self._saved.clear()
        self.clouded.clear()

    def once(self, frame: Frame, key: Any, work: Callable[[], Any]) -> Any:
        if (value := frame.done.get(key, MISSING)) is MISSING:
            value = work()
            if not self.is_ahead:
                frame.done[key] = value
        return value

    def failing_once(self, frame: Frame, key: Any, work: Callable[[], Any]) -> Any:
        """Work that has failed is not done again: it may have used something up, and would end another way."""
        if (error := frame.done.get((key, "failed"))) is None:
            try:
                return work()
            except Exception as cause:
                error = as_plan_error(cause)
            if not self.is_ahead:
                frame.done[key, "failed"] = error
        raise error.with_traceback(None)

    def turns(self, frame: Frame, key: Any) -> Iterator[tuple[int, dict[Any, Any]]]:
        """Endless positions, each with its record of what is done, from the one that the walk was blocked in."""
        position, done = frame.done.get(key) or (0, {})
        while True:
            if not self.is_ahead:
                frame.done[key] = position, done
            yield position, done
            position, done = position + 1, {}

    def footprint(self, *nodes: ast.AST) -> Footprint:
        if nodes not in self._footprints:
            self._footprints[nodes] = footprint(nodes, self.sites)
        return self._footprints[nodes]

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

    def changes_state(self, generator: Generator) -> bool:
        """Whether one item of a comprehension may change a variable or a container that another item sees."""
        waiting: list[Any] = [generator]
        seen: set[int] = set()
        while waiting:
            if id(value := waiting.pop()) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, Closure | Generator):
                code = self.footprint(value.node)
                if code.mutates or code.mutates_arguments or code.assigns - {getattr(value.node, "name", "")}:
                    return True
                waiting += map(value.scope.find, code.reads)
        return False

    def skip_uses(self, values: list[Any]) -> None:
        """A call was not made, so the functions and iterators that it was given may or may not have run."""
        if self._use(values, set(), fence=True):
            raise Undecided

    def cloud(self, value: Any, *, inside: bool = False) -> None:
        data = as_data(value)
        if isinstance(data, list | dict | set | deque | Stream | Generator):
            self.clouded |= {id(value): value, id(data): data}
            self.order.is_guessing = True
        if inside and isinstance(data, list | dict | tuple | deque) and id(data) not in self._clouded_inside:
            self._clouded_inside.add(id(data))
            for item in data.values() if isinstance(data, dict) else data:
                if type(item) not in (str, int, float):
                    self.cloud(item, inside=True)

    def _assume(self, code: Footprint, scope: Scope, seen: set[int], *, fence: bool) -> bool:
        """Returns whether the code may leave the block that it is in."""
        values = [scope.find(name) for name in code.reads]
        may_exit = self._use(values, seen, fence=fence, mutates=code.mutates_arguments)
        for name, inside in code.mutates:
            self.cloud(scope.find(name), inside=inside)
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
            self.cloud(value)
            if isinstance(value, Closure):
                code = self._footprints.get(key := (value.node, value.node)) or of_a_call(value.node, self.sites)
                self._footprints[key] = code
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
            self.cloud(value, inside=True)
        return may_exit

    def _fence(self, *sites: Site) -> None:
        if not self.order.halted:  # Then no skipped call will ever be made.
            self.order.blocked.update(site.tool.group for site in sites)
            self.order.fenced.update(site.tool.group for site in sites if site.order == "write")
