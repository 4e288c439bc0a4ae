"""What a node is given: the agent's fixed parts, and the state read into objects."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.runtime import get_runtime
from langgraph.store.memory import InMemoryStore

from ..configs import Settings
from ..configs.secrets import Redactor
from ..plan.ledger import Ledger, Task
from ..prompts.situation import Situation
from ..retrieval import ToolIndex
from ..tools.injection import CallContext
from .budgets import Budgets, Role
from .gates import Gates
from .invocation import INVOCATIONS, GraphStep
from .journal import Journal
from .large_values import LargeValues
from .learned_shapes import LearnedShapes
from .migrations import upgraded, upgraded_task
from .model_calls import ModelCaller, Speaker
from .plan_cache import PlanCache, cache_namespace
from .results import Results
from .state import RunState, State

Strategy = Literal["llmcompiler", "rewoo"]
_KNOWN_TOKENS = 500


@dataclass(frozen=True)
class Agent:
    speakers: Mapping[Role, Speaker]
    index: ToolIndex
    settings: Settings
    strategy: Strategy
    system: SystemMessage | None
    gates: Gates
    dry_run: bool = False  # Plan and check, but call nothing.
    shapes: LearnedShapes = field(default_factory=LearnedShapes)
    own_store: InMemoryStore = field(default_factory=InMemoryStore)  # For the plan cache of a graph that has no store.

    @cached_property
    def tools(self) -> list[BaseTool]:
        return [spec.tool for spec in self.index.catalogue]


class NodeContext:
    """`blocking` says that the caller is sync, so models, checkpointers and stores are used through their sync side."""

    def __init__(self, agent: Agent, state: State, config: RunnableConfig, *, blocking: bool) -> None:
        self.state: State = upgraded(state)
        self.agent, self.config, self.blocking = agent, config, blocking
        self.settings, self.catalogue = agent.settings, agent.index.catalogue
        self.runtime = get_runtime()
        self.redact = Redactor()
        self.invocation = INVOCATIONS[state["invocation"]]

    def begin(self, run: RunState) -> None:
        self.run, self.ledger, self.invocation.budgets = run, Ledger(), Budgets(self.settings)

    def emit(self, event: str, **fields: Any) -> None:
        self.runtime.stream_writer({"type": event, **fields})

    @cached_property
    def run(self) -> RunState:
        return RunState.model_validate(self.state["progress"])

    @property
    def conversation_id(self) -> str:
        return str(self.config.get("configurable", {}).get("thread_id") or self.run.id)

    @cached_property
    def ledger(self) -> Ledger:
        return self.ledger_with([])

    def ledger_with(self, recovered: list[dict[str, Any]]) -> Ledger:
        return Ledger(map(upgraded_task, [*json.loads(self.state.get("ledger") or "[]"), *recovered]))

    @cached_property
    def results(self) -> Results:
        return Results(self.state.get("results") or {})

    @property
    def budgets(self) -> Budgets:
        if not self.invocation.budgets:
            self.invocation.budgets = Budgets(self.settings)
            self.invocation.budgets.restore(**self.state["spending"])
        return self.invocation.budgets

    @cached_property
    def step(self) -> GraphStep:
        assert self.runtime.execution_info
        journal, shared = Journal(self.config, self.runtime.execution_info, blocking=self.blocking), self.invocation
        if not shared.step or shared.step.journal.checkpoint_id != journal.checkpoint_id:
            shared.step = GraphStep(journal)
        return shared.step

    @cached_property
    def models(self) -> ModelCaller:
        journal = self.step.journal
        return ModelCaller(self.agent.speakers, self.settings, self.budgets, journal, self.config, self.blocking)

    @cached_property
    def call_context(self) -> CallContext:
        return CallContext(self.config, {"messages": self.state["messages"]}, self.runtime, self.agent.tools)

    @cached_property
    def plan_cache(self) -> PlanCache | None:
        is_on, own = self.settings.plan_cache and not self.agent.dry_run, self.agent.system
        if not (namespace := is_on and cache_namespace(self.config, self.state["messages"], own and own.text)):
            return None
        store = self.runtime.store or self.agent.own_store
        return PlanCache(store, namespace, self.catalogue, self.agent.gates, self.blocking)

    @cached_property
    def large_values(self) -> LargeValues:
        return LargeValues(self.step.journal, self.invocation.large_values)

    async def stored_task(self, task: Task) -> dict[str, Any]:
        return vars(task) | {"value": await self.large_values.packed(task.value)}

    async def stored_ledger(self) -> str:
        return json.dumps([await self.stored_task(task) for task in self.ledger.tasks.values()])

    def situation(self, *, is_joining: bool = False) -> Situation:
        run, tools = self.run, self.catalogue.by_name
        return Situation(
            request=run.request,
            tools=[tools[name] for name in run.offered if name in tools],
            messages=self.state["messages"],
            exchanges=list(run.exchanges),
            system=self.agent.system,
            catalogue=self.catalogue,
            known={} if run.plans and is_joining else self.results.described(_KNOWN_TOKENS),
            learned_shape=lambda spec: self.agent.shapes.shape(spec, self.conversation_id),
            plans=list(run.plans),
            origin=run.origin,
            reason=run.reason,
            doubt=run.doubt,
            is_joining=is_joining,
            can_replan=run.may_replan,
            now=run.now,
            history_tokens=self.settings.history_tokens,
        )
