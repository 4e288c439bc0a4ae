import asyncio
import json
import time
from email.utils import formatdate

import pytest

from planfold.tools.core.errors import ToolError
from tests.sources.helpers import SECRET, load, refusing
from tests.sources.web_service import document, load_document, status_paths


@pytest.fixture
def tools(api, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", SECRET)
    return load(url := f"{api.url}/openapi.json", apis={url: {"key_env": "SHOP_KEY"}})


@pytest.fixture
def status(api, tmp_path):
    return load_document(tmp_path, document(status_paths(), api.url), max_value_size=1000)


def test_path_query_and_header_arguments(tools):
    arguments = {"name": "é ?#&%41", "tag": ["a&b=c", "d e"], "x-id": "7"}
    part = asyncio.run(tools["get_part"].ainvoke(arguments))
    assert (part["name"], [inner["name"] for inner in part["parts"]]) == ("é ?#&%41", ["a&b=c", "d e", "7"])
    assert [tools[name].metadata["effect"] for name in ("get_part", "add_part")] == ["read", "write"]


def test_json_form_and_file_bodies(tools):
    part = {"name": "bike", "parts": [{"name": "wheel", "parts": []}]}
    assert tools["add_part"].invoke(part) == part
    assert tools["add_note"].invoke({"title": "a&b", "tags": ["x", "ü"]}) == ["a&b", ["x", "ü"]]
    assert tools["add_file"].invoke({"title": "Mine", "file": __file__}) == ["Mine", __file__]


@pytest.mark.parametrize("name", ["..", ".", "", "a/b", "../notes", "a\\b", "%2e%2e", "a%252Fb", "..;x", "//x.invalid"])
def test_an_argument_cannot_leave_its_segment(tools, api, name):
    with pytest.raises(ToolError, match="path argument 'name'"):
        tools["get_part"].invoke({"name": name})
    assert not api.requests


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({}, "'name' is required"), ({"nme": "a"}, "mean 'name'"), ({"name": "a", "x-id": "1\r\nHost: b"}, "line break")],
)
def test_faulty_arguments_send_nothing(tools, api, arguments, words):
    with pytest.raises(ToolError, match=words):
        tools["get_part"].invoke(arguments)
    assert not api.requests


def test_slashes_can_be_allowed(api, tmp_path):
    tool = load_document(tmp_path, document({"/echo/{ref}": {"get": {}}}, api.url), {"allow_slashes": True})["get_echo"]
    assert tool.invoke({"ref": "fix/typo"})["path"] == "/echo/fix%2Ftypo"
    with pytest.raises(ToolError):
        tool.invoke({"ref": "fix/../../status"})


@pytest.mark.parametrize(
    ("parameter", "value", "sent"),
    [
        ({"in": "query"}, True, "p=true"),
        ({"in": "query"}, None, ""),
        ({"in": "query", "explode": "false"}, [1, 2], "p=1,2"),
        ({"in": "query", "style": "pipeDelimited"}, ["a", "b"], "p=a%7Cb"),
        ({"in": "query"}, {"a": 1, "b": 2}, "a=1&b=2"),
        ({"in": "query", "style": "deepObject"}, {"a": {"b": 1}}, "p%5Ba%5D%5Bb%5D=1"),
        ({"in": "query", "content": {"application/json": {}}}, [1], "p=%5B1%5D"),
        ({"in": "path"}, [1, 2], "/echo/1,2"),
        ({"in": "path", "style": "label"}, 5, "/echo/.5"),
        ({"in": "path", "style": "matrix", "explode": True}, [1, 2], "/echo/;p=1;p=2"),
        ({"in": "cookie"}, "a; admin=1", "p=a%3B%20admin%3D1"),
    ],
)
def test_styles(api, tmp_path, parameter, value, sent):
    path = "/echo/{p}" if parameter["in"] == "path" else "/echo/"
    content = document({path: {"get": {"parameters": [{"name": "p", **parameter}]}}}, api.url)
    seen = load_document(tmp_path, content)["get_echo"].invoke({"p": value})
    assert (seen | seen["headers"])[parameter["in"]] == sent


def test_a_body_keeps_nulls_and_fields_that_share_a_name_with_a_parameter(api, tmp_path):
    body = {"content": {"application/merge-patch+json": {"schema": {"properties": {"id": {}, "note": {}, "size": {}}}}}}
    tool = load_document(tmp_path, document({"/echo/{id}": {"patch": {"requestBody": body}}}, api.url))["patch_echo"]
    seen = tool.invoke({"id": 1, "body_id": 2, "note": None})
    assert (seen["path"], json.loads(seen["body"])) == ("/echo/1", {"id": 2, "note": None})
    assert seen["headers"]["content-type"] == "application/merge-patch+json"


@pytest.mark.parametrize(
    ("name", "code", "retryable", "unknown_outcome"),
    [
        ("get_status", 404, False, False),
        ("get_status", 429, True, False),
        ("get_status", 503, True, False),
        ("get_status", 0, True, False),
        ("post_status", 422, False, False),
        ("post_status", 429, False, False),
        ("post_status", 500, False, True),
        ("post_status", 0, False, True),
    ],
)
def test_failures(status, api, name, code, retryable, unknown_outcome):
    with pytest.raises(ToolError, match=f"HTTP {code}" if code else "broke off") as caught:
        status[name].invoke({"code": code})
    assert (caught.value.retryable, caught.value.unknown_outcome, len(api.requests)) == (retryable, unknown_outcome, 1)


def test_retry_after(status):
    for wait, seconds in (
        ("7", 7),
        (formatdate(time.time() + 3600, usegmt=True), pytest.approx(3600, abs=200)),
        ("x", None),
    ):
        with pytest.raises(ToolError) as caught:
            status["get_status"].invoke({"code": 429, "wait": wait})
        assert caught.value.retry_after == seconds


def test_a_write_that_never_left_has_a_known_outcome(tmp_path):
    with refusing() as url, pytest.raises(ToolError, match="Cannot reach") as caught:
        load_document(tmp_path, document(status_paths(), url))["post_status"].invoke({})
    assert not caught.value.unknown_outcome


def test_replies_that_are_not_json(status):
    get = status["get_status"].invoke
    assert get({"code": 204}) == {"status": 204}
    assert get({"code": 200, "size": 2}) == get({"code": 200, "size": 2, "kind": "application/json"}) == "xx"
    assert get({"code": 200, "size": 2, "kind": "image/png"}) == "[image/png content, 2 bytes]"
    with pytest.raises(ToolError, match="max_value_size"):
        get({"code": 200, "size": 1001})


def test_a_redirect_never_turns_a_write_into_a_read(status, api):
    post = status["post_status"].invoke
    assert post({"code": 303, "to": "/echo/1"}) == {"status": 303, "location": f"{api.url}/echo/1"}
    with pytest.raises(ToolError, match="not followed"):
        post({"code": 301, "to": "/echo/1"})
    assert post({"code": 307, "to": "/echo/1"})["path"] == "/echo/1"
    assert [request.method for request in api.requests] == ["POST"] * 4
