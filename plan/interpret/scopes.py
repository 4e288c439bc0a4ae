"""Variables, and the functions and iterators that a plan makes."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..errors import PlanError
from ..provenance.labels import Label
from ..values import Opaque

MISSING: Any = object()


@dataclass(slots=True, eq=False)
class Scope:
    parent: "Scope | None" = None
    local: frozenset[str] = frozenset()  # The names that a function or a comprehension keeps to itself.
    names: dict[str, Any] = field(default_factory=dict)
    global_names: frozenset[str] = frozenset()
    labels: dict[str, Label] = field(default_factory=dict)

    def owner(self, name: str) -> dict[str, Any]:
        return self.holder(name).names

    def holder(self, name: str) -> "Scope":
        scope = self
        is_global = False
        while scope.parent and (is_global or name not in scope.local):
            is_global = is_global or name in scope.global_names
            scope = scope.parent
        return scope

    def find(self, name: str) -> Any:
        return self.owner(name).get(name, MISSING)


def undefined(name: str) -> PlanError:
    return PlanError(message := f"'{name}' has no value here.", NameError(message))


@dataclass(slots=True)
class Frame:
    """One run of a statement, a call or a loop's turn."""

    scope: Scope
    done: dict[Any, Any]
    """What it has finished, so that a walk that was blocked in it goes on without doing anything twice."""
    path: str = ""
    """The loop turns and calls that led here. With the site, it tells one task from another on every replay."""
    is_guarded: bool = False
    """Whether something around it will see a failure before the plan does."""
    depth: int = 0

    def within(self, scope: Scope, done: dict[Any, Any], path: str) -> "Frame":
        return Frame(scope, done, path, self.is_guarded, self.depth)

    def guarded(self) -> "Frame":
        return Frame(self.scope, self.done, self.path, True, self.depth)


@dataclass(eq=False, repr=False)
class Closure(Opaque):
    node: ast.FunctionDef | ast.Lambda
    scope: Scope
    defaults: dict[str, Any]
    name: str = "lambda"


@dataclass(eq=False, repr=False)
class Partial(Opaque):
    """A method with its owner, or `functools.partial`."""

    function: Any
    args: list[Any]
    named: dict[str, Any] = field(default_factory=dict)
    name: str = "function"


@dataclass(eq=False, repr=False)
class Stream(Opaque):
    """An iterator that is only a position, so that looking ahead in it can be undone."""

    at: Callable[[int], Any]  # Raises IndexError past the end.
    container: Any = None  # What `at` reads.
    parts: tuple["Stream | Generator", ...] = ()  # Of a zip, which has no use for `at`.
    is_strict: bool = False
    is_endless: bool = False
    refill: "Stream | None" = None  # Takes its place once it has been peeked at.
    position: int = 0
    label: Label = 0

    def extent(self) -> int:
        """The length of the lists that it reads, which a loop over it may add to."""
        return len(self.container) if isinstance(self.container, list) else sum(part.extent() for part in self.parts)


@dataclass(eq=False, repr=False)
class Generator(Opaque):
    """A comprehension under way: for each open loop, its iterator and how many items it has given."""

    node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
    scope: Scope
    path: str
    loops: list[tuple["Stream | Generator", int]]
    outlives_failure: bool = False  # As `map` does. A generator expression is finished by its first failure.
    refill: Stream | None = None
    label: Label = 0

    def extent(self) -> int:
        return self.loops[0][0].extent() if self.loops else 0
