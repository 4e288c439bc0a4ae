"""The results file: a SQLite database that gets each turn as it ends."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..configs import PlanfoldError, UsageError

RESULTS_VERSION = 1
VERDICTS = ("differs", "held", "failed", "not comparable", "same")
"""In the order in which they are shown."""
_APPLICATION = 0x50464350  # Tells our file from any other database.
_SCHEMA = f"""
BEGIN;
CREATE TABLE comparison (fingerprint TEXT, spent REAL);
CREATE TABLE turns (
    conversation INTEGER, turn INTEGER, verdict TEXT, is_final INTEGER, result TEXT, PRIMARY KEY (conversation, turn)
);
CREATE TABLE unreadable (entry TEXT);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {RESULTS_VERSION};
"""


class Results:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @property
    def spent(self) -> float:
        """US dollars, over every run of this comparison."""
        return self._database.execute("SELECT spent FROM comparison").fetchone()[0]

    def has(self, conversation: int, turn: int) -> bool:
        query = "SELECT 1 FROM turns WHERE conversation = ? AND turn = ? AND is_final"
        return self._database.execute(query, (conversation, turn)).fetchone() is not None

    def add(self, conversation: int, result: dict[str, Any]) -> None:
        # A turn that raised, as in a provider's outage, counts until the next run has tried it again.
        is_final = not result["raised"] and result["budget"] != "max_cost"
        row = (conversation, result["turn"], result["verdict"], is_final, json.dumps(result))
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO turns VALUES (?, ?, ?, ?, ?)", row)
            self._database.execute("UPDATE comparison SET spent = spent + ?", (result["spent"],))

    def turns(self, conversations: int, verdict: str | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
        """Of the first so many conversations, each with its conversation's number."""
        query = (
            "SELECT conversation, result FROM turns WHERE conversation <= ? AND verdict = coalesce(?, verdict) "
            "ORDER BY conversation, turn"
        )
        for number, result in self._database.execute(query, (conversations, verdict)):
            yield number, json.loads(result)

    def replace_unreadable(self, entries: Iterator[dict[str, str]]) -> None:
        with self._database:
            self._database.execute("DELETE FROM unreadable")
            self._database.executemany("INSERT INTO unreadable VALUES (?)", ((json.dumps(one),) for one in entries))

    def unreadable(self) -> Iterator[dict[str, str]]:
        for (entry,) in self._database.execute("SELECT entry FROM unreadable ORDER BY rowid"):
            yield json.loads(entry)


@contextmanager
def open_results(path: Path, fingerprint: str) -> Iterator[Results]:
    try:
        if not path.exists():
            path.touch(mode=0o600)  # It holds what users wrote.
        with closing(sqlite3.connect(path)) as database:
            if not path.stat().st_size:
                database.executescript(_SCHEMA)
                database.execute("INSERT INTO comparison VALUES (?, 0)", (fingerprint,))
                database.commit()
            _require_same(database, path, fingerprint)
            yield Results(database)
    except sqlite3.Error as error:
        raise PlanfoldError(f"Cannot keep results in {path}: {error}. Check the disk, or name another file.") from None


def _require_same(database: sqlite3.Connection, path: Path, fingerprint: str) -> None:
    try:
        is_ours = database.execute("PRAGMA application_id").fetchone()[0] == _APPLICATION
    except sqlite3.DatabaseError:
        is_ours = False
    if not is_ours:
        raise UsageError(f"{path} is not a file of results. Name a new file.")
    if (found := database.execute("PRAGMA user_version").fetchone()[0]) != RESULTS_VERSION:
        raise UsageError(f"{path} has version {found}, but this Planfold reads {RESULTS_VERSION}. Upgrade Planfold.")
    if database.execute("SELECT fingerprint FROM comparison").fetchone() != (fingerprint,):
        raise UsageError(
            f"{path} has results for another log, model, tools or settings. Delete it, or name a new file."
        )
