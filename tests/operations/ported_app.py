"""A help desk written for LangChain's `create_agent`, with only the import changed. test_studio.py serves it."""

import time
from dataclasses import dataclass
from pathlib import Path

from langchain.agents import AgentState
from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware, dynamic_prompt
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from planfold.graphs import create_agent


class Desk(AgentState):
    tenant: str
    ticket: str


@dataclass
class Caller:
    user: str


class Outcome(BaseModel):
    summary: str


@dynamic_prompt
def greeting(request):
    return f"You help {request.runtime.context.user} of {request.state['tenant']}."


@tool
def get_account(runtime: ToolRuntime[Caller, Desk]) -> str:
    """The caller's account."""
    return f"{runtime.state['tenant']}/{runtime.context.user}"


@tool
def get_signal(name: str) -> str:
    """Wait for a signal, which is a file in the server's folder."""
    for _ in range(1000):
        if Path(name).exists():
            return name
        time.sleep(0.02)
    return "no signal"


@tool
def open_ticket(title: str, runtime: ToolRuntime) -> Command:
    """Open a ticket."""
    return Command(update={"ticket": title, "messages": [ToolMessage("Opened", tool_call_id=runtime.tool_call_id)]})


@tool
def ask_amount() -> int:
    """Ask the caller how much they paid."""
    return interrupt("How much?")


@tool
def refund(amount: int, runtime: ToolRuntime) -> str:
    """Refund the open ticket."""
    return f"{amount} for {runtime.state['ticket']}"


tools = [get_account, get_signal, open_ticket, ask_amount, refund]
plain = create_agent("openai:any", tools, state_schema=Desk, context_schema=Caller, name="plain")
desk = create_agent(
    "openai:any",
    tools,
    middleware=[greeting, PIIMiddleware("email"), HumanInTheLoopMiddleware({"refund": True})],
    response_format=Outcome,
    state_schema=Desk,
    context_schema=Caller,
    name="desk",
)
