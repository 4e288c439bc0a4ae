"""What the real clients send for a cached prompt, and what is read back, against a loopback mock."""

import asyncio
import copy
import json

import httpx2
import pytest
from genai_prices import Usage, calc_price
from langchain.chat_models import init_chat_model
from langchain_aws import ChatAnthropicBedrock
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI

from planfold.cli.view import summary
from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models.providers.usage import Tokens, reported_tokens
from planfold.models.streaming import Model, Prompt
from planfold.runtime.execution.budgets import Budgets
from planfold.runtime.storage.usage import usage
from tests.helpers import request
from tests.models.media import image
from tests.models.providers import Providers, use_bedrock
from tests.sources.helpers import serving

CLAUDE = "anthropic:claude-sonnet-4-6"
BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
CONVERSE = f"bedrock_converse:{BEDROCK_CLAUDE}"
CONTROL, POINT = {"type": "ephemeral"}, {"type": "default"}
HOUR = {"ttl": "1h"}
both_dialects = pytest.mark.parametrize(("name", "mark"), [(CLAUDE, CONTROL), (CONVERSE, POINT)])


@pytest.fixture
def server(monkeypatch):
    server = Providers()
    with serving(server.app) as server.url:
        use_bedrock(monkeypatch, server.url)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_BEDROCK_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "test")
        yield server


def openai_at(server, base_url="https://api.openai.com/v1", **options):
    """A client that has this address, and whose transport delivers everything to the mock."""

    def deliver(sent):
        reply = httpx2.post(server.url + sent.url.path, content=sent.content, trust_env=False)
        return httpx2.Response(reply.status_code, headers={"content-type": "text/event-stream"}, content=reply.content)

    transport = httpx2.MockTransport(deliver)
    clients = {
        "http_client": httpx2.Client(transport=transport, trust_env=False),
        "http_async_client": httpx2.AsyncClient(transport=transport, trust_env=False),
    }
    return ChatOpenAI(base_url=base_url, stream_usage=True, **clients, **{"model": "gpt-5.6"} | options)


def look() -> str:
    """Look around."""
    return "a mug"


def run(server, model, is_async=False, text="Look.", **options):
    server.replies = ["```plan\nseen = look()\njoin(seen)\n```", "A mug."]
    agent = create_agent(model, [look], **options)
    record = (asyncio.run(agent.ainvoke(request(text))) if is_async else agent.invoke(request(text)))["run"]
    assert (record["answer"], len(record["calls"])) == ("A mug.", 2)
    return record


def send(server, chat, messages, is_cached=True, **options):
    model = Model(init_chat_model(chat) if isinstance(chat, str) else chat, Settings())
    prompt = Prompt(messages, options, is_cached=is_cached)
    before = copy.deepcopy(prompt)

    async def read():
        return [chunk async for chunk in model.stream(prompt, {}, blocking=True)]

    asyncio.run(read())
    assert prompt == before
    return server.requests[-1]


def marks(sent):
    """Each mark, by its message ("system" or a number) and its block's distance from that message's end."""
    contents = {"system": sent.get("system"), **{n: m["content"] for n, m in enumerate(sent["messages"])}}
    return {
        (place, len(blocks) - 1 - n): mark
        for place, blocks in contents.items()
        if isinstance(blocks, list)
        for n, block in enumerate(blocks)
        if (mark := block.get("cache_control") or block.get("cachePoint"))
    }


def marked(text, mark):
    block = {"type": "text", "text": text}
    return [block | {"cache_control": mark}] if mark["type"] == "ephemeral" else [block, {"cachePoint": mark}]


def conversation(system, *requests):
    turns = [message for content in requests for message in (HumanMessage(content), AIMessage("Yes."))]
    return [SystemMessage(system), *turns[:-1]]


def cost(provider, name, tier="default", **more):
    counts = Usage(input_tokens=1000, output_tokens=10, cache_read_tokens=600, cache_write_tokens=300, **more)
    return float(calc_price(counts, name, provider_id=provider, price_context={"service_tier": tier}).total_price)


