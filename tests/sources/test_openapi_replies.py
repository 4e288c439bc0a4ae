"""Links, locations, statuses and redirects, through whole runs where a plan or a model must learn of them."""

import asyncio
import json
from urllib.parse import quote

import httpx2
import pytest
from fastapi import FastAPI, Request, Response
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planfold.configs import Settings
from planfold.configs.links import NEXT_LINK, links_in
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.tools.core.errors import ToolError
from planfold.tools.sources.openapi.redirects import may_read
from tests.sources.helpers import SECRET, serving
from tests.sources.web_service import document, load_document

PATHS = {
    "/members": {
        "get": {"operationId": "members", "parameters": [{"name": "page", "in": "query"}]},
        "post": {"operationId": "enrol", "responses": {"201": {"headers": {"Location": {}}}}},
    },
    "/teams": {"get": {"operationId": "teams", "responses": {"200": {"headers": {"Link": {}}}}}},
}
IN_QUERY = {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "key"}}}


@pytest.fixture(scope="module")
def stage():
    app = FastAPI()

    @app.api_route("/{path:path}", methods=["GET", "POST"])
    def reply(request: Request):
        app.state.requests.append(request)
        query = "&".join(pair for pair in request.url.query.split("&") if not pair.startswith("key="))
        status, headers, data = app.state.replies[f"{request.url.path}?{query}".rstrip("?")]
        return Response(None if data is None else json.dumps(data), status, headers, "application/json")

    with serving(app) as app.state.url:
        yield app.state


@pytest.fixture
def club(stage, tmp_path, monkeypatch):
    """An API that gives the `replies` that a test sets, by path and query."""
    monkeypatch.setenv("CLUB_KEY", SECRET)
    content = document(PATHS, stage.url, components=IN_QUERY)
    stage.requests, stage.tools = [], load_document(tmp_path, content, {"key_env": "CLUB_KEY"})
    return stage


def run(club, plan):
    model = ScriptedModel([plan, "Done."])
    agent = create_agent(model, list(club.tools.values()), settings=Settings(retry_backoff=0))
    return agent.invoke({"messages": [("user", "Do it.")]})["messages"][-1].text, model.prompts


def page(rows, following=None):
    return 200, {"Link": f'<{following}>; rel="next"' if following else '</members>; rel="first"'}, rows


OPAQUE = {
    "/members": page(["Abe"], "/v2/people?after=a,b;c"),
    "/v2/people?after=a,b;c": page([], "?after=c&key=echoed"),
    "/v2/people?after=c": (200, {}, ["Zola"]),
}
NUMBERED = {
    "/members?page=1": page({"rows": ["Abe"]}, "https://public.invalid/members?page=2"),
    "/members?page=2": page({"rows": ["Zola"]}),
}


@pytest.mark.parametrize(
    ("replies", "arguments"),
    [
        (OPAQUE, "lambda _: members()"),
        (NUMBERED, 'lambda p: members(page=p), items="rows"'),
        (NUMBERED, 'lambda p: members(page=p)["rows"]'),
    ],
)
def test_paginate_follows_links_to_their_end(club, replies, arguments):
    club.replies = replies
    assert run(club, f"answer(paginate({arguments}))")[0] == '["Abe", "Zola"]'
    assert [request.query_params.getlist("key") for request in club.requests] == [[SECRET]] * len(replies)


def test_a_page_without_links_is_given_once_and_is_whole_only_if_links_are_declared(club):
    club.replies = dict.fromkeys(["/members", "/teams"], (200, {}, ["Abe"]))
    assert run(club, "answer(paginate(lambda _: teams()))")[0] == '["Abe"]'
    assert run(club, "answer(paginate(lambda _: members()))")[0] == "Done."  # The plan stopped, so the model answers.


def test_links_that_are_not_about_pages_leave_paging_by_number_alone(club):
    links = {"Link": "</members>; rel=self, </docs>; rel=describedby"}
    club.replies = {f"/members?page={n}": (200, links, rows) for n, rows in enumerate([["Abe"], ["Zola"], []], 1)}
    assert run(club, "answer(paginate(lambda p: members(page=p)))")[0] == '["Abe", "Zola"]'


def test_pages_and_locations_outlast_a_pause(club):
    club.replies = NUMBERED | {"/members": (201, {"Location": "/members/77"}, {})}
    plan = 'made = enrol()\nrows = paginate(lambda p: members(page=p), items="rows")\nleave(len(rows))\n'
    model = ScriptedModel([plan + 'answer([rows, reply_links(made)["location"][-2:]])'])

    def leave(count: int) -> None:
        """Leave the club."""

    agent = create_agent(
        model, [*club.tools.values(), leave], interrupt_on={"leave": True}, checkpointer=InMemorySaver()
    )
    config = {"configurable": {"thread_id": "1"}}
    assert agent.invoke({"messages": [("user", "Do it.")]}, config)["__interrupt__"]
    out = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), config)
    assert (out["messages"][-1].text, len(club.requests)) == ('[["Abe", "Zola"], "77"]', 3)


