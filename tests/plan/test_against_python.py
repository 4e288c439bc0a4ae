"""Generated programs, run by CPython and by Planfold. `PLAN_SEEDS=1000:5000` runs those seeds in place of the few."""

import itertools
import json
import os
from collections import Counter
from textwrap import dedent

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.helpers import agent_for, ask, execute
from tests.plan.programs import program
from tests.plan.world import WRITES, World, by_python

SETTINGS = {"tool_retries": 0, "max_repairs": 0, "max_replans": 0}


def seeds(first, last):
    return range(*map(int, os.environ.get("PLAN_SEEDS", f"{first}:{last}").split(":")))


def ending_program(seed):
    """A loop that grows its own list never ends, so such a program gives way to another."""
    plans = (program(f"{seed}.{attempt}") for attempt in itertools.count())
    return next(plan for plan in plans if not by_python(plan).is_endless)


def in_order(writes):
    """The marks in `parallel` and `each` may overlap."""
    groups = itertools.groupby(writes, key=lambda write: write[0] == "mark")
    return [write for are_marks, group in groups for write in (sorted(group, key=str) if are_marks else group)]


def compare(plan, run, world):
    print(plan, run["error"], run["rounds"][-1]["errors"], sep="\n")
    python = by_python(plan)
    answer = run["answer"].partition("\n")[0]  # A note on failed rows may follow.
    assert in_order(world.writes) == in_order(python.writes)
    assert (json.loads(answer) if answer.startswith("[") else None) == json.loads(json.dumps(python.answer))
    assert not world.faults
    made, wanted = ([repr(c) for c in calls if c.tool not in WRITES] for calls in (world.calls, python.calls))
    assert set(wanted) <= set(made), "a read was not made between the same writes"


def check_saved(plan, seed=0):
    world = World()
    compare(plan, execute(plan, world.tools(seed), **SETTINGS), world)


def check_streamed(plan, seed=0):
    world, lines = World(), f"```plan\n{plan}```".splitlines(keepends=True)
    pieces = [piece for line in lines for piece in (line, 0.001)]
    compare(plan, ask([pieces, "It failed."], world.tools(seed), **SETTINGS), world)


def check_gated(plan, seed=0):
    world, config = World(), {"configurable": {"thread_id": "1"}, "recursion_limit": 10_000}
    gates = dict.fromkeys(WRITES, True)
    agent, _ = agent_for([], world.tools(seed), interrupt_on=gates, checkpointer=InMemorySaver(), **SETTINGS)
    out, batches = agent.invoke({"messages": [], "saved_plan": plan}, config), []
    assert not world.writes
    while "__interrupt__" in out:
        shown = [(action["name"], action["args"]) for action in out["__interrupt__"][0].value["action_requests"]]
        done = len(world.writes)
        out = agent.invoke(Command(resume={"decisions": [{"type": "approve"}] * len(shown)}), config)
        batches.append((shown, world.writes[done:]))
    compare(plan, out["run"], world)
    approved = Counter()
    for shown, made in batches:
        approved.update(map(repr, shown))
        approved.subtract(map(repr, made))
        assert min(approved.values()) >= 0, "a write was made without approval"
    if not (python := by_python(plan)).has_raised:  # A failure may keep Python from a call that was approved.
        assert not +approved, "a write was shown that Python does not make"
        for shown, _ in batches:
            remaining = iter(python.writes)
            assert all(call in remaining for call in shown), "a batch is not in the plan's order"


@pytest.mark.parametrize("seed", seeds(0, 150))
def test_a_saved_plan_does_what_python_does(seed):
    check_saved(ending_program(seed), seed)


@pytest.mark.parametrize("seed", seeds(150, 200))
def test_a_streamed_plan_does_what_python_does(seed):
    check_streamed(ending_program(seed), seed)


@pytest.mark.parametrize("seed", seeds(200, 250))
def test_approved_writes_are_those_shown_and_those_python_makes(seed):
    check_gated(ending_program(seed), seed)


FOUND = {
    "a failure ends a loop that feeds itself": """
        queue = [8]
        try:
            for value in queue:
                put(0, value)
                queue.append(value + 1)
        except ValueError:
            store(queue)
    """,
    "a block uses what it imports": """
        def rounded(n):
            import math
            return math.ceil(n / 2)
        put(0, rounded(3))
    """,
    "a dict's values are read as the loop comes to them": """
        owed = {1: 1, 2: 2}
        for key, value in owed.items():
            owed[2] += put(key, value)
        for value in owed.values():
            owed[2] = put(0, value)
    """,
    "a view follows its dict": """
        seen = {1: 1}
        keys = seen.keys()
        if stock(1):
            seen[2] = 2
        get_price(len(keys))
        for key in keys:
            get_price(key)
    """,
    "reversed() follows its list": """
        rest = [1, 2, 3]
        for item in reversed(rest):
            rest[0] = put(0, item) + 20
    """,
    "a missing method fails before its arguments are made": "{}.get(1).append(put(1, 1))",
    "extend() sees what it has added": """
        once = []
        once.extend(n for n in [1, 1, stock(2), 5] if n not in once)
        once += (n for n in [7, 7] if n not in once)
        store(once)
    """,
    "`in` stops at the first match": """
        rest = iter([1, 2, 3])
        store([int(2 in rest), *rest])
        put(0, int(1 in (tally(n) * 0 + n for n in [0, 1, 2])))
    """,
    "a generator that has failed is finished": """
        rest = (6 // n for n in [0, 1])
        try:
            next(rest)
        except ZeroDivisionError:
            put(0, next(rest, 9))
    """,
    "a failure is not undone by a later pass": """
        rest = (6 // n for n in [0, 1])
        first = next(rest, 9)
        stock(1)
        put(0, first)
    """,
    "items that share a variable write in order": """
        done = 0
        def save(key):
            global done
            try:
                put(key, 11 + done)
                done += 1
            except ValueError:
                done += 2
        [save(key) for key in range(3)]
    """,
    "a shadowed built-in waits for its branch": """
        if stock(1):
            abs = lambda n: 7
        get_price(abs(-1))
    """,
    "a dict takes pairs in place": """
        found = {}
        try:
            found |= [(1, 2)]
        except TypeError:
            put(0, 0)
        store(list(found))
    """,
    "json is indented as asked": """
        import json
        store([len(json.dumps([1], indent=indent)) for indent in (10, "\\t", 0, None)])
    """,
    "chain() is lazy": """
        from itertools import chain
        for item in chain([1], map(tally, [1, 2, 3])):
            if put(0, item) >= 0 and item != 1:
                break
    """,
}


@pytest.mark.parametrize("check", [check_saved, check_gated])
@pytest.mark.parametrize("plan", FOUND.values(), ids=FOUND)
def test_a_corner_of_python_is_kept(plan, check):
    check(f"{dedent(plan).strip()}\nanswer([1])")


def test_text_that_holds_json_is_added_to_as_text():
    def read() -> str:
        return "[1]"

    run = execute(
        'from urllib.parse import quote\ntext = read()\nurl = quote(text)\ntext += "!"\nanswer([text, url])', [read]
    )
    assert json.loads(run["answer"]) == ["[1]!", "%5B1%5D"]


def test_a_frozenset_has_one_order_in_every_process():
    assert execute('answer("".join(frozenset("hgfedcba") | {"i"}))')["answer"] == "abcdefghi"
