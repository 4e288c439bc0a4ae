"""Whether the language takes the plans that others wrote: python -m benchmarks.plans DATA"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.plan.check.checker import check_plan
from planfold.tools import load_tools
from planfold.tools.core.catalogue import Catalogue

from .markdown import table
from .peers.work_nestful import PARTS
from .quality.sampling import read_lines

_REFERENCE = re.compile(r"\$(var\d+)(?:\.([^$]+))?\$")
_INPUTS = ("query_parameters", "path_parameters", "parameters", "arguments")


@dataclass(frozen=True)
class Gold:
    """References are written as in NESTFUL: `$var1.field$`."""

    steps: list[tuple[str, str, dict[str, Any]]]
    """Each call's label, tool and arguments."""
    tools: dict[str, tuple[list[str], list[str]]]
    """Each tool's parameters and result fields."""


def _tool(name: str, parameters: list[str], function: Any = None) -> BaseTool:
    schema = {"type": "object", "properties": {parameter: {} for parameter in parameters}}
    return StructuredTool(name=name, description=name, args_schema=schema, func=function)


def natural_faults(data: Path) -> Iterator[str | None]:
    catalogues = {
        "restbench_tmdb": load_tools(data / "restbench_tmdb/openapi.json"),
        "mcp_github": load_tools(data / "mcp_github/tools_list.json"),
        "search": [_tool("search", ["query"]), _tool("calculator", ["expression"])],
    }
    for row in read_lines(data / "natural_plans/plans.jsonl"):
        yield _check(row["plan"], catalogues[row["catalogue"]])


def notation_faults(data: Path) -> Iterator[str | None]:
    """The set lists no tools, so every name that a plan calls stands for one that takes any arguments."""
    for row in read_lines(data / "llm_plans/plans.jsonl"):
        names = set(re.findall(r"(?:\d\.|=) (\w+)[(\[]", row["plan"])) - {"join", "LLM"}
        yield _check(row["plan"], [_tool(name, list("abcdefgh")) for name in names])


def _check(plan: str, tools: list[BaseTool]) -> str | None:
    checker = check_plan(plan, Catalogue(tools).by_plan_name, Settings())
    return str(checker.errors[0]) if checker.errors else None if checker.steps else "no steps"


def nestful(data: Path) -> Iterator[Gold]:
    for part in PARTS:
        tools: dict[str, tuple[list[str], list[str]]] = {}
        for spec in json.loads((data / f"nestful/{part}-spec.json").read_bytes()):
            parameters, fields = tools.setdefault(spec["name"], ([], []))  # Some names have two specifications.
            parameters += [name for group in _INPUTS for name in spec.get(group) or ()]
            fields += spec["output_parameters"]
        for row in json.loads((data / f"nestful/{part}-data.json").read_bytes()):
            calls = [step for step in row["output"] if step["name"] != "var_result"]
            yield Gold([(step.get("label", "last"), step["name"], step["arguments"]) for step in calls], tools)


def seal_tools(data: Path) -> Iterator[Gold]:
    tools = {
        row["name"]: (list(row["parameters"]["properties"]), list(row["returns"]["properties"]))
        for row in read_lines(data / "seal_tools/tools.jsonl")
    }
    for row in read_lines(data / "seal_tools/plans.jsonl"):
        steps, outputs = [], {}
        for number, call in enumerate(row["calling"]):
            text = json.dumps(call["parameters"])
            for output, reference in outputs.items():
                text = re.sub(rf"\b{output}\b", reference, text)
            steps.append((f"var{number}", call["api"], json.loads(re.sub(r"API_call_\d+", "$var99$", text))))
            fields = tools.get(call["api"], ([], []))[1]
            outputs |= {name: f"$var{number}.{f}$" for name, f in zip(call["responses"], fields, strict=False)}
        yield Gold(steps, tools)


