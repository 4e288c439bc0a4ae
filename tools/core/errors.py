"""How a tool call fails, and how a tool that cannot be used is reported."""

from typing import Any

from langchain_core.tools import ToolException

from ...models.providers.faults import read_retry_after

_STATUS_NAMES = ("status_code", "status", "code", "http_status")
_MOST_CAUSES = 5


class ToolError(ToolException):
    """A failed call that tells the scheduler whether trying again can help."""

    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        retry_after: float | None = None,
        unknown_outcome: bool = False,
        is_rate_limited: bool = False,
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        self.unknown_outcome = unknown_outcome
        self.is_rate_limited = is_rate_limited


def too_many_requests(error: BaseException | None) -> ToolError | None:
    """The HTTP 429 behind an exception, by the attributes that HTTP clients give theirs. Never by its words."""
    for _ in range(_MOST_CAUSES):
        if error is None or (isinstance(error, ToolError) and error.is_rate_limited):
            return error
        holders = [error, getattr(error, "response", None)]
        if any(getattr(holder, name, None) == 429 for holder in holders for name in _STATUS_NAMES):
            headers: Any = next((one.headers for one in holders if getattr(one, "headers", None)), {})
            asked = read_retry_after({str(name).lower(): str(value) for name, value in headers.items()})
            return ToolError("", retry_after=getattr(error, "retry_after", asked), is_rate_limited=True)
        error = error.__cause__
    return None


class ToolWarning(UserWarning):
    """A tool or a file was left out while loading. The message names it and gives the reason."""
