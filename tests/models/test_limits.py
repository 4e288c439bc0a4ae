"""Sizes, quotas, pauses and usage, through the real clients."""

import base64
import json

import pytest
from langchain.agents.middleware import wrap_model_call
from langchain_core.embeddings import Embeddings
from langchain_core.messages import HumanMessage

from planfold.configs import PlanfoldError, Settings
from planfold.graphs import create_agent
from planfold.models.providers.media import Limits, within_limits
from planfold.retrieval.embedder import Embedder
from tests.helpers import request, tool
from tests.models.dialects import HOSTED, Ending, Failure
from tests.models.media import PDF, image

SEARCH = {"type": "web_search_20250305", "name": "web_search"}
SEARCHED = [
    {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "Oslo"}},
    {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []},
]
NO_CREDIT = {
    "openai": Failure(429, "You exceeded your current quota.", "insufficient_quota"),
    "responses": Failure(429, "You exceeded your current quota.", "insufficient_quota"),
    "anthropic": Failure(400, "Your credit balance is too low."),
    "gemini": Failure(429, "Quota exceeded for GenerateRequestsPerDayPerProjectPerModel."),
    "converse": Failure(429, "Too many tokens per day."),
}


def named(server, dialect, replies, tools=(), **options):
    server.replies = replies
    name, given = server.named(dialect)
    return create_agent(name, tools, settings=Settings(model_options=given, retry_backoff=0), **options)


@pytest.mark.parametrize("dialect", HOSTED)
def test_no_credit_is_said_at_once(dialects, dialect):
    with pytest.raises(PlanfoldError, match="no credit or quota left"):
        named(dialects, dialect, [NO_CREDIT[dialect]] * 9).invoke(request())
    assert len(dialects.requests) == 1


@pytest.mark.parametrize("has_hook", [False, True])
@pytest.mark.parametrize("dialect", HOSTED)
def test_a_minutes_limit_is_waited_out(dialects, dialect, has_hook):
    busy = Failure(429, "You exceeded your current quota, please check your plan and billing details.")
    middleware = [wrap_model_call(lambda asked, handler: handler(asked))] * has_hook
    run = named(dialects, dialect, [busy, "Fine."], middleware=middleware).invoke(request())["run"]
    assert (run["answer"], len(run["calls"])) == ("Fine.", 2)


@pytest.mark.parametrize("failure", [Failure(429, "Request too large for tokens per min."), Failure(413, "No.")])
@pytest.mark.parametrize("dialect", HOSTED)
def test_a_request_that_is_too_large_is_shrunk(dialects, dialect, failure):
    earlier = [("user", "Tell me more."), ("assistant", "word " * 1000)] * 10
    named(dialects, dialect, [failure, "Fine."]).invoke({"messages": [*earlier, ("user", "Thanks")]})
    refused, accepted = (len(json.dumps(sent)) for sent in dialects.requests)
    assert accepted < 0.6 * refused


def test_a_paused_turn_goes_on_and_is_one_message(dialects):
    replies = [Ending("I will search. ", "pause_turn", blocks=SEARCHED), "It is cold."]
    out = named(dialects, "anthropic", replies, [SEARCH]).invoke(request())
    assert dialects.requests[1]["messages"][-1]["content"][2:] == SEARCHED and not dialects.refusals
    assert (out["run"]["answer"], out["run"]["usage"]["model_calls"]) == ("I will search. It is cold.", 2)
    assert "srvtoolu_1" in json.dumps(out["messages"][-1].content)


def test_a_turn_that_keeps_pausing_is_not_whole(dialects):
    run = named(dialects, "anthropic", [Ending("Wait.", "pause_turn")] * 6).invoke(request())["run"]
    assert "not whole: the provider paused it" in run["answer"] and not dialects.replies


@pytest.mark.parametrize("way", [{}, {"middleware": [wrap_model_call(lambda asked, handler: handler(asked))]}])
def test_a_plan_that_ends_for_an_unknown_reason_makes_no_write(dialects, way):
    paid = []
    replies = [Ending("```plan\npay()\n```\n", "OTHER"), "I could not."]
    named(dialects, "gemini", replies, [tool(lambda: paid.append(1), "write", "pay")], **way).invoke(request())
    assert paid == [] and "OTHER" in json.dumps(dialects.requests[-1])


def test_an_unknown_reason_with_no_text_fails_the_run(dialects):
    replies = ["```plan\nx = look()\n```", Ending(reason="OTHER")]
    run = named(dialects, "gemini", replies, [tool(lambda: 1, "read", "look")]).invoke(request())["run"]
    assert run["status"] == "failed" and "OTHER" in run["error"]


@pytest.mark.parametrize("last", [5300, 4990])
def test_geminis_usage_is_its_last_count(dialects, last):
    usage = named(dialects, "gemini", [Ending("Hello.", counts=(5000, last))]).invoke(request())["run"]["usage"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["estimated"]) == (last, 10, False)


def fitted(blocks, **limits):
    return within_limits([HumanMessage(blocks)], Limits(**limits))[0].content


def test_a_heavy_image_is_compressed_and_keeps_its_mark():
    heavy = image(300, 300, is_noise=True) | {"cache_control": {"type": "ephemeral"}}
    note, sent = fitted([heavy], image_size=30_000)
    assert "from 300x300" in note["text"] and len(sent["base64"]) <= 30_000 and "cache_control" in sent


@pytest.mark.parametrize(
    "written",
    [
        lambda data: {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}},
        lambda data: {"type": "image", "source_type": "base64", "mime_type": "image/png", "data": data},
        lambda data: {"image": {"format": "png", "source": {"bytes": base64.b64decode(data)}}},
    ],
)
def test_an_image_in_a_providers_own_form_is_scaled_too(written):
    assert "from 200x10 to 100x5" in fitted([written(image(200, 10)["base64"])], side=100)[0]["text"]


def test_the_oldest_make_way_in_a_full_request():
    old, new = image(50, 50, is_noise=True), image(51, 50, is_noise=True)
    note, kept = fitted([old, new], request_size=len(new["base64"]) + 100)
    assert "would be too large" in note["text"] and kept == new


def test_what_a_provider_cannot_take_is_named():
    address = {"type": "image", "url": "http://127.0.0.1/a.png"}
    notes = fitted([PDF, address], file_size=10, takes_urls=False)
    assert "file here" in notes[0]["text"] and "image here" in notes[1]["text"]


class Hosted(Embeddings):
    def __init__(self, model):
        self.model = model
        self.batches = []

    def embed_documents(self, texts):
        self.batches.append(texts)
        return [[1.0, len(text)] for text in texts]

    def embed_query(self, text):
        return self.embed_documents([text])[0]


# From langchain_aws/embeddings/bedrock.py and openai/types/embedding_create_params.py. A byte can be a token.
@pytest.mark.parametrize(("model", "longest", "most"), [("cohere.embed-english-v3", 2048, 96), ("openai", 8192, 2048)])
def test_an_embedder_gets_texts_and_batches_that_it_takes(model, longest, most):
    embedder = Embedder(hosted := Hosted(model))
    long = f"Start {'語' * 9000} end"
    assert len(embedder.documents([long] * 50 + ["short"] * 2500 + [""])) == 2551
    embedder.queries([long])
    for batch in hosted.batches:
        sizes = [len(text.encode()) for text in batch]
        assert len(batch) <= most and sum(sizes) <= 300_000 and 0 < min(sizes) <= max(sizes) <= longest
    assert hosted.batches[0][0].startswith("Start") and hosted.batches[0][0].endswith("end")
