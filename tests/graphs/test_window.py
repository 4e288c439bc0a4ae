"""While they fit the model's window, the user's words and what a plan asks to see are whole."""

import math
from decimal import Decimal
from itertools import pairwise

import pytest
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.prompts.excerpt import excerpt
from tests.helpers import ask, request

THREAD = {"configurable": {"thread_id": "1"}}
RULE = "Never book a window seat."


def get_order(id: int) -> dict:
    return {f"field_{n}": f"value {n} of order {id}. " * 10 for n in range(40)}


def talk(replies, window=None, tools=(), **settings):
    model = ScriptedModel(replies, profile={"max_input_tokens": window} if window else None)
    agent = create_agent(model, tools, settings=Settings(**settings), checkpointer=InMemorySaver())
    return lambda text: agent.invoke(request(text), THREAD)["run"], model


@pytest.mark.parametrize(
    "plan",
    [
        "print([get_order(n) for n in range(5)])",
        "orders = [get_order(n) for n in range(5)]\njoin(orders)",
        "orders = [get_order(n) for n in range(5)]",
        "orders = []\nfor n in range(5):\n    orders.append(get_order(n))\njoin()",
        "for n in range(5):\n    get_order(n)",
        "\n".join(f"get_order({n})" for n in range(5)),
    ],
)
def test_what_a_plan_asks_to_see_is_whole_now_and_a_turn_later(plan):
    say, model = talk([plan, "Seen.", "Yes."], tools=[get_order])
    say("Show the orders")
    say("Sure?")
    for prompt in model.prompts[1:]:
        assert all(text in prompt for n in range(5) for text in get_order(n).values())


@pytest.mark.parametrize("use", ["print(len(orders))", 'orders[0]["no such key"]'])
def test_results_that_only_pass_through_a_plan_are_outlined(use):
    run = ask([f"orders = [get_order(n) for n in range(5)]\n{use}", "Seen."], [get_order])
    assert len(run["prompts"][1]) < 20_000


@pytest.mark.parametrize(("window", "is_whole"), [(8000, False), (None, False), (400_000, True)])
def test_the_budget_follows_the_window(window, is_whole):
    say, model = talk(["print([get_order(n) for n in range(100)])", "Seen."], window, [get_order])
    say("Show the orders")
    assert ("left out]" not in model.prompts[1]) is is_whole
    assert len(model.prompts[1]) < 4 * (window or 128_000)


def test_answers_give_way_before_the_users_words_and_seldom_break_the_cache():
    say, model = talk(lambda prompt: "Some advice. " * 100, 6000)
    asked = [RULE, *(f"Question {n}?" for n in range(80))]
    for text in asked:
        say(text)
    assert all(text in model.prompts[-1] for text in asked)
    assert max(map(len, model.prompts)) < 4 * 6000
    assert 0 < sum(not later.startswith(earlier) for earlier, later in pairwise(model.prompts)) < 15


@pytest.mark.parametrize(("count", "length"), [(6, 1000), (120, 60)])
def test_a_short_instruction_outlasts_words_that_do_not_fit(count, length):
    say, model = talk(lambda prompt: "Noted.", 4000)
    for text in [RULE, *(f"Paste {n}: {'word ' * length}" for n in range(count))]:
        say(text)
    assert RULE in model.prompts[-1] and "left out" in model.prompts[-1]
    assert max(map(len, model.prompts)) < 4 * 4000


def test_a_window_far_below_the_supposed_one_is_found():
    replies = ["print([get_order(n) for n in range(30)])", "Seen."]

    def reply(prompt):
        if len(prompt) > 12_000:
            raise ContextOverflowError("Too long")
        return replies.pop(0)

    say, model = talk(reply, tools=[get_order])
    assert say(RULE)["answer"] == "Seen."
    assert RULE in model.prompts[-1] and "get_order(id: int)" in model.prompts[-1]


def test_another_agents_results_are_whole():
    text = " ".join(get_order(1).values()) * 5
    call = AIMessage("", tool_calls=[{"id": "1", "name": "get_order", "args": {}}])
    model = ScriptedModel(["Seen."])
    create_agent(model).invoke({"messages": [HumanMessage("Show it"), call, ToolMessage(text, tool_call_id="1")]})
    assert text in model.prompts[0]


def test_a_small_model_keeps_the_users_words_too():
    say, model = talk(lambda prompt: "Some advice. " * 100, 4096, model_size="small")
    for text in [RULE, *(f"Question {n}?" for n in range(30))]:
        say(text)
    assert RULE in model.prompts[-1] and len(model.prompts[-1]) < 4 * 4096


def test_values_that_json_lacks_are_shown_as_they_are():
    values = [b"\xff\x00a", math.inf, math.nan, Decimal("-Infinity"), Decimal("0.10000000000000000001")]
    assert excerpt(values, 500) == [r"b'\xff\x00a'", "inf", "nan", "-Infinity", "0.10000000000000000001"]
    assert "left out]" in excerpt({"data": b"\xff" * 100_000}, 500)["data"]


def stock(n: int) -> int:
    return n


@pytest.mark.parametrize(
    ("plan", "shown"),
    [
        ("a = stock(1)\nb = stock(5)\nprint(a * 10 + b)", "<data>15</data>"),
        ("a = stock(3)\nprint(len('abc'))", "Printed at line"),
        ("for n in range(9):\n    if stock(n) == 7:\n        best = n * 111\njoin(best)", '"best": 777'),
        ("left = [stock(1), stock(2) * 444, 3]\nleft.pop()\njoin(left)", "[1, 888]"),
    ],
)
def test_a_computed_value_that_a_plan_asks_for_is_shown(plan, shown):
    assert shown in ask([plan, "Seen."], [stock])["prompts"][1].rpartition("Results:")[2]


def test_a_printed_name_is_not_shown_twice():
    assert ask(["a = stock(4711)\nprint(a)", "Seen."], [stock])["prompts"][1].count("<data>4711") == 1


@pytest.mark.parametrize("plan", ["x = look()", "print(look())", "xs = [look() for _ in range(2)]\njoin(xs)"])
@pytest.mark.parametrize(
    ("result", "is_text"), [('{"a": 1}', True), ("[1]", True), ("12", True), ({"a": 1}, False), (12, False)]
)
def test_json_text_is_told_from_data(plan, result, is_text):
    def look():
        return result

    prompt = ask([plan, "Seen."], [look])["prompts"][1]
    assert ("Gave a str, not parsed JSON: look" in prompt) is is_text


def test_json_text_in_a_list_keeps_its_digits():
    def look() -> str:
        return '{"amount": 12345678901234567.10}'

    assert "12345678901234567.10" in ask(["join([look(), look()])", "Seen."], [look])["prompts"][1]
