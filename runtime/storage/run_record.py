"""The run record. docs/runs.md describes the format."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from ...configs import Settings
from ...configs.secrets import Redactor
from ...plan.ledger import FINISHED, Task
from .row_record import estimate, rows_of
from .run_state import RunState
from .shown import shown_arguments
from .usage import ModelCall, usage

RECORD_VERSION = 1
_INTERNAL = {"repairable", "results"}


def run_record(
    run: RunState,
    tasks: Collection[Task],
    model_calls: Iterable[ModelCall],
    *,
    seconds: float,
    budget: str | None,
    strategy: str,
    settings: Settings,
) -> dict[str, Any]:
    redact = Redactor()
    calls = sorted(model_calls, key=lambda call: call.started)
    status = {"approval": "paused", "__end__": "failed" if run.ending.error else "ok"}.get(run.next, "running")
    status = "paused" if run.waves.calls and status == "running" else status
    views = {task.id: task_view(task, redact) for task in tasks if task.status in (*FINISHED, "pending")}
    return {
        "version": RECORD_VERSION,
        "id": run.id,
        "status": status,
        "error": run.ending.error,
        "budget": budget,
        "request": run.request,
        "answer": run.ending.answer if run.next == "__end__" else None,
        "strategy": strategy,
        "began": run.began,
        "seconds": round(seconds, 4),
        "tools": list(run.retrieval.tools),
        "why": run.retrieval.tools,
        "plans": [plan.text for plan in run.plans],
        "rounds": [
            plan.model_dump(include={"origin", "reason", "errors", "steps"}, exclude={"steps": {"__all__": _INTERNAL}})
            for plan in run.plans
        ],
        "tasks": [view for view in views.values() if view["status"] != "pending"],
        "pending": [view for view in views.values() if view["status"] == "pending"],
        "job": run.job.name,
        "rows": rows_of(run.job, tasks, views),
        "estimate": estimate(run.job, tasks, calls, seconds, settings),
        "can_retry": run.job.can_retry,
        "usage": usage(calls),
        "calls": [call.model_dump(exclude={"id"}) for call in calls],
    }


def task_view(task: Task, redact: Redactor, *, with_result: bool = True) -> dict[str, Any]:
    if task.is_early:  # Nothing that it read is shown, nor what another such read put in its arguments.
        given = {name: value for name, value in task.args.items() if name not in task.sources}
        task = replace(task, args=given, shown=None, error=None)
    view = {
        "id": task.id,
        "plan": task.plan,
        "step": task.step,
        "row": task.row,
        "tool": task.tool,
        "args": shown_arguments(redact, task),
        "effect": task.effect,
        "needs": task.needs,
        "status": task.status,
        "error": task.error,
        "unknown_outcome": task.unknown_outcome,
        "edited": task.edited,
        "held": task.is_held,
        "reached": not task.is_early,
        "tries": task.tries,
        "started": round(task.started, 4),
        "ended": round(task.ended, 4),
    }
    return view | {"result": task.shown} if with_result else view
