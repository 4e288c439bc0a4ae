"""`PlanningMiddleware`: planning and tool retrieval for any agent that LangChain builds."""

from typing import Any

from ...configs import Settings
from ...retrieval import ToolIndex
from ...runtime.execution.context import Strategy
from .hooks import PlanningApprovals, PlanningRun, PlanningSteps
from .setup import Setup


class PlanningMiddleware(PlanningRun, PlanningSteps):
    """The model writes one plan, and its calls come back as ordinary tool calls, with no further model call.

    The agent's tools are used as they are. `index` adds its own, with their embeddings and example requests.
    Wherever this stands in the list, every other middleware sees each call before it is made.
    """

    def __new__(
        cls, index: ToolIndex | None = None, settings: Settings | None = None, *args: Any, **named: Any
    ) -> "PlanningMiddleware":
        # LangChain adds a graph node for each hook that a class has, so only an agent that needs approvals gets one.
        chosen = settings or getattr(index, "settings", None)
        has_gates = isinstance(chosen, Settings) and chosen.takes_approvals
        kind: Any = _WithApprovals if has_gates and cls is PlanningMiddleware else cls
        return super().__new__(kind)

    def __init__(
        self, index: ToolIndex | None = None, settings: Settings | None = None, strategy: Strategy = "llmcompiler"
    ) -> None:
        super().__init__(Setup.for_any_agent(index, settings, strategy))
        self.tools = list(self._setup.agent.tools)

    @property
    def name(self) -> str:
        return "PlanningMiddleware"


class _WithApprovals(PlanningMiddleware, PlanningApprovals):
    pass
