"""One agent on one thread, driven in each of the ways in which an application might."""

import asyncio
import operator
from contextlib import asynccontextmanager
from typing import Annotated, NotRequired

import pytest
from langchain.agents import AgentState
from langchain.agents.middleware import after_model, wrap_tool_call
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from tests.helpers import request

THREAD = {"configurable": {"thread_id": "1"}}
APPROVE, REJECT = {"type": "approve"}, {"type": "reject"}


class Crash(BaseException):
    pass


class Notes(AgentState):
    notes: Annotated[list[str], operator.add]
    owner: NotRequired[str]


@after_model
def watching(state, runtime):
    return None


@wrap_tool_call
async def passing_on(request, handler):
    return await handler(request)


_WAYS = {
    "sync": {},
    "async-rewoo": {"is_async": True, "strategy": "rewoo"},
    "reviewed": {"middleware": [watching]},
    "async-wrapped": {"is_async": True, "middleware": [passing_on]},
}
every_way = pytest.mark.parametrize("way", _WAYS.values(), ids=_WAYS)


class NativeModel(GenericFakeChatModel):
    """Each reply is text, or a list of (tool, arguments). Each costs 10 tokens in and 1 out."""

    def __init__(self, *replies):
        super().__init__(messages=iter(enumerate(replies)), disable_streaming=True)

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        number, reply = next(self.messages)
        text, calls = (reply, []) if isinstance(reply, str) else ("", reply)
        calls = [{"name": name, "args": args, "id": f"own{number}{n}"} for n, (name, args) in enumerate(calls)]
        usage = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, tool_calls=calls, usage_metadata=usage))])


def fenced(plan):
    return f"```plan\n{plan}\n```"


def agent_of(model, tools, is_async=False, **options):
    model = ScriptedModel(model) if isinstance(model, list) else model
    return create_agent(model, tools, settings=Settings(retry_backoff=0), **options)


class Chat:
    """With a `file`, the checkpoints are in SQLite, and nothing else lasts from one invocation to the next."""

    def __init__(self, replies, tools, way=None, file=None, **options):
        self._options = (way or {}) | options
        self.model = ScriptedModel(replies) if isinstance(replies, list) else replies
        self._tools, self._file, self._memory = tools, file and str(file), InMemorySaver()
        self.streamed = []

    def say(self, text="Do the job.", context=None, **state):
        return self.send(request(text) | state, context=context)

    def resume(self, answer):
        return self.send(Command(resume=answer))

    def decide(self, *decisions):
        return self.resume({"decisions": decisions})

    def send(self, given, **options):
        options |= {"config": THREAD, "stream_mode": "messages"}
        if self._options.get("is_async"):
            asyncio.run(self._asend(given, options))
        elif self._file:
            with SqliteSaver.from_conn_string(self._file) as saver:
                self._send(saver, given, options)
        else:
            self._send(self._memory, given, options)
        self.messages = self.state["messages"]
        assert_in_pairs(self.messages, may_wait=self._is_paused)
        return self

    @property
    def answer(self):
        return self.state["run"]["answer"]

    @property
    def calls(self):
        """Each stored call's tool and arguments, with its result's status, or None while it waits."""
        status = {one.tool_call_id: one.status for one in self.messages if isinstance(one, ToolMessage)}
        calls = [call for one in self.messages if isinstance(one, AIMessage) for call in one.tool_calls]
        return [(call["name"], *call["args"].values(), status.get(call["id"])) for call in calls]

    def _agent(self, saver):
        options = {name: value for name, value in self._options.items() if name != "is_async"}
        return create_agent(self.model, self._tools, settings=Settings(retry_backoff=0), checkpointer=saver, **options)

    def _send(self, saver, given, options):
        agent = self._agent(saver)
        for message, _ in agent.stream(given, **options):
            self.streamed.append(message)
        self._keep(agent.get_state(THREAD))

    async def _asend(self, given, options):
        async with AsyncSqliteSaver.from_conn_string(self._file) if self._file else _just(self._memory) as saver:
            agent = self._agent(saver)
            async for message, _ in agent.astream(given, **options):
                self.streamed.append(message)
            self._keep(await agent.aget_state(THREAD))

    def _keep(self, snapshot):
        self.state, self._is_paused = snapshot.values, bool(snapshot.next)
        self.questions = [one for task in snapshot.tasks if task.result is None for one in task.interrupts]
        self.asked = [question.value for question in self.questions]


@asynccontextmanager
async def _just(value):
    yield value


def assert_in_pairs(messages, may_wait=False):
    """As providers require: each call is there once, and its result comes before any other message."""
    unanswered, seen = set(), []
    for message in messages:
        if isinstance(message, ToolMessage):
            unanswered.remove(message.tool_call_id)
        else:
            assert not unanswered
            unanswered = {call["id"] for call in getattr(message, "tool_calls", ())}
            seen += unanswered
    assert may_wait or not unanswered
    assert len(seen) == len(set(seen))
