"""The limits on how many calls run at once, and on how many start in a second."""

import asyncio
import math
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext

from ...configs import Settings

MAX_RETRY_AFTER = 60
MOST_REFUSALS = 20
"""Of one call, while other calls of its tool get through."""
_SLOWER = 0.8
_FIRST_RATE = 5.0  # At least. One refusal of a lone call says little.
_LOWEST_RATE = 1.0
_PATIENCE_IN_A_JOB = 3  # Times `tool_retries`.


class Pace:
    """How often a tool's or a source's calls may start. A 429 lowers the rate, and each success raises it a little."""

    def __init__(self, limit: float = math.inf) -> None:
        self.lock = asyncio.Lock()
        self.rate = limit
        self.slowdowns_in_a_row = 0
        self._limit = limit
        self._next = 0.0
        self._starts: deque[float] = deque()  # Of the last second.
        self._slowed_at = -math.inf
        self._slowdowns = 0

    async def wait(self) -> None:
        while (delay := self._next - time.monotonic()) > 0:
            await asyncio.sleep(delay)

    def start(self) -> float:
        now = time.monotonic()
        self._next = max(self._next, now - min(0.002, 0.5 / self.rate)) + 1 / self.rate  # A sleep ends a little late.
        self._starts.append(now)
        while self._starts[0] < now - 1:
            self._starts.popleft()
        return now

    def accept(self) -> None:
        self.slowdowns_in_a_row = 0
        self.rate = min(self._limit, self.rate + (0.1 if self._slowdowns < 2 else 0.02))

    def refuse(self, started: float) -> None:
        if started <= self._slowed_at:  # It was of the same burst, and so did not get through as was counted.
            self.rate = max(self.rate - _SLOWER, min(self.rate, _FIRST_RATE))
            return
        lowest = min(_LOWEST_RATE if self._slowdowns else _FIRST_RATE, self._limit)
        self.rate = max(_SLOWER * min(self.rate, len(self._starts)), lowest)
        self._slowed_at = time.monotonic()
        self._slowdowns += 1
        self.slowdowns_in_a_row += 1

    def pause(self, seconds: float) -> None:
        self._next = max(self._next, time.monotonic() + seconds)


class Turn:
    """One call's place among those that run."""

    def __init__(self, pace: Pace, settings: Settings) -> None:
        self._pace = pace
        self._settings = settings
        self._started = pace.start()

    def accepted(self) -> None:
        self._pace.accept()

    def refused(self, error: Exception, *, is_in_row: bool) -> bool:
        """After a 429. Says whether the call should ask for another turn."""
        settings = self._settings
        pace = self._pace
        pace.refuse(self._started)
        asked = getattr(error, "retry_after", None)
        patience = settings.tool_retries * (_PATIENCE_IN_A_JOB if is_in_row else 1)
        if not patience or pace.slowdowns_in_a_row > patience or (asked or 0) > MAX_RETRY_AFTER:
            return False
        pace.pause(asked if asked is not None else 2 * settings.retry_backoff * 2 ** max(pace.slowdowns_in_a_row, 1))
        return True


class Slots:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._all = asyncio.Semaphore(settings.max_concurrency)
        self._by_tool = {name: asyncio.Semaphore(count) for name, count in settings.tool_concurrency.items()}
        self._paces = defaultdict(Pace, {name: Pace(rate) for name, rate in settings.tool_rate.items()})

    @asynccontextmanager
    async def taken(self, tool: str, source: str) -> AsyncIterator[Turn]:
        """A call that waits for its tool's rate takes no slot from another tool."""
        own = self._paces[tool]
        shared = [self._paces[source]] if source != tool and source in self._settings.tool_rate else []
        async with self._by_tool.get(tool) or nullcontext():
            await self._take_a_slot([own, *shared])
            try:
                for pace in shared:
                    pace.start()
                yield Turn(own, self._settings)
            finally:
                self._all.release()

    async def _take_a_slot(self, paces: list[Pace]) -> None:
        if all(pace.rate == math.inf for pace in paces):
            await self._all.acquire()
            if all(pace.rate == math.inf for pace in paces):
                return
            self._all.release()  # A 429 has come in the meantime.
        async with AsyncExitStack() as locks:
            for pace in paces:
                await locks.enter_async_context(pace.lock)
                await pace.wait()
            await self._all.acquire()
