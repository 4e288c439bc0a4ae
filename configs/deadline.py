"""A time limit that the work inside it can push back, by showing that it is still alive."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar


class Deadline:
    def __init__(self, seconds: float | None, longest: float | None = None) -> None:
        self._loop = asyncio.get_running_loop()
        self._seconds = seconds
        self._latest = self._loop.time() + max(longest or float("inf"), seconds or 0)
        self._timeout = asyncio.timeout_at(self._latest) if longest and not seconds else asyncio.timeout(seconds)
        self._is_running = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        token = current_deadline.set(self)
        try:
            async with self._timeout:
                self._is_running = self._seconds is not None
                yield
        finally:
            self._is_running = False
            with suppress(ValueError):  # A task that is dropped unfinished is closed in another context.
                current_deadline.reset(token)

    @property
    def has_expired(self) -> bool:
        return self._timeout.expired()

    @property
    def was_extended_in_full(self) -> bool:
        return self._timeout.when() == self._latest

    def extend(self, seconds: float | None = None) -> None:
        """From any thread, start the wait anew."""

        def move() -> None:
            if self._is_running and not self.has_expired:
                self._timeout.reschedule(min(self._loop.time() + (seconds or self._seconds or 0), self._latest))

        with suppress(RuntimeError):  # Its loop has closed.
            self._loop.call_soon_threadsafe(move)

    def lift(self) -> None:
        self._is_running = False
        self._timeout.reschedule(None)


current_deadline: ContextVar[Deadline | None] = ContextVar("current_deadline", default=None)


def allow_more_time(seconds: float | None = None) -> None:
    if deadline := current_deadline.get():
        deadline.extend(seconds)
