"""An agent's inputs for jobs: naming one, trying its first rows, and making the rows that are left."""

from collections.abc import Iterable
from typing import Any

from ..configs import UsageError
from ..runtime.storage.job_state import JOB_KEY


def job(name: str | None = None, *, limit: int | None = None) -> dict[str, Any]:
    """To add to an input, as in `agent.invoke(load_plan(path) | job("refunds"), config)`.

    A job with a `name` passes over the rows that its other runs have done. With a `limit`, only the first are tried.
    """
    return {JOB_KEY: {"name": name, "limit": limit}}


def retry(rows: Iterable[Any] = (), *, failed: bool = True, limit: int | None = None) -> dict[str, Any]:
    """The input that makes what the thread's last run left: its failed rows, unless `failed` is off, and untried ones.

    `rows` has the keys of rows to make although their outcome is unknown, or a person rejected them.
    """
    if isinstance(rows, str):
        raise UsageError(f"Give the keys as a list, as in retry([{rows!r}]).")
    asked = {"retry": "failed" if failed else "rest", "rows": [str(key) for key in rows], "limit": limit}
    return {"messages": [], JOB_KEY: asked}
