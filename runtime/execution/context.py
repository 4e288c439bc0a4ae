"""What a node is given: the agent's fixed parts, and the state read into objects."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.graph import END
from langgraph.runtime import get_runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from ...configs import Settings
from ...configs.secrets import Redactor
from ...models.langgraph_compat import is_heard
from ...plan.ledger import UNMADE, Ledger, Task
from ...plan.schedule.slots import Slots
from ...prompts.situation import Situation
from ...retrieval import ToolIndex
from ...tools.core.injection import CallContext
from ..storage.job_state import JobState
from ..storage.journal import Journal
from ..storage.large_values import LargeValues
from ..storage.migrations import upgraded, upgraded_task
from ..storage.outside_state import OutsideState
from ..storage.plan_cache import PlanCache, cache_namespace
from ..storage.results import Results
from ..storage.run_record import run_record, task_view
from ..storage.run_state import RunState
from ..storage.usage import Role, usage_metadata
from .app_state import AppSchema, Writes
from .budgets import Budgets
from .changed_tools import ChangedTools
from .gates import Gates
from .graph_state import State, Update
from .invocation import INVOCATIONS, GraphStep
from .model_calls import ModelCaller, Speaker
from .structured import Format
from .tool_usage import counting_model_calls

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
    schema: AppSchema = field(default_factory=AppSchema)
    name: str | None = None
    dry_run: bool = False  # Plan and check, but call nothing.
    has_llm: bool = True  # Off where such a model call would get round a hook.
    works_in_waves: bool = False  # Whether LangChain's agent makes the calls.
    own_store: InMemoryStore = field(default_factory=InMemoryStore)  # For the plan cache of a graph that has no store.

    @cached_property
    def changed_tools(self) -> ChangedTools:
        return ChangedTools(self.index, self.gates)

    @property
    def latest(self) -> "Agent":
        """With the tools that its sources have added or changed."""
        if (index := self.changed_tools.index) is self.index:
            return self
        if (latest := vars(self).get("_latest")) is None or latest.index is not index:
            latest = vars(self)["_latest"] = replace(self, index=index)
        return latest

    @cached_property
    def tools(self) -> list[BaseTool]:
        return [spec.tool for spec in self.index.catalogue]


class NodeContext:
    """`blocking` says that the caller is sync, so models, checkpointers and stores are used through their sync side."""

    def __init__(self, agent: Agent, state: Any, config: RunnableConfig, *, blocking: bool) -> None:
        stored = agent.schema.ours(state)
        self.state: State = upgraded(stored)
        self.is_from_a_release = self.state is not stored
        self.app_state = state if agent.works_in_waves else agent.schema.theirs(state)
        self.app_writes: Writes = []
        self.parent_commands: list[Command[Any]] = []
        self.agent = agent.latest
        self.config = config
        self.blocking = blocking
        self.settings = agent.settings
        self.catalogue = self.agent.index.catalogue
        self.first_catalogue = agent.index.catalogue  # Before any server changed its tools.
        self.runtime = get_runtime()
        self.redact = Redactor()
        self.invocation = INVOCATIONS[self.state["invocation"]]
        # Hooks may change these four for one model step.
        self.model_messages: Sequence[BaseMessage] = self.state.get("messages", ())
        self.speakers = agent.speakers
        self.system = agent.system
        self.response_format: Format | None = None
        self._first_agent = agent

    def begin(self, run: RunState) -> None:
        self.run = run
        self.ledger = Ledger()
        self.invocation.budgets = Budgets(self.settings)

    def begin_if_none(self) -> None:
        """A thread that LangChain's own agent paused has no run of ours."""
        if not self.state.get("progress"):
            self.begin(RunState(request="", request_id=None))

    def progress_and_record(self) -> Update:
        run = self.run
        record = run_record(
            run,
            self.ledger.tasks.values(),
            self.budgets.calls.values(),
            seconds=self.budgets.clock(),
            budget=self.budgets.spent,
            strategy=self.agent.strategy,
            settings=self.settings,
        )
        if (
            run.next == END and not run.job.can_retry
        ):  # The record has these, and a thread's every checkpoint would repeat them.
            run.plans = []
            run.job = JobState()
            run.conversation.shown = []
            run.conversation.billed = []
            run.outside = OutsideState(exposure=run.outside.exposure, other_messages=run.outside.other_messages)
        return {"progress": run.model_dump(), "run": record}

    async def catch_up_on_tools(self) -> None:
        await self._first_agent.changed_tools.catch_up()
        self.agent = self._first_agent.latest
        self.catalogue = self.agent.index.catalogue

    @property
    def withdrawn_tools(self) -> set[str]:
        return self._first_agent.changed_tools.withdrawn

    def emit(self, event: str, **fields: Any) -> None:
        self.runtime.stream_writer({"type": event, **fields})

    def emit_task(self, task: Task) -> None:
        if is_heard(self.runtime.stream_writer):
            self.emit("task", **task_view(task, self.redact, with_result=False))

    def counting_model_calls(self) -> AbstractContextManager[None]:
        """Around a tool's call, since the tool may be a subagent."""
        return counting_model_calls(self.budgets)

    def write_app_state(self, writes: Sequence[tuple[str, Any]]) -> None:
        """Keys that the application's state lacks are dropped, as LangGraph drops them."""
        writes = [(key, value) for key, value in writes if key in self.agent.schema.keys]
        self.app_writes += writes
        self.app_state = self.agent.schema.applied(self.app_state, writes)

    def signed(self, message: AIMessage) -> AIMessage:
        """Give it the agent's name, and the tokens of the model calls that no message carries yet."""
        billed = set(self.run.conversation.billed)
        calls = [call for call in self.budgets.calls.values() if call.ended and call.id not in billed]
        self.run.conversation.billed += [call.id for call in calls]
        message.name = self.agent.name or message.name
        if len(calls) > 1 or not message.usage_metadata:
            message.usage_metadata = usage_metadata(calls) or message.usage_metadata
        return message

    def fits_the_format(self, answer: str) -> bool:
        return not self.response_format or self.response_format.fits(answer)

    @property
    def is_worth_joining(self) -> bool:
        """Whether a model should be asked to word the results."""
        run = self.run
        if self.budgets.spent_on_models or self.agent.dry_run or run.ending.ends_with_result:
            return False
        if run.planning.origin == "saved":  # A model is used only to word the results of a plan that asks for it.
            plan = run.plans[-1]
            return bool(run.request) and not plan.errors and all(step.kind != "answer" for step in plan.steps)
        return not run.ending.halt or (
            bool(run.plans) and any(task.status == "ok" for task in self.ledger.tasks.values())
        )

    def ends_the_run(self, task: Task) -> bool:
        spec = self.catalogue.by_name.get(task.tool)
        return bool(spec and spec.tool.return_direct and task.status == "ok" and not task.goes_back_to_the_model)

    @cached_property
    def run(self) -> RunState:
        return RunState.model_validate(self.state["progress"])

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(map(upgraded_task, json.loads(self.state.get("ledger") or "[]")))

    def ledger_with(self, recovered: list[dict[str, Any]]) -> Ledger:
        """With entries from the journal, which are newer."""
        return Ledger([*map(vars, self.ledger.tasks.values()), *map(upgraded_task, recovered)])

    async def unpack_results(self) -> None:
        for task in self.ledger.tasks.values():
            task.value = await self.large_values.unpacked(task.value)

    def forget_unmade_calls(self) -> None:
        """The plan will come to them again."""
        tasks = self.ledger.tasks.values()
        if any(task.status in UNMADE for task in tasks):
            self.ledger = Ledger(vars(task) for task in tasks if task.status not in UNMADE)

    @cached_property
    def results(self) -> Results:
        return Results(self.state.get("results") or {})

    @property
    def budgets(self) -> Budgets:
        if not self.invocation.budgets:
            self.invocation.budgets = Budgets(self.settings)
            self.invocation.budgets.restore(**self.state.get("spending") or {})
        return self.invocation.budgets

    @property
    def slots(self) -> Slots:
        self.invocation.slots = self.invocation.slots or Slots(self.settings)
        return self.invocation.slots

    @cached_property
    def step(self) -> GraphStep:
        assert self.runtime.execution_info
        journal = Journal(self.config, self.runtime.execution_info, self.agent.schema.key, blocking=self.blocking)
        shared = self.invocation
        if not shared.step or shared.step.journal.checkpoint_id != journal.checkpoint_id:
            shared.step = GraphStep(journal)
        return shared.step

    @cached_property
    def models(self) -> ModelCaller:
        journal = self.step.journal
        return ModelCaller(self.speakers, self.settings, self.budgets, journal, self.config, self.blocking)

    @cached_property
    def call_context(self) -> CallContext:
        return CallContext(self.config, self.app_state, self.runtime, self.agent.tools)

    @cached_property
    def plan_cache(self) -> PlanCache | None:
        is_on = self.settings.plan_cache and not (self.agent.dry_run or self.agent.works_in_waves)
        own = self.system
        if not (namespace := is_on and cache_namespace(self.config, self.state["messages"], own and own.text)):
            return None
        store = self.runtime.store or self.agent.own_store
        return PlanCache(store, namespace, self.catalogue, self.agent.gates, self.blocking)

    @cached_property
    def large_values(self) -> LargeValues:
        return LargeValues(self.step.journal, self.invocation.large_values)

    async def stored_task(self, task: Task) -> dict[str, Any]:
        return task.as_entry() | {"value": await self.large_values.packed(task.value)}

    async def stored_ledger(self) -> str:
        return json.dumps([await self.stored_task(task) for task in self.ledger.tasks.values()])

    def situation(self, *, is_joining: bool = False) -> Situation:
        run = self.run
        tools = self.catalogue.by_name
        return Situation(
            request=run.request,
            tools=[tools[name] for name in run.retrieval.offered if name in tools],
            named=[tools[name] for name in run.retrieval.named if name in tools],
            messages=self.state["messages"],
            exchanges=list(run.conversation.exchanges),
            system=self.system,
            catalogue=self.catalogue,
            known={} if run.plans and is_joining else self.results.described(_KNOWN_TOKENS),
            plans=list(run.plans),
            origin=run.planning.origin,
            reason=run.planning.reason,
            why_unclear=run.planning.why_unclear,
            is_joining=is_joining,
            can_replan=run.planning.may_replan,
            has_llm=self.agent.has_llm,
            now=run.now,
        )
