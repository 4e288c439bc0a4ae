import asyncio
import threading
from fractions import Fraction

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from tests.helpers import agent_for, request

LOOP = [1]
LOOP.append(LOOP)


def kept(artifact, checkpointer, is_async=False):
    @tool(response_format="content_and_artifact")
    def plot() -> tuple[str, object]:
        """Plot."""
        return "Plotted.", artifact

    agent, _ = agent_for(["answer(plot())"], [plot], checkpointer=checkpointer)
    given = request(), {"configurable": {"thread_id": "1"}}
    out = asyncio.run(agent.ainvoke(*given)) if is_async else agent.invoke(*given)
    assert out["run"]["answer"] == "Plotted."
    return next(message.artifact for message in out["messages"] if isinstance(message, ToolMessage))


@pytest.mark.parametrize("is_async", [False, True])
def test_only_the_parts_that_cannot_be_stored_are_replaced(is_async):
    artifact = {"png": b"\x89", "parts": [1, threading.Lock(), 2**70]}
    stored = {"png": b"\x89", "parts": [1, "[lock: not stored]", "[int: not stored]"]}
    assert kept(artifact, InMemorySaver(), is_async) == stored


def test_an_artifact_that_holds_itself_is_cut():
    assert kept(LOOP, InMemorySaver()) == [1, "[list: not stored]"]


def test_a_live_object_stays_where_nothing_stores_it_or_the_checkpointer_can():
    assert kept(lock := threading.Lock(), None) is lock
    assert kept(Fraction(1, 3), InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True))) == Fraction(1, 3)
