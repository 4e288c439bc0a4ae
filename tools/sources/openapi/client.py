"""Sends an API's requests, and reads the replies. Everything here runs on the background loop."""

import asyncio
import weakref
from contextlib import aclosing
from typing import Any

import httpx2

from ....configs import Settings
from ....configs.links import NEXT_LINK
from ...core.errors import ToolError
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
from ..remote.secrets import WHOLE_ERROR
from .access import Access, Credentials
from .operations import Operation
from .redirects import anonymous, may_follow, may_read
from .replies import read_links, read_reply
from .requests import build_request

_REMEMBERED_LINKS = 2000


class ApiClient:
    def __init__(self, access: Access, settings: Settings) -> None:
        self._access, self._secrets, self._settings = access, access.secrets, settings
        self._pool: asyncio.Task[httpx2.AsyncClient] | None = None
        self._next_links: dict[str, httpx2.URL] = {}  # By their text, in which secrets are hidden.

    async def call(
        self, operation: Operation, base_url: httpx2.URL | None, credentials: Credentials, arguments: dict[str, Any]
    ) -> Result:
        if base_url is None:
            raise ToolError(no_server(self._access))
        who, is_read = f"{operation.method} {operation.path}", operation.is_read
        arguments = dict(arguments)
        link = arguments.pop(NEXT_LINK, None) if is_read else None
        try:
            request = build_request(operation, base_url, arguments, allow_slashes=self._access.settings.allow_slashes)
            request = await self._next_page(request, link) if link else request
        except (TypeError, ValueError, httpx2.InvalidURL) as error:
            raise ToolError(f"The arguments cannot be sent: {self._secrets.message(describe(error))}.") from None
        try:
            response, body = await self._send(request, base_url, credentials, is_read)
        except OverflowError as error:
            message = f"{who} answered, but {error}, the setting `max_value_size`."
            raise ToolError(message, unknown_outcome=not is_read) from None
        except httpx2.HTTPError as error:
            detail = self._secrets.message(describe(error))
            if isinstance(error, NOT_SENT):
                message = f"Cannot reach {shown(base_url, self._secrets)}: {detail}."
                raise ToolError(message, retryable=is_read) from None
            raise broken_call(who, f"{detail}.", is_read=is_read) from None

        is_done_elsewhere = response.status_code == 303 and response.next_request and not is_read
        if not (response.is_success or is_done_elsewhere):
            raise self._failure(who, response, body, base_url, is_read)
        found = read_links(response, is_paged=operation.is_paged)
        links = {
            self._secrets.data(relation): self._secrets.data(str(credentials.removed_from(url).copy_with(userinfo=b"")))
            for relation, url in found.items()
        }
        if "next" in links:
            self._next_links[links["next"]] = found["next"]
            if len(self._next_links) > _REMEMBERED_LINKS:
                del self._next_links[next(iter(self._next_links))]
        value, artifact = read_reply(response, body, links)
        return self._secrets.data(value), artifact

    async def _next_page(self, request: httpx2.Request, link: str) -> httpx2.Request:
        own, target = request.url, self._next_links.get(link) or httpx2.URL(link)
        if target.path == own.path:  # Behind a proxy, servers often name an origin that is not the one in use.
            request.url = own.copy_with(query=target.query or None)
        elif link not in self._next_links or not await may_read(own, target):
            raise ToolError(f"The link to the next page, {shown(target, self._secrets)}, cannot be followed.")
        elif same_origin(own, target):
            request.url = own.copy_with(raw_path=target.raw_path)
        else:
            request.url = target
        return request

    async def _send(
        self, request: httpx2.Request, home: httpx2.URL, credentials: Credentials, is_read: bool
    ) -> tuple[httpx2.Response, bytes]:
        client, redirects, has_left = await self._client(), 0, False
        request.extensions["timeout"] = client.timeout.as_dict()
        while True:
            # Also on the way back, or another host could choose what is read with the key.
            if has_left := has_left or not same_origin(request.url, home):
                request = anonymous(request, credentials)
            else:
                credentials.add_to(request)
            async with aclosing(await client.send(request, stream=True)) as response:
                body = await read_body(response, self._settings.max_value_size)
            if (onward := response.next_request) is None or redirects == MOST_REDIRECTS:
                return response, body
            if not await may_follow(request, response.status_code, onward, is_read=is_read):
                return response, body
            request, redirects = onward, redirects + 1

    def _failure(self, who: str, response: httpx2.Response, body: bytes, home: httpx2.URL, is_read: bool) -> ToolError:
        status, moved = response.status_code, "If the API has moved, set its `base_url`."
        if onward := response.next_request:
            message = f"{who} was redirected to {shown(onward.url, self._secrets)}, which was not followed. {moved}"
            return ToolError(message, unknown_outcome=status == 302 and not is_read)
        is_web_page = "html" in response.headers.get("content-type", "")  # A proxy's page is mostly markup.
        text = body.decode(response.encoding or "utf-8", "replace")
        detail = self._secrets.message(text, limit=600 if is_web_page else WHOLE_ERROR)
        if not same_origin(response.url, home):
            detail += f"\nIt was sent on to {shown(response.url, self._secrets)}, without credentials. {moved}"
        elif status == 401:
            detail += f"\nCheck `key_env` for {self._access.name} in the setting `apis`."
        elif status < 400:
            detail = f"{httpx2.codes.get_reason_phrase(status) or 'A redirect'}, which is not a result. {detail}"
        error = status_error(who, response, detail.strip(), is_read=is_read)
        error.unknown_outcome |= status in (302, 303) and not is_read
        return error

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
