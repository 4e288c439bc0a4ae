"""The agent, as a LangGraph graph."""

from .factory import create_agent

__all__ = ["create_agent"]
