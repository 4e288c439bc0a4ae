"""Every call of one run, across its plans. A plan is resumed by evaluating it again against this."""

import hashlib
import json
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from .syntax import Tool

Status = Literal["waiting", "pending", "approved", "running", "ok", "error", "skipped", "rejected", "reused"]
FINISHED = ("ok", "error", "skipped", "rejected")
UNKNOWN_OUTCOME = "Its outcome is unknown, so it is not repeated: check whether it took effect."


@dataclass
class Task:
    plan: int
    draft: str  # One plan can have two drafts, if the process died while the first was streaming.
    place: str  # The call site and loop positions.
    key: str  # The tool and the arguments as planned, whatever a reviewer then edits.
    step: str
    line: int
    tool: str
    source: str
    effect: str | None
    args: dict[str, Any]
    derived: list[str] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)
    id: str = field(default_factory=lambda: f"call_{secrets.token_hex(10)}")
    status: Status = "waiting"
    result: Any = None
    error: str | None = None
    unknown_outcome: bool = False
    edited: bool = False
    reuses: str | None = None
    tries: int = 0
    started: float = 0.0
    ended: float = 0.0

    def abandon(self, cause: str) -> None:
        """End a call that was cut off. Only a read is known to have changed nothing."""
        self.status, self.unknown_outcome = "error", self.effect != "read"
        self.error = f"{cause} {UNKNOWN_OUTCOME}" if self.unknown_outcome else cause
        self.ended = max(self.started, self.ended)


def call_key(tool: str, args: dict[str, Any]) -> str:
    return hashlib.blake2b(json.dumps([tool, args], sort_keys=True).encode(), digest_size=16).hexdigest()


class Ledger:
    def __init__(self, entries: Iterable[dict[str, Any]] = ()) -> None:
        self.tasks: dict[str, Task] = {}
        self._by_place: dict[tuple[str, str, str], Task] = {}
        self._by_key: dict[str, dict[str, list[Task]]] = {}
        self._claimed: set[tuple[str, str]] = set()
        self._last_write: dict[str, float] = {}
        self._writes: dict[tuple[str, str], float] = {}  # The same, of the writes that each draft made or reused.
        self._last_plan: dict[str, int] = {}  # That made or reused each task.
        for entry in {entry["id"]: entry for entry in entries}.values():
            self.add(task := Task(**entry))
            if task.status == "running":
                task.abandon("The run stopped while this call was in flight.")
            self.note_end(task)

    def add(self, task: Task) -> None:
        self.tasks[task.id] = self._by_place[task.draft, task.place, task.key] = task
        self._last_plan[task.reuses or task.id] = task.plan
        if task.reuses:
            self._claimed.add((task.draft, task.reuses))
            self.note_end(self.tasks.get(task.reuses, task), task.draft)
        else:
            self._by_key.setdefault(task.key, {}).setdefault(task.draft, []).append(task)

    def note_end(self, task: Task, draft: str | None = None) -> None:
        if task.effect == "write" and task.tries:
            self._last_write[task.source] = max(task.ended, self._last_write.get(task.source, 0))
            place = (draft or task.draft, task.source)
            self._writes[place] = max(task.ended, self._writes.get(place, 0))

    def at(self, draft: str, place: str, key: str) -> Task | None:
        """This very call, from before a pause or a crash."""
        task = self._by_place.get((draft, place, key))
        return self.tasks.get(task.reuses) if task and task.reuses else task

    def earlier(self, call: Task, tool: Tool, rewrites: int) -> Task | None:
        """The same call from an earlier plan, unless it is right to make it again.

        The call's plan takes the place of those from number `rewrites` on, as a repair does.
        """
        for draft, tasks in self._by_key.get(call.key, {}).items():
            for task in tasks if draft != call.draft else ():
                if task.unknown_outcome or task.status == "rejected":
                    return task
                if (call.draft, task.id) not in self._claimed and self._still_holds(task, call, tool, rewrites):
                    return task
        return None

    def _still_holds(self, task: Task, call: Task, tool: Tool, rewrites: int) -> bool:
        if self._last_plan[task.id] < rewrites:
            return task.status == "ok" and (task.effect != "read" or (tool.mergeable and not self.is_outdated(task)))
        if task.effect != "read":
            return task.status == "ok" or (task.status == "error" and task.tries > 0)
        # A rewritten plan must read what it read before, or it would add to a balance twice.
        is_settled = task.status == "ok" or (task.status == "error" and task.plan == call.plan)
        return is_settled and self._writes.get((call.draft, task.source), -1) <= task.started

    def is_outdated(self, task: Task) -> bool:
        return self._last_write.get(task.source, -1) > task.started

    def first_planned(self, key: str) -> bool:
        return any(tasks[0].plan == 0 for tasks in self._by_key.get(key, {}).values())

    def entries(self) -> list[dict[str, Any]]:
        return [vars(task) for task in self.tasks.values()]
