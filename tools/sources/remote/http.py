"""The rules for speaking HTTP that MCP servers and APIs share."""

import asyncio
import base64
import re
from typing import Any

import httpcore2  # noqa: F401  Imported now, so that its loggers exist to be muted.
import httpx2
from pydantic import ValidationError

from ....configs import Settings, UsageError
from ....models.providers.faults import read_retry_after
from ...core.errors import ToolError
from .secrets import Secrets

NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
"""Failures that come before any of a request has left."""
MOST_REDIRECTS = 5
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


async def new_client(settings: Settings, **options: Any) -> httpx2.AsyncClient:
    # The scheduler times calls. This longer limit is for tools that are used outside it.
    seconds = None if settings.tool_timeout is None else max(300, 2 * settings.tool_timeout)
    timeout = httpx2.Timeout(seconds, connect=settings.source_timeout)
    # Idle connections go before the 5 s after which many servers drop them, perhaps just as a write sets out.
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=20, keepalive_expiry=4)
    return await asyncio.to_thread(lambda: httpx2.AsyncClient(timeout=timeout, limits=limits, **options))


async def read_body(response: httpx2.Response, limit: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            raise OverflowError(f"the reply is larger than {limit:,} bytes")
    return bytes(body)


def checked_url(text: str, secrets: Secrets) -> str:
    """An http or https URL, with the secrets in it noted."""
    secrets.add_parts(text := text.strip())
    try:
        url = httpx2.URL(text)
    except (httpx2.InvalidURL, ValueError):
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 65536:
        raise UsageError("The URL is not valid. Write it as https://host/path or http://host:port/path.")
    for name, value in url.params.multi_items():
        secrets.add(name, value)
    if url.userinfo:
        secrets.add_secret(basic_token(f"{url.username}:{url.password}"))
    return text


def checked_headers(headers: dict[str, str], secrets: Secrets) -> dict[str, str]:
    """Headers that can be sent, with the secrets in them noted."""
    headers = {name.strip(): value.strip() for name, value in headers.items()}
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise UsageError('A header name holds a space or a colon. Write headers as "Name": "value".')
        if not (value.isascii() and value.isprintable()):
            raise UsageError(f"The header {name} holds a line break or a character outside ASCII. Remove it.")
        secrets.add(name, value)
    return headers


def basic_token(user_and_password: str) -> str:
    return base64.b64encode(user_and_password.encode()).decode()


def same_origin(one: httpx2.URL, other: httpx2.URL) -> bool:
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


def host_of(url: str) -> str:
    return httpx2.URL(url).netloc.decode()


def shown(url: str | httpx2.URL, secrets: Secrets) -> str:
    """A URL without its user, password and query, which is where keys go."""
    return secrets.message(str(httpx2.URL(url).copy_with(userinfo=b"", query=None, fragment=None)))


def describe(error: BaseException) -> str:
    if isinstance(error, ValidationError):  # Its own text quotes pieces of the input.
        problem = error.errors()[0]
        return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
    if isinstance(error.__cause__, httpx2.HTTPError):
        error = error.__cause__
    return str(error).rstrip(".") or type(error).__name__


def status_error(who: str, response: httpx2.Response, detail: str, *, is_read: bool) -> ToolError:
    status = response.status_code
    unknown, wait = status >= 500 and not is_read, read_retry_after(response.headers)
    may_pass = status in (408, 429) or status >= 500 or (status == 403 and wait is not None)
    return ToolError(
        f"{who} answered HTTP {status}{', so the write may or may not have happened' if unknown else ''}"
        + (f": {detail}" if detail else "."),
        retryable=is_read and may_pass,
        retry_after=wait,
        unknown_outcome=unknown,
        is_rate_limited=status == 429 or (status == 403 and wait is not None),
    )


def broken_call(who: str, detail: str, *, is_read: bool) -> ToolError:
    outcome = "" if is_read else ", so the write may or may not have happened"
    message = f"{who} broke off during the call{outcome}: {detail}"
    return ToolError(message, retryable=is_read, unknown_outcome=not is_read)
