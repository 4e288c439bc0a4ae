"""The agent, as a LangGraph graph."""

from .factory import create_agent
from .saved import load_plan, save_plan

__all__ = ["create_agent", "load_plan", "save_plan"]
