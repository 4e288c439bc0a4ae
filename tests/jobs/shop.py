"""A shop with refunds to make, and the ways to run an agent on it."""

import asyncio

import pytest
from langchain.agents.middleware import wrap_tool_call
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from tests.helpers import tool

SETTLE = "def settle(id):\n    return refund(id, owed(id))\n"
both_graphs = pytest.mark.parametrize("in_waves", [False, True], ids=["own graph", "middleware"])


def plan_for(count, function=SETTLE, then="answer(len(outcomes))"):
    return f"{function}outcomes = each(range(1, {count + 1}), settle, key=lambda id: id)\n{then}"


def statuses(run):
    return [row["status"] for row in run["rows"]]


@wrap_tool_call
def watching(request, handler):
    return handler(request)


class Shop:
    def __init__(self, failing=(), *, in_waves=False, replies=(), saver=None, **settings):
        self.failing = dict.fromkeys(failing, ValueError("The card has expired."))
        self.refunded = []
        self.tried = []
        self.read = []
        self.mails = []
        self.saver = saver or InMemorySaver()
        self.model = ScriptedModel(replies)
        self.middleware = [watching] * in_waves
        self.thread = "1"
        self.configure(**settings)

    def configure(self, **settings):
        def owed(id: int) -> int:
            self.read.append(id)
            return id * 100

        def refund(id: int, cents: int) -> dict:
            self.tried.append(id)
            if id in self.failing:
                raise self.failing[id]
            self.refunded.append(id)
            return {"receipt": f"R{id}"}

        def mail(to: int, text: str) -> str:
            self.mails.append((to, text))
            return "sent"

        tools = [tool(owed, "read"), tool(refund, "write"), tool(mail, "write")]
        settings = Settings(**{"retry_backoff": 0} | settings)
        self.agent = create_agent(
            self.model, tools, settings=settings, checkpointer=self.saver, middleware=self.middleware
        )

    @property
    def config(self):
        return {"configurable": {"thread_id": self.thread}}

    def send(self, given):
        out = self.agent.invoke(given, self.config)
        self.request = out["__interrupt__"][0].value if "__interrupt__" in out else None
        return out["run"]

    def execute(self, plan, job=None):
        return self.send({"messages": [], "saved_plan": plan} | (job or {}))

    def decide(self, rows):
        return self.send(Command(resume={"rows": rows}))

    def execute_at_once(self, plan, job, threads):
        async def run_all():
            given = {"messages": [], "saved_plan": plan} | job
            configs = [{"configurable": {"thread_id": thread}} for thread in threads]
            return await asyncio.gather(*(self.agent.ainvoke(given, config) for config in configs))

        return [out["run"] for out in asyncio.run(run_all())]
