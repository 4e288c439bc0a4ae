"""What the nodes of one `invoke` or `stream` call share outside the state, where it could not be stored."""

import asyncio
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Any, Self
from weakref import WeakValueDictionary

from langgraph.channels import UntrackedValue
from pydantic import BaseModel, Field

from .budgets import Budgets
from .journal import Journal

INVOCATIONS: WeakValueDictionary[str, "Invocation"] = WeakValueDictionary()


def new_id() -> str:
    return token_hex(8)


class Draft(BaseModel):
    """A plan's whole text, before it is checked."""

    id: str = Field(default_factory=new_id)
    text: str = ""
    values: dict[str, Any] = {}  # Of a saved plan's parameters.
    cut: str | None = None  # Why it may not be whole.


@dataclass
class GraphStep:
    """The planner sends its text through `feed`, and then its whole draft or its failure."""

    journal: Journal
    draft_id: str = field(default_factory=new_id)
    feed: asyncio.Queue[str | Draft | BaseException] = field(default_factory=asyncio.Queue)


@dataclass
class Invocation:
    budgets: Budgets | None = None
    step: GraphStep | None = None
    large_values: dict[str, tuple[str, str]] = field(default_factory=dict)


class InvocationChannel(UntrackedValue[str]):
    """Keeps an Invocation alive for as long as the call lasts. The state holds only its key."""

    __slots__ = ("invocation",)

    def from_checkpoint(self, checkpoint: Any) -> Self:
        channel = super().from_checkpoint(checkpoint)
        channel.value = new_id()
        channel.invocation = INVOCATIONS[channel.value] = Invocation()
        return channel
