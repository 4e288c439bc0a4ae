"""Every decision of what runs next. Each function is called when its node has done its work, and asks no model."""

import re
from itertools import takewhile
from typing import Any

from typing_extensions import TypedDict

from ..plan.report import Origin
from ..runtime.context import Agent
from ..runtime.state import RunState

_MOST_ALIKE = 5  # Plans in a row with the same text and the same results.


class _Progress(TypedDict):
    """All that an edge reads. LangGraph would otherwise merge the messages once more for it."""

    progress: dict[str, Any]


def next_node(state: _Progress) -> str:
    return state["progress"]["next"]


def next_nodes_streaming(state: _Progress) -> list[str]:
    """The fetching unit runs beside the planner. At max_concurrency=1 nodes start by name, so the planner is first."""
    return ["planner", "task_fetching_unit"] if next_node(state) == "planner" else [next_node(state)]


def after_retriever(run: RunState, agent: Agent, budget: str | None) -> None:
    run.next = "task_fetching_unit" if run.origin in ("saved", "cache") else "planner"


def after_approval(run: RunState, agent: Agent, budget: str | None) -> None:
    run.next = "task_fetching_unit"


def after_fetching(run: RunState, agent: Agent, budget: str | None) -> None:
    run.next = "joiner"
    if run.answer or run.halt:  # The planner replied in words.
        return
    if run.doubt or run.missing is not None:
        return _ask_again(run, agent, budget)
    if (plan := run.plans[-1]).is_paused:
        run.next = "approval"
        return
    if _repeats_a_plan(run):
        run.halt = f"The planner repeated a plan that {'had failed' if plan.failures else 'was already done'}."
    elif _is_stuck(run):
        run.halt = f"The same plan gave the same results {_MOST_ALIKE} times in a row."
    may_plan = not (budget or run.halt or run.origin == "saved")
    has_replans = agent.strategy == "llmcompiler" and run.count_plans("replan") < agent.settings.max_replans
    if may_plan:
        _mend(run, agent, has_replans=has_replans)
    run.may_replan = may_plan and has_replans and not run.halt
    if run.next == "joiner" and not plan.failures:
        run.answer = plan.answer


def after_joiner(run: RunState, agent: Agent, budget: str | None) -> None:
    run.next = "__end__"
    if run.answer is not None:
        return
    if run.missing is not None:
        return _plan_again(run, "replan", run.missing, [run.missing] if run.missing else [])
    # The reply is a plan, or may have been one. Whoever is asked next goes on from the same results.
    run.next, run.origin, run.reason, run.may_be_bare = "planner", "replan", "", False


def _ask_again(run: RunState, agent: Agent, budget: str | None) -> None:
    """After a reply of the planner's that is neither a plan nor an answer."""
    run.doubts += run.missing is not None
    if budget or run.doubts > agent.settings.max_repairs:
        run.halt = f"The model gave neither a plan nor an answer. {run.doubt}".strip()
    else:
        run.next, run.wanted, run.missing = "retriever", [*filter(None, [run.missing])], None


def _is_stuck(run: RunState) -> bool:
    last = [(plan.text, [found.text for found in plan.findings]) for plan in run.plans[-_MOST_ALIKE:]]
    return last.count(last[-1]) == _MOST_ALIKE


def _repeats_a_plan(run: RunState) -> bool:
    *earlier, plan = run.plans
    only_asks = all(step.kind == "find_tools" for step in plan.steps) and not plan.errors  # It gets the next best.
    if plan.made_calls and not plan.failures:  # It may be waiting for something to change.
        return False
    text = "".join(plan.text.split())
    return bool(text) and not (plan.is_cut or only_asks) and any(text == "".join(p.text.split()) for p in earlier)


def _mend(run: RunState, agent: Agent, *, has_replans: bool) -> None:
    """Ask for another plan if this one was faulty, or lacked a tool. ReWOO does so only before its work begins."""
    plan, limit, is_rewoo = run.plans[-1], agent.settings.max_repairs, agent.strategy == "rewoo"
    failed = [step for step in plan.steps if step.status == "error" and step.repairable and not is_rewoo]
    faults = plan.errors + [f"line {step.line}: {step.error}" for step in failed]
    if plan.asked_for and not faults and not is_rewoo:
        if has_replans:
            reason = f"a tool for: {'; '.join(plan.asked_for)}. The nearest are now listed."
            _plan_again(run, "replan", reason, plan.asked_for)
    elif (faults or plan.asked_for) and _may_repair(run, agent):
        called = dict.fromkeys(re.findall(r"(\w+)\(", plan.text[:100_000]))
        specs = filter(None, map(agent.index.catalogue.by_plan_name.get, called))
        unshown = [f"`{spec.name}`" for spec in specs if spec.name not in run.tools]
        reason = "\n".join(faults[:10]) or "It asked for more tools. The nearest are now listed."
        _plan_again(run, "repair", reason, plan.asked_for + plan.unknown_tools + unshown)
    elif faults or plan.asked_for:
        run.halt = f"The plan was still faulty after {limit} repairs (max_repairs)."


def _may_repair(run: RunState, agent: Agent) -> bool:
    """A plan that got further than the last is no failed repair, but is counted as a further plan."""
    in_a_row = len([*takewhile(lambda plan: plan.origin == "repair", reversed(run.plans))])
    limit, is_progress = agent.settings.max_repairs, run.plans[-1].made_calls and not run.plans[-1].errors
    return in_a_row < limit or bool(limit and is_progress and len(run.plans) <= agent.settings.max_replans)


def _plan_again(run: RunState, origin: Origin, reason: str, wanted: list[str]) -> None:
    run.next, run.origin, run.reason, run.wanted = "retriever", origin, reason, wanted
    run.missing, run.may_be_bare = None, True
