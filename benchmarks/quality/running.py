"""Runs the cases that have no result yet."""

import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .journal import Journal
from .suites import Setup


def run_missing(setup: Setup, cases: Sequence[Any], journal: Journal, jobs: int) -> None:
    """An error, such as an unreachable server, ends the run and is never recorded as a wrong answer."""
    if not (missing := [case for case in cases if journal.get(case.id) is None]):
        return
    system = setup()

    def run(case: Any) -> None:
        started = time.monotonic()
        result = system(case) | {"seconds": round(time.monotonic() - started, 1)}
        journal.put(case.id, result)
        print(f"{journal.folder.parent.name} {journal.folder.name} {case.id}: {result['seconds']} s", file=sys.stderr)

    pool = ThreadPoolExecutor(jobs)
    try:
        list(pool.map(run, missing))
    finally:
        pool.shutdown(cancel_futures=True)
