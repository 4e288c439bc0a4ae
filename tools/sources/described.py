"""A file of tool descriptions: enough to search, plan and check, but not to call."""

import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

from langchain_core.tools import BaseTool

from ...configs.errors import UsageError
from ..core.errors import ToolError, ToolWarning
from .loose import any_schema, object_schema

_PARAMETERS = ("inputSchema", "input_schema", "parameters", "arguments", "args_schema", "params")
_RETURNS = ("outputSchema", "output_schema", "returns", "response", "output_parameters")
_CONTAINERS = ("tools", "functions", "function", "result", "functionDeclarations", "function_declarations")
_SHOWN = 10


class DescribedTool(BaseTool):
    def _run(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise ToolError(
            f"'{self.name}' comes from a file of descriptions and cannot be called. Load its server, API or code."
        )


def load_described(document: Any, path: Path) -> list[BaseTool]:
    tools: dict[str, BaseTool] = {}
    versions: dict[str, list[tuple[Any, ...]]] = {}
    problems = []
    for number, entry in enumerate(_entries(document), 1):
        try:
            tool = _tool(entry, path.stem)
        except ValueError as error:
            name = entry.get("name") if isinstance(entry, dict) else None
            problems.append(f"{f'the tool {name!r}' if name else f'entry {number}'} is left out: {error}")
            continue
        known = versions.setdefault(tool.name, [])
        if (version := (tool.description, tool.args_schema, tool.metadata)) not in known:
            known.append(version)
            original, count = tool.name, len(known) - 1
            while tool.name in tools:
                tool.name = f"{original}__{(count := count + 1)}"
            tools[tool.name] = tool
    if not tools:
        raise UsageError(
            f"{path} describes no tools{f' ({problems[0]})' if problems else ''}. Expected a list of objects with a "
            "name, a description and parameters; an MCP config with `mcpServers`; or an OpenAPI document."
        )
    if repeated := [name for name, known in versions.items() if len(known) > 1]:
        names = ", ".join(repeated[:_SHOWN]) + ", ..." * (len(repeated) > _SHOWN)
        problems.append(f"different tools share a name, so the later ones end in __2, __3 and so on: {names}")
    for problem in problems:
        warnings.warn(f"In {path}, {problem}.", ToolWarning, stacklevel=2)
    return list(tools.values())


def _entries(document: Any) -> Iterator[Any]:
    """The tools inside a list, a tools/list reply, a chat request, or rows that each have a list of functions."""
    if isinstance(document, list):
        for item in document:
            yield from _entries(item)
    elif isinstance(document, dict) and not any(key in document for key in _PARAMETERS):
        inner = next((document[key] for key in _CONTAINERS if isinstance(document.get(key), list | dict)), None)
        yield from [document] if inner is None else _entries(inner)
    else:
        yield document


def _tool(entry: Any, source: str) -> BaseTool:
    if not isinstance(entry, dict):
        raise ValueError("it is not an object")
    if not isinstance(name := entry.get("name"), str) or not name.strip():
        raise ValueError("it has no name")
    if not entry.keys() & {"description", "query_parameters", *_PARAMETERS} and entry.keys() - {"name", "type"}:
        raise ValueError("it has neither a description nor parameters")
    parameters = next((entry[key] for key in _PARAMETERS if entry.get(key)), None)
    if parameters is None:  # As REST catalogues list them.
        parts = [entry[key] for key in ("path_parameters", "query_parameters") if isinstance(entry.get(key), dict)]
        parameters = {"properties": {name: field for part in parts for name, field in part.items()}}
    description = str(entry.get("description") or entry.get("title") or "")
    if isinstance(parameters, str):
        try:
            parameters = json.loads(parameters)
        except (ValueError, RecursionError):  # Prose or a sketch, which a planner can still read.
            description, parameters = f"{description} Parameters: {parameters}", {"additionalProperties": True}
    metadata: dict[str, Any] = {"source": source, "described_only": True}
    if returns := next((entry[key] for key in _RETURNS if isinstance(entry.get(key), dict | str)), None):
        metadata["output_schema"] = any_schema(returns)
    if effect := _effect(entry):
        metadata["effect"] = effect
    if isinstance(entry.get("examples"), list):
        metadata["examples"] = entry["examples"]
    return DescribedTool(
        name=name.strip(), description=description, args_schema=object_schema(parameters), metadata=metadata
    )


def _effect(entry: dict[str, Any]) -> str | None:
    if entry.get("effect") in ("read", "write"):
        return entry["effect"]
    hints = entry.get("annotations")
    if isinstance(hints, dict) and hints.get("readOnlyHint") is True:
        return "read"
    return "write" if "inputSchema" in entry or isinstance(hints, dict) else None  # MCP's default.
