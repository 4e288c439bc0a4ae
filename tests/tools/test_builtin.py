from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from planfold.tools import load_tools
from planfold.tools.core.catalogue import Catalogue
from planfold.tools.core.errors import ToolError

TOOLS = Catalogue(load_tools("builtin")).by_name


def use(name, *arguments):
    return TOOLS[name].tool.invoke(dict(zip(TOOLS[name].aliases, arguments, strict=False)))


def test_a_summary_adds_amounts_exactly():
    assert use("summarize_numbers", [0.1, 0.2, -0.3])["sum"] == 0


def test_each_is_a_read_with_example_requests():
    assert all(spec.effect == "read" and len(spec.examples) >= 5 for spec in TOOLS.values())


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("(3 + 4) * 2 - 1", 13),
        ("-2**2 + 2^3^2", 508),
        ("0.1 + 0.2", 0.3),
        ("1000000.10 - 1000000", 0.1),
        ("19.99 * 3 - 59.97", 0),
        ("sum(0.1, 0.2, -0.3)", 0),
        ("0.3 // 0.1", 3),
        ("123456789012345678 / 2", 61728394506172839),
        ("$1,250.50 × 2 =", 2501),
        ("2.5 Million / 2", 1_250_000),
        ("15% of 1,280", 192),
        ("80 + 15%", 92),
        ("10 % 3", 1),
        ("10 % -3", -2),
        ("max(100,200)", 200),
        ("max(1,000, 2,000)", 2000),
        ("math.sqrt(16) + 3!", 10),
        ("sin(30 degrees)", 0.5),
        ("330m - 443m", "-113 m"),
        ("5 ft 3 in to cm", "160.02 cm"),
        ("100 km / 2 h", "50 km/h"),
        ("1 km / 1 m", 1000),
    ],
)
def test_calculator(expression, value):
    assert use("calculator", expression) == value


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("The tower is 330 m tall - 3", "read a number out of a passage"),
        ("", "incomplete"),
        ("1/0", "divides by zero"),
        ("1,5 + 2", "unexpected ','"),
        ("2024-01-05 - 2023-01-01", "days_between"),
        ("1 kg + 1 m", "Cannot convert"),
        ("$5 + €5", "mixes currencies"),
        ("sqrt(-1)", "not a real number"),
        ("9**9**9", "too large"),
        ("99999!", "too large"),
        ("(" * 99 + "1", "nested"),
        pytest.param("1+" * 9999, "longer than", id="long"),
        ("open('notes.txt')", "unexpected 'open'"),
    ],
)
def test_the_calculator_refuses(expression, words):
    with pytest.raises(ToolError, match=words):
        use("calculator", expression)


PIECES = "0 2 .5 99 + - * / // % ^ ! ( ) ( ) , m km C % in to pi max round log sqrt per square".split()  # noqa: SIM905


@given(st.lists(st.sampled_from(PIECES), max_size=7))
def test_the_calculator_gives_a_value_or_a_reason(pieces):
    try:
        assert isinstance(use("calculator", " ".join(["2", *pieces])), int | float | str)
    except ToolError as error:
        assert "Cannot calculate" in str(error)


@pytest.mark.parametrize(
    ("name", "arguments", "value"),
    [
        ("convert_units", (26.2, "miles", "kilometres"), 42.1648128),
        ("convert_units", (-40, "degrees Fahrenheit", "C"), -40),
        ("convert_units", (1, "in", "cm"), 2.54),
        ("convert_units", (2, "m2", "square centimetres"), 20_000),
        ("convert_units", (36, "km/h", "metres per second"), 10),
        ("convert_units", (8, "Mb", "MB"), 1),
        ("convert_units", (1, "mpg", "km/l"), pytest.approx(0.42514, abs=1e-5)),
        ("convert_time", ("2031-07-01 3 pm", "New York", "Europe/London"), "2031-07-01 20:00+01:00"),
        ("convert_time", ("2031-01-01 18:00", "Pacific time", "UTC+5:30"), "2031-01-02 07:30+05:30"),
        ("convert_time", ("2031-07-01T12:00:00Z", "Paris", "tokyo"), "2031-07-01 21:00+09:00"),
        ("days_between", ("28 February 2024", "2024-03-01"), 2),
        ("days_between", ("tomorrow", "yesterday"), -2),
        ("days_between", ("13/02/2024", "02/14/2024"), 1),
        ("working_days_between", ("2031-05-01", "2031-05-31"), 22),
        ("age", ("12 April 1988", "2030-01-01"), {"years": 41, "months": 8, "days": 20}),
        ("add_to_date", ("2030-08-31", 0, 18), "2032-02-29"),
        ("add_to_date", ("2031-03-01 09:30", -1), "2031-02-28 09:30"),
        ("day_of_week", ("November 9, 1989",), "Thursday"),
    ],
)
def test_units_and_dates(name, arguments, value):
    assert use(name, *arguments) == value


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("convert_units", (1, "kg", "m"), "Cannot convert"),
        ("convert_units", (1, "USD", "EUR"), "'USD' is not"),
        ("summarize_numbers", ([],), "empty"),
        ("current_time", ("Europe/Pariss",), "Did you mean 'Europe/Paris'"),
        ("current_time", ("IST",), "Unknown time zone"),
        ("convert_time", ("2031-03-09 02:30", "New York", "UTC"), "clocks change"),
        ("day_of_week", ("01/02/2024",), "either way round"),
        ("day_of_week", ("March 2024",), "not a whole date"),
        ("day_of_week", ("2031-02-30",), "not a date"),
        ("age", ("2068-05-05", "2031-01-01"), "earlier date first"),
        ("add_to_date", ("2031-01-01", 10**9), "outside the years"),
    ],
)
def test_nothing_is_guessed(name, arguments, words):
    with pytest.raises(ToolError, match=words):
        use(name, *arguments)


def test_summary():
    summary = {"count": 3, "sum": 12, "mean": 4, "median": 4, "min": 2, "max": 6, "stdev": 2}
    assert use("summarize_numbers", [6, 2, 4]) == summary


def test_the_clock():
    before = datetime.now(UTC).replace(microsecond=0)
    now = use("current_time", "Asia/Tokyo")
    assert now.endswith("+09:00") and before <= datetime.fromisoformat(now) <= datetime.now(UTC)
