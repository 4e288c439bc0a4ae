"""Saves the plan of a run, and makes the input that runs it again."""

import ast
import os
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..configs import UsageError
from ..plan.check.parameters import generalise
from ..plan.interpret.footprint import footprint
from ..plan.saved import SavedPlan, read_saved
from ..tools.core.names import RESERVED, plan_names

MAX_FILE_BYTES = 10_000_000


def save_plan(run: Mapping[str, Any], path: str | os.PathLike[str]) -> dict[str, Any]:
    """Write the plan that worked in `run`, a run record. Returns its parameters: the values taken from the request."""
    steps = _steps_that_worked(run)
    tools = {name: digest for step in steps for name, digest in step["tools"].items()}
    try:
        template = generalise(run["request"], [step["source"] for step in steps], tools, calls=_calls(run))
    except (SyntaxError, ValueError):
        raise UsageError("This plan's f-strings nest too deeply to be saved. Copy it from the run record.") from None
    request = "".join(f"{{{part}}}" if position % 2 else part for position, part in enumerate(template.parts))
    try:
        Path(path).write_text(SavedPlan(template.plan, request, template.values, tools).text(), encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write the plan to {path}: {error.strerror}.") from None
    return dict(template.values)


def load_plan(path: str | os.PathLike[str], /, **values: Any) -> dict[str, Any]:
    """An agent's input that runs a plan file with no planner call: `agent.invoke(load_plan(path, city="Oslo"))`."""
    saved = read_plan_file(path).with_values(values)
    messages = [{"role": "user", "content": saved.filled_request}] if saved.request.strip() else []
    return {"messages": messages, "saved_plan": saved.text() if saved.first_line > 1 else saved.plan}


def read_plan_file(path: str | os.PathLike[str]) -> SavedPlan:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the plan {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"The plan {path} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_FILE_BYTES:
        raise UsageError(f"The plan {path} is larger than {MAX_FILE_BYTES // 10**6} MB. Give its data to a tool.")
    return read_saved(text)


def _calls(run: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """The arguments of each tool's calls, by its name in plans."""
    calls: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for task in run["tasks"]:
        calls[task["tool"]].append(task["args"])
    return dict(zip(plan_names(list(calls), RESERVED), calls.values(), strict=True))


def _have_only_rows_failed(run: Mapping[str, Any]) -> bool:
    """Then the fault is in those rows, and not in the plan."""
    has_failed_rows = any(row["status"] in ("failed", "unknown") for row in run.get("rows", ()))
    if run["status"] != "failed" or run["budget"] or run["rounds"][-1]["errors"] or not has_failed_rows:
        return False
    writes = (task for task in run["tasks"] if task["row"] is None and task["effect"] != "read")
    return all(task["status"] != "error" for task in writes)


def _steps_that_worked(run: Mapping[str, Any]) -> list[dict[str, Any]]:
    if not isinstance(run, Mapping) or "rounds" not in run:
        raise UsageError("save_plan takes a run record, as in save_plan(out['run'], 'job.plan').")
    rounds = run["rounds"]
    if not rounds:
        raise UsageError("This run was answered without a plan, so there is nothing to save.")
    has_worked = run["status"] == "ok" or _have_only_rows_failed(run)
    if not has_worked or any(step["status"] != "ok" for step in rounds[-1]["steps"]):
        raise UsageError("Some of this run's steps did not succeed, so its plan is not saved.")
    # A repair rewrites the plan before it, but a replan carries on from it.
    kept = [earlier for earlier, later in pairwise(rounds) if later["origin"] == "replan"]
    steps = [step for plan in kept for step in plan["steps"] if step["status"] == "ok" and step["kind"] == "value"]
    if any(step["tasks"] for step in steps):
        message = "This run was replanned, so later steps may hold values read from results. Check the saved plan."
        warnings.warn(message, stacklevel=3)
    steps += rounds[-1]["steps"]
    uses = Counter(id for step in steps for id in step["tasks"])
    for task in run["tasks"]:
        if task["edited"] or (task["effect"] != "read" and uses[task["id"]] > 1):
            cause = "was edited before it ran" if task["edited"] else "is in two of its plans, but was made once"
            raise UsageError(f"This run's call to {task['tool']} {cause}, so a saved plan would not repeat the run.")
    defined = set().union(*(footprint(ast.parse(step["source"]).body, {}).assigns for step in steps))
    if missing := {name for step in steps for name in step["reads"]} - defined:
        raise UsageError(f"The plan uses '{min(missing)}' from an earlier turn. Ask for the whole job in one request.")
    return steps
