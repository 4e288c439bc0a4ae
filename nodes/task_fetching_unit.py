"""The Task Fetching Unit: checks each step as it arrives, and hands it to the scheduler."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

from langgraph.types import Overwrite

from ..configs import PlanfoldError
from ..plan.check.checker import Checker
from ..plan.errors import PlanError
from ..plan.ledger import UNMADE
from ..plan.rows import JobRules
from ..plan.schedule.dispatcher import Round
from ..plan.schedule.scheduler import Outcome, Scheduler
from ..plan.syntax import Step
from ..prompts.observations import findings
from ..prompts.rules import UNDOCUMENTED
from ..runtime.execution.budgets import BudgetSpentError
from ..runtime.execution.context import NodeContext
from ..runtime.execution.edited_results import findings_without_edited
from ..runtime.execution.further_tools import offer_after_a_plan, undocumented
from ..runtime.execution.graph_state import Update
from ..runtime.execution.invocation import PlanBegins
from ..runtime.execution.job_rows import job_rules, note_rows
from ..runtime.execution.outside_text import note_what_was_shown
from ..runtime.execution.plan_messages import plan_messages
from ..runtime.execution.plan_report import plan_report
from ..runtime.execution.tool_calls import ALREADY_DECIDED, ToolCaller
from ..runtime.execution.waves import abandon_plan
from ..runtime.storage.cache_keys import picks_among_rivals
from ..runtime.storage.draft import Draft
from ..runtime.storage.migrations import upgraded_draft
from ..runtime.storage.results import Entry, entries
from ..runtime.storage.run_state import RunState
from ..tools.core.threads import in_thread

_at_work: dict[str, NodeContext] = {}
_LARGE = 1_000_000
_LONG_PLAN = 10_000  # Characters.
_LULL = 0.05  # Seconds.


class _Reader:
    """The plan in hand: whole if it was written before this graph step, and otherwise from the planner's feed."""

    def __init__(self, node: NodeContext, caller: ToolCaller, begun: PlanBegins | Draft) -> None:
        self.draft = begun if isinstance(begun, Draft) else None
        self.successor: PlanBegins | None = None  # If its text turns out to have been no plan.
        self.checker = Checker(
            node.catalogue.by_plan_name,
            node.settings,
            node.results.stored,
            self.draft and self.draft.values,
            caller.counts_as_write,
            is_code=begun.is_code,
            has_llm=node.agent.has_llm,
        )
        self._node = node
        self._length = 0
        self._after_text: PlanBegins | Draft | None = None

    async def steps(self) -> AsyncIterator[Step | bool]:
        checker = self.checker
        if self.draft:
            checker.feed(self.draft.text)
            self._close(self.draft)
            # What was written whole is checked whole. A streamed plan that is run again repeats what it did before.
            agent = self._node.agent
            is_streamed = agent.strategy == "llmcompiler" and self._node.run.planning.origin != "saved"
            asks_for_tools = any(step.kind == "find_tools" for step in checker.steps)
            may_run = not self._node.agent.dry_run and (is_streamed or not (checker.errors or asks_for_tools))
            steps = checker.steps if may_run else []
        else:
            while isinstance(item := await self._next_text(), str):
                for step in checker.feed(item):
                    yield step
            self.draft, self.successor = (item, None) if isinstance(item, Draft) else (None, item)
            steps = self._close(self.draft) if self.draft and self.draft.kind == "plan" else []
        for step in steps:
            yield step
        yield bool(self.draft and self.draft.kind == "plan" and not checker.errors)

    async def _next_text(self) -> Any:
        """The rest of a long plan is gathered while it keeps coming, so one past its limit is not checked at all."""
        item = self._after_text or await _next(self._node)
        self._after_text = None
        if not isinstance(item, str):
            return item
        self._length += len(item)
        pieces = [item]
        with suppress(TimeoutError):
            while self._length > _LONG_PLAN and not self._after_text:
                async with asyncio.timeout(_LULL):
                    item = await _next(self._node)
                if isinstance(item, str):
                    pieces.append(item)
                else:
                    self._after_text = item
        return "".join(pieces)

    async def whole(self) -> Draft:
        while not self.draft:
            self.draft = item if isinstance(item := await self._next_text(), Draft) else None
        return self.draft

    def _close(self, draft: Draft) -> list[Step]:
        if not draft.cut:
            steps = self.checker.close()
            self._require_documentation(draft)
            return steps
        # The last line is left unread: half of `delete(id=123)[0]` can be a statement too.
        self.checker.errors.append(PlanError(f"The plan is not whole, because {draft.cut}. Keep it short."))
        return []

    def _require_documentation(self, draft: Draft) -> None:
        """A name does not say that an amount is in cents. Reads alone may be guessed at, since they change nothing."""
        tools = undocumented(draft, self.checker)
        if tools and any(site.is_write for step in self.checker.steps for site in step.sites.values()):
            self.checker.errors.append(PlanError(UNDOCUMENTED.format(", ".join(tool.plan_name for tool in tools))))


