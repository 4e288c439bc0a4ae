"""A SQLite file as tools that can only read it."""

import sqlite3
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool

from ...configs.errors import UsageError, did_you_mean
from ..builtin.define import read_tool
from ..core.errors import ToolError

MAX_ROWS = 1_000_000
MAX_BYTES = 32_000_000
MAX_SECONDS = 600.0  # Only for a query that never ends, whose thread nothing else could stop.
_SCHEMA_CHARS = 2400
_READS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_READ_PRAGMAS = ("table_info", "table_xinfo", "foreign_key_list", "index_list", "data_version")


def load_database(path: Path) -> list[BaseTool]:
    file = path.resolve()
    try:
        tables = _tables(file)
    except ToolError as error:
        raise UsageError(f"Cannot read {path} as a SQLite database. {error}") from None
    if not tables:
        raise UsageError(f"The database {path} has no tables.")
    schema = "; ".join(tables.values())
    if len(schema) > _SCHEMA_CHARS:
        schema = f"{', '.join(tables)}. describe_tables gives their columns"
    if len(schema) > _SCHEMA_CHARS:
        schema = f"{len(tables):,}, which describe_tables lists"
    about = [name.replace("_", " ") for name in tables][:5]

    @read_tool(
        "Query the database",
        "Count, total or average the records, grouped by a column",
        *(f"How many {name} are there, and which are the top five?" for name in about),
        f"List the {about[0]} that match a condition",
        f"Look up one of the {about[-1]} by its name or id",
        source=path.stem,
        description=f"Run one SQLite SELECT. Each ? in it takes the next of `parameters`. Tables: {schema}.",
    )
    def query_database(sql: str, parameters: list[Any] | None = None) -> list[dict[str, Any]]:
        return _query(file, sql, [float(one) if isinstance(one, Decimal) else one for one in parameters or []])

    @read_tool(
        "Which tables does the database have?",
        "Show the database schema",
        f"What columns does the {about[0]} table have?",
        "How are the tables related?",
        "Describe the structure of the data",
        source=path.stem,
    )
    def describe_tables(table: str | None = None) -> str:
        """The columns and keys of one database table, or of all."""
        current = _tables(file)
        if table is not None and table not in current:
            raise ToolError(f"There is no table {table[:80]!r}.{did_you_mean(table, current)}")
        return "\n".join(current.values()) if table is None else current[table]

    return [query_database, describe_tables]


def _tables(file: Path) -> dict[str, str]:
    """`orders(id INTEGER, customer INTEGER -> customers.id)`, by name."""
    listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND substr(name, 1, 7) != 'sqlite_'"
    tables = {}
    for name in [row["name"] for row in _query(file, listing, [])]:
        try:
            columns = _query(file, "SELECT name, type FROM pragma_table_info(?)", [name])
            keys = _query(file, "SELECT * FROM pragma_foreign_key_list(?)", [name])
        except ToolError as error:  # A view of a dropped table, or a table of an extension that is not loaded.
            tables[name] = f"{_quoted(name)} [cannot be read: {error}]"
            continue
        links = {key["from"]: f" -> {'.'.join(filter(None, (key['table'], key['to'])))}" for key in keys}
        written = [f"{_quoted(c['name'])} {c['type']}".rstrip() + links.get(c["name"], "") for c in columns]
        tables[name] = f"{_quoted(name)}({', '.join(written)})"
    return tables


def _quoted(name: str) -> str:
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    # Some versions ask to update the schema table when a query first uses json_each and the like; none do update it.
    allowed = (
        action in _READS
        or (action == sqlite3.SQLITE_PRAGMA and subject in _READ_PRAGMAS)
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _query(file: Path, sql: str, parameters: list[Any]) -> list[dict[str, Any]]:
    deadline = time.monotonic() + MAX_SECONDS
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, isolation_level=None)) as connection:
            connection.text_factory = lambda data: data.decode(errors="replace")
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_BYTES)
            connection.set_authorizer(_authorize)
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
            return _rows(connection.execute(sql, parameters))
    except (sqlite3.Error, OverflowError, ValueError) as error:
        code = getattr(error, "sqlite_errorcode", None)
        if code in (sqlite3.SQLITE_AUTH, sqlite3.SQLITE_READONLY):
            raise ToolError("The database is read-only: only SELECT is allowed.") from None
        if code == sqlite3.SQLITE_INTERRUPT:
            raise ToolError(f"The query ran for more than {MAX_SECONDS:g} s. Narrow it.") from None
        raise ToolError(f"SQLite: {str(error).rstrip('.')}.", retryable=code == sqlite3.SQLITE_BUSY) from None


def _rows(cursor: sqlite3.Cursor) -> list[dict[str, Any]]:
    names: list[str] = []
    for name, *_ in cursor.description or ():
        while name in names:  # A join often has two called `id`.
            name = f"{name}_{len(names) + 1}"
        names.append(name)
    rows = []
    size = 0
    for row in cursor:
        size += sum(len(value) for value in row if isinstance(value, str | bytes))
        # A cut result would make any count or total over it wrong, so it is an error.
        if len(rows) == MAX_ROWS or size > MAX_BYTES:
            limits = f"{MAX_ROWS:,} rows or {MAX_BYTES // 10**6} MB"
            raise ToolError(f"The result has more than {limits}. Filter, count and total in SQL.")
        rows.append(dict(zip(names, row, strict=True)))
    return rows
