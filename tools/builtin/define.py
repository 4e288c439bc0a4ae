"""How the tools that ship with Planfold are declared."""

import inspect
from collections.abc import Callable
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool


def read_tool(
    *examples: str, source: str = "builtin", description: str | None = None, has_artifact: bool = False, **metadata: Any
) -> Callable[[Callable[..., Any]], BaseTool]:
    """Make a function a tool that only reads, with example requests for the index."""

    trust = {"trusted": True} if source == "builtin" else {}  # These only compute.

    def decorate(function: Callable[..., Any]) -> BaseTool:
        return StructuredTool.from_function(
            function,
            description=description or inspect.getdoc(function),
            response_format="content_and_artifact" if has_artifact else "content",
            metadata={"effect": "read", "source": source, "examples": list(examples), **trust, **metadata},
        )

    return decorate
