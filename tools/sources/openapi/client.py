"""Sends an API's requests, and reads the replies. Everything here runs on the background loop."""

import asyncio
import base64
import json
import weakref
from contextlib import aclosing
from typing import Any

import httpx2

from ....configs import Settings
from ...errors import ToolError
from ..remote.bridge import Result, hold, release
from ..remote.http import (
    MOST_REDIRECTS,
    NOT_SENT,
    broken_call,
    describe,
    new_client,
    read_body,
    same_origin,
    shown,
    status_error,
)
from .access import Access, Credentials
from .operations import Operation, is_json
from .requests import build_request


class ApiClient:
    def __init__(self, access: Access, settings: Settings) -> None:
        self._access, self._secrets, self._settings = access, access.secrets, settings
        self._pool: asyncio.Task[httpx2.AsyncClient] | None = None

    async def call(
        self, operation: Operation, base_url: httpx2.URL | None, credentials: Credentials, arguments: dict[str, Any]
    ) -> Result:
        if base_url is None:
            raise ToolError(no_server(self._access))
        who, is_read = f"{operation.method} {operation.path}", operation.is_read
        try:
            request = build_request(operation, base_url, arguments, allow_slashes=self._access.settings.allow_slashes)
        except (TypeError, ValueError, httpx2.InvalidURL) as error:
            raise ToolError(f"The arguments cannot be sent: {self._secrets.message(describe(error))}.") from None
        try:
            response, body = await self._send(request, credentials, is_read)
        except OverflowError as error:
            message = f"{who} answered, but {error}, the setting `max_value_size`."
            raise ToolError(message, unknown_outcome=not is_read) from None
        except httpx2.HTTPError as error:
            detail = self._secrets.message(describe(error))
            if isinstance(error, NOT_SENT):
                message = f"Cannot reach {shown(base_url, self._secrets)}: {detail}."
                raise ToolError(message, retryable=is_read) from None
            raise broken_call(who, f"{detail}.", is_read=is_read) from None

        if response.next_request is not None:
            return self._unfollowed(who, response, response.next_request.url, is_read), None
        if response.is_error:
            detail = self._secrets.message(body.decode(response.encoding or "utf-8", "replace"), limit=600)
            if response.status_code == 401:
                detail += f"\nCheck `key_env` for {self._access.name} in the setting `apis`."
            raise status_error(who, response, detail.strip(), is_read=is_read)
        value, artifact = _read_reply(response, body)
        return self._secrets.data(value), artifact

    async def _send(
        self, request: httpx2.Request, credentials: Credentials, is_read: bool
    ) -> tuple[httpx2.Response, bytes]:
        """Redirects are followed on the API's own host only, and for a write only if they keep it as it is."""
        client, redirects = await self._client(), 0
        request.extensions["timeout"] = client.timeout.as_dict()
        while True:
            credentials.add_to(request)
            async with aclosing(await client.send(request, stream=True)) as response:
                body = await read_body(response, self._settings.max_value_size)
            onward = response.next_request
            if onward is None or not same_origin(onward.url, request.url) or redirects == MOST_REDIRECTS:
                return response, body
            if not is_read and response.status_code not in (307, 308):
                return response, body
            request, redirects = onward, redirects + 1

    def _unfollowed(self, who: str, response: httpx2.Response, target: httpx2.URL, is_read: bool) -> dict[str, Any]:
        status, location = response.status_code, shown(target, self._secrets)
        if status == 303 and not is_read:  # "Done, and the outcome is over there."
            return {"status": status, "location": location}
        raise ToolError(
            f"{who} was redirected to {location}, which was not followed. If the API has moved, set its `base_url`.",
            unknown_outcome=status == 302 and not is_read,
        )

    async def _client(self) -> httpx2.AsyncClient:
        if self._pool is None or self._pool.get_loop() is not asyncio.get_running_loop():
            self._pool = asyncio.create_task(new_client(self._settings))
            weakref.finalize(self, release, hold(_close_at_the_end(self._pool)))
        return await asyncio.shield(self._pool)


def no_server(access: Access) -> str:
    return f"{access.name} names no server to call. Give it a `base_url` in the setting `apis`."


async def _close_at_the_end(pool: asyncio.Task[httpx2.AsyncClient]) -> None:
    async with aclosing(await pool):
        await asyncio.Event().wait()


def _read_reply(response: httpx2.Response, body: bytes) -> Result:
    if not body:
        return {"status": response.status_code}, None
    media_type = response.headers.get("content-type", "text/plain").partition(";")[0].strip().lower()
    if is_json(media_type):
        try:
            return json.loads(body), None
        except (ValueError, RecursionError):
            pass  # Some APIs label plain text as JSON.
    if media_type.startswith("text/") or response.charset_encoding or media_type.endswith(("json", "xml", "yaml")):
        return body.decode(response.encoding or "utf-8", "replace"), None
    file = {"type": "file", "mimeType": media_type, "data": base64.b64encode(body).decode()}
    return f"[{media_type} content, {len(body):,} bytes]", [file]
