"""Results, library functions and variables of earlier turns, as CPython has them."""

import importlib
import json
import math
import random
import re
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planfold.plan.interpret.builtins import MODULES
from tests.helpers import agent_for, execute, request, tool
from tests.plan.library import USES, VALUES
from tests.plan.test_against_python import SETTINGS, seeds

THREAD = {"configurable": {"thread_id": "1"}}
RAISED = "It raised."
RESULTS = {
    "json_object": '{"host": "old", "ids": [1, 2]}',
    "json_list": '["a", "b"]',
    "empty_json": "[]",
    "printed": "{'a': (1, 2)}",
    "binary": b"a,b\n\xff",
    "nan": math.nan,
    "record": {"limit": math.inf, 1: (Decimal("1.10"), b"x"), "when": date(2025, 3, 28)},
    "moment": datetime(2025, 3, 28, 8, 30, tzinfo=UTC),
    "stamp": "2025-03-28T09:00:00+01:00",
    "amount": Decimal("0.10"),
}
OPERATIONS = [
    *("A", "len(A)", "bool(A)", "not A", "'old' in A", "'host' in A", "A == B", "A != B", "A < B", "A + B", "A * 2"),
    *("A[0]", "A[-3:]", "A[1]", "list(A)", "sorted(A)", "str(A)", "f'{A}|{A!r}'", "A.count('a')", "A in [B]"),
    *("isinstance(A, str), isinstance(A, (list, dict))", "type(A).__name__", "A or 0", "json.dumps(A, default=str)"),
    *("json.loads(A)", "A == json.loads(A)", "{A: 1}", "max(A, B)", "A.split(A[1:2])", "copy.deepcopy(A)", "A == 0.1"),
]


def modules():
    return {name: importlib.import_module(name) for name in MODULES if "." not in name}


def by_python(expression, **names):
    try:
        return repr(eval(expression, modules() | names))  # noqa: S307  # Our own expressions.
    except Exception:
        return RAISED


def by_plan(expressions):
    """None stands for a refusal, which ends a plan."""
    lines = [f"try:\n    keep(repr(({one})))\nexcept Exception:\n    keep({RAISED!r})" for one in expressions]
    kept.clear()
    assert execute("\n".join(lines), TOOLS)["rounds"][0]["errors"] == []
    found = list(kept)
    rest = expressions[len(found) + 1 :]
    return found if len(found) == len(expressions) else [*found, None, *(by_plan(rest) if rest else [])]


kept = []
TOOLS = [tool(lambda text: kept.append(text), name="keep"), tool(lambda name: RESULTS[name], "read", "get")]


def filled(use, chance):
    return re.sub(r"<([a-z])>", lambda hole: chance.choice(VALUES[hole[1]]), use)


def test_everything_that_a_plan_can_import_has_a_use():
    used = set(re.findall(r"(?=\b(\w+\.\w+))", " ".join(USES)))
    members = {f"{name.split('.')[-1]}.{member}" for name, module in MODULES.items() for member in module.members}
    assert members - used == set()


@pytest.mark.filterwarnings("ignore:Possible nested set")
@pytest.mark.parametrize("seed", seeds(0, 6))
def test_library_functions_give_pythons_values(seed):
    chance = random.Random(seed)
    expressions = [filled(use, chance) for use in USES]
    for expression, found in zip(expressions, by_plan(expressions), strict=True):
        wanted = by_python(expression)
        is_convenience = wanted == RAISED and "batched" in expression  # Python 3.11 lacks it.
        assert found == wanted or is_convenience or (wanted, found) == (RAISED, None), expression


@pytest.mark.parametrize("name", RESULTS)
def test_what_python_accepts_of_a_result_has_pythons_value_or_is_refused(name):
    chance = random.Random(name)
    others = [chance.choice([name, *RESULTS]) for _ in OPERATIONS]
    expressions = [
        re.sub(r"\bB\b", f'get("{other}")', re.sub(r"\bA\b", f'get("{name}")', operation))
        for operation, other in zip(OPERATIONS, others, strict=True)
    ]
    found = by_plan(expressions)
    for expression, value in zip(expressions, found, strict=True):
        wanted = by_python(expression, get=lambda name: float("nan") if name == "nan" else RESULTS[name])
        assert wanted == RAISED or value in (wanted, None), expression
    assert found.count(None) <= 5


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("get('json_object')['ids'][1], get('json_object').get('host')", (2, "old")),
        ("get('stamp') > get('moment')", False),
        ("get('record')['when'] >= '2025-03-28'", True),
        ("get('amount') * 1.5", Decimal("0.150")),
    ],
)
def test_some_of_what_python_refuses_has_its_only_meaning(expression, value):
    assert by_plan([expression]) == [repr(value)]


