"""A retry is a resume that forgets the failed calls."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import ValidationError

from ...configs import UsageError
from ...configs.errors import did_you_mean
from ...plan.ledger import Ledger, Task
from ..storage.draft import Draft
from ..storage.job_state import JOB_KEY, JobInput, JobState
from ..storage.run_state import Ending
from .context import NodeContext


def job_input(node: NodeContext) -> JobInput:
    given: Any = node.state.get("opening") or node.state
    try:
        return JobInput.model_validate(given.get(JOB_KEY) or {})
    except ValidationError as error:
        problem = error.errors()[0]
        raise UsageError(
            f"The job's {'.'.join(map(str, problem['loc'])) or 'input'} is wrong: {problem['msg']}."
        ) from None


def begin_retry(node: NodeContext, asked: JobInput) -> Draft:
    """Opens the thread's last run again, at the plan that has the rows."""
    _require_retryable(node, asked)
    run = node.run
    job = run.job
    assert job.plan
    number = job.plan.number
    tasks = [task for task in node.ledger.tasks.values() if task.plan <= number]
    is_forgotten = _forgetting(job, asked, tasks)
    forgotten = {task.id for task in tasks if is_forgotten(task)}
    kept = [task for task in tasks if task.id not in forgotten and task.reuses not in forgotten]
    node.ledger = Ledger(map(vars, kept))

    job.made_after_rows = [task.id for task in _writes_after_rows(tasks, number) if task.id not in forgotten]
    job.failed_before = [key for key, row in job.rows.items() if row["status"] in ("failed", "unknown")]
    job.is_retry_of_rows = not node.budgets.spent
    job.limit = asked.limit
    job.stopped_by = None
    job.can_retry = False
    node.budgets.spent = None
    node.results.stored |= job.plan.variables
    del run.plans[number + 1 :]
    run.plans[-1].is_paused = True
    run.planning.origin = run.plans[-1].origin
    run.planning.why_unclear = ""
    run.planning.missing = None
    run.ending = Ending()
    return job.plan.draft


def _require_retryable(node: NodeContext, asked: JobInput) -> None:
    progress = node.state.get("progress")
    if not progress:
        raise UsageError("This thread has no run to retry. Give the run's own thread_id, and the same checkpointer.")
    job = node.run.job
    if node.run.next != "__end__":
        raise UsageError("This run has not ended, so resume it. It can be retried afterwards.")
    if not job.can_retry:
        raise UsageError("This run has nothing to retry: no row is left, or a later plan has made writes of its own.")
    for key in asked.rows:
        if key not in job.rows:
            raise UsageError(f"This run has no row '{key}'.{did_you_mean(key, list(job.rows)[:5000])}")
        if job.rows[key]["status"] == "done":
            raise UsageError(f"Row '{key}' is done, so it is not made again. Leave it out.")


def _forgetting(job: JobState, asked: JobInput, tasks: list[Task]) -> Callable[[Task], bool]:
    named = set(asked.rows)
    failed = {key: row for key, row in job.rows.items() if row["status"] == "failed"}
    failed_calls = {id for row in failed.values() for id in row["failed_calls"]}
    last_writes = {task.row: task.ended for task in sorted(tasks, key=lambda task: task.ended) if _has_written(task)}

    def is_forgotten(task: Task) -> bool:
        if task.unknown_outcome or task.status == "rejected":
            return task.row in named or task.awaits_a_yes
        if task.status == "skipped":
            return True
        if task.row is None:
            return task.status == "error" and not task.was_caught and task.draft == (job.plan and job.plan.draft.id)
        if task.row in failed and (asked.retry == "failed" or task.row in named):
            if failed[task.row]["failed_calls"]:
                return task.id in failed_calls
            # The plan itself raised: at what it read since its last write, or at an error which that write returned.
            is_last = task.ended >= last_writes.get(task.row, 0)
            return is_last and (task.effect == "read" or task.is_error_shaped)
        return False

    return is_forgotten


def _has_written(task: Task) -> bool:
    return task.effect != "read" and bool(task.tries)


def _writes_after_rows(tasks: Iterable[Task], plan: int) -> list[Task]:
    own = [task for task in tasks if task.plan == plan]
    first_line = min((task.line for task in own if task.row is not None), default=math.inf)
    return [task for task in own if task.row is None and _has_written(task) and task.line >= first_line]
