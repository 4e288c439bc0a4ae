"""Refusals, filters and errors inside a stream, through each provider's real client."""

import asyncio

import pytest

from planfold.configs import PlanfoldError, Settings
from planfold.graphs import create_agent
from tests.helpers import request, tool
from tests.models.dialects import MODELS, Ending

PLAN = "```plan\npay()\nanswer('Paid.')\n```\n"
STOPS = [
    ("openai", {"reason": "content_filter"}, "content filter"),
    ("openai", {"refusal": "I cannot."}, "refused"),
    ("responses", {"reason": "content_filter"}, "content filter"),
    ("responses", {"refusal": "I cannot."}, 'refused: "I cannot."'),
    ("anthropic", {"reason": "refusal"}, "refused"),
    ("converse", {"reason": "guardrail_intervened"}, "content filter"),
    ("invoke", {"reason": "refusal"}, "refused"),
    ("gemini", {"reason": "SAFETY"}, "content filter"),
]
UNKNOWN = [(dialect, {"reason": "eclipse"}, "eclipse") for dialect in ("openai", "anthropic", "converse", "ollama")]
ERRORS = [
    ("openai", "server_error", "invalid_request_error"),
    ("openai", 502, 400),
    ("openai", "engine_died", "insufficient_quota"),
    ("responses", "rate_limit_exceeded", "invalid_prompt"),
    ("anthropic", "overloaded_error", "invalid_request_error"),
    ("converse", "throttlingException", "validationException"),
    ("invoke", "modelStreamErrorException", "validationException"),
    ("ollama", "any", None),
    ("gemini", 503, 400),
]


def run(server, dialect, replies, is_async=False, **settings):
    server.replies, paid = replies, []
    name, options = server.named(dialect)
    settings = Settings(model_options=options, retry_backoff=0, **settings)
    agent = create_agent(name, [tool(lambda: paid.append(1), "write", "pay")], settings=settings)
    return (asyncio.run(agent.ainvoke(request())) if is_async else agent.invoke(request()))["run"] | {"paid": paid}


@pytest.mark.parametrize(("dialect", "ending", "cause"), STOPS)
def test_a_plan_that_was_stopped_makes_no_write(dialects, dialect, ending, cause):
    record = run(dialects, dialect, [Ending(PLAN, **ending)], max_repairs=0)
    assert (record["paid"], record["status"]) == ([], "failed") and cause in record["answer"]


@pytest.mark.parametrize(("dialect", "ending", "cause"), STOPS + UNKNOWN)
def test_an_answer_that_was_stopped_says_so(dialects, dialect, ending, cause):
    answer = run(dialects, dialect, [Ending("The first step is to", **ending)])["answer"]
    assert answer.startswith("The first step is to") and "not whole" in answer and cause in answer


@pytest.mark.parametrize(("dialect", "ending", "cause"), [*STOPS, ("gemini", {"refusal": "SAFETY"}, "content filter")])
def test_a_refusal_with_no_text_fails_the_run_and_is_not_asked_again(dialects, dialect, ending, cause):
    record = run(dialects, dialect, [Ending(**ending)])
    assert record["status"] == "failed" and cause in record["error"] and len(dialects.requests) == 1


def test_a_refusal_to_word_the_results_fails_the_run_and_keeps_them(dialects):
    record = run(dialects, "anthropic", ["```plan\nx = pay()\n```", Ending(reason="refusal")])
    assert record["status"] == "failed" and "refused" in record["error"] and record["paid"] == [1]


@pytest.mark.parametrize(("dialect", "reason"), [("ollama", "length"), ("responses", "max_output_tokens")])
def test_a_limit_is_told_from_a_filter(dialects, dialect, reason):
    assert "at a limit" in run(dialects, dialect, [Ending("It is", reason)])["answer"]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("dialect", "passing"), [case[:2] for case in ERRORS])
def test_an_error_inside_a_stream_is_tried_again(dialects, dialect, passing, is_async):
    record = run(dialects, dialect, [Ending(error=passing), PLAN], is_async)
    assert (record["answer"], record["paid"]) == ("Paid.", [1]) and "It broke" in record["calls"][0]["error"]


@pytest.mark.parametrize(("dialect", "lasting"), [(case[0], case[2]) for case in ERRORS if case[2]])
def test_an_error_that_would_come_again_is_raised_at_once(dialects, dialect, lasting):
    with pytest.raises(PlanfoldError, match="It broke") as raised:
        run(dialects, dialect, [Ending(error=lasting)])
    assert len(dialects.requests) == 1 and "server is running" not in str(raised.value)


@pytest.mark.parametrize("dialect", MODELS)
def test_a_stream_that_just_ends_is_not_a_whole_reply(dialects, dialect):
    assert run(dialects, dialect, [Ending("It is 4", is_dropped=True), "It is 42."])["answer"] == "It is 42."
