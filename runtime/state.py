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

from ..plan.report import Origin, PlanReport
from .invocation import InvocationChannel, new_id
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
    answer: str | None = None
    may_replan: bool = False
    halt: str | None = None  # Why no further plan is made.
    error: str | None = None

    @property
    def now(self) -> datetime:
        return datetime.fromisoformat(self.began)

    def count_plans(self, origin: Origin) -> int:
        return sum(plan.origin == origin for plan in self.plans)
