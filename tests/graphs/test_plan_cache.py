import ast
from datetime import date

import pytest
from langgraph.store.memory import InMemoryStore

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.plan.check.parameters import assigned_names, generalise, with_values
from planfold.runtime.storage.cache_review import Review
from planfold.tools.core.catalogue import Catalogue
from tests.helpers import planning, request, tool


def stock(item: str, month: int = 0, shop_id: int = 0, limit: int = 0, near: str = "") -> dict:
    return {item: len(item), "count": len(item), "NOK": 11}


def cache(plan, first):
    store = InMemoryStore()
    model = ScriptedModel(planning(plan))
    agent = create_agent(model, [tool(stock, "read")], settings=Settings(plan_cache=True), store=store)

    def say(text):
        return agent.invoke(request(text), {"configurable": {"plan_cache_scope": "ann"}})["run"]

    say(first)
    return say, store


def rewrite(store, change):
    (item,) = store.search(("planfold", "plans"))
    store.put(item.namespace, item.key, change(item.value))


@pytest.mark.parametrize(
    ("plan", "answer"),
    [
        ('answer({"Mug left": stock("Mug")["Mug"]})', '{"Teapot left": 6}'),
        ('answer(stock("Mug").get("Mug", 0))', "6"),
        ("s = stock('Mug')\nanswer(f\"Total: {s['Mug']}\")", "Total: 6"),
    ],
)
def test_labels_and_look_ups_follow_the_value(plan, answer):
    run = cache(plan, "Stock of Mug?")[0]("Stock of Teapot?")
    assert (run["answer"], run["rounds"][0]["origin"]) == (answer, "cache")


def test_a_variable_is_not_named_after_the_old_value():
    plan = cache('mug_stock = stock("Mug")', "Stock of Mug?")[0]("Stock of Teapot?")["rounds"][0]
    assert plan["origin"] == "cache" and "mug" not in plan["steps"][0]["source"]


def review(plan, text):
    tools = list(Catalogue([tool(stock, "read")]).by_plan_name.values())
    return Review(generalise(text, [plan], ["stock"]), tools)


@pytest.mark.parametrize(
    "plan",
    [
        *(f'stock("Norway"){end}' for end in ('["NOK"]', '.get("Oslo")', ".NOK", "[47]")),
        *(f'stock("Norway", {more})' for more in ('near="NO"', 'near="US"', "shop_id=2", "1", "near=True")),
        '{"NOK": stock("Norway")}',
        'dict(norway=stock("Norway"))',
        "f\"Oslo: {stock('Norway')}\"",
        '[r for r in stock("Norway") if r == "Oslo"]',
        'for city in ["oslo"]:\n    stock("Norway", near=city)',
        'def look(city):\n    return stock("Norway", near=city)\nlook("oslo")',
        'match stock("Norway"):\n    case {"Norway": n}:\n        answer(n)',
    ],
)
def test_what_may_have_come_from_the_value_is_not_reused(plan):
    assert not review(plan, "Rates in Norway?").is_reusable()


@pytest.mark.parametrize("lookup", ['["count"]', '.get("mg", 0)'])
def test_a_key_that_may_have_been_chosen_for_the_old_value_sends_the_results_to_the_model(lookup):
    run = cache(f'answer(stock("Mug"){lookup})', "Stock of Mug?")[0]("Stock of Teapot?")
    assert (run["answer"], run["rounds"][0]["origin"]) == ("Done.", "cache")


def test_a_plan_of_blocks_is_generalised_and_filled_again():
    plan = """import math
def value(item: str) -> int:
    try:
        return math.floor(stock(item)['count'])
    except KeyError as error:
        return 0
for row in ['Mug']:
    if (n := value(row)) > 0:
        answer(f'Mug: {n}')"""
    template = generalise("Stock of Mug?", [plan], ["stock"])
    assert template.values == {"value_2": "Mug"} and review(plan, "Stock of Mug?").is_reusable()
    filled = [with_values(statement, {"value_2": "Urn"}) for statement in ast.parse(template.plan).body]
    assert "\n".join(map(ast.unparse, filled)) == plan.replace("Mug", "Urn")
    assert assigned_names(ast.parse(plan)) == {"math", "value", "item", "error", "row", "n"}


@pytest.mark.parametrize(
    ("plan", "text", "is_bound"),
    [
        ('stock("Mug", 1)', "Stock of Mug?", True),
        ('stock("Mug")[2]', "Stock of Mug today?", True),
        ('stock("Mug", limit=17)', "Lager av Mug i dag?", True),
        ('stock("Mug") == "saturday"', "Is Mug due?", True),
        ('stock("Mug", limit=50)', "Stock of Mug?", False),
        ('stock("Mug", near=today() - timedelta(days=1))', "Stock of Mug yesterday?", False),
    ],
)
def test_what_may_have_come_from_the_day(plan, text, is_bound):
    assert review(plan, text).depends_on_day(date(2031, 5, 17)) == is_bound


@pytest.mark.parametrize("day", [{"day": "2020-05-17"}, {}])
def test_a_plan_that_spells_its_day_serves_only_on_that_day(day):
    say, store = cache('answer(stock("mugs", month=5))', text := "How many mugs this month?")
    assert say(text)["rounds"][0]["origin"] == "cache"
    rewrite(store, lambda entry: {key: part for key, part in entry.items() if key != "day"} | day)
    assert say(text)["rounds"][0]["origin"] == "planner"


@pytest.mark.parametrize("plan", ["answer(stock(value)['NOK'])", "answer({'Mug': stock(value)})"])
def test_a_wrong_entry_of_an_earlier_release_is_passed_over(plan):
    say, store = cache('answer(stock("Mug"))', "Stock of Mug?")
    rewrite(store, lambda entry: entry | {"plan": plan})
    assert say("Stock of Teapot?")["rounds"][0]["origin"] == "planner"
