"""Notes what a plan has made of its rows, and keeps what a retry will need."""

import time
from collections import Counter
from typing import Any

from ...plan.interpret.footprint import footprint
from ...plan.rows import STATUSES, JobRules, Row, Rows
from ...plan.schedule.scheduler import Outcome
from ..storage.draft import Draft
from ..storage.job_state import JobPlan
from ..storage.shown import shown
from .context import NodeContext
from .job_memory import JobMemory

_SECONDS_BETWEEN_EVENTS = 0.2
_FAULT_IN_A_RESULT = "{} gave a result that looks like an error."


class RowEvents:
    def __init__(self, node: NodeContext) -> None:
        self._node = node
        self._next = 0.0
        self._last: dict[str, int] = {}

    def send(self, rows: Rows, *, is_last: bool) -> None:
        now = time.monotonic()
        if not rows.by_form or (now < self._next and not is_last):
            return
        listed = [row for form in rows.by_form.values() for row in form]
        statuses = Counter(row.status for row in listed)
        counts = {status: statuses[status] for status in STATUSES}
        counts |= {"total": len(listed), "prepared": sum(row.status == "waiting" and row.is_prepared for row in listed)}
        if counts != self._last:
            self._node.emit("rows", **counts)
        self._last = counts
        self._next = now + max(_SECONDS_BETWEEN_EVENTS, 50 * (time.monotonic() - now))


async def job_rules(node: NodeContext) -> JobRules:
    job = node.run.job
    cut_off = {task.row for task in node.ledger.tasks.values() if task.unknown_outcome and task.row is not None}
    return JobRules(bool(job.name), job.limit, await JobMemory(node).passed_over(), {*job.failed_before, *cut_off})


def note_rows(node: NodeContext, draft: Draft, outcome: Outcome, exposure: int) -> None:
    """Call it before the plan's variables are stored."""
    run = node.run
    job = run.job
    number = len(run.plans) - 1
    rows = outcome.rows.merged()
    _complete(node, rows, number)
    job.rows |= {key: _stored(node, row, number) for key, row in rows.items()}
    run.plans[-1].has_rows_left = any(row.status != "done" and not row.is_passed_over for row in rows.values())
    if rows:
        job.stopped_by = outcome.rows.stopped_by
        job.has_unreached_rows = _has_unreached_rows(outcome)
    if rows or node.budgets.spent or not job.rows:
        variables = {name: node.results.stored[name] for name in outcome.loaded if name in node.results.stored}
        job.plan = JobPlan(number=number, draft=draft, exposure=exposure, variables=variables)


def can_retry(node: NodeContext) -> bool:
    """Not once a later plan has written, since it may have done the failed rows in another way."""
    job = node.run.job
    if not job.plan:
        return False
    is_left = node.budgets.spent or any(
        row["status"] != "done" and not row["is_passed_over"] for row in job.rows.values()
    )
    later = (task for task in node.ledger.tasks.values() if task.plan > job.plan.number)
    return bool(is_left) and not any(task.tries and task.effect != "read" for task in later)


def _complete(node: NodeContext, rows: dict[str, Row], plan: int) -> None:
    """With what only the ledger or the job's memory can tell."""
    memory = JobMemory(node)
    for key, row in rows.items():
        if row.status != "done" and (reason := memory.reason_against(key)):
            row.status = "skipped"
            row.error = reason
            row.is_passed_over = True
    for task in node.ledger.tasks.values():
        if not (task.plan == plan and task.row is not None and (row := rows.get(task.row))):
            continue
        if task.unknown_outcome:
            row.status = "unknown"
            row.error = f"{task.tool}: {task.error}"
        elif task.effect != "read" and task.tries and row.status == "done":
            caught = task.error and f"{task.tool} failed, and the plan went on: {task.error}"
            row.error = row.error or caught or (_FAULT_IN_A_RESULT.format(task.tool) if task.is_error_shaped else None)


def _stored(node: NodeContext, row: Row, plan: int) -> dict[str, Any]:
    return {
        "key": shown(row.key, node.redact) if isinstance(row.key, str | int) else str(row.key),
        "status": row.status,
        "result": shown(row.result, node.redact),
        "error": row.error and node.redact(row.error),
        "plan": plan,
        "failed_calls": sorted(row.failed_calls),
        "is_passed_over": row.is_passed_over,
    }


def _has_unreached_rows(outcome: Outcome) -> bool:
    written = [run.step for run in outcome.steps if "each" in footprint([run.step.node], {}).reads]
    is_cut_short = outcome.rows.stopped_by or any(run.status != "ok" for run in outcome.steps)
    return bool(is_cut_short) and len(written) > len(outcome.rows.by_form)
