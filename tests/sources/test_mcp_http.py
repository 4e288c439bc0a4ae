import logging
import traceback

import pytest
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations
from pydantic import BaseModel
from starlette.responses import JSONResponse

from planfold.configs import PlanfoldError
from planfold.tools.core.errors import ToolError
from tests.sources.helpers import SECRET, load, load_servers, refusing, serving


class Stock(BaseModel):
    item: str
    count: int


class Shop:
    """A server on the real SDK, behind a gate that can fail the next request."""

    def __init__(self, *, sse=False, sessions=False):
        server, self.orders, self.faults, self.headers = MCPServer("shop", log_level="CRITICAL"), [], [], {}
        self.sessions, self.server = sessions, server

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def stock(item: str) -> Stock:
            return Stock(item=item, count=4)

        @server.tool()
        def order(item: str) -> int:
            self.orders.append(item)
            return len(self.orders)

        self.app = server.sse_app() if sse else server.streamable_http_app()

    async def __call__(self, scope, receive, send):
        is_listening = (b"mcp-method", b"subscriptions/listen") in scope.get("headers", ())
        if scope["type"] != "http" or scope["method"] != "POST" or is_listening:
            return await self.app(scope, receive, send)
        self.headers = dict(scope["headers"])
        if self.sessions and self.headers.get(b"mcp-method") == b"server/discover":
            self.faults.append(400)
        if not self.faults:
            return await self.app(scope, receive, send)
        if (fault := self.faults.pop()) == "break":
            await send(
                {"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"text/event-stream")]}
            )
            return  # Without a body, so uvicorn drops the connection.
        await JSONResponse({}, fault, {"Retry-After": "7"})(scope, receive, send)


@pytest.fixture(scope="module")
def shop():
    with serving(app := Shop()) as url:
        app.url = f"{url}/mcp"
        yield app


def test_a_bare_url_with_structured_results(shop):
    tools = load(shop.url)
    assert tools["stock"].invoke({"item": "mug"}) == {"item": "mug", "count": 4}
    assert list(tools["stock"].metadata["output_schema"]["properties"]) == ["item", "count"]
    assert tools["order"].invoke({"item": "mug"}) == len(shop.orders)
    assert tools["order"].metadata["output_schema"]["type"] == "integer"


def test_a_large_result_arrives_whole(shop):
    assert len(load(shop.url)["stock"].invoke({"item": "x" * 2_000_000})["item"]) == 2_000_000


def test_headers_are_sent_and_stay_secret(shop, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("SHOP", SECRET)
    entry = {
        "type": "streamable-http",
        "url": f"{shop.url}?key=letmein99",
        "headers": {"Authorization": "Bearer ${SHOP}"},
    }
    tools = load_servers(tmp_path, {"shop": entry})
    assert tools["stock"].invoke({"item": f"{SECRET} letmein99"})["item"] == "[hidden] [hidden]"
    assert shop.headers[b"authorization"].decode() == f"Bearer {SECRET}"
    assert "key=letmein99" not in caplog.text


@pytest.mark.parametrize(
    ("name", "fault", "retryable", "unknown_outcome"),
    [
        ("stock", 429, True, False),
        ("stock", 503, True, False),
        ("stock", 403, True, False),  # It comes with a Retry-After.
        ("stock", 404, False, False),
        ("stock", "break", True, False),
        ("order", 429, False, False),
        ("order", 502, False, True),
        ("order", "break", False, True),
    ],
)
def test_failures(shop, name, fault, retryable, unknown_outcome):
    tools, orders = load(shop.url), len(shop.orders)
    shop.faults.append(fault)
    with pytest.raises(ToolError) as caught:
        tools[name].invoke({"item": "mug"})
    assert (caught.value.retryable, caught.value.unknown_outcome) == (retryable, unknown_outcome)
    assert caught.value.retry_after == (None if fault == "break" else 7)
    assert tools["order"].invoke({"item": "mug"}) == orders + 1


def test_a_restarted_server_gets_a_new_session():
    with serving(first := Shop(sessions=True)) as url:
        order = load(f"{url}/mcp")["order"]
        assert order.invoke({"item": "mug"}) == 1
        assert b"mcp-session-id" in first.headers
    with serving(second := Shop(sessions=True), port=int(url.rpartition(":")[2])):
        assert order.invoke({"item": "jug"}) == 1
    assert (first.orders, second.orders) == (["mug"], ["jug"])


def test_the_older_sse_transport_is_found():
    with serving(Shop(sse=True)) as url:
        assert load(f"{url}/sse")["order"].invoke({"item": "mug"}) == 1


def test_wrong_credentials_are_named(shop, tmp_path):
    shop.faults += [401, 401]
    with pytest.raises(PlanfoldError, match=r"'shop' answered HTTP 401.*headers"):
        load_servers(tmp_path, {"shop": {"url": shop.url}})
    shop.faults.clear()


def test_a_url_that_fails_is_shown_without_its_keys(shop, tmp_path):
    keys = "/s/a1b2c3d4e5f6a7b8c9d0e1/mcp?k=letmein99"
    with refusing() as closed:
        for attempt, words in [
            (lambda: load(closed + keys), "Cannot read"),
            (lambda: load(shop.url + keys), "neither an OpenAPI document"),
            (lambda: load_servers(tmp_path, {"one": {"url": closed + keys}}), "could not be opened"),
        ]:
            with pytest.raises(PlanfoldError, match=words) as caught:
                attempt()
            text = "".join(traceback.format_exception(caught.value))
            assert "a1b2c3" not in text and "letmein99" not in text
