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


@pytest.mark.parametrize(
    ("plan", "metadata", "most"),
    [
        ("[get_weather(n) for n in range(3)]", {}, 1),
        ("get_weather(0)\nget_weather(1)\nget_weather(2)", {"source": "web"}, 1),
        ("[get_weather(n) for n in range(3)]", {"overlap": True}, 3),
        ("for n in range(3):\n    get_weather(n)", {"overlap": True}, 3),
        ("get_weather(0)\nget_weather(1)\nget_weather(2)", {"overlap": True}, 1),
    ],
)
def test_undeclared_calls_overlap_only_if_their_author_allows_it(plan, metadata, most):
    running, peaks = [], []

    async def get_weather(id: int) -> None:
        running.append(id)
        peaks.append(len(running))
        await asyncio.sleep(0.05)
        running.remove(id)

    execute(plan, [tool(get_weather, **metadata)])
    assert (max(peaks), len(peaks)) == (most, 3)


def test_a_failure_among_overlapping_writes_is_raised_once_they_have_all_finished():
    done = []

    async def send(n: int) -> None:
        await asyncio.sleep(0.05 * n)
        done.append(1 // n)

    plan = "try:\n    [send(n) for n in [0, 1]]\nexcept ZeroDivisionError:\n    answer(count())"
    assert execute(plan, [tool(send, overlap=True), tool(lambda: len(done), name="count")])["answer"] == "1"


def test_a_failed_write_ends_a_comprehension(bank, paid):
    execute("[pay(n) for n in [1, -1, 2]]", bank)
    assert paid == [1]


def test_a_read_that_python_would_not_reach_is_shown_to_nobody():
    async def check() -> None:
        await asyncio.sleep(0.05)
        raise ValueError("Denied.")

    tools = [tool(check, "read"), tool(lambda: 987654, "read", "salary"), tool(lambda n: 1, "read", "tax")]
    agent, model = agent_for(["check()\npay = salary()\nanswer(tax(pay))", "No."], tools)
    streamed = list(agent.stream(request(), stream_mode=["custom", "messages", "values"]))
    shown = [(item["messages"], item.get("run")) if mode == "values" else item for mode, item in streamed]
    tasks = shown[-1][1]["tasks"]
    assert {task["tool"]: task["reached"] for task in tasks} == {"check": True, "salary": False, "tax": False}
    assert "987654" not in repr([shown, model.prompts])


def test_the_clock_moves_with_the_calls_and_stands_through_a_pause():
    stamps = []
    tools = [tool(lambda: time.sleep(0.2), name="export"), tool(lambda at: stamps.append(at), name="stamp")]
    plan = "start = datetime.now()\nexport()\nstamp(now().isoformat())\nanswer((now() - start).total_seconds())"
    agent, _ = agent_for([plan], tools, interrupt_on={"stamp": True}, checkpointer=InMemorySaver())
    [shown] = agent.invoke(request(), THREAD)["__interrupt__"][0].value["action_requests"]
    assert float(decide(agent, "approve")["run"]["answer"]) >= 0.2
    assert stamps == [shown["args"]["at"]]


def test_writes_in_the_users_own_groups_overlap():
    together = threading.Barrier(2)
    tools = [tool(lambda: together.wait(PATIENCE), "write", name, planfold_group=name) for name in ("left", "right")]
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


STOP = "\nraise ValueError('Stop')"
FALLBACK = "try:\n    pay(-1)\nexcept ValueError:\n    pay(2)"


@pytest.mark.parametrize(
    ("first", "second", "expected", "reused"),
    [
        ("pay(1)\npay(2)", "pay(2)\npay(3)", [1, 2, 2, 3], False),
        ("pay(1)", "x = pay(1)", [1, 1], False),
        ("pay(1)" + STOP, "pay(2)\npay(1)", [1, 2], True),
        ("pay(1)" + STOP, "pay(1)\npay(1)", [1, 1], True),
        ("pay(1)" + STOP, "again(pay(1))", [1, 1], False),
        ("pay(13)" + STOP, "pay(2)\npay(13)", [13, 2], True),
        (FALLBACK + STOP, FALLBACK, [2], True),
    ],
)
def test_only_a_plan_that_mends_a_stopped_one_reuses_calls(bank, paid, first, second, expected, reused):
    run = ask([first, f"```plan\n{second}\n```", "Done."], bank)
    assert paid == expected
    assert ("reused from the plan that stopped" in run["prompts"][-1]) == reused
    assert sum(task["args"] == {"amount": -1} for task in run["tasks"]) <= 1


def test_the_call_whose_exception_stopped_a_plan_is_made_again(bank):
    run = ask(["pay(1)\npay(-1)", "```plan\npay(1)\nattempt(pay(-1))\n```", "Done."], bank)
    assert [task["args"]["amount"] for task in run["tasks"]] == [1, -1, -1]


def test_an_answer_from_a_result_older_than_a_write_goes_to_the_model(bank):
    run = ask(["left = balance()\npay(5)\nleft['x']", "answer(balance())", "It was 20 before."], bank)
    assert run["answer"] == "It was 20 before."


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


def test_the_model_sees_the_result_for_which_an_answer_was_withheld(bank):
    assert "Frozen." in ask(["answer(pay(13))", "It is frozen."], bank)["prompts"][1]
