"""What the nodes of one `invoke` or `stream` call share outside the state, where it could not be stored."""

import asyncio
from dataclasses import dataclass, field
from typing import Any, Protocol, Self
from weakref import WeakValueDictionary

from langchain_core.messages import AIMessage
from langgraph.channels import UntrackedValue

from ...plan.schedule.slots import Slots
from ..storage.claims import Claims
from ..storage.draft import Draft, new_id
from ..storage.journal import Journal
from .answer_stream import AnswerStream
from .budgets import Budgets

INVOCATIONS: WeakValueDictionary[str, "Invocation"] = WeakValueDictionary()


@dataclass(frozen=True)
class PlanBegins:
    """The text that follows is a new draft. Any before it was reasoning, or words."""

    draft_id: str
    is_code: bool
    call_ids: list[str]
    began: float


Feed = asyncio.Queue[PlanBegins | str | Draft | BaseException]


class ReplyUnderWay(Protocol):
    feed: Feed
    task: asyncio.Task[Draft]


@dataclass
class GraphStep:
    """The planner sends its text through `feed`, and then its whole draft or its failure."""

    journal: Journal
    feed: Feed = field(default_factory=asyncio.Queue)
    has_replied: bool = False  # Inside LangChain's agent, where a hook may ask twice in one step.


@dataclass
class Invocation:
    budgets: Budgets | None = None
    step: GraphStep | None = None
    handed_over: ReplyUnderWay | None = None  # From the joiner to the planner.
    answer_stream: AnswerStream | None = None  # Of the last reply.
    last_reply: AIMessage | None = None  # As the provider sent it.
    large_values: dict[str, tuple[str, str]] = field(default_factory=dict)
    slots: Slots | None = None
    job_claims: Claims | None = None
    # Inside LangChain's agent.
    made_calls: dict[str, dict[str, Any]] = field(default_factory=dict)  # What is known of each, by id.


class InvocationChannel(UntrackedValue[str]):
    """Keeps an Invocation alive for as long as the call lasts. The state holds only its key."""

    __slots__ = ("invocation",)

    def from_checkpoint(self, checkpoint: Any) -> Self:
        channel = super().from_checkpoint(checkpoint)
        channel.value = new_id()
        channel.invocation = INVOCATIONS[channel.value] = Invocation()
        return channel
