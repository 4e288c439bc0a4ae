"""Which rows of one `each` a pass has to walk. Only those with news are, so that time grows linearly with the rows."""

from collections.abc import Iterator

from ..ledger import FINISHED, Task

_FIRST_JUDGED = 20
_LAST_JUDGED = 50
_NEARLY_ALL = 0.9


class RowQueue:
    """It outlives a pass, and nothing in it is taken back."""

    def __init__(self, count: int, concurrency: int) -> None:
        self.stopped_from = count
        """From here on no row starts a call, because nearly all before it have failed."""
        self._count = count
        self._concurrency = concurrency
        self._in_flight: dict[int, list[Task]] = {}
        self._failed: set[int] = set()
        self._next = 0
        self._judged = 0  # In the rows' order, since failures often come back first.
        self._generation = 0

    @property
    def has_more(self) -> bool:
        return bool(self._in_flight) or self._next < self._count

    def due(self, first: int, generation: int) -> Iterator[int]:
        """From `first` on: the rows whose calls have ended, and then as many further ones as there is room for."""
        if generation != self._generation:
            self._generation = generation
            self._next = first
            self._judged = min(self._judged, first)
        under_way = [place for place in self._in_flight if first <= place < self._next]
        yield from sorted(place for place in under_way if any(t.status in FINISHED for t in self._in_flight[place]))
        while self._next < self._count and self._has_room():
            yield self._next

    def note(self, position: int, in_flight: list[Task], *, has_failed: bool) -> None:
        self._next = max(self._next, position + 1)
        self._in_flight.pop(position, None)
        if in_flight:
            self._in_flight[position] = in_flight
        if has_failed:
            self._failed.add(position)
        while self._judged < self._next and self._judged not in self._in_flight:
            self._judged += 1
            if self._is_nearly_all_failing():
                self.stopped_from = min(self.stopped_from, self._next)

    def _has_room(self) -> bool:
        if self._next in self._in_flight:
            return True
        if self._judged < _FIRST_JUDGED:  # The first rows show whether the job works at all.
            return self._next < max(self._concurrency, _FIRST_JUDGED)
        return len(self._in_flight) < 2 * self._concurrency

    def _is_nearly_all_failing(self) -> bool:
        last = range(max(0, self._judged - _LAST_JUDGED), self._judged)
        if self._judged < _FIRST_JUDGED or len(self._failed) < _NEARLY_ALL * len(last):
            return False
        return len(self._failed.intersection(last)) >= _NEARLY_ALL * len(last)
