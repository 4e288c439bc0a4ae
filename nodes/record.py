"""The run record, and the same calls as chat messages. docs/runs.md describes the format."""

import json
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ..plan.ledger import FINISHED, Task
from ..plan.values import to_text
from .budgets import usage
from .excerpt import excerpt
from .run import Run

RECORD_VERSION = 1
_ARGUMENT_BYTES = 20_000
_RESULT_BYTES = 4_000
_MOST_MESSAGES = 500  # For one plan: a chat window has no use for more, and the record has them all.


def record(run: Run) -> dict[str, Any]:
    progress, tasks = run.progress, run.ledger.tasks.values()
    calls = sorted(run.session.calls.values(), key=lambda call: call.started)
    status = {"approval": "paused", "__end__": "failed" if progress.error else "ok"}.get(progress.next, "running")
    return {
        "version": RECORD_VERSION,
        "id": progress.id,
        "status": status,
        "error": progress.error,
        "budget": run.session.budget,
        "request": progress.request,
        "answer": progress.answer if progress.next == "__end__" else None,
        "strategy": run.agent.strategy,
        "began": progress.began,
        "seconds": round(run.session.clock(), 4),
        "tools": list(progress.tools),
        "why": progress.tools,
        "plans": [plan.text for plan in progress.plans],
        "rounds": [
            plan.model_dump(exclude={"text": True, "is_paused": True, "steps": {"__all__": {"repairable", "results"}}})
            for plan in progress.plans
        ],
        "tasks": [task_view(run, task) for task in tasks if task.status in FINISHED],
        "pending": [task_view(run, task) for task in tasks if task.status == "pending"],
        "usage": usage(run.session.calls.values()),
        "calls": [call.model_dump(exclude={"id"}) for call in calls],
    }


def task_view(run: Run, task: Task, *, with_result: bool = True) -> dict[str, Any]:
    view = {
        "id": task.id,
        "plan": task.plan,
        "step": task.step,
        "tool": task.tool,
        "args": _shown_arguments(run, task),
        "effect": task.effect,
        "needs": task.needs,
        "status": task.status,
        "error": task.error,
        "unknown_outcome": task.unknown_outcome,
        "edited": task.edited,
        "tries": task.tries,
        "started": round(task.started, 4),
        "ended": round(task.ended, 4),
    }
    return view | {"result": _shown(run, task.result, _RESULT_BYTES)} if with_result else view


def call_messages(run: Run, artifacts: dict[str, Any]) -> list[BaseMessage]:
    """The tool calls that have ended since the last such messages. Every call has its result, as providers require."""
    seen, known = set(run.progress.shown), run.agent.index.catalogue.by_name
    new = [
        task
        for task in run.ledger.tasks.values()
        if task.status in ("ok", "error", "rejected") and task.id not in seen and task.tool in known
    ]
    run.progress.shown += [task.id for task in new]
    if not (tasks := new[:_MOST_MESSAGES]):
        return []
    calls = [{"id": task.id, "name": task.tool, "args": _shown_arguments(run, task)} for task in tasks]
    note = f"The first {len(tasks)} of {len(new):,} calls." if len(new) > len(tasks) else ""
    return [
        AIMessage(note, tool_calls=calls, id=f"calls-{tasks[0].id}"),
        *(
            ToolMessage(
                to_text(_shown(run, task.result, _RESULT_BYTES)) if task.status == "ok" else task.error or "",
                id=f"result-{task.id}",
                tool_call_id=task.id,
                name=task.tool,
                status="success" if task.status == "ok" else "error",
                artifact=artifacts.get(task.id),
            )
            for task in tasks
        ),
    ]


def _shown_arguments(run: Run, task: Task) -> dict[str, Any]:
    return {name: _shown(run, value, _ARGUMENT_BYTES) for name, value in task.args.items()}


def _shown(run: Run, value: Any, limit: int) -> Any:
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**6):  # No secret.
        return value
    if isinstance(value, str):  # Before the cut, which could leave half of a secret.
        return excerpt(run.redact(value), limit) if len(value) <= limit else to_text(excerpt(run.redact(value), limit))
    text = run.redact(json.dumps(value))
    try:
        data = _STORABLE.decode(text)
        return data if len(text) <= limit else excerpt(data, limit)
    except ValueError:  # The secret was a number.
        return excerpt(text, limit)


def _storable(digits: str) -> int | str:
    """Checkpointers cannot store an integer beyond 64 bits."""
    return int(digits) if len(digits) <= 18 or (len(digits) <= 20 and -(2**63) <= int(digits) < 2**64) else digits


_STORABLE = json.JSONDecoder(parse_int=_storable)
