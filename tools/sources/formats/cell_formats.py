"""What a sheet shows in a cell, where the bare number would mislead: a code's zeros, or one of two currencies."""

import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any

Place = tuple[int, int]  # A row and a column, from 0.

_TOKEN = re.compile(r'"[^"]*"|\\.|\[[^\]]*\]|[_*].|.')
_CURRENCY = re.compile(r"\[\$([^\]-]+)|(?<!\[)([$€£¥₹₩₽₺₪])")


@dataclass
class Details:
    """What Calamine does not tell of a sheet."""

    texts: dict[Place, str] = field(default_factory=dict)  # Errors, which it gives as empty cells, and long ids.
    formats: dict[Place, str] = field(default_factory=dict)  # Only those that matter.
    merged: list[tuple[Place, Place]] = field(default_factory=list)


@cache
def matters(number_format: str) -> bool:
    return bool(_code_pattern(number_format) or _currency(number_format))


def apply(details: Details, rows: list[list[Any]]) -> None:
    currencies: dict[int, set[str]] = {}
    for (_, column), number_format in details.formats.items():
        currencies.setdefault(column, set()).update(filter(None, [_currency(number_format)]))
    for (row, column), number_format in details.formats.items():
        value = rows[row][column] if row < len(rows) and column < len(rows[row]) else None
        if type(value) is int and value >= 0 and _code_pattern(number_format):
            code = _code(value, _code_pattern(number_format))
            rows[row][column] = value if code == str(value) else code
        elif type(value) in (int, float) and len(currencies[column]) > 1 and _currency(number_format):
            rows[row][column] = f"{_currency(number_format)}{value}"
    for (row, column), text in details.texts.items():
        rows += [[] for _ in range(row + 1 - len(rows))]
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = text


@cache
def _currency(number_format: str) -> str:
    found = _CURRENCY.search(number_format)
    return found[1] or found[2] if found else ""


@cache
def _code_pattern(number_format: str) -> tuple[str | None, ...]:
    """For a format such as `00000` or `"INV-"000`, its texts, with None for each digit."""
    pattern: list[str | None] = []
    for token in _TOKEN.findall(number_format):
        if token == ";":
            break
        if token == "0":
            pattern.append(None)
        elif token[0] in '"\\':
            pattern.append(token[1:].removesuffix('"'))
        elif token in "-() +" or (token == "#" and None not in pattern):
            pattern.append(token.strip("#"))
        elif token[0] not in "[_*" or token[1:2] in ("<", ">", "="):
            return ()
    return tuple(pattern) if pattern.count(None) > 1 and not _currency(number_format) else ()


def _code(number: int, pattern: tuple[str | None, ...]) -> str:
    places = pattern.count(None)
    digits = str(number).zfill(places)
    spare = len(digits) - places  # The first place takes the digits that have no place of their own.
    filling = iter([digits[: spare + 1], *digits[spare + 1 :]])
    return "".join(next(filling) if part is None else part for part in pattern).strip()
