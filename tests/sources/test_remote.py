"""What MCP servers and APIs share."""

import asyncio
import base64

import pytest

from planfold.configs import Settings
from planfold.tools.sources.remote.http import new_client
from planfold.tools.sources.remote.secrets import Secrets
from tests.sources.web_service import document, load_document, status_paths


def test_with_no_tool_timeout_a_reply_may_take_any_time():
    async def read_timeout():
        async with await new_client(Settings().model_copy(update={"tool_timeout": None})) as client:
            return client.timeout.read

    assert asyncio.run(read_timeout()) is None


@pytest.mark.parametrize(
    ("name", "value", "text", "shown"),
    [
        ("DB_SORT_KEY", "created_at", "id, created_at", "id, created_at"),
        ("TOKEN_LIMIT", "100000", "100000 rows", "100000 rows"),
        ("SHOP_KEY", "open_sesame", "open_sesame", "[hidden]"),
        ("SHOP_KEY", "open_sesame", base64.b64encode(b"open_sesame").decode(), "[hidden]"),
        ("DB", "pg://ann:postgres@db", "postgres at pg://ann:postgres@db", "postgres at pg://[hidden]db"),
        ("DB", "pg://ann:postgres@db", "user=postgres password=postgres", "user=postgres password=[hidden]"),
        ("DB_PASS", "tiger", '{"DB_PASS": "tiger", "pet": "tiger"}', '{"DB_PASS": "[hidden]", "pet": "tiger"}'),
        ("DB_PASS", "tiger", {"Password": "tiger", "pet": "tiger"}, {"Password": "[hidden]", "pet": "tiger"}),
        ("USE_AUTH", "1", {"page_token": "1"}, {"page_token": "1"}),
    ],
)
def test_a_result_loses_secrets_and_keeps_settings(name, value, text, shown):
    secrets = Secrets()
    secrets.add(name, value)
    assert secrets.data(text) == shown


def test_an_error_loses_a_password_of_any_length():
    secrets = Secrets()
    secrets.add("DB", "pg://ann:pw@db")
    assert secrets.message("ann:pw@db refused password=pw") == "[hidden]db refused password=[hidden]"


def test_text_that_is_sent_as_a_download_is_the_result(api, tmp_path):
    get = load_document(tmp_path, document(status_paths(), api.url))["get_status"]
    assert get.invoke({"code": 200, "size": 2, "kind": "application/octet-stream"}) == "xx"
