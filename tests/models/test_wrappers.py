"""Models that LangChain has wrapped: each is called, named, priced and marked as itself."""

import asyncio
import json

import pytest
from langchain.chat_models import init_chat_model
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import ConfigurableField, RunnableLambda

from planfold.configs import PlanfoldError, Settings, UsageError
from planfold.graphs import create_agent
from planfold.models import ScriptedModel, load_model
from planfold.models.providers.prices import find_price
from planfold.models.providers.usage import Tokens
from planfold.models.reply import Reply
from planfold.models.streaming import Model, Prompt
from tests.helpers import request, tool
from tests.models.dialects import Ending

CLAUDE, GPT = "claude-sonnet-4-6", "gpt-6-luna"
DOWN = Ending(error="overloaded_error")


def look() -> str:
    """Look around."""
    return "a mug"


def run(model, /, tools=(look,), is_async=False, system_prompt=None, settings=None, **chosen):
    settings = Settings(model_retries=0, **settings or {})
    agent = create_agent(model, tools, system_prompt=system_prompt, settings=settings)
    given = request(), {"configurable": chosen}
    return (asyncio.run(agent.ainvoke(*given)) if is_async else agent.invoke(*given))["run"]


def test_a_bare_name_finds_its_provider(dialects):
    dialects.replies = ["Hello."]
    assert run(GPT)["calls"][0]["model"] == GPT and dialects.requests[0]["stream_options"]["include_usage"]
    assert load_model("amazon.nova-lite-v1:0").model_id == "amazon.nova-lite-v1:0"
    assert load_model("bedrock-converse:amazon.nova-lite-v1:0").model_id == "amazon.nova-lite-v1:0"


@pytest.mark.parametrize("name", ["gtp", "openai:", ""])
def test_a_name_that_says_no_provider_is_refused(name):
    with pytest.raises(UsageError, match="provider:name"):
        load_model(name)


def test_bound_options_and_tools_are_sent(dialects):
    dialects.replies = ["Hello."]
    record = run(load_model("openai:gateway-large").bind_tools([look]).bind(seed=7, model="gateway-small"))
    sent = dialects.requests[0]
    assert (sent["seed"], sent["tools"][0]["function"]["name"]) == (7, "look")
    assert sent["model"] == record["calls"][0]["model"] == "gateway-small"


def test_a_prompts_own_tools_replace_bound_ones(dialects):
    dialects.replies = ["Hello."]
    model = Model(load_model("openai:gateway-small").bind_tools([look], tool_choice="look").bind(seed=7), Settings())
    prompt = Prompt([HumanMessage("Hi")], tools=[tool(lambda: 1, name="count")])
    asyncio.run(Reply(lambda: lambda text: None).read(model.stream(prompt, {}, blocking=True), None))
    sent = dialects.requests[0]
    assert [t["function"]["name"] for t in sent["tools"]] == ["count"]
    assert sent["seed"] == 7 and "tool_choice" not in sent


def test_a_bound_config_reaches_the_call():
    seen = []

    class Watcher(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, tags, **rest):
            seen.append(tags)

    run(ScriptedModel(["Hello."]).with_config(tags=["ours"], callbacks=[Watcher()]))
    assert len(seen) == 1 and {"ours", "nostream"} <= set(seen[0])


@pytest.mark.parametrize("is_async", [False, True])
def test_a_fallback_is_named_priced_and_marked_as_itself(dialects, is_async):
    dialects.replies = [DOWN, "Hello."]
    marked = SystemMessage([{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}])
    record = run(load_model(CLAUDE).with_fallbacks([load_model(GPT)]), is_async=is_async, system_prompt=marked)
    first, second = map(json.dumps, dialects.requests)
    assert "cache_control" in first and "cache_control" not in second and "Be brief." in second
    (call,) = record["calls"]
    assert (call["model"], call["input_tokens"], record["answer"]) == (GPT, 100, "Hello.")
    assert call["cost"] == find_price("openai", GPT)(Tokens(100, 10))


def test_a_fallback_gets_its_own_marks(dialects):
    dialects.replies = ["Hello."]
    run(ScriptedModel([RuntimeError("down")]).with_fallbacks([load_model(CLAUDE)]))
    assert "cache_control" in json.dumps(dialects.requests[0])


