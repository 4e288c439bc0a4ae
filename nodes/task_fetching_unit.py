"""The Task Fetching Unit: checks each step as it arrives, and hands it to the scheduler."""

import json
from collections.abc import AsyncIterator
from contextlib import suppress

from ..plan.checker import Checker
from ..plan.errors import PlanError
from ..plan.ledger import Ledger
from ..plan.scheduler import Round, Scheduler
from ..plan.syntax import Step
from .budgets import BudgetSpentError
from .host import GraphHost
from .progress import Draft, ModelCall
from .record import call_messages, record
from .review import review
from .run import Run, Update


class _Reader:
    """The plan in hand: whole if it was written before this graph step, and otherwise from the planner's feed."""

    def __init__(self, run: Run, draft: Draft | None) -> None:
        tools, values = run.agent.index.catalogue.by_plan_name, draft.values if draft else None
        self.checker = Checker(tools, run.settings, run.results, values)
        self.draft = draft
        self._run = run

    async def steps(self) -> AsyncIterator[Step | bool]:
        checker = self.checker
        if self.draft:
            checker.feed(self.draft.text)
            self._close(self.draft)
            # What was written whole is checked whole. A streamed plan that is run again repeats what it did before.
            is_streamed = self._run.agent.strategy == "llmcompiler" and self._run.progress.origin != "saved"
            asks_for_tools = any(step.kind == "find_tools" for step in checker.steps)
            may_run = not self._run.agent.dry_run and (is_streamed or not (checker.errors or asks_for_tools))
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
        item = await self._run.stage.feed.get()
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


async def task_fetching_unit(run: Run) -> Update:
    progress = run.progress
    reader = _Reader(run, await _recover(run))
    host = GraphHost(run)
    if progress.plans and progress.plans[-1].is_paused:
        progress.plans.pop()  # It is evaluated again, against the calls already made.
    draft_id = reader.draft.id if reader.draft else run.stage.draft_id
    origins = [*(plan.origin for plan in progress.plans), progress.origin]
    rewrites = max(number for number, origin in enumerate(origins) if origin != "repair" or not number)
    round = Round(len(progress.plans), draft_id, progress.now, rewrites)
    scheduler = Scheduler(host, run.ledger, run.settings, round, run.results)
    with suppress(BudgetSpentError):
        async with run.budgets.in_time():
            await scheduler.run(reader.steps())
    draft = await reader.whole()
    run.session.catch_up(max((call.ended for call in draft.calls), default=0), draft.calls)
    run.session.budget = run.session.budget or draft.budget
    if run.session.budget == "max_seconds":
        _stop_calls(run, host)
    review(run, draft, reader.checker, scheduler.steps)
    update = {"messages": call_messages(run, host.artifacts), "ledger": json.dumps(run.ledger.entries())}
    return update | run.saved() | {"results": run.results.stored, "run": record(run)}


async def _recover(run: Run) -> Draft | None:
    """Take in what this graph step had done before a crash, and return the plan if it is whole."""
    journal = run.stage.journal
    if tasks := await journal.recover("task"):
        run.ledger = Ledger([*json.loads(run.state["ledger"] or "[]"), *tasks])
    calls = [ModelCall(**call) for call in await journal.recover("call")]
    stored = run.state.get("draft") or next(reversed(await journal.recover("draft")), None)
    draft = Draft(**stored) if stored else None
    calls += draft.calls if draft else []
    run.session.catch_up(max([0, *(task["ended"] for task in tasks), *(call.ended for call in calls)]), calls)
    return draft


def _stop_calls(run: Run, host: GraphHost) -> None:
    cause = run.budgets.describe("max_seconds")
    for task in run.ledger.tasks.values():
        if task.status == "running":
            task.ended = host.clock()
            task.abandon(cause)
        elif task.status in ("waiting", "pending", "approved"):
            task.status, task.error = "skipped", cause
        else:
            continue
        host.changed(task)
