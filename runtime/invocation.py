"""What the nodes of one `invoke` or `stream` call share outside the state, where it could not be stored."""

import asyncio
from dataclasses import dataclass, field
from secrets import token_hex
from typing import TYPE_CHECKING, Any, Literal, Self
from weakref import WeakValueDictionary

from langgraph.channels import UntrackedValue
from pydantic import BaseModel, Field

from ..plan.errors import clip
from ..prompts.exchanges import Exchange
from .budgets import Budgets
from .journal import Journal

if TYPE_CHECKING:
    from .replying import AnswerStream, Replying

INVOCATIONS: WeakValueDictionary[str, "Invocation"] = WeakValueDictionary()


def new_id() -> str:
    return token_hex(8)


class Draft(BaseModel):
    """A whole reply, before its plan is checked."""

    id: str = Field(default_factory=new_id)
    kind: Literal["plan", "answer", "replan", "unclear"] = "plan"
    text: str = ""  # Of the plan.
    is_code: bool = False  # Otherwise there may be prose among its lines.
    words: str = ""  # As in a Reading.
    exchange: Exchange | None = None  # None if no model wrote it in this run.
    values: dict[str, Any] = {}  # Of a saved plan's parameters.
    cut: str | None = None  # Why it may not be whole.
    call_ids: list[str] = []  # By line, if the plan stands for native tool calls.
    reviewed_tools: list[str] = []  # Their tools, if middleware has seen those calls already.

    def not_run(self) -> "Draft":
        """Where no further plan can run, a plan only says what is missing."""
        if self.kind != "plan":
            return self
        return self.model_copy(update={"kind": "replan", "words": clip(self.text.strip(), 300)})


@dataclass(frozen=True)
class PlanBegins:
    """The text that follows is a new draft. Any before it was reasoning, or words."""

    draft_id: str
    is_code: bool
    call_ids: list[str] = field(default_factory=list)


Feed = asyncio.Queue[PlanBegins | str | Draft | BaseException]


@dataclass
class GraphStep:
    """The planner sends its text through `feed`, and then its whole draft or its failure."""

    journal: Journal
    feed: Feed = field(default_factory=asyncio.Queue)


@dataclass
class Invocation:
    budgets: Budgets | None = None
    step: GraphStep | None = None
    handed_over: "Replying | None" = None  # From the joiner to the planner.
    answer_stream: "AnswerStream | None" = None  # Of the last reply.
    response_format: Any = None  # If middleware has set another than the agent's.
    unwanted: Any = None  # The calls or the answer for which a hook has asked the model again.
    large_values: dict[str, tuple[str, str]] = field(default_factory=dict)


class InvocationChannel(UntrackedValue[str]):
    """Keeps an Invocation alive for as long as the call lasts. The state holds only its key."""

    __slots__ = ("invocation",)

    def from_checkpoint(self, checkpoint: Any) -> Self:
        channel = super().from_checkpoint(checkpoint)
        channel.value = new_id()
        channel.invocation = INVOCATIONS[channel.value] = Invocation()
        return channel
