"""A run record as one self-contained HTML page."""

import base64
import hashlib
import json
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..configs import UsageError
from .plain import say

_READS_VERSION = 1
_NEEDED = {"version", "status", "request", "seconds", "why", "plans", "rounds", "tasks", "pending", "usage", "calls"}


def write_report(record: Any, path: str | Path) -> None:
    if not isinstance(record, dict) or "version" not in record:
        raise UsageError("This is not a run record. Give a file written by `planfold run --json`.")
    if record["version"] != _READS_VERSION:
        raise UsageError(f"The record has version {record['version']!r}, from a newer Planfold. Upgrade to read it.")
    if missing := _NEEDED - record.keys():
        raise UsageError(f"The run record lacks '{min(missing)}'. Give a file as `planfold run --json` wrote it.")
    try:
        Path(path).write_text(_page(record), encoding="utf-8")
    except (KeyError, TypeError) as error:
        raise UsageError(f"The run record is damaged ({error!r}). Give it as `planfold run --json` wrote it.") from None
    except OSError as error:
        raise UsageError(f"Cannot write the report to {path}: {error.strerror}.") from None
    say(f"Wrote {path}")


def critical_path(tasks: list[dict[str, Any]]) -> list[str]:
    """In each plan, the call that ended last, the input that it waited for longest, and so on back."""
    plans: dict[int, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for task in tasks:
        if task["tries"]:
            plans[task["plan"]][task["step"]].append(task)
    path: dict[str, None] = {}
    for steps in plans.values():
        options = [task for made in steps.values() for task in made]
        while last := max(options, key=lambda task: task["ended"], default=None):
            path[last["id"]] = None
            inputs = [task for name in last["needs"] for task in steps.get(name, ())]
            options = [task for task in inputs if task["ended"] <= last["started"] and task["id"] not in path]
    return list(path)


def _page(record: dict[str, Any]) -> str:
    folder = files("planfold.cli") / "page"
    style, script = ((folder / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    # Results go as text, since JavaScript would round a large integer. With no `<`, nothing can end the element.
    tasks = [
        task | {"args": _text(task["args"]), "result": _text(task["result"])}
        for task in [*record["tasks"], *record["pending"]]
    ]
    data = json.dumps(record | {"tasks": tasks, "critical": critical_path(record["tasks"])}).replace("<", "\\u003c")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return (
        (folder / "report.html")
        .read_text(encoding="utf-8")
        .format(style=style, script=script, data=data, digest=digest)
    )


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
