"""Makes the calls that are ready, within the limits on concurrency and time."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from typing import Any, Literal, Protocol

from ...configs import Settings
from ...configs.deadline import Deadline
from ..errors import ParkedError, clip
from ..ledger import Task
from ..syntax import Tool

MAX_RETRY_AFTER = 60

Hold = Literal["person", "look", "refusal"] | None
"""A call waits for a person, waits for a second look, or is not made because nobody can approve it."""


class Host(Protocol):
    """What running a plan needs from the graph around it."""

    def clock(self) -> float: ...
    def counts_as_write(self, tool: Tool) -> bool:
        """Every tool does, except a declared read that no gate names."""
        ...

    def may_hold(self, tool: Tool, *, may_be_steered: bool) -> bool: ...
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

    def refusal(self, task: Task) -> str | None:
        """Why the call may not start, such as a spent budget. Otherwise it is counted."""

    def copy_of_result(self, task: Task) -> Any: ...
    def changed(self, task: Task) -> None: ...
    async def record(self, task: Task) -> None:
        """Return once the task's state would survive a crash."""

    async def call(self, task: Task) -> None:
        """Put the result in the task, or raise."""


class Slots:
    """The limits on how many calls run at once."""

    def __init__(self, settings: Settings) -> None:
        self._all = asyncio.Semaphore(settings.max_concurrency)
        self._by_tool = {name: asyncio.Semaphore(count) for name, count in settings.tool_concurrency.items()}

    @asynccontextmanager
    async def taken(self, tool: str) -> AsyncIterator[None]:
        async with self._by_tool.get(tool) or nullcontext(), self._all:
            yield


class Runner:
    def __init__(self, host: Host, settings: Settings) -> None:
        self.stopped: str | None = None  # Once set, the reason why no further call starts.
        self._host = host
        self._settings = settings
        self._slots = Slots(settings)

    async def run(self, task: Task) -> None:
        """Bring the task to a finished state, unless it is parked, and record that before anything can depend on it."""
        async with self._slots.taken(task.tool):
            task.started = self._host.clock()
            if refusal := self.stopped or self._host.refusal(task):
                task.status = "skipped"
                task.error = refusal
            else:
                task.status = "running"
                task.tries = 1
                if task.effect != "read":
                    await self._host.record(task)  # So that a crash cannot lead to a blind repeat.
                self._host.changed(task)
                await self._call_with_retries(task)
            task.ended = self._host.clock()
            task.ended_at = time.time()
        status = task.status
        task.status = "running"  # No pass may see it finished until that is stored.
        try:
            await self._host.record(replace(task, status=status))
        finally:
            task.status = status
        self._host.changed(task)

    async def _call_with_retries(self, task: Task) -> None:
        while True:
            seconds = None if task.is_llm else self._settings.tool_timeout  # Models have their own.
            limit = Deadline(seconds, self._settings.max_tool_seconds)
            try:
                async with limit.running():
                    await self._host.call(task)
                task.status = "ok"
                return
            except ParkedError:
                task.status = "waiting"
                task.tries = 0
                task.decided_at = ""  # Its approval has been claimed.
                return
            except Exception as error:
                if limit.has_expired:
                    return task.abandon(timeout_cause(limit, self._settings))
                if getattr(error, "unknown_outcome", False) and task.effect != "read":
                    return task.abandon(clip(str(error), 1000))
                delay = retry_delay(self._settings, task.tries, error) if task.effect == "read" else None
                if delay is None:
                    task.status = "error"
                    task.error = clip(str(error), 1000)
                    task.raised = builtin_class(error.__cause__)
                    return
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
