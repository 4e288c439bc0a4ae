"""What both strategies' graphs share: the nodes, and the edges around the fetching unit."""

from langgraph.graph import START, StateGraph

from ..nodes.agent import Agent
from ..nodes.approval import approval
from ..nodes.joiner import joiner
from ..nodes.planner import planner
from ..nodes.retriever import retriever
from ..nodes.run import Node
from ..nodes.state import Input, Output, State
from ..nodes.task_fetching_unit import task_fetching_unit

Builder = StateGraph[State, None, Input, Output]


def next_node(state: State) -> str:
    return state["progress"]["next"]


def shared_graph(agent: Agent) -> Builder:
    graph = StateGraph(State, input_schema=Input, output_schema=Output)
    for work in (retriever, planner, task_fetching_unit, approval, joiner):
        graph.add_node(work.__name__, Node(work, agent), input_schema=State)
    graph.add_edge(START, "retriever")
    # Back to the retriever to repair a plan, which may need a tool that was not offered.
    graph.add_conditional_edges("task_fetching_unit", next_node, ["joiner", "approval", "retriever"])
    graph.add_edge("approval", "task_fetching_unit")
    return graph
