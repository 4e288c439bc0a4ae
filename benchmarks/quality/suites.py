"""Each suite's cases, and the systems that are run on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from planfold.configs import Settings
from planfold.retrieval import ToolIndex
from planfold.tools.loading import load_tools, sources_with_builtins

from . import agents, bfcl, folders, hotpot, native, react
from .sampling import Split

System = Callable[[Any], dict[str, Any]]
Setup = Callable[[], System]
"""Loads what a system needs. That is no part of any case's time, and is skipped when every case has a result."""


@dataclass(frozen=True)
class Suite:
    cases: Sequence[Any]
    size: int
    systems: dict[str, Setup]


@dataclass(frozen=True)
class Bench:
    data: Path
    model: BaseChatModel
    split: Split
    scratch: Path
    model_card_format: bool


def function_calls(bench: Bench, categories: tuple[str, ...], size: int) -> Suite:
    call_natively = native.call_as_model_card if bench.model_card_format else native.call_through_api
    systems: dict[str, Setup] = {
        "planfold": lambda: partial(_with_own_tools, bench.model),
        "native": lambda: partial(call_natively, bench.model),
    }
    return Suite(bfcl.load_cases(bench.data, categories, bench.split), size, systems)


def pooled(bench: Bench) -> Suite:
    cases = bfcl.load_cases(bench.data, ("simple_python",), bench.split)
    # A name has one definition in a catalogue: the earliest case's. Cases that define it otherwise are left out.
    pool = bfcl.all_functions(bench.data) | {f["name"]: f for case in reversed(cases) for f in case.functions}

    def retrieving(ranking: Any) -> System:
        settings = Settings(retrieval=ranking)
        index = ToolIndex(map(bfcl.as_tool, pool.values()), path=bench.scratch / "index", settings=settings)
        index.search("index")
        return lambda case: agents.first_calls(bench.model, index, case.request, settings)

    systems: dict[str, Setup] = {
        "right-tool": lambda: partial(_with_own_tools, bench.model),
        "planfold": partial(retrieving, "hybrid"),
        "dense": partial(retrieving, "dense"),
    }
    return Suite([case for case in cases if all(pool[f["name"]] == f for f in case.functions)], 40, systems)


def hotpotqa(bench: Bench) -> Suite:
    @cache
    def search() -> BaseTool:
        [tool] = load_tools(hotpot.write_corpus(bench.data, bench.scratch / "hotpotqa"), include=["search_documents"])
        tool.invoke({"query": "index"})
        return tool

    def reacting() -> System:
        tool = search()
        return lambda case: react.answer_by_react(bench.model, tool.invoke, case.request)

    def planning(strategy: str) -> System:
        ask = partial(agents.answer, bench.model, [search()], strategy=strategy, system_prompt=hotpot.SHORT_ANSWER)
        return lambda case: ask(case.request)

    systems: dict[str, Setup] = {
        "no-tools": lambda: lambda case: react.answer_alone(bench.model, case.request),
        "react": reacting,
        "rewoo": partial(planning, "rewoo"),
        "llmcompiler": partial(planning, "llmcompiler"),
    }
    return Suite(hotpot.load_questions(bench.data, bench.split), 40, systems)


def folder_questions(bench: Bench) -> Suite:
    def planning() -> System:
        indexes = {
            folder.name: ToolIndex(load_tools(sources_with_builtins([folder])))  # What `planfold run -t FOLDER` offers.
            for folder in folders.write_folders(bench.split, bench.scratch / "folders")
        }
        for index in indexes.values():
            index.search("index")
        return lambda case: agents.answer(bench.model, indexes[case.folder], case.request)

    return Suite(folders.load_questions(bench.split), 30, {"planfold": planning})


def _with_own_tools(model: BaseChatModel, case: bfcl.CallingCase) -> dict[str, Any]:
    return agents.first_calls(model, [*map(bfcl.as_tool, case.functions)], case.request, Settings())


SUITES: dict[str, Callable[[Bench], Suite]] = {
    "folders": folder_questions,
    "bfcl": partial(function_calls, categories=bfcl.CALLING, size=120),
    "irrelevance": partial(function_calls, categories=("irrelevance",), size=30),
    "pooled": pooled,
    "hotpotqa": hotpotqa,
}
