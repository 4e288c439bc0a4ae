"""Checks on the arguments that the factory and the middleware share."""

from typing import Any, get_args

from ..configs import Settings, UsageError
from ..configs.errors import did_you_mean
from ..retrieval import ToolIndex
from ..runtime.execution.context import Strategy


def require_strategy(strategy: Any) -> None:
    known = get_args(Strategy)
    if strategy not in known:
        raise UsageError(
            f"The strategy is 'llmcompiler' or 'rewoo', not {strategy!r}.{did_you_mean(str(strategy), known)}"
        )


def chosen_settings(settings: Any, tools: Any) -> Settings:
    if not isinstance(settings, Settings | None):
        raise UsageError(f"settings must be a Settings, not a {type(settings).__name__}. Write Settings(**values).")
    return settings or (tools.settings if isinstance(tools, ToolIndex) else Settings())


def require_no_intents(settings: Settings, guard: str) -> None:
    if settings.intents == "on" or (settings.retrieval == "reinvoke" and settings.intents == "auto"):
        raise UsageError(f"{guard} would not see the model call that extracts intents. Use Settings(intents='off').")
