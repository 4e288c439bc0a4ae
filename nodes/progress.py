"""How far a run has come. It is stored in checkpoints, so a change here needs a new version and a migration."""

from datetime import datetime
from secrets import token_hex
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from ..configs import PlanfoldError
from ..plan.syntax import Kind

STATE_VERSION = 1
Role = Literal["intents", "planner", "llm", "joiner"]
Origin = Literal["planner", "repair", "replan", "saved", "cache"]


def new_id() -> str:
    return token_hex(8)


def require_version(version: object) -> None:
    if version != STATE_VERSION:
        raise PlanfoldError(f"This run was stored in format {version}, by a newer Planfold. Upgrade to continue it.")


class ModelCall(BaseModel):
    id: str = Field(default_factory=new_id)
    role: Role
    model: str
    started: float
    ended: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    estimated: bool = False
    cost: float | None = 0
    error: str | None = None

    @property
    def counts(self) -> bool:
        """A call that was refused outright cost nothing."""
        return not self.error or self.output_tokens > 0


class Draft(BaseModel):
    """A planner's whole reply."""

    id: str = Field(default_factory=new_id)
    text: str = ""
    values: dict[str, Any] = {}  # Of a saved plan's parameters.
    cut: str | None = None
    budget: str | None = None
    calls: list[ModelCall] = []


class StepReport(BaseModel):
    name: str
    line: int
    source: str
    kind: Kind
    status: Literal["waiting", "ok", "error", "skipped"]
    error: str | None = None
    repairable: bool = False
    notes: list[str] = []
    needs: list[str] = []
    reads: list[str] = []
    results: list[str] = []  # The names under which its values are kept.
    tasks: list[str] = []
    tools: dict[str, str] = {}  # The fingerprint of each tool that it names.


class PlanReport(BaseModel):
    text: str
    origin: Origin
    reason: str = ""  # Why it was asked for, if it is not the first.
    errors: list[str] = []  # Why it did not pass the checker.
    steps: list[StepReport] = []
    is_paused: bool = False

    @property
    def failures(self) -> list[str]:
        return self.errors + [f"line {step.line}: {step.error}" for step in self.steps if step.status == "error"]


class Progress(BaseModel):
    version: int = STATE_VERSION
    id: str = Field(default_factory=new_id)
    request: str
    request_id: str | None
    began: str = Field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="seconds"))
    seconds: float = 0  # Time spent working: waits for approval do not count.
    next: Literal["retriever", "planner", "task_fetching_unit", "approval", "joiner", "__end__"] = "planner"
    origin: Origin = "planner"  # Of the plan in hand.
    reason: str = ""  # Why the plan in hand was asked for.
    wanted: list[str] = []  # Capabilities that retrieval should look for.
    tools: dict[str, str] = {}  # Every tool offered so far, with why.
    offered: list[str] = []  # Those offered for the plan in hand.
    plans: list[PlanReport] = []
    calls: list[ModelCall] = []
    shown: list[str] = []  # Tasks that are already in the messages.
    answer: str | None = None  # Set if the joiner has nothing to work out.
    halt: str | None = None  # Why no further plan is made.
    budget: str | None = None
    error: str | None = None

    @classmethod
    def load(cls, stored: dict[str, Any]) -> Self:
        require_version(stored.get("version"))
        return cls.model_validate(stored)

    @property
    def now(self) -> datetime:
        return datetime.fromisoformat(self.began)

    def made(self, origin: Origin) -> int:
        return sum(plan.origin == origin for plan in self.plans)

    def plan_again(self, origin: Origin, reason: str, wanted: list[str]) -> None:
        self.next, self.origin, self.reason, self.wanted = "retriever", origin, reason, wanted
