"""Dates as people write them."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

from dateutil import parser

_CLOCK = (
    r"(?:(?:T|,? +)(?P<clock>\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?))?))?"
)
_NAMES = "january|february|march|april|may|june|july|august|september|october|november|december"
_MONTHS = [name[:3] for name in _NAMES.split("|")]
_MONTH = rf"(?P<month>(?i:{_NAMES}|{'|'.join(_MONTHS)}|sept))\.?"
_WEEKDAY = r"(?:(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_DAY, _YEAR = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?", r"(?P<year>\d{4}|\d\d)"
_CLEAR = [
    re.compile(pattern + _CLOCK)
    for pattern in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d{1,2})\2(?P<day>\d{1,2})",
        rf"{_WEEKDAY}{_DAY}[-/ ]{_MONTH},?[-/ ]{_YEAR}",
        rf"{_WEEKDAY}{_MONTH} {_DAY},? {_YEAR}",
    )
]
# With points, a short year needs the other parts in full, or 1.2.10 would be a date.
_EITHER = re.compile(rf"(?!\d\.\d\d?\.\d\d$|\d\d\.\d\.\d\d$)(\d{{1,2}})([-/.])(\d{{1,2}})\2{_YEAR}{_CLOCK}")
_THREE_PAIRS = re.compile(r"\d\d?-\d\d?-\d\d")
_EITHER_CENTURY = range(30, 69)  # Excel puts these years in the 1900s, and strptime in the 2000s.


class Day(NamedTuple):
    """Its value if the day comes first, and if the month does. None where that order cannot be meant."""

    day_first: date | None
    month_first: date | None


def read_date(text: str) -> Day | None:
    if found := _EITHER.fullmatch(text):
        one, other = int(found[1]), int(found[3])
        day_first, month_first = _moment(found, other, one), _moment(found, one, other)
        is_european = found[2] == "." and day_first
        return Day(day_first, None if is_european else month_first) if day_first or month_first else None
    for pattern in _CLEAR:
        if found := pattern.fullmatch(text):
            month = found["month"]
            number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
            return Day(moment, moment) if (moment := _moment(found, number, int(found["day"]))) else None
    return None


def doubt_about(text: str) -> str:
    """Why a text that reads as a date may mean something else, with the fix."""
    found = next(filter(None, (pattern.fullmatch(text) for pattern in (_EITHER, *_CLEAR))))
    year = found["year"]
    if len(year) == 2 and int(year) in _EITHER_CENTURY:
        return f"may be in 19{year} or 20{year}; pass day_first for dates from 1969 to 2068"
    if _THREE_PAIRS.fullmatch(text):
        return "may be a code, or start with its year; pass day_first if it is a date that ends in its year"
    return ""


def _moment(found: re.Match[str], month: int, day: int) -> date | None:
    year = int(found["year"])
    year += 0 if len(found["year"]) == 4 else 2000 if year < 69 else 1900  # As strptime's %y.
    with suppress(ValueError, OverflowError):
        if not found["clock"]:
            return date(year, month, day)
        text = f"{date(year, month, day)} {found['clock']}"
        with suppress(ValueError):
            return datetime.fromisoformat(text)
        return parser.parse(text)
    return None
