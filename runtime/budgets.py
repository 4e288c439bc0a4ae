"""The one count of a run's model calls and time, and the budgets that it is held to."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from secrets import token_hex
from typing import Any, Literal

from langchain_core.messages import UsageMetadata
from pydantic import BaseModel, Field

from ..configs import Settings

Role = Literal["intents", "planner", "llm", "joiner"]


class BudgetSpentError(Exception):
    """Ends a run with what it has. It never reaches the caller."""


class ModelCall(BaseModel):
    id: str = Field(default_factory=lambda: token_hex(8))
    role: Role
    model: str
    started: float
    ended: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    estimated: bool = False
    cost: float | None = 0
    error: str | None = None


def usage(calls: Iterable[ModelCall]) -> dict[str, Any]:
    counted = [call for call in calls if not call.error or call.output_tokens]  # A refused call cost nothing.
    costs = [call.cost for call in counted if call.cost is not None]
    return {
        "model_calls": len(counted),
        "input_tokens": sum(call.input_tokens for call in counted),
        "output_tokens": sum(call.output_tokens for call in counted),
        "cached_tokens": sum(call.cached_tokens for call in counted),
        "cache_write_tokens": sum(call.cache_write_tokens for call in counted),
        "estimated": any(call.estimated for call in counted),
        "cost": sum(costs) if len(costs) == len(counted) else None,
    }


def usage_metadata(calls: Iterable[ModelCall]) -> UsageMetadata | None:
    """What providers reported, as LangChain's messages carry it."""
    if not (spent := usage(call for call in calls if not call.estimated))["model_calls"]:
        return None
    return UsageMetadata(
        input_tokens=spent["input_tokens"],
        output_tokens=spent["output_tokens"],
        total_tokens=spent["input_tokens"] + spent["output_tokens"],
        input_token_details={"cache_read": spent["cached_tokens"], "cache_creation": spent["cache_write_tokens"]},
    )


class Budgets:
    def __init__(self, settings: Settings) -> None:
        self.calls: dict[str, ModelCall] = {}
        self.spent: str | None = None  # The first budget that was hit.
        self._settings = settings
        self._origin = time.monotonic()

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
                ("max_cost", spent["cost"] or 0),
            ):
                if (limit := getattr(settings, budget)) and amount > limit:
                    raise self.hit(budget)
        self.calls[call.id] = call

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
