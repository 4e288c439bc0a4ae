import pytest

from tests.helpers import execute


def users(page: int) -> list[int]:
    return list(range(250))[(page - 1) * 10 : page * 10]


def rows(page: int = 0) -> list[int]:
    return list(range(35))[page * 10 : page * 10 + 10]


def feed(after: str | None = None) -> dict:
    return {"items": [after], "next": "x"}


TOOLS = [users, rows, feed]


@pytest.mark.parametrize(
    ("call", "count"),
    [
        ("lambda p: users(p)", 250),
        ("lambda p: users(p), max_pages=25", 250),
        ("lambda p: rows(p), start=0", 35),
        ("lambda p: rows(p), start=1", 25),
    ],
)
def test_every_page_is_read(call, count):
    assert execute(f"answer(len(paginate({call})))", TOOLS)["answer"] == str(count)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("lambda p: users(p), max_pages=24", "more than 24 pages"),
        ("lambda p: users(1)", "the same page came twice"),
        ("lambda p: users(min(p, 3))", "the same page came twice"),
        ("lambda p: rows(p)", "may be 0"),
        ("lambda c: feed(c), items='items', cursor='next'", "a cursor came twice"),
    ],
)
def test_a_list_that_may_be_cut_short_stops_the_plan_even_in_a_try(call, cause):
    assert cause in execute(f"answer(attempt(paginate({call}), 'none'))", TOOLS)["error"]
