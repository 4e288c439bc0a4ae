"""LLMCompiler: the fetching unit runs beside the planner, and the joiner may write another plan."""

from langgraph.graph import END

from ..runtime.context import Agent
from .routing import next_nodes_streaming
from .wiring import Builder, shared_graph


def build_llm_compiler(agent: Agent) -> Builder:
    graph = shared_graph(agent)
    graph.add_conditional_edges("retriever", next_nodes_streaming, ["planner", "task_fetching_unit"])
    graph.add_conditional_edges("joiner", next_nodes_streaming, ["planner", "task_fetching_unit", "retriever", END])
    return graph
