import pytest

from planfold.compare import compare
from planfold.compare.bill import tariff_for
from planfold.compare.intervals import Ratio, share
from planfold.compare.metering import Metered
from planfold.models import ScriptedModel
from tests.compare.logs import RIGHT, USUAL, planner, shop, turn, write_log


def test_the_rule_for_the_cache():
    calls = [Metered("planner", 2000, 10, 1500, 0, None), Metered("joiner", 2100, 10, 1500, 2000, None)]
    tariff = tariff_for(dict.fromkeys(["planner", "joiner", "look"]))
    assert tariff.bill(calls, True)["bill"] == 2000 * 1.25 + 200 + 125 + 100
    assert tariff.bill(calls, True)["warm_bill"] == 150 + 500 * 1.25 + 200 + 125 + 100
    assert tariff.bill([Metered("look", 2000, 1, 1500, 0, None)], True)["warm_bill"] == 2005


def test_both_sides_read_earlier_turns_from_the_cache(tmp_path):
    logged = [*turn(request="word " * 4000), *turn(request="Thanks.")]
    comparison = compare(write_log(tmp_path, logged), shop()[0], ScriptedModel(lambda prompt: "Fine."))
    first, second = comparison.turns()
    for side in ("log", "planfold"):
        assert first[side]["cached_tokens"] == 0
        assert 5000 < second[side]["cached_tokens"] < second[side]["input_tokens"]
    assert "is an estimate" in str(comparison) and "token units" in str(comparison)


def test_reported_usage_is_priced_in_dollars(tmp_path, openai):
    openai.replies = planner(RIGHT)
    usage = {"usage": {"prompt_tokens": 3, "completion_tokens": 1}}
    logged = [message | usage if message["role"] == "assistant" else message for message in USUAL]
    comparison = compare(write_log(tmp_path, *[logged] * 5), shop()[0], "openai:gpt-4o")
    summary = comparison.summary
    assert (summary["unit"], summary["estimated_turns"], summary["log"]["input_tokens"]) == ("USD", 0, 60)
    assert summary["log"]["bill"] == pytest.approx((60 * 2.5 + 20 * 10) / 1e6)
    assert "Planfold is dearer." in str(comparison)


def test_intervals():
    assert share(8, 10)["interval"] == pytest.approx([0.490, 0.943], abs=0.001)
    ratio = Ratio()
    for number in range(100):
        ratio.add(1 + 2 * (number % 2), 1)
    assert ratio.result()["interval"] == pytest.approx([1.8, 2.2], abs=0.03)
