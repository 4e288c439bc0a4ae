"""Why a statement cannot be run, or did not finish."""


class PlanError(Exception):
    """The plan is at fault. The message is worded so that a planner can repair it."""

    repairable = True
    defaultable = True  # Whether `attempt(...)` may give its default instead.

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.message = message
        self.line = line
        self.step: str | None = None  # Where it first arose; dependants see the same error.

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" if self.line else self.message


class LimitError(PlanError):
    """The plan went past a limit of size, nesting or work."""

    defaultable = False


class UnknownToolError(PlanError):
    """Retrieval looks for `name` before the repair."""

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


class CallFailedError(PlanError):
    """A sound call was made, and the tool failed."""

    repairable = False


class CallWithheldError(CallFailedError):
    """A call was rejected, stopped or of unknown outcome. A default would hide that from the user."""

    defaultable = False


def clip(text: str, length: int = 300) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
