"""The agent, as a LangGraph graph."""

from typing import TYPE_CHECKING

from ..configs.exports import on_first_use

if TYPE_CHECKING:
    from .factory import create_agent
    from .jobs import job, retry
    from .middleware.planning import PlanningMiddleware
    from .row_decisions import read_rows
    from .rows_file import write_rows
    from .saved import load_plan, save_plan
else:
    __getattr__, __dir__ = on_first_use(
        __name__,
        PlanningMiddleware=".middleware.planning",
        create_agent=".factory",
        job=".jobs",
        load_plan=".saved",
        read_rows=".row_decisions",
        retry=".jobs",
        save_plan=".saved",
        write_rows=".rows_file",
    )

__all__ = ["PlanningMiddleware", "create_agent", "job", "load_plan", "read_rows", "retry", "save_plan", "write_rows"]
