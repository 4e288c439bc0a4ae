"""Brings a thread's stored state up to the current version."""

from typing import Any

from ..configs import PlanfoldError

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
        state = state | {"spending": spending, "progress": progress | {"version": 2}}
    return state
