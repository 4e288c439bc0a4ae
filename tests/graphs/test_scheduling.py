import asyncio
import json
import threading
import time

import pytest

from planfold.configs.deadline import current_deadline
from tests.helpers import PATIENCE, agent_for, ask, execute, request, statuses, tool


def test_a_task_that_becomes_ready_starts_while_the_planner_is_silent():
    started = threading.Event()

    def step(n: int) -> int:
        if n:
            started.set()
        return n + 1

    def reply(prompt):
        def pieces():
            yield "a = step(0)\nb = step(a)\n"
            yield f"answer([b, {started.wait(PATIENCE)}])"

        return pieces()

    assert ask(reply, [tool(step, "read")])["answer"].replace(" ", "") == "[2,true]"


def test_rewoo_starts_nothing_before_the_plan_is_whole():
    run = ask([["a = one()\n", 0.1, "answer(a)"]], [tool(lambda: 1, name="one")], strategy="rewoo")
    assert run["tasks"][0]["started"] >= run["calls"][0]["ended"] - 0.001


def test_each_item_moves_on_without_waiting_for_the_others():
    passed = threading.Event()

    def first(n: int) -> int:
        assert n == 0 or passed.wait(PATIENCE)
        return n

    def second(n: int) -> int:
        passed.set()
        return n

    run = execute(
        "a = [first(n) for n in range(2)]\nanswer(sum(second(n) for n in a))",
        [tool(first, "read"), tool(second, "read")],
    )
    assert run["answer"] == "1"


@pytest.mark.parametrize("limit", [{"max_concurrency": 3}, {"tool_concurrency": {"work": 3}}])
def test_concurrency_is_limited(limit):
    running, peaks = set(), []

    async def work(n: int) -> int:
        running.add(n)
        peaks.append(len(running))
        await asyncio.sleep(0.01)
        running.remove(n)
        return n

    execute("a = parallel(work(n) for n in range(12))", [work], **limit)
    assert (max(peaks), len(peaks)) == (3, 12)


def test_a_tool_that_never_returns_times_out():
    release = threading.Event()
    run = execute("a = hang()", [tool(lambda: release.wait(), name="hang")], tool_timeout=0.05)
    release.set()
    assert "tool_timeout" in run["tasks"][0]["error"] and run["tasks"][0]["unknown_outcome"]


@pytest.mark.parametrize(("effect", "tries"), [("read", 3), ("write", 1), (None, 1)])
def test_only_reads_are_retried(effect, tries):
    def flaky() -> int:
        raise ConnectionError("reset")

    assert execute("a = flaky()", [tool(flaky, effect)])["tasks"][0]["tries"] == tries


@pytest.mark.parametrize("effect", ["read", "write", None])
def test_a_call_is_made_as_often_as_it_is_written(effect):
    rolls = iter(range(3))
    run = execute("answer([roll(), *[roll() for _ in range(2)]])", [tool(lambda: next(rolls), effect, "roll")])
    assert sorted(json.loads(run["answer"])) == [0, 1, 2]


def test_no_time_limit_applies_unless_one_is_set():
    async def limit() -> bool:
        return current_deadline.get()._timeout.when() is None

    assert execute("answer(limit())", [limit])["answer"] == "true"


def test_a_read_sees_the_slow_write_before_it():
    stored = {}

    def put(key: str) -> None:
        time.sleep(0.05)
        stored[key] = "new"

    def get(key: str) -> str:
        return stored.get(key, "old")

    assert execute('w = put("a")\nanswer(get("a"))', [tool(put, "write"), tool(get, "read")])["answer"] == "new"


def test_cancelling_a_run_leaves_no_task_behind():
    async def scenario():
        began, ended = asyncio.Event(), []

        async def slow() -> None:
            began.set()
            try:
                await asyncio.sleep(600)
            finally:
                ended.append(True)

        agent, _ = agent_for([["a = slow()\n", 600]], [tool(slow, "read")])
        running = asyncio.create_task(agent.ainvoke(request()))
        await began.wait()
        running.cancel()
        await asyncio.wait([running])
        await asyncio.sleep(0.05)
        return ended, len(asyncio.all_tasks())

    assert asyncio.run(scenario()) == ([True], 1)


def test_a_replan_uses_earlier_results_by_name():
    made = []

    def look(what: str) -> str:
        made.append(what)
        return what.upper()

    replies = ['a = look("x")', "Replan: also y", 'b = look(a + "y")', "Both."]
    run = ask(replies, [look])
    assert (made, run["answer"], len(run["plans"])) == (["x", "Xy"], "Both.", 2)
    assert "also y" in run["prompts"][2] and "<data>X</data>" in run["prompts"][2]


@pytest.mark.parametrize(("options", "calls"), [({"strategy": "rewoo"}, 2), ({"max_replans": 1}, 4)])
def test_replans_are_bounded(options, calls):
    replies = ["a = one(1)", "Replan: more", "b = one(2)", "Replan: still more"]
    run = ask(replies, [tool(lambda n: n, name="one")], **options)
    assert (run["status"], run["usage"]["model_calls"]) == ("failed", calls) and "more" in run["answer"]


def test_a_repeated_failing_plan_stops_the_run():
    def broken() -> int:
        raise ValueError("no luck")

    run = ask(["a = broken()", "Replan: again", "a = broken()", "yes"], [broken], max_replans=9)
    assert statuses(run) == {"a": "error"} and "repeated" in run["answer"] and "no luck" in run["answer"]
