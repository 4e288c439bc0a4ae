"""What the nodes of one invocation share outside the state, where it could not be stored."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any, Self
from weakref import WeakValueDictionary

from langgraph.channels import UntrackedValue

from .journal import Journal
from .progress import Draft, ModelCall, new_id

_sessions: WeakValueDictionary[str, "Session"] = WeakValueDictionary()


@dataclass
class Stage:
    """One graph step. The planner sends its text through `feed`, and then its whole draft or its failure."""

    journal: Journal
    draft_id: str = field(default_factory=new_id)
    feed: asyncio.Queue[str | Draft | BaseException] = field(default_factory=asyncio.Queue)


class Session:
    def __init__(self) -> None:
        self.calls: dict[str, ModelCall] = {}
        self.budget: str | None = None  # The first budget that was hit.
        self.stage: Stage | None = None
        self._origin = time.monotonic()

    @staticmethod
    def named(token: str) -> "Session":
        return _sessions[token]

    def clock(self) -> float:
        return time.monotonic() - self._origin

    def catch_up(self, seconds: float, calls: list[ModelCall]) -> None:
        """Take in what earlier invocations of the same run spent."""
        self._origin = min(self._origin, time.monotonic() - seconds)
        self.calls = {call.id: call for call in calls} | self.calls


class SessionChannel(UntrackedValue[str]):
    """Gives each invocation a new session, which lives as long as it does. The state holds only a string."""

    __slots__ = ("session",)

    def from_checkpoint(self, checkpoint: Any) -> Self:
        channel = super().from_checkpoint(checkpoint)
        channel.value = new_id()
        channel.session = _sessions[channel.value] = Session()
        return channel
