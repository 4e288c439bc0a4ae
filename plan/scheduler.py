"""Runs a plan while it streams: makes a pass whenever text or a result arrives, and starts the calls that it finds."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine
from dataclasses import dataclass, field
from typing import Any, Literal

from ..configs import Settings
from .dispatcher import RESTATED, Dispatcher, Round
from .errors import PlanError, TooManyCallsError
from .interpreter import Interpreter, Output
from .ledger import FINISHED, Ledger, Task
from .limits import Meter
from .lookahead import Lookahead
from .runner import Host, Runner
from .syntax import Step
from .values import NotYet, dump_value, load_value

# After looking ahead in vain, wait so many times as long as that took. So time grows linearly, however long the plan.
_MOST_PATIENCE, _MOST_PATIENCE_IN_A_CHAIN = 2, 32


@dataclass
class StepRun:
    step: Step
    status: Literal["ok", "error", "skipped"]
    value: Any
    is_data: bool
    error: PlanError | None
    printed: str
    notes: list[str]
    tasks: list[Task]  # Merged and reused ones too.


@dataclass
class Outcome:
    steps: list[StepRun]
    output: Output
    variables: dict[str, Any] = field(default_factory=dict)  # As Python would have left them, and later reads' results.
    texts: dict[int, str] = field(default_factory=dict)  # Of large results that are unchanged, by id.


class Scheduler:
    def __init__(self, host: Host, ledger: Ledger, settings: Settings, round: Round) -> None:
        self._host, self._ledger, self._settings, self._round = host, ledger, settings, round
        self._runner, self._look = Runner(host, settings), Lookahead()
        self._meter = Meter(settings, self._look.clouded)
        self._dispatcher = Dispatcher(host, ledger, settings, round, self._look, self._meter)
        self._interpreter = Interpreter(self._look, self._meter, self._dispatcher, round.now, settings.max_nesting)
        self._group, self._news = asyncio.TaskGroup(), asyncio.Event()
        self._in_flight, self._patience, self._next_look = 0, 1, 0.0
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
        dispatcher, interpreter, early = self._dispatcher, self._interpreter, {}
        for name, walked in interpreter.walked.items():
            if walked.is_ahead and name in dispatcher.tasks_by_step:
                early |= {name: load_value(dump_value(walked.value))} if self._is_data(walked.value) else {}
        self._look.roll_back()
        for task in dispatcher.held:
            self._enter(task, "pending")
        for step, task in dispatcher.restated:
            interpreter.output.notes.setdefault(step, []).append(RESTATED.format(task.tool))
        variables = {name: value for name, value in interpreter.top.scope.names.items() if self._is_data(value)}
        outcome = Outcome([], interpreter.output, variables, dispatcher.texts if self._meter.result_sizes else {})
        for step in interpreter.steps:
            outcome.steps.append(self._step_run(step, early))
            if step.name in early and step.is_assignment:
                outcome.variables[step.binds[0]] = early[step.name]
        if not (dispatcher.held or self._host.has_questions()):
            self._skip_the_rest(outcome.steps)
        return outcome

    async def _read(self, steps: AsyncIterator[Step | bool]) -> None:
        variables, seen = self._interpreter.top.scope.names, set[str]()
        async for step in steps:
            if isinstance(step, Step):
                for name in (name for name in step.reads if name not in seen and name not in variables):
                    if found := await self._host.earlier_result(name):
                        variables[name] = found[0]
                        self._meter.earn(found[1])
                seen |= step.reads | ({*step.binds} if step.is_assignment else set())
                self._interpreter.add(step)
                self._dispatcher.has_counted = False
            else:
                self._dispatcher.is_checked, self._next_look = step, 0
            self._news.set()

    def _advance(self) -> bool:
        """Says whether there is more to wait for."""
        dispatcher = self._dispatcher
        is_hungry = dispatcher.is_full and self._in_flight < 2 * self._settings.max_concurrency
        may_look = is_hungry or (time.perf_counter() >= self._next_look and not dispatcher.is_full)
        if self._runner.stopped:
            return bool(self._in_flight) or dispatcher.is_checked is None
        if may_look or not dispatcher.awaited or dispatcher.awaited.status in FINISHED or not self._in_flight:
            self._pass(may_look=may_look, is_settling=False)
        if dispatcher.is_checked is not None and not dispatcher.sees_failures:
            dispatcher.sees_failures, dispatcher.awaited = True, None
            self._news.set()
        while dispatcher.is_checked is not None and not self._in_flight and not self._runner.stopped:
            self._pass(may_look=True, is_settling=True)
            if not (self._in_flight or dispatcher.rule_out_restating()):
                return False
        if not (may_look or self._timer or dispatcher.is_full):
            self._timer = asyncio.get_running_loop().call_later(self._next_look - time.perf_counter(), self._wake)
        return bool(self._in_flight) or dispatcher.is_checked is None

    def _pass(self, *, may_look: bool, is_settling: bool) -> None:
        look, dispatcher, meter = self._look, self._dispatcher, self._meter
        awaited, work_left, was_full = dispatcher.awaited, meter.left, dispatcher.is_full
        look.roll_back()
        look.begin(meter, may_look=may_look)
        dispatcher.begin(is_settling=is_settling)
        self._interpreter.walk()
        if look.is_ahead:  # Neither looking ahead nor coming back to the same place counts as the plan's work.
            now = time.perf_counter()
            can_use_more = 1 < self._in_flight < 2 * self._settings.max_concurrency
            most = _MOST_PATIENCE if can_use_more else _MOST_PATIENCE_IN_A_CHAIN
            self._patience = 1 if dispatcher.has_found_work else min(4 * self._patience, most)
            self._next_look = now + self._patience * (now - look.ahead_since)
            dispatcher.has_counted |= dispatcher.is_full
        dispatcher.is_full |= was_full and not look.is_ahead
        meter.left = work_left if awaited and awaited is dispatcher.awaited else look.work_left or meter.left
        if too_many := next((e for e in look.order.failures.values() if isinstance(e, TooManyCallsError)), None):
            self._runner.stopped, dispatcher.starting, dispatcher.held = too_many.message, [], []
        for task in dispatcher.reusing:
            self._launch(task, self._host.record(task))
        for task in dispatcher.starting:
            self._launch(task, self._runner.run(task))
        if dispatcher.wants_another_pass:
            self._pass(may_look=True, is_settling=is_settling and not self._in_flight)
        elif not is_settling or self._in_flight:
            look.roll_back()  # Text that arrives may bind variables.

    def _launch(self, task: Task, work: Coroutine[Any, Any, None]) -> None:
        if task.id not in self._ledger.tasks:
            self._ledger.add(task)
            self._host.changed(task)
        self._in_flight += 1
        self._group.create_task(work).add_done_callback(self._landed)

    def _landed(self, _: object) -> None:
        self._in_flight -= 1
        self._news.set()

    def _wake(self) -> None:
        self._timer, self._next_look = None, 0
        self._news.set()

    def _is_data(self, value: Any) -> bool:
        """Whether it can be shown and stored."""
        try:
            self._meter.reserve(self._meter.size(value, data_only=True))
        except (NotYet, PlanError):
            return False
        return True

    def _step_run(self, step: Step, early: dict[str, Any]) -> StepRun:
        output, walked = self._interpreter.output, self._interpreter.walked.get(step.name)
        error = self._look.order.failures.get(step.name)
        status = "error" if error else "ok" if walked or step.name in early or output.ending else "skipped"
        made = self._dispatcher.tasks_by_step.get(step.name, {}).values()
        tasks = [task for task in made if task.id in self._ledger.tasks]
        value, printed = walked.value if walked else early.get(step.name), "".join(output.printed.get(step.name, ()))
        return StepRun(
            step, status, value, self._is_data(value), error, printed, output.notes.get(step.name, []), tasks
        )

    def _skip_the_rest(self, steps: list[StepRun]) -> None:
        """Enter the calls that a failure kept from being made, so that the model and the user hear of them."""
        failed = next((run.step.name for run in steps if run.error), "the plan")
        cause, by_name = f"Skipped, because {failed} failed.", {run.step.name: run for run in steps}
        for task in self._dispatcher.unmade:
            by_name[task.step].tasks.append(self._enter(task, task.status if task.error else "skipped", cause))
        for run in steps:
            for site in run.step.sites.values() if run.status != "ok" and not run.tasks else ():
                run.tasks.append(self._enter(self._dispatcher.new_task(site, run.step, "unmade", {}), "skipped", cause))
        for task in self._ledger.tasks.values():
            if task.status in ("waiting", "approved"):
                self._enter(task, "skipped", cause)

    def _enter(self, task: Task, status: Any, error: str | None = None) -> Task:
        if task.id not in self._ledger.tasks:
            self._ledger.add(task)
        task.status, task.error = status, task.error or error
        task.started = task.ended = self._host.clock()
        self._host.changed(task)
        return task
