"""NESTFUL's chains of calls, on tools whose results are generated from their specifications."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from os.path import commonprefix
from pathlib import Path
from typing import Any

import jsonschema

from benchmarks.peers.cases import (
    Call,
    Case,
    Line,
    Tool,
    call_source,
    delay,
    levels,
    object_schema,
    read_json,
    variable,
    words,
)

PARTS = ("executable", "non-executable-glaive", "non-executable-sgd")
_REFERENCE = re.compile(r"\$(var\d+)(?:\.([^$]+))?\$")
_TYPES = {name: name for name in ("string", "number", "integer", "boolean", "array", "object")} | {"float": "number"}


class Unusable(Exception):
    """The gold chain does not fit its own tools, or refers to more than a field or a sum of fields."""


def nestful_tools(data: Path) -> dict[str, Tool]:
    specs = [spec for part in PARTS for spec in read_json(data / f"nestful/{part}-spec.json")]
    return {tool.name: tool for tool in map(_tool, specs)}


def chains(data: Path, tools: dict[str, Tool]) -> Iterator[Case]:
    """Every usable chain, in a seeded order that mixes the set's three parts."""
    rows = [
        (f"{part}-{n}", row) for part in PARTS for n, row in enumerate(read_json(data / f"nestful/{part}-data.json"))
    ]
    random.Random(0).shuffle(rows)
    for id, row in rows:
        try:
            yield _chain(id, row, tools)
        except Unusable:
            continue


