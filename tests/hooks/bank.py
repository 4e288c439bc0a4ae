"""A small bank for agents with middleware, which checks every conversation that it ends."""

import asyncio

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from tests.helpers import request, tool

EMAIL = "ann@example.com"
THREAD = {"configurable": {"thread_id": "1"}}


def plan(text):
    return f"```plan\n{text}\n```"


class Bank:
    def __init__(self, replies, *middleware, is_async=False, tools=(), settings=None, **options):
        self.reads, self.writes, self.is_async = [], [], is_async

        def balance(name: str) -> int:
            self.reads.append(name)
            return {"ann": 100, "bob": 5, "cy": 70}[name]

        def contact(name: str) -> dict:
            if name != "ann":
                raise LookupError(f"Only {EMAIL} is known.")
            return {"email": EMAIL, "city": "Oslo"}

        def pay(name: str, amount: int) -> str:
            if amount > 1000:
                raise ValueError("Too much.")
            self.writes.append((name, amount))
            return "paid"

        def refund(id: str) -> str:
            self.writes.append(id)
            return "refunded"

        writes = [tool(pay, "write"), tool(refund, "write")]

        def note(text: str) -> str:
            self.writes.append(text)
            return "noted"

        self.model = ScriptedModel(replies)
        self.agent = create_agent(
            self.model,
            [tool(balance, "read"), tool(contact, "read"), *writes, tool(note, "write"), *tools],
            middleware=middleware,
            checkpointer=InMemorySaver(),
            settings=Settings(retry_backoff=0, **settings or {}),
            **options,
        )

    @property
    def prompts(self):
        return self.model.prompts

    def ask(self, text="Do the job."):
        return self.send(request(text))

    def decide(self, *decisions):
        return self.send(Command(resume={"decisions": list(decisions)}))

    def send(self, given):
        agent = self.agent
        self.out = asyncio.run(agent.ainvoke(given, THREAD)) if self.is_async else agent.invoke(given, THREAD)
        if "__interrupt__" in self.out:
            return self.out["__interrupt__"]
        assert_calls_have_results(self.out["messages"])
        return self.out["messages"][-1].text


def assert_calls_have_results(messages):
    awaited = []
    for message in messages:
        if isinstance(message, ToolMessage):
            awaited.remove(message.tool_call_id)
        else:
            assert not awaited
            awaited = [call["id"] for call in getattr(message, "tool_calls", ())]
    assert not awaited


class AfterModel(AgentMiddleware):
    """Gives each reply to `judge`, which returns the update."""

    def __init__(self, judge=lambda message: None):
        self.judge, self.waves = judge, []

    def after_model(self, state, runtime):
        message = next(one for one in reversed(state["messages"]) if isinstance(one, AIMessage))
        if message.tool_calls:
            self.waves.append([(call["name"], *call["args"].values()) for call in message.tool_calls])
        return self.judge(message)


class AroundModel(AfterModel):
    """The same guard in the other hook. `judge` returns the messages that take the reply's place."""

    after_model = AgentMiddleware.after_model

    def wrap_model_call(self, request, handler):
        return self._judged(handler(request))

    async def awrap_model_call(self, request, handler):
        return self._judged(await handler(request))

    def _judged(self, response):
        if update := AfterModel.after_model(self, {"messages": response.result}, None):
            known = {message.id: message for message in response.result}
            response.result = list((known | {message.id: message for message in update["messages"]}).values())
        return response


def with_calls(message, calls):
    return {"messages": [message.model_copy(update={"tool_calls": calls})]}
