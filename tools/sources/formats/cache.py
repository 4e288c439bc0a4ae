"""Parsed files, stored by a digest of their bytes. Where nothing can be stored, files are simply parsed again."""

import hashlib
import os
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from .limits import Unreadable
from .process import PARSER

VERSION = 2  # Raise it with any change to what a parser gives.
_KEPT_SECONDS = 30 * 24 * 3600


def parsed(parser: str, data: bytes, folder: Path) -> dict[str, Any]:
    entry = folder / f"v{VERSION}-{parser}-{hashlib.sha256(data).hexdigest()}.json"
    try:
        result = orjson.loads(entry.read_bytes())
    except (OSError, ValueError):
        result = orjson.loads(reply := PARSER.parse(parser, data))
        if not result.get("may_pass"):
            _store(entry, reply)
    with suppress(OSError):
        os.utime(entry)
        _prune(folder)
    if cause := result.get("unreadable"):
        raise Unreadable(cause)
    return result


def _store(entry: Path, reply: bytes) -> None:
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=entry.parent, delete=False) as file:  # Only its owner can read it.
            file.write(reply)
        os.replace(file.name, entry)


@cache
def _prune(folder: Path) -> None:
    """Once in a process, so that the text of deleted documents does not stay for ever."""
    for entry in folder.iterdir():
        if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
            entry.unlink()
