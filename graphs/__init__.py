"""The agent, as a LangGraph graph."""

from typing import TYPE_CHECKING

from ..configs.exports import on_first_use

if TYPE_CHECKING:
    from .factory import create_agent
    from .middleware.planning import PlanningMiddleware
    from .saved import load_plan, save_plan
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        PlanningMiddleware=".middleware.planning",
        create_agent=".factory",
        load_plan=".saved",
        save_plan=".saved",
    )

__all__ = ["PlanningMiddleware", "create_agent", "load_plan", "save_plan"]
