"""Why a run is not `ok`, if it is not."""

from collections import Counter

from ...plan.errors import clip
from ...plan.ledger import Task
from .context import NodeContext


def why_it_failed(node: NodeContext, *, answered: bool) -> str | None:
    if node.budgets.spent:
        return node.budgets.describe(node.budgets.spent)
    if held := sum(task.awaits_a_yes for task in node.ledger.tasks.values()):
        return f"{'A call was' if held == 1 else f'{held:,} calls were'} held, and not made."
    return _of_the_plan(node, answered=answered) or _of_the_rows(node) or _of_the_writes(node)


def _of_the_plan(node: NodeContext, *, answered: bool) -> str | None:
    run = node.run
    tasks = node.ledger.tasks.values()
    last = run.plans[-1] if run.plans else None
    failures = last.failures if last else []
    if run.ending.ends_with_result:
        return None  # The calls after that result were not meant to be made.
    if not answered and (run.ending.halt or failures):
        return " ".join(filter(None, [run.ending.halt, *failures[:3]]))
    unfinished = [step for step in last.steps if step.status != "ok"] if last else []
    calls = [task for step in unfinished for id in step.tasks if (task := node.ledger.tasks.get(id))]
    lost = [task for task in calls if task.status in ("error", "skipped")]
    # An answer can make up for a read that failed, but not for a write, or for a step of a job that is run unwatched.
    matters = any(task.is_write or run.planning.origin == "saved" for task in lost) or run.job.is_retry_of_rows
    is_incomplete = last and (last.errors or matters or run.ending.halt)
    reached = [task for task in tasks if not task.is_early]
    if failures and (is_incomplete or not any(task.status in ("ok", "rejected") for task in reached)):
        return " ".join(filter(None, [run.ending.halt, failures[0]]))
    return None


def _of_the_rows(node: NodeContext) -> str | None:
    """A row that a person rejected is no failure, nor is one beyond the limit."""
    job = node.run.job
    counts = Counter(row["status"] for row in job.rows.values())
    told = {
        "failed": counts["failed"],
        "with an unknown outcome": counts["unknown"],
        "not tried": counts["waiting"] * (job.stopped_by != "limit"),
    }
    parts = [f"{count:,} {what}" for what, count in told.items() if count]
    return f"Of {len(job.rows):,} rows: {', '.join(parts)}." if parts else None


def _of_the_writes(node: NodeContext) -> str | None:
    """Caught or not, unless the very same call was made later."""
    writes = [task for task in node.ledger.tasks.values() if task.effect != "read" and task.tries]
    last_made = {task.meaning: task.started for task in writes if task.status == "ok"}

    def is_lost(task: Task) -> bool:
        return task.unknown_outcome or (task.status == "error" and last_made.get(task.meaning, -1) < task.started)

    lost = [task for task in writes if is_lost(task)]
    more = f" {len(lost) - 1:,} more did too." if len(lost) > 1 else ""
    return f"{lost[0].tool} failed: {clip(lost[0].error or '')}{more}" if lost else None
