"""Reading dates, times and time zones as people write them, without guessing."""

import functools
import re
import zoneinfo
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo

from ...configs.errors import did_you_mean
from ..core.errors import ToolError

_RELATIVE = {"today": 0, "now": 0, "tomorrow": 1, "yesterday": -1}
_AMERICAN = {"eastern": "New_York", "central": "Chicago", "mountain": "Denver", "pacific": "Los_Angeles"}
_REGIONS = {
    name: f"America/{city}"
    for region, city in _AMERICAN.items()
    for name in (region, f"{region}_time", f"{region[0]}t")
}
_OFFSETS = {"edt": -4, "cdt": -5, "mdt": -6, "pst": -8, "pdt": -7, "cest": 2, "jst": 9, "kst": 9, "aest": 10}


def read_date(text: str) -> date:
    return read_moment(text, needs_date=True).date()


def read_moment(text: str, *, needs_date: bool, today: date | None = None) -> datetime:
    """A missing year is this year. A missing day is an error if `needs_date`, and otherwise today."""
    from dateutil import parser

    today = today or date.today()
    text = text.strip()
    if word := re.search(rf"\b({'|'.join(_RELATIVE)})\b", text.lower()):
        rest = text[: word.start()] + text[word.end() :]
        text = f"{today + timedelta(_RELATIVE[word[0]])} {rest}"
    numeric = re.search(r"(?<![\d./-])(\d\d?)[./-](\d\d?)(?:[./-]\d{2,4}\b|(?=\s|$))", text)
    if numeric and int(numeric[1]) != int(numeric[2]) and max(int(numeric[1]), int(numeric[2])) <= 12:
        raise ToolError(f"In {text[:60]!r}, the day and the month could be either way round. Write it as YYYY-MM-DD.")
    try:
        if len(text) > 100:
            raise ValueError
        # Whatever differs between two readings was not in the text.
        first, second = (
            parser.parse(text, default=datetime(today.year, month, month), tzinfos=_written_zone) for month in (1, 3)
        )
    except (ValueError, OverflowError):
        raise ToolError(f"{text[:60]!r} is not a date or time. Write it as 2031-05-17 or 2031-05-17 14:30.") from None
    if first == second:
        return first
    if needs_date or (first.month, first.day, second.month, second.day) != (1, 1, 3, 3) or first.year != today.year:
        raise ToolError(f"{text!r} is not a whole date or time. Write it as 2031-05-17 or 2031-05-17 14:30.")
    return datetime.combine(today, first.timetz())


def _written_zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset))
    return read_zone(name) if name else None


def read_zone(name: str) -> tzinfo:
    """An IANA name, the city in one, a common abbreviation, or an offset such as UTC+5:30."""
    key = name.strip().lower().replace(" ", "_")
    if key == "local":
        from dateutil import tz

        return tz.tzlocal()
    if key in ("utc", "gmt", "z"):
        return UTC
    if offset := re.fullmatch(r"(?:utc|gmt)?_?([-+])([01]?\d)(?::?([0-5]\d))?", key):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    if key in _OFFSETS:
        return timezone(timedelta(hours=_OFFSETS[key]))
    if key not in (zones := _zones()):
        hint = did_you_mean(name, zones.values(), cutoff=0.7)
        raise ToolError(f"Unknown time zone {name[:60]!r}. Use a name such as 'Europe/Paris', or 'UTC+2'.{hint}")
    return zoneinfo.ZoneInfo(zones[key])


@functools.cache
def _zones() -> dict[str, str]:
    names = sorted(zoneinfo.available_timezones())
    cities = {name.rpartition("/")[2].lower(): name for name in names}
    return cities | {name.lower(): name for name in names} | _REGIONS


def place(moment: datetime, zone: tzinfo) -> datetime:
    """A wall-clock time in a zone, unless the clocks skipped or repeated it."""
    if moment.tzinfo:
        return moment
    early, late = (moment.replace(tzinfo=zone, fold=fold) for fold in (0, 1))
    if early.utcoffset() != late.utcoffset():
        raise ToolError(f"The clocks change at {moment:%Y-%m-%d %H:%M} in {zone}. Give an offset, such as UTC+1.")
    return early


def has_time(moment: datetime) -> bool:
    return moment.time() != time()
