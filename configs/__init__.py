"""Settings, and the errors that Planfold raises."""

from .errors import PlanfoldError, UsageError
from .settings import Settings

__all__ = ["PlanfoldError", "Settings", "UsageError"]
