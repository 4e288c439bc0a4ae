"""Makes the calls that are ready, within the limits on concurrency and time."""

import asyncio
import random
import time
from dataclasses import replace
from typing import Any, Literal, Protocol

from ...configs import Settings
from ...configs.deadline import Deadline
from ..errors import NotMadeError, ParkedError, clip
from ..ledger import Task
from ..rows import Rows
from ..syntax import Tool
from .slots import MAX_RETRY_AFTER, MOST_REFUSALS, Slots, Turn

Hold = Literal["person", "look", "refusal"] | None
"""A call waits for a person, waits for a second look, or is not made because nobody can approve it."""


class Host(Protocol):
    """What running a plan needs from the graph around it."""

    @property
    def slots(self) -> Slots: ...

    def clock(self) -> float: ...
    def counts_as_write(self, tool: Tool) -> bool:
        """Every tool does, except a declared read that no gate names."""
        ...

    def may_hold(self, tool: Tool, *, may_be_steered: bool) -> bool: ...
    def may_preview(self, tool: Tool) -> bool:
        """Whether a person approves or rejects its calls, whatever their arguments."""
        ...

    def hold(self, task: Task) -> Hold: ...

    async def look_at(self, tasks: list[Task]) -> None:
        """Takes the second look, after which none of these calls waits for one."""

    def gave_outside_text(self, task: Task) -> bool: ...
    def hands_over(self, task: Task) -> bool:
        """Whether someone else makes the call, so that the plan pauses with it."""
        ...

    def has_questions(self) -> bool: ...
    async def earlier_results(self, name: str) -> dict[str, tuple[Any, int, list[str]]]:
        """An earlier plan's variable, and all those that share a part with it, each with its size and label."""
        ...

    async def refusal(self, task: Task) -> str | None:
        """Why the call may not start, such as a spent budget. Otherwise it is counted."""

    def copy_of_result(self, task: Task) -> Any: ...
    def changed(self, task: Task) -> None: ...

    def rows_changed(self, rows: Rows, *, is_last: bool) -> None: ...
    async def record(self, task: Task) -> None:
        """Return once the task's state would survive a crash."""

    async def call(self, task: Task) -> None:
        """Put the result in the task, or raise."""


class Runner:
    def __init__(self, host: Host, settings: Settings) -> None:
        self.stopped: str | None = None  # Once set, the reason why no further call starts.
        self._host = host
        self._settings = settings

    async def run(self, task: Task) -> None:
        """Bring the task to a finished state, unless it is parked, and record that before anything can depend on it."""
        for refusals in range(MOST_REFUSALS + 1):
            async with self._host.slots.taken(task.tool, task.source) as turn:
                if not refusals:
                    task.started = self._host.clock()
                if refusal := self.stopped or (None if refusals else await self._host.refusal(task)):
                    task.status = "skipped"
                    task.error = refusal
                    break
                if not await self._make(task, turn, may_wait=refusals < MOST_REFUSALS):
                    break
            if task.effect != "read":  # It was refused, so after a crash it can be made. Its approval has been claimed.
                await self._host.record(replace(task, status="waiting", decided_at=""))
        task.ended = self._host.clock()
        task.ended_at = time.time()
        status = task.status
        task.status = "running"  # No pass may see it finished until that is stored.
        try:
            await self._host.record(replace(task, status=status))
        finally:
            task.status = status
        self._host.changed(task)

    async def _make(self, task: Task, turn: Turn, *, may_wait: bool) -> bool:
        """Says whether a 429 has sent it back to wait for another turn."""
        task.status = "running"
        task.tries += 1
        if task.effect != "read":
            await self._host.record(task)  # So that a crash cannot lead to a blind repeat.
        self._host.changed(task)
        while True:
            seconds = None if task.is_llm else self._settings.tool_timeout  # Models have their own.
            limit = Deadline(seconds, self._settings.max_tool_seconds)
            try:
                async with limit.running():
                    await self._host.call(task)
                task.status = "ok"
                turn.accepted()
                return False
            except ParkedError:
                task.status = "waiting"
                task.tries = 0
                task.decided_at = ""  # Its approval has been claimed.
                return False
            except NotMadeError as cause:
                task.status = "skipped"
                task.error = str(cause)
                task.tries = 0
                return False
            except Exception as error:
                if limit.has_expired:
                    task.abandon(timeout_cause(limit, self._settings))
                    return False
                if getattr(error, "unknown_outcome", False) and task.effect != "read":
                    task.abandon(clip(str(error), 1000))
                    return False
                is_refused = getattr(error, "is_rate_limited", False)
                if is_refused and turn.refused(error, is_in_row=task.row is not None) and may_wait:
                    return True
                may_retry = task.effect == "read" and not is_refused
                delay = retry_delay(self._settings, task.tries, error) if may_retry else None
                if delay is None:
                    task.status = "error"
                    task.error = clip(str(error), 1000)
                    task.raised = builtin_class(error.__cause__)
                    return False
            task.tries += 1
            await asyncio.sleep(delay)


def timeout_cause(limit: Deadline, settings: Settings) -> str:
    name = "max_tool_seconds" if limit.was_extended_in_full else "tool_timeout"
    return f"Timed out after {getattr(settings, name):g} s ({name})."


def retry_delay(settings: Settings, tries: int, error: Exception) -> float | None:
    """For a read. None if it is not tried again."""
    if tries > settings.tool_retries or not getattr(error, "retryable", False):
        return None
    if (asked := getattr(error, "retry_after", None)) is not None:
        return asked if asked <= MAX_RETRY_AFTER else None
    return settings.retry_backoff * 2 ** (tries - 1) * random.uniform(1, 1.25)


def builtin_class(error: BaseException | None) -> str:
    kinds = (kind for kind in type(error).__mro__ if kind.__module__ == "builtins" and issubclass(kind, Exception))
    return next((kind.__name__ for kind in kinds if not issubclass(kind, UnicodeError | ExceptionGroup)), "")