@pytest.mark.parametrize(
    "expression", ["[x for x in get('json_list')]", "get('json_list')[0]", "get('record')['when'] == '2025-03-28'"]
)
def test_what_python_would_give_but_no_plan_means_is_refused(expression):
    assert by_plan([expression]) == [None]


@pytest.mark.parametrize("name", ["binary", "nan", "record", "amount", "moment"])
def test_a_python_tool_gets_the_very_value_even_after_a_pause(name):
    given = []
    tools = [TOOLS[1], tool(lambda value: given.append(value), name="save")]
    agent, _ = agent_for([], tools, interrupt_on={"save": True}, checkpointer=InMemorySaver())
    agent.invoke({"messages": [], "saved_plan": f"save(get({name!r}))"}, THREAD)
    run = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)["run"]
    assert repr(given) == repr([RESULTS[name]])
    json.dumps(run, allow_nan=False)


@pytest.mark.parametrize(("name", "cause"), [("binary", "no bytes"), ("nan", "no nan"), ("record", "no inf")])
def test_what_json_lacks_is_not_sent_to_a_tool_that_takes_json(name, cause):
    schema = {"type": "object", "properties": {"value": {}}}
    remote = StructuredTool(name="send", description="Send.", args_schema=schema, func=lambda value: "sent")
    assert cause in execute(f"send(get({name!r}))", [TOOLS[1], remote])["error"]


FIRST_TURNS = [
    "b = [row for row in a if row['n'] > 1]",
    "b = a",
    "b = [a[0], a[0], (a[1], a)]",
    "b = list(collections.deque(a, 2))\nc = collections.defaultdict(list, x=a)",
    "b = sorted(a, key=lambda row: -row['n'])\nc = collections.OrderedDict(x=b, y=range(2), z=b'1')",
    "b = copy.deepcopy(a)\nc = collections.Counter(x=2)",
]
SECOND_TURNS = [
    "b[0]['n'] += 10",
    "def drop(rows):\n    rows.pop()\ndrop(b)",
    "[row.update(seen=True) for row in a]",
    "d = [b[0]]\nd[0]['n'] = 0",
    "try:\n    c['new'] += [1]\nexcept Exception as error:\n    b.append(type(error).__name__)",
]


@pytest.mark.parametrize("second", SECOND_TURNS)
@pytest.mark.parametrize("first", FIRST_TURNS)
def test_variables_are_the_same_objects_in_later_turns(first, second):
    turns = [f"a = [{{'n': 1}}, {{'n': 2}}, {{'n': 3}}]\nc = {{}}\n{first}", second, "a[0]['n'] *= 2"]
    shown = "repr([a, b, list(c.items())])"
    names = modules()
    exec("\n".join(turns), names)  # noqa: S102  # Our own plans.
    replies = [f"```plan\n{turn}\nanswer('Done')\n```" for turn in turns] + [f"answer({shown})"]
    agent, _ = agent_for(replies, checkpointer=InMemorySaver(), **SETTINGS)
    for _ in replies:
        answer = agent.invoke(request(), THREAD)["run"]["answer"]
    assert answer == eval(shown, names)  # noqa: S307


def test_a_value_that_would_come_back_as_another_is_not_kept():
    replies = ["m = re.match('a', 'a')\nanswer('Done')", "answer(str(m))", "It is gone."]
    agent, model = agent_for(replies, checkpointer=InMemorySaver())
    agent.invoke(request(), THREAD)
    agent.invoke(request(), THREAD)
    assert "'m' is not defined" in model.prompts[-1]


def test_csv_that_is_written_while_results_are_missing_has_each_row_once():
    plan = """
out = io.StringIO()
rows = csv.writer(out)
for name in ["amount", "stamp", "empty_json"]:
    if get(name) != "[]":
        rows.writerow([name, get(name)])
answer(out.getvalue())"""
    assert execute(plan, TOOLS)["answer"].split() == ["amount,0.10", f"stamp,{RESULTS['stamp']}"]
