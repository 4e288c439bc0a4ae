"""LLMCompiler: the fetching unit runs beside the planner, and the joiner may ask for another plan."""

from langgraph.graph import END

from ..nodes.agent import Agent
from ..nodes.state import State
from .wiring import Builder, next_node, shared_graph


def build_llm_compiler(agent: Agent) -> Builder:
    graph = shared_graph(agent)
    graph.add_conditional_edges("retriever", _plan_and_fetch, ["planner", "task_fetching_unit"])
    graph.add_conditional_edges("joiner", next_node, ["retriever", END])
    return graph


def _plan_and_fetch(state: State) -> list[str]:
    # At max_concurrency=1 nodes start in the order of their names, so the planner's must sort first.
    return ["planner", "task_fetching_unit"] if next_node(state) == "planner" else ["task_fetching_unit"]
