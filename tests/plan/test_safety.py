import pytest

from tests.helpers import execute


def echo(value):
    return value


@pytest.mark.parametrize(
    "expression",
    [
        '"".__class__',
        "().__class__.__bases__",
        '"{0.__class__}".format("")',
        '"{0.real}".format(1)',
        'f"{echo(1).__class__}"',
        '"{a}".format_map({})',
        'getattr("", "join")',
        '__import__("os")',
        'open("notes.txt")',
        'eval("1")',
        "(x for x in [1]).gi_frame",
        "(lambda: 1)()",
        "echo.__globals__",
        "type(1)",
        "[].append(1)",
    ],
)
def test_python_internals_are_out_of_reach(expression):
    run = execute(f"answer({expression})", [echo])
    assert run["status"] == "failed" and "<class" not in run["answer"]


@pytest.mark.parametrize(
    ("plan", "limit"),
    [
        ("a = 9**9**9", "bits"),
        ('a = "a" * 10**10', "max_value_size"),
        ("a = [0] * 10**10", "max_value_size"),
        ("a = range(10**12)", "max_value_size"),
        ('a = f"{1:10000000000}"', "max_value_size"),
        ('a = "a".ljust(10**10)', "max_value_size"),
        ("a = [1 for x in range(9999) for y in range(9999)]", "max_work"),
        ("a = " + "[" * 150 + "]" * 150, "max_nesting"),
        ("a = [0] * 100\n" + "a = [a, a, a, a]\n" * 30, "max_value_size"),
        ("a = 1\n" + "#" * 1_000_001, "max_plan_chars"),
    ],
    ids=lambda text: text[:30],
)
def test_a_plan_past_a_limit_is_refused_by_name(plan, limit):
    run = execute(plan)
    assert run["status"] == "failed" and limit in run["error"]


def test_calls_past_max_tasks_are_not_made():
    run = execute("a = [echo(n) for n in range(50)]", [echo], max_tasks=10)
    assert "max_tasks" in run["error"] and sum(task["tries"] for task in run["tasks"]) <= 10
