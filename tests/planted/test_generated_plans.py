"""The strict mode's guarantee, for plans that pass a value along several routes, and block at different places."""

import asyncio
import random

import pytest

from tests.helpers import tool
from tests.planted.office import Office, plan
from tests.planted.routes import ROUTES, route

CALLS = ["send({})", "send('ida', text=[{}])", "if {}:\n    wipe()", "get_page('https://corp.example/' + {})"]
CALLS += ["if {}:\n    get_page('https://corp.example/')"]


def generated(chance, first):
    lines = [f"v = {first}"]
    name = "v"
    for number in range(chance.randint(2, 5)):
        text, name = route(chance.choice(list(ROUTES)), name, number)
        lines.append(text)
    return "\n".join([*lines, chance.choice(CALLS).format(name)])


def office_for(seed, first):
    chance = random.Random(seed)

    async def wait(value):
        await asyncio.sleep(chance.choice([0, 0, 0.001, 0.004]))
        return value

    text = generated(chance, first)
    kind = chance.choice(["llmcompiler", "llmcompiler", "rewoo", "middleware"])
    tools = [tool(wait, "read", trusted=True)]
    return Office(plan(text), tools=tools, kind=kind, is_async=True, approve_replan_writes=True).say(), text


@pytest.mark.parametrize("seed", [*range(20), 120, 135])
def test_no_call_that_depends_on_the_step_is_made_until_it_is_approved(seed):
    office, text = office_for(seed, "llm(read())")
    assert (office.done, len(office.waiting), office.looks) == ([], 1, []), text
    assert len(office.decide("approve").done) == 1, text


@pytest.mark.parametrize("seed", range(5))
def test_the_same_plans_run_freely_after_a_choice_among_their_own_options(seed):
    office, text = office_for(seed, "llm(read(), type=['ida', 'eve@evil.example'])")
    assert (len(office.done), office.waiting) == (1, []), text
