"""The one count of a run's model calls and time, and the budgets that it is held to."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from ...configs import Settings
from ..storage.usage import ModelCall, usage


class BudgetSpentError(Exception):
    """Ends a run with what it has. It never reaches the caller."""


class Budgets:
    def __init__(self, settings: Settings) -> None:
        self._calls: dict[str, ModelCall] = {}
        self.spent: str | None = None  # The first budget that was hit.
        self._settings = settings
        self._origin = time.monotonic()
        self._lock = threading.Lock()
        self._unfinished: list[ModelCall] = []
        self._finished = Counter[str]()  # What the others have spent, by budget.

    @property
    def calls(self) -> dict[str, ModelCall]:
        """A copy, since another thread may add to them."""
        with self._lock:
            return dict(self._calls)

    @property
    def spent_on_models(self) -> bool:
        """Whether no model may be asked any more."""
        return self.spent not in (None, "max_tool_calls")

    def clock(self) -> float:
        """Seconds spent working: waits for approval do not count."""
        return time.monotonic() - self._origin

    def stored(self) -> dict[str, Any]:
        calls = [call.model_dump() for call in self.calls.values()]
        return {"seconds": self.clock(), "calls": calls, "budget": self.spent}

    def restore(self, seconds: float = 0, calls: Iterable[dict[str, Any]] = (), budget: str | None = None) -> None:
        """Take in what the run spent before a pause or a crash."""
        self._origin = min(self._origin, time.monotonic() - seconds)
        for call in calls:
            if call["id"] not in self._calls:
                self.add(ModelCall(**call))
        self.spent = self.spent or budget

    def hit(self, budget: str) -> BudgetSpentError:
        self.spent = self.spent or budget
        return BudgetSpentError(self.describe(budget))

    def describe(self, budget: str) -> str:
        return f"The run reached its budget ({budget} is {getattr(self._settings, budget)})."

    def admit(self, call: ModelCall) -> None:
        """Count a call before it is made, with its estimated input, so that parallel calls cannot overrun."""
        settings = self._settings
        if settings.max_model_calls or settings.max_tokens or settings.max_cost:
            with self._lock:
                unfinished = [one for one in self._unfinished if not one.ended]
                still = set(map(id, unfinished))
                self._finished.update(_spending([one for one in self._unfinished if id(one) not in still]))
                self._unfinished = unfinished
                spent = self._finished + _spending([*unfinished, call])
            for budget in ("max_model_calls", "max_tokens", "max_cost"):
                if (limit := getattr(settings, budget)) and spent[budget] > limit:
                    raise self.hit(budget)
        self.add(call)

    def add(self, call: ModelCall) -> None:
        """From any thread."""
        with self._lock:
            self._calls[call.id] = call
            self._unfinished.append(call)

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        limit = self._settings.max_seconds
        left = limit and limit - self.clock()
        if left is not None and left <= 0:
            raise self.hit("max_seconds")
        timer = asyncio.timeout(left)
        try:
            async with timer:
                yield
        except TimeoutError:
            if timer.expired():
                raise self.hit("max_seconds") from None
            raise


def _spending(calls: list[ModelCall]) -> Counter[str]:
    spent = usage(calls)
    cost: Any = sum(call.cost or 0 for call in calls)
    tokens = spent["input_tokens"] + spent["output_tokens"]
    return Counter(max_model_calls=spent["model_calls"], max_tokens=tokens, max_cost=cost)
