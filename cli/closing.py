"""A job's last lines: what became of its rows, and the commands that go on with it."""

import shlex
from collections import Counter
from typing import Any

from ..graphs.row_cells import is_rejected
from .plain import counted, duration

Record = dict[str, Any]
_MOST_NAMED = 5
_ORDER = ("done", "failed", "unknown", "rejected", "skipped", "to approve", "waiting", "not tried")


def rows_by_status(record: Record) -> list[str]:
    counts = Counter(_word(row, record) for row in record.get("rows", ()))
    parts = [f"{counts[word]:,} {word}" for word in _ORDER if counts[word]]
    return [f"{counted(counts.total(), 'row')}: {', '.join(parts)}."] if parts else []


def _word(row: Record, record: Record) -> str:
    if row["status"] == "skipped" and is_rejected(row):
        return "rejected"
    if row["status"] != "waiting":
        return row["status"]
    if any(call["status"] == "pending" for call in row["calls"]):
        return "to approve"
    return "waiting" if record["status"] == "paused" or row["calls"] else "not tried"


def estimate(record: Record) -> list[str]:
    if not (whole := record.get("estimate")) or record["budget"]:  # After a budget, the sample is not whole.
        return []
    parts = [duration(whole["seconds"]), counted(whole["tool_calls"], "tool call")]
    cost = ""
    if whole["model_calls"]:
        tokens = counted(whole["input_tokens"] + whole["output_tokens"], "token")
        parts.append(f"{counted(whole['model_calls'], 'model call')} with {tokens}")
        cost = " The model's price is unknown." if whole["cost"] is None else f" That costs about {_dollars(whole)}."
    takes = f"{', '.join(parts[:-1])} and {parts[-1]}"
    return [f"Going by the first {whole['tried']:,}, all {whole['rows']:,} rows take about {takes}.{cost}"]


def _dollars(whole: Record) -> str:
    return f"${whole['cost']:,.{2 if whole['cost'] >= 0.1 else 4}f}"


def ways_on(record: Record, run_id: str, flags: str, budget: float | None) -> list[str]:
    """For a run that has ended. `budget` is the value of the one that stopped it."""
    if not record.get("can_retry"):
        return []
    counts = Counter(row["status"] for row in record["rows"])
    ways = []
    if record["budget"]:
        larger = f"-s {record['budget']}={round(2 * budget, 6) if budget else 'N'}"
        ways.append(f"To go on with a larger budget: planfold resume {run_id} {larger}{flags}")
    elif record["estimate"]:
        ways.append(f"To do the other rows: planfold resume {run_id}{flags}")
    if not record["budget"] and (counts["failed"] or (counts["waiting"] and not record["estimate"])):
        limit = f" --limit {record['estimate']['tried']}" if record["estimate"] else ""
        rest = ", and do those not tried" if counts["waiting"] and not limit else ""
        ways.append(f"To retry the failed rows{rest}: planfold retry {run_id}{limit}{flags}")
    if unknown := [str(row["key"]) for row in record["rows"] if row["status"] == "unknown"]:
        named = ", ".join(unknown[:_MOST_NAMED]) + ", …" * (len(unknown) > _MOST_NAMED)
        row = f"--row{'=' if unknown[0].startswith('-') else ' '}{shlex.quote(unknown[0])}"
        ways.append(f"Unknown, since a write may or may not have happened: {named}")
        ways.append(f"Check each, and to repeat one: planfold retry {run_id} {row}{flags}")
    return ways


def ways_to_decide(run_id: str, rows_flag: str | None, new_file: str) -> list[str]:
    """For a pause with rows."""
    resume = f"planfold resume {run_id}"
    if rows_flag:
        return [
            f"Write yes or no in the file's `approve` column, and then: {resume} {rows_flag}",
            f"To approve all that have no decision: {resume} --approve {rows_flag}",
            f"To refuse them: {resume} --reject {rows_flag}",
        ]
    return [
        f"To approve all: {resume} --approve",
        f"To refuse all: {resume} --reject",
        f"To see every call and decide by row, write them to a file: {resume} --rows {new_file}",
    ]
