"""Work that searches passages: HotpotQA comparisons, Movie Recommendation and ParallelQA."""

import ast
import math
import operator
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.peers.cases import Call, Case, Line, Reading, Tool, delay, object_schema, read_json, variable

SEARCH = Tool(
    "search",
    "Search Wikipedia and return the three best matching paragraphs.",
    object_schema({"query": {"type": "string", "description": "An entity or topic."}}),
    {"type": "string"},
    "read",
)
CALCULATOR = Tool(
    "calculator",
    "Calculate an arithmetic expression, which may use min and max.",
    object_schema({"expression": {"type": "string", "description": "For example 2 * (3 + 4)."}}),
    {"type": "number"},
    "read",
)
QUERIES = {"search": ["search Wikipedia", "look up facts in an encyclopedia"], "calculator": ["calculate arithmetic"]}

# ParallelQA has neither passages nor plans. These figures and formulas are model-labelled, and a case is used only
# if its formula gives the set's own answer.
METRES = {
    "Mount Everest": 8848, "K2": 8611, "Aconcagua": 6961, "Mount Kilimanjaro": 5895, "Mount Elbert": 4401,
    "Mariana Trench": 10984, "Puerto Rico Trench": 8376,
    "Empire State Building": 443.2, "CN Tower": 553.3, "Shanghai Tower": 632,
}  # fmt: skip
FORMULAS = {
    "11": "{a}*1.15 - {b}*0.8",
    "36": "max({a}*1.05, {b}*0.96, {c}*1.1) / min({a}*1.05, {b}*0.96, {c}*1.1)",
    "46": "min({a} - {b}, {c} - {d})",
    "98": "({a}*1.03 + {b}*0.96 + {c}*1.06 + {d}*0.98 + {e}*1.08) / 5",
    "38": "max({a}*1.1, {b}*0.95, {c}*1.08) - min({a}*1.1, {b}*0.95, {c}*1.08)",
    "77": "max({a} - {b}, {c} - {b}, {d} - {e})",
}
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
}  # fmt: skip


class Corpus:
    """Full-text search over HotpotQA's paragraphs."""

    def __init__(self, data: Path) -> None:
        self.sentences = {row["title"]: row["sentences"] for row in read_json(data / "hotpotqa/corpus.jsonl")}
        self._db = sqlite3.connect(":memory:")
        self._db.execute("create virtual table passage using fts5(title, body)")
        self._db.executemany("insert into passage values (?, ?)", ((t, "".join(s)) for t, s in self.sentences.items()))

    def search(self, query: str) -> list[str]:
        terms = " OR ".join(f'"{word}"' for word in [*re.findall(r"\w+", query), "the"])
        best = "select title, body from passage where passage match ? order by title != ?, bm25(passage, 5, 1) limit 3"
        return [f"{title}: {body}" for title, body in self._db.execute(best, (terms, query))]


def hotpot(data: Path, corpus: Corpus) -> Iterator[Case]:
    for row in read_json(data / "hotpotqa/questions.jsonl"):
        titles = list(dict.fromkeys(title for title, _ in row["supporting_facts"]))
        if row["type"] != "comparison" or len(titles) != 2 or not all(title in row["question"] for title in titles):
            continue
        facts = [text for title, at in row["supporting_facts"] for text in corpus.sentences[title][at : at + 1]]
        yield _lookups(f"hotpot-{row['id']}", "hotpot", row, titles, corpus, facts)


def movies(data: Path, corpus: Corpus) -> Iterator[Case]:
    for row in read_json(data / "llmcompiler/movie_recommendations_formatted.json"):
        liked, _, options = row["question"].partition("\nOptions:\n")
        titles = liked.partition("similar to ")[2].split(", ") + options.strip().split("\n")
        if len(set(titles)) == len(titles) == 8:
            facts = [corpus.search(title)[0] for title in titles]
            yield _lookups(f"movies-{row['id']}", "movies", row, titles, corpus, facts)


def parallelqa(data: Path, corpus: Corpus) -> Iterator[Case]:
    rows = {row["id"]: row for row in read_json(data / "llmcompiler/parallelqa_dataset.json")}
    for number, formula in FORMULAS.items():
        if number in rows:
            yield _arithmetic(f"parallelqa-{number}", rows[number], formula, corpus)


def _lookups(id: str, work: str, row: dict[str, Any], titles: list[str], corpus: Corpus, facts: list[str]) -> Case:
    calls = [Call("search", {"query": t}, "\n\n".join(corpus.search(t)), delay(id, n)) for n, t in enumerate(titles)]
    return Case(
        id=id,
        work=work,
        request=row["question"].strip(),
        calls=calls,
        queries=QUERIES,
        plan=[Line(f"{variable(n)} = search(query={title!r})", (n,)) for n, title in enumerate(titles)],
        code=_searches_as_code(titles),
        result=_all_of(titles),
        evidence=[facts],
        answer=row["answer"],
    )


def _arithmetic(id: str, row: dict[str, Any], formula: str, corpus: Corpus) -> Case:
    things = sorted((thing for thing in METRES if thing in row["question"]), key=row["question"].index)
    readings = [
        Reading(n, f"{thing} measures {METRES[thing]} m.", str(METRES[thing])) for n, thing in enumerate(things)
    ]
    expression = formula.format(**{variable(reading.call): reading.value for reading in readings})
    value = _calculate(ast.parse(expression, mode="eval").body)
    if not math.isclose(value, float(row["answer"]), rel_tol=0.005):
        raise ValueError(f"the formula for {id} gives {value}, but the set's answer is {row['answer']}")
    calls = [
        Call("search", {"query": thing}, f"{reading.sentence} " + "\n\n".join(corpus.search(thing)), delay(id, n))
        for n, (thing, reading) in enumerate(zip(things, readings, strict=True))
    ]
    # The calculator takes no time, since plans and code do their arithmetic for free.
    sentences = tuple(reading.sentence for reading in readings)
    rounded = round(value, 2)
    calls.append(Call("calculator", {"expression": expression}, value, 0, tuple(range(len(things))), sentences, True))
    plan = [
        Line(f'{variable(n)} = llm(f"{thing} in metres: {{search(query={thing!r})}}", type=float)', (n,))
        for n, thing in enumerate(things)
    ]
    plan.append(Line("x = " + formula.format(**{variable(n): variable(n) for n in range(len(things))})))
    return Case(
        id=id,
        work="parallelqa",
        request=row["question"],
        calls=calls,
        queries=QUERIES,
        plan=plan,
        code=_searches_as_code(things),
        result="x",
        evidence=[[str(value)], [str(rounded)], [f"{value:g}"]],
        answer=f"{value:.2f}",
        wording="f'{x:.2f}'",
        readings=tuple(readings),
        code_after_reading=Line(f"x = {expression}"),
    )


def _searches_as_code(queries: list[str]) -> list[Line]:
    return [Line(f"{variable(n)} = await search(query={query!r})", (n,)) for n, query in enumerate(queries)]


def _all_of(queries: list[str]) -> str:
    return ", ".join(variable(n) for n in range(len(queries)))


def _calculate(node: Any) -> float:
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_calculate(node.left), _calculate(node.right))
    if isinstance(node, ast.Call):
        return {"min": min, "max": max}[ast.unparse(node.func)](map(_calculate, node.args))
    return node.value
