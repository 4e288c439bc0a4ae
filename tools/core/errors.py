"""How a tool call fails, and how a tool that cannot be used is reported."""

from langchain_core.tools import ToolException


class ToolError(ToolException):
    """A failed call that tells the scheduler whether trying again can help."""

    def __init__(
        self, message: str, *, retryable: bool = False, retry_after: float | None = None, unknown_outcome: bool = False
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        self.unknown_outcome = unknown_outcome


class ToolWarning(UserWarning):
    """A tool or a file was left out while loading. The message names it and gives the reason."""
