"""Decides, for each call that a pass meets, whether it has a result, starts now, awaits approval or has to wait."""

import builtins
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

from ...configs import Settings
from ..errors import FailedError, PlanError, RefusedError, Stopped, TooManyCallsError
from ..exact_arguments import exact_arguments
from ..gaps import Unfinished
from ..interpret.limits import Meter
from ..interpret.links import Links
from ..interpret.lookahead import CLOCK, Blocked, Lookahead
from ..interpret.scopes import MISSING, Frame
from ..ledger import FINISHED, HELD, NO_PLACE, Ledger, Task, call_key
from ..provenance.labels import OUTSIDE, STEERED, Label
from ..rows import JobRules, RowWalk
from ..schema import fit_arguments, plainest
from ..syntax import LLM, Site, Step
from ..values import UNKNOWN, from_tool, to_json
from .previews import Previews
from .repeats import Repeats
from .runner import Hold, Host

_WORK_PER_CALL = 100
_WORTH_KEEPING = 10_000
_MOST_STARTS = 1000  # In one pass. The rest are only counted, so that a fan-out past the limit is refused at once.


@dataclass(frozen=True)
class Round:
    """Which plan of the run this is."""

    number: int
    draft: str
    began: datetime
    mends: int
    """The first of the stopped plans whose calls it reuses. Its own number, if it mends none."""
    is_native: bool = False
    """Whether its steps are the tool calls of one reply, which are independent."""
    exposure: int = 0
    """Of the model that wrote it."""
    job: JobRules = field(default_factory=JobRules)
    made_after_rows: Sequence[str] = ()
    """In a retry, the ids of the writes that followed the rows the first time."""


@dataclass(slots=True)
class _Call:
    task: Task
    is_recorded: bool  # In the ledger, or about to be.
    is_started: bool = False
    hold: Hold = "look"  # Until the host has been asked.
    value: Any = MISSING  # The plan's own copy of the result.


