import asyncio
import os
import re
from functools import wraps
from typing import TypedDict

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tools import BaseTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph import StateGraph
from langgraph.types import Command, interrupt

from planfold.configs import PlanfoldError, Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel, langgraph_compat
from tests.helpers import ROOT, ask, request, tool
from tests.tools.helpers import described

THREAD = {"configurable": {"thread_id": "1"}}


class State(TypedDict, total=False):
    value: str


def graph_of(first, checkpointer=None, second=lambda state: None):
    graph = StateGraph(State).add_sequence([("first", first), ("second", second)])
    return graph.set_entry_point("first").compile(checkpointer)


@pytest.mark.parametrize(("key", "words"), [("CHECKPOINTER_KEY", "recover from a crash"), ("CALL_KEY", "Ctrl-C")])
def test_a_private_name_that_is_gone_fails_the_run_before_any_call(monkeypatch, key, words):
    monkeypatch.setattr(langgraph_compat, key, "__renamed")
    made = []
    with pytest.raises(PlanfoldError, match=words):
        ask(["answer(pay())"], [tool(lambda: made.append(1), "write", "pay")])
    assert made == []


@pytest.mark.parametrize("durability", ["exit", "sync"])
def test_a_nodes_config_has_the_private_keys(durability):
    def read(config):
        with langgraph_compat.when_graph_stops(config):
            return (
                langgraph_compat.checkpointer_of(config),
                langgraph_compat.stores_only_at_exit(config),
                list(langgraph_compat.open_checkpoints(config)),
            )

    saver, seen = InMemorySaver(), []
    graph_of(lambda state, config: seen.append(read(config)), saver).invoke({}, THREAD, durability=durability)
    assert seen == [(saver, durability == "exit", [""])]


@pytest.mark.parametrize("mode", ["messages", "values"])
def test_a_stream_of_messages_is_recognised(mode):
    seen = []
    graph = graph_of(lambda state, config: seen.append(langgraph_compat.streams_messages(config)))
    list(graph.stream({}, stream_mode=mode))
    assert seen == [mode == "messages"]


def test_a_calls_scope_has_its_own_answers_and_its_subgraphs_checkpoints():
    begun = []
    inner = graph_of(lambda state: begun.append(1), None, lambda state: {"value": interrupt("Inner?")})

    def call(config, work, answers, inner_answers):
        scoped, asked_itself = langgraph_compat.scope_of_a_call(config, "call", answers, inner_answers)
        token = var_child_runnable_config.set(scoped)
        try:
            return work()
        except GraphInterrupt as pause:
            return pause.args[0][0], asked_itself()
        finally:
            var_child_runnable_config.reset(token)

    def node(state, config):
        assert [call(config, lambda: interrupt("Own?"), [answer], {}) for answer in "ab"] == ["a", "b"]
        assert call(config, lambda: interrupt("Own?"), [], {})[1] is True
        question, is_own = call(config, lambda: inner.invoke({}), [], {})
        assert (question.value, is_own) == ("Inner?", False)
        return call(config, lambda: inner.invoke({}), [], {question.id: "c"})

    assert graph_of(node, InMemorySaver()).invoke({}, THREAD) == {"value": "c"}
    assert begun == [1]


def test_a_tools_scope_fails_clearly_without_the_scratchpad():
    with pytest.raises(PlanfoldError, match="questions apart"):
        langgraph_compat.scope_of_a_call({"configurable": {}}, "call", [], {})


def test_a_commands_writes_are_read():
    assert list(langgraph_compat.writes_of(Command(update={"a": 1, "b": 2}))) == [("a", 1), ("b", 2)]


def test_a_model_is_described_as_langchain_would():
    assert langgraph_compat.infer_provider("gpt-6-luna") == ("gpt-6-luna", "openai")
    with pytest.raises(ValueError, match="provider"):
        langgraph_compat.infer_provider("unheard-of")
    chat = init_chat_model("openai:gpt-6-luna", api_key="any")
    assert langgraph_compat.provider_and_name(chat) == ("openai", "gpt-6-luna")


def test_a_configurable_model_is_resolved_and_kept():
    chat = init_chat_model("openai:one", configurable_fields=["model"], api_key="any")
    models = [langgraph_compat.configured_model(chat, {"configurable": {"model": f"openai:{name}"}}) for name in "aba"]
    assert ([model.model_name for model in models], models[0] is models[2]) == (["a", "b", "a"], True)
    assert [langgraph_compat.is_configurable_model(one) for one in (chat, models[0])] == [True, False]


def test_a_tools_work_is_found_and_wrapped():
    class Blocking(BaseTool):
        def _run(self, text: str):
            return text

    class Waiting(Blocking):
        async def _arun(self, text: str):
            return text

    async def echo(text: str):
        return text

    def noted(work):
        wrapped.append(work)
        return wraps(work)(lambda *arguments, **named: calls.append(1) or work(*arguments, **named))

    wrapped, calls = [], []
    tools = [kind(name="echo", description="") for kind in (Blocking, Waiting)]
    tools += [tool(lambda text: text, name="echo"), tool(echo)]
    assert list(map(langgraph_compat.is_blocking, tools)) == [True, False, True, False]
    assert [langgraph_compat.function_of(one) for one in tools[::3]] == [tools[0]._run, echo]
    copies = [langgraph_compat.with_work_wrapped(one, noted) for one in tools]
    assert [asyncio.run(copy.ainvoke({"text": "hi"})) for copy in copies] == ["hi"] * len(calls) == ["hi"] * 4
    assert wrapped == [tools[0]._run, tools[1]._arun, tools[2].func, echo]


def test_the_nodes_that_a_checkpoint_will_run_are_read_and_changed():
    agent = create_agent(ScriptedModel([]), checkpointer=(saver := InMemorySaver()), interrupt_before=["retriever"])
    agent.invoke(request(), THREAD)
    checkpoint = saver.get(THREAD)
    assert langgraph_compat.due_nodes(checkpoint) == {"retriever"}
    langgraph_compat.redirect(checkpoint, {"retriever"}, "joiner")
    assert langgraph_compat.due_nodes(checkpoint) == {"joiner"}


def test_private_names_are_in_one_file():
    private = re.compile(r"__pregel|checkpoint_map|\._get_ls_params|\._llm_type|(langgraph|langchain\w*)[\w.]*\._\w")
    source = [path for marker in ROOT.glob("*/py.typed") for path in marker.parent.rglob("*.py")]
    assert [path.name for path in source if private.search(path.read_text(encoding="utf-8"))] == ["langgraph_compat.py"]


@pytest.mark.parametrize(("size", "is_small"), [("auto", False), ("capable", False), ("small", True)])
def test_any_model_can_be_given_the_small_models_help(size, is_small):
    model = ScriptedModel(["Hello."])
    create_agent(model, [tool(lambda: 1, name="one")], settings=Settings(model_size=size)).invoke(request("Hi"))
    assert ("llm(" not in model.prompts[0]) is is_small


@pytest.mark.parametrize(("size", "is_small"), [("auto", True), ("capable", False)])
def test_a_capable_model_on_llama_cpp_gets_the_whole_language(openai, size, is_small):
    openai.replies, url = ["Hello."], os.environ["OPENAI_BASE_URL"]
    create_agent(f"local:{url}", [described()], settings=Settings(model_size=size)).invoke(request("Hi"))
    assert ("grammar" in openai.requests[0], "llm(" in openai.prompt(0)) == (is_small, not is_small)
