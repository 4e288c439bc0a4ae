"""A plan's writes leave the world as the same program would in Python, and its reads still overlap."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planfold.configs import PlanfoldError
from tests.helpers import PATIENCE, agent_for, ask, execute, request, tool

THREAD = {"configurable": {"thread_id": "1"}}


def decide(agent, *kinds, config=THREAD):
    return agent.invoke(Command(resume={"decisions": [{"type": kind} for kind in kinds]}), config)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def bank(paid):
    def balance() -> int:
        return 20

    def pay(amount: float, currency: str = "EUR") -> dict:
        if amount < 0:
            raise ValueError("declined")
        paid.append(amount)
        return {"error": "Frozen."} if amount == 13 else {"reference": len(paid)}

    return [tool(balance, "read"), tool(pay, "write"), tool(lambda: paid.append("mail"), "write", "mail")]


@pytest.mark.parametrize(
    "guard",
    [
        "assert left >= 500\npay(500)",
        "if (\n    left >= 500\n):\n    pay(500)",
        "match left:\n    case 500:\n        pay(500)",
        "If left is over 500:\n    pay(500)",
        "left >= 500 and pay (500)",
        "if left < 500:\n    answer('Too little')\npay(500)",
        "pay(-1)\npay(500)",
    ],
)
def test_a_write_that_python_would_not_reach_is_not_made(bank, paid, guard):
    ask([f"left = balance()\n{guard}", *["No."] * 3], bank)
    assert paid == []


def test_a_loop_that_reads_tests_and_reads_again_runs_as_two_waves():
    first, second = asyncio.Barrier(200), asyncio.Barrier(100)

    async def issue(id: int) -> dict:
        await first.wait()
        return {"id": id, "open": id % 2}

    async def hours(id: int) -> int:
        await second.wait()
        return 1

    plan = "total = 0\nfor i in range(200):\n  r = issue(i)\n  if not r['open']: continue\n  total += hours(r['id'])\n"
    tools = [tool(issue, "read"), tool(hours, "read")]
    assert execute(plan + "answer(total)", tools, max_concurrency=200, tool_timeout=PATIENCE)["answer"] == "100"


def test_undeclared_look_ups_overlap():
    together = threading.Barrier(4)

    def weather(city: str) -> str:
        """The weather in a city."""
        together.wait(PATIENCE)
        return "dry"

    assert execute("\n".join(f'weather("{city}")' for city in "abcd"), [weather])["status"] == "ok"


@pytest.mark.parametrize(("paths", "most"), [("abc", 3), ("aaa", 1), (["a", "a/b", "a/b/c"], 1)])
def test_a_comprehensions_writes_overlap_only_on_different_things(paths, most):
    running, peaks = [], []

    async def edit(path: str, line_number: int) -> None:
        running.append(path)
        peaks.append(len(running))
        await asyncio.sleep(0.05)
        running.remove(path)

    execute(f"a = [edit(p, n) for n, p in enumerate({list(paths)})]", [tool(edit, "write")])
    assert (max(peaks), len(peaks)) == (most, 3)


def test_writes_in_the_users_own_groups_overlap():
    together = threading.Barrier(2)
    tools = [tool(lambda: together.wait(PATIENCE), "write", name, source=name) for name in ("left", "right")]
    assert execute("left()\nright()", tools)["status"] == "ok"


def test_gated_writes_in_a_loop_are_one_batch_and_a_rejection_stops_the_others(bank, paid):
    plan = "for n in [3, 1, 2]:\n    try:\n        pay(n)\n    except Exception:\n        pass\nmail()"
    agent, _ = agent_for([plan, "Done."], bank, interrupt_on={"pay": True}, checkpointer=InMemorySaver())
    waiting = agent.invoke(request(), THREAD)["__interrupt__"][0].value["action_requests"]
    assert [action["args"]["amount"] for action in waiting] == [3, 1, 2]
    decide(agent, "approve", "reject", "approve")
    assert paid == [3, 2]


@pytest.mark.parametrize("second", ["pay(5.0)", 'pay(amount=5, currency="EUR")'])
def test_a_repair_that_spells_a_write_otherwise_does_not_repeat_it(bank, paid, second):
    assert ask(['answer(pay(5)["id"])', f'answer({second}["reference"])'], bank)["answer"] == "1"
    assert paid == [5]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("pay(1)\npay(2)", "pay(1)", [1, 2, 1]),
        ("pay(1)\npay(2)", "pay(2)\npay(3)", [1, 2, 3]),
        ("pay(1)\npay(2)", "pay(1)\nb = balance()\npay(2)\npay(b)", [1, 2, 20]),
        ("pay(1)\npay(2)", "pay(1)\npay(3)", [1, 2, 1, 3]),
        ("pay(1)", "pay(2)\npay(1)", [1, 2, 1]),
        ("pay(1)", "again(pay(1))", [1, 1]),
        ("pay(13)", "x = pay(13)", [13, 13]),
    ],
)
def test_a_later_plans_write_is_new_unless_it_only_restates(bank, paid, first, second, expected):
    run = ask([first, "Replan: more", second, "Done."], bank)
    assert paid == expected
    is_restated = len(expected) < (first + second).count("pay(")
    assert ("so it was not repeated" in run["prompts"][-1]) == is_restated


def test_values_keep_their_types_through_a_pause(bank):
    def stock() -> dict:
        return {7: Decimal("9.50"), "due": date(2031, 5, 17), "pair": (1, 2)}

    plan = "s = stock()\nmail()\nanswer(f\"{s[7] * 3} {s['due'].year} {s['pair'] == (1, 2)}\")"
    agent, _ = agent_for([plan], [*bank, stock], interrupt_on={"mail": True}, checkpointer=InMemorySaver())
    agent.invoke(request(), THREAD)
    assert decide(agent, "approve")["run"]["answer"] == "28.50 2031 True"


def test_an_llm_step_is_given_a_long_text_whole():
    text = "".join(f"Rule {n}.\n" for n in range(5000))
    run = ask(['answer(llm(f"Correct: {read()}"))', "Done."], [tool(lambda: text, "read", "read")])
    assert text in run["prompts"][1]


def test_the_model_sees_what_a_plan_prints(bank):
    run = ask(["for n in range(2):\n    print('left', balance() - n)", "Done."], bank)
    assert "left 20\nleft 19" in run["prompts"][1]


def test_a_large_result_is_stored_once_and_serves_a_later_turn(bank):
    saver, text = InMemorySaver(), "lorem ipsum " * 200_000
    replies, tools = ["a = read()\nmail()", "Done.", "answer(len(a))"], [*bank, tool(lambda: text, "read", "read")]
    agent, _ = agent_for(replies, tools, interrupt_on={"mail": True}, checkpointer=saver)
    agent.invoke(request(), THREAD)
    decide(agent, "approve")
    assert agent.invoke(request("How long?"), THREAD)["run"]["answer"] == str(len(text))
    writes = [write[2][1] for step in saver.writes.values() for write in step.values()]
    assert len(text) < sum(map(len, [*writes, *(blob[1] for blob in saver.blobs.values())])) < 1.2 * len(text)


def test_a_fan_out_past_the_limit_makes_no_call(bank, paid):
    run = execute("for n in range(3000):\n    pay(n)", bank, max_tasks=2000)
    assert "max_tasks" in run["error"] and paid == []


def test_a_decision_sent_twice_pays_once(paid):
    def pay(amount: int) -> str:
        paid.append(amount)
        time.sleep(0.1)
        return "paid"

    plan = "answer(pay(25 * 10**18))"
    agent, _ = agent_for(lambda _: plan, [pay], interrupt_on={"pay": True}, checkpointer=InMemorySaver())
    agent.invoke(request(), THREAD)
    shown = agent.get_state(THREAD).config
    with ThreadPoolExecutor(3) as pool:
        for config in (THREAD, shown, shown):
            pool.submit(decide, agent, "approve", config=config)
    with pytest.raises(PlanfoldError, match="already been decided"):
        decide(agent, "approve", config=shown)
    assert paid == [25 * 10**18]
