"""Whether a cached plan picks a key that its planner may have chosen for the old request, as "krone" for Norway."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...plan.check.parameters import find_literals
from ...plan.ledger import Task
from ...plan.storing import load_value
from ...plan.values import as_data, from_tool
from ...retrieval.text import terms
from ...tools.core.spec import ToolSpec


def picks_among_rivals(plan: str, request: str, tools: Mapping[str, ToolSpec], tasks: Iterable[Task]) -> bool:
    """A key that neither the request nor a schema names is trusted if it is there, and has no other of its type."""
    tasks = [task for task in tasks if task.status == "ok"]
    used = {task.tool for task in tasks}
    declared = declared_keys(spec for spec in tools.values() if spec.name in used)
    literals = [literal for _, literal in find_literals(ast.parse(plan), tools)]
    keys = {one.value for one in literals if one.use == "key"} - {one.value for one in literals if one.use == "label"}
    asked = set(terms(request))
    chosen = [key for key in keys - declared if isinstance(key, str) and not (terms(key) and asked >= set(terms(key)))]
    results = (as_data(from_tool(load_value(task.value))) for task in tasks if chosen)
    records = [record for result in results for record in _dicts_in(result)]
    holders = {key: [record for record in records if key in record] for key in chosen}
    return any(not held or any(_has_rival(record, key) for record in held) for key, held in holders.items())


def declared_keys(tools: Iterable[ToolSpec]) -> set[str]:
    """The keys that the schemas of these tools' results name."""
    return set(re.findall(r'"([^"]+)": \{', _schemas_of(tools)))


def has_open_keys(tools: Iterable[ToolSpec]) -> bool:
    return '"additionalProperties": {"' in _schemas_of(tools)


def _schemas_of(tools: Iterable[ToolSpec]) -> str:
    return json.dumps([tool.returns for tool in tools], ensure_ascii=False)


def _has_rival(record: dict[Any, Any], key: str) -> bool:
    own = record[key]
    return any(_kind(value) is _kind(own) and value != own for value in record.values())


def _kind(value: Any) -> type:
    return float if type(value) is int else type(value)


def _dicts_in(value: Any) -> Iterator[dict[Any, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _dicts_in(item)
