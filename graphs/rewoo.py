"""ReWOO: the whole plan first, then the work, then one solver call."""

from langgraph.graph import END

from ..runtime.context import Agent
from .routing import next_node
from .wiring import Builder, shared_graph


def build_rewoo(agent: Agent) -> Builder:
    graph = shared_graph(agent)
    graph.add_conditional_edges("retriever", next_node, ["planner", "task_fetching_unit"])  # The second: a saved plan.
    graph.add_edge("planner", "task_fetching_unit")
    graph.add_edge("joiner", END)
    return graph