def test_a_secret_in_a_link_is_hidden_and_the_link_still_works(club):
    token = quote(SECRET, safe="")
    club.replies = {"/members": page(["Abe"], f"?t={token}"), f"/members?t={token}": page(["Zola"])}
    assert run(club, "answer(paginate(lambda _: members()))")[0] == '["Abe", "Zola"]'
    assert "hunter2" not in run(club, "members()")[1][-1]


def test_one_page_does_not_pass_for_the_whole(club):
    club.replies = OPAQUE | NUMBERED
    assert run(club, "answer(len(members()))")[0] == "1\nmembers has further pages, which were not read."
    assert f"<data>{club.url}/v2/people?after=a,b;c</data>" in run(club, "print(len(members()))")[1][-1]
    assert run(club, 'answer(sum(len(members(page=p)["rows"]) for p in (1, 2)))')[0] == "2"


def test_a_location_reaches_the_plan_and_the_model(club):
    club.replies = {"/members": (201, {"Location": "members/77"}, {"location": "Oslo"})}
    answer, prompts = run(club, 'made = enrol()\nanswer([made, reply_links(made)["location"]])')
    assert json.loads(answer) == [{"location": "Oslo"}, f"{club.url}/members/77"]
    assert "reply_links" in prompts[0]
    assert f"Location: <data>{club.url}/members/77</data>" in run(club, "enrol()")[1][-1]
    club.replies = {"/members": (202, {"Location": "/jobs?id=5"}, None)}
    assert club.tools["enrol"].invoke({}) == {"status": 202, "location": f"{club.url}/jobs?id=5"}


def test_a_link_header_is_read_by_its_grammar(club):
    header = '</x>; rel=next; anchor="#a", </a,b>; title="<c>, rel=up"; REL="Next last", </d>; rel=next'
    club.replies = {"/members": (200, {"Link": header}, [])}
    message = club.tools["members"].invoke({"type": "tool_call", "name": "members", "args": {}, "id": "1"})
    links = {relation: url.removeprefix(club.url) for relation, url in links_in(message.artifact).items()}
    assert links == {"next": "/a,b", "last": "/a,b", "self": "/members"}


def test_only_a_link_that_the_api_gave_leads_to_another_path(club):
    with pytest.raises(ToolError, match="cannot be followed"):
        club.tools["members"].invoke({NEXT_LINK: f"{club.url}/admin"})
    assert not club.requests


@pytest.mark.parametrize(
    ("name", "status", "headers", "retryable"),
    [
        ("members", 403, {"Retry-After": "2"}, True),
        ("members", 408, {}, True),
        ("members", 403, {}, False),
        ("enrol", 403, {"Retry-After": "2"}, False),
        ("enrol", 408, {}, False),
        ("members", 300, {"Location": "/members"}, False),
        ("members", 304, {}, False),
        ("members", 302, {}, False),
    ],
)
def test_statuses_that_are_not_success(club, name, status, headers, retryable):
    club.replies = {"/members": (status, headers, None)}
    with pytest.raises(ToolError, match=f"HTTP {status}") as caught:
        club.tools[name].invoke({})
    assert (caught.value.retryable, caught.value.unknown_outcome) == (retryable, False)


def test_a_read_leaves_its_origin_without_the_key_and_a_write_stays(club, other_host):
    club.replies = {"/members": (307, {"Location": f"{other_host.url}/echo/file?sig=a%2Cb&key=copied"}, None)}
    with pytest.raises(ToolError, match="not followed"):
        club.tools["enrol"].invoke({})
    assert not other_host.requests
    assert club.tools["members"].invoke({})["query"] == "sig=a%2Cb"


def test_a_redirect_back_does_not_get_the_key_again(club, other_host):
    back = f"{other_host.url}/status?code=302&to={club.url}/private"
    club.replies = {"/members": (302, {"Location": back}, None), "/private": (200, {}, "open to all")}
    club.tools["members"].invoke({})
    assert ["key" in request.query_params for request in club.requests] == [True, False]


@pytest.mark.parametrize(
    ("source", "target", "is_allowed"),
    [
        ("http://127.0.0.1:1", "https://127.0.0.2:2", True),
        ("https://127.0.0.1:1", "http://127.0.0.1:2", False),
        ("http://192.0.2.1", "http://127.0.0.1", False),
        ("http://127.0.0.1", "ftp://127.0.0.1", False),
    ],
)
def test_where_a_read_may_be_sent_on_to(source, target, is_allowed):
    assert asyncio.run(may_read(httpx2.URL(source), httpx2.URL(target))) == is_allowed
