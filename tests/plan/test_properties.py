import asyncio
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from planfold.configs import Settings
from planfold.plan.check.checker import Checker, check_plan
from planfold.tools.core.catalogue import Catalogue
from tests.helpers import execute


def double(n: int) -> int:
    return 2 * n


def spread(n: int) -> list[int]:
    return list(range(n % 4))


TOOLS = Catalogue([double, spread]).by_plan_name
NUMBER_FORMS = [
    *("({n} + {n})", "({n} - {n})", "({n} * {n})", "({n} // {n})", "({n} % {n})", "(-{n})", "abs({n})", "double({n})"),
    *("({n} if {n} < {n} else {n})", "({n} and {n})", "({n} or {n})", "len({l})", "sum({l})", "{l}[{n}]"),
    *("max({l}, default={n})", "min({l} + [1], key=lambda k: double(k) % 3)", "len(str({n}).zfill(3))"),
    *("next((k for k in {l} if k > {n}), {n})", "int(any(double(k) > {n} for k in {l}))", "int({n} in {l})"),
]
LIST_FORMS = [
    *("[{n}, {n}]", "spread({n})", "({l} + {l})", "{l}[{n}:]", "{l}[::-1]", "[*{l}, {n}]", "sorted(set({l}))"),
    *("[double(k) for k in {l} if k != {n}]", "[j + k for k in {l} for j in spread(k)]"),
    *("sorted({l}, key=lambda k: -double(k))", "[i * k for i, k in enumerate({l})]"),
    *("[j - k for j, k in zip({l}, {l})]", "list({k % 2: double(k) for k in {l}}.values())"),
]


@st.composite
def plans(draw):
    names = {"n": ["0", "1", "2", "7"], "l": ["[]", "[3, 1, 2]"]}

    def expression(kind, depth):
        if not depth or not draw(st.integers(0, 4)):
            return draw(st.sampled_from(names[kind]))
        text = draw(st.sampled_from(NUMBER_FORMS if kind == "n" else LIST_FORMS))
        for hole in "nl":
            while f"{{{hole}}}" in text:
                text = text.replace(f"{{{hole}}}", expression(hole, depth - 1), 1)
        return text

    lines = []
    for number, kind in enumerate(draw(st.lists(st.sampled_from("nl"), min_size=1, max_size=4))):
        lines.append(f"v{number} = {expression(kind, 3)}")
        names[kind].append(f"v{number}")
    return "\n".join([*lines, f"answer([{', '.join(f'v{n}' for n in range(len(lines)))}])"])


def by_python(plan):
    answers = []
    try:
        exec(plan, {"double": double, "spread": spread, "answer": answers.append})  # noqa: S102  # Our own plans.
    except (ZeroDivisionError, IndexError):
        return None
    return answers[0]


def by_planfold(plan, tools):
    run = execute(plan, tools)
    return json.loads(run["answer"]) if run["status"] == "ok" else None


@given(plans())
@settings(max_examples=150)
def test_a_plan_gives_what_python_gives(plan):
    assert by_planfold(plan, [double, spread]) == by_python(plan)


@given(plans(), st.randoms(use_true_random=True))
@settings(max_examples=40)
def test_the_order_in_which_calls_end_changes_nothing(plan, random):
    async def pause():
        for _ in range(random.randrange(30)):
            await asyncio.sleep(0)

    async def double(n: int) -> int:
        await pause()
        return 2 * n

    async def spread(n: int) -> list[int]:
        await pause()
        return list(range(n % 4))

    assert by_planfold(plan, [double, spread]) == by_python(plan)


def outline(checker):
    return [(step.line, step.source) for step in checker.steps], list(map(str, checker.errors))


NOISE = ["```python\n", "<think>join()\n</think>", "Plan: go\n", "#E1 = Double[3]\n", 'x = double(\n"\n', "\r\n", ""]


@given(st.sampled_from(NOISE), plans(), st.lists(st.integers(0, 300)))
def test_any_chunking_gives_the_same_plan(noise, plan, cuts):
    text, checker, edges = noise + plan, Checker(TOOLS, Settings()), [0, *sorted(cuts)]
    for start, end in zip(edges, [*edges[1:], None], strict=True):
        checker.feed(text[start:end])
    checker.close()
    assert outline(checker) == outline(check_plan(text, TOOLS, Settings()))
