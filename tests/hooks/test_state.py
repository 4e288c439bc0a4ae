import operator
from dataclasses import dataclass
from typing import Annotated, NotRequired

import pytest
from langchain.agents import AgentState
from langchain.agents import create_agent as create_langchain_agent
from langchain.agents.middleware.types import PrivateStateAttr
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.cache.memory import InMemoryCache
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from tests.helpers import request, tool
from tests.hooks.driving import APPROVE, Chat, NativeModel, Notes, agent_of, every_way


@dataclass
class Caller:
    user: str


class Office(MessagesState):
    notes: Annotated[list[str], operator.add]
    owner: str


def whose(runtime: ToolRuntime) -> str:
    return f"{runtime.state.get('owner', 'nobody')} {runtime.context and runtime.context.user}"


def inside_an_office(agent):
    return StateGraph(Office, Caller).add_node("agent", agent).add_edge(START, "agent").compile()


@every_way
def test_state_and_context_reach_a_tool(way):
    chat = Chat(["answer(whose())"] * 2, [whose], way, state_schema=Notes, context_schema=Caller)
    assert chat.say(owner="ann", context=Caller("bo")).answer == "ann bo"
    assert chat.say("Again.", context={"user": "cy"}).answer == "ann cy"


@pytest.mark.parametrize(("schema", "seen"), [(Notes, "ann bo"), (None, "nobody bo")])
@pytest.mark.parametrize("create", [agent_of, create_langchain_agent])
def test_a_subgraph_sees_the_keys_of_its_own_schema_as_in_langchain(create, schema, seen):
    agent = create(NativeModel([("whose", {})], "Done."), [tool(whose)], state_schema=schema)
    out = inside_an_office(agent).invoke(request() | {"owner": "ann"}, context=Caller("bo"))
    assert (out["messages"][2].text, out["owner"]) == (seen, "ann")


class Clashing(AgentState):
    results: Annotated[list[str], operator.add]
    draft: str
    run: int
    progress: float
    questions: list[str]
    answers: list[str]
    ledger: dict


@every_way
def test_the_applications_keys_may_have_the_names_of_ours(way):
    given = {"results": ["a"], "draft": "d", "run": 7, "progress": 0.5, "questions": ["q"], "answers": [], "ledger": {}}

    def revise(runtime: ToolRuntime) -> Command:
        assert {key: runtime.state[key] for key in given} == given
        done = ToolMessage("Revised.", tool_call_id=runtime.tool_call_id)
        return Command(update={"results": ["b"], "draft": interrupt("Which?"), "messages": [done]})

    chat = Chat(["x = revise()\nanswer('ok')"], [revise], way, state_schema=Clashing, interrupt_on={"revise": True})
    chat.say(**given).decide(APPROVE).resume("e")
    assert {key: chat.state[key] for key in given} == given | {"results": ["a", "b"], "draft": "e"}
    assert chat.state["planfold_run"]["answer"] == "ok"


def test_a_private_key_is_for_tools_alone():
    class Secretive(AgentState):
        owner: NotRequired[Annotated[str, PrivateStateAttr]]

    def claim() -> Command:
        return Command(update={"owner": "ann", "unknown": 1, "progress": {}})

    agent = agent_of(["a = whose()\nclaim()\nanswer(a + whose())"], [whose, claim], state_schema=Secretive)
    out = agent.invoke(request() | {"owner": "intruder"})
    assert (out["run"]["answer"], out.keys()) == ("nobody Noneann None", {"messages", "run"})


def test_a_tool_sees_none_of_our_keys():
    def keys(runtime: ToolRuntime) -> str:
        return " ".join(runtime.state)

    assert Chat(["answer(keys())"], [keys]).say().answer == "messages"


def test_an_agent_needs_no_tools(capsys):
    cache = InMemoryCache()
    agent = agent_of(["Hello."], None, name="greeter", cache=cache, debug=True)
    last = agent.invoke(request("Hi"))["messages"][-1]
    assert (last.text, last.name, agent.name, agent.cache) == ("Hello.", "greeter", "greeter", cache)
    assert "[updates]" in capsys.readouterr().out


@every_way
@pytest.mark.parametrize("breakpoint", [{"interrupt_before": ["tools"]}, {"interrupt_after": ["model"]}])
def test_a_breakpoint_shows_each_call_before_it_is_made(way, breakpoint):
    made = []

    def step(n: int) -> int:
        made.append(n)
        return n + 1

    chat = Chat(["answer(step(step(1)))"], [tool(step, "write")], way, **breakpoint).say()
    assert (made, chat.calls) == ([], [("step", 1, None)])
    for _ in range(4):
        chat.send(None)
    assert (made, chat.answer) == ([1, 2], "3")


def test_a_runtime_parameter_is_injected_unless_it_has_another_type():
    def caller(runtime) -> str:
        return runtime.context.user

    def film(runtime: int) -> int:
        return runtime

    chat = Chat(["answer(f'{caller()} {film(90)}')"], [caller, film], context_schema=Caller)
    assert chat.say(context=Caller("bo")).answer == "bo 90"
