"""Keeps Python's cycle collector out of the way while a large table is built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows have no cycles, but each few thousand of them would set off a scan, at times of the whole process."""
    if not gc.isenabled():  # Whoever turned it off, in this thread or another, turns it on again.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
