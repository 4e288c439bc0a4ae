import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planfold.configs import UsageError
from planfold.graphs import job, retry
from tests.helpers import PATIENCE, agent_for, request, tool
from tests.jobs.shop import SETTLE, Shop, both_graphs, plan_for, statuses

TWO_WRITES = "def settle(id):\n    mail(id, 'Coming')\n    return refund(id, owed(id))\n"


@both_graphs
def test_a_retry_makes_each_failed_row_from_its_failed_call_on(in_waves):
    shop = Shop(failing=[2], in_waves=in_waves)
    run = shop.execute(plan_for(3, TWO_WRITES))
    assert (run["status"], statuses(run), run["can_retry"]) == ("failed", ["done", "failed", "done"], True)
    assert "expired" in run["rows"][1]["error"]
    assert statuses(shop.send(retry()))[1] == "failed"
    shop.failing = {}
    run = shop.send(retry())
    assert (run["status"], statuses(run), run["can_retry"]) == ("ok", ["done"] * 3, False)
    assert (sorted(shop.refunded), len(shop.mails), len(shop.read)) == ([1, 2, 3], 3, 3)
    with pytest.raises(UsageError, match="nothing to retry"):
        shop.send(retry())


@both_graphs
def test_a_models_plan_is_retried_with_no_model_call(in_waves):
    shop = Shop(failing=[2], in_waves=in_waves, replies=[plan_for(3), "Hello."])
    shop.send(request())
    shop.failing = {}
    assert (shop.send(retry())["answer"], sorted(shop.refunded), len(shop.model.prompts)) == ("3", [1, 2, 3], 1)
    run = shop.send(request("Hi"))
    assert (run["answer"], run["rows"]) == ("Hello.", [])


def test_an_unknown_row_is_repeated_only_if_it_is_named():
    shop = Shop()
    shop.failing = {2: TimeoutError("No reply.")}
    assert statuses(shop.execute(plan_for(3))) == ["done", "unknown", "done"]
    shop.failing = {}
    assert (shop.send(retry())["status"], shop.tried.count(2)) == ("failed", 1)
    for key, cause in (("1", "is done"), ("7", "no row")):
        with pytest.raises(UsageError, match=cause):
            shop.send(retry([key]))
    assert (shop.send(retry([2]))["status"], shop.tried.count(2)) == ("ok", 2)


def test_a_retry_asks_again_and_leaves_rejected_rows_alone():
    shop = Shop(failing=[1], approve_writes=True)
    shop.execute(plan_for(2))
    shop.decide({1: True, 2: False})
    shop.failing = {}
    assert (shop.send(retry())["status"], shop.request["rows"]) == ("paused", ["1"])
    assert (statuses(shop.decide({1: True})), shop.refunded) == (["done", "skipped"], [1])


@both_graphs
@pytest.mark.parametrize("plan", [plan_for(6), "for id in range(1, 7):\n    refund(id, owed(id))\nanswer(6)"])
def test_a_run_that_a_budget_stopped_goes_on_with_a_larger_one(plan, in_waves):
    shop = Shop(max_tool_calls=8, in_waves=in_waves)
    run = shop.execute(plan)
    assert (run["budget"], run["can_retry"]) == ("max_tool_calls", True) and len(shop.refunded) < 6
    assert run["answer"].startswith("I could not finish")
    shop.configure(max_tool_calls=100)
    run = shop.send(retry(failed=False))
    assert (run["status"], run["answer"], sorted(shop.refunded)) == ("ok", "6", [1, 2, 3, 4, 5, 6])


def test_a_budget_for_the_model_stops_the_rows_and_a_larger_one_finishes_them():
    asking = "def settle(id):\n    if llm(f'Refund {id}?', type=bool):\n        refund(id, 1)\n"
    shop = Shop(replies=lambda prompt: "yes", max_model_calls=4)
    assert (shop.execute(plan_for(10, asking))["budget"], len(shop.refunded)) == ("max_model_calls", 4)
    shop.configure(max_model_calls=10)
    assert (shop.send(retry(failed=False))["status"], sorted(shop.refunded)) == ("ok", list(range(1, 11)))


def test_a_write_after_the_rows_is_not_made_again_with_the_new_outcomes():
    shop = Shop(failing=[2])
    shop.execute(plan_for(3, then="mail(0, str(sum(one['status'] == 'done' for one in outcomes)))\nanswer('Sent.')"))
    shop.failing = {}
    run = shop.send(retry())
    assert (run["status"], shop.mails) == ("ok", [(0, "2")]) and "not made again" in run["answer"]


def test_nor_is_one_in_a_loop_after_them():
    shop = Shop(failing=[1])
    totals = "for part in (0, 1):\n    mail(part, str(sum(one['status'] == 'done' for one in outcomes[part::2])))"
    shop.execute(plan_for(3, then=totals))
    shop.failing = {}
    run = shop.send(retry())
    assert (run["status"], shop.mails, sorted(shop.refunded)) == ("failed", [(0, "1"), (1, "1")], [1, 2, 3])


