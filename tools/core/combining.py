"""The tools of several sources as one list: names told apart, and the user's filters applied."""

import re
import warnings
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

from langchain_core.tools import BaseTool

from ...configs.errors import UsageError, did_you_mean
from .errors import ToolWarning


def told_apart(by_source: dict[str, list[BaseTool]]) -> list[tuple[str, BaseTool]]:
    """Each tool with its original name. Clashing tools become `source__name`; a built-in gives way to any other."""
    counts = Counter(tool.name for source, tools in by_source.items() if source != "builtin" for tool in tools)
    taken = set(counts)
    result = []
    for source, tools in by_source.items():
        for tool in tools:
            original = tool.name
            if counts[original] > (source != "builtin"):
                label = _label(source, tool)
                name, number = f"{label}__{original}", 1
                while name in taken:
                    name = f"{label}_{(number := number + 1)}__{original}"
                taken.add(name)
                tool = tool.model_copy(update={"name": name})
            result.append((original, tool))
    return result


def filtered(
    tools: list[tuple[str, BaseTool]], include: list[str], exclude: list[str], read_only: bool
) -> list[BaseTool]:
    def matching(patterns: list[str]) -> set[str]:
        names = set()
        for pattern in patterns:
            # The original name counts too, so that a clash cannot get a tool past `exclude`.
            found = {
                tool.name
                for original, tool in tools
                if any(name == pattern or fnmatchcase(name.lower(), pattern.lower()) for name in {original, tool.name})
            }
            if not found:
                hint = did_you_mean(pattern, [tool.name for _, tool in tools])
                warnings.warn(f"The pattern {pattern!r} matches no tool.{hint}", ToolWarning, stacklevel=4)
            names |= found
        return names

    wanted = (matching(include) if include else {tool.name for _, tool in tools}) - matching(exclude)
    kept = [tool for _, tool in tools if tool.name in wanted]
    if tools and not kept:
        raise UsageError(f"The include and exclude patterns leave none of the {len(tools)} tools. Widen them.")
    reads = [tool for tool in kept if not read_only or (tool.metadata or {}).get("effect") == "read"]
    if kept and not reads:
        raise UsageError(
            f"None of the {len(kept)} tools is declared as a read, so read-only leaves nothing. A Python tool declares "
            "it with metadata={'effect': 'read'}, and an MCP tool with readOnlyHint."
        )
    return reads


def _label(source: str, tool: BaseTool) -> str:
    """What tells this tool from another source's tool of the same name."""
    label = str((tool.metadata or {}).get("source") or Path(source).stem)
    return re.sub(r"\W+", "_", label).strip("_")
