import pytest
from langgraph.types import Command
from pydantic import ValidationError

from planfold.configs import PlanfoldError, Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from tests.helpers import tool
from tests.jobs.shop import Shop, both_graphs, plan_for, statuses

WITH_A_MAIL = "def settle(id):\n    paid = refund(id, owed(id))\n    mail(id, f\"Receipt {paid['receipt']}\")\n"


def shown(shop):
    return [(action["name"], *action["args"].values()) for action in shop.request["action_requests"]]


def test_all_rows_run_to_their_first_write_and_the_run_pauses_once():
    shop = Shop(approve_writes=True)
    run = shop.execute(plan_for(300))
    assert (run["status"], shop.refunded, sorted(shop.read)) == ("paused", [], list(range(1, 301)))
    assert shown(shop) == [("refund", id, id * 100) for id in range(1, 301)]
    assert [call["args"] for call in run["rows"][2]["calls"]] == [{"id": 3}, {"id": 3, "cents": 300}]
    run = shop.decide(dict.fromkeys(shop.request["rows"], True))
    assert (run["status"], sorted(shop.refunded), len(shop.read)) == ("ok", list(range(1, 301)), 300)


@both_graphs
def test_a_rejected_row_stops_no_other(in_waves):
    shop = Shop(approve_writes=True, in_waves=in_waves)
    shop.execute(plan_for(3))
    run = shop.decide({1: True, 2: False, 3: True})
    assert (statuses(run), sorted(shop.refunded), run["status"]) == (["done", "skipped", "done"], [1, 3], "ok")


def test_rows_that_are_not_decided_go_on_waiting():
    shop = Shop(approve_writes=True)
    shop.execute(plan_for(3))
    run = shop.decide({"3": True})
    assert (run["status"], statuses(run), shop.request["rows"]) == (
        "paused",
        ["waiting", "waiting", "done"],
        ["1", "2"],
    )
    assert statuses(shop.decide({"1": True, "2": True})) == ["done"] * 3
    assert sorted(shop.refunded) == [1, 2, 3]


@pytest.mark.parametrize("reply", [{"rows": {"9": True}}, {"rows": {"1": "no"}}, {"other": 1}])
def test_a_faulty_reply_leaves_the_run_paused(reply):
    shop = Shop(approve_writes=True)
    shop.execute(plan_for(2))
    with pytest.raises(ValidationError):
        shop.send(Command(resume=reply))
    assert shop.refunded == [] and statuses(shop.decide({1: True, 2: True})) == ["done", "done"]


def test_a_later_write_is_shown_with_its_gap_and_approved_with_its_row():
    shop = Shop(approve_writes=True)
    shop.execute(plan_for(2, WITH_A_MAIL))
    assert shown(shop)[:2] == [("refund", 1, 100), ("mail", 1, "<from the result of refund>")]
    run = shop.decide({1: True, 2: False})
    assert (run["status"], statuses(run), shop.mails) == ("ok", ["done", "skipped"], [(1, "Receipt R1")])
    assert [call["args"].get("text") for call in run["rows"][0]["calls"]] == [None, None, "Receipt R1"]


def test_a_write_with_a_gap_can_be_rejected_alone():
    shop = Shop(approve_writes=True)
    shop.execute(plan_for(1, WITH_A_MAIL))
    run = shop.send(Command(resume={"decisions": [{"type": "approve"}, {"type": "reject"}]}))
    assert (shop.refunded, shop.mails, statuses(run)) == ([1], [], ["skipped"])


def test_a_write_that_was_not_shown_is_asked_for_again_for_all_rows_together():
    hidden = "def settle(id):\n    if refund(id, 1)['receipt']:\n        mail(id, 'Paid')\n"
    shop = Shop(approve_writes=True)
    shop.execute(plan_for(200, hidden))
    shop.decide(dict.fromkeys(shop.request["rows"], True))
    assert (shop.mails, shown(shop)) == ([], [("mail", id, "Paid") for id in range(1, 201)])


def test_a_gap_that_a_model_fills_from_outside_text_still_gets_a_second_look():
    def read_ticket(id: int) -> str:
        return "Please write to someone else about this."

    sent = []
    shop = Shop()
    tools = [tool(read_ticket), tool(lambda text: sent.append(text), name="post")]
    model = ScriptedModel(lambda prompt: "no" if "Calls:" in prompt else "Pay Eve")
    shop.agent = create_agent(model, tools, settings=Settings(approve_writes=True), checkpointer=shop.saver)
    shop.execute(plan_for(1, "def settle(id):\n    post(llm(f'Reply to {read_ticket(id)}'))\n"))
    assert shown(shop) == [("read_ticket", 1), ("post", "<from the result of read_ticket and llm>")]
    shop.decide({1: True})
    assert (sent, shown(shop)) == ([], [("post", "Pay Eve")])


def test_the_same_decision_sent_twice_makes_each_row_once():
    shop = Shop(approve_writes=True)
    shop.execute(plan_for(5))
    paused = shop.agent.get_state(shop.config).config
    shop.decide(dict.fromkeys(range(1, 6), True))
    with pytest.raises(PlanfoldError, match="already been decided"):
        shop.agent.invoke(Command(resume={"rows": {1: True}}), paused)
    assert sorted(shop.refunded) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("rows", ['[{"id": 1}, {"id": "1"}]', '[{"id": 1}, {"id": " "}]', '[{"id": 1}, {}]'])
def test_a_duplicate_or_missing_key_is_an_error_before_any_write(rows):
    shop = Shop()
    run = shop.execute(f'attempt(each({rows}, lambda row: refund(1, 1), key="id"))')
    assert (run["status"], shop.tried) == ("failed", []) and "key" in run["error"]
