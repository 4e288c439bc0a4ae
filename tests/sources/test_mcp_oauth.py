"""A server on the real SDK and the newest protocol, behind an authorization server of our own, on loopback."""

import base64
import hashlib
import os
import webbrowser
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

import httpx2
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve
from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse

from planfold.configs import PlanfoldError
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.tools.core.errors import ToolWarning
from tests.sources.helpers import eventually, load, load_servers, serving


class Seats(BaseModel):
    seats: int


class Office:
    def __init__(self):
        self.server, self.booked = MCPServer("office", log_level="CRITICAL"), []
        self.reset()

        @self.server.tool()
        def whoami() -> str:
            return f"You sent {self.token}"

        def ask_seats() -> Elicit[Seats]:
            return Elicit("How many seats?", Seats)

        @self.server.tool()
        def book(wanted: Annotated[Seats, Resolve(ask_seats)]) -> int:
            self.booked.append(wanted.seats)
            return wanted.seats

        @self.server.tool()
        async def unlock(context: Context) -> str:
            self.server.add_tool(lambda: "Open", name="door")
            await context.notify_tools_changed()
            return "Unlocked"

        self.app = self.server.streamable_http_app()

    def reset(self):
        self.token, self.grants, self.visits, self.is_open, self.refuses = None, [], [], False, False

    async def __call__(self, scope, receive, send):
        reply = await self.reply(Request(scope, receive)) if scope["type"] == "http" else None
        await (reply or self.app)(scope, receive, send)

    async def reply(self, request):
        url, path = self.url, request.url.path
        if path.startswith("/.well-known/oauth-protected-resource"):
            return JSONResponse({"resource": f"{url}/mcp", "authorization_servers": [url]})
        if path == "/.well-known/oauth-authorization-server":
            ends = {"authorization": "authorize", "token": "token", "registration": "register"}
            about = {"issuer": url, "code_challenge_methods_supported": ["S256"], "response_types_supported": ["code"]}
            return JSONResponse(about | {f"{kind}_endpoint": f"{url}/{end}" for kind, end in ends.items()})
        if path == "/register":
            return JSONResponse(await request.json() | {"client_id": "registered"}, 201)
        if path == "/authorize":
            self.visits.append(query := dict(request.query_params))
            outcome = {"error": "access_denied"} if self.refuses else {"code": "c0de"}
            return RedirectResponse(f"{query['redirect_uri']}?{urlencode(outcome | {'state': query['state']})}")
        if path == "/token":
            form = dict(parse_qsl((await request.body()).decode()))
            proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
            if form.get("refresh_token") != "again" and proof.decode()[:-1] != self.visits[-1]["code_challenge"]:
                return JSONResponse({"error": "invalid_grant"}, 400)
            self.grants.append(form["grant_type"])
            self.token = f"access-{len(self.grants)}"
            return JSONResponse({"access_token": self.token, "token_type": "Bearer", "refresh_token": "again"})
        if not self.is_open and request.headers.get("authorization") != f"Bearer {self.token}":
            challenge = f'Bearer resource_metadata="{url}/.well-known/oauth-protected-resource/mcp"'
            return JSONResponse({}, 401, {"WWW-Authenticate": challenge})


@pytest.fixture(scope="module")
def running():
    with serving(app := Office()) as app.url:
        yield app


@pytest.fixture
def office(running, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANFOLD_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setattr(webbrowser, "open", lambda url: httpx2.get(url, follow_redirects=True, trust_env=False))
    running.reset()
    return running


def test_one_sign_in_serves_later_loads_and_is_renewed(office, tmp_path):
    assert load(f"{office.url}/mcp", oauth_sign_in="always")["whoami"].invoke({}) == "You sent [hidden]"
    tools = load_servers(tmp_path, {"office": {"url": f"{office.url}/mcp"}}, oauth_sign_in="never")
    office.token = "expired"
    assert tools["whoami"].invoke({}) == "You sent [hidden]"
    assert (len(office.visits), office.grants) == (1, ["authorization_code", "refresh_token"])
    [stored] = (tmp_path / "data" / "oauth" / "v1").iterdir()
    assert os.name != "posix" or (stored.stat().st_mode | stored.parent.stat().st_mode) & 0o077 == 0


def test_a_registered_client_and_its_scopes_are_used(office, tmp_path):
    entry = {
        "url": f"{office.url}/mcp",
        "oauth": {"clientId": "ours", "clientSecret": "s3cret-9", "scopes": ["a", "b"]},
    }
    assert "book" in load_servers(tmp_path, {"office": entry}, oauth_sign_in="always")
    assert [(visit["client_id"], visit["scope"]) for visit in office.visits] == [("ours", "a b")]


@pytest.mark.parametrize(
    ("entry", "mode", "words", "visits"),
    [
        ({}, "auto", "needs a sign-in. Run `planfold tools", 0),
        ({}, "always", "needs a sign-in, which failed", 1),
        ({"oauth": False}, "always", "HTTP 401. Check the `headers`", 0),
        ({"oauth": {"redirectUri": "nowhere"}}, "always", "redirect_uri", 0),
    ],
)
def test_a_sign_in_that_does_not_happen_is_explained(office, tmp_path, entry, mode, words, visits):
    office.refuses = True
    with pytest.raises(PlanfoldError, match=words):
        load_servers(tmp_path, {"office": {"url": f"{office.url}/mcp"} | entry}, oauth_sign_in=mode)
    assert len(office.visits) == visits


def test_the_newest_protocol_asks_and_announces_new_tools(office, tmp_path):
    office.is_open, thread, request = True, {"configurable": {"thread_id": "1"}}, {"messages": [("user", "Go")]}
    tools = load(f"{office.url}/mcp")
    agent = create_agent(
        ScriptedModel(["answer(book())", "answer(door())"]), tools.values(), checkpointer=InMemorySaver()
    )
    [question] = agent.invoke(request, thread)["__interrupt__"]
    assert agent.invoke(Command(resume={question.id: {"seats": 3}}), thread)["messages"][-1].text == "3"
    assert office.booked == [3]
    assert not (tmp_path / "data").exists()

    transport = tools["unlock"].listed_by[0]._connection.live_session.transport
    eventually(lambda: tools["unlock"].invoke({}) and transport.has_new_tools)  # It starts to listen after loading.
    assert agent.invoke(request, thread)["messages"][-1].text == "Open"


def test_a_tool_that_the_sdk_drops_is_named(office, monkeypatch):
    def sort(town: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Town"})]) -> str:
        return town

    office.is_open = True
    office.server.add_tool(sort)
    office.server._tool_manager.get_tool("sort").parameters["properties"]["town"]["x-mcp-header"] = "no spaces"
    with pytest.warns(ToolWarning, match="'sort'.*x-mcp-header"):
        assert "sort" not in load(f"{office.url}/mcp")
    office.server.remove_tool("sort")
