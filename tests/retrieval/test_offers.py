"""What the planner is offered from a large catalogue, and what it gets when that was not enough."""

import pytest
from langchain_core.tools import StructuredTool

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.retrieval import ToolIndex

from ..helpers import request, tool
from .helpers import Counting, make, office

LARGE = {"catalogue_tokens": 0, "index_tokens": 0, "second_look": False}


def run_with(replies, tools, text, embeddings=None, **settings):
    model = ScriptedModel(replies)
    index = ToolIndex(tools, embeddings=embeddings or Counting())
    result = create_agent(model, index, settings=Settings(**LARGE | settings)).invoke(request(text))
    return result, model.prompts


def refund_tool(paid):
    def refund(amount: int) -> str:
        """Pay back. The amount is given in cents."""
        paid.append(amount)
        return "ok"

    return tool(refund, "write")


def test_a_write_waits_for_its_documentation():
    paid = []
    replies = ["refund(amount=5)", 'refund(amount=500)\nanswer("Paid.")']
    result, prompts = run_with(replies, [*office(), refund_tool(paid)], "The weather forecast", max_tools=2)
    assert "given in cents" not in prompts[0]
    assert "given in cents" in prompts[1]
    assert paid == [500]
    assert result["messages"][-1].text == "Paid."


def test_a_write_waits_for_the_documentation_of_a_read_that_feeds_it():
    paid = []

    def owed() -> int:
        """Counted in whole euros."""
        return 5

    tools = [*office(), refund_tool(paid), tool(owed, "read")]
    replies = ["refund(amount=owed())", 'refund(amount=owed() * 100)\nanswer("Paid.")']
    _, prompts = run_with(replies, tools, "The weather forecast", max_tools=2, pinned_tools=["refund"])
    assert "whole euros" not in prompts[0]
    assert "whole euros" in prompts[1]
    assert paid == [500]


def test_a_guessed_read_runs_but_the_model_words_the_answer_with_its_documentation():
    def balance() -> int:
        """Counted in cents."""
        return 500

    replies = ['answer(f"{balance()} euros")', "5 euros"]
    result, prompts = run_with(replies, [*office(), tool(balance, "read")], "The weather forecast", max_tools=2)
    assert "Counted in cents" not in prompts[0]
    assert "Counted in cents" in prompts[1]
    assert "500" in prompts[1]
    assert result["messages"][-1].text == "5 euros"


def test_doubtful_tools_are_only_named():
    padding = " Rates and terms are in the handbook." * 40
    rivals = [make(f"forecast_{number}", f"The weather forecast, kind {number}.{padding}") for number in range(12)]
    _, [prompt] = run_with(["Sunny."], [*office(), *rivals], "The weather forecast for a city")
    [line] = [line for line in prompt.splitlines() if line.startswith("Other tools: ")]
    named = line.removeprefix("Other tools: ").split(", ")
    assert sum(name.startswith("forecast_") for name in named) >= 5
    assert not any(f"{name}(" in prompt for name in named)
    assert "get_weather(" in prompt


def test_the_look_up_for_an_argument_comes_with_its_tool():
    tools = [
        make("quote_share", "The price of a share on the market, by its ticker symbol.", "symbol"),
        make("get_symbol_by_name", "The ticker symbol on the market.", "name"),
        *office(),
    ]
    _, [prompt] = run_with(["Up."], tools, "quote share price")
    assert "get_symbol_by_name(" in prompt
    companions = ToolIndex(tools, embeddings=Counting())._finder("hybrid").companions
    specs = ToolIndex(tools, embeddings=Counting()).catalogue.by_name
    assert [choice.spec.name for choice in companions(specs["quote_share"])] == ["get_symbol_by_name"]
    assert not list(companions(specs["get_symbol_by_name"]))


@pytest.mark.parametrize("is_raised", [True, False])
def test_the_step_that_an_error_asks_for_is_retrieved(is_raised, monkeypatch):
    monkeypatch.setenv("CAR_API_KEY", "sk-very-secret-1234")
    embedded = []

    class Noting(Counting):
        def embed_query(self, text):
            embedded.append(text)
            return super().embed_query(text)

    def start_engine() -> dict:
        """Start the engine."""
        error = "Press the brake pedal first. Key: sk-very-secret-1234"
        if is_raised:
            raise ValueError(error)
        return {"error": error}

    tools = [tool(start_engine, "write"), make("press_pedal", "Press brake pedal."), *office()]
    _, prompts = run_with(["start_engine()", "It failed."], tools, "Start the engine", Noting(), max_tools=1)
    assert "press_pedal(" not in prompts[0]
    assert "press_pedal(" in prompts[1]
    assert not any("very-secret" in text for text in embedded)


def test_the_sources_of_a_large_catalogue_are_listed():
    def from_source(source, number):
        schema = {"type": "object", "properties": {}}
        name = f"operation_{source}_with_a_long_name_{number}"
        return StructuredTool(name=name, description=name, args_schema=schema, func=str, metadata={"source": source})

    tools = [from_source(source, number) for source in ("shop", "bank") for number in range(20)]
    _, [prompt] = run_with(["Hello."], tools, "Hello", index_tokens=50)
    assert "Sources of tools: shop (20), bank (20)" in prompt
