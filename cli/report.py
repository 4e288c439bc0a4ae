"""A run record as one self-contained HTML page."""

import ast
import base64
import hashlib
import json
from collections import defaultdict
from importlib.resources import files
from pathlib import Path
from typing import Any

from ..configs import UsageError
from ..graphs.row_cells import call_text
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
    """In each plan, the call that ended last, the last to end of those that could have held it up, and so on back."""
    plans: dict[int, list[dict[str, Any]]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: task["ended"], reverse=True):
        if task["tries"]:
            plans[task["plan"]].append(task)
    path = []
    for last, *earlier in plans.values():
        writing = {task["step"] for task in (last, *earlier) if task.get("effect") == "write"}
        path.append(last["id"])
        for task in earlier:
            is_ordered = task["step"] in writing or last.get("effect") == "write"
            if task["ended"] <= last["started"] and (is_ordered or task["step"] in (last["step"], *last["needs"])):
                path.append((last := task)["id"])
    return path


def _page(record: dict[str, Any]) -> str:
    folder = files("planfold.cli") / "page"
    style, script = ((folder / name).read_text(encoding="utf-8") for name in ("report.css", "report.js"))
    # Results go as text, since JavaScript would round a large integer. With no `<`, nothing can end the element.
    tasks = [
        task | {"args": _text(task["args"]), "result": _text(task["result"])}
        for task in [*record["tasks"], *record["pending"]]
    ]
    rounds = [plan | {"steps": [step | _shape(step) for step in plan["steps"]]} for plan in record["rounds"]]
    drawn = {"tasks": tasks, "rounds": rounds, "rows": _rows(record), "critical": critical_path(record["tasks"])}
    data = json.dumps(record | drawn).replace("<", "\\u003c")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return (
        (folder / "report.html")
        .read_text(encoding="utf-8")
        .format(style=style, script=script, data=data, digest=digest)
    )


def _rows(record: dict[str, Any]) -> list[dict[str, Any]]:
    return [
        {
            "key": str(row["key"]),
            "status": row["status"],
            "calls": [call["id"] for call in row["calls"]],
            "writes": [call_text(call["tool"], call["args"]) for call in row["calls"] if call["effect"] != "read"],
            "result": "" if row["result"] is None else _text(row["result"]),
            "error": row["error"] or "",
        }
        for row in record.get("rows", ())
    ]


def _shape(step: dict[str, Any]) -> dict[str, Any]:
    """A step's title, and the headers of its loops, outermost first. A loop's own name is only its variable's."""
    try:
        tree = ast.parse(step["source"])
        loops = [header for node in ast.walk(tree) if (header := _header(node))]
    except (SyntaxError, ValueError, RecursionError):
        return {"title": step["name"], "loops": []}
    is_loop = any(isinstance(statement, ast.For | ast.While) for statement in tree.body)
    return {"title": loops[0], "loops": loops[1:]} if is_loop else {"title": step["name"], "loops": loops}


def _header(node: ast.AST) -> str | None:
    if isinstance(node, ast.For | ast.comprehension):
        return f"for {ast.unparse(node.target)} in {ast.unparse(node.iter)}"
    return f"while {ast.unparse(node.test)}" if isinstance(node, ast.While) else None


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
