"""Every decision of what runs next. Each function is called when its node has done its work, and asks no model."""

import re
from collections.abc import Callable
from itertools import takewhile

from ..plan.report import Origin
from ..runtime.context import Agent, NodeContext
from ..runtime.state import RunState

_MOST_ALIKE = 5  # Plans in a row with the same text and the same results.


def choose(node: NodeContext, route: Callable[[NodeContext], None], *, made_a_call: bool) -> None:
    run = node.run
    run.follows_a_call = made_a_call or (run.follows_a_call and not (run.next == "hooks" or run.is_aside))
    run.is_aside = node.has_aside
    if node.awaits_hooks:
        run.next, run.is_joining = "hooks", False
    elif node.is_sent_back:
        run.next = "retriever"
    else:
        route(node)


def after_begin(node: NodeContext) -> None:
    node.run.next = "retriever"


def after_retriever(node: NodeContext) -> None:
    run = node.run
    run.next = "task_fetching_unit" if run.origin in ("saved", "cache") and not run.plans else "planner"


def after_approval(node: NodeContext) -> None:
    node.run.next = "task_fetching_unit"


def after_whole_reply(node: NodeContext) -> None:
    if node.plan_to_run:
        node.run.next = "task_fetching_unit"
    elif node.run.lacks_format:
        node.run.next, node.run.is_joining, node.run.lacks_format = "retriever", True, False
        node.run.may_replan = node.agent.strategy == "llmcompiler" or not node.run.plans
    else:
        after_fetching(node)


def after_fetching(node: NodeContext) -> None:
    run = node.run
    run.next, was_joining, run.is_joining = "joiner", run.is_joining, False
    if was_joining:  # The planner node made the joiner's call, and the reply is no plan.
        if run.answer is None and (run.doubt or run.missing is not None) and run.may_replan:
            _after_joining(run)
            run.next = "retriever"
    elif not (run.answer or run.halt or run.ends_with_result):
        _after_a_plan(node)
        if run.next == "joiner" and run.answer is None and node.hooks.asks_in_planner and node.is_worth_joining:
            run.next, run.is_joining = "retriever", True


def _after_a_plan(node: NodeContext) -> None:
    run, agent, budget = node.run, node.agent, node.budgets.spent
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
    if run.next == "joiner" and not plan.failures and plan.answer and node.fits_the_format(plan.answer):
        run.answer = plan.answer


def after_joiner(node: NodeContext) -> None:
    node.run.next = "__end__"
    if node.run.answer is None:
        _after_joining(node.run)


def _after_joining(run: RunState) -> None:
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