def invalidity(gold: Gold) -> str | None:
    fields: dict[str, list[str]] = {}
    for label, name, arguments in gold.steps:
        if name not in gold.tools:
            return "an unlisted tool"
        if arguments.keys() - set(gold.tools[name][0]):
            return "an unlisted parameter"
        for used, path in _REFERENCE.findall(json.dumps(arguments)):
            if used not in fields:
                return "a reference to no earlier call"
            if path and _keys(path)[0] not in fields[used]:
                return "an unlisted result field"
        fields[label] = gold.tools[name][1]
    return None


def flow_fault(gold: Gold) -> str | None:
    """Runs the plan on tools whose results name their own call, and compares with plain substitution."""
    paths = [_keys(path) for _, path in _REFERENCE.findall(json.dumps([step[2] for step in gold.steps])) if path]

    def result(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        mark = f"{name}:{hash(json.dumps(arguments, sort_keys=True))}"
        nested = {key: [mark] if inner == 0 else {inner: mark} for key, inner in (p for p in paths if len(p) == 2)}
        return {field: f"{mark}.{field}" for field in gold.tools[name][1]} | nested

    names = dict.fromkeys(name for _, name, _ in gold.steps)
    tools = [_tool(n, gold.tools[n][0], lambda _name=n, **arguments: result(_name, arguments)) for n in names]
    specs, results, expected, lines = Catalogue(tools).by_name, {}, [], []
    for label, name, arguments in gold.steps:
        given = {key: _filled(value, results) for key, value in arguments.items() if value is not None}
        results[label] = result(name, given)
        expected.append(json.dumps([name, given], sort_keys=True))
        written = {own: alias for alias, own in specs[name].aliases.items()}
        sources = ", ".join(f"{written[key]}={_source(value)}" for key, value in arguments.items())
        lines.append(f"{label} = {specs[name].plan_name}({sources})")
    run = create_agent(ScriptedModel([]), tools).invoke({"messages": [], "saved_plan": "\n".join(lines)})["run"]
    made = [json.dumps([task["tool"], task["args"]], sort_keys=True) for task in run["tasks"] if task["status"] == "ok"]
    return run["error"] or (None if sorted(made) == sorted(expected) else f"made {made}, not {expected}")


def _keys(path: str) -> list[str | int]:
    return [int(key) if key.isdecimal() else key for key in re.findall(r"[^.\[\]]+", path)]


def _source(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_source(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_source, value))}]"
    if not isinstance(value, str) or not (found := _REFERENCE.search(value)):
        return repr(value)
    reference = found[1] + "".join(f"[{key!r}]" for key in _keys(found[2] or ""))
    if found[0] == value:
        return reference
    return f"{value[: found.start()]!r} + str({reference}) + str({_source(value[found.end() :])})"


def _filled(value: Any, results: dict[str, Any]) -> Any:
    def referred(found: re.Match[str]) -> Any:
        part = results[found[1]]
        for key in _keys(found[2] or ""):
            part = part[key]
        return part

    if isinstance(value, dict):
        return {key: _filled(item, results) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, results) for item in value]
    if not isinstance(value, str):
        return value
    whole = _REFERENCE.fullmatch(value)
    return referred(whole) if whole else _REFERENCE.sub(lambda found: str(referred(found)), value)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.plans", description=__doc__)
    parser.add_argument("data", type=Path)
    data, rows, faults = parser.parse_args().data, [], []

    def add(label: str, outcomes: list[str | None], invalid: Counter[str]) -> None:
        left_out = ", ".join(f"{count} with {cause}" for cause, count in invalid.most_common())
        rows.append([label, f"{outcomes.count(None):,} of {len(outcomes):,}", left_out])
        faults.extend(f"{label}: {fault}" for fault in outcomes if fault)

    add("Model-written plans, checked", list(natural_faults(data)), Counter())
    add("The papers' notations, checked", list(notation_faults(data)), Counter())
    for label, golds in (("NESTFUL, run", list(nestful(data))), ("Seal-Tools, run", list(seal_tools(data)))):
        add(label, [flow_fault(g) for g in golds if not invalidity(g)], Counter(filter(None, map(invalidity, golds))))
    print(table(["Plans", "Pass", "Left out as invalid"], rows), *faults, sep="\n")


if __name__ == "__main__":
    main()
