"""What both strategies' graphs share: each node with the routing that follows it, for sync and async callers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

from ..models.langgraph_compat import when_graph_stops
from ..nodes.approval import approval, ask_question
from ..nodes.joiner import joiner
from ..nodes.planner import planner
from ..nodes.retriever import begin, retriever
from ..nodes.task_fetching_unit import task_fetching_unit
from ..runtime.context import Agent, NodeContext
from ..runtime.run_record import run_record
from ..runtime.state import Update
from ..tools.background import submit
from . import routing
from .edges import Edges
from .middleware import Application

Builder = StateGraph[Any, Any, Any, Any]


@dataclass
class Node(Runnable[Any, Any]):
    agent: Agent
    work: Callable[[NodeContext], Awaitable[Update]]
    route: Callable[[NodeContext], None] | None

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._step(input, config or {}, blocking=False)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        """On the background loop, so that async tools keep their connections, and the caller's own loop is free."""
        with when_graph_stops(config or {}) as call_back:
            future = submit(self._step(input, config or {}, blocking=True))
            call_back(lambda _: future.cancel())
            return future.result()

    async def _step(self, state: Any, config: RunnableConfig, *, blocking: bool) -> Any:
        schema = self.agent.schema
        if "messages" not in state and self.work is approval:  # It was sent one tool's question.
            return {schema.key("answers"): [ask_question(state)]}
        node = NodeContext(self.agent, state, config, blocking=blocking)
        update = await self.work(node) | {"spending": node.budgets.stored()}
        update |= self._routed(node) if self.route else {}
        update = {schema.key(key): value for key, value in update.items()}
        if not (node.app_writes or node.parent_commands):
            return update
        writes = [*update.items(), *schema.for_one_step(node.app_writes)]
        is_flat = len(dict(writes)) == len(writes)
        return [Command(update=dict(writes) if is_flat else writes), *node.parent_commands]

    def _routed(self, node: NodeContext) -> Update:
        assert self.route
        routing.choose(node, self.route, made_a_call=self.work is planner)
        run = node.run
        is_another_plan = run.next == "retriever" or (run.next == "planner" and self.work is joiner)
        if is_another_plan and not run.is_joining and self.work is not begin:
            node.emit("replan", kind=run.origin, reason=run.doubt or run.reason)
        record = run_record(run, node.ledger.tasks.values(), node.budgets, self.agent.strategy)
        if run.next == END:  # The record has these, and a thread's every checkpoint would repeat them.
            run.plans, run.shown, run.billed, run.allowed, run.added = [], [], [], None, {}
        return {"progress": run.model_dump(), "run": record}


def shared_graph(agent: Agent, app: Application, *, runs_while_planning: bool, after_joiner: list[str]) -> Builder:
    """`after_joiner` names what routing may choose there, besides the end."""
    context = app.template.builder.context_schema
    graph = StateGraph(app.state, context, input_schema=app.input, output_schema=app.output)
    is_whole = agent.hooks.awaits_whole_replies
    edges, shown = Edges(app, runs_while_planning=runs_while_planning and not is_whole), ["hooks"] * is_whole

    def add(work: Callable[..., Any], route: Callable[[NodeContext], None] | None, *chosen: str) -> None:
        graph.add_node(work.__name__, Node(agent, work, route), input_schema=app.state)
        if chosen:
            graph.add_conditional_edges(work.__name__, edges.after_node(), edges.targets(*chosen))

    add(retriever, routing.after_retriever, "planner", "task_fetching_unit")  # The second: a saved or cached plan.
    if is_whole:
        add(planner, routing.after_whole_reply, "task_fetching_unit", "joiner", "retriever", "hooks")
    else:
        add(planner, None)  # The fetching unit always follows it, or runs beside it.
        if not runs_while_planning:
            graph.add_edge("planner", "task_fetching_unit")
    # Back to the retriever to repair a plan, which may need a tool that was not offered.
    add(task_fetching_unit, routing.after_fetching, "joiner", "approval", "retriever", *shown)
    add(approval, routing.after_approval)
    graph.add_edge("approval", "task_fetching_unit")
    add(joiner, routing.after_joiner, *after_joiner, *shown, END)
    if agent.hooks.precede_the_run:
        add(begin, routing.after_begin)
        graph.add_edge("begin", edges.first)
    graph.add_edge(START, "begin" if agent.hooks.precede_the_run else "retriever")
    for hook, nodes in edges.hooks.items():
        for node in nodes:
            graph.add_node(
                node.name, node.spec.runnable, input_schema=node.spec.input_schema, trace_policy=node.spec.trace_policy
            )
            graph.add_conditional_edges(node.name, *edges.after_hook(hook, node))
    return graph
