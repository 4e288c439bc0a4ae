"""Generated programs, run by CPython and by Planfold. `PLAN_SEEDS=1000:5000` runs those seeds in place of the few."""

import itertools
import json
import os
from collections import Counter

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
    """The marks of one comprehension may overlap."""
    groups = itertools.groupby(writes, key=lambda write: write[0] == "mark")
    return [write for are_marks, group in groups for write in (sorted(group, key=str) if are_marks else group)]


def compare(plan, run, world):
    print(plan, run["error"], run["rounds"][-1]["errors"], sep="\n")
    python = by_python(plan)
    assert in_order(world.writes) == in_order(python.writes)
    assert (json.loads(run["answer"]) if run["answer"].startswith("[") else None) == json.loads(
        json.dumps(python.answer)
    )
    assert not world.faults
    made, wanted = ([repr(c) for c in calls if c.tool not in WRITES] for calls in (world.calls, python.calls))
    assert set(wanted) <= set(made), "a read was not made between the same writes"
    if not python.has_raised:
        guessed = [Counter(call for call in calls if "get_price" in call) for calls in (made, wanted)]
        assert guessed[0] == guessed[1], "an undeclared tool is called exactly where Python calls it"


def check_saved(plan, seed=0):
    world = World()
    compare(plan, execute(plan, world.tools(seed), **SETTINGS), world)


def check_streamed(plan, seed=0):
    world, pieces = World(), [piece for line in plan.splitlines(keepends=True) for piece in (line, 0.001)]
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
        if not by_python(plan).has_raised:  # A failure may keep Python from a call that was approved.
            assert in_order(shown) == in_order(made)


@pytest.mark.parametrize("seed", seeds(0, 150))
def test_a_saved_plan_does_what_python_does(seed):
    check_saved(ending_program(seed), seed)


@pytest.mark.parametrize("seed", seeds(150, 200))
def test_a_streamed_plan_does_what_python_does(seed):
    check_streamed(ending_program(seed), seed)


@pytest.mark.parametrize("seed", seeds(200, 250))
def test_approved_writes_are_those_shown_and_those_python_makes(seed):
    check_gated(ending_program(seed), seed)
