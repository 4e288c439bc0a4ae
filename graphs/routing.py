"""Every decision of what runs next. Each function is called when its node has done its work, and asks no model."""

import re
from itertools import takewhile

from ..plan.schedule.report import Origin
from ..runtime.execution.context import Agent, NodeContext
from ..runtime.execution.further_tools import GUESSED
from ..runtime.storage.run_state import RunState

_MOST_ALIKE = 5  # Plans in a row with the same text and the same results.


def after_retriever(node: NodeContext) -> None:
    run = node.run
    is_written = run.planning.origin in ("saved", "cache", "approved") and not run.plans
    is_retried = bool(run.plans) and run.plans[-1].is_paused
    run.next = "task_fetching_unit" if is_written or is_retried else "planner"


def after_approval(node: NodeContext) -> None:
    node.run.next = "task_fetching_unit"


def after_fetching(node: NodeContext) -> None:
    run = node.run
    run.next = "joiner"
    if not (run.ending.answer or run.ending.halt or run.ending.ends_with_result):
        _after_a_plan(node)
    if run.next == "retriever":
        _announce_another_plan(node)


def _after_a_plan(node: NodeContext) -> None:
    run = node.run
    agent = node.agent
    budget = node.budgets.spent
    if run.planning.why_unclear or run.planning.missing is not None:
        return _ask_again(run, agent, budget)
    if (plan := run.plans[-1]).is_paused:
        run.next = "approval"
        return
    if _repeats_a_plan(run):
        run.ending.halt = f"The planner repeated a plan that {'had failed' if plan.failures else 'was already done'}."
    elif _is_stuck(run):
        run.ending.halt = f"The same plan gave the same results {_MOST_ALIKE} times in a row."
    may_plan = not (budget or run.ending.halt or run.planning.origin == "saved") and run.job.allows_another_plan
    has_replans = agent.strategy == "llmcompiler" and run.count_plans("replan") < agent.settings.max_replans
    if may_plan:
        _mend(run, agent, has_replans=has_replans)
    run.planning.may_replan = may_plan and has_replans and not run.ending.halt
    if run.next == "joiner" and not plan.failures and plan.answer and node.fits_the_format(plan.answer):
        run.ending.answer = plan.answer


def after_joiner(node: NodeContext) -> None:
    node.run.next = "__end__"
    if node.run.ending.answer is None:
        _after_joining(node.run)
        _announce_another_plan(node)


def _announce_another_plan(node: NodeContext) -> None:
    node.emit("replan", kind=node.run.planning.origin, reason=node.run.planning.why_unclear or node.run.planning.reason)


def _after_joining(run: RunState) -> None:
    if run.planning.missing is not None:
        return _plan_again(run, "replan", run.planning.missing, [run.planning.missing] if run.planning.missing else [])
    # The reply is a plan, or may have been one. Whoever is asked next goes on from the same results.
    run.next = "planner"
    run.planning.origin = "replan"
    run.planning.reason = ""
    run.planning.may_be_bare = False


def _ask_again(run: RunState, agent: Agent, budget: str | None) -> None:
    """After a reply of the planner's that is neither a plan nor an answer."""
    run.planning.unclear_count += run.planning.missing is not None
    if budget or run.planning.unclear_count > agent.settings.max_repairs:
        run.ending.halt = f"The model gave neither a plan nor an answer. {run.planning.why_unclear}".strip()
    else:
        run.next = "retriever"
        run.retrieval.wanted = [*filter(None, [run.planning.missing])]
        run.planning.missing = None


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
    plan = run.plans[-1]
    limit = agent.settings.max_repairs
    is_rewoo = agent.strategy == "rewoo"
    failed = [step for step in plan.steps if step.status == "error" and step.repairable and not is_rewoo]
    faults = plan.errors + [f"line {step.line}: {step.error}" for step in failed]
    if plan.asked_for and not faults and not is_rewoo:
        if has_replans:
            reason = f"a tool for: {'; '.join(plan.asked_for)}. The nearest are now listed."
            _plan_again(run, "replan", reason, plan.asked_for)
    elif (faults or plan.asked_for) and _may_repair(run, agent):
        called = dict.fromkeys(re.findall(r"\b(\w+)\(", plan.text[:100_000]))
        specs = filter(None, map(agent.index.catalogue.by_plan_name.get, called))
        unshown = [f"`{spec.name}`" for spec in specs if run.retrieval.tools.get(spec.name, GUESSED) == GUESSED]
        reason = "\n".join(faults[:10]) or "It asked for more tools. The nearest are now listed."
        _plan_again(run, "repair", reason, plan.asked_for + plan.unknown_tools + unshown)
    elif faults or plan.asked_for:
        run.ending.halt = f"The plan was still faulty after {limit} repairs (max_repairs)."


def _may_repair(run: RunState, agent: Agent) -> bool:
    """A plan that got further than the last is no failed repair, but is counted as a further plan."""
    in_a_row = len([*takewhile(lambda plan: plan.origin == "repair", reversed(run.plans))])
    limit = agent.settings.max_repairs
    is_progress = run.plans[-1].made_calls and not run.plans[-1].errors
    return in_a_row < limit or bool(limit and is_progress and len(run.plans) <= agent.settings.max_replans)


def _plan_again(run: RunState, origin: Origin, reason: str, wanted: list[str]) -> None:
    run.next = "retriever"
    run.planning.origin = origin
    run.planning.reason = reason
    run.retrieval.wanted = wanted
    run.planning.missing = None
    run.planning.may_be_bare = True
