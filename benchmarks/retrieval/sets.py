"""The labelled sets: a folder each, with tools.jsonl and queries.jsonl."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

TITLES = {
    "toole_single": "ToolE single",
    "toole_multi": "ToolE multi",
    "toolbench": "ToolBench",
    "seal_tools": "Seal-Tools",
    "livemcpbench": "LiveMCPBench",
    "restbench_tmdb": "TMDB",
    "restbench_spotify": "Spotify",
}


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
    return {name: _read_set(data / name) for name in TITLES if (data / name).is_dir()}


def read_lines(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_bytes().splitlines() if line.strip()]


def make_tool(row: dict[str, Any]) -> BaseTool:
    """Only what a real source gives: a set's own categories and fields are left out."""
    return StructuredTool(
        name=row["name"],
        description=row["description"],
        args_schema={"type": "object", "properties": {}} | (row.get("parameters") or {}),
        metadata={"output_schema": row.get("returns")},
    )


def _read_set(folder: Path) -> LabelledSet:
    queries = [
        Query(row["id"], row["query"], [[name] for name in dict.fromkeys(row["tools"])] + row.get("any_of", []))
        for row in sorted(read_lines(folder / "queries.jsonl"), key=lambda row: row["id"])
    ]
    tools = [make_tool(row) for row in read_lines(folder / "tools.jsonl")]
    return LabelledSet(folder.name, tools, [query for query in queries if query.needs])
