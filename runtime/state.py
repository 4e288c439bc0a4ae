"""The graphs' state. Only `messages`, `run` and `saved_plan` are public.

All of it is stored in checkpoints, so a change here needs a new version, and a step in migrations.py.
"""

from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired

from langchain_core.messages import AnyMessage
from langgraph.channels import EphemeralValue
from langgraph.graph import add_messages
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from ..models.endings import is_declined
from ..plan.errors import clip
from ..plan.report import Origin, PlanReport
from ..prompts.exchanges import Exchange
from .invocation import Draft, InvocationChannel, new_id
from .migrations import STATE_VERSION

Update = dict[str, Any]


class Input(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    saved_plan: NotRequired[Annotated[str | None, EphemeralValue]]  # Gone after one step, even if it is refused.


class Output(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    run: dict[str, Any]  # The run record.


class State(Input, Output):
    progress: dict[str, Any]  # A RunState.
    spending: Annotated[dict[str, Any], lambda _, latest: latest]  # The planner and the fetching unit both write it.
    draft: dict[str, Any] | None  # Apart from `progress`, since the fetching unit runs in the planner's step.
    ledger: str  # JSON text, which every checkpointer stores exactly, whatever a tool returned.
    results: dict[str, dict[str, str]]
    invocation: Annotated[str, InvocationChannel]


class RunState(BaseModel):
    """How far a run has come. A run is all the work on one request, through any pauses and crashes."""

    version: int = STATE_VERSION
    id: str = Field(default_factory=new_id)
    request: str
    request_id: str | None
    began: str = Field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="seconds"))
    next: Literal["retriever", "planner", "task_fetching_unit", "approval", "joiner", "__end__"] = "planner"
    origin: Origin = "planner"  # Of the plan in hand.
    reason: str = ""  # Why the plan in hand was asked for.
    wanted: list[str] = []  # Capabilities that retrieval should look for.
    tools: dict[str, str] = {}  # Every tool offered so far, with why.
    offered: list[str] = []  # Those offered for the plan in hand.
    plans: list[PlanReport] = []
    shown: list[str] = []  # Tasks that are already in the messages.
    exchanges: list[Exchange] = []  # That no message holds yet.
    informed_from: int | None = None  # The number of the first plan whose prompt held a tool's result.
    may_be_bare: bool = True  # Whether the plan in hand may lack its fence.
    doubt: str = ""  # Why the last reply was neither run nor shown.
    doubts: int = 0  # How many such replies there have been in a row.
    missing: str | None = None  # What the last reply said is missing, in place of a plan or an answer.
    answer: str | None = None
    is_worded_by_model: bool = False
    may_replan: bool = False
    halt: str | None = None  # Why no further plan is made.
    error: str | None = None

    @property
    def now(self) -> datetime:
        return datetime.fromisoformat(self.began)

    def count_plans(self, origin: Origin) -> int:
        return sum(plan.origin == origin for plan in self.plans)

    def take_words(self, draft: Draft) -> None:
        """Note a reply that holds no plan to run."""
        self.exchanges += [draft.exchange] if draft.exchange else []
        self.doubt, self.doubts = (draft.words, self.doubts + 1) if draft.kind == "unclear" else ("", self.doubts)
        if draft.kind in ("replan", "plan"):
            self.missing = draft.words if draft.kind == "replan" else clip(draft.text.strip(), 300)
        elif draft.kind == "answer" and draft.words:
            self.answer = f"{draft.words}\n\n(This answer is not whole: {draft.cut}.)" if draft.cut else draft.words
            self.is_worded_by_model = True
        elif draft.kind == "answer" and not draft.cut:
            self.halt = self.halt or "The model's answer was empty."
        elif draft.kind == "answer" and is_declined(draft.cut):
            self.halt = self.halt or f"There is no answer, because {draft.cut}."
