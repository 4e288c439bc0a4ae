"""The command line's runs: one SQLite file, with LangGraph's checkpoints and a table that lists them."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..configs import PlanfoldError, UsageError
from ..configs.errors import did_you_mean
from ..configs.paths import data_dir

FORMAT_VERSION = 1
LOCK_SECONDS = 60


@dataclass
class StoredRun:
    id: str
    command: dict[str, Any]
    """What it takes to build the same agent again: `folder`, `config`, `options` and a digest of `apis`.

    `withheld` names the model options that were left out as secrets. `save` is where the plan is still to be saved,
    `rows` is the last rows file, and `limit` is that of `--limit`.
    """
    record: dict[str, Any]

    @property
    def has_ended(self) -> bool:
        return self.record["status"] in ("ok", "failed")

    @property
    def can_retry(self) -> bool:
        return self.has_ended and self.record.get("can_retry", False)

    @property
    def can_resume(self) -> bool:
        """Also if a budget or `--limit` has stopped it."""
        return not self.has_ended or (self.can_retry and bool(self.record["budget"] or self.record["estimate"]))


class History:
    def __init__(self) -> None:
        self.file = data_dir().absolute() / "runs.sqlite"

    def keep(self, run: StoredRun) -> None:
        with self._connect() as database:
            database.execute(
                "REPLACE INTO runs VALUES (?, ?, ?)", (run.id, json.dumps(run.command), json.dumps(run.record))
            )

    def all(self) -> Iterator[StoredRun]:
        """Newest first."""
        with self._connect() as database:
            for id, command, record in database.execute("SELECT * FROM runs ORDER BY rowid DESC"):
                yield StoredRun(id, json.loads(command), json.loads(record))

    def find(self, id: str) -> StoredRun:
        with self._connect() as database:
            if row := database.execute("SELECT command, record FROM runs WHERE id = ?", (id,)).fetchone():
                return StoredRun(id, *map(json.loads, row))
            known = [known for (known,) in database.execute("SELECT id FROM runs")]
        raise UsageError(f"There is no run '{id}'.{did_you_mean(id, known)} `planfold runs` lists them.")

    def delete(self, id: str) -> None:
        from langgraph.checkpoint.sqlite import SqliteSaver

        with self.holding(id), self._connect() as database:
            SqliteSaver(database).delete_thread(id)
            database.execute("DELETE FROM runs WHERE id = ?", (id,))

    def scrub(self) -> None:
        """Deleted rows stay in free pages and in the log until both are written again."""
        with self._connect() as database:
            database.execute("VACUUM")
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def holding(self, id: str) -> Iterator[None]:
        """Two processes that continued one run would each make its calls."""
        with self._connect():
            lock = FileLock(self.file.with_name(f"{id}.lock"), blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise PlanfoldError(f"Run {id} is in use by another process. Wait for it, or stop it.") from None
        try:
            yield
        finally:
            Path(lock.lock_file).unlink(missing_ok=True)
            lock.release()

    def _set_up(self, database: sqlite3.Connection) -> None:
        """Of two processes that switch to WAL at once, SQLite refuses one without waiting. So they take turns."""
        with FileLock(self.file.with_name("setup.lock"), timeout=LOCK_SECONDS):
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("CREATE TABLE IF NOT EXISTS runs (id TEXT PRIMARY KEY, command TEXT, record TEXT)")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            if not self.file.exists():
                self.file.touch(0o600)  # It holds what tools returned.
            with closing(sqlite3.connect(self.file, LOCK_SECONDS, isolation_level=None)) as database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise PlanfoldError(f"{self.file} has version {version}, from a newer Planfold. Upgrade to use it.")
                if not version:
                    self._set_up(database)
                yield database
        except (OSError, sqlite3.Error) as error:
            if isinstance(error, BrokenPipeError):
                raise
            fix = "Move it away, or set PLANFOLD_DATA_DIR to another folder."
            raise PlanfoldError(f"Cannot use the run history {self.file}: {error}. {fix}") from error
