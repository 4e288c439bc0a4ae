"""LLMCompiler: the fetching unit runs beside the planner, and the joiner may write another plan."""

from ..runtime.execution.context import Agent
from .application import Application
from .wiring import Builder, shared_graph


def build_llm_compiler(agent: Agent, app: Application) -> Builder:
    return shared_graph(agent, app, runs_while_planning=True, after_joiner=["planner", "retriever"])
