"""A file of checksummed records that several processes can share. SQLite makes each write atomic."""

import sqlite3
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import Protocol

from ..configs import PlanfoldError, UsageError

FORMAT_VERSION = 1
_LOCK_SECONDS = 60
_KEYS_A_QUERY = 900
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class IndexWarning(UserWarning):
    """The index goes on working, but something was not read, stored or generated."""


def key_of(*texts: str) -> bytes:
    return blake2b("\0".join(texts).encode(errors="surrogatepass"), digest_size=16).digest()


class Store(Protocol):
    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]: ...
    def put(self, records: Mapping[bytes, bytes]) -> None: ...
    def update(self, key: bytes, change: Callable[[bytes | None], bytes]) -> None: ...


class MemoryStore:
    """For an index with no path."""

    def __init__(self) -> None:
        self._records: dict[bytes, bytes] = {}

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        return {key: self._records[key] for key in keys if key in self._records}

    def put(self, records: Mapping[bytes, bytes]) -> None:
        self._records.update(records)

    def update(self, key: bytes, change: Callable[[bytes | None], bytes]) -> None:
        self._records[key] = change(self._records.get(key))


class FileStore:
    """Records are filed by their content and never removed, so catalogues can share a file without harm."""

    def __init__(self, file: Path) -> None:
        self.file = file

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        """The records that exist and are whole. Reading needs no write access."""
        if not keys or not self.file.exists():
            return {}
        try:
            with self._connect("rw") as database:  # SQLite falls back to reading where it may not write.
                return _read(database, keys) if self._is_set_up(database) else {}
        except sqlite3.DatabaseError as error:
            self._set_aside(error, "read")
            return {}

    def put(self, records: Mapping[bytes, bytes]) -> None:
        self._write(lambda database: records)

    def update(self, key: bytes, change: Callable[[bytes | None], bytes]) -> None:
        """Replace one record by `change(record)`, with no other process's write in between."""
        self._write(lambda database: {key: change(_read(database, [key]).get(key))})

    def _write(self, records: Callable[[sqlite3.Connection], Mapping[bytes, bytes]], again: bool = True) -> None:
        try:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            with self._connect("rwc") as database:
                database.execute("BEGIN IMMEDIATE")
                if not self._is_set_up(database):
                    database.execute("CREATE TABLE records (key BLOB PRIMARY KEY, value BLOB, checksum INTEGER)")
                    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
                rows = [(key, value, zlib.crc32(key + value)) for key, value in records(database).items()]
                database.executemany("REPLACE INTO records VALUES (?, ?, ?)", rows)
                database.execute("COMMIT")
        except OSError as error:
            raise self._failure("write", error) from error
        except sqlite3.DatabaseError as error:
            if not again:
                raise self._failure("write", error) from error
            self._set_aside(error, "write")
            self._write(records, again=False)

    @contextmanager
    def _connect(self, mode: str) -> Iterator[sqlite3.Connection]:
        # A connection for each use is safe across threads and forks. The default journal is kept because a reader
        # of a write-ahead log must be able to write to the folder.
        address = f"{self.file.absolute().as_uri()}?mode={mode}"
        with closing(sqlite3.connect(address, _LOCK_SECONDS, isolation_level=None, uri=True)) as database:
            database.text_factory = bytes  # Damage can turn a record into text that does not decode.
            yield database

    def _is_set_up(self, database: sqlite3.Connection) -> bool:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version not in (0, FORMAT_VERSION):
            raise UsageError(
                f"The index {self.file} has version {version}, but this Planfold reads {FORMAT_VERSION}. "
                "Upgrade Planfold, or store the index in another folder."
            )
        return version == FORMAT_VERSION

    def _set_aside(self, error: sqlite3.DatabaseError, action: str) -> None:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
            raise self._failure(action, error) from error
        kept = self.file.with_suffix(".damaged")
        try:
            self.file.replace(kept)
        except FileNotFoundError:
            return  # Another process was first.
        except OSError:
            raise PlanfoldError(f"The index {self.file} is damaged ({error}). Delete it and build it again.") from error
        message = f"The index {self.file} was damaged ({error}). It was moved to {kept.name} and is started afresh."
        warnings.warn(message, IndexWarning, stacklevel=2)

    def _failure(self, action: str, error: Exception) -> PlanfoldError:
        return PlanfoldError(f"Cannot {action} the index {self.file}: {error}. Check its permissions and free space.")


def _read(database: sqlite3.Connection, keys: Sequence[bytes]) -> dict[bytes, bytes]:
    found = {}
    for start in range(0, len(keys), _KEYS_A_QUERY):
        some = keys[start : start + _KEYS_A_QUERY]
        query = f"SELECT key, value, checksum FROM records WHERE key IN ({','.join('?' * len(some))})"
        for key, value, checksum in database.execute(query, some):
            if isinstance(key, bytes) and isinstance(value, bytes) and zlib.crc32(key + value) == checksum:
                found[key] = value
    return found