async def _next(node: NodeContext) -> Any:
    if isinstance(item := await node.step.feed.get(), BaseException):
        raise item
    return item


async def task_fetching_unit(node: NodeContext) -> Update:
    with _alone_after_a_decision(node):
        caller, draft = await run_plan(node, await recover(node) or await _next(node))
    if draft.kind != "plan":  # Reads may have started, but the model is never shown them.
        node.run.take_words(draft)
    update: Update = {"messages": plan_messages(node, caller, draft) if draft.kind == "plan" else []}
    if caller.questions.open or node.state.get("questions"):
        update |= {"questions": caller.questions.open, "answers": Overwrite(caller.questions.answers_to_keep)}
    return update | {"ledger": await node.stored_ledger(), "results": node.results.stored}


@contextmanager
def _alone_after_a_decision(node: NodeContext) -> Iterator[None]:
    """A second decision that comes while the first is at work looks just like a resume after a crash."""
    if not any(task.status == "approved" for task in node.ledger.tasks.values()):
        yield
        return
    if _at_work.setdefault(checkpoint_id := node.step.journal.checkpoint_id, node) is not node:
        raise PlanfoldError(ALREADY_DECIDED)
    try:
        yield
    finally:
        del _at_work[checkpoint_id]


async def run_plan(node: NodeContext, begun: PlanBegins | Draft | None) -> tuple[ToolCaller, Draft]:
    """As far as it can go without a person, or without LangChain where that makes the calls."""
    run = node.run
    if run.plans and run.plans[-1].is_paused:
        run.plans.pop()  # It is evaluated again, against the calls already made.
    caller = ToolCaller(node)
    draft = begun
    while isinstance(begun, PlanBegins) or (begun and begun.kind == "plan"):
        caller.begin(begun)
        reader = _Reader(node, caller, begun)
        round = _round(run, begun, await job_rules(node))
        scheduler = await _schedule(node, caller, reader, round)
        begun = reader.successor
        if not begun and (draft := await reader.whole()).kind == "plan":
            await _note_outcome(node, caller, draft, reader.checker, scheduler.outcome(), round)
            run.plans[-1].began = round.began.timestamp()
    assert isinstance(draft, Draft)
    return caller, draft


def _round(run: RunState, begun: PlanBegins | Draft, rules: JobRules) -> Round:
    number = len(run.plans)
    is_native = bool(begun.call_ids)
    mends = number if is_native else run.first_plan_to_mend
    # A mended plan keeps the first one's time, or a call that takes now() would not be known again.
    began = run.plans[mends].began if mends < number else begun.began
    job = run.job
    draft = begun.id if isinstance(begun, Draft) else begun.draft_id
    exposure = 0 if run.planning.origin in ("saved", "approved") else run.outside.exposure
    is_met_again = job.plan and job.plan.draft.id == draft
    return Round(
        number=number,
        draft=draft,
        began=datetime.fromtimestamp(began, run.now.tzinfo) if began else run.now,
        mends=mends,
        is_native=is_native,
        exposure=job.plan.exposure if job.plan and is_met_again else exposure,
        job=rules,
        made_after_rows=job.made_after_rows if is_met_again else (),
    )


