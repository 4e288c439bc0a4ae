"""`--rows FILE`: checks the file before a run, reads its decisions, and writes the outcomes back."""

import os
import shlex
from argparse import Namespace
from collections import defaultdict
from typing import Any

from ..configs import UsageError
from ..graphs.row_cells import shown_rows
from ..graphs.row_decisions import row_decisions
from ..graphs.row_lines import RowFinder, RowLines, read_lines
from ..graphs.rows_file import require_no_foreign_decisions, write_rows
from .history import History, StoredRun
from .plain import counted, say
from .setup import check_writable

Record = dict[str, Any]
_UNDER_WAY = "The run stopped before it had stored this row's outcome. Resume it to find out."


class RowsOption:
    def __init__(self, typed: str, folder: str = "") -> None:
        self.typed = typed
        self.path = os.path.abspath(os.path.join(folder, typed))  # A stored run goes back to where it began.

    @property
    def flag(self) -> str:
        return f"--rows {shlex.quote(self.typed)}"

    def check(self, record: Record, *, must_be_own: bool, skips_approval: bool) -> None:
        """Before any call, so that a wrong file costs no run."""
        file = read_lines(self.path) or RowLines()
        try:
            require_no_foreign_decisions(file, record.get("id"), self.typed)
            if record and (must_be_own or any(line.approve for line in file.lines)) and file.lines:
                row_decisions(record, self.path)
        except UsageError as error:
            raise UsageError(f"{error}".replace(self.path, self.typed) + self._its_run(file, record)) from None
        if record and skips_approval:
            self._require_that_every_no_is_heard(file, record)

    def decisions(self, record: Record) -> dict[str, bool]:
        return row_decisions(record, self.path) if read_lines(self.path) else {}

    def write(self, record: Record) -> bool:
        """A file that cannot be written must not hide how the run ended."""
        try:
            write_rows(record, self.path)
        except UsageError as error:
            say(f"The rows are not written. {error}")
            return False
        say(f"Wrote {counted(len(record.get('rows', ())), 'row')} to {self.typed}.")
        return True

    def _require_that_every_no_is_heard(self, file: RowLines, record: Record) -> None:
        finder = RowFinder(shown_rows(record))
        is_paused = record["status"] == "paused"
        for line in file.lines:
            row = finder.by_id(line)
            if not (row and line.decision is False and row.waits_as is None and row.may_yet_be_made):
                continue
            if row.status == "waiting" or not is_paused:
                raise UsageError(
                    f"{self.typed}, line {line.number} says no to row {row.key}, which --yes would make without a "
                    "pause. Leave out --yes: the run then pauses, and the no is kept."
                )

    def _its_run(self, file: RowLines, record: Record) -> str:
        others = {line.id.run for line in file.lines if line.id} - {record.get("id")}
        runs = History().all() if others else ()
        run = next((run for run in runs if run.record.get("id") in others and not run.has_ended), None)
        return f" That is: planfold resume {run.id} {self.flag}" if run else ""


def checked_files(args: Namespace, stored: StoredRun | None) -> RowsOption | None:
    typed = getattr(args, "rows", None)
    files = [file for file in (args.report, getattr(args, "save", None), typed) if file]
    check_writable(*files)
    if len(set(map(os.path.abspath, files))) < len(files):
        raise UsageError("--rows, --report and --save each need a file of their own. Give them different names.")
    rows = RowsOption(typed) if typed else None
    if rows:
        rows.check(stored.record if stored else {}, must_be_own=hasattr(args, "approve"), skips_approval=args.yes)
    last = stored.command.get("rows") if stored else None
    if stored and last and (args.yes or getattr(args, "approve", False)) and last != (rows and rows.path):
        _require_no_unread_no(last, stored.record)
    return rows


def _require_no_unread_no(path: str, record: Record) -> None:
    """For `--yes` or `--approve` without the run's own rows file, as after a slip in its name."""
    try:
        file = read_lines(path) or RowLines()
    except UsageError:
        return
    if any(line.decision is False and line.id and line.id.run == record["id"] for line in file.lines):
        raise UsageError(
            f"{path} says no to some rows of this run. Add --rows {shlex.quote(path)}, or delete the file."
        )


def with_calls_since(record: Record, events: dict[str, Record]) -> Record:
    """A record is stored only between steps. After Ctrl-C, only the tasks' events tell which writes have begun."""
    begun: dict[str, list[Record]] = defaultdict(list)
    for task in events.values():
        begun[task["row"]].append(task)
    rows = {str(row["key"]): row for row in record.get("rows", ())}
    for key, calls in begun.items():
        rows[key] = {"key": key, "status": "unknown", "calls": calls, "result": None, "error": _UNDER_WAY}
    return record | {"rows": list(rows.values())}
