"""`planfold runs` and `planfold report`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from ..configs import UsageError
from .history import History
from .plain import counted, one_line, say, show, show_json
from .report import write_report


def runs(args: Namespace) -> int:
    history = History()
    if args.delete:
        doomed = list(history.all()) if args.delete == ["all"] else [*map(history.find, args.delete)]
        for run in doomed:
            history.delete(run.id)
        history.scrub()
        say(f"Deleted {counted(len(doomed), 'run')}.")
        return 0
    rows = [{"id": run.id} | {key: run.record[key] for key in ("began", "status", "request")} for run in history.all()]
    if args.json:
        show_json(rows)
        return 0
    for row in rows:
        status = "open" if row["status"] == "running" else row["status"]
        show(f"{row['id']}  {row['began'][:16].replace('T', ' ')}  {status:6}  {one_line(row['request'], 44)}")
    if not rows:
        say("No runs are stored.")
    return 0


def report(args: Namespace) -> int:
    if args.id and (Path(args.id).is_file() or args.id.endswith(".json")):
        record = _read_record(Path(args.id))
    elif run := History().find(args.id) if args.id else next(History().all(), None):
        record = run.record
    else:
        raise UsageError("No runs are stored. Make one with `planfold run`, or name a file written by --json.")
    write_report(record, args.report)
    return 0


def _read_record(path: Path) -> Any:
    try:
        printed = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid JSON: {error}. Give a file written by `planfold run --json`.") from None
    return printed.get("run", printed) if isinstance(printed, dict) else printed
