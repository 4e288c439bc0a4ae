"""`response_format`, against plans."""

from dataclasses import dataclass

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from pydantic import BaseModel

from tests.hooks.bank import AfterModel, AroundModel, Bank, plan


class Account(BaseModel):
    name: str
    amount: int


@dataclass
class Fault:
    reason: str


ANN, AS_JSON = Account(name="ann", amount=100), '{"name": "ann", "amount": 100}'
ANSWERS = plan('answer({"name": "ann", "amount": balance("ann")})')


@pytest.mark.parametrize("strategy", ["llmcompiler", "rewoo"])
@pytest.mark.parametrize("guards", [[], [AfterModel()], [AroundModel()]])
@pytest.mark.parametrize("wanted", [Account, ProviderStrategy(Account), ToolStrategy(Fault | Account)])
def test_an_answer_that_fits_takes_one_model_call(wanted, guards, strategy):
    bank = Bank([ANSWERS], *guards, response_format=wanted, strategy=strategy, is_async=strategy == "rewoo")
    bank.ask()
    assert (bank.out["structured_response"], len(bank.prompts)) == (ANN, 1)


@pytest.mark.parametrize("guards", [[], [AfterModel()]])
@pytest.mark.parametrize("ending", ['answer("Plenty.")', 'answer({"name": "ann", "amount": "lots"})', ""])
@pytest.mark.parametrize("wanted", [ProviderStrategy(Account), ToolStrategy(Account.model_json_schema())])
def test_any_other_ending_is_put_in_shape_by_the_model(wanted, ending, guards):
    bank = Bank([plan(f'note("x")\n{ending}'), AS_JSON], *guards, response_format=wanted)
    bank.ask()
    assert (dict(bank.out["structured_response"]), bank.writes) == (dict(ANN), ["x"])


def test_words_in_place_of_a_plan_are_put_in_shape():
    bank = Bank(["Ann has 100.", AS_JSON], response_format=Account)
    bank.ask()
    assert bank.out["structured_response"] == ANN


def test_a_run_that_gives_no_response_says_so_and_keeps_none_from_the_turn_before():
    bank = Bank(lambda prompt: "I will not." if "Again" in prompt else ANSWERS, response_format=ToolStrategy(Account))
    bank.ask()
    bank.ask("Again.")
    assert bank.out.get("structured_response") is None


def test_the_response_survives_a_pause():
    text = plan('pay("ann", 1)\nanswer({"name": "ann", "amount": 100})')
    bank = Bank([text], HumanInTheLoopMiddleware({"pay": True}), response_format=Account)
    bank.ask()
    bank.decide({"type": "approve"})
    assert (bank.out["structured_response"], bank.writes) == (ANN, [("ann", 1)])
