import pytest

from planfold.configs import PlanfoldError, UsageError
from planfold.graphs import load_plan, save_plan
from tests.helpers import agent_for, ask, request, tool


def forecast(city: str, days: int) -> str:
    return f"{city}: {days} dry days"


PLAN = 'a = forecast(city="Oslo", days=3)\nanswer(a)'
# As the first release wrote it. Every later one must read it.
VERSION_1 = '+++\nversion = 1\nrequest = "{city}?"\n[parameters]\ncity = "Oslo"\n+++\nanswer(forecast(city, 2))\n'


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "job.plan"
    assert save_plan(ask([PLAN], [forecast], "Forecast for Oslo, 3 days"), path) == {"city": "Oslo", "days": 3}
    return path


def rerun(path, tools=(forecast,), interrupt_on=None, **values):
    return agent_for([], tools, interrupt_on=interrupt_on)[0].invoke(load_plan(path, **values))["run"]


def test_a_saved_plan_runs_with_new_values_and_no_model(saved):
    run = rerun(saved, city='Ba"ri\n', days="5")
    assert (run["answer"].split(), run["usage"]["model_calls"]) == (['Ba"ri', ":", "5", "dry", "days"], 0)


def test_a_value_that_was_given_by_position_is_named_after_its_argument(tmp_path):
    run = ask(['answer(forecast("Oslo", 3))'], [forecast], "Forecast for Oslo, 3 days")
    assert save_plan(run, tmp_path / "job.plan") == {"city": "Oslo", "days": 3}


def test_version_1_opens(tmp_path):
    (tmp_path / "old.plan").write_text(VERSION_1)
    assert rerun(tmp_path / "old.plan")["answer"] == "Oslo: 2 dry days"


def test_a_file_saved_on_windows_runs_the_same(saved):
    saved.write_bytes(saved.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert rerun(saved)["answer"] == "Oslo: 3 dry days"


def test_approvals_hold_for_a_saved_plan(saved):
    assert rerun(saved, interrupt_on={"forecast": True})["status"] == "paused"


def test_a_changed_schema_is_caught_before_anything_runs(saved):
    def forecast(city: str, days: int, unit: str = "C") -> str:
        raise AssertionError

    with pytest.raises(PlanfoldError, match="forecast has changed"):
        rerun(saved, [forecast])


@pytest.mark.parametrize(("values", "words"), [({"citi": "x"}, "Did you mean 'city'"), ({"days": "x"}, "a number")])
def test_a_wrong_parameter_is_named(saved, values, words):
    with pytest.raises(UsageError, match=words):
        load_plan(saved, **values)


def cache(effect="read"):
    agent, _ = agent_for(lambda prompt: PLAN, [tool(forecast, effect)], plan_cache=True)

    def say(text, scope="ann"):
        return agent.invoke(request(text), {"configurable": {"plan_cache_scope": scope}})["run"]

    say("Dry forecast for Oslo, 3 days")
    return say


def test_the_cache_serves_a_request_with_other_values():
    run = cache()("Dry forecast for New York, 5 days")
    assert (run["answer"], run["usage"]["model_calls"]) == ("New York: 5 dry days", 0)


@pytest.mark.parametrize(
    ("text", "scope", "effect"),
    [
        ("Wet forecast for Bari, 5 days", "ann", "read"),
        ("Dry forecast for anywhere but Bari, 5 days", "ann", "read"),
        ("Dry forecast for Bari, not Rome, 5 days", "ann", "read"),
        ("Dry forecast for Bari, 5 days", "bob", "read"),
        ("Dry forecast for Bari, 5 days", None, "read"),
        ("Dry forecast for Bari, 5 days", "ann", "write"),
        ("Dry forecast for Bari, 5 days", "ann", None),
    ],
)
def test_the_cache_misses_when_in_doubt(text, scope, effect):
    assert cache(effect)(text, scope)["usage"]["model_calls"] == 1
