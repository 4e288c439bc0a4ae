"""ReWOO: the whole plan first, then the work, then one solver call."""

from ..runtime.execution.context import Agent
from .application import Application
from .wiring import Builder, shared_graph


def build_rewoo(agent: Agent, app: Application) -> Builder:
    return shared_graph(agent, app, runs_while_planning=False, after_joiner=[])
