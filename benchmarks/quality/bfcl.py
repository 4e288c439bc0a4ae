"""The Berkeley Function Calling Leaderboard's cases, and its functions as tools."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from .sampling import Split, read_lines, sample

CALLING = ("simple_python", "multiple", "parallel", "parallel_multiple")
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}

Function = dict[str, Any]


@dataclass(frozen=True)
class CallingCase:
    id: str
    group: str
    request: str
    functions: list[Function]
    expected: list[dict[str, dict[str, list[Any]]]]
    """For each call: {function: {parameter: acceptable values}}, where "" means that it may be left out."""


def load_cases(data: Path, categories: tuple[str, ...], split: Split) -> list[CallingCase]:
    return sample((_read_category(data, category) for category in categories), split)


def _read_category(data: Path, category: str) -> list[CallingCase]:
    file = f"BFCL_v4_{category}.json"
    answers = read_lines(data / "bfcl" / "possible_answer" / file) if category in CALLING else []
    expected = {answer["id"]: answer["ground_truth"] for answer in answers}
    return [
        CallingCase(
            row["id"], category, row["question"][0][-1]["content"], row["function"], expected.get(row["id"], [])
        )
        for row in read_lines(data / "bfcl" / file)
    ]


def all_functions(data: Path) -> dict[str, Function]:
    """Every function of every category, by name. Where cases define a name differently, the first stands."""
    pool: dict[str, Function] = {}
    for path in sorted((data / "bfcl").glob("BFCL_v4_*.json")):
        for row in read_lines(path):
            for function in row["function"]:
                pool.setdefault(function["name"], function)
    return pool


def json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """BFCL writes Python's names for types."""
    converted = {key: value for key, value in schema.items() if key not in ("type", "optional")}
    if (kind := schema.get("type", "any")) != "any":
        converted = {"type": _JSON_TYPES.get(kind, kind)} | converted
    if "properties" in schema:
        converted["properties"] = {name: json_schema(part) for name, part in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = json_schema(schema["items"])
    return converted


def as_tool(function: Function) -> BaseTool:
    """BFCL scores the calls and has no implementations, so the tool does nothing."""
    return StructuredTool(
        name=function["name"],
        description=function["description"],
        args_schema=json_schema(function["parameters"]),
        func=lambda **_: "done",
    )