async def _schedule(node: NodeContext, caller: ToolCaller, reader: _Reader, round: Round) -> Scheduler:
    scheduler = Scheduler(caller, node.ledger, node.settings, round)
    with suppress(BudgetSpentError):
        async with node.budgets.in_time():
            await scheduler.run(reader.steps())
    if node.budgets.spent == "max_seconds":
        _stop_calls(node, caller)
    return scheduler


async def _note_outcome(
    node: NodeContext, caller: ToolCaller, draft: Draft, checker: Checker, outcome: Outcome, round: Round
) -> None:
    run = node.run
    tasks = node.ledger.tasks.values()
    run.plans.append(plan := plan_report(run, draft, checker, outcome))
    run.planning.why_unclear = ""
    run.planning.unclear_count = 0
    note_rows(node, draft, outcome, round.exposure)
    if caller.has_ended and not caller.has_questions():
        abandon_plan(node)
    plan.is_paused = caller.has_questions() or any(task.status == "pending" for task in tasks)
    plan.answer = draft.text.strip() if node.agent.dry_run else plan.answer
    if plan.is_paused:
        return
    is_generalised = run.planning.origin == "cache" and draft.values and not plan.errors
    if is_generalised and picks_among_rivals(plan.text, run.request, node.catalogue.by_plan_name, tasks):
        plan.answer = None  # The model reads the results instead.
    guessed = [tool.name for tool in undocumented(draft, checker)]
    if guessed and not node.agent.dry_run:
        plan.answer = None  # The model words it, once it has read their documentation.
    await offer_after_a_plan(node, guessed, outcome)
    own = [task for done in outcome.steps for task in done.tasks]
    is_direct = caller.has_ended or (bool(draft.call_ids and own) and all(map(node.ends_the_run, own)))
    run.ending.ends_with_result = is_direct
    note_what_was_shown(node)

    def write_down() -> dict[str, Entry]:
        if (safe := findings_without_edited(node, outcome)) is not None:
            plan.findings = safe
            return {}
        prompter = node.speakers["joiner"].prompter
        tokens = prompter.result_tokens
        is_done = plan.answer is not None and not plan.failures  # Only later turns will read them.
        plan.findings = findings(outcome, run.request, tokens // 4 if is_done else tokens, prompter.window)
        return entries(outcome)

    is_large = bool(outcome.loaded) or sum(len(task.value) for task in tasks) > _LARGE
    kept = await in_thread(write_down) if is_large else write_down()
    bound = [name for done in outcome.steps for name in done.step.binds]
    await node.results.update([*outcome.loaded, *bound], kept, node.large_values)


async def recover(node: NodeContext) -> Draft | None:
    """Take in what this graph step had done before a crash, and return the plan if it is whole."""
    journal = node.step.journal
    if tasks := await journal.recover("task"):
        node.ledger = node.ledger_with(tasks)
    await node.unpack_results()
    calls = await journal.recover("call")
    node.budgets.restore(max((entry.get("ended", 0) for entry in [*tasks, *calls]), default=0), calls)
    stored = node.state.get("draft") or next(reversed(await journal.recover("draft")), None)
    return Draft(**upgraded_draft(stored)) if stored else None


def _stop_calls(node: NodeContext, caller: ToolCaller) -> None:
    cause = node.budgets.describe("max_seconds")
    for task in node.ledger.tasks.values():
        if task.status == "running":
            task.ended = caller.clock()
            task.abandon(cause)
        elif task.status in UNMADE:
            task.status = "skipped"
            task.error = cause
        else:
            continue
        caller.changed(task)
