"""Tools whose source can add, change or withdraw tools after loading."""

from typing import Protocol

from langchain_core.tools import BaseTool


class ChangingSource(Protocol):
    first: frozenset[str]
    """The names of the tools that were loaded."""

    async def changes(self, known: object) -> tuple[object, dict[str, BaseTool]] | None:
        """Its version and all its tools, by its own names, unless the version is still `known`."""
        ...


def source_of(tool: BaseTool) -> tuple[ChangingSource, str] | None:
    """With the source's own name for the tool."""
    return getattr(tool, "listed_by", None)
