import asyncio
import time
from types import SimpleNamespace

import pytest

from planfold.configs import Settings, UsageError
from planfold.plan.schedule import slots
from planfold.tools.core.errors import too_many_requests
from tests.jobs.shop import Shop, both_graphs, plan_for, statuses


class RefusedError(Exception):
    def __init__(self, retry_after="0"):
        self.response = SimpleNamespace(status_code=429, headers={"Retry-After": retry_after})


class RefusingAtFirst(dict):
    """In the place of a shop's `failing`: each of these ids is refused once."""

    def __getitem__(self, id):
        return self.pop(id)


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when a call waits for its turn."""
    now = SimpleNamespace(seconds=0.0)

    async def sleep(seconds):
        now.seconds += seconds + 1e-9
        await asyncio.sleep(0)

    monkeypatch.setattr(slots, "time", SimpleNamespace(monotonic=lambda: now.seconds, time=time.time))
    monkeypatch.setattr(slots, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    return now


@both_graphs
def test_a_write_that_gets_a_429_is_made_later_and_once(clock, in_waves):
    shop = Shop(in_waves=in_waves)
    shop.failing = RefusingAtFirst(dict.fromkeys(range(10, 30), RefusedError("7")))
    run = shop.execute(plan_for(40))
    assert (run["status"], sorted(shop.refunded), len(shop.tried)) == ("ok", list(range(1, 41)), 60)
    assert clock.seconds >= 7


def test_an_approved_write_that_gets_a_429_needs_no_second_approval(clock):
    shop = Shop(approve_writes=True)
    shop.failing = RefusingAtFirst({1: RefusedError()})
    shop.execute(plan_for(2))
    assert statuses(shop.decide({1: True, 2: True})) == ["done", "done"]


def test_a_tool_that_only_ever_refuses_ends_the_job(clock):
    shop = Shop()
    shop.failing = dict.fromkeys(range(1, 501), RefusedError())
    run = shop.execute(plan_for(500))
    assert "Nearly all rows" in run["error"] and len(shop.tried) < 500


def test_words_alone_never_make_a_write_be_repeated(clock):
    shop = Shop()
    shop.failing = {1: ValueError("429 Too Many Requests")}
    assert (statuses(shop.execute(plan_for(1))), shop.tried) == (["failed"], [1])


def test_a_429_is_found_behind_another_exception():
    error = RuntimeError("The refund failed.")
    error.__cause__ = RefusedError("12")
    assert too_many_requests(error).retry_after == 12


@pytest.mark.parametrize(("name", "seconds"), [("refund", 2), ("python", 4.1)])
def test_a_rate_holds_for_a_tool_or_a_source(clock, name, seconds):
    Shop(tool_rate={name: 10}).execute(plan_for(21))
    assert clock.seconds == pytest.approx(seconds, abs=0.1)


def test_a_rate_for_no_tool_is_refused():
    with pytest.raises(UsageError, match="Did you mean 'refund'"):
        Shop(tool_rate={"refnud": 10})


def test_a_429_slows_the_calls_that_follow(clock):
    async def starts():
        limits = slots.Slots(Settings())
        for number in range(50):
            async with limits.taken("refund", "python") as turn:
                if number == 29:
                    turn.refused(SimpleNamespace(retry_after=0), is_in_row=True)

    asyncio.run(starts())
    assert clock.seconds == pytest.approx(19 / 24, abs=0.05)


def test_progress_is_streamed():
    shop = Shop(failing=[2])
    given = {"messages": [], "saved_plan": plan_for(3)}
    events = [one for one in shop.agent.stream(given, shop.config, stream_mode="custom") if one["type"] == "rows"]
    assert [events[-1][name] for name in ("total", "done", "failed", "waiting")] == [3, 2, 1, 0]
