"""Event loops that outlive their callers, so that what one call opens is still open for the next."""

import asyncio
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

RUNS = "planfold-runs"
"""The thread of sync graph runs, and so of the user's async tools."""
CONNECTIONS = "planfold-connections"
"""The thread of remote tools. It is apart because an async tool may block its own loop to wait for one of them."""

_lock = threading.Lock()
_loops: dict[tuple[int, str], asyncio.AbstractEventLoop] = {}  # By process, because a fork does not inherit threads.


def submit(work: Coroutine[Any, Any, T], thread: str = RUNS) -> Future[T]:
    """Start `work` on the loop of the named thread, in the caller's context."""
    with _lock:
        if (loop := _loops.get((os.getpid(), thread))) is None:
            loop = _loops[os.getpid(), thread] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name=thread, daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, loop)
