"""Values that do not exist yet, and the coroutines that wait for them.

Evaluation runs on these, not on asyncio. A strand runs at once until it needs a missing value, so pure code costs no
task, and the scheduler knows exactly when nothing more can move, which is when a run may pause for approval.
"""

from collections import deque
from collections.abc import Callable, Coroutine, Generator
from typing import Any

from .errors import PlanError, clip

Strand = Coroutine[Any, Any, Any]


class Promise:
    __slots__ = ("done", "error", "value", "waiting")

    def __init__(self) -> None:
        self.done = False
        self.value: Any = None
        self.error: PlanError | None = None
        self.waiting: list[tuple[Strands, Strand, Promise]] = []

    def settle(self, value: Any = None, error: PlanError | None = None) -> None:
        self.done, self.value, self.error = True, value, error
        for waiter in self.waiting:
            waiter[0].ready.append(waiter)
        self.waiting.clear()

    def __await__(self) -> Generator["Promise", None, Any]:
        if not self.done:
            yield self
        if self.error:
            raise self.error.with_traceback(None)
        return self.value


Ready = deque[tuple["Strands", Strand, Promise]]


class Strands:
    """The coroutines of one step. `on_idle` is called when the last of them ends."""

    def __init__(self, ready: Ready, step: str = "", on_idle: Callable[[], None] = lambda: None) -> None:
        self.ready = ready
        self._step = step
        self._on_idle = on_idle
        self._live = 0

    def spawn(self, strand: Strand) -> Any:
        """The strand's value if it needs no waiting and succeeds, or else a Promise."""
        result = Promise()
        self._live += 1
        self.advance(strand, result)
        return result.value if result.done and not result.error else result

    def advance(self, strand: Strand, result: Promise) -> None:
        try:
            strand.send(None).waiting.append((self, strand, result))
            return
        except StopIteration as stop:
            result.settle(stop.value)
        except Exception as error:
            result.settle(error=self.blame(error))
        self._live -= 1
        if not self._live:
            self._on_idle()

    def blame(self, error: Exception) -> PlanError:
        if not isinstance(error, PlanError):
            error = PlanError(f"{type(error).__name__}: {clip(str(error), 200)}")
        error.step = error.step or self._step
        return error


def run_ready(ready: Ready) -> None:
    while ready:
        strands, strand, result = ready.popleft()
        strands.advance(strand, result)