def identifier(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _tool(spec: dict[str, Any]) -> Tool:
    groups = ("query_parameters", "path_parameters", "parameters", "arguments")
    inputs = {name: field for group in groups for name, field in (spec.get(group) or {}).items()}
    required = [name for name, field in inputs.items() if field.get("required") is True]
    parameters = object_schema({name: _schema(field) for name, field in inputs.items()}, required)
    returns = object_schema({name: _schema(field) for name, field in spec["output_parameters"].items()})
    return Tool(identifier(spec["name"]), spec["description"], parameters, returns)


def _schema(field: dict[str, Any]) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": _TYPES.get(str(field.get("type")).lower(), "string")}
    choices = field.get("allowed_values") or field.get("possible_values")
    if schema["type"] == "string" and choices and isinstance(choices, list):
        schema["enum"] = choices
    return schema | ({"description": field["description"]} if field.get("description") else {})


def _value(schema: dict[str, Any], rng: random.Random) -> Any:
    word = "".join(rng.choices("bdfgklmnprstvz", k=1)) + "".join(rng.choices(["an", "el", "or", "is", "um"], k=4))
    if "enum" in schema:
        return rng.choice(schema["enum"])
    number = rng.randrange(100, 1000)
    by_type = {"number": number + 0.5, "integer": number, "boolean": True, "array": [word], "object": {"name": word}}
    return by_type.get(schema["type"], word)


def _chain(id: str, row: dict[str, Any], tools: dict[str, Tool]) -> Case:
    *steps, closing = row["output"]
    rng, calls, sources = random.Random(id), [], []
    terms: defaultdict[str, list[str]] = defaultdict(list)
    position: dict[str, int] = {}

    def resolve(label: str, field: str) -> tuple[int, Any, dict[str, Any]]:
        if label not in position or field not in calls[position[label]].result:
            raise Unusable
        call = calls[position[label]]
        terms[call.tool].append(field)
        return position[label], call.result[field], (tools[call.tool].returns or {})["properties"][field]

    for n, step in enumerate(steps):
        if not (tool := tools.get(identifier(step["name"]))) or not tool.returns:
            raise Unusable
        args, source, after, uses = {}, {}, [], []
        for name, given in step["arguments"].items():
            if not name.isidentifier() or not (wanted := tool.parameters["properties"].get(name)):
                raise Unusable
            given = next((choice for choice in wanted.get("enum", ()) if choice == str(given).lower()), given)
            args[name], source[name] = given, repr(given)
            if not (references := _REFERENCE.findall(str(given))):
                terms[tool.name] += [str(given)] * ("enum" in wanted)
                continue
            if not isinstance(given, str) or _REFERENCE.sub("", given).strip(" +"):
                raise Unusable
            origins, values, schemas = zip(*(resolve(*reference) for reference in references), strict=True)
            if not all(_fits(schema, wanted, summed=len(values) > 1) for schema in schemas):
                raise Unusable
            args[name] = sum(values) if len(values) > 1 else next(iter(values))
            source[name] = " + ".join(f"{variable(position[label])}[{field!r}]" for label, field in references)
            after += origins
            uses += map(str, values)
        if not jsonschema.Draft202012Validator(tool.parameters).is_valid(args):
            raise Unusable
        if any((call.tool, call.args) == (tool.name, args) for call in calls):
            raise Unusable
        result = {name: _value(schema, rng) for name, schema in tool.returns["properties"].items()}
        calls.append(Call(tool.name, args, result, delay(id, n), tuple(sorted(set(after))), tuple(uses)))
        sources.append(call_source(tool.name, source))
        position[step.get("label")] = n

    reported = {}  # What the set asks for, each by one field of its result.
    for name, given in closing["arguments"].items():
        label, field = next(iter(_REFERENCE.findall(str(given))), ("", ""))
        field = field or next(iter(calls[position[label]].result if label in position else ()), "")
        reported[identifier(name)] = (*resolve(label, field)[:2], field)
    if closing["name"] != "var_result" or not reported:
        raise Unusable
    return Case(
        id=id,
        work="nestful",
        request=row["input"],
        calls=calls,
        queries={call.tool: _queries(row["input"], tools[call.tool]) for call in calls},
        plan=_by_level(calls, sources, alone="{}", together="parallel({})"),
        code=_by_level(calls, sources, alone="await {}", together="await asyncio.gather({})"),
        result=", ".join(dict.fromkeys(variable(n) for n, _, _ in reported.values())),
        evidence=[[str(value) for _, value, _ in reported.values()]],
        answer="; ".join(f"{name}: {value}" for name, (_, value, _) in reported.items()),
        wording='f"' + "; ".join(f"{name}: {{{variable(n)}[{f!r}]}}" for name, (n, _, f) in reported.items()) + '"',
        terms=dict(terms),
    )


def _by_level(calls: list[Call], sources: list[str], alone: str, together: str) -> list[Line]:
    """These tools declare no effect, so calls overlap only where a line says that they are independent."""
    depths = levels(calls)
    lines = []
    for level in sorted(set(depths)):
        positions = tuple(n for n, depth in enumerate(depths) if depth == level)
        names = ", ".join(map(variable, positions))
        written = ", ".join(sources[n] for n in positions)
        form = alone if len(positions) == 1 else together
        lines.append(Line(f"{names} = {form.format(written)}", positions))
    return lines


def _fits(given: dict[str, Any], wanted: dict[str, Any], summed: bool) -> bool:
    if summed and wanted["type"] != "number":
        return False
    if "enum" in wanted:
        return "enum" in given and set(given["enum"]) <= set(wanted["enum"])
    return given["type"] == wanted["type"] or (given["type"], wanted["type"]) == ("integer", "number")


def _queries(request: str, tool: Tool) -> list[str]:
    """The request's words that the tool's text shares, as it inflects them; then whole parts of the request."""
    own = list(dict.fromkeys(words(f"{tool.name} {tool.description}")))

    def shared(text: str) -> list[str]:
        return [word for word in own if any(_same_stem(word, other) for other in words(text))]

    clause = max(re.split(r"[.,;?] | and ", request), key=lambda part: len(shared(part)))
    return [" ".join(shared(request)) or clause, " ".join(shared(clause)) or clause, clause, request]


def _same_stem(one: str, other: str) -> bool:
    shared = len(commonprefix([one, other]))  # noqa: RUF071 (text, not paths)
    return one == other or shared >= max(3, min(len(one), len(other)) - 1, len(one) - 4)
