"""Reads each thread's latest messages from a LangGraph SQLite file, and leaves the file as it was."""

import json
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ormsgpack
from langchain_core.messages import BaseMessage
from langgraph.graph.message import add_messages

from ..configs import UsageError
from .conversation import Conversation, Unreadable, conversation_of
from .messages import UnreadableError, read_messages

SQLITE_HEADER = b"SQLite format 3\0"
_SNAPSHOT = 7  # LangGraph's extension code for the whole value of a delta channel.
_THREADS = "SELECT thread_id, max(checkpoint_id) FROM checkpoints WHERE checkpoint_ns = '' GROUP BY 1 ORDER BY 1"
_ONE = "thread_id = ? AND checkpoint_ns = '' AND checkpoint_id = ?"
_CHECKPOINT = f"SELECT parent_checkpoint_id, type, checkpoint FROM checkpoints WHERE {_ONE}"
_WRITES = f"SELECT type, value FROM writes WHERE {_ONE} AND channel = 'messages' ORDER BY task_id DESC, idx DESC"


def unmerged_part(path: Path) -> Path | None:
    """The write-ahead log, which holds the newest checkpoints while an application has the file open."""
    wal = Path(f"{path.resolve()}-wal")
    return wal if wal.is_file() and wal.stat().st_size else None


def read_checkpoints(path: Path) -> Iterator[Conversation | Unreadable]:
    try:
        with ExitStack() as stack:
            database = stack.enter_context(closing(_open(path, stack)))
            for thread, latest in database.execute(_THREADS):
                where = f"thread {thread}"
                try:
                    yield conversation_of(where, _messages(database, thread, latest))
                except UnreadableError as error:
                    yield Unreadable(where, str(error))
    except sqlite3.Error as error:
        raise UsageError(f"Cannot read checkpoints from {path}: {error}. Name a file that SqliteSaver wrote.") from None


def _open(path: Path, stack: ExitStack) -> sqlite3.Connection:
    # Even a read-only connection makes -wal and -shm files. An immutable one does not, but it ignores the former.
    if wal := unmerged_part(path):
        copy = Path(stack.enter_context(TemporaryDirectory())) / "log"
        shutil.copyfile(path, copy)
        shutil.copyfile(wal, f"{copy}-wal")
        return sqlite3.connect(copy)
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)


def _messages(database: sqlite3.Connection, thread: str, latest: str) -> list[BaseMessage]:
    """A delta channel, as in Deep Agents, is its last snapshot and the writes since."""
    updates: list[Any] = []  # Newest first.
    visited: set[str] = set()
    current = latest
    try:
        while current not in visited and (row := database.execute(_CHECKPOINT, (thread, current)).fetchone()):
            visited.add(current)
            parent, kind, blob = row
            if current != latest:
                updates += [_decoded(*write) for write in database.execute(_WRITES, (thread, current))]
            values = _decoded(kind, blob)["channel_values"]
            if "messages" in values:
                updates.append(values["messages"])
                break
            current = parent
        if not updates:
            raise UnreadableError('its state has no "messages"')
        messages: Any = []
        for update in reversed(updates):
            added: Any = read_messages(update if isinstance(update, list) else [update])
            messages = add_messages(messages, added)
    except UnreadableError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError):
        raise UnreadableError("its checkpoint is damaged") from None
    return messages


def _decoded(kind: str, blob: bytes) -> Any:
    if kind == "json":
        return json.loads(blob)
    if kind != "msgpack":
        raise UnreadableError(f"it is stored as '{kind}', and only msgpack and JSON are read")
    return _unpacked(blob)


def _unpacked(blob: bytes) -> Any:
    return ormsgpack.unpackb(blob, ext_hook=_plain_data, option=ormsgpack.OPT_NON_STR_KEYS)


def _plain_data(code: int, blob: bytes) -> Any:
    """An object is stored as its module, its class and its data. Only the data is taken, so nothing is imported."""
    value = _unpacked(blob)
    return value[2] if code != _SNAPSHOT and len(value) > 2 else value
