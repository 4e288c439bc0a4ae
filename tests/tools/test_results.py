from collections import Counter, deque, namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum
from fractions import Fraction
from pathlib import PurePosixPath
from types import MappingProxyType
from uuid import UUID

import numpy
import pytest
from pydantic import BaseModel, Field, SecretStr, field_serializer

from planfold.tools.core.errors import ToolError
from planfold.tools.core.results import to_data

DAY, PRICE = date(2031, 5, 17), Decimal("1.10")
Pair = namedtuple("Pair", "day price")


@dataclass
class Line:
    price: Decimal


class Bill(BaseModel):
    due: datetime = Field(alias="dueOn")
    lines: dict[int, Line]
    tags: set[str]
    card: Decimal
    key: SecretStr

    @field_serializer("card", when_used="json")
    def hide(self, card):
        return "****"


KEPT = [PRICE, DAY, datetime(2031, 5, 17, 9, tzinfo=UTC), time(9), timedelta(1), (1, (2,)), {(1, 2)}, 10**30, True, 1.0]
KEPT += [{1: 0, 1.5: 0, None: 0, False: 0, (1, DAY): 0, DAY: 0}, dict.fromkeys(range(2500), PRICE)]
CHANGED = [
    (Fraction(1, 4), 0.25),
    (float("nan"), float("nan")),
    ([numpy.float64(0.5), numpy.float32("nan"), numpy.int8(3), numpy.bool_(True)], [0.5, float("nan"), 3, True]),
    ({numpy.int64(1): numpy.array([1.0, numpy.inf])}, {1: [1.0, float("inf")]}),
    ([Enum("E", {"a": PRICE}).a, IntEnum("I", "a").a, StrEnum("S", "a").a], [PRICE, 1, "a"]),
    ({UUID(int=0): [PurePosixPath("/a"), b"hi"]}, {str(UUID(int=0)): ["/a", b"hi"]}),
    ([float("inf"), Decimal("NaN")], [float("inf"), Decimal("NaN")]),
    ([Pair(DAY, PRICE), deque([DAY]), frozenset({1})], [[DAY, PRICE], [DAY], {1}]),
    ([Counter([1]), MappingProxyType({1: PRICE})], [{1: 1}, {1: PRICE}]),
    (type("Stamp", (datetime,), {})(2031, 5, 17), datetime(2031, 5, 17)),
    (
        Bill(dueOn="2031-05-17T00:00Z", lines={1: Line(PRICE)}, tags={"a"}, card=4111, key="k"),
        {
            "dueOn": datetime(2031, 5, 17, tzinfo=UTC),
            "lines": {1: {"price": PRICE}},
            "tags": {"a"},
            "card": "****",
            "key": "**********",
        },
    ),
]


@pytest.mark.parametrize(("given", "value"), [*zip(KEPT, KEPT, strict=True), *CHANGED], ids=lambda v: type(v).__name__)
def test_a_value_is_the_same_alone_and_among_plain_rows(given, value):
    rows = [{"a": 1}] * 1200
    assert repr(to_data(given)) == repr(value)
    assert repr(to_data([*rows, {"a": given}])[-2:]) == repr([{"a": 1}, {"a": value}])


def test_many_rows_are_copied():
    copy = to_data(rows := [{"a": [n]} for n in range(3000)])
    assert copy == rows and copy[2999]["a"] is not rows[2999]["a"]


def test_a_value_that_contains_itself_fails():
    (loop := []).append(loop)
    with pytest.raises(ToolError, match="contains itself"):
        to_data(loop)
