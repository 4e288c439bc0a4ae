"""Planfold itself, through its public graph."""

from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.retrieval import ToolIndex

_COUNTS = ("model_calls", "input_tokens", "output_tokens")


def answer(model: BaseChatModel, tools: Sequence[BaseTool] | ToolIndex, request: str, **options: Any) -> dict[str, Any]:
    out = create_agent(model, tools, **options).invoke({"messages": [("user", request)]})
    return {"answer": out["messages"][-1].text} | _summary(out["run"])


def first_calls(
    model: BaseChatModel, tools: Sequence[BaseTool] | ToolIndex, request: str, settings: Settings
) -> dict[str, Any]:
    """The calls that are made before the joiner would be asked, which is all that BFCL scores."""
    agent = create_agent(model, tools, "rewoo", settings=settings)
    out = agent.invoke({"messages": [("user", request)]}, interrupt_before=["joiner"])
    return _summary(out["run"])


def _summary(run: dict[str, Any]) -> dict[str, Any]:
    calls = [[task["tool"], task["args"]] for task in run["tasks"]]
    return {"calls": calls, "plans": run["plans"], "offered": run["tools"]} | {n: run["usage"][n] for n in _COUNTS}
