"""The rows that `each` gives a run, and what has become of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from .ledger import Task

RowStatus = Literal["waiting", "done", "failed", "skipped", "unknown"]
STATUSES: tuple[RowStatus, ...] = ("done", "skipped", "waiting", "failed", "unknown")
"""From best to worst."""


@dataclass(slots=True)
class Row:
    key: Any
    status: RowStatus = "waiting"
    result: Any = None
    error: str | None = None
    failed_calls: Collection[str] = ()
    """The ids of the calls whose exceptions ended it."""
    is_prepared: bool = False
    """Whether it has come as far as it can without a decision."""
    is_passed_over: bool = False
    """Whether another run of the job has it."""


@dataclass(slots=True)
class RowWalk:
    """One walk through one row."""

    key: str
    is_stopped: bool
    """Whether it may only go over the calls that it has begun."""
    in_flight: list[Task] = field(default_factory=list)
    needs_a_person: bool = False


@dataclass(frozen=True)
class JobRules:
    is_named: bool = False
    limit: int | None = None
    passed_over: Mapping[str, str] = field(default_factory=dict)
    """By key, why a row is not run."""
    failed_before: Collection[str] = ()
    """The keys whose failure says nothing about the other rows: it came before a retry, or from a crash."""


@dataclass
class Rows:
    """Of one plan."""

    rules: JobRules
    concurrency: int
    most: int
    by_form: dict[str, list[Row]] = field(default_factory=dict)
    """For each `each`, by its place in the plan."""
    walk: RowWalk | None = None
    """Of the row that the pass is in."""
    generation: int = 0
    """Goes up when rows that had nothing in flight may be able to go on."""
    has_more: bool = False
    """Whether the last look ahead left rows under way or not begun."""
    stopped_by: Literal["limit", "failures"] | None = None

    def merged(self) -> dict[str, Row]:
        """Rows of several forms that share a key are one row, which is as bad as its worst part."""
        merged: dict[str, Row] = {}
        for rows in self.by_form.values():
            for row in rows:
                other = merged.get(str(row.key))
                if not other or STATUSES.index(row.status) >= STATUSES.index(other.status):
                    merged[str(row.key)] = row
        return merged
