"""What the middleware keeps from one step to the next: an agent for each set of tools, and a speaker for each model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware.types import OmitFromInput, OmitFromOutput, PrivateStateAttr
from langchain_core.tools import BaseTool
from langgraph.channels import EphemeralValue
from langgraph.config import get_config
from typing_extensions import TypedDict

from ...configs import Settings, UsageError
from ...models.langgraph_compat import read_channels
from ...retrieval import ToolIndex
from ...runtime.execution.app_state import OWN_KEYS, AppSchema
from ...runtime.execution.context import Agent, NodeContext, Strategy
from ...runtime.execution.gates import Gates
from ...runtime.execution.invocation import InvocationChannel
from ...runtime.execution.model_calls import Speaker, speaker_for, speakers_for
from ...runtime.storage.job_state import JOB_KEY
from ...runtime.storage.usage import Role
from ..arguments import chosen_settings, require_no_intents, require_strategy

_MOST_KEPT = 16


@dataclass
class Setup:
    agent: Agent
    """Its `speakers` are empty where only a request can say which model it is."""
    leaves_model_errors: bool = True
    """Whether a hook may retry or fall back, and so must get the provider's own exception."""
    leaves_tool_errors: bool = False
    """Whether a tool's exception is raised as it is, as LangChain's middleware for tool errors promises."""
    runs_added_tools: bool = True
    """Whether a `wrap_tool_call` hook may run a tool that the agent was not built with."""
    takes_saved_plans: bool = False
    """Such an input lasts for one graph step, so our hook has to be the first."""
    _agents: dict[frozenset[int], tuple[Any, Agent]] = field(default_factory=dict)
    _speakers: dict[int, tuple[Any, Mapping[Role, Speaker]]] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    @classmethod
    def for_any_agent(cls, index: ToolIndex | None, settings: Settings | None, strategy: Strategy) -> "Setup":
        """Nothing is known of the agent's other hooks or its state, so `llm()` is off and our keys have a prefix."""
        if not isinstance(index, ToolIndex | None):
            raise UsageError("PlanningMiddleware takes a ToolIndex, or nothing. Give the tools to the agent itself.")
        require_strategy(strategy)
        settings = chosen_settings(settings, index)
        require_no_intents(settings, "The agent's other middleware")
        index = index or ToolIndex([], settings=settings.model_copy(update={"pinned_tools": []}))
        gates = Gates(None, index.catalogue, settings)
        schema = AppSchema(keys=OWN_KEYS)
        return cls(Agent({}, index, settings, strategy, None, gates, schema, has_llm=False, works_in_waves=True))

    @cached_property
    def state_schema(self) -> Any:
        fields = {
            # A supervisor may copy the records of several subagents into its own state at once.
            "run": Annotated[dict[str, Any], OmitFromInput, lambda _, latest: latest],
            JOB_KEY: Annotated[dict[str, Any] | None, OmitFromOutput],
            "opening": Annotated[dict[str, Any] | None, PrivateStateAttr],
            "approvals": Annotated[dict[str, Any], PrivateStateAttr],
            "progress": Annotated[dict[str, Any], PrivateStateAttr],
            "spending": Annotated[dict[str, Any], PrivateStateAttr],
            "draft": Annotated[dict[str, Any] | None, PrivateStateAttr],
            "ledger": Annotated[str, PrivateStateAttr],
            "results": Annotated[dict[str, Any], PrivateStateAttr],
            "invocation": Annotated[str, PrivateStateAttr, InvocationChannel],
        }
        if self.takes_saved_plans:
            fields["saved_plan"] = Annotated[str | None, OmitFromOutput, EphemeralValue]
        keyed = {self.agent.schema.key(name): NotRequired[hint] for name, hint in fields.items()}  # type: ignore[valid-type]
        return TypedDict("PlanningState", keyed)  # type: ignore[operator]

    def node(self, state: Any, *, blocking: bool, agent: Agent | None = None) -> NodeContext:
        config = get_config()
        key = self.agent.schema.key
        if key("invocation") not in state:  # A hook has put another state in the request.
            state = {**state, **read_channels(config, ["messages", *self.state_schema.__annotations__])}
        return NodeContext(agent or self.agent, state, config, blocking=blocking)

    def require_runnable(self, agent: Agent) -> None:
        """LangChain checks this itself, but only if no middleware has a `wrap_tool_call` hook, and ours has."""
        if self.runs_added_tools or agent is self.agent:
            return
        if unknown := [
            name for name in agent.index.catalogue.by_name if name not in self.agent.index.catalogue.by_name
        ]:
            raise UsageError(
                f"Middleware added tools that the agent cannot run. Unknown tools: {unknown}. "
                "Pass them in create_agent(tools=...) too, or run them in a wrap_tool_call hook."
            )

    def agent_for(self, tools: Sequence[BaseTool]) -> Agent:
        """With the tools that hooks have left or added, so that a plan can call no other."""
        key = frozenset(map(id, tools))
        if key == self._own_tools:
            return self.agent
        with self._lock:
            if key not in self._agents:
                index = self.agent.index._with_tools({tool.name: tool for tool in tools}.values())
                _keep(self._agents, key, (list(tools), replace(self.agent, index=index)))
            return self._agents[key][1]

    def speakers_for(self, model: Any) -> Mapping[Role, Speaker]:
        own = self.agent.speakers
        settings = self.agent.settings
        if own and model is own["planner"].model.chat:
            return own
        with self._lock:
            if id(model) not in self._speakers:
                # A model that a hook has swapped in gets every call.
                speakers = dict.fromkeys(own, speaker_for(model, settings)) if own else speakers_for(model, settings)
                _keep(self._speakers, id(model), (model, speakers))
            return self._speakers[id(model)][1]

    @cached_property
    def _own_tools(self) -> frozenset[int]:
        return frozenset(map(id, self.agent.tools))


def _keep(cache: dict[Any, Any], key: Any, entry: Any) -> None:
    """An entry holds the objects whose ids are its key, so that no other object can take them."""
    if len(cache) >= _MOST_KEPT:
        del cache[next(iter(cache))]
    cache[key] = entry
