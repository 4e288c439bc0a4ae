"""What tools that ask questions share with the agent and the command line."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

ELICITATION = "mcp_elicitation"
"""The `type` in the value of an interrupt that comes from an MCP server."""
REFUSALS = ("decline", "cancel")

asked_before: ContextVar[Sequence[Any]] = ContextVar("asked_before", default=())
"""What the running call asked before its run was paused, perhaps in another process."""
