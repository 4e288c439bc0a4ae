"""What both strategies' graphs share: each node with the routing that follows it, for sync and async callers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import START, StateGraph

from ..models.langgraph_compat import when_graph_stops
from ..nodes.approval import approval
from ..nodes.joiner import joiner
from ..nodes.planner import planner
from ..nodes.retriever import retriever
from ..nodes.task_fetching_unit import task_fetching_unit
from ..runtime.context import Agent, NodeContext
from ..runtime.run_record import run_record
from ..runtime.state import Input, Output, RunState, State, Update
from ..tools.background import submit
from . import routing

Builder = StateGraph[State, None, Input, Output]


@dataclass
class Node(Runnable[State, Update]):
    agent: Agent
    work: Callable[[NodeContext], Awaitable[Update]]
    route: Callable[[RunState, Agent, str | None], None] | None

    async def ainvoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> Update:
        return await self._step(input, config or {}, blocking=False)

    def invoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> Update:
        """On the background loop, so that async tools keep their connections, and the caller's own loop is free."""
        with when_graph_stops(config or {}) as call_back:
            future = submit(self._step(input, config or {}, blocking=True))
            call_back(lambda _: future.cancel())
            return future.result()

    async def _step(self, state: State, config: RunnableConfig, *, blocking: bool) -> Update:
        node = NodeContext(self.agent, state, config, blocking=blocking)
        update = await self.work(node) | {"spending": node.budgets.stored()}
        if not self.route:
            return update
        self.route(run := node.run, self.agent, node.budgets.spent)
        if run.next == "retriever" or (run.next == "planner" and self.work is joiner):
            node.emit("replan", kind=run.origin, reason=run.doubt or run.reason)
        record = run_record(run, node.ledger.tasks.values(), node.budgets, self.agent.strategy)
        if run.next == "__end__":  # The record has these, and a thread's every checkpoint would repeat them.
            run.plans, run.shown = [], []
        return update | {"progress": run.model_dump(), "run": record}


def shared_graph(agent: Agent) -> Builder:
    graph = StateGraph(State, input_schema=Input, output_schema=Output)
    for work, route in (
        (retriever, routing.after_retriever),
        (planner, None),  # The fetching unit always follows it, or runs beside it.
        (task_fetching_unit, routing.after_fetching),
        (approval, routing.after_approval),
        (joiner, routing.after_joiner),
    ):
        graph.add_node(work.__name__, Node(agent, work, route), input_schema=State)
    graph.add_edge(START, "retriever")
    # Back to the retriever to repair a plan, which may need a tool that was not offered.
    graph.add_conditional_edges("task_fetching_unit", routing.next_node, ["joiner", "approval", "retriever"])
    graph.add_edge("approval", "task_fetching_unit")
    return graph
