"""Iterators, comprehensions and lazy generators. The first layer of the interpreter."""

import ast
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, ItemsView, Iterator, ValuesView
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from ..provenance.labels import ArgumentLabels
from ..syntax import Site
from ..values import UNKNOWN, JsonText, NotYet, View, known, shape
from .footprint import COMPREHENSIONS, local_names
from .limits import Meter, viewed
from .links import Links
from .lookahead import Lookahead
from .scopes import Frame, Generator, Scope, Stream

END: Any = object()
NOTHING: Any = object()  # A turn of a comprehension that gave no item.


class Iteration(ABC):
    links: Links

    def __init__(self, look: Lookahead, meter: Meter, sites: dict[ast.AST, Site]) -> None:
        self.look = look
        self.flow = look.flow
        self.meter = meter
        self.sites = sites
        self.eager_in = ""  # What is now using up an iterator that Python would read lazily.
        self.defined: set[str] = set()  # The names that the plan gives to functions, anywhere.
        self._numbers: dict[ast.AST, int] = {}
        self._globals: dict[ast.AST, frozenset[str]] = {}
        self._locals: dict[ast.AST, frozenset[str]] = {}

    @abstractmethod
    def evaluate(self, node: ast.expr, frame: Frame) -> Any: ...
    @abstractmethod
    def assign(self, target: ast.expr, value: Any, frame: Frame) -> None: ...
    @abstractmethod
    def call(
        self, function: Any, args: list[Any], named: dict[str, Any], frame: Frame, labels: ArgumentLabels | None = None
    ) -> Any:
        """Without `labels`, each argument has the label of all that the expression has read."""

    @abstractmethod
    def call_node(self, node: ast.Call, frame: Frame) -> Any: ...

    @abstractmethod
    def moment(self, *, is_exact: bool) -> datetime: ...
    @abstractmethod
    def print(self, text: str) -> None: ...
    @abstractmethod
    def note(self, text: str) -> None: ...
    @abstractmethod
    def end(self, kind: str, values: Callable[[], list[Any]]) -> None: ...

    def number(self, tree: ast.AST) -> None:
        for node in ast.walk(tree):
            if isinstance(node, (ast.Call, ast.For, ast.While, ast.Subscript, *COMPREHENSIONS)):
                self._numbers[node] = len(self._numbers) + 1
            match node:
                case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda()):
                    self.defined.add(name)

    def path_to(self, node: Any, frame: Frame) -> str:
        return f"{frame.path}/{node if isinstance(node, str) else self._numbers.get(node, 0)}"

    def inner(self, node: Any, frame: Frame) -> Frame:
        return frame.within(frame.scope, self.look.once(frame, (node, "frame"), dict), self.path_to(node, frame))

    def turns(self, frame: Frame, node: Any) -> Iterator[Frame]:
        path = self.path_to(node, frame)
        for position, done in self.look.turns(frame, (node, "turn")):
            self.meter.spend()
            yield frame.within(frame.scope, done, f"{path}.{position}")

    def locals_of(self, node: ast.AST) -> frozenset[str]:
        if node not in self._locals:
            self._locals[node] = local_names(node)
        return self._locals[node]

    def holds(self, test: ast.expr, frame: Frame) -> Any:
        """True, False or UNKNOWN. What follows is decided by it."""
        flow = self.flow
        outer = flow.begin()
        try:
            value = self.evaluate(test, frame)
            flow.read = flow.deciding(flow.read)
            flow.control |= flow.read
        finally:
            flow.end(outer)
        if value is UNKNOWN:
            return value
        return self.look.once(frame, (test, "holds"), lambda: bool(known(value)))

    @contextmanager
    def eagerly(self, what: str) -> Iterator[None]:
        outer = self.eager_in
        self.eager_in = what
        try:
            yield
        finally:
            self.eager_in = outer

    def stream(self, value: Any) -> Stream | Generator:
        """Its items have the label of what it was made from."""
        source = self._stream(known(value))
        if self.flow.read & ~source.label:
            self.look.touch(vars(source))["label"] |= self.flow.read
        return source

    def _stream(self, items: Any) -> Stream | Generator:
        if isinstance(items, Stream | Generator):
            return items
        if type(items) is JsonText:
            items.require_plain_text()
        if isinstance(items, list | tuple | str | bytes | range):
            return Stream(items.__getitem__, items)
        if not isinstance(items, dict | set | frozenset | deque | View):
            raise TypeError(f"Cannot loop over a value shaped {shape(items)}.")
        owner = viewed(items)
        copy = self.meter.admit(list(owner))

        def at(position: int) -> Any:
            if len(items) != len(copy):
                raise RuntimeError("The collection changed size during the loop.")
            key = copy[position]
            if isinstance(items, ValuesView | ItemsView):  # The loop may have changed a value that it has yet to reach.
                if key not in owner:
                    raise RuntimeError("The keys changed during the loop.")
                return owner[key] if isinstance(items, ValuesView) else (key, owner[key])
            return key

        return Stream(at, owner)

    def generator(self, node: ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp, frame: Frame) -> Generator:
        def start() -> Generator:
            loops = [(self.stream(self.evaluate(node.generators[0].iter, frame)), 0)]
            scope = Scope(frame.scope, self.locals_of(node))
            return Generator(node, scope, self.path_to(node, frame), loops)

        return self.look.once(frame, (node, "start"), start)

    def pull(self, source: Stream | Generator, frame: Frame) -> Any:
        """The next item, or END. One frame gives one item, however often the walk comes back to it."""
        return self.look.once(frame, (source, "item"), lambda: self._next(source, frame))

    def items(self, value: Any, frame: Frame, key: Any) -> list[Any]:
        """All that a loop over `value` gives. An iterator is used up."""
        return self.look.once(frame, (key, "items"), lambda: self._all(known(value), self.inner(key, frame)))

    def extend(self, owner: Any, value: Any, frame: Frame) -> None:
        """An iterator's items are added as they come, so each sees those before it."""
        try:
            if isinstance(value, Stream | Generator):
                self._drain(value, frame, owner)
            else:
                self.look.touch(owner).extend(self.items(value, frame, "added"))
        finally:
            self.look.change(owner)
        self.meter.reserve(8 * len(owner))

    def settled(self, value: Any, frame: Frame, key: Any) -> Any:
        return self.items(value, frame, key) if isinstance(value, Stream | Generator) else value

    def peek(self, source: Stream | Generator, frame: Frame, key: Any) -> list[Any]:
        """`len(zip(a, b))` and `zip(a, b)[0]` work, and leave the iterator its items."""

        def refilled() -> list[Any]:
            items = self.items(source, frame, key)
            self.look.touch(vars(source))["refill"] = Stream(items.__getitem__)
            return items

        return self.look.once(frame, (key, "peek"), refilled)

    def replayed(self, frame: Frame, key: str, work: Callable[..., Any]) -> Callable[..., Any]:
        """For a native function to call. When it is run again after a wait, it gets the same values at first."""
        results = self.look.once(frame, (key, "results"), list)
        earlier = iter(results.copy())
        turns = self.turns(frame, key)

        def call(*args: Any) -> Any:
            for result, label in earlier:
                self.flow.read |= label
                return result
            self.meter.read(result := work(next(turns), list(args)))
            self.look.touch(results).append((result, self.flow.read))
            return result

        return call

    def _next(self, source: Stream | Generator, frame: Frame) -> Any:
        maybe_changed = self.look.maybe_changed
        if id(source) in maybe_changed or (isinstance(source, Stream) and id(source.container) in maybe_changed):
            raise NotYet
        self.flow.read |= source.label
        if self.flow.changed and isinstance(source, Stream):
            self.flow.note(source.container)
        if source.refill:
            return self.pull(source.refill, frame)
        if isinstance(source, Generator):
            turns = self.turns(frame, source)
            try:
                while (item := self.advance(source, next(turns))) is NOTHING:
                    pass
            except Exception:
                self._finish(source)
                raise
            return item
        if source.parts:
            return self._next_row(source, frame)
        try:
            item = source.at(source.position)
        except IndexError:
            return END
        self.look.touch(vars(source))["position"] += 1
        if self.flow.changed:
            self.flow.note(viewed(item))
        return item

    def _finish(self, failed: Generator) -> None:
        if not failed.outlives_failure:
            self.look.touch(failed.loops).clear()

    def _next_row(self, rows: Stream, frame: Frame) -> Any:
        row = []
        for position, part in enumerate(rows.parts):
            if (item := self.pull(part, self.inner(str(position), frame))) is not END:
                row.append(item)
            elif not rows.is_strict:
                return END
        if 0 < len(row) < len(rows.parts):
            raise ValueError("zip() was given items of different lengths.")
        return tuple(row) or END

    def _all(self, value: Any, frame: Frame) -> list[Any]:
        if self.flow.changed:
            self.flow.note(viewed(value))
        if isinstance(value, list | tuple | str | bytes | range | dict | set | frozenset | deque | View):
            self.meter.reserve_items(len(value[: 10**15] if type(value) is range else value))
            return self.meter.admit(list(value))
        return self._drain(self.stream(value), frame, self.look.once(frame, "made", list))

    def _drain(self, source: Stream | Generator, frame: Frame, made: Any) -> Any:
        if isinstance(source, Generator) and not source.refill:
            return self._drain_past_misses(source, frame, made)
        for turn in self.turns(frame, "all"):
            if (item := self.pull(source, turn)) is END:
                break
            self.look.touch(made).append(item)
        return made

    def _drain_past_misses(self, generator: Generator, frame: Frame, made: list[Any]) -> list[Any]:
        """Goes on past an item that is not known yet, so that the reads of later items can start."""
        is_whole = True
        for turn in self.turns(frame, "all"):
            try:
                item = self.advance(generator, turn)
            except NotYet:
                is_whole = False
                self.look.skip(generator.scope, generator.node)
                continue
            except Exception:
                self._finish(generator)
                raise
            if item is END:
                break
            if item is not NOTHING:
                self.look.touch(made).append(item)
        if not is_whole:
            raise NotYet
        return made

    def advance(self, generator: Generator, turn: Frame) -> Any:
        """Take one item of the innermost open loop. Its label owes nothing to the items before it."""
        flow = self.flow
        outer = flow.read
        control = flow.control
        flow.read = generator.label
        try:
            return self._advance(generator, turn)
        finally:
            flow.read |= outer
            flow.control = control

    def _advance(self, generator: Generator, turn: Frame) -> Any:
        look = self.look
        node = generator.node
        loops = generator.loops
        if (level := look.once(turn, "level", lambda: len(loops) - 1)) < 0:
            return END
        item = look.once(turn, "item", lambda: self._take(loops, level, turn))
        self.flow.decide(self.flow.read)
        if item is END:
            return NOTHING
        frame = turn.within(generator.scope, turn.done, generator.path + "".join(f".{count}" for _, count in loops))
        self.assign(node.generators[level].target, item, frame)
        if not all(known(self.holds(test, frame)) for test in node.generators[level].ifs):
            return NOTHING
        if level + 1 < len(node.generators):
            source = self.stream(self.evaluate(node.generators[level + 1].iter, frame))
            look.touch(loops).append((source, 0))
            return NOTHING
        if isinstance(node, ast.DictComp):
            return self.evaluate(node.key, frame), self.evaluate(node.value, frame)
        return self.evaluate(node.elt, frame)

    def _take(self, loops: list[tuple[Any, int]], level: int, turn: Frame) -> Any:
        source, count = loops[level]
        try:
            item = self.pull(source, turn)
        except (NotYet, Exception) as error:
            if isinstance(error, NotYet) or isinstance(source, Stream):  # It has no more to give.
                del self.look.touch(loops)[level:]
            raise
        self.look.touch(loops)[level:] = [] if item is END else [(source, count + 1)]
        return item
