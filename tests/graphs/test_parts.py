"""`parallel`, `each` and native calls: what the plan says is independent overlaps, and fails alone."""

import asyncio
import json

import pytest
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from tests.helpers import PATIENCE, agent_for, ask, execute, request, tool

THREAD = {"configurable": {"thread_id": "1"}}


class Shop:
    """Its tools declare nothing. `meet` returns only once three calls of it are under way."""

    def __init__(self):
        self.sent = []
        together = asyncio.Barrier(3)

        async def meet(n: int) -> int:
            await asyncio.wait_for(together.wait(), PATIENCE)
            return n * 10

        async def send(n: int) -> int:
            await asyncio.sleep(0.03 if n == 1 else 0)
            if n == 0:
                raise ValueError("nobody there")
            if n < 0:
                raise ConnectionResetError("cut off")
            self.sent.append(n)
            return n

        self.tools = [meet, send, tool(lambda: len(self.sent), "read", "count")]


@pytest.fixture
def shop():
    return Shop()


@pytest.mark.parametrize(
    "plan",
    [
        "a, b, c = parallel(meet(1), meet(2), meet(3))\nanswer([a, b, c])",
        "answer(parallel(meet(n) for n in [1, 2, 3]))",
        "answer(parallel([meet(n) for n in range(5) if 0 < n < 4]))",
        "answer(parallel(*[meet(n) for n in [1, 2, 3]]))",
        "answer(parallel([meet(1), meet(2), meet(3)]))",
        "answer(list(parallel({n: meet(n) for n in [1, 2, 3]}).values()))",
        "answer(parallel(meet(meet(n)) // 10 for n in [1, 2, 3]))",
        "a, (b, c) = parallel(meet(1), parallel(meet(2), meet(3)))\nanswer([a, b, c])",
        "answer([row['result'] for row in each([1, 2, 3], meet)])",
        "got = []\ndef one(n):\n    got.append(meet(n))\neach([1, 2, 3], one)\nanswer(got)",
        "def one(row):\n    row['n'] = meet(row['n'])\nrows = [{'n': n} for n in [1, 2, 3]]\n"
        "each(rows, one)\nanswer([row['n'] for row in rows])",
    ],
)
def test_the_parts_overlap_and_give_their_values_in_order(shop, plan):
    assert json.loads(execute(plan, shop.tools)["answer"]) == [10, 20, 30]


def test_all_parts_finish_before_the_first_error_is_raised(shop):
    plan = "try:\n    parallel(send(0), send(1), 1 / 0)\nexcept ValueError:\n    answer(count())"
    assert execute(plan, shop.tools)["answer"] == "1"


def test_calls_before_and_after_the_parts_keep_their_order(shop):
    assert execute("send(1)\nparallel(send(2), send(1))\nsend(3)\nanswer(count())", shop.tools)["answer"] == "4"
    assert shop.sent == [1, 2, 1, 3]


def test_a_part_that_needs_what_an_earlier_part_changes_waits_for_it(shop):
    plan = "last = 5\ndef one(n):\n    global last\n    last = send(n + last - 5)\n    last += 10\neach([1, 2], one)"
    execute(plan, shop.tools)
    assert shop.sent == [1, 8]


def test_each_gives_an_outcome_for_every_row_and_the_answer_names_those_not_done(shop):
    plan = "rows = [{'id': n} for n in [0, -1, 2]]\nanswer(each(rows, lambda row: send(row['id']), key='id'))"
    outcomes, note = execute(plan, shop.tools)["answer"].split("\n")[:2]
    assert [(one["key"], one["status"], one["result"]) for one in json.loads(outcomes)] == [
        (0, "failed", None),
        (-1, "unknown", None),
        (2, "done", 2),
    ]
    assert "Not done: 2 of 3 rows" in note and "nobody there" in note


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ("each([{'id': 1}, {'id': 1}], lambda row: send(2), key='id')", "differs for each row"),
        ("each([{'id': 1}, {}], lambda row: send(2), key='id')", "row 2"),
        ("parallel(lambda: send(2), lambda: send(3))", "takes calls"),
        ("parallel(a=send(2))", "Write it as"),
    ],
)
def test_a_misuse_is_refused_before_any_call(shop, plan, cause):
    assert cause in execute(plan, shop.tools)["error"]
    assert shop.sent == []


def test_no_try_hides_an_unknown_outcome_in_parallel(shop):
    run = execute("try:\n    parallel(send(0), send(-1))\nexcept Exception:\n    send(2)", shop.tools)
    assert (run["status"], shop.sent) == ("failed", [])


def test_a_rejected_row_is_skipped_and_the_plan_goes_on(shop):
    plan = "answer([row['status'] for row in each([1, 2, 3], send)])"
    agent, _ = agent_for([plan], shop.tools, interrupt_on={"send": True}, checkpointer=InMemorySaver())
    agent.invoke(request(), THREAD)
    decisions = [{"type": kind} for kind in ("approve", "reject", "approve")]
    answer = agent.invoke(Command(resume={"decisions": decisions}), THREAD)["run"]["answer"]
    assert (json.loads(answer.split("\n")[0]), sorted(shop.sent)) == (["done", "skipped", "done"], [1, 3])


def test_a_mended_plan_makes_again_only_the_parts_that_failed(shop):
    plan = "parallel(send(0), send(2))"
    run = ask([plan, f"```plan\nattempt({plan})\n```", "yes", "Done."], shop.tools)
    assert sorted(task["args"]["n"] for task in run["tasks"]) == [0, 0, 2]


def test_native_calls_in_one_reply_overlap_and_fail_alone(shop):
    calls = [{"name": "send", "args": {"n": 0}, "id": "failing"}]
    calls += [{"name": "meet", "args": {"n": n}, "id": f"meeting{n}"} for n in (1, 2, 3)]

    class Calling(ScriptedModel):
        def _stream(self, messages, *args, **named):
            is_first = not any("Results:" in message.text for message in messages)
            message = AIMessageChunk("", tool_calls=calls) if is_first else AIMessageChunk("Done.")
            yield ChatGenerationChunk(message=message)

    messages = create_agent(Calling([]), shop.tools).invoke(request())["messages"]
    results = {one.tool_call_id: one.status for one in messages if one.type == "tool"}
    assert results == {"failing": "error", "meeting1": "success", "meeting2": "success", "meeting3": "success"}
