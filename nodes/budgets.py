"""Counts what a run spends, and holds it to its budgets."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from ..configs import Settings
from .progress import ModelCall
from .session import Session


class BudgetSpentError(Exception):
    """Ends a run with what it has. It never reaches the caller."""


def usage(calls: Iterable[ModelCall]) -> dict[str, Any]:
    counted = [call for call in calls if call.counts]
    costs = [call.cost for call in counted if call.cost is not None]
    return {
        "model_calls": len(counted),
        "input_tokens": sum(call.input_tokens for call in counted),
        "output_tokens": sum(call.output_tokens for call in counted),
        "cached_tokens": sum(call.cached_tokens for call in counted),
        "estimated": any(call.estimated for call in counted),
        "cost": sum(costs) if len(costs) == len(counted) else None,
    }


class Budgets:
    def __init__(self, settings: Settings, session: Session) -> None:
        self._settings, self._session = settings, session

    def hit(self, budget: str) -> BudgetSpentError:
        self._session.budget = self._session.budget or budget
        return BudgetSpentError(self.describe(budget))

    def describe(self, budget: str) -> str:
        return f"The run reached its budget ({budget} is {getattr(self._settings, budget)})."

    def admit(self, call: ModelCall) -> None:
        """Count a call before it is made, with its estimated input, so that parallel calls cannot overrun."""
        settings = self._settings
        if settings.max_model_calls or settings.max_tokens or settings.max_cost:
            spent = usage([*self._session.calls.values(), call])
            for budget, amount in (
                ("max_model_calls", spent["model_calls"]),
                ("max_tokens", spent["input_tokens"] + spent["output_tokens"]),
                ("max_cost", spent["cost"] or 0),
            ):
                if (limit := getattr(settings, budget)) and amount > limit:
                    raise self.hit(budget)
        self._session.calls[call.id] = call

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        limit = self._settings.max_seconds
        left = limit and limit - self._session.clock()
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
