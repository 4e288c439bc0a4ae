"""Every call of one run, across its plans. A plan is resumed by walking it again against this."""

import hashlib
import json
import secrets
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal

from .provenance.labels import STEERED
from .provenance.prose import Exposure
from .syntax import LLM

Status = Literal["waiting", "pending", "approved", "running", "ok", "error", "skipped", "rejected", "reused"]
FINISHED = ("ok", "error", "skipped", "rejected")
UNMADE = ("waiting", "pending", "approved")
NO_PLACE = "unmade"
"""Of an entry that only says that a step named a tool, and never came to its arguments."""
HELD = "Held, and not made: text from outside may have led to this call. The user is asked about it after your answer."
UNKNOWN_OUTCOME = "Its outcome is unknown, so it is not repeated: check whether it took effect."


@dataclass
class Task:
    plan: int
    draft: str  # One plan can have two drafts, if the process died while the first was streaming.
    place: str  # The call site and loop positions. Empty until a task of an earlier state version is met again.
    key: str  # The tool and the arguments as planned, whatever a reviewer then edits.
    meaning: str  # The same, with 5.0 as 5 and defaults left out.
    step: str
    line: int
    tool: str
    source: str
    effect: str | None  # As the gates count it.
    is_write: bool  # Whether it is ordered as one.
    args: dict[str, Any]
    exact: str = ""  # Those of them that JSON cannot hold. See exact_arguments.py.
    after: str = ""  # For a read, the write that came last before it.
    sources: dict[str, list[str]] = field(default_factory=dict)  # From the label of each argument that has one.
    decided_by: list[str] = field(default_factory=list)  # From the labels of the branches and loops around it.
    row: str | None = None  # The key of the row that it is in.
    gaps: list[list[str | int]] = field(default_factory=list)  # If it only stands for a call, see gaps.py.
    preview: str = ""  # The id of the task that stood for it, and was approved.
    exposure: int = Exposure.NONE  # Of the model that planned it.
    is_held: bool = False  # Whether it lacks a second look's yes.
    needs: list[str] = field(default_factory=list)
    id: str = field(default_factory=lambda: f"call_{secrets.token_hex(10)}")
    status: Status = "waiting"
    value: str = "null"  # The result, as `dump_value` writes it.
    shown: Any = None  # The result as the run record has it.
    links: dict[str, str] = field(default_factory=dict)  # That came with the result, by relation.
    remarks: list[str] = field(default_factory=list)  # That came with the result, for the model.
    holds_prose: bool | None = None  # Its result or its error, once that has been worked out.
    has_more_to_say: bool = False  # Whether a remark is the server's own, which no plan could have foreseen.
    is_error_shaped: bool = False  # As {"error": ...} is.
    error: str | None = None
    raised: str = ""  # The built-in class of the tool's exception.
    was_caught: bool = False  # Whether its plan went on after the exception.
    is_early: bool = False  # Whether it is a read that Python has not reached. Then its result is shown to nobody.
    unknown_outcome: bool = False
    edited: bool = False
    is_overruled: bool = False  # Whether middleware changed a write, or answered in its place.
    decided_at: str = ""  # The checkpoint at which it was approved.
    review: Literal["", "passed", "refused"] = ""  # By middleware, or by a job's memory.
    commands: str = ""  # That it returned, serialised, until the graph's state has them.
    goes_back_to_the_model: bool = False  # By a Command, so that even a tool with `return_direct` ends no run.
    reuses: str | None = None
    tries: int = 0
    started: float = 0.0
    ended: float = 0.0
    ended_at: float = 0.0  # In seconds since 1970. The two above count from the run's start, without its pauses.

    @property
    def is_llm(self) -> bool:
        return self.tool == LLM.name and self.source == LLM.source

    @property
    def is_steered(self) -> bool:
        """Whether an `llm()` step that read outside text has had a say in it."""
        return any(STEERED in sources for sources in (self.decided_by, *self.sources.values()))

    @property
    def awaits_a_yes(self) -> bool:
        """Whether it was held where nobody could approve it, so that the answer has to ask."""
        return self.is_held and self.error == HELD

    def as_entry(self) -> dict[str, Any]:
        """Without the fields that have their defaults, as most do. Migration tells a task's version by `ended_at`."""
        return {
            name: value for name, value in vars(self).items() if name in _ALWAYS or value != _DEFAULTS.get(name, ...)
        }

    def abandon(self, cause: str) -> None:
        """End a call that was cut off. Only a read is known to have changed nothing."""
        self.status = "error"
        self.unknown_outcome = self.effect != "read"
        self.error = f"{cause} {UNKNOWN_OUTCOME}" if self.unknown_outcome else cause
        self.ended = max(self.started, self.ended)


_ALWAYS = ("id", "ended_at", "shown")
_DEFAULTS = {
    part.name: part.default if part.default_factory is MISSING else part.default_factory() for part in fields(Task)
}