@pytest.mark.parametrize("failure", [RuntimeError("down"), 30.0])
def test_a_plan_that_breaks_off_or_stalls_is_replaced_by_the_fallbacks(failure):
    paid = []
    first = ScriptedModel([["```plan\npay(1)\n", failure]])
    model = first.with_fallbacks([ScriptedModel(["```plan\npay(2)\nanswer('Paid.')\n```"])])
    pay = tool(lambda amount: paid.append(amount), "write", "pay")
    assert run(model, [pay], is_async=True, settings={"model_timeout": 1})["answer"] == "Paid." and paid == [2]


def test_when_all_fail_the_first_error_is_reported():
    model = ScriptedModel([RuntimeError("first")]).with_fallbacks([ScriptedModel([RuntimeError("second")])])
    with pytest.raises(PlanfoldError, match="first"):
        run(model)


def test_only_the_named_errors_lead_to_a_fallback():
    spare = ScriptedModel(["Hello."])
    with pytest.raises(PlanfoldError, match="down"):
        run(ScriptedModel([RuntimeError("down")]).with_fallbacks([spare], exceptions_to_handle=(KeyError,)))
    assert spare.prompts == []


def test_a_function_can_be_the_last_fallback():
    model = ScriptedModel([RuntimeError("down")]).with_fallbacks([RunnableLambda(lambda _: AIMessage("Try later."))])
    assert run(model)["answer"] == "Try later."


def test_a_chain_that_gives_no_message_is_refused():
    with pytest.raises(PlanfoldError, match="not a message"):
        run(ScriptedModel(["Hello."]) | StrOutputParser())


@pytest.mark.parametrize(("errors", "calls"), [([KeyError()] * 2, 3), ([KeyError()] * 3, 3), ([OSError()], 1)])
def test_retries_follow_their_own_policy_before_a_fallback(errors, calls):
    first = ScriptedModel([*errors, "First."])
    retried = first.with_retry(retry_if_exception_type=(KeyError,), exponential_jitter_params={"max": 0})
    answer = run(retried.with_fallbacks([ScriptedModel(["Second."])]))["answer"]
    assert (answer, len(first.prompts)) == ("First." if len(errors) == 2 else "Second.", calls)


def test_fields_and_alternatives_are_chosen_by_each_calls_config(dialects):
    dialects.replies = ["Hello."] * 3
    model = load_model(GPT).configurable_fields(model_name=ConfigurableField("name"))
    model = model.configurable_alternatives(ConfigurableField("maker"), claude=load_model(CLAUDE))
    names = [run(model, **chosen)["calls"][0]["model"] for chosen in ({}, {"name": "gpt-6-sol"}, {"maker": "claude"})]
    assert names == [sent["model"] for sent in dialects.requests] == [GPT, "gpt-6-sol", CLAUDE]
    assert ["cache_control" in json.dumps(sent) for sent in dialects.requests] == [False, False, True]
    with pytest.raises(PlanfoldError, match="Unknown alternative"):
        run(model, maker="nobody")


@pytest.mark.parametrize("default", [None, GPT])
def test_init_chat_model_is_chosen_by_each_calls_config(dialects, default):
    dialects.replies = ["Hello."] * 2
    model = init_chat_model(default, configurable_fields=("model",))
    for name in (CLAUDE, GPT):
        assert run(model, model=name, settings={"max_cost": 1})["calls"][0]["model"] == name
    with pytest.raises(PlanfoldError, match="price of 'qwen3' is unknown"):
        run(model, model="ollama:qwen3", settings={"max_cost": 1})


def test_a_config_that_names_no_model_is_refused():
    with pytest.raises(PlanfoldError, match="chooses no model"):
        run(init_chat_model())


def test_max_cost_needs_the_price_of_every_fallback(dialects):
    with pytest.raises(UsageError, match="price of 'scripted' is unknown"):
        run(load_model(GPT).with_fallbacks([ScriptedModel([])]), settings={"max_cost": 1})


def test_a_scripted_model_with_tools_keeps_its_script():
    model = ScriptedModel(["One.", "Two."])
    assert [model.bind_tools([look], tool_choice="any").invoke("a").text, model.invoke("b").text] == ["One.", "Two."]
    assert model.prompts == ["a", "b"]
