"""What became of a plan and its steps. Reports are stored in checkpoints."""

from typing import Literal

from pydantic import BaseModel

from ..syntax import Kind

Origin = Literal["planner", "repair", "replan", "saved", "cache", "approved"]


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


class Finding(BaseModel):
    """A step's result or failure, cut to what a model is shown."""

    heading: str
    text: str | None = None
    remark: str = ""


class PlanReport(BaseModel):
    text: str
    origin: Origin
    reason: str = ""  # Why it was asked for, if it is not the first.
    began: float = 0.0  # What its clock started at, in seconds since 1970.
    errors: list[str] = []  # Why it did not pass the checker.
    steps: list[StepReport] = []
    is_paused: bool = False
    is_abandoned: bool = False  # Whether a hook or a tool ended it while it was paused.
    has_rows_left: bool = False
    is_cut: bool = False
    asked_for: list[str] = []  # What its find_tools() steps describe.
    unknown_tools: list[str] = []
    ending: str | None = None  # The one that it reached.
    findings: list[Finding] = []
    made_calls: bool = True  # Other than those that it reused.
    answer: str | None = None  # If it needs no model to word one.

    @property
    def failures(self) -> list[str]:
        return self.errors + [f"line {step.line}: {step.error}" for step in self.steps if step.status == "error"]
