"""How far a job's rows have come: counts, rate and time left."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from .plain import duration

_WINDOW = 10  # Seconds that the rate is taken over. It also forgets the rows that a resume walks past at once.
_SHORTEST_WINDOW = 0.5


class Progress:
    def __init__(self, limit: int | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self.total = 0
        self.settled = 0
        """The rows that have ended, or that only a person can take further."""
        self._limit = limit
        self._clock = clock
        self._counts: dict[str, Any] = {}
        self._samples: deque[tuple[float, int]] = deque()
        self._oldest = (0.0, 0)  # Of the samples, for the thread that draws.

    def update(self, event: dict[str, Any]) -> None:
        now = self._clock()
        settled = event["total"] - event["waiting"] + event["prepared"]
        self._samples.append((now, settled))
        while len(self._samples) > 2 and self._samples[1][0] < now - _WINDOW:
            self._samples.popleft()
        self._oldest = self._samples[0]
        self._counts = event
        self.settled = settled
        self.total = (
            min(event["total"], max(settled, self._limit + event["skipped"])) if self._limit else event["total"]
        )

    def text(self) -> str:
        counts = self._counts
        parts = [f"{counts['done']:,} done", f"{counts['failed']:,} failed"]
        others = {"skipped": "skipped", "unknown": "unknown", "prepared": "to approve"}
        parts += [f"{counts[name]:,} {word}" for name, word in others.items() if counts[name]]
        then, settled_then = self._oldest
        seconds = self._clock() - then
        if seconds >= _SHORTEST_WINDOW and settled_then < self.settled < self.total:
            rate = (self.settled - settled_then) / seconds
            parts.append(f"{rate:,.{0 if rate >= 10 else 1 if rate >= 1 else 2}f} a second")
            parts.append(f"{duration(max(1, (self.total - self.settled) / rate))} left")
        return f"{self.settled:,} of {self.total:,} rows: {', '.join(parts)}"
