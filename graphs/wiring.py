"""What both strategies' graphs share: each node with the routing that follows it, for sync and async callers."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send
from typing_extensions import TypedDict

from ..nodes.approval import approval, ask_question
from ..nodes.joiner import joiner
from ..nodes.planner import planner
from ..nodes.retriever import retriever
from ..nodes.task_fetching_unit import task_fetching_unit
from ..runtime.execution.blocking import wait_for
from ..runtime.execution.context import Agent, NodeContext
from ..runtime.execution.graph_state import Update
from . import routing
from .application import Application

Builder = StateGraph[Any, Any, Any, Any]
Work = Callable[[NodeContext], Awaitable[Update]]
Route = Callable[[NodeContext], None]


@dataclass
class Node(Runnable[Any, Any]):
    agent: Agent
    work: Work
    route: Route | None

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._step(input, config or {}, blocking=False)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return wait_for(self._step(input, config or {}, blocking=True), config or {})

    async def _step(self, state: Any, config: RunnableConfig, *, blocking: bool) -> Any:
        schema = self.agent.schema
        if "messages" not in state and self.work is approval:  # It was sent one tool's question.
            return {schema.key("answers"): [ask_question(state)]}
        node = NodeContext(self.agent, state, config, blocking=blocking)
        update = await self.work(node)
        update["spending"] = node.budgets.stored()
        if self.route:
            self.route(node)
            update |= node.progress_and_record()
        update = {schema.key(key): value for key, value in update.items()}
        if not (node.app_writes or node.parent_commands):
            return update
        writes = [*update.items(), *schema.for_one_step(node.app_writes)]
        is_flat = len(dict(writes)) == len(writes)
        return [Command(update=dict(writes) if is_flat else writes), *node.parent_commands]


def shared_graph(agent: Agent, app: Application, *, runs_while_planning: bool, after_joiner: list[str]) -> Builder:
    """`after_joiner` names what routing may choose there, besides the end."""
    context = app.template.builder.context_schema
    graph = StateGraph(app.state, context, input_schema=app.input, output_schema=app.output)
    # At max_concurrency=1 nodes start by name, so the planner is first.
    planning = ["planner", "task_fetching_unit"] if runs_while_planning else ["planner"]
    edge = _edge(app, planning)

    def add(work: Work, route: Route | None, *chosen: str) -> None:
        graph.add_node(work.__name__, Node(agent, work, route), input_schema=app.state)
        targets = [target for name in chosen for target in (planning if name == "planner" else [name])]
        if targets:
            graph.add_conditional_edges(work.__name__, edge, list(dict.fromkeys(targets)))

    graph.add_edge(START, "retriever")
    add(retriever, routing.after_retriever, "planner", "task_fetching_unit")  # The second: a saved or cached plan.
    add(planner, None)
    if not runs_while_planning:
        graph.add_edge("planner", "task_fetching_unit")
    # Back to the retriever to repair a plan, which may need a tool that was not offered.
    add(task_fetching_unit, routing.after_fetching, "joiner", "approval", "retriever")
    add(approval, routing.after_approval)
    graph.add_edge("approval", "task_fetching_unit")
    add(joiner, routing.after_joiner, *after_joiner, END)
    return graph


def _edge(app: Application, planning: list[str]) -> Callable[[Any], Any]:
    """Leads to the node that routing.py has chosen."""
    progress = app.schema.key("progress")
    questions = app.schema.key("questions")

    def edge(state: Any) -> Any:
        name = state[progress]["next"]
        if name == "approval" and state.get(questions):
            return [Send("approval", question) for question in state[questions]]  # Each is an interrupt of its own.
        return planning if name == "planner" else name

    # Given the whole state, LangGraph would merge the messages once more for each edge.
    edge.__annotations__["state"] = TypedDict("Progress", {progress: dict[str, Any], questions: list[Any]})  # type: ignore[operator]
    return edge
