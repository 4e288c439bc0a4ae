"""`planfold run`, `exec`, `resume` and `retry`."""

import re
from argparse import Namespace
from typing import Any

from ..configs import UsageError
from .history import History, StoredRun
from .plain import say
from .setup import check_writable, prepare, read_request


def run(args: Namespace) -> int:
    request = read_request(args.request)

    from .driver import Driver

    with Driver(args) as driver:
        prepare(driver.index, driver.settings)
        return driver.start({"messages": [("user", request)]} | _job(args))


def execute(args: Namespace) -> int:
    from ..graphs import load_plan
    from .driver import Driver

    given = load_plan(args.file, **dict(args.set))
    if _job(args) and not re.search(r"\beach\b", given["saved_plan"]):
        raise UsageError(
            f"{args.file} has no each(), so it has no rows for {'--limit' if args.limit else '--job'}. "
            'Write its loop as each(rows, function, key="id"), or leave the option out.'
        )
    with Driver(args) as driver:
        return driver.start(given | _job(args))


def _job(args: Namespace) -> dict[str, Any]:
    from ..graphs import job

    return job(args.job, limit=args.limit) if args.job or args.limit else {}


def resume(args: Namespace) -> int:
    approves = args.yes or args.approve
    if approves and args.reject:
        raise UsageError("--approve and --yes approve the waiting calls, and --reject refuses them. Give only one.")
    history = History()
    stored = history.find(args.id) if args.id else next((run for run in history.all() if run.can_resume), None)
    if not stored:
        hint = " To make failed rows again, use `planfold retry`." if _latest_to_retry(history) else ""
        raise UsageError(f"No run is paused or stopped. `planfold runs` lists them all.{hint}")
    if not stored.can_resume:
        return _after_the_end(stored, args)
    if stored.has_ended and (args.reject or args.answer):
        raise UsageError(f"Nothing in run {stored.id} waits for a decision or an answer. Leave that option out.")

    from ..graphs import retry
    from .driver import Driver

    # A larger budget must not turn a trial of ten rows into the whole job.
    args.limit = stored.command.get("limit") if stored.record.get("budget") or not stored.has_ended else None
    with Driver(args, stored, is_same_run=True) as driver:
        if stored.has_ended:
            return driver.start(retry(failed=False, limit=args.limit))
        return driver.start(None, "approve" if approves else "reject" if args.reject else None, args.answer)


def _after_the_end(stored: StoredRun, args: Namespace) -> int:
    if not args.rows:
        hint = f" `planfold retry {stored.id}` makes the rows that are left." if stored.can_retry else ""
        raise UsageError(f"Run {stored.id} has ended. `planfold report {stored.id}` shows it.{hint}")

    from .rows_option import RowsOption

    check_writable(args.rows)
    rows = RowsOption(args.rows)
    rows.check(stored.record, must_be_own=True, skips_approval=False)
    say(f"Run {stored.id} has ended, so no call is made.")
    return int(not rows.write(stored.record) or stored.record["status"] != "ok")


def retry(args: Namespace) -> int:
    history = History()
    stored = history.find(args.id) if args.id else _latest_to_retry(history)
    if not stored:
        raise UsageError("No run has rows to retry. `planfold runs` lists them all.")
    _require_something_to_retry(stored, args.row)

    from ..graphs import retry
    from .driver import Driver

    with Driver(args, stored, is_same_run=True) as driver:
        return driver.start(retry(args.row, limit=args.limit))


def _latest_to_retry(history: History) -> StoredRun | None:
    return next((run for run in history.all() if run.can_retry), None)


def _require_something_to_retry(stored: StoredRun, named: list[str]) -> None:
    if not stored.has_ended:
        raise UsageError(f"Run {stored.id} has not ended. Go on with it first: planfold resume {stored.id}")
    if not stored.can_retry:
        raise UsageError(f"Run {stored.id} has no rows to retry. `planfold report {stored.id}` shows it.")
    statuses = {row["status"] for row in stored.record["rows"]}
    if not (named or stored.record["budget"] or statuses & {"failed", "waiting"}):
        raise UsageError(
            f"Run {stored.id} has no failed rows. A rejected or unknown row is made only if you name it: "
            f"planfold retry {stored.id} --row KEY"
        )
