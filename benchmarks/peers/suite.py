"""The rows of the benchmark: each kind of work, over each size of catalogue."""

import random
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from benchmarks.peers.cases import Case, Tool, read_json, words
from benchmarks.peers.work_github import fan_outs, github_tools
from benchmarks.peers.work_nestful import chains, nestful_tools
from benchmarks.peers.work_search import CALCULATOR, SEARCH, Corpus, hotpot, movies, parallelqa

WORK = {
    "hotpot": "HotpotQA comparison",
    "movies": "Movie Recommendation",
    "parallelqa": "ParallelQA",
    "nestful2": "NESTFUL, depth 2",
    "nestful3": "NESTFUL, depth 3+",
    "github5": "GitHub, 5 items",
    "github200": "GitHub, 200 items",
}
SMALL = 10
SIZES = (SMALL, 500, 4000)


@dataclass(frozen=True)
class Suite:
    cases: dict[str, Case]
    warm_up: Case
    """A question of no row, which every agent answers once before the clock starts."""
    tools: dict[str, Tool]
    """Every tool, in the order in which large catalogues take them."""
    families: dict[str, list[str]]
    """For each kind of work, the tools that fill up its small catalogue."""

    def catalogue(self, case: Case, size: int) -> tuple[str, ...]:
        """A small catalogue is the case's tools and others of their family. A large one is the same for all cases."""
        if size <= SMALL:
            names = [*(call.tool for call in case.calls), SEARCH.name, *self.families[case.work]]
        else:
            names = [*(call.tool for other in self.cases.values() for call in other.calls), SEARCH.name, *self.tools]
        chosen = list(dict.fromkeys(names))[:size]
        random.Random(size).shuffle(chosen)
        return tuple(chosen)


def load_suite(data: Path, cases_per_row: int) -> Suite:
    corpus, nestful, github = Corpus(data), nestful_tools(data), github_tools(data)
    seal = [
        Tool(row["name"], row["description"], row["parameters"], row.get("returns"))
        for row in read_json(data / "seal_tools/tools.jsonl")
        if row["name"].isidentifier() and row["name"].isascii()
    ]
    random.Random(0).shuffle(seal)
    questions, all_chains = hotpot(data, corpus), list(chains(data, nestful))
    warm_up = next(questions)
    found = {
        "hotpot": questions,
        "movies": movies(data, corpus),
        "parallelqa": parallelqa(data, corpus),
        "nestful2": (case for case in all_chains if case.depth == 2),
        "nestful3": (case for case in all_chains if case.depth >= 3),
        "github5": fan_outs(5),
        "github200": islice(fan_outs(200), 2),  # Its cases differ only by seed, and ReAct needs minutes for one.
    }
    cases = {case.id: case for rows in found.values() for case in islice(rows, cases_per_row)}
    # Only the gold tool counts as right, so a twin of it, such as translateText for translate_text, would be a trap.
    twins = [set(words(call.tool)) for case in cases.values() for call in case.calls if call.tool in nestful]
    seal = [tool for tool in seal if not any(twin <= set(words(tool.name)) for twin in twins)]
    tools: dict[str, Tool] = {}
    for tool in [SEARCH, CALCULATOR, *github, *nestful.values(), *seal]:
        tools.setdefault(tool.name, tool)

    def shuffled(names: list[str]) -> list[str]:
        return random.Random(0).sample(names, len(names))

    others = [CALCULATOR.name, *(tool.name for tool in seal)]
    by_prefix = {"nest": shuffled(list(nestful)), "gith": shuffled([tool.name for tool in github])}
    return Suite(
        cases,
        warm_up,
        tools,
        {work: by_prefix.get(work[:4], []) + others for work in WORK},
    )
