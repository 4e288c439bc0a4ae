import asyncio

import pytest

from planfold.configs import PlanfoldError, Settings, UsageError
from planfold.graphs import create_agent
from tests.helpers import ask, statuses, tool
from tests.openai_server import Refusal, Text


@pytest.fixture(params=["invoke", "ainvoke"])
def run(request, openai):
    """Runs the real ChatOpenAI client against a script, and gives the record with the calls that were `made`."""

    def run(*replies, model="openai:gpt-4o-mini", result="found", **settings):
        made, openai.replies = [], list(replies)

        def look(what: str) -> str:
            made.append(what)
            return result

        def erase(id: int) -> None:
            made.append(id)

        agent = create_agent(model, [look, tool(erase, "write")], settings=Settings(retry_backoff=0, **settings))
        given = {"messages": [("user", "Look.")]}
        out = agent.invoke(given) if request.param == "invoke" else asyncio.run(agent.ainvoke(given))
        return out["run"] | {"made": made}

    return run


@pytest.mark.parametrize("usage", ["last", "running"])
def test_usage_and_cost_come_from_the_provider(run, usage):
    record = run(Text('a = look("x")\njoin()', usage=usage), Text("It was found.", usage=usage))
    cost = record["usage"].pop("cost")
    counts = {
        "model_calls": 2,
        "input_tokens": 200,
        "output_tokens": 20,
        "cached_tokens": 80,
        "cache_write_tokens": 0,
        "estimated": False,
    }
    assert (record["answer"], record["usage"]) == ("It was found.", counts) and 0 < cost < 0.001


def test_missing_usage_is_estimated_and_an_unknown_price_is_unknown(run):
    usage = run(Text("Hello there.", usage=None), model="openai:own-model")["usage"]
    assert usage["estimated"] and usage["input_tokens"] > 0 and usage["output_tokens"] > 0 and usage["cost"] is None


@pytest.mark.parametrize(
    "fault", [Refusal(429, headers={"Retry-After": "0.01"}), Refusal(503), Text("Late", stall=9), Text("It w", None)]
)
def test_a_passing_fault_is_survived_with_no_call_repeated(run, fault):
    record = run('a = look("x")', fault, "It was found.", model_timeout=2)
    assert (record["answer"], record["made"]) == ("It was found.", ["x"])


@pytest.mark.parametrize("finish", [None, "length"])
def test_a_plan_that_is_cut_short_is_not_taken_for_whole(run, finish):
    record = run(Text('a = look("x")\nb = erase(1)\nc = erase(12)', finish), 'a = look("x")\nb = erase(123)', "Done.")
    assert record["made"] == ["x", 123]


def test_a_prompt_that_is_too_long_is_shrunk(run, openai):
    too_long = Refusal(400, "This model's maximum context length is 2048 tokens")
    assert run('a = look("x")', too_long, "Done.", result="word " * 9000)["answer"] == "Done."
    assert len(openai.prompt(2)) < len(openai.prompt(1)) / 2
    with pytest.raises(PlanfoldError, match="too long"):
        run(*[too_long] * 3)


def test_a_wrong_key_is_named_but_not_shown(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    with pytest.raises(PlanfoldError, match="Check the API key") as caught:
        run(Refusal(401, "Incorrect key sk-not-a-real-key"))
    assert "sk-not" not in str(caught.value)


def test_each_role_can_have_its_own_model(run, openai):
    run('a = llm("Say hi")', "hi", "Done.", joiner_model="openai:joiner", llm_model="openai:worker")
    assert [body["model"] for body in openai.requests] == ["gpt-4o-mini", "worker", "joiner"]


@pytest.mark.parametrize("budget", [{"max_model_calls": 1}, {"max_tokens": 500}, {"max_cost": 0.00009}])
def test_a_model_budget_ends_the_run_with_what_it_has(run, budget):
    record = run('a = look("x")', result="found " * 400, **budget)
    assert [record["budget"]] == list(budget) and "found" in record["answer"] and record["budget"] in record["answer"]


def test_a_cost_budget_needs_a_known_price(run):
    with pytest.raises(UsageError, match="price"):
        run(model="openai:own-model", max_cost=1)


def test_the_tool_call_budget_stops_further_calls():
    record = ask(["a = one()\nb = one()", "Half."], [tool(lambda: 1, name="one")], max_tool_calls=1)
    assert (statuses(record), record["budget"]) == ({"a": "ok", "b": "skipped"}, "max_tool_calls")


def test_the_time_budget_stops_a_slow_call():
    async def slow() -> None:
        await asyncio.sleep(600)

    record = ask(["a = slow()"], [tool(slow, "read")], max_seconds=1)
    assert (record["budget"], statuses(record)) == ("max_seconds", {"a": "error"})


def test_a_secret_in_a_result_reaches_no_prompt_or_record(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "swordfish-123")
    record = ask(["a = leak()", "Done."], [tool(lambda: {"token": "swordfish-123"}, name="leak")])
    assert "swordfish" not in str(record) and "[redacted]" in record["prompts"][1]
