"""Labels say which tools a value comes from. The interpreter carries them along with every value.

A label is a set of bits, two for each source: the value was made from it, or the source only decided it, as the test of
a branch does.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..values import Holder, JsonText

T = TypeVar("T")
Label = int

OUTSIDE = "outside text"
"""Beside the tool whose result held some."""
STEERED = "a model that read outside text"
EARLIER = "an earlier result"
"""For a value that was stored before values had labels."""
_MISSING = "missing "  # Before a tool whose result has not come yet.
_DECIDED = "?"  # Before a stored source that only decided the value.


@dataclass
class ArgumentLabels:
    positional: list[Label] = field(default_factory=list)
    named: dict[str, Label] = field(default_factory=dict)


class Flow:
    def __init__(self) -> None:
        self.read: Label = 0
        """Of all that the expression in hand has read so far."""
        self.control: Label = 0
        """Of all that decided that the walk is here."""
        self.changed: dict[int, tuple[Any, Label]] = {}
        """By id, each container with the label of what has been put in it."""
        self._bits: dict[str, Label] = {}
        self._made_from: Label = 0  # The first bit of every source.
        self._to_undo: dict[int, Label] = {}

    def of(self, *sources: str) -> Label:
        label = 0
        for source in sources:
            if source not in self._bits:
                self._bits[source] = 1 << 2 * len(self._bits)
                self._made_from |= self._bits[source]
            label |= self._bits[source]
        return label

    def knows(self, source: str) -> bool:
        return source in self._bits

    def has(self, label: Label, source: str) -> bool:
        return bool(label & 3 * self._bits.get(source, 0))

    def is_data(self, label: Label) -> bool:
        """Whether the value holds anything of a result."""
        return bool(label & self._made_from)

    def deciding(self, label: Label) -> Label:
        return ((label | label >> 1) & self._made_from) << 1

    def steering(self, label: Label) -> Label:
        """What is left of it if only a steered model's decision counts."""
        return self._bits[STEERED] << 1 if self.has(label, STEERED) else 0

    def without(self, label: Label, *sources: str) -> Label:
        return label & ~sum(3 * self._bits.get(source, 0) for source in sources)

    def sources(self, label: Label) -> list[str]:
        found = (source for source, bit in self._bits.items() if label & 3 * bit)
        return [source for source in found if source != OUTSIDE and not source.startswith(_MISSING)]

    def note_missing(self, tool: str) -> None:
        self.read |= self.of(_MISSING + tool)

    def missing(self, label: Label) -> list[str]:
        """The tools whose results an unknown value waits for."""
        found = (source for source, bit in self._bits.items() if label & bit)
        return [source.removeprefix(_MISSING) for source in found if source.startswith(_MISSING)]

    def stored(self, label: Label) -> list[str]:
        return [_DECIDED * (not label & bit) + source for source, bit in self._bits.items() if label & 3 * bit]

    def restored(self, stored: Iterable[str]) -> Label:
        label = 0
        for source in stored:
            label |= self.of(source.removeprefix(_DECIDED)) << source.startswith(_DECIDED)
        return label

    def begin(self) -> Label:
        """Starts to note what a part of an expression reads. Give the result to `end`."""
        outer = self.read
        self.read = 0
        return outer

    def end(self, outer: Label) -> Label:
        own = self.read
        self.read |= outer
        return own

    def labelled(self, work: Callable[[], T]) -> tuple[T, Label]:
        outer = self.begin()
        try:
            value = work()
        finally:
            label = self.end(outer)
        return value, label

    def decide(self, label: Label) -> None:
        if label:
            self.control |= self.deciding(label)
            self.read |= self.steering(label)

    def note(self, value: Any) -> None:
        """A container is being read, under whichever name."""
        if isinstance(value, Holder):
            value = value.contents
        elif type(value) is JsonText:
            value = vars(value).get("data")
        if found := self.changed.get(id(value)):
            self.read |= found[1]

    def change(self, container: Any, *, is_ahead: bool) -> None:
        self.add(container, self.read | self.control, is_ahead=is_ahead)

    def add(self, container: Any, label: Label, *, is_ahead: bool) -> None:
        _, old = self.changed.get(id(container), (None, 0))
        new = old | label
        if new != old:
            self.changed[id(container)] = container, new
            if is_ahead:
                self._to_undo.setdefault(id(container), old)

    def roll_back(self) -> None:
        for key, old in self._to_undo.items():
            container, _ = self.changed.pop(key)
            if old:
                self.changed[key] = container, old
        self._to_undo.clear()
        self.read = self.control = 0
