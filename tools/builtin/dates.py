"""The clock, time zones and calendar arithmetic."""

from datetime import datetime, timedelta

from typing_extensions import TypedDict

from ..core.errors import ToolError
from .define import read_tool
from .moments import has_time, place, read_date, read_moment, read_zone

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Age(TypedDict):
    years: int
    months: int
    days: int


@read_tool(
    "What time is it?",
    "What is today's date?",
    "What's the time in Tokyo right now?",
    "Is it morning in Los Angeles at the moment?",
    "Tell me the current date and time in UTC",
)
def current_time(timezone: str = "local") -> str:
    """The date and time now, in a time zone such as "Asia/Tokyo"."""
    return datetime.now(read_zone(timezone)).isoformat(" ", "seconds")


@read_tool(
    "What is 3 pm New York time in London?",
    "Convert 09:30 UTC to Sydney time",
    "The call is at 14:00 in Berlin; when is that in Chicago?",
    "When it is noon in Paris, what time is it in Singapore?",
    "Change 2031-03-02 18:00 from Pacific time to Tokyo time",
)
def convert_time(time: str, from_zone: str, to_zone: str) -> str:
    """Convert a time between time zones such as "Europe/Paris"."""
    origin = read_zone(from_zone)
    written = {"noon": "12:00", "midnight": "00:00"}.get(time.strip().lower(), time)
    now = datetime.now(origin)
    moment = now if time.strip().lower() == "now" else read_moment(written, needs_date=False, today=now.date())
    return place(moment, origin).astimezone(read_zone(to_zone)).isoformat(" ", "minutes")


@read_tool(
    "How many days are there between 3 March and 19 July?",
    "How many days until 2031-01-01?",
    "Number of days since 14 February 2020",
    "How many nights from June 5 to June 17?",
    "Count the days left before the deadline on 30 November",
)
def days_between(start: str, end: str) -> int:
    """Days from one date to another."""
    return (read_date(end) - read_date(start)).days


@read_tool(
    "How many working days are there from 1 May to 31 May?",
    "Business days left until 2031-06-30",
    "Count the weekdays between two dates",
    "How many days of leave do I need from 4 to 15 August, without weekends?",
    "Number of workdays in March 2031",
)
def working_days_between(start: str, end: str) -> int:
    """Mondays to Fridays from one date to another, both included."""
    first, last = sorted((read_date(start), read_date(end)))
    weeks, rest = divmod((last - first).days + 1, 7)
    return 5 * weeks + sum((first.weekday() + day) % 7 < 5 for day in range(rest))


@read_tool(
    "How old is someone born on 12 April 1988?",
    "Exact age in years, months and days for a birth date",
    "What age will I be on 2040-01-01 if I was born on 1995-07-23?",
    "How many months have passed since 1 September 2019?",
    "Length of service for a start date of 2014-10-06",
)
def age(born: str, on: str = "today") -> Age:
    """Years, months and days since a date."""
    from dateutil.relativedelta import relativedelta

    if (first := read_date(born)) > (last := read_date(on)):  # As when the year 68 was taken for 2068.
        raise ToolError(f"{first} is after {last}. Give the earlier date first, with its year in full.")
    span = relativedelta(last, first)
    return {"years": span.years, "months": span.months, "days": span.days}


@read_tool(
    "What date is 90 days after 15 January 2031?",
    "What was the date three weeks ago?",
    "Add 18 months to 2030-08-31",
    "When does a 45-day trial that starts today end?",
    "Which date falls 10 days before 1 March?",
)
def add_to_date(date: str, days: int = 0, months: int = 0, years: int = 0) -> str:
    """The date some days, months or years later. Negative numbers go back."""
    from dateutil.relativedelta import relativedelta

    try:
        moment = read_moment(date, needs_date=True) + relativedelta(years=years, months=months) + timedelta(days)
    except (ValueError, OverflowError):
        raise ToolError("The result is outside the years 1 to 9999.") from None
    return moment.isoformat(" ", "minutes") if has_time(moment) else moment.date().isoformat()


@read_tool(
    "What day of the week is 4 July 2031?",
    "Was 9 November 1989 a Thursday?",
    "Does 25 December fall on a weekend?",
    "Which weekday is tomorrow?",
    "On what day does 2032-02-29 fall?",
)
def day_of_week(date: str) -> str:
    """The weekday on which a date falls."""
    return _WEEKDAYS[read_date(date).weekday()]


DATE_TOOLS = [current_time, convert_time, days_between, working_days_between, age, add_to_date, day_of_week]
