"""How far a run has come. It is stored, so a change here needs a new version, and a step in migrations.py."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from ...models.providers.endings import is_providers_doing
from ...plan.schedule.report import Origin, PlanReport
from ...prompts.exchanges import Exchange
from .draft import Draft, new_id
from .job_state import JobState
from .migrations import STATE_VERSION
from .outside_state import OutsideState
from .wave_state import WaveState


class Retrieval(BaseModel):
    """The retriever's part."""

    wanted: list[str] = []
    """Capabilities that it should look for."""
    tools: dict[str, str] = {}
    """Every tool offered so far, with why."""
    offered: list[str] = []
    """Those offered for the plan in hand."""
    named: list[str] = []
    """The doubtful ones, of which it gets only the names."""


class Planning(BaseModel):
    """Why the planner is asked, and what came of its last reply."""

    origin: Origin = "planner"
    """Of the plan in hand."""
    reason: str = ""
    """Why the plan in hand was asked for."""
    may_be_bare: bool = True
    """Whether the plan in hand may lack its fence."""
    why_unclear: str = ""
    """Why the last reply was neither run nor shown."""
    unclear_count: int = 0
    """How many such replies there have been in a row."""
    missing: str | None = None
    """What the last reply said is missing, in place of a plan or an answer."""
    may_replan: bool = False


class Conversation(BaseModel):
    """What the messages hold so far, and what they still lack."""

    shown: list[str] = []
    """The tasks that are in the messages."""
    exchanges: list[Exchange] = []
    """Those that no message holds yet."""
    billed: list[str] = []
    """The model calls whose tokens a message carries."""
    open_message: str | None = None
    """The id of the one whose calls still lack results."""


class Ending(BaseModel):
    """The joiner's part."""

    answer: str | None = None
    is_worded_by_model: bool = False
    halt: str | None = None
    """Why no further plan is made."""
    error: str | None = None
    ends_with_result: bool = False
    """Whether a tool's result ends the run, so that no answer follows."""


class RunState(BaseModel):
    """A run is all the work on one request, through any pauses and crashes."""

    version: int = STATE_VERSION
    id: str = Field(default_factory=new_id)
    request: str
    request_id: str | None
    began: str = Field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="seconds"))
    next: Literal["retriever", "planner", "task_fetching_unit", "approval", "joiner", "__end__"] = "planner"
    plans: list[PlanReport] = []
    first_checkpoint: str = ""
    """Its smallest one."""
    retrieval: Retrieval = Retrieval()
    planning: Planning = Planning()
    conversation: Conversation = Conversation()
    ending: Ending = Ending()
    job: JobState = JobState()
    outside: OutsideState = OutsideState()
    waves: WaveState = WaveState()
    """Only inside LangChain's agent."""

    @property
    def now(self) -> datetime:
        return datetime.fromisoformat(self.began)

    @property
    def wants_another_plan(self) -> bool:
        """Whether the joiner's reply, which is no answer, leads to a further plan."""
        planning = self.planning
        is_asked_for = bool(planning.why_unclear) or planning.missing is not None
        return self.ending.answer is None and is_asked_for and planning.may_replan

    @property
    def first_plan_to_mend(self) -> int:
        """The plan in hand mends the plans that stopped, back to the last one that made calls and ended well.

        The calls that a user's yes let through are what was left of a plan that stopped.
        """
        first = len(self.plans)
        for number, plan in reversed([*enumerate(self.plans)]):
            if plan.failures or plan.is_abandoned or plan.has_rows_left or plan.origin == "approved":
                first = number
            elif any(step.tasks for step in plan.steps):
                break
        return first

    def count_plans(self, origin: Origin) -> int:
        return sum(plan.origin == origin for plan in self.plans)

    def take_words(self, draft: Draft) -> None:
        """Note a reply that holds no plan to run."""
        planning = self.planning
        ending = self.ending
        if draft.exchange:
            self.conversation.exchanges.append(draft.exchange)
        planning.why_unclear = ""
        if draft.kind == "unclear":
            planning.why_unclear = draft.words
            planning.unclear_count += 1
        elif draft.kind in ("replan", "plan"):
            planning.missing = draft.not_run().words
        elif draft.words:
            ending.answer = f"{draft.words}\n\n(This answer is not whole: {draft.cut}.)" if draft.cut else draft.words
            ending.is_worded_by_model = True
        elif not draft.cut:
            ending.halt = ending.halt or "The model's answer was empty."
        elif is_providers_doing(draft.cut):
            ending.halt = ending.halt or f"There is no answer, because {draft.cut}."