def call_key(tool: str, args: dict[str, Any]) -> str:
    text = json.dumps([tool, args], sort_keys=True, default=repr)  # A hook may put anything in a call.
    return hashlib.blake2b(text.encode(), digest_size=16).hexdigest()


class Ledger:
    def __init__(self, entries: Iterable[dict[str, Any]] = ()) -> None:
        self.tasks: dict[str, Task] = {}
        self._by_place: dict[tuple[str, str, str], list[Task]] = {}
        self._by_meaning: dict[str, dict[str, list[Task]]] = {}
        self._writes_by_place: dict[tuple[str, str], list[Task]] = {}
        self._previews: dict[tuple[str, str], Task] = {}
        self._claimed: set[tuple[str, str]] = set()
        self._left_over: dict[str, str] = {}  # The task that takes each one's place, by meaning.
        self._last_plan: dict[str, int] = {}  # That made or reused each task.
        for entry in {entry["id"]: entry for entry in entries}.values():
            self.add(task := Task(**entry))
            if task.status == "running":
                task.abandon("The run stopped while this call was in flight.")
                task.status = "error" if task.unknown_outcome else "waiting"

    def add(self, task: Task) -> None:
        self.tasks[task.id] = task
        if task.gaps:
            self._previews[task.draft, task.place] = task
            return
        self._by_place.setdefault((task.draft, task.place, task.key), []).append(task)
        if task.is_write and not task.reuses:
            self._writes_by_place.setdefault((task.draft, task.place), []).append(task)
        self._last_plan[task.reuses or task.id] = task.plan
        if task.reuses:
            self._claimed.add((task.draft, task.reuses))
        else:
            self._by_meaning.setdefault(task.meaning, {}).setdefault(task.draft, []).append(task)

    def preview_at(self, draft: str, place: str) -> Task | None:
        return self._previews.get((draft, place))

    def drop_previews(self) -> None:
        """Once their plan has ended, only those that were rejected still say anything."""
        for task in self._previews.values():
            if task.status != "rejected":
                self.tasks.pop(task.id, None)

    def tool_calls_made(self) -> int:
        return sum(1 for task in self.tasks.values() if task.tries and not task.is_llm)

    def at(self, call: Task) -> Task | None:
        """This very call, from before a pause or a crash."""
        if not (found := self._by_place.get((call.draft, call.place, call.key))):
            if not (unplaced := self._by_place.get((call.draft, "", call.key))):
                return None
            found = self._by_place[call.draft, call.place, call.key] = [unplaced.pop(0)]
            found[0].place = call.place
            found[0].after = call.after
            found[0].is_write = call.is_write
        return self.tasks.get(found[0].reuses) if found[0].reuses else found[0]

    def earlier(self, call: Task, mends: int, *, insists: bool) -> Task | None:
        """The same call, if it must never be made again, or if it returned in a plan that this one mends.

        Those are the plans from number `mends` on.
        """
        for draft, tasks in self._by_meaning.get(call.meaning, {}).items():
            for task in tasks if draft != call.draft else ():
                if task.unknown_outcome or (task.status == "rejected" and task.review != "refused"):
                    return task
                if insists or (call.draft, task.id) in self._claimed or self._last_plan[task.id] < mends:
                    continue
                # An exception that was caught is raised again, or the plan would do both the call and its fallback.
                has_returned = task.status == "ok" or task.was_caught
                # A mended plan must read what it read before, or it would add to a balance twice.
                if has_returned and (task.is_write or call.is_write or task.after == call.after):
                    return task
        return None

    def has_other_write_at(self, call: Task) -> bool:
        """Whether a write with other arguments has been started from the same place."""
        others = self._writes_by_place.get((call.draft, call.place), ())
        return any(other is not call and (other.tries or other.status == "waiting") for other in others)

    def is_out_of_date(self, met: list[Task], plan: int) -> bool:
        """Whether a plan was given a reused result at a point where a later write had already been made."""
        places = {task.id: place for place, task in enumerate(met)}
        reused = sorted((task for task in met if task.plan < plan and task.tries), key=lambda task: task.ended)
        writes = [task for task in self.tasks.values() if task.is_write and task.tries and task.status == "ok"]
        writes.sort(key=lambda task: task.started)
        first_of_the_later = len(met)
        for task in reversed(reused):
            while writes and writes[-1].started > task.ended:
                first_of_the_later = min(first_of_the_later, places.get(writes.pop().id, -1))
            if first_of_the_later < places[task.id]:
                return True
        return False

    def claim_left_over(self, call: Task) -> bool:
        """Whether this call was planned before any result, and has never been made. Only one copy of it can be."""
        tasks = [task for tasks in self._by_meaning.get(call.meaning, {}).values() for task in tasks]
        planned = (task for task in tasks if task.place != NO_PLACE and not (task.exposure or task.is_steered))
        if any(task.tries for task in tasks) or not any(planned):
            return False
        return self._left_over.setdefault(call.meaning, call.id) == call.id
