import base64
import logging
from urllib.parse import quote

import pytest
from fastapi.responses import JSONResponse

from planfold.configs import PlanfoldError, UsageError
from planfold.tools.core.errors import ToolError, ToolWarning
from tests.sources.helpers import SECRET, load, save, serving
from tests.sources.web_service import document, load_document, status_paths

KEY = {"key_env": "SHOP_KEY"}
IN_HEADER = {"type": "apiKey", "in": "header", "name": "X-Key"}
IN_QUERY = {"type": "apiKey", "in": "query", "name": "key"}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("SHOP_KEY", SECRET)


def secured(url, scheme=IN_HEADER, **operation):
    paths = {"/echo/": {"get": operation}, **status_paths()}
    return document(paths, url, components={"securitySchemes": {"SHOP_KEY": scheme}}, security=[{"SHOP_KEY": []}])


def sent(service):
    return [f"{request.url} {dict(request.headers)}" for request in service.requests]


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        (IN_HEADER, f"'x-key': '{SECRET}'"),
        (IN_QUERY, f"?key={quote(SECRET, safe='')}"),
        ({"type": "apiKey", "in": "cookie", "name": "id"}, f"'cookie': 'id={SECRET}'"),
        ({"type": "oauth2"}, f"'authorization': 'Bearer {SECRET}'"),
        ({"type": "http", "scheme": "basic"}, f"Basic {base64.b64encode(SECRET.encode()).decode()}"),
    ],
)
def test_a_key_is_sent_and_never_comes_back(api, tmp_path, caplog, scheme, expected):
    caplog.set_level(logging.DEBUG)
    tool = load_document(tmp_path, secured(api.url, scheme), KEY)["get_echo"]
    result = str(tool.invoke({}))
    assert expected in sent(api)[0]
    assert "[hidden]" in result and "hunter2" not in result + caplog.text + repr(tool)


def test_a_refused_key_is_hidden_and_the_setting_is_named(api, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "stale-key")
    tools = load(url := f"{api.url}/openapi.json", apis={url: KEY})
    with pytest.raises(ToolError, match=r"(?s)401.*Bad key \[hidden\].*key_env"):
        tools["add_part"].invoke({"name": "bike"})


def test_a_key_for_each_scheme_and_fixed_headers(api, tmp_path, monkeypatch):
    monkeypatch.setenv("APP_KEY", "second")
    content = secured(api.url, security=[{"SHOP_KEY": [], "app": []}])
    content["components"]["securitySchemes"]["app"] = IN_QUERY
    entry = {"key_env": {"SHOP_KEY": "SHOP_KEY", "app": "APP_KEY"}, "headers": {"X-Bot": "Bot ${APP_KEY}"}}
    load_document(tmp_path, content, entry)["get_echo"].invoke({})
    assert all(part in sent(api)[0] for part in (SECRET, "?key=second", "Bot second"))


def test_a_public_operation_gets_no_key_and_a_model_cannot_set_one(api, tmp_path):
    parameters = [{"name": name, "in": "header"} for name in ("x-key", "Host", "Authorization", "X-Id")]
    tool = load_document(tmp_path, secured(api.url, security=[], parameters=parameters), KEY)["get_echo"]
    assert list(tool.args) == ["X-Id"]
    assert "x-key" not in tool.invoke({})["headers"]


def test_a_second_document_cannot_claim_a_key_or_a_base_url(api, other_host, tmp_path):
    ours, theirs = (save(tmp_path / folder / "api.json", secured(other_host.url)) for folder in ("ours", "theirs"))
    for path in ours, theirs:
        load(path, apis={str(ours): KEY | {"base_url": api.url}})["get_echo"].invoke({})
    assert ["hunter2" in request for request in sent(api) + sent(other_host)] == [True, False]


def test_an_operation_on_another_host_gets_no_credentials(api, other_host, tmp_path):
    content = secured(api.url, servers=[{"url": other_host.url}])
    load_document(tmp_path, content, KEY | {"headers": {"X-Also": "${SHOP_KEY}"}})["get_echo"].invoke({})
    assert "hunter2" not in sent(other_host)[0]


def test_a_document_on_the_web_cannot_send_a_key_elsewhere(api):
    with serving(JSONResponse(secured(api.url))) as url:
        with pytest.raises(UsageError, match=f'add base_url = "{api.url}"'):
            load(url, apis={url: KEY})
        load(url, apis={url: KEY | {"base_url": api.url}})["get_echo"].invoke({})
    assert SECRET in sent(api)[0]


@pytest.mark.parametrize("scheme", [IN_HEADER, IN_QUERY])
def test_redirects_keep_a_key_on_its_own_host(api, other_host, tmp_path, scheme):
    get = load_document(tmp_path, secured(api.url, scheme), KEY)["get_status"].invoke
    assert get({"code": 302, "to": "/echo/moved"})["path"] == "/echo/moved"
    assert "hunter2" in sent(api)[1]
    assert get({"code": 307, "to": f"{other_host.url}/echo/?signature=1"})["query"] == "signature=1"
    assert "hunter2" not in sent(other_host)[0]


def test_headers_do_not_follow_a_redirected_document(api, other_host):
    url = f"{api.url}/status?code=302&to={other_host.url}/echo/"
    with pytest.raises(PlanfoldError, match="neither an OpenAPI document"):
        load(url, apis={url: {"headers": {"X-Key": "${SHOP_KEY}"}}})
    assert SECRET in sent(api)[0] and "hunter2" not in sent(other_host)[0]


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"key_env": "UNSET_KEY"}, "variable UNSET_KEY that `key_env` names is not set"),
        ({"key_env": "sk-typed-in-by-mistake"}, "variable that `key_env` names"),
        ({"key_env": {"shopkey": "SHOP_KEY"}}, "Did you mean 'SHOP_KEY'"),
        ({"base_url": "ftp://api.invalid"}, "URL is not valid"),
    ],
)
def test_faulty_settings(api, tmp_path, entry, words):
    with pytest.raises(UsageError, match=words):
        load_document(tmp_path, secured(api.url), entry)


def test_an_entry_for_a_file_that_does_not_exist_is_pointed_out(api, tmp_path):
    with pytest.warns(ToolWarning, match="'apii.json', which is not a file"):
        load(save(tmp_path / "api.json", secured(api.url)), apis={"apii.json": KEY})
