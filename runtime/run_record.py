"""The run record. docs/runs.md describes the format."""

import json
import re
from collections.abc import Collection
from typing import Any

from ..configs.secrets import Redactor
from ..plan.ledger import FINISHED, Task
from ..plan.values import to_text
from ..prompts.excerpt import excerpt
from .budgets import Budgets, usage
from .state import RunState

RECORD_VERSION = 1
_INTERNAL = {"repairable", "results"}
_ARGUMENT_BYTES = 20_000
_RESULT_BYTES = 4_000
_UNUSUAL = re.compile(r"\\u|NaN|Infinity")


def run_record(run: RunState, tasks: Collection[Task], budgets: Budgets, strategy: str) -> dict[str, Any]:
    redact = Redactor()
    calls = sorted(budgets.calls.values(), key=lambda call: call.started)
    status = {"approval": "paused", "__end__": "failed" if run.error else "ok"}.get(run.next, "running")
    return {
        "version": RECORD_VERSION,
        "id": run.id,
        "status": status,
        "error": run.error,
        "budget": budgets.spent,
        "request": run.request,
        "answer": run.answer if run.next == "__end__" else None,
        "strategy": strategy,
        "began": run.began,
        "seconds": round(budgets.clock(), 4),
        "tools": list(run.tools),
        "why": run.tools,
        "plans": [plan.text for plan in run.plans],
        "rounds": [
            plan.model_dump(include={"origin", "reason", "errors", "steps"}, exclude={"steps": {"__all__": _INTERNAL}})
            for plan in run.plans
        ],
        "tasks": [task_view(task, redact) for task in tasks if task.status in FINISHED],
        "pending": [task_view(task, redact) for task in tasks if task.status == "pending"],
        "usage": usage(budgets.calls.values()),
        "calls": [call.model_dump(exclude={"id"}) for call in calls],
    }


def task_view(task: Task, redact: Redactor, *, with_result: bool = True) -> dict[str, Any]:
    view = {
        "id": task.id,
        "plan": task.plan,
        "step": task.step,
        "tool": task.tool,
        "args": shown_arguments(redact, task),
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
    return view | {"result": task.shown} if with_result else view


def shown_arguments(redact: Redactor, task: Task) -> dict[str, Any]:
    if len(text := json.dumps(task.args)) < _RESULT_BYTES and not _UNUSUAL.search(text) and redact(text) == text:
        return storable(text)
    return {name: shown(value, redact, _ARGUMENT_BYTES) for name, value in task.args.items()}


def shown(value: Any, redact: Redactor, limit: int = _RESULT_BYTES) -> Any:
    if value is None or isinstance(value, float) or (isinstance(value, int) and abs(value) < 10**6):  # No secret.
        return value
    if isinstance(data := excerpt(value, limit, redact=redact), str) or isinstance(value, str):
        return to_text(data)
    text = redact(json.dumps(data))
    try:
        return storable(text)
    except ValueError:  # The secret was a number.
        return text


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= 18 or (len(digits) <= 20 and -(2**63) <= int(digits) < 2**64) else digits


storable = json.JSONDecoder(parse_int=_integer).decode
"""Reads JSON with each integer beyond 64 bits as text, since checkpointers cannot store one."""
