"""Runs a plan while it streams: makes a pass whenever text or a result arrives, and starts the calls that it finds."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

from ...configs import Settings
from ..errors import PlanError, TooManyCallsError
from ..interpret.interpreter import Interpreter, Output
from ..interpret.limits import Meter
from ..interpret.lookahead import Lookahead
from ..ledger import FINISHED, NO_PLACE, Ledger, Task
from ..provenance.labels import STEERED
from ..provenance.prose import Exposure
from ..rows import Rows
from ..syntax import Step
from ..values import NotYet
from .dispatcher import Dispatcher, Round
from .runner import Host, Runner

# After looking ahead in vain, wait so many times as long as that took. So time grows linearly, however long the plan.
_MOST_PATIENCE = 2
_MOST_PATIENCE_IN_A_CHAIN = 32
_PATIENCE_WHILE_CALLS_QUEUE = 8  # Even after a look that found work. It ends as soon as the queue is short.
NOT_REPEATED = "Made before the retry, and not made again with the new outcomes: {}."
_WHILE_CALLS_QUEUE = 0.02  # Seconds. No slot is idle meanwhile, and the next pass has more to do at once.
REUSED = "Not made again, but reused from the plan that stopped: {}. To repeat a call, wrap it in again(...)."


@dataclass
class StepRun:
    step: Step
    status: Literal["ok", "error", "skipped"]
    value: Any
    is_data: bool
    error: PlanError | None
    printed: str
    notes: list[str]
    tasks: list[Task]  # Those that Python would have reached, reused ones too.


@dataclass
class Outcome:
    steps: list[StepRun]
    output: Output
    rows: Rows
    variables: dict[str, Any] = field(default_factory=dict)  # As Python would have left them.
    texts: dict[int, str] = field(default_factory=dict)  # Of large results that are unchanged, by id.
    labels: dict[str, list[str]] = field(default_factory=dict)  # Of the variables, as they are stored.
    loaded: list[str] = field(default_factory=list)  # The variables of earlier plans that it may have changed.
    is_out_of_date: bool = False  # Whether a reused result is older than a write that came before it here.


class Scheduler:
    def __init__(self, host: Host, ledger: Ledger, settings: Settings, round: Round) -> None:
        self._host = host
        self._ledger = ledger
        self._settings = settings
        self._round = round
        self._runner = Runner(host, settings)
        self._rows = Rows(round.job, settings.max_concurrency, settings.max_tasks)
        self._look = Lookahead(round.began.timestamp(), self._rows)
        self._meter = Meter(settings, self._look.maybe_changed, self._look.flow)
        self._dispatcher = Dispatcher(host, ledger, settings, round, self._look, self._meter)
        self._interpreter = Interpreter(
            self._look,
            self._meter,
            self._dispatcher,
            round.began.tzinfo,
            settings.max_nesting,
            is_native=round.is_native,
        )
        self._group = asyncio.TaskGroup()
        self._news = asyncio.Event()
        self._in_flight = 0
        self._patience = 1
        self._next_look = 0.0
        self._next_look_if_queued = 0.0
        self._has_new_steps = False  # Since the last pass that could look ahead.
        self._has_writes = False
        self._loaded: list[str] = []
        self._timer: asyncio.TimerHandle | None = None

    async def run(self, steps: AsyncIterator[Step | bool]) -> None:
        """`steps` ends with whether the whole plan passed the checker. Returns when nothing more can move."""
        try:
            async with self._group:
                self._group.create_task(self._read(steps))
                while await self._news.wait():
                    self._news.clear()
                    if not self._advance():
                        break
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        finally:
            if self._timer:
                self._timer.cancel()

    def outcome(self) -> Outcome:
        """Read from the last pass, which is still ahead if the walk was stopped."""
        dispatcher = self._dispatcher
        interpreter = self._interpreter
        self._look.roll_back()
        self._host.rows_changed(self._rows, is_last=True)
        self._enter_the_held()
        if spared := dispatcher.repeats.spared:
            interpreter.output.notes.setdefault(self._look.step.name, []).append(NOT_REPEATED.format(", ".join(spared)))
        failures = interpreter.failed | self._look.failures
        uncaught = {call for error in failures.values() for call in error.calls}
        uncaught |= {call for rows in self._rows.by_form.values() for row in rows for call in row.failed_calls}
        for task in dispatcher.raised.values():
            task.was_caught = task.id not in uncaught
        labels = self._labels_of_data()
        variables = {name: interpreter.top.scope.names[name] for name in labels}
        steps = [self._step_run(step, failures.get(step.name)) for step in interpreter.steps]
        outcome = Outcome(steps, interpreter.output, self._rows, variables)
        outcome.texts = dispatcher.texts if self._meter.result_sizes else {}
        outcome.labels = labels
        outcome.loaded = self._loaded
        met = [task for run in steps for task in run.tasks]
        outcome.is_out_of_date = self._ledger.is_out_of_date(met, self._round.number)
        if not (dispatcher.held or self._host.has_questions()):
            self._skip_the_rest(steps)
        return outcome

    async def _read(self, steps: AsyncIterator[Step | bool]) -> None:
        variables = self._interpreter.top.scope.names
        seen = set[str]()
        async for step in steps:
            if isinstance(step, Step):
                for name in step.reads:
                    if name not in seen and name not in variables:
                        await self._load(name, seen)
                seen |= step.reads | ({*step.binds} if step.is_assignment else set())
                self._interpreter.add(step)
                self._dispatcher.has_counted = False
                self._has_new_steps = True
                self._has_writes |= any(site.is_write for site in step.sites.values())
            else:
                self._dispatcher.is_checked = step
                self._rows.generation += 1
                if self._has_new_steps or self._has_writes:  # Only writes wait for the checker.
                    self._next_look = self._next_look_if_queued = 0
            self._news.set()

    async def _load(self, name: str, seen: set[str]) -> None:
        variables = self._interpreter.top.scope.names
        labels = self._interpreter.top.scope.labels
        for loaded, (value, size, label) in (await self._host.earlier_results(name)).items():
            if loaded not in seen and loaded not in variables:
                variables[loaded] = value
                labels[loaded] = labels.get(loaded, 0) | self._look.flow.restored(label)
                self._loaded.append(loaded)
                self._meter.earn(size)

    def _advance(self) -> bool:
        """Says whether there is more to wait for."""
        dispatcher = self._dispatcher
        is_queued = self._in_flight >= 2 * self._settings.max_concurrency
        next_look = self._next_look
        if is_queued and not (self._has_new_steps or self._rows.by_form):  # Rows have a pace of their own.
            next_look = max(next_look, self._next_look_if_queued)
        may_look = not is_queued if dispatcher.is_full else time.perf_counter() >= next_look
        may_look = may_look or (self._rows.has_more and not self._in_flight)
        if self._runner.stopped:
            return bool(self._in_flight) or dispatcher.is_checked is None
        is_unblocked = not dispatcher.awaited or dispatcher.awaited.status in FINISHED
        if may_look or not self._in_flight or (is_unblocked and not self._rows.has_more):
            self._pass(may_look=may_look, is_idle=False)
        if dispatcher.is_checked is not None and not self._in_flight and not self._runner.stopped:
            self._rows.generation += 1  # So that every row is walked, and none that waits is missed.
            self._pass(may_look=True, is_idle=True)
            if dispatcher.to_look_at and not self._in_flight:
                self._look.roll_back()
                self._run(self._look_at(dispatcher.to_look_at))
            if not self._in_flight:
                return False
        if not (may_look or self._timer or dispatcher.is_full):
            self._timer = asyncio.get_running_loop().call_later(next_look - time.perf_counter(), self._wake)
        return bool(self._in_flight) or dispatcher.is_checked is None

    def _pass(self, *, may_look: bool, is_idle: bool) -> None:
        look = self._look
        dispatcher = self._dispatcher
        meter = self._meter
        awaited = dispatcher.awaited
        work_left = meter.left
        was_full = dispatcher.is_full
        look.roll_back()
        look.begin(meter, may_look=may_look)
        dispatcher.begin(is_idle=is_idle)
        self._rows.has_more &= not may_look
        self._has_new_steps &= not may_look
        self._interpreter.walk()
        self._host.rows_changed(self._rows, is_last=False)
        if look.is_ahead:  # Neither looking ahead nor coming back to the same place counts as the plan's work.
            now = time.perf_counter()
            can_use_more = 1 < self._in_flight < 2 * self._settings.max_concurrency
            most = _MOST_PATIENCE if can_use_more else _MOST_PATIENCE_IN_A_CHAIN
            self._patience = 1 if dispatcher.has_found_work else min(4 * self._patience, most)
            self._next_look = now + self._patience * (now - look.ahead_since)
            self._next_look_if_queued = now + _PATIENCE_WHILE_CALLS_QUEUE * (now - look.ahead_since)
            if (
                self._rows.has_more
                and self._in_flight + len(dispatcher.starting) > 1.5 * self._settings.max_concurrency
            ):
                self._next_look = max(self._next_look, now + _WHILE_CALLS_QUEUE)
            dispatcher.has_counted |= dispatcher.is_full
        dispatcher.is_full |= was_full and not look.is_ahead
        meter.left = work_left if awaited and awaited is dispatcher.awaited else look.work_left or meter.left
        if too_many := next((e for e in look.failures.values() if isinstance(e, TooManyCallsError)), None):
            self._runner.stopped = too_many.message
            dispatcher.starting = []
            dispatcher.held = []
            dispatcher.to_look_at = []
        for task in dispatcher.reusing:
            self._launch(task, self._host.record(task))
        for task in dispatcher.starting:
            self._launch(task, self._runner.run(task))
        if not is_idle or self._in_flight:
            look.roll_back()  # Text that arrives may bind variables.

    async def _look_at(self, tasks: list[Task]) -> None:
        await self._host.look_at(tasks)
        self._rows.generation += 1

    def _enter_the_held(self) -> None:
        """A row that waited, and that another run of the job has since taken, waits no more."""
        held = {task.id: task for task in self._dispatcher.held}
        for task in self._ledger.tasks.values():
            if task.status == "pending" and task.row is not None and task.id not in held:
                self._enter(task, "skipped", "Skipped, because its row was not run.")
        for task in held.values():
            self._enter(task, "pending")

    def _launch(self, task: Task, work: Coroutine[Any, Any, None]) -> None:
        if task.id not in self._ledger.tasks:
            self._ledger.add(task)
            self._host.changed(task)
        self._run(work)

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        self._in_flight += 1
        self._group.create_task(work).add_done_callback(self._landed)

    def _landed(self, _: object) -> None:
        self._in_flight -= 1
        self._news.set()

    def _wake(self) -> None:
        self._timer = None
        self._next_look = self._next_look_if_queued = 0
        self._news.set()

    def _labels_of_data(self) -> dict[str, list[str]]:
        """For each variable that can be stored, with the labels of all that is inside it."""
        flow = self._look.flow
        scope = self._interpreter.top.scope
        enough = Exposure.LABELS if self._settings.approve_replan_writes else Exposure.PROSE
        written = flow.deciding(flow.of(STEERED)) if self._round.exposure >= enough else 0
        labels = {}
        for name, value in scope.names.items():
            is_data, inside = flow.labelled(partial(self._is_data, value))
            if is_data:
                labels[name] = flow.stored(scope.labels.get(name, 0) | inside | written)
        return labels

    def _is_data(self, value: Any) -> bool:
        """Whether it can be shown and stored."""
        try:
            self._meter.reserve(self._meter.size(value, data_only=True))
        except (NotYet, PlanError):
            return False
        return True

    def _step_run(self, step: Step, error: PlanError | None) -> StepRun:
        output = self._interpreter.output
        walked = self._interpreter.walked
        met = self._dispatcher.tasks_by_step.get(step.name, {}).values()
        tasks = [task for task in met if task.id in self._ledger.tasks and not task.is_early]
        reused = Counter(task.tool for task in tasks if task.plan < self._round.number and task.tries)
        calls = ", ".join(tool if count == 1 else f"{tool} ({count} calls)" for tool, count in reused.items())
        return StepRun(
            step=step,
            status="error" if error else "ok" if step.name in walked or output.ending else "skipped",
            value=walked.get(step.name),
            is_data=self._is_data(walked.get(step.name)),
            error=error,
            printed="".join(output.printed.get(step.name, ())),
            notes=output.notes.get(step.name, []) + ([REUSED.format(calls)] if reused else []),
            tasks=tasks,
        )

    def _skip_the_rest(self, steps: list[StepRun]) -> None:
        """Enter the calls that a failure kept from being made, so that the model and the user hear of them."""
        failed = next((run.step.name for run in steps if run.error), "the plan")
        cause = f"Skipped, because {failed} failed."
        self._ledger.drop_previews()
        by_name = {run.step.name: run for run in steps}
        for task in self._dispatcher.unmade:
            by_name[task.step].tasks.append(self._enter(task, task.status if task.error else "skipped", cause))
        for run in steps:
            has_calls = run.tasks or self._dispatcher.tasks_by_step.get(run.step.name)
            for site in run.step.sites.values() if run.status != "ok" and not has_calls else ():
                run.tasks.append(self._enter(self._dispatcher.new_task(site, run.step, NO_PLACE, {}), "skipped", cause))
        for task in self._ledger.tasks.values():
            if task.status in ("waiting", "approved"):
                self._enter(task, "skipped", cause if task.row is None else "Skipped, because its row had ended.")

    def _enter(self, task: Task, status: Any, error: str | None = None) -> Task:
        if task.id not in self._ledger.tasks:
            self._ledger.add(task)
        task.status = status
        task.error = task.error or error
        task.started = task.ended = self._host.clock()
        self._host.changed(task)
        return task
