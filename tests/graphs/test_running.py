import asyncio
import json
import threading

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from planfold.configs import UsageError
from tests.helpers import PATIENCE, agent_for, ask, request, statuses

pytestmark = pytest.mark.parametrize("strategy", ["llmcompiler", "rewoo"])
PLAN = 'a = height("A")\nb = height("BB")\njoin()'


def height(name: str) -> int:
    return 10 * len(name)


async def last(items):
    return [item async for item in items][-1]


async def inside_a_loop(agent):
    return agent.invoke(request())


WAYS = {
    "invoke": lambda agent: agent.invoke(request()),
    "ainvoke": lambda agent: asyncio.run(agent.ainvoke(request())),
    "stream": lambda agent: list(agent.stream(request(), stream_mode="values"))[-1],
    "astream": lambda agent: asyncio.run(last(agent.astream(request(), stream_mode="values"))),
    "batch": lambda agent: agent.batch([request()])[0],
    "invoke in a loop": lambda agent: asyncio.run(inside_a_loop(agent)),
    "one node at a time": lambda agent: agent.invoke(request(), {"max_concurrency": 1}),
    "one node at a time, async": lambda agent: asyncio.run(agent.ainvoke(request(), {"max_concurrency": 1})),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_in_gives_the_answer_and_the_record(strategy, way):
    agent, model = agent_for([PLAN, "BB is taller."], [height], strategy)
    out = WAYS[way](agent)
    run = json.loads(json.dumps(out["run"]))
    assert out["messages"][-1].text == run["answer"] == "BB is taller."
    assert [(task["args"], task["result"]) for task in run["tasks"]] == [({"name": "A"}, 10), ({"name": "BB"}, 20)]
    assert (run["version"], run["tools"], run["plans"], run["usage"]["model_calls"]) == (1, ["height"], [PLAN], 2)
    assert run["usage"]["estimated"] and run["usage"]["input_tokens"] > 0
    assert "<data>20</data>" in model.prompts[1]


def test_an_agent_is_usable_as_a_subgraph(strategy):
    agent, _ = agent_for([PLAN, "Done."], [height], strategy)
    parent = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile()
    assert parent.invoke(request())["messages"][-1].text == "Done."


def test_64_blocking_tools_run_at_once(strategy):
    together = threading.Barrier(64)

    def meet(n: int) -> int:
        together.wait(PATIENCE)
        return n

    assert ask(["answer(sum(parallel(meet(n) for n in range(64))))"], [meet], strategy=strategy)["answer"] == "2016"


def test_a_failure_skips_the_calls_after_it(strategy):
    def fetch() -> str:
        raise RuntimeError("disk on fire")

    run = ask(['a = fetch()\nb = height(a)\nc = height("C")', "It failed."], [fetch, height], strategy=strategy)
    assert statuses(run) == {"a": "error", "b": "skipped", "c": "skipped"}
    assert "disk on fire" in run["prompts"][1]


def test_answer_needs_no_joiner_unless_it_is_empty(strategy):
    assert ask(["answer(f\"{height('A')} m\")"], [height], strategy=strategy)["answer"] == "10 m"
    plan = 'answer([n for n in [height("A")] if n > 99])'
    assert ask([plan, "None is."], [height], strategy=strategy)["answer"] == "None is."


def test_a_large_result_reaches_the_next_tool_whole_and_the_model_in_part(strategy):
    def dump() -> str:
        return "lorem ipsum. " * 400_000

    run = ask(["a = dump()\nb = height(a)\njoin(a, b)", "Done."], [dump, height], strategy=strategy)
    assert run["tasks"][1]["result"] == 52_000_000
    assert len(run["prompts"][1]) < 4 * 128_000 and "left out]" in run["prompts"][1]


def test_front_ends_get_calls_results_and_the_answer_but_no_plan(strategy):
    agent, _ = agent_for([PLAN, ["BB is ", "taller."]], [height], strategy)
    messages = [message for message, _ in agent.stream(request(), stream_mode="messages")]
    assert [m.text for m in messages if isinstance(m, AIMessage) and m.text] == ["BB is ", "taller."]
    calls = [call["id"] for m in messages if isinstance(m, AIMessage) for call in m.tool_calls]
    assert len(calls) == 2 and sorted(calls) == sorted(m.tool_call_id for m in messages if m.type == "tool")


def test_custom_events_tell_the_whole_run(strategy):
    agent, _ = agent_for([PLAN, "Done."], [height], strategy)
    events = list(agent.stream(request(), stream_mode="custom"))
    assert list(dict.fromkeys(event["type"] for event in events)) == ["tools", "plan_text", "task", "answer"]
    assert [e["status"] for e in events if e.get("step") == "a"] == ["waiting", "running", "ok"]
    assert "".join(e["text"] for e in events if e["type"] == "plan_text") == PLAN


def test_an_empty_request_is_refused(strategy):
    with pytest.raises(UsageError, match="empty"):
        ask([], text=" ", strategy=strategy)


def test_200_runs_at_once_share_nothing(strategy):
    agent, _ = agent_for(lambda prompt: f'answer(height("{prompt.rpartition(" ")[2]}"))', [height], strategy)

    async def all_at_once():
        return await asyncio.gather(*(agent.ainvoke(request("x" * n)) for n in range(1, 201)))

    assert [int(out["run"]["answer"]) for out in asyncio.run(all_at_once())] == list(range(10, 2001, 10))
