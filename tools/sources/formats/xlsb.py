"""The details of an .xlsb file's sheets: formats and errors. The records are those of [MS-XLSB]."""

import io
import zipfile
from collections.abc import Iterator

from xlrd import error_text_from_code

from .cell_formats import Details, matters
from .xlsx import sheet_paths

_ROW = 0
_NUMBERS = (2, 5, 9)
_ERRORS = (3, 11)
_FORMAT = 44
_STYLE = 47
_SHEET = 156
_CELL_STYLES_BEGIN = 617


def details(archive: zipfile.ZipFile) -> dict[str, Details]:
    paths = sheet_paths(archive, "workbook.bin")
    formats = _formats(archive)
    sheets = {}
    for kind, body in _records(archive, "xl/workbook.bin"):
        if kind == _SHEET:
            link, end = _text(body, 8)
            name, _ = _text(body, end)
            sheets[name] = _sheet(_records(archive, paths.get(link, "")), formats)
    return sheets


def _sheet(records: Iterator[tuple[int, bytes]], formats: dict[int, str]) -> Details:
    found = Details()
    row = 0
    for kind, body in records:
        if kind == _ROW:
            row = _integer(body[:4])
        elif kind in _ERRORS:
            found.texts[row, _integer(body[:4])] = error_text_from_code.get(body[8], "#ERROR")
        elif kind in _NUMBERS and _integer(body[4:7]) in formats:
            found.formats[row, _integer(body[:4])] = formats[_integer(body[4:7])]
    return found


def _formats(archive: zipfile.ZipFile) -> dict[int, str]:
    """The number formats that matter, by the index of a cell's style."""
    codes: dict[int, str] = {}
    used: list[str] = []
    for kind, body in _records(archive, "xl/styles.bin"):
        if kind == _FORMAT:
            codes[_integer(body[:2])], _ = _text(body, 2)
        elif kind == _CELL_STYLES_BEGIN:
            used.clear()  # Those before are named styles.
        elif kind == _STYLE:
            used.append(codes.get(_integer(body[2:4]), ""))
    return {index: code for index, code in enumerate(used) if matters(code)}


def _records(archive: zipfile.ZipFile, path: str) -> Iterator[tuple[int, bytes]]:
    data = archive.read(path) if path in archive.namelist() else b""
    stream = io.BytesIO(data)
    while stream.tell() < len(data):
        kind = _varying_integer(stream)
        yield kind, stream.read(_varying_integer(stream))


def _varying_integer(stream: io.BytesIO) -> int:
    """Seven bits to a byte. The eighth says that another follows."""
    byte = _integer(stream.read(1))
    return byte if byte < 128 else byte - 128 + (_varying_integer(stream) << 7)


def _integer(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _text(body: bytes, start: int) -> tuple[str, int]:
    """The text at `start`, and where it ends."""
    end = start + 4 + 2 * _integer(body[start : start + 4])
    return body[start + 4 : end].decode("utf-16-le", "replace"), end
