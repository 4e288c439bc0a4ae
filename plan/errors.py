"""Why a statement cannot be run, or did not finish."""

from typing import Any


class PlanError(Exception):
    """The plan is at fault. The message is worded so that a planner can repair it."""

    repairable = True
    catchable = True  # By `try` and `attempt(...)`.

    def __init__(self, message: str, exception: Exception | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = 0
        self.exception = exception or ValueError(message)  # What an `except` clause sees.
        self.calls: set[str] = set()  # The ids of the calls whose exceptions it stands for.

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" if self.line else self.message


class RefusedError(PlanError):
    """Python could do this, but a plan cannot. A handler that ran for it would do what Python would not."""

    catchable = False


class LimitError(RefusedError):
    """The plan went past a limit of size, nesting or work."""


class TooManyCallsError(LimitError):
    def __init__(self, limit: int) -> None:
        super().__init__(f"The plan makes more than {limit:,} calls (max_tasks). Filter the items first.")


class UnknownToolError(PlanError):
    """Retrieval looks for `name` before the repair."""

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


class FailedError(PlanError):
    """The plan is sound: a tool failed, or the plan's own `raise` or `assert` stopped it."""

    repairable = False


class Jump(BaseException):
    """`break`, `continue`, `return`, or an ending such as `answer`."""

    def __init__(self, kind: str, value: Any = None) -> None:
        self.kind = kind
        self.value = value
        self.step = ""


class Stopped(BaseException):
    """A call was rejected or skipped, or its outcome is unknown. No `try` catches this."""

    def __init__(self, message: str, status: str) -> None:
        self.message = message
        self.status = status


class ParkedError(Exception):
    """A tool has asked the user something. Its call is made again once there is an answer."""


class NotMadeError(Exception):
    """A budget was spent before the call. That is no failure for the plan to catch."""


def as_plan_error(error: Exception) -> PlanError:
    if isinstance(error, RecursionError | MemoryError):
        return LimitError("The plan recurses or nests too deeply (max_nesting). Use a loop.")
    return error if isinstance(error, PlanError) else PlanError(described(error), error)


def described(error: Exception) -> str:
    return f"{type(error).__name__}: {clip(str(error))}".removesuffix(": ")


def clip(text: str, length: int = 300) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
