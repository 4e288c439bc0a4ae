"""What is refused, and how."""

import io
import zipfile

MAX_FILE_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 500_000_000
MAX_TEXT_CHARS = 50_000_000
MAX_CELLS = 5_000_000
MAX_PDF_PAGES = 10_000
MAX_SECONDS = 600.0  # Only for a parser that hangs.
MAX_MEMORY_BYTES = 4_000_000_000

UNCOMPUTED = "#UNCOMPUTED"
"""Stands in a cell whose formula has no saved value."""
LOCKED = "it is locked with a password; save a copy without one"
DAMAGED = "it is damaged, or not what its suffix says; save it again"
TOO_MANY_CELLS = f"it has more than {MAX_CELLS:,} cells; split it, or load it into SQLite"
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


class Unreadable(Exception):
    """The message is a clause about the file, with the cause and the fix."""


def is_old_office(data: bytes) -> bool:
    """Office keeps a locked file of the new formats in the container of the old ones."""
    if data.startswith(_OLD_OFFICE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise Unreadable(LOCKED)
    return data.startswith(_OLD_OFFICE)


def checked_archive(data: bytes) -> zipfile.ZipFile:
    if is_old_office(data):
        raise Unreadable("it is in an old Office format, despite its suffix; save it again in the current one")
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise Unreadable(f"it unpacks to more than {MAX_UNPACKED_BYTES // 10**6} MB; split it")
    return archive
