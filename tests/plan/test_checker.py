import pytest
from pydantic import BaseModel

from planfold.configs import Settings
from planfold.plan.check.checker import check_plan
from planfold.prompts.small import examples as small_examples
from planfold.tools.core.catalogue import Catalogue
from tests.helpers import ask, execute, statuses, tool
from tests.tools.helpers import described


class User(BaseModel):
    name: str
    order_ids: list[int]


def find_user(name: str) -> User:
    return User(name=name, order_ids=[1, 2])


def get_order(id: int):
    return {"order": {"total": 5, "note": "x" * 5000 + "END"}}


def errors(plan, tools=(find_user, get_order)):
    return [str(error) for error in check_plan(plan, Catalogue(tools).by_plan_name, Settings()).errors]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('b = find_usr(name="A")', "find_user"),
        ('b = find_user(nme="A")', "'name'"),
        ("b = find_user()", "name"),
        ('b = get_order(id="seven")', "integer"),
        ('b = a["order_idz"]', "order_ids"),
        ("b = get_order(id=later)\nlater = 1", "later"),
        ("b = get_order(id=1", "does not parse"),
        ("class A:\n    pass", "not part of the plan language"),
        ("import os", "cannot import os"),
        ("return a", "answer(value)"),
        ("def f():\n    return later()", "later"),
    ],
)
def test_an_error_gives_the_line_and_the_cause(line, words):
    first = errors(f'a = find_user("Ann")\n{line}')[0]
    assert first.startswith("line 2") and words in first


def test_steps_after_join_are_reported():
    assert "after join()" in errors("a = get_order(1)\njoin()\nb = get_order(2)")[0]


@pytest.mark.parametrize("strategy", ["llmcompiler", "rewoo"])
def test_a_fault_anywhere_holds_back_every_write(strategy):
    sent = []
    send = tool(lambda: sent.append(1), "write", "send")
    run = ask([["a = send()\n", 0.05, "b = nope()"], "No."], [send], strategy=strategy, max_repairs=0)
    assert (sent, run["status"]) == ([], "failed") and "nope" in run["answer"]


def test_a_computed_argument_is_checked_before_the_call():
    run = execute('o = get_order(1)\nx = get_order(id=o["order"])', [get_order])
    assert statuses(run) == {"o": "ok", "x": "error"} and run["tasks"][1]["tries"] == 0


def test_a_repair_sees_the_result_and_keeps_the_work():
    run = ask(['o = get_order(1)\nanswer(o["total"])', 'o = get_order(1)\nanswer(o["order"]["total"])'], [get_order])
    assert (run["answer"], len(run["tasks"])) == ("5", 1)
    assert '"total": 5' in run["prompts"][1].partition("Results:")[2]


def test_repairs_are_bounded():
    run = ask([f"a = nope{n}()" for n in range(3)], [get_order])
    assert (run["status"], run["usage"]["model_calls"]) == ("failed", 3) and "max_repairs" in run["answer"]


def test_the_examples_in_our_prompts_pass_the_checker():
    for example in (*small_examples.SEARCHES, *small_examples.CALLS, *small_examples.DOUBTS):
        heads = [line.partition(")")[0].split("(") for line in example.tools.splitlines() if line[0] != " "]
        tools = [described(name, **{p.split(":")[0].strip(" ?"): {} for p in rest.split(",")}) for name, rest in heads]
        assert errors(example.reply.replace("{search}", "find_user(name="), [find_user, *tools]) == []
