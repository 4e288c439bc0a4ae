"""A run's rows as its record has them, and the estimate of a whole job from its first rows."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from ...configs import Settings
from ...plan.ledger import Task
from .job_state import JobState
from .usage import ModelCall, usage

_OF_A_CALL = ("id", "tool", "args", "effect", "status")


def rows_of(job: JobState, tasks: Collection[Task], views: dict[str, dict[str, Any]]) -> list[dict[str, Any]]:
    """`views` has the tasks as the record shows them, by id."""
    filled = {task.preview for task in tasks}
    calls: dict[str | None, list[dict[str, Any]]] = defaultdict(list)
    for task in tasks if job.rows else ():
        if task.id in views and not (task.is_llm or task.is_early or task.id in filled):
            calls[task.row].append({name: views[task.id][name] for name in _OF_A_CALL})
    return [
        {
            "key": row["key"],
            "status": row["status"],
            "calls": calls[key],
            "result": row["result"],
            "error": row["error"],
        }
        for key, row in job.rows.items()
    ]


def estimate(
    job: JobState, tasks: Collection[Task], model_calls: Iterable[ModelCall], seconds: float, settings: Settings
) -> dict[str, Any] | None:
    """The rows' own calls grow with their number. The planning is paid once."""
    rows = sum(not row["is_passed_over"] for row in job.rows.values())
    if job.limit is None or rows <= job.limit:
        return None
    scale = rows / job.limit
    made = [task for task in tasks if task.row is not None and task.tries]
    span = max((task.ended for task in made), default=0) - min((task.started for task in made), default=0)
    calls = list(model_calls)
    whole = usage(calls)
    own = usage(call for call in calls if call.role == "llm")
    return {
        "tried": job.limit,
        "rows": rows,
        "seconds": round(seconds - span + max(span, _least_seconds(made, settings) * scale), 1),
        "tool_calls": round(sum(not task.is_llm for task in made) * scale),
        **{
            name: round(whole[name] + own[name] * (scale - 1))
            for name in ("model_calls", "input_tokens", "output_tokens")
        },
        "cost": None if whole["cost"] is None else whole["cost"] + own["cost"] * (scale - 1),
    }


def _least_seconds(tasks: list[Task], settings: Settings) -> float:
    """That these calls take in a long job, under the tightest of the limits."""
    bounds = [sum(task.ended - task.started for task in tasks) / settings.max_concurrency]
    for name, count in settings.tool_concurrency.items():
        bounds.append(sum(task.ended - task.started for task in tasks if task.tool == name) / count)
    for name, rate in settings.tool_rate.items():
        bounds.append(sum(name in (task.tool, task.source) for task in tasks) / rate)
    return max(bounds)
