"""Hits and wrong hits of the plan cache, on replayed plans: python -m benchmarks.plan_cache DATA"""

import argparse
import json
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from langchain_core.tools import StructuredTool

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.prompts.observations import RESULTS

from .markdown import table
from .quality.sampling import read_lines

_WARM_UP = 5
_OPPOSITES = {"older": "younger", "first": "last", "more": "fewer", "earlier": "later", "same": "different"}
_OPPOSITES |= {"both": "neither", "similar": "dissimilar", "larger": "smaller", "longer": "shorter"}
Case = tuple[str, list[str]]
"""A request, and what must be searched for."""


def movies(data: Path) -> Iterator[Case]:
    for row in json.loads((data / "llmcompiler/movie_recommendations_formatted.json").read_bytes()):
        liked, _, options = row["question"].strip().partition("\nOptions:\n")
        yield row["question"].strip(), liked.partition("similar to ")[2].split(", ") + options.split("\n")


def comparisons(data: Path) -> Iterator[Case]:
    """Those whose two subjects the set names, and the question spells out."""
    rows = [row for row in read_lines(data / "hotpotqa/questions.jsonl") if row["type"] == "comparison"]
    titled = {row["question"]: [title for title, _ in row["supporting_facts"]] for row in rows}
    titled |= {r["question"]: r["supporting_titles"] for r in read_lines(data / "hotpotqa_sentences/questions.jsonl")}
    for question, titles in titled.items():
        subjects = {re.sub(r" \(.*", "", title) for title in titles}
        if len(subjects) == 2 and all(re.search(rf"\b{re.escape(s)}(?!\w)", question) for s in subjects):
            yield question.strip(), sorted(subjects, key=question.index)


def near_misses(case: Case) -> Iterator[Case]:
    request, subjects = case
    for word, opposite in [*_OPPOSITES.items(), *map(reversed, _OPPOSITES.items())]:
        changed = re.sub(rf"\b{word}\b", opposite, request, count=1)
        if changed != request and all(subject in changed for subject in subjects):
            yield changed, subjects
    for word in ("not", "Not", "anything but"):
        yield request.replace(subjects[-1], f"{word} {subjects[-1]}"), subjects
    yield request.replace(subjects[1], f"{subjects[1]} on Monday"), subjects
    yield request.replace(subjects[1], f"{subjects[1]} and Ada Quill"), [*subjects, "Ada Quill"]
    if (negated := re.sub(r"\b(is|was|are|were|has|to)\b", r"\1 not", request, count=1)) != request:
        yield negated, [subject for subject in subjects if subject in negated]


def with_other_subjects(cases: list[Case]) -> Iterator[Case]:
    for (request, subjects), (_, others) in pairwise(cases):
        yield request.replace(subjects[0], others[0]).replace(subjects[1], others[1]), others


class Replay:
    """The plan repeats the request in an `llm()` step, so a hit with any other meaning makes different calls."""

    def __init__(self) -> None:
        search = StructuredTool.from_function(self._search, name="search", metadata={"effect": "read"})
        self._plan, model = "", ScriptedModel(lambda prompt: self._plan if RESULTS not in prompt else "ok")
        self._cached = create_agent(model, [search], settings=Settings(plan_cache=True))
        self._fresh = create_agent(model, [search])

    def row(self, label: str, cases: list[Case]) -> list[object]:
        outcomes = [self.outcome(case) for case in cases]
        hits = len(outcomes) - outcomes.count("miss")
        return [label, len(cases), f"{hits} ({hits / len(cases):.0%})", outcomes.count("wrong")]

    def outcome(self, case: Case) -> str:
        request, subjects = case
        searches = [f"r{n} = search(query={subject!r})" for n, subject in enumerate(subjects)]
        results = " + ".join(f"r{n}" for n in range(len(subjects))) or "''"
        self._plan = "\n".join([*searches, f"answer(llm({request!r} + {results}))"])
        run = self._run(self._cached, request)
        if run["rounds"][0]["origin"] != "cache":
            return "miss"
        return "hit" if _calls(run) == _calls(self._run(self._fresh, request)) else "wrong"

    def _run(self, agent: Any, request: str) -> dict[str, Any]:
        return agent.invoke({"messages": [("user", request)]}, {"configurable": {"plan_cache_scope": "one"}})["run"]

    @staticmethod
    def _search(query: str) -> str:
        """Search."""
        return f"About {query}."


def _calls(run: dict[str, Any]) -> set[str]:
    return {json.dumps([task["tool"], task["args"]]) for task in run["tasks"]}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.plan_cache", description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    films, questions, replay = list(movies(data)), list(comparisons(data)), Replay()
    rows = [
        replay.row(f"Movie Recommendation, the first {_WARM_UP}", films[:_WARM_UP]),
        replay.row("Movie Recommendation, the rest", films[_WARM_UP:]),
        replay.row("Near misses of 60 of those", [miss for case in films[:60] for miss in near_misses(case)]),
    ]
    replay = Replay()
    rows += [
        replay.row("HotpotQA comparisons", questions),
        replay.row("The same, about other subjects", list(with_other_subjects(questions))),
        replay.row("Near misses of those", [miss for case in questions for miss in near_misses(case)]),
    ]
    print(table(["Requests", "Count", "Hits", "Wrong hits"], rows))


if __name__ == "__main__":
    main()
