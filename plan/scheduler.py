"""Runs a plan while it streams: each call starts the moment its inputs exist and the rules on effects allow."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any, Literal

from ..configs import Settings
from .errors import CallFailedError, CallWithheldError, LimitError, PlanError
from .evaluator import Evaluator, Scope
from .ledger import FINISHED, Ledger, Task, call_key
from .meter import Meter
from .promise import Promise, Ready, Strands, run_ready
from .runner import Host, Runner
from .schema import fit_arguments
from .syntax import LLM, Site, Step, Tool
from .values import from_tool

_WORK_PER_CALL = 50


@dataclass
class StepRun:
    step: Step
    after_writes: dict[str, Any] = field(default_factory=dict)  # By source: the earlier steps that write to it.
    after_all: dict[str, Any] = field(default_factory=dict)  # By source: the earlier steps that use it at all.
    finished: Promise = field(default_factory=Promise)
    status: Literal["waiting", "ok", "error", "skipped"] = "waiting"
    value: Any = None
    names: dict[str, Any] = field(default_factory=dict)
    error: PlanError | None = None
    notes: list[str] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)  # Merged and reused ones too.


@dataclass(frozen=True)
class Round:
    """Which plan of the run this is."""

    number: int
    draft: str
    now: datetime
    rewrites: int  # The first plan that it takes the place of: its own number, unless it is a repair.


class Scheduler:
    def __init__(self, host: Host, ledger: Ledger, settings: Settings, round: Round, known: Mapping[str, Any]) -> None:
        self.steps: list[StepRun] = []
        self._host, self._ledger, self._settings, self._round = host, ledger, settings, round
        self._runner = Runner(host, settings)
        self._meter = Meter(settings)
        self._known = known
        self._names: dict[str, Any] = {}
        self._ready: Ready = deque()
        self._plan_checked = Promise()
        self._last_write: dict[str, Any] = {}
        self._last_use: dict[str, Any] = {}
        self._reads: dict[tuple[str, int], tuple[Task, Promise]] = {}
        self._calls = 0
        self._group = asyncio.TaskGroup()

    async def run(self, steps: AsyncIterator[Step | bool]) -> None:
        """`steps` ends with whether the whole plan passed the checker. Returns when nothing more can move."""
        try:
            async with self._group:
                async for step in steps:
                    if isinstance(step, Step):
                        self._add(step)
                    else:
                        held = CallWithheldError("Not run, because the plan did not pass the checker.")
                        held.step = "the plan"
                        self._plan_checked.settle(error=None if step else held)
                    run_ready(self._ready)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _add(self, step: Step) -> None:
        self.steps.append(run := StepRun(step))
        self._keep_order(run)
        strands = Strands(self._ready, step.name, run.finished.settle)
        evaluator = Evaluator(step, strands, self._meter, partial(self._call, run), self._round.now)
        run.notes = evaluator.notes
        for name in step.reads - self._names.keys():
            self._names[name] = self._known[name]
            self._meter.earn_for(self._names[name])
        scope = Scope({name: self._names[name] for name in step.reads})
        promises = {name: Promise() for name in step.binds}
        self._names |= promises
        self._meter.earn(len(step.source))
        strands.spawn(self._evaluate(run, evaluator, scope, promises))

    def _keep_order(self, run: StepRun) -> None:
        async def both(first: Any, second: Promise) -> None:
            if first:
                await first
            await second

        tools = [site.tool for site in run.step.sites.values() if site.tool is not LLM]
        chain = Strands(self._ready)
        for source in {tool.source for tool in tools}:
            run.after_writes[source], run.after_all[source] = self._last_write.get(source), self._last_use.get(source)
            self._last_use[source] = chain.spawn(both(run.after_all[source], run.finished))
            if any(tool.source == source and self._writes(tool) for tool in tools):
                self._last_write[source] = chain.spawn(both(run.after_writes[source], run.finished))

    def _writes(self, tool: Tool) -> bool:
        undeclared_write = tool.effect is None and self._settings.undeclared_tools_write
        return tool.effect == "write" or undeclared_write or self._host.may_gate(tool)

    async def _evaluate(self, run: StepRun, evaluator: Evaluator, scope: Scope, promises: dict[str, Promise]) -> None:
        try:
            value = await evaluator.evaluate(run.step.value, scope)
            names: dict[str, Any] = {}
            for target in run.step.targets:
                await evaluator.bind(target, value, names)
            for name, promise in promises.items():
                promise.settle(names[name])
            run.value = await evaluator.whole(value)
            run.names = {name: await evaluator.whole(item) for name, item in names.items()}
            run.status = "ok"
        except Exception as cause:
            run.error = error = evaluator.strands.blame(cause)
            run.status = "error" if error.step == run.step.name else "skipped"
            for promise in promises.values():
                if not promise.done:
                    promise.settle(error=error)
            for site in () if run.tasks else run.step.sites.values():
                self._end_unmade(run, self._new_task(run, site, (), {}), error)

    async def _call(self, run: StepRun, site: Site, path: tuple[int, ...], given: Awaitable[dict[str, Any]]) -> Any:
        self._calls += 1
        self._meter.earn(_WORK_PER_CALL if self._calls <= self._settings.max_tasks else 0)
        arguments = await self._checked_arguments(run, site, path, given)
        writes = self._writes(site.tool)
        if not writes and (earlier := run.after_writes.get(site.tool.source)):
            await earlier
        task = self._new_task(run, site, path, arguments)
        merge_key = (task.key, site.changes_before) if site.tool.mergeable and not writes else None
        if merge_key in self._reads and not self._ledger.at(task.draft, task.place, task.key):
            first, done = self._reads[merge_key]
            self._reuse(task, first)  # After a pause, this place may be reached before the other.
            run.tasks.append(task := first)
        else:
            task, done = self._find_or_add(task, site.tool), Promise()
            run.tasks.append(task)
            if task.effect is None and task.plan < self._round.rewrites and self._ledger.is_outdated(task):
                run.notes.append(f"{task.tool} declares no effect, so it was not called again after a later write.")
            if merge_key:
                self._reads[merge_key] = task, done
            if writes and task.status not in FINISHED:
                await self._clear_to_write(run, task)
            if task.status in FINISHED:
                self._deliver(task, done)
            else:
                self._group.create_task(self._make(task, done))
        return _result(task, await done)

    async def _checked_arguments(self, run: StepRun, site: Site, path: tuple[int, ...], given: Awaitable) -> dict:
        too_many = self._calls > self._settings.max_tasks
        try:
            arguments = await given
        except PlanError as error:
            if not too_many:
                self._end_unmade(run, self._new_task(run, site, path, {}), error)
            raise
        if too_many:
            limit = self._settings.max_tasks
            error = LimitError(f"The plan makes more than {limit:,} calls (max_tasks). Filter the items first.")
            self._runner.stopped = error.message
            raise error
        self._meter.reserve(sum(map(self._meter.size, arguments.values())))
        try:
            return fit_arguments(site.tool, arguments)
        except PlanError as error:
            self._end_unmade(run, self._new_task(run, site, path, {}), error, "error")
            raise

    async def _clear_to_write(self, run: StepRun, task: Task) -> None:
        try:
            await self._plan_checked
        except PlanError as error:
            self._end(task, "skipped", error.message)
            raise
        # Approval is asked before the wait for earlier steps, so that one pause shows every write that is ready.
        if task.status == "pending" or (task.status == "waiting" and self._host.gates(task)):
            task.status = "pending"
            self._host.changed(task)
            await Promise()  # Never settled: the plan is evaluated again once there is a decision.
        if earlier := run.after_all.get(task.source):
            await earlier

    def _new_task(self, run: StepRun, site: Site, path: tuple[int, ...], args: dict[str, Any]) -> Task:
        tool, step, place = site.tool, run.step, ".".join(map(str, (site.number, *path)))
        written = {name for name, _ in site.arguments}
        derived = [name for name in args if (name if name in written else None) in site.derived]
        effect = "write" if self._writes(tool) else tool.effect
        identity = (self._round.number, self._round.draft, place, call_key(tool.name, args))
        return Task(*identity, step.name, step.line, tool.name, tool.source, effect, args, derived, sorted(site.needs))

    def _find_or_add(self, task: Task, tool: Tool) -> Task:
        if recorded := self._ledger.at(task.draft, task.place, task.key):
            return recorded
        if earlier := self._ledger.earlier(task, tool, self._round.rewrites):
            self._reuse(task, earlier)
            return earlier
        self._ledger.add(task)
        self._host.changed(task)
        return task

    def _reuse(self, task: Task, made: Task) -> None:
        task.status, task.reuses, task.args = "reused", made.id, {}
        self._ledger.add(task)
        self._group.create_task(self._host.record(task))

    def _end_unmade(self, run: StepRun, task: Task, error: PlanError, status: Any = "skipped") -> None:
        if not (recorded := self._ledger.at(task.draft, task.place, task.key)):
            self._ledger.add(task)
            own = error.step in (None, run.step.name) and error.repairable
            self._end(task, status, error.message if own else f"Skipped, because {error.step} failed.")
        run.tasks.append(recorded or task)

    def _end(self, task: Task, status: Any, error: str) -> None:
        task.status, task.error = status, error
        task.started = task.ended = self._host.clock()
        self._host.changed(task)

    async def _make(self, task: Task, done: Promise) -> None:
        await self._runner.run(task)
        self._ledger.note_end(task)
        self._deliver(task, done)
        run_ready(self._ready)

    def _deliver(self, task: Task, done: Promise) -> None:
        try:
            self._meter.earn_for(task.result)
            done.settle(from_tool(task.result))
        except LimitError as error:
            done.settle(error=error)


def _result(task: Task, value: Any) -> Any:
    if task.status == "ok":
        return value
    kind = CallFailedError if task.status == "error" and not task.unknown_outcome else CallWithheldError
    raise kind(f"{task.tool}: {task.error}")
