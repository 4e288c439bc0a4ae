"""Keeps an agent's tools in step with sources that change theirs."""

from collections.abc import Container
from typing import Any

from langchain_core.tools import BaseTool

from ...retrieval import ToolIndex
from ...tools.core.changing import ChangingSource, source_of
from ...tools.core.names import RESERVED, plan_names


class ChangedTools:
    """A withdrawn tool stays in the catalogue, since a run that is under way may have called it."""

    def __init__(self, index: ToolIndex, gated: Container[str]) -> None:
        self.index = index
        self._versions: dict[ChangingSource, object] = {}
        self._seen: dict[ChangingSource, dict[str, BaseTool]] = {}
        self._names: dict[ChangingSource, dict[str, str]] = {}  # Ours, by the source's.
        self._reads_only: set[ChangingSource] = set()
        for spec in index.catalogue:
            if listed := source_of(spec.tool):
                self._names.setdefault(listed[0], {})[listed[1]] = spec.name
        for source, names in self._names.items():
            # The user may have left out every write, or gated those that there were. A new one would get past that.
            specs = [index.catalogue.by_name[name] for name in names.values()]
            if all(spec.effect == "read" for spec in specs) or any(spec.name in gated for spec in specs):
                self._reads_only.add(source)

    @property
    def withdrawn(self) -> set[str]:
        return {ours for one, now in self._seen.items() for name, ours in self._names[one].items() if name not in now}

    async def catch_up(self) -> None:
        for source in self._names:
            if changes := await source.changes(self._versions.get(source)):
                self._versions[source], self._seen[source] = changes
                self._take(source, changes[1])

    def _take(self, source: ChangingSource, current: dict[str, BaseTool]) -> None:
        catalogue = self.index.catalogue
        names = self._names[source]
        changed: dict[str, BaseTool] = {}
        taken = {*catalogue.by_name, *catalogue.by_plan_name}
        for name, tool in current.items():
            if name in names:
                old = catalogue.by_name[names[name]].tool
                if changes := _changes(old, tool):
                    changed[old.name] = old.model_copy(update=changes)
            # Whoever passed only some of a source's tools has chosen them.
            elif source.first <= names.keys() and (source not in self._reads_only or _is_read(tool)):
                ours = name
                while ours in taken or plan_names([ours], RESERVED)[0] in taken:
                    ours = f"{(tool.metadata or {})['source']}__{ours}"
                taken.add(ours)
                names[name] = ours
                changed[ours] = tool.model_copy(update={"name": ours})
        if changed:
            self.index = self.index._with_tools(({spec.name: spec.tool for spec in catalogue} | changed).values())


def _changes(old: BaseTool, new: BaseTool) -> dict[str, Any]:
    """What the source has changed. A write never becomes a read, which would let it past approval."""
    if getattr(old, "as_listed", None) == getattr(new, "as_listed", None):
        return {}
    metadata = (old.metadata or {}) | {"output_schema": None} | (new.metadata or {})
    metadata["effect"] = "read" if _is_read(old) and _is_read(new) else "write"
    parts = ("description", "args_schema", "call", "as_listed", "may_list_in_text")
    return {part: getattr(new, part) for part in parts} | {"metadata": metadata}


def _is_read(tool: BaseTool) -> bool:
    return (tool.metadata or {}).get("effect") == "read"
