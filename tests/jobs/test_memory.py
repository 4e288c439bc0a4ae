import sqlite3

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from planfold.configs import UsageError
from planfold.graphs import create_agent, job, retry
from planfold.models import ScriptedModel
from tests.jobs.shop import Shop, both_graphs, plan_for, statuses

REFUNDS = job("refunds")


def tonight(shop, plan, given=REFUNDS):
    shop.thread += "+"
    return shop.execute(plan, given)


@both_graphs
def test_a_later_run_does_only_the_new_rows(in_waves):
    shop = Shop(in_waves=in_waves)
    tonight(shop, plan_for(3))
    run = tonight(shop, plan_for(5))
    assert (run["status"], statuses(run)) == ("ok", ["skipped"] * 3 + ["done"] * 2)
    assert sorted(shop.refunded) == sorted(shop.read) == [1, 2, 3, 4, 5] and "Passed over 3 of 5" in run["answer"]
    tonight(shop, plan_for(1), job("another"))
    assert shop.refunded.count(1) == 2


def test_the_memory_outlasts_many_runs_and_a_new_connection(tmp_path):
    def shop():
        return Shop(saver=SqliteSaver(sqlite3.connect(tmp_path / "runs.sqlite", check_same_thread=False)))

    first = shop()
    for count in range(1, 31):
        tonight(first, plan_for(count))
    second = shop()
    second.execute(plan_for(31), REFUNDS)
    assert (first.refunded, second.refunded) == (list(range(1, 31)), [31])


def test_a_row_that_failed_and_changed_nothing_is_tried_by_the_next_run_and_then_by_no_retry():
    shop = Shop(failing=[2])
    tonight(shop, plan_for(3))
    first = shop.thread
    shop.failing = {}
    assert statuses(tonight(shop, plan_for(3))) == ["skipped", "done", "skipped"]
    shop.thread = first
    assert (shop.send(retry())["status"], sorted(shop.refunded)) == ("ok", [1, 2, 3])


def test_a_row_that_was_left_half_done_belongs_to_its_run():
    plan = plan_for(2, "def settle(id):\n    mail(id, 'Coming')\n    refund(id, 1)\n")
    shop = Shop(failing=[2])
    tonight(shop, plan)
    first = shop.thread
    shop.failing = {}
    assert f"Run {first} has begun" in tonight(shop, plan)["rows"][1]["error"]
    shop.thread = first
    shop.send(retry())
    assert (sorted(shop.refunded), len(shop.mails)) == ([1, 2], 2)
    assert "has done" in tonight(shop, plan)["rows"][1]["error"]


def test_runs_at_once_never_make_a_row_twice():
    shop = Shop(max_concurrency=8)
    runs = shop.execute_at_once(plan_for(200), REFUNDS, "abc")
    assert sorted(shop.refunded) == list(range(1, 201))
    assert sum(statuses(run).count("done") for run in runs) == 200 and {run["status"] for run in runs} == {"ok"}


def test_a_preview_that_is_approved_late_passes_over_what_has_been_done_since():
    shop = Shop(approve_writes=True)
    shop.execute(plan_for(3), REFUNDS)
    shop.configure()
    tonight(shop, plan_for(2))
    shop.configure(approve_writes=True)
    shop.thread = "1"
    run = shop.decide({1: True, 3: True})
    assert (run["status"], statuses(run), sorted(shop.refunded)) == ("ok", ["skipped", "skipped", "done"], [1, 2, 3])


def test_a_limit_counts_new_rows():
    shop = Shop()
    for _ in range(2):
        tonight(shop, plan_for(9), job("refunds", limit=2))
    assert sorted(shop.refunded) == [1, 2, 3, 4]


def test_a_row_is_not_remembered_while_a_further_each_has_yet_to_come_to_it():
    shop = Shop()
    plan = "each(range(1, 4), owed, key=lambda id: id)\n" + plan_for(3)
    tonight(shop, plan, job("refunds", limit=2))
    tonight(shop, plan)
    assert sorted(shop.refunded) == [1, 2, 3]


@pytest.mark.parametrize("plan", ["for id in [1, 2]:\n    refund(id, 1)", "each([1, 2], lambda id: refund(id, 1))"])
def test_a_job_refuses_writes_that_it_could_not_remember(plan):
    shop = Shop()
    run = shop.execute(plan, REFUNDS)
    assert (run["status"], shop.tried) == ("failed", []) and 'key="id"' in run["error"]


@pytest.mark.parametrize(("given", "cause"), [(REFUNDS, "checkpointer"), (job(limit=0), "limit"), (job(" "), "name")])
def test_a_job_that_cannot_work_says_why(given, cause):
    with pytest.raises(UsageError, match=cause):
        create_agent(ScriptedModel([])).invoke({"messages": [], "saved_plan": "answer(1)"} | given)