def test_a_retry_begins_with_the_variables_that_the_plan_began_with():
    shop = Shop(failing=[2])
    shop.execute("ids = [1, 2]")
    shop.execute(f"ids.append(ids[-1] + 1)\n{SETTLE}answer(len(each(ids, settle, key=lambda id: id)))")
    shop.failing = {}
    assert (shop.send(retry())["answer"], sorted(shop.refunded)) == ("3", [1, 2, 3])


def test_a_model_that_plans_the_rows_again_repeats_none_that_is_done():
    plan = f"```plan\n{plan_for(3, then='')}\n```"
    shop = Shop(failing=[2], replies=[plan, plan, "One failed."], second_look=False)
    run = shop.send(request())
    assert (sorted(shop.tried), run["status"]) == ([1, 2, 2, 3], "failed")


def test_a_run_stops_when_nearly_all_rows_fail_and_each_retry_gets_further():
    shop = Shop(failing=range(1, 101))
    run = shop.execute(plan_for(500, then="mail(0, 'All done')"))
    assert 20 <= len(shop.tried) <= 64 and shop.mails == []
    assert run["status"] == "failed" and "Nearly all rows" in run["error"] and "expired" in run["error"]
    assert statuses(run).count("waiting") == 500 - len(shop.tried)
    for _ in range(3):
        run = shop.send(retry())
    assert sorted(shop.refunded) == list(range(101, 501))


def test_approved_rows_are_stopped_too():
    shop = Shop(failing=range(1, 301), approve_writes=True)
    shop.execute(plan_for(300))
    assert shop.decide(dict.fromkeys(range(1, 301), True))["status"] == "failed"
    assert len(shop.tried) <= 64


def test_many_failures_among_successes_stop_nothing():
    shop = Shop(failing=range(1, 301, 2))
    assert statuses(shop.execute(plan_for(300))).count("done") == 150


def test_a_limit_tries_the_first_rows_and_estimates_the_rest():
    asking = "def settle(id):\n    llm(f'Word {id}', type=['a'])\n    refund(id, 1)\n"
    shop = Shop(replies=lambda prompt: "a")
    run = shop.execute(plan_for(50, asking, then="mail(0, 'All done')"), job(limit=5))
    assert (run["status"], sorted(shop.refunded), shop.mails) == ("ok", [1, 2, 3, 4, 5], [])
    estimate = run["estimate"]
    assert [estimate[name] for name in ("tried", "rows", "tool_calls", "model_calls")] == [5, 50, 50, 50]
    assert estimate["input_tokens"] == 10 * run["usage"]["input_tokens"]
    run = shop.send(retry(failed=False))
    assert (run["status"], sorted(shop.refunded), len(shop.mails)) == ("ok", list(range(1, 51)), 1)


@pytest.mark.parametrize(
    ("plan", "status"),
    [
        ("attempt(refund(2, 1))\nanswer('Fine.')", "failed"),
        ("each([2], lambda id: attempt(refund(id, 1)))\nanswer('Fine.')", "failed"),
        ("each([0], lambda id: 1 / id)\nanswer('Fine.')", "failed"),
        ("attempt(1 / owed(0))\nanswer('Fine.')", "ok"),
    ],
)
def test_a_failed_write_or_row_is_never_ok(plan, status):
    assert Shop(failing=[2]).execute(plan)["status"] == status


def test_a_rejection_that_drops_a_later_write_is_not_ok():
    shop = Shop(approve_writes=True, replies=["mail(1, refund(1, 1)['receipt'])", "It was refused."])
    shop.send(request())
    assert shop.send(Command(resume={"decisions": [{"type": "reject"}]}))["status"] == "failed"


def test_the_rows_that_a_crash_cut_off_do_not_stop_the_rest():
    made = []

    async def crash_and_resume():
        all_in_flight = asyncio.Event()

        async def pay(id: int) -> None:
            made.append(id)
            if len(made) == 64:
                all_in_flight.set()
            if len(made) <= 64:
                await asyncio.Event().wait()

        agent, _ = agent_for([], [tool(pay)], checkpointer=InMemorySaver())
        config = {"configurable": {"thread_id": "1"}}
        running = asyncio.create_task(agent.ainvoke({"messages": [], "saved_plan": "each(range(100), pay)"}, config))
        await asyncio.wait_for(all_in_flight.wait(), PATIENCE)
        running.cancel()
        await asyncio.wait([running])
        return (await agent.ainvoke(None, config))["run"]

    assert statuses(asyncio.run(crash_and_resume())) == ["unknown"] * 64 + ["done"] * 36
    assert sorted(made) == list(range(100))


@pytest.mark.parametrize(("reply", "times"), [({"error": "Declined."}, 2), ({"paid": 0}, 1)])
def test_a_write_that_the_plan_raised_at_is_made_again_only_if_it_returned_an_error(reply, times):
    made = []
    agent, _ = agent_for([], [tool(lambda id: made.append(id) or reply, name="pay")], checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    agent.invoke({"messages": [], "saved_plan": "each([1], lambda id: 1 / pay(id).get('paid', 0))"}, config)
    agent.invoke(retry(), config)
    assert made == [1] * times
