import json

import pytest

from tests.helpers import ask, execute, statuses, tool

ISSUES = [{"id": n, "team": team, "size": size} for n, (team, size) in enumerate([("a", 3), ("b", 9), ("a", 5)])]


def issues() -> str:
    return json.dumps({"items": ISSUES})


def add(a: int, b: int = 10) -> int:
    return a + b


def broken() -> int:
    raise ValueError("no luck")


broken.metadata = {"effect": "read"}


def page(number: int) -> dict:
    return {"items": [number * 10, number * 10 + 1] if number < 4 else []}


def feed(after: str | None = None) -> dict:
    return {"items": [after], "next": {None: "x", "x": "y"}.get(after)}


def answer_of(plan):
    run = execute(f'rows = issues()["items"]\n{plan}', [issues, add, broken, page, feed])
    assert run["status"] == "ok", run["error"]
    return run["answer"]


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ('answer([add(r["size"], 1) for r in rows if r["team"] == "a"])', [4, 6]),
        ('answer({r["team"]: add(r["id"]) for r in rows})', {"a": 12, "b": 11}),
        ('answer(sorted({r["team"] for r in rows}))', ["a", "b"]),
        ("answer(sum(add(x, y) for x in range(2) for y in range(2)))", 4),
        ("answer(add(add(1, 2), b=add(3, 4)))", 10),
        ('first, *rest = rows\nanswer([first["id"], len(rest), rest[-1:][0]["id"]])', [0, 2, 2]),
        ('given = {"a": 1, "b": 2}\nanswer(add(**given))', 3),
        ('answer(max(rows, key=lambda r: add(r["size"]))["id"])', 1),
        ("answer(attempt(broken(), 7))", 7),
        ('answer(Counter(r["team"] for r in rows))', {"a": 2, "b": 1}),
        ('answer({k: len(v) for k, v in group_by(rows, key=lambda r: r["team"]).items()})', {"a": 2, "b": 1}),
        ('answer(median(r["size"] for r in rows))', 5),
        ('answer((date("2024-03-01") - timedelta(days=1)).day)', 29),
        ('answer(paginate(lambda p: page(p), items="items"))', [10, 11, 20, 21, 30, 31]),
        ('answer(paginate(lambda c: feed(after=c), items="items", cursor="next"))', [None, "x", "y"]),
    ],
)
def test_a_plan_computes_over_results(plan, expected):
    assert json.loads(answer_of(plan)) == expected


def test_the_branch_not_taken_calls_nothing():
    run = execute("a = add(1) if add(0) > 5 else broken()", [add, broken])
    assert [task["tool"] for task in run["tasks"]] == ["add", "add"]


@pytest.mark.parametrize(
    ("kind", "reply", "expected"),
    [
        ("int", "1,200.", 1200),
        ("float", "2.5", 2.5),
        ("bool", "Yes.", True),
        ('["low", "high"]', "High", "high"),
        ("list", '```json\n["a", "b"]\n```', ["a", "b"]),
    ],
)
def test_llm_steps_are_typed(kind, reply, expected):
    run = ask([f'x = llm("Judge it", type={kind})\nanswer([x])', reply])
    assert (json.loads(run["answer"]), run["usage"]["model_calls"]) == ([expected], 2)


def test_an_llm_reply_of_the_wrong_type_fails_its_step():
    run = ask(
        ['x = llm("How many?", type=int)\ny = add(x)', *["a few"] * 3, "I could not count."], [add], tool_retries=0
    )
    assert statuses(run) == {"x": "error", "y": "skipped"}


def test_awkward_names_are_callable():
    tools = [tool(add, name="crm/add"), tool(lambda: 1, name="class")]
    assert execute("answer(crm_add(class_()))", tools)["answer"] == "11"