def assert_usage(record, each):
    counts = {"input_tokens": 1000, "output_tokens": 10, "cached_tokens": 600, "cache_write_tokens": 300}
    assert [{key: call[key] for key in counts} for call in record["calls"]] == [counts] * 2
    totals = {key: 2 * count for key, count in counts.items()}
    assert record["usage"] == totals | {"model_calls": 2, "estimated": False, "cost": pytest.approx(2 * each)}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("model", "mark"),
    [
        (CLAUDE, CONTROL),
        ("anthropic:claude-sonnet-4-5", CONTROL),  # It has no profile.
        (CONVERSE, POINT),
        (f"bedrock:{BEDROCK_CLAUDE}", CONTROL),
        ("bedrock:us.amazon.nova-pro-v1:0", POINT),
        ("bedrock_converse:us.amazon.nova-pro-v1:0", POINT),
    ],
)
def test_both_ends_are_marked_and_the_cache_is_priced(server, model, mark, is_async):
    record = run(server, model, is_async)
    for sent in server.requests:
        assert marks(sent) == {("system", 0): mark, (len(sent["messages"]) - 1, 0): mark}
        assert json.dumps(sent).count('"cache') == 2 and "prompt_cache_key" not in sent
    provider, _, name = model.partition(":")
    assert_usage(record, cost("anthropic" if provider == "anthropic" else "aws", name))


def test_anthropics_own_client_for_bedrock_is_marked_and_priced(server):
    record = run(server, ChatAnthropicBedrock(model=BEDROCK_CLAUDE))
    assert list(marks(server.requests[0]).values()) == [CONTROL] * 2
    assert_usage(record, cost("aws", BEDROCK_CLAUDE))


def test_writes_that_last_an_hour_cost_more(server):
    server.lifetimes = {"5m": 100, "1h": 200}
    expected = cost("aws", BEDROCK_CLAUDE, cache_write_1h_tokens=200)
    assert_usage(run(server, CONVERSE), expected)
    assert expected > cost("aws", BEDROCK_CLAUDE)


@pytest.mark.parametrize(
    "model",
    [
        "openai:gpt-5.6",
        "openai:claude-sonnet-4-6",
        "anthropic:another-makers-model",
        "bedrock_converse:us.meta.llama3-3-70b-instruct-v1:0",
        "bedrock_converse:anthropic.claude-3-haiku-20240307-v1:0",
        "bedrock_converse:openai.gpt-5.6-sol",
        "bedrock:anthropic.claude-3-haiku-20240307-v1:0",
    ],
)
def test_a_model_or_server_that_might_refuse_is_sent_nothing(server, model):
    run(server, model)
    assert not any(word in json.dumps(server.requests) for word in ("cache_control", "cachePoint", "prompt_cache"))


def test_a_profile_turns_marks_off_and_on(server):
    messages = conversation("Rules.", "One.")
    assert not marks(send(server, init_chat_model(CLAUDE, profile={"cache": False}), messages))
    chat = init_chat_model(
        "bedrock_converse:unlisted.model", profile={"cache": {"explicit": True}}, disable_streaming=False
    )
    assert len(marks(send(server, chat, messages))) == 2


@pytest.mark.parametrize("tier", ["default", "priority", "flex"])
def test_openai_is_priced_by_its_tier(server, tier):
    server.tier = tier
    assert_usage(run(server, openai_at(server)), cost("openai", "gpt-5.6", tier))
    assert (cost("openai", "gpt-5.6", tier) == cost("openai", "gpt-5.6")) == (tier == "default")


def test_openai_gets_a_key_that_follows_the_system_message_and_no_mark(server):
    run(server, openai_at(server))
    run(server, openai_at(server), is_async=True, text="Look again.")
    run(server, openai_at(server), system_prompt="Be brief.")
    first, again, other = (sent["prompt_cache_key"] for sent in server.requests[::2])
    assert first == again != other and len(first) <= 64
    assert not any(map(marks, server.requests))


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 1),
        ({"model_kwargs": {"prompt_cache_key": "mine"}}, 1),
        ({"model": "gpt-5.5"}, 0),
        ({"extra_body": {"prompt_cache_options": {"mode": "explicit"}}}, 0),
    ],
)
def test_newer_gpts_get_a_breakpoint_after_the_system_message(server, options, count):
    run(server, openai_at(server, **options))
    for sent in server.requests:
        assert [json.dumps(part).count("prompt_cache_breakpoint") for part in (sent, sent["messages"][0])] == [
            count
        ] * 2


def test_so_they_do_through_the_responses_api(dialects):
    dialects.replies = ["Yes."]
    sent = send(dialects, openai_at(dialects, use_responses_api=True), conversation("Rules.", "One."))
    assert sent["input"][0]["content"][-1]["prompt_cache_breakpoint"] == {"mode": "explicit"}


@pytest.mark.parametrize("field", ["model_kwargs", "extra_body"])
def test_a_callers_key_is_kept(server, field):
    run(server, openai_at(server, **{field: {"prompt_cache_key": "mine"}}))
    assert [sent["prompt_cache_key"] for sent in server.requests] == ["mine"] * 2


