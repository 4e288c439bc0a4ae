import pytest

from planfold.tools import load_tools
from tests.helpers import ask, execute, statuses


def echo(text: str) -> str:
    return text


def city() -> str:
    return "Oslo"


def day() -> str:
    return "Monday"


def count() -> int:
    return 4


def ship(order: dict) -> dict:
    return order


TOOLS = [echo, city, day, count, ship]


def last_result(plan, tools=TOOLS):
    run = execute(plan, tools)
    assert run["status"] == "ok", run["error"]
    return run["tasks"][-1]["result"]


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ('1. city()\n2. day()\n3. echo(text="$1 on $2")', "Oslo on Monday"),
        ('1. city()\n2. echo(text="in ${1}!")\n3. join()', "in Oslo!"),
        ("".join(f'#E{n} = echo("v{n}")\n' for n in range(1, 11)) + '#E11 = echo("#E1 #E10")', "v1 v10"),
        ('1. count()\n2. ship(order={"lines": [{"qty": $1}]})', {"lines": [{"qty": 4}]}),
        ('1. count()\n2. ship(order={"qty": "$1"})', {"qty": 4}),
        ("Plan: look it up.\n#E1 = Echo[a [b] c]", "a [b] c"),
        ("Plan: first the city. #E1 = city[]\nPlan: say it. #E2 = echo[it's #E1]", "it's Oslo"),
        ('a = echo("x) y")', "x) y"),
        ('a = echo("""x\njoin()\ny""")', "x\njoin()\ny"),
        ('a = echo("it costs $15")', "it costs $15"),
        ('a = echo(\n    text="over lines",\n)', "over lines"),
    ],
)
def test_references_and_strings_arrive_whole(plan, expected):
    assert last_result(plan) == expected


def test_results_are_never_scanned_for_references():
    def price() -> str:
        return "costs $2 or #E2"

    assert last_result('1. price()\n2. day()\n3. echo("$1 / $2")', [price, day, echo]) == "costs $2 or #E2 / Monday"


@pytest.mark.parametrize(
    "wrap",
    [
        "Here is the plan:\n\n```plan\n{}\n```\nThat should do it.",
        "<think>I could call day() and then\njoin()\n</think>\n{}",
        "Thought: two steps.\r\n{}\r\n",
    ],
)
def test_text_around_a_plan_is_left_out(wrap):
    run = ask([wrap.format("a = city()\nanswer(echo(a))")], TOOLS)
    assert (run["answer"], [task["tool"] for task in run["tasks"]]) == ("Oslo", ["city", "echo"])


PAPER = """\
#E1 = search("Eiffel Tower height")
#E2 = search("Empire State Building height")
#E3 = calculator("#E1 - #E2")"""


def test_the_papers_plan_subtracts_heights():
    def search(query: str) -> str:
        return "330m" if "Eiffel" in query else "443m"

    assert last_result(PAPER, [search, *load_tools("builtin", include=["calculator"])]) == "-113 m"


def test_a_passage_fails_the_calculator_and_the_joiner_reads_it():
    def search(query: str) -> str:
        return "The tower is 330m tall, and was built in 1889."

    run = ask([PAPER, "They differ by 113 m."], [search, *load_tools("builtin", include=["calculator"])])
    assert statuses(run) == {"E1": "ok", "E2": "ok", "E3": "error"}
    assert "330m tall" in run["prompts"][1] and "Line 3 failed" in run["prompts"][1]
