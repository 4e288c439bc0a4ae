"""The labelled sets, and catalogues of a given size around them."""

import json
import random
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from ..peers.work_nestful import PARTS, identifier, nestful_tools

TITLES = {
    "toole_single": "ToolE single",
    "toole_multi": "ToolE multi",
    "toolbench": "ToolBench",
    "seal_tools": "Seal-Tools",
    "livemcpbench": "LiveMCPBench",
    "nestful": "NESTFUL",
    "restbench_tmdb": "TMDB",
    "restbench_spotify": "Spotify",
}
_FILLERS = ("livemcpbench", "toolbench", "seal_tools")


@dataclass(frozen=True)
class Query:
    id: str
    text: str
    needs: list[list[str]]
    """For each needed tool, the names that count as it."""

    @property
    def held_out(self) -> bool:
        """Half of each set played no part in tuning."""
        return zlib.crc32(self.id.encode()) % 2 == 1


@dataclass(frozen=True)
class LabelledSet:
    name: str
    tools: list[BaseTool]
    queries: list[Query]
    """In the order of their ids, which are hashes, so the first few are a fair sample."""


def read_sets(data: Path) -> dict[str, LabelledSet]:
    present = (name for name in TITLES if (data / name).is_dir())
    return {name: _read_nestful(data) if name == "nestful" else _read_set(data / name) for name in present}


def of_size(labelled: LabelledSet, size: int, sets: Mapping[str, LabelledSet]) -> Iterator[LabelledSet]:
    """A small set is filled up with whole services of others. A large one is cut into several catalogues."""
    others = [tool for name in _FILLERS if name != labelled.name for tool in sets[name].tools]
    own = _by_service(labelled.tools)
    spare = [*own.values(), *_by_service(others).values()]
    if len(labelled.tools) <= size * 1.1:
        yield LabelledSet(labelled.name, _filled(labelled.tools, spare, size), labelled.queries)
        return
    service_of = {tool.name: key for key, tools in own.items() for tool in tools}
    needed: dict[str, BaseTool] = {}
    queries: list[Query] = []
    for query in labelled.queries:
        needed |= {tool.name: tool for need in query.needs for name in need for tool in own[service_of[name]]}
        queries.append(query)
        if len(needed) > size * 0.8 or query is labelled.queries[-1]:
            yield LabelledSet(labelled.name, _filled([*needed.values()], spare, size), queries)
            needed, queries = {}, []


def _by_service(tools: list[BaseTool]) -> dict[str, list[BaseTool]]:
    services: dict[str, list[BaseTool]] = {}
    for tool in tools:
        source = (tool.metadata or {})["source"]
        services.setdefault(tool.name if source == "seal_tools" else source, []).append(tool)
    return {key: services[key] for key in random.Random(0).sample(sorted(services), len(services))}


def _filled(tools: list[BaseTool], spare: list[list[BaseTool]], size: int) -> list[BaseTool]:
    chosen = {tool.name: tool for tool in tools}
    for tool in (tool for service in spare for tool in service):
        if len(chosen) < size:
            chosen.setdefault(tool.name, tool)
    return sorted(chosen.values(), key=lambda tool: zlib.crc32(tool.name.encode()))


def read_lines(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]


def make_tool(row: dict[str, Any], source: str = "") -> BaseTool:
    """Only what a real source gives, which includes the server or API. A set's own categories are left out."""
    source = row.get("server") or row.get("tool_name") or source
    return StructuredTool(
        name=row["name"],
        description=row["description"],
        args_schema={"type": "object", "properties": {}} | (row.get("parameters") or {}),
        metadata={"output_schema": row.get("returns"), "source": source},
    )


def _read_set(folder: Path) -> LabelledSet:
    queries = [
        Query(row["id"], row["query"], [[name] for name in dict.fromkeys(row["tools"])] + row.get("any_of", []))
        for row in sorted(read_lines(folder / "queries.jsonl"), key=lambda row: row["id"])
    ]
    tools = [make_tool(row, folder.name.removeprefix("restbench_")) for row in read_lines(folder / "tools.jsonl")]
    return LabelledSet(folder.name, tools, [query for query in queries if query.needs])


def _read_nestful(data: Path) -> LabelledSet:
    """A chain that names an unlisted tool is left out."""
    tools, queries = nestful_tools(data), []
    for row in (row for part in PARTS for row in json.loads((data / f"nestful/{part}-data.json").read_bytes())):
        names = dict.fromkeys(identifier(call["name"]) for call in row["output"] if call["name"] != "var_result")
        if names.keys() <= tools.keys():
            queries.append(Query(nestful_id(row["input"]), row["input"], [[name] for name in names]))
    unique = {query.id: query for query in queries}
    made = [make_tool(vars(tool), "nestful") for tool in tools.values()]
    return LabelledSet("nestful", made, [unique[id] for id in sorted(unique)])


def nestful_id(request: str) -> str:
    return f"nestful-{zlib.crc32(request.encode()):08x}"
