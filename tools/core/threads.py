"""Blocking work off the event loop. An executor would cap parallelism, and one hung call would stop the exit."""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


async def in_thread(function: Callable[..., T], *args: Any) -> T:
    """Run `function` on a daemon thread of its own, in a copy of this context. Cancelling abandons the thread."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[T] = loop.create_future()
    context = contextvars.copy_context()

    def settle(setter: Callable[[Any], None], outcome: Any) -> None:
        if not future.done():
            setter(outcome)

    def work() -> None:
        try:
            outcome = future.set_result, context.run(function, *args)
        except (StopIteration, SystemExit) as error:  # A future refuses the first; the second would end the loop.
            outcome = future.set_exception, RuntimeError(f"The call raised {error!r}.")
        except BaseException as error:
            outcome = future.set_exception, error
        with suppress(RuntimeError):  # The loop of an abandoned call may be closed.
            loop.call_soon_threadsafe(settle, *outcome)

    threading.Thread(target=work, name="planfold-tool", daemon=True).start()
    return await future
