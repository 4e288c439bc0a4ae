"""Reads a log one conversation at a time."""

import json
from collections.abc import Generator, Iterator
from pathlib import Path

from ..configs import UsageError
from .checkpoints import SQLITE_HEADER, read_checkpoints
from .conversation import Conversation, Unreadable, conversation_of
from .messages import TOO_DEEP, UnreadableError, read_messages

LONGEST_LINE = 32_000_000


def read_log(path: Path) -> Generator[Conversation | Unreadable, None, None]:
    if not path.is_file():
        cause = "is not a regular file" if path.exists() else "does not exist"
        raise UsageError(f"The log {path} {cause}. Name a JSON Lines file or a LangGraph SQLite checkpoint file.")
    try:
        with path.open("rb") as file:
            head = file.read(len(SQLITE_HEADER))
        yield from read_checkpoints(path) if head == SQLITE_HEADER else _read_lines(path, json.detect_encoding(head))
    except OSError as error:
        raise UsageError(f"Cannot read the log {path}: {error.strerror}.") from None
    except UnicodeError:
        raise UsageError(f"The log {path} is not text. Save it as JSON Lines in UTF-8.") from None


def _read_lines(path: Path, encoding: str) -> Iterator[Conversation | Unreadable]:
    with path.open(encoding=encoding, errors="surrogateescape") as file:
        lines = iter(lambda: file.readline(LONGEST_LINE + 1), "")
        for number, line in enumerate(lines, 1):
            where = f"line {number}"
            if len(line) > LONGEST_LINE:
                while line and not line.endswith("\n"):
                    line = file.readline(LONGEST_LINE)
                yield Unreadable(where, f"it is longer than {LONGEST_LINE:,} characters")
            elif text := line.strip().lstrip("\ufeff"):  # Joined files keep each one's byte order mark.
                try:
                    yield _conversation(where, text)
                except UnreadableError as error:
                    yield Unreadable(where, str(error))


def _conversation(where: str, line: str) -> Conversation:
    try:
        data = json.loads(line.encode().decode())
    except UnicodeError:
        raise UnreadableError("it is not UTF-8") from None
    except RecursionError:
        raise UnreadableError(TOO_DEEP) from None
    except ValueError as error:
        raise UnreadableError(f"it is not JSON ({str(error).replace('line 1 ', '')})") from None
    return conversation_of(where, read_messages(data.get("messages") if isinstance(data, dict) else data))
