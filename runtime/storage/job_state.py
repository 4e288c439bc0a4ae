"""What is stored of a run's rows, and what a retry needs to walk their plan again."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from .draft import Draft

JOB_KEY = "planfold_job"
"""In an agent's input."""


class JobInput(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, pattern=r"\S", max_length=200)
    limit: PositiveInt | None = None
    retry: Literal["failed", "rest"] | None = None
    """Whether the failed rows are made again, or only those that were never tried."""
    rows: list[str] = []
    """The keys of unknown or rejected rows that the user wants made after all."""


class JobPlan(BaseModel):
    """The plan that a retry goes back to, with all that it began with."""

    number: int
    draft: Draft
    exposure: int
    variables: dict[str, dict[str, str]]


class JobState(BaseModel):
    name: str | None = None
    limit: int | None = None
    rows: dict[str, dict[str, Any]] = {}
    """By key as text: the `key` itself, `status`, `result`, `error`, `plan`, `failed_calls` and `is_passed_over`."""
    plan: JobPlan | None = None
    stopped_by: Literal["limit", "failures"] | None = None
    has_unreached_rows: bool = False
    """Whether the plan ended before a further `each`, so that a row that is done may yet have work to come."""
    can_retry: bool = False
    is_retry_of_rows: bool = False
    failed_before: list[str] = []
    made_after_rows: list[str] = []

    @property
    def allows_another_plan(self) -> bool:
        return not (self.stopped_by or self.is_retry_of_rows)