class Dispatcher:
    def __init__(
        self, host: Host, ledger: Ledger, settings: Settings, round: Round, look: Lookahead, meter: Meter
    ) -> None:
        self.is_checked: bool | None = None  # Whether the whole plan has passed the checker, once that is known.
        self.has_counted = False
        self.tasks_by_step: dict[str, dict[str, Task]] = {}
        self.texts: dict[int, str] = {}  # Of large results, by the id of the plan's copy.
        self.raised: dict[str, Task] = {}  # The calls whose exceptions the plan has met.
        self.links = Links()
        self._host = host
        self._ledger = ledger
        self._settings = settings
        self._round = round
        self._look = look
        self._meter = meter
        self._calls: dict[tuple[str, int], _Call] = {}
        self._overlapping: dict[Site, list[Task]] = defaultdict(list)
        self._previews = Previews(ledger, look, round.draft)
        self.repeats = Repeats(ledger.tasks[id] for id in round.made_after_rows)
        # In a dict, so that looking ahead can take it back. Each row may make as many calls as the plan itself.
        self._met: dict[str, Any] = {"calls": 0, "row": None, "calls of the row": 0}
        self.begin(is_idle=False)

    def begin(self, *, is_idle: bool) -> None:
        """A pass is settling if nothing is in flight, so that it may be the last."""
        self.starting: list[Task] = []
        self.reusing: list[Task] = []
        self.held: list[Task] = []
        self.to_look_at: list[Task] = []
        self.unmade: list[Task] = []
        self.awaited: Task | None = None  # What the walk itself is blocked on.
        self.is_full = False
        self.has_found_work = False
        self._is_idle = is_idle
        self._is_refusing = False  # Whether every write since the first refused one has been refused too.

    def call(self, site: Site, given: Any, labels: dict[str, Label], frame: Frame, *, insists: bool) -> Any:
        """The result, or UNKNOWN."""
        look = self._look
        row = look.rows.walk
        if self._met[self._counter(row)] >= self._settings.max_tasks:
            raise TooManyCallsError(self._settings.max_tasks)
        self.is_full = self.is_full or len(self.starting) >= _MOST_STARTS
        if self.is_full and self.has_counted:
            raise Blocked
        call = None
        if isinstance(given, Unfinished) and site.is_write and look.order.halted == "rejection":
            self.unmade.append(self.new_task(site, look.step, NO_PLACE, {}))
        elif isinstance(given, Unfinished):
            self._preview(site, given, labels, frame)
        elif not self.is_full:
            meet = self._write if site.is_write else self._read
            call = meet(site, partial(self._find, site, given, labels, frame), insists)
        if site.is_write:
            self._is_refusing = bool(call and call.hold == "refusal" and call.is_recorded)
        if call and call.task.is_early and look.order.is_sure:
            call.task.is_early = False
            self._host.changed(call.task)
        if call and self._has_ended(call.task, site):
            return self._deliver(call, site)
        if not look.is_ahead:
            self.awaited = call and call.task
        if row and call:
            row.in_flight += [call.task] * call.is_started
            row.needs_a_person |= call.task.status == "pending" or call.hold == "person"
        look.miss()
        look.flow.note_missing(site.tool.name)
        look.touch(self._met)[self._counter(row)] += 1
        self._hold_back_later_calls(site, is_under_way=bool(call and call.is_started))
        return UNKNOWN

    def new_task(self, site: Site, step: Step, place: str, args: dict[str, Any]) -> Task:
        tool = site.tool
        key = call_key(tool.name, args)
        plain = plainest(tool, args)
        return Task(
            plan=self._round.number,
            draft=self._round.draft,
            place=place,
            key=key,
            meaning=key if plain is args else call_key(tool.name, plain),
            step=step.name,
            line=step.line,
            tool=tool.name,
            source=tool.source,
            effect="write" if tool is not LLM and self._host.counts_as_write(tool) else "read",
            is_write=site.is_write,
            args=args,
            row=self._look.rows.walk and self._look.rows.walk.key,
            exposure=self._round.exposure,
            needs=sorted(step.needs),
        )

    def _counter(self, row: RowWalk | None) -> str:
        if row and self._met["row"] != row.key:
            self._look.touch(self._met).update({"row": row.key, "calls of the row": 0})
        return "calls of the row" if row else "calls"

    def _preview(self, site: Site, given: Unfinished, labels: dict[str, Label], frame: Frame) -> None:
        row = self._look.rows.walk
        order = self._look.order
        is_listing = self._is_idle and row and row.needs_a_person and not (order.halted or order.is_searching_ahead)
        if is_listing and site.is_write and self._host.may_preview(site.tool):
            place = _place(site, frame, "")
            task = self._previews.to_show(place, given, labels, partial(self.new_task, site, self._look.step, place))
            self.held += [task] if task else []

    def _require_a_live_row(self) -> None:
        if (row := self._look.rows.walk) and row.is_stopped:
            raise Stopped("Not tried, because nearly all rows before it had failed.", "waiting")

    def _require_a_row(self, task: Task) -> None:
        """A loop's turns have no keys, so neither a job's memory nor its limit would hold for them."""
        rows = self._look.rows
        is_job = rows.rules.is_named or rows.rules.limit is not None
        if is_job and "." in task.place and not (rows.walk or rows.by_form):
            raise RefusedError(f'This run is a job, so {task.tool} must be called in each(rows, function, key="id").')

    def _has_ended(self, task: Task, site: Site) -> bool:
        """Among writes that overlap, a failure counts only once the others have finished."""
        if task.status == "ok":
            return True
        others = self._overlapping.get(site, ())
        return task.status in FINISHED and all(
            other.status not in ("waiting", "approved", "running") for other in others
        )

    def _hold_back_later_calls(self, site: Site, *, is_under_way: bool) -> None:
        order = self._look.order
        if order.halted and not is_under_way:
            return  # It will never be made, so nothing waits for it.
        if site.is_write:
            order.fenced.add(site.tool.group)
        if site.is_write and site.tool.overlaps and is_under_way:
            order.overlapping.add(site)
        else:
            order.blocked.add(site.tool.group)

    def _read(self, site: Site, find: Callable[[str], _Call], insists: bool) -> _Call | None:
        look = self._look
        tool = site.tool
        order = look.order
        if order.halted == "failure" or (tool is not LLM and tool.group in order.fenced):
            return None
        call = find("" if tool is LLM else look.past.get(tool.group, ""))
        task = call.task
        if task.status in FINISHED or call.is_started or order.halted:
            return call
        self._require_a_live_row()
        if tool.steers and not order.is_sure:
            return call  # It cannot be taken back, so it waits until Python is here.
        if not call.is_recorded:
            if made := self._ledger.earlier(task, self._round.mends, insists=insists):
                return self._reuse(call, made)
            if self._hold(call):
                return call if order.is_searching_ahead else self._wait(call, is_due=order.is_sure)
            task.is_early = not order.is_sure
        if task.status == "pending":
            self.held.append(task)
        elif not self._host.hands_over(task):
            self._start(call)
        elif not order.is_searching_ahead:
            self.held.append(task)
        return call

    def _write(self, site: Site, find: Callable[[str], _Call], insists: bool) -> _Call | None:
        order = self._look.order
        if self.is_checked is False:
            self._look.miss()
            order.halted = "failure"
        is_free = self.is_checked and order.lets_start(site)
        is_listing = self._is_idle and not order.is_searching_ahead
        may_be_held = is_listing and self._host.may_hold(site.tool, may_be_steered=self._look.flow.knows(STEERED))
        if not (is_free or order.halted or may_be_held):
            return None
        call = find("")
        task = call.task
        if not (call.is_started or task.status in FINISHED):
            self._require_a_live_row()
        if call.is_recorded:
            is_allowed = not order.halted or (order.halted == "rejection" and task.status == "approved")
            if task.status == "pending":
                self.held.append(task)
            elif task.status in ("approved", "waiting") and is_free and is_allowed:
                self._start_write(call, site)
            return call
        if order.halted == "rejection" and self._is_refusing and self._hold(call) == "refusal":
            return self._wait(call, is_due=True)  # So that one yes can let them all through, in their order.
        if order.halted:
            self.unmade.append(task)
            return None
        self._require_a_row(task)
        made = None if task.row else self.repeats.made_instead(task)
        if made := made or self._ledger.earlier(task, self._round.mends, insists=insists):
            return self._reuse(call, made) if is_free else None
        if self._hold(call):
            return self._wait(call, is_due=bool(is_free))
        if is_free and self._host.hands_over(task):
            self.held.append(task)
        elif is_free:
            self._start_write(call, site)
        return call

    def _hold(self, call: _Call) -> Hold:
        if call.hold == "look":
            call.hold = self._host.hold(call.task)
        return call.hold

    def _wait(self, call: _Call, *, is_due: bool) -> _Call:
        """`is_due` says that the call would start now, if nothing held it."""
        task = call.task
        if call.hold == "person":
            self.held.append(task)
        elif call.hold == "look":
            self.to_look_at.append(task)
        elif is_due:
            task.status = "rejected"
            task.error = HELD
            task.started = task.ended = self._host.clock()
            call.is_recorded = True
            self.reusing.append(task)
            self._assign_to_step(task)
        return call

    def _find(self, site: Site, given: dict[str, Any], labels: dict[str, Label], frame: Frame, after: str) -> _Call:
        place = _place(site, frame, after)
        further = self.links.further_arguments(site)
        key = place, hash(repr(to_json(given | further)))
        if not (call := self._calls.get(key)):
            try:
                task = self.new_task(site, self._look.step, place, fit_arguments(site.tool, given) | further)
                task.exact = exact_arguments(site.tool, given, task.args)
            except RefusedError:
                raise
            except PlanError as error:
                task = self.new_task(site, self._look.step, place, {})
                task.status = "error"
                task.error = error.message
            task.after = after
            self._note_labels(task, labels)
            recorded = self._ledger.at(task)
            if task.row and not (recorded or task.error):
                self._previews.apply_decision(task, given)
            if task.status == "rejected":
                self.reusing.append(recorded := task)
            call = self._calls[key] = _Call(recorded or task, bool(recorded))
            if recorded and recorded.awaits_a_yes:
                call.hold = "refusal"
            if recorded or task.error:
                self._assign_to_step(call.task)
        elif not (call.is_recorded or call.task.is_steered) and self._look.flow.knows(STEERED):
            self._note_labels(call.task, labels)  # It may first have been met past the missing reply of an llm() step.
            call.hold = "look" if call.task.is_steered else call.hold
        if call.task.error and not call.is_recorded:
            call.is_recorded = not self._look.is_ahead
            if call.is_recorded:
                self.reusing.append(call.task)
            elif site.is_write:
                self.unmade.append(call.task)
            raise PlanError(call.task.error)
        return call

    def _note_labels(self, task: Task, labels: dict[str, Label]) -> None:
        flow = self._look.flow
        task.sources = {name: flow.sources(label) for name, label in labels.items() if label}
        task.decided_by = flow.sources(flow.control)

    def _start_write(self, call: _Call, site: Site) -> None:
        if call.is_started:
            return
        if self._look.order.is_in_part and self._ledger.has_other_write_at(call.task):
            raise RefusedError(
                f"{call.task.tool} was already called here, with arguments that another part has since changed. "
                "The parts of parallel() and each() must not depend on each other: use a `for` loop."
            )
        if site.tool.overlaps:
            self._overlapping[site].append(call.task)
        self._start(call)

    def _start(self, call: _Call) -> None:
        call.is_started = call.is_recorded = True
        self.starting.append(call.task)
        self.has_found_work |= self._look.is_ahead
        self._assign_to_step(call.task)

    def _reuse(self, call: _Call, made: Task) -> _Call:
        entry = replace(call.task, status="reused", reuses=made.id, args={}, exact="")
        self._ledger.add(entry)
        self.reusing.append(entry)
        call.task = made
        call.is_started = call.is_recorded = True
        self._assign_to_step(made)
        return call

    def _assign_to_step(self, task: Task) -> None:
        self.tasks_by_step.setdefault(self._look.step.name, {})[task.id] = task

    def _deliver(self, call: _Call, site: Site) -> Any:
        look = self._look
        task = call.task
        if task.status not in ("ok", "error") or task.unknown_outcome:  # No `try` may hide this from the user.
            status = "unknown" if task.unknown_outcome else "rejected" if task.review == "refused" else task.status
            return look.stop(Stopped(f"{task.tool}: {task.error}", status))
        look.touch(self._met)[self._counter(look.rows.walk)] += 1
        past = look.touch(look.past)
        past[CLOCK] = max(past[CLOCK], task.ended_at)
        if site.is_write:
            past[site.tool.group] = task.id
        look.flow.read |= look.flow.of(task.tool, *[OUTSIDE] * self._host.gave_outside_text(task))
        if task.status == "error":
            raise self._error(task)
        if call.value is MISSING:
            call.value = from_tool(self._host.copy_of_result(task))
            if self._meter.result_sizes is not None and len(task.value) > _WORTH_KEEPING:
                self._meter.result_sizes[id(call.value)] = len(task.value)
                self.texts[id(call.value)] = task.value
        self.links.note(site, task, call.value)
        self._meter.earn(_WORK_PER_CALL + len(task.value))
        return call.value

    def _error(self, task: Task) -> PlanError:
        if not task.tries:
            return PlanError(task.error or "")
        if not self._look.is_ahead:
            self.raised[task.id] = task
        error = FailedError(f"{task.tool}: {task.error}", _exception(task))
        error.calls.add(task.id)
        return error


def _place(site: Site, frame: Frame, after: str) -> str:
    return f"{site.number}{frame.path}@{after}"


def _exception(task: Task) -> Exception:
    """What the tool raised, as far as the ledger knows it."""
    name, colon, words = (task.error or "").partition(": ")
    if not (colon and task.raised and name.isidentifier()):
        name = "ToolError"
        words = task.error or ""
    kind = getattr(builtins, task.raised or "Exception")
    return type(name, (kind,), {"__str__": lambda self: words})(words)