def test_a_host_that_only_resembles_openai_gets_no_key(server):
    run(server, openai_at(server, "https://api.openai.com.example/v1"))
    assert "prompt_cache_key" not in server.requests[0]


def test_a_prompt_that_is_not_cached_is_sent_as_it_is(server):
    for chat in (CLAUDE, CONVERSE, openai_at(server)):
        assert "cache" not in json.dumps(send(server, chat, conversation("Rules.", "One."), is_cached=False))


@both_dialects
def test_a_callers_marks_are_kept_and_not_doubled(server, name, mark):
    sent = send(server, name, conversation(marked("Rules.", mark | HOUR), marked("One.", mark), "Two."))
    assert marks(sent) == {("system", 0): mark | HOUR, (0, 0): mark, (2, 0): mark}


@both_dialects
@pytest.mark.parametrize(("own", "places"), [(2, ["system", 0, 2, 4]), (3, [0, 2, 4, 6]), (4, [0, 2, 4, 6])])
def test_only_unused_marks_are_taken(server, name, mark, own, places):
    sent = send(server, name, conversation("Rules.", *[marked("Again.", mark)] * own, "Last."))
    assert [place for place, _ in marks(sent)] == places


@both_dialects
def test_a_callers_oldest_marks_make_way_at_the_limit(server, name, mark):
    sent = send(server, name, conversation(marked("Rules.", mark), *[marked("Again.", mark)] * 5))
    assert [place for place, _ in marks(sent)] == ["system", 4, 6, 8]
    assert json.dumps(sent).count("Again.") == 5


@both_dialects
def test_no_mark_expires_before_a_later_one(server, name, mark):
    sent = send(server, name, conversation("Rules.", marked("One.", mark | HOUR), "Two."))
    assert list(marks(sent).values()) == [mark | HOUR, mark | HOUR, mark]


def test_automatic_caching_in_the_models_options_is_kept_and_counted(server):
    chat = init_chat_model(CLAUDE, model_kwargs={"cache_control": CONTROL | HOUR})
    run(server, chat)
    for sent in server.requests:
        assert (sent["cache_control"], marks(sent)) == (CONTROL | HOUR, {("system", 0): CONTROL | HOUR})
    sent = send(server, chat, conversation("Rules.", *[marked("Again.", CONTROL | HOUR)] * 3, "Last."))
    assert len(marks(sent)) == 3


def test_marks_in_bedrocks_own_options_are_counted(server):
    chat = init_chat_model(CONVERSE, system=["House rules.", {"cachePoint": POINT}])
    assert len(marks(send(server, chat, conversation("Rules.", *[marked("Again.", POINT)] * 2, "Last.")))) == 4
    sent = send(server, CONVERSE, conversation("Rules.", "One."), cache_control=CONTROL | HOUR)
    assert list(marks(sent).values()) == [POINT | HOUR] * 2


def test_an_image_is_marked_only_where_that_is_safe(server):
    messages = [HumanMessage([{"type": "text", "text": "What is it?"}, image(8, 8)])]
    assert marks(send(server, CLAUDE, messages)) == {(0, 0): CONTROL}
    assert marks(send(server, CONVERSE, messages)) == {(0, 1): POINT}


def test_blank_text_is_not_marked(server):
    assert marks(send(server, CLAUDE, conversation(" ", ["One.", " "]))).keys() <= {(0, 0), (0, 1)}
    assert server.requests[-1]["messages"][0]["content"][0]["cache_control"] == CONTROL


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"cache_creation": 30, "ephemeral_5m_input_tokens": 30}, Tokens(100, 1, 0, 30)),
        ({"cache_read": None, "cache_creation": None}, Tokens(100, 1)),
        ({"cache_read": 900}, Tokens(1000, 1, 900)),
    ],
)
def test_other_ways_of_reporting_the_cache(details, expected):
    assert reported_tokens([{"input_tokens": 100, "output_tokens": 1, "input_token_details": details}]) == expected


def test_writes_are_shown_and_records_without_them_still_load(server):
    record = run(server, CLAUDE)
    assert "2,000 tokens in (1,200 cached, 600 written to the cache)" in summary(record)
    for entry in (record["usage"], *record["calls"]):
        del entry["cache_write_tokens"]
    assert "2,000 tokens in (1,200 cached)," in summary(record)
    budgets = Budgets(Settings())
    budgets.restore(calls=[call | {"id": str(n)} for n, call in enumerate(record["calls"])])
    assert usage(budgets.calls.values()) == record["usage"] | {"cache_write_tokens": 0}
