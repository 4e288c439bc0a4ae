"""Brings a thread's stored state up to the current version."""

from typing import Any

from ..configs import PlanfoldError
from ..configs.secrets import Redactor
from ..plan.values import dump_value, is_error_shaped, load_value, to_text
from ..prompts.excerpt import excerpt

STATE_VERSION = 2


def require_known(version: object) -> None:
    if version not in range(1, STATE_VERSION + 1):
        raise PlanfoldError(f"This run was stored in format {version}, by a newer Planfold. Upgrade to continue it.")


def upgraded(state: Any) -> Any:
    if not (progress := state.get("progress")):
        return state
    require_known(progress.get("version"))
    if progress["version"] == 1:  # Its spending was part of the progress, and of the planner's draft.
        draft = state.get("draft") or {}
        calls, budget = progress["calls"] + draft.get("calls", []), progress["budget"] or draft.get("budget")
        spending = state.get("spending") or {"seconds": progress["seconds"], "calls": calls, "budget": budget}
        plans = [plan | {"findings": _findings(plan, state.get("results") or {})} for plan in progress["plans"]]
        state = state | {
            "spending": spending,
            "progress": progress | {"version": 2, "plans": plans, "informed_from": 1},
        }
    return state


def upgraded_task(entry: dict[str, Any]) -> dict[str, Any]:
    """Version 1 numbered its places otherwise, so the ledger matches these tasks by tool and arguments."""
    if "result" not in entry:
        return entry
    result = (entry := dict(entry)).pop("result")
    entry |= {"place": "", "meaning": entry["key"], "is_write": entry["effect"] == "write", "value": dump_value(result)}
    return entry | {"shown": excerpt(result, 4000, redact=Redactor()), "is_error_shaped": is_error_shaped(result)}


def _findings(plan: dict[str, Any], results: dict[str, Any]) -> list[dict[str, Any]]:
    """Version 1 wrote them afresh for each prompt."""
    found = []
    for step in plan["steps"]:
        values = [load_value(results[name]["value"]) for name in step["results"] if name in results]
        text = to_text(excerpt(values[0] if len(values) == 1 else values, 8000, redact=Redactor())) if values else None
        found.append({"heading": step["source"], "text": text, "remark": step["error"] or ""})
    return found
