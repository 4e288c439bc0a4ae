"""Brings a thread's stored state up to the current version."""

import json
from typing import Any

from ...configs import PlanfoldError
from ...configs.secrets import Redactor
from ...plan.ledger import Task
from ...plan.provenance.labels import EARLIER
from ...plan.provenance.prose import Exposure
from ...plan.storing import dump_value, load_value
from ...plan.values import is_error_shaped, to_text
from ...prompts.excerpt import excerpt
from .wave_state import as_wave_call

STATE_VERSION = 3


def require_known(version: object) -> None:
    if version not in range(1, STATE_VERSION + 1):
        raise PlanfoldError(f"This run was stored in format {version}, by a newer Planfold. Upgrade to continue it.")


def upgraded(state: Any) -> Any:
    if not (progress := state.get("progress")):
        return state
    require_known(progress.get("version"))
    if progress["version"] == 1:  # Its spending was part of the progress, and of the planner's draft.
        draft = state.get("draft") or {}
        calls = progress["calls"] + draft.get("calls", [])
        budget = progress["budget"] or draft.get("budget")
        spending = state.get("spending") or {"seconds": progress["seconds"], "calls": calls, "budget": budget}
        plans = [plan | {"findings": _findings(plan, state.get("results") or {})} for plan in progress["plans"]]
        state = state | {
            "spending": spending,
            "progress": progress | {"version": 2, "plans": plans, "informed_from": 1},
        }
    if progress["version"] < 3:
        state = state | {"progress": _progress_of_version_3(state["progress"], state.get("ledger") or "[]")}
    return state


def _progress_of_version_3(progress: dict[str, Any], ledger: str) -> dict[str, Any]:
    """Version 2 had all fields side by side, and ran hooks itself.

    Its "hooks" stage is now the wait for a wave's results.
    """
    is_with_hooks = progress["next"] == "hooks"
    tasks = (Task(**upgraded_task(entry)) for entry in json.loads(ledger) if is_with_hooks)
    calls = {task.id: as_wave_call(task, Redactor())[0].model_dump() for task in tasks if task.status == "pending"}
    flat = progress | {"why_unclear": progress.get("doubt", ""), "unclear_count": progress.get("doubts", 0)}
    return progress | {
        **dict.fromkeys(("retrieval", "planning", "conversation", "ending"), flat),  # Each takes its own fields.
        "version": 3,
        "next": "joiner" if is_with_hooks or progress.get("is_joining") else progress["next"],
        "outside": {"exposure": Exposure.PROSE * _had_results(progress)},
        "waves": {"calls": calls, "edited_plans": progress.get("edited_plans", [])},
    }


def _had_results(progress: dict[str, Any]) -> bool:
    """Version 2 knew only the number of the first plan whose prompt held a result, of any kind."""
    first = progress.get("informed_from")
    ended = sum(not plan.get("is_paused") for plan in progress["plans"])
    return first is not None and (ended >= first or progress["next"] == "__end__")


def upgraded_draft(draft: dict[str, Any]) -> dict[str, Any]:
    """Before version 3, a plan's clock was the run's start."""
    return {"began": 0.0} | draft


def upgraded_task(entry: dict[str, Any]) -> dict[str, Any]:
    if "result" in entry:
        entry = _task_of_version_2(entry)
    if "ended_at" not in entry:
        entry = _task_of_version_3(entry)
    return entry


def _task_of_version_2(entry: dict[str, Any]) -> dict[str, Any]:
    """Version 1 numbered its places otherwise, so the ledger matches these tasks by tool and arguments."""
    entry = dict(entry)
    result = entry.pop("result")
    return entry | {
        "place": "",
        "meaning": entry["key"],
        "is_write": entry["effect"] == "write",
        "value": dump_value(result),
        "shown": excerpt(result, 4000, redact=Redactor()),
        "is_error_shaped": is_error_shaped(result),
    }


def _task_of_version_3(entry: dict[str, Any]) -> dict[str, Any]:
    """An undeclared call is now a write. A read's place names the write before it, so that has changed too."""
    entry = entry | {"exposure": Exposure.PROSE * bool(entry["plan"])}
    entry["sources"] = {name: [EARLIER] for name in entry.pop("derived", ())}
    entry = entry if entry["is_write"] else entry | {"place": ""}
    return entry if entry["effect"] else entry | {"effect": "write", "is_write": True}


def _findings(plan: dict[str, Any], results: dict[str, Any]) -> list[dict[str, Any]]:
    """Version 1 wrote them afresh for each prompt."""
    found = []
    for step in plan["steps"]:
        values = [load_value(results[name]["value"]) for name in step["results"] if name in results]
        text = to_text(excerpt(values[0] if len(values) == 1 else values, 8000, redact=Redactor())) if values else None
        found.append({"heading": step["source"], "text": text, "remark": step["error"] or ""})
    return found
