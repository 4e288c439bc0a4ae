"""The Task Fetching Unit: checks each step as it arrives, and hands it to the scheduler."""

from collections.abc import AsyncIterator
from contextlib import suppress

from ..configs import PlanfoldError
from ..plan.checker import Checker
from ..plan.dispatcher import Round
from ..plan.errors import PlanError
from ..plan.scheduler import Outcome, Scheduler
from ..plan.syntax import Step
from ..prompts.observations import findings
from ..runtime.budgets import BudgetSpentError
from ..runtime.context import NodeContext
from ..runtime.invocation import Draft
from ..runtime.plan_report import plan_report
from ..runtime.results import Entry, entries
from ..runtime.run_record import call_messages
from ..runtime.state import Update
from ..runtime.tool_calls import ALREADY_DECIDED, ToolCaller
from ..tools.threads import in_thread

_at_work: dict[str, NodeContext] = {}
_LARGE = 1_000_000


class _Reader:
    """The plan in hand: whole if it was written before this graph step, and otherwise from the planner's feed."""

    def __init__(self, node: NodeContext, draft: Draft | None) -> None:
        tools, values = node.catalogue.by_plan_name, draft.values if draft else None
        self.checker = Checker(tools, node.settings, node.results.stored, values, node.agent.gates.counts_as_write)
        self.draft = draft
        self._node = node

    async def steps(self) -> AsyncIterator[Step | bool]:
        checker = self.checker
        if self.draft:
            checker.feed(self.draft.text)
            self._close(self.draft)
            # What was written whole is checked whole. A streamed plan that is run again repeats what it did before.
            is_streamed = self._node.agent.strategy == "llmcompiler" and self._node.run.origin != "saved"
            asks_for_tools = any(step.kind == "find_tools" for step in checker.steps)
            may_run = not self._node.agent.dry_run and (is_streamed or not (checker.errors or asks_for_tools))
            steps = checker.steps if may_run else []
        else:
            while isinstance(text := await self._next(), str):
                for step in checker.feed(text):
                    yield step
            steps = self._close(text)
        for step in steps:
            yield step
        yield not checker.errors

    async def whole(self) -> Draft:
        while not self.draft:
            await self._next()
        return self.draft

    async def _next(self) -> str | Draft:
        item = await self._node.step.feed.get()
        if isinstance(item, BaseException):
            raise item
        if isinstance(item, Draft):
            self.draft = item
        return item

    def _close(self, draft: Draft) -> list[Step]:
        if not draft.cut:
            return self.checker.close()
        # The last line is left unread: half of `delete(id=123)[0]` can be a statement too.
        self.checker.errors.append(PlanError(f"The plan is not whole, because {draft.cut}. Keep it short."))
        return []


async def task_fetching_unit(node: NodeContext) -> Update:
    if not any(task.status == "approved" for task in node.ledger.tasks.values()):
        return await _run_plan(node)
    # A second decision that comes while the first is at work looks just like a resume after a crash.
    if _at_work.setdefault(checkpoint_id := node.step.journal.checkpoint_id, node) is not node:
        raise PlanfoldError(ALREADY_DECIDED)
    try:
        return await _run_plan(node)
    finally:
        del _at_work[checkpoint_id]


async def _run_plan(node: NodeContext) -> Update:
    run = node.run
    reader = _Reader(node, await _recover(node))
    caller = ToolCaller(node)
    if run.plans and run.plans[-1].is_paused:
        run.plans.pop()  # It is evaluated again, against the calls already made.
    draft_id = reader.draft.id if reader.draft else node.step.draft_id
    origins = [*(plan.origin for plan in run.plans), run.origin]
    rewrites = max(number for number, origin in enumerate(origins) if origin != "repair" or not number)
    round = Round(len(run.plans), draft_id, run.now, rewrites)
    scheduler = Scheduler(caller, node.ledger, node.settings, round)
    with suppress(BudgetSpentError):
        async with node.budgets.in_time():
            await scheduler.run(reader.steps())
    draft = await reader.whole()
    if node.budgets.spent == "max_seconds":
        _stop_calls(node, caller)
    await _note_outcome(node, draft, reader.checker, scheduler.outcome())
    seen = set(run.shown)
    tasks = [task for task in node.ledger.tasks.values() if task.id not in seen and task.tool in node.catalogue.by_name]
    ended = [task for task in tasks if task.status in ("ok", "error", "rejected")]
    run.shown += [task.id for task in ended]
    messages = call_messages(ended, caller.artifacts)
    return {"messages": messages, "ledger": await node.stored_ledger(), "results": node.results.stored}


async def _note_outcome(node: NodeContext, draft: Draft, checker: Checker, outcome: Outcome) -> None:
    run, statuses = node.run, {task.status for task in node.ledger.tasks.values()}
    if not (checker.steps or checker.errors) and run.origin != "saved" and (words := draft.text.strip()):
        # A repair has seen only the shapes of the results, so it cannot have answered from them.
        if run.origin == "repair" and "ok" in statuses:
            run.halt = "The planner gave up on repairing its plan."
        else:
            run.answer = words
        return
    run.plans.append(plan := plan_report(run, draft, checker, outcome))
    plan.is_paused = "pending" in statuses
    plan.answer = draft.text.strip() if node.agent.dry_run else plan.answer
    if plan.is_paused:
        return

    def write_down() -> dict[str, Entry]:
        tokens = node.agent.speakers["joiner"].prompter.result_tokens
        plan.findings = findings(outcome, run.request, tokens)
        return entries(outcome)

    is_large = sum(len(task.value) for task in node.ledger.tasks.values()) > _LARGE
    kept = await in_thread(write_down) if is_large else write_down()
    await node.results.update([name for done in outcome.steps for name in done.step.binds], kept, node.large_values)


async def _recover(node: NodeContext) -> Draft | None:
    """Take in what this graph step had done before a crash, and return the plan if it is whole."""
    journal = node.step.journal
    if tasks := await journal.recover("task"):
        node.ledger = node.ledger_with(tasks)
    for task in node.ledger.tasks.values():
        task.value = await node.large_values.unpacked(task.value)
    calls = await journal.recover("call")
    node.budgets.restore(max((entry["ended"] for entry in [*tasks, *calls]), default=0), calls)
    stored = node.state.get("draft") or next(reversed(await journal.recover("draft")), None)
    return Draft(**stored) if stored else None


def _stop_calls(node: NodeContext, caller: ToolCaller) -> None:
    cause = node.budgets.describe("max_seconds")
    for task in node.ledger.tasks.values():
        if task.status == "running":
            task.ended = caller.clock()
            task.abandon(cause)
        elif task.status in ("waiting", "pending", "approved"):
            task.status, task.error = "skipped", cause
        else:
            continue
        caller.changed(task)
