"""The one count of a run's model calls and time, and the budgets that it is held to."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from ...configs import Settings
from ..storage.usage import ModelCall, usage


class BudgetSpentError(Exception):
    """Ends a run with what it has. It never reaches the caller."""


class Budgets:
    def __init__(self, settings: Settings) -> None:
        self.calls: dict[str, ModelCall] = {}
        self.spent: str | None = None  # The first budget that was hit.
        self._settings = settings
        self._origin = time.monotonic()
        self._lock = threading.Lock()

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
        self.calls = {call["id"]: ModelCall(**call) for call in calls} | self.calls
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
            spent = usage([*self.calls.values(), call])
            for budget, amount in (
                ("max_model_calls", spent["model_calls"]),
                ("max_tokens", spent["input_tokens"] + spent["output_tokens"]),
                ("max_cost", sum(one.cost or 0 for one in (*self.calls.values(), call))),
            ):
                if (limit := getattr(settings, budget)) and amount > limit:
                    raise self.hit(budget)
        self.add(call)

    def add(self, call: ModelCall) -> None:
        """From any thread. The dict is replaced, since another thread may be going through it."""
        with self._lock:
            self.calls = self.calls | {call.id: call}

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
