import gc
import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest

from planfold.configs.amounts import Amount
from planfold.configs.collector import collector_paused
from planfold.plan.storing import dump_value, load_value
from planfold.plan.values import JsonText

CELLS = [
    'é "%s" \\ \n \ud800',
    10**30,
    float("inf"),
    True,
    None,
    Amount("1.50"),
    Decimal("1E+3"),
    date(33, 1, 2),
    datetime(2025, 1, 2, 3, tzinfo=UTC),
    time(1, 2),
    timedelta(1),
]
ROWS = [{"100%s": cell, "é": Amount(number)} for number, cell in enumerate(CELLS * 20)]


@pytest.mark.parametrize(
    "last",
    [ROWS[0], {"é": 1, "100%s": 2}, {"é": 1}, {"100%s": (1,), "é": JsonText("[1]")}, {"$": 1}, 7],
    ids=["alike", "reordered", "narrower", "nested", "dollar", "no row"],
)
def test_a_long_table_is_stored_as_its_rows_are(last):
    rows = [*ROWS, last]
    stored = dump_value(rows)
    # A tuple is never taken for a table.
    assert stored == json.dumps(json.loads(dump_value(tuple(rows)))["v"])
    assert repr(load_value(stored)) == repr(rows)


def test_the_collector_is_left_as_it_was_found():
    with pytest.raises(KeyError), collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()
