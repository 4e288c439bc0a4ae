"""The Task Fetching Unit: checks each step as it arrives, and hands it to the scheduler."""

from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import takewhile
from typing import Any

from langchain_core.messages import BaseMessage

from ..configs import PlanfoldError
from ..plan.checker import Checker
from ..plan.dispatcher import Round
from ..plan.errors import PlanError
from ..plan.scheduler import Outcome, Scheduler
from ..plan.syntax import Step
from ..prompts.exchanges import Exchange, calls_made, calls_of_plan, digest, marks
from ..prompts.observations import findings, observation
from ..runtime.budgets import BudgetSpentError
from ..runtime.context import NodeContext
from ..runtime.invocation import Draft, PlanBegins
from ..runtime.plan_report import plan_report
from ..runtime.replying import fenced
from ..runtime.results import Entry, entries
from ..runtime.run_record import call_messages
from ..runtime.state import Update
from ..runtime.tool_calls import ALREADY_DECIDED, ToolCaller
from ..tools.threads import in_thread

_at_work: dict[str, NodeContext] = {}
_LARGE = 1_000_000


class _Reader:
    """The plan in hand: whole if it was written before this graph step, and otherwise from the planner's feed."""

    def __init__(self, node: NodeContext, caller: ToolCaller, begun: PlanBegins | Draft) -> None:
        self.draft = begun if isinstance(begun, Draft) else None
        self.draft_id = begun.id if isinstance(begun, Draft) else begun.draft_id
        self.successor: PlanBegins | None = None  # If its text turns out to have been no plan.
        tools, values = node.catalogue.by_plan_name, self.draft and self.draft.values
        known, is_write = node.results.stored, caller.is_ordered_as_write
        self.checker = Checker(tools, node.settings, known, values, is_write, is_code=begun.is_code)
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
            while isinstance(item := await _next(self._node), str):
                for step in checker.feed(item):
                    yield step
            self.draft, self.successor = (item, None) if isinstance(item, Draft) else (None, item)
            steps = self._close(self.draft) if self.draft and self.draft.kind == "plan" else []
        for step in steps:
            yield step
        yield bool(self.draft and self.draft.kind == "plan" and not checker.errors)

    async def whole(self) -> Draft:
        while not self.draft:
            self.draft = item if isinstance(item := await _next(self._node), Draft) else None
        return self.draft

    def _close(self, draft: Draft) -> list[Step]:
        if not draft.cut:
            return self.checker.close()
        # The last line is left unread: half of `delete(id=123)[0]` can be a statement too.
        self.checker.errors.append(PlanError(f"The plan is not whole, because {draft.cut}. Keep it short."))
        return []


async def _next(node: NodeContext) -> Any:
    if isinstance(item := await node.step.feed.get(), BaseException):
        raise item
    return item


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
    run, begun = node.run, await _recover(node) or await _next(node)
    if run.plans and run.plans[-1].is_paused:
        run.plans.pop()  # It is evaluated again, against the calls already made.
    caller, draft = ToolCaller(node), begun
    while isinstance(begun, PlanBegins) or (begun and begun.kind == "plan"):
        reader = _Reader(node, caller, begun)
        scheduler = await _schedule(node, caller, reader)
        if not (begun := reader.successor) and (draft := await reader.whole()).kind == "plan":
            await _note_outcome(node, draft, reader.checker, scheduler.outcome())
    if draft.kind != "plan":
        run.take_words(draft)
    messages = _messages(node, caller, draft)
    return {"messages": messages, "ledger": await node.stored_ledger(), "results": node.results.stored}


async def _schedule(node: NodeContext, caller: ToolCaller, reader: _Reader) -> Scheduler:
    run = node.run
    origins = [*(plan.origin for plan in run.plans), run.origin]
    rewrites = max(number for number, origin in enumerate(origins) if origin != "repair" or not number)
    scheduler = Scheduler(caller, node.ledger, node.settings, Round(len(run.plans), reader.draft_id, run.now, rewrites))
    with suppress(BudgetSpentError):
        async with node.budgets.in_time():
            await scheduler.run(reader.steps())
    if node.budgets.spent == "max_seconds":
        _stop_calls(node, caller)
    return scheduler


async def _note_outcome(node: NodeContext, draft: Draft, checker: Checker, outcome: Outcome) -> None:
    run, tasks = node.run, node.ledger.tasks.values()
    run.plans.append(plan := plan_report(run, draft, checker, outcome))
    run.doubt, run.doubts = "", 0
    plan.is_paused = any(task.status == "pending" for task in tasks)
    plan.answer = draft.text.strip() if node.agent.dry_run else plan.answer
    if plan.is_paused:
        return
    if run.informed_from is None and any(task.status in ("ok", "error") and task.ended for task in tasks):
        run.informed_from = len(run.plans)

    def write_down() -> dict[str, Entry]:
        tokens = node.agent.speakers["joiner"].prompter.result_tokens
        is_done = plan.answer is not None and not plan.failures  # Only later turns will read them.
        plan.findings = findings(outcome, run.request, tokens // 4 if is_done else tokens)
        return entries(outcome)

    is_large = sum(len(task.value) for task in tasks) > _LARGE
    kept = await in_thread(write_down) if is_large else write_down()
    await node.results.update([name for done in outcome.steps for name in done.step.binds], kept, node.large_values)


def _messages(node: NodeContext, caller: ToolCaller, draft: Draft) -> list[BaseMessage]:
    """The calls that have ended. Once the plan has too, their message holds what the model is told of it."""
    run, seen = node.run, set(node.run.shown)
    if draft.kind != "plan":  # Reads may have started, but the model is never shown them.
        return []
    tasks = [task for task in node.ledger.tasks.values() if task.id not in seen and task.tool in node.catalogue.by_name]
    ended = [task for task in tasks if task.status in ("ok", "error", "rejected")]
    run.shown += [task.id for task in ended]
    messages, plan = call_messages(ended, caller.artifacts), run.plans[-1]
    for message in messages[:1]:
        message.response_metadata = marks(plan=draft.id)
    if not plan.is_paused:
        earlier = [*takewhile(lambda m: m.id != run.request_id, reversed(node.state["messages"]))][::-1]
        made = calls_of_plan(calls_made([*earlier, *messages]), draft.id)
        exchange = draft.exchange or Exchange(reply=node.redact(fenced(plan.text)))
        exchange.plan, exchange.results, exchange.digest = draft.id, observation(plan), digest(made)
        run.exchanges.append(exchange)
    for message in messages[:1]:
        message.response_metadata, run.exchanges = marks(run.exchanges, plan=draft.id), []
    return messages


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
