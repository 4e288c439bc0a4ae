"""A URL as a source of tools."""

import asyncio

import httpx2
from langchain_core.tools import BaseTool

from ...configs import PlanfoldError, Settings, UsageError
from .files import parse_document
from .openapi.access import document_headers
from .openapi.load import load_openapi
from .remote.bridge import mute_client_logs, wait_for
from .remote.http import MOST_REDIRECTS, checked_url, describe, new_client, read_body, same_origin, shown
from .remote.secrets import Secrets

_LARGEST_DOCUMENT = 64_000_000


def load_url(url: str, settings: Settings) -> list[BaseTool]:
    """The tools of the OpenAPI document at `url`, or else of the MCP server there."""
    secrets = Secrets()
    url = checked_url(url, secrets)
    name = shown(url, secrets)
    mute_client_logs()
    response, body = wait_for(_download(url, document_headers(url, settings, secrets), settings, secrets))
    is_file = httpx2.URL(url).path.lower().endswith((".json", ".yaml", ".yml"))
    found = f"it answered HTTP {response.status_code}"
    if response.is_success:
        found = "what it sent has no `openapi` field"
        try:
            document = parse_document(body, name)
        except UsageError as error:
            if is_file:
                raise UsageError(secrets.message(str(error))) from None
        else:
            if isinstance(document, dict) and ("openapi" in document or "swagger" in document):
                return load_openapi(document, url, settings, served_from=str(response.url))
    if is_file:
        raise PlanfoldError(f"There is no OpenAPI document at {name}: {found}. Check the URL.")

    from .mcp.load import load_mcp_url  # The MCP SDK takes a second to import.

    try:
        return load_mcp_url(url, settings)
    except PlanfoldError as error:
        raise PlanfoldError(f"{name} is neither an OpenAPI document ({found}) nor an MCP server. {error}") from None


async def _download(
    url: str, headers: dict[str, str], settings: Settings, secrets: Secrets
) -> tuple[httpx2.Response, bytes]:
    accept = {"Accept": "application/json, application/yaml, text/plain;q=0.5, */*;q=0.1"}
    target = httpx2.URL(url)
    try:
        async with asyncio.timeout(settings.source_timeout), await new_client(settings, headers=accept) as client:
            for _ in range(MOST_REDIRECTS + 1):
                own_headers = headers if same_origin(target, httpx2.URL(url)) else {}
                async with client.stream("GET", target, headers=own_headers) as response:
                    if response.next_request is None:
                        is_endless = "text/event-stream" in response.headers.get("content-type", "")
                        return response, b"" if is_endless else await read_body(response, _LARGEST_DOCUMENT)
                    target = response.next_request.url
            problem = "it redirects too many times"
    except TimeoutError:
        problem = f"it took over {settings.source_timeout:g} s, the setting `source_timeout`"
    except (httpx2.HTTPError, httpx2.InvalidURL, OverflowError) as error:
        problem = secrets.message(describe(error))
    raise PlanfoldError(f"Cannot read {shown(url, secrets)}: {problem}. Check the URL, and that its server is up.")
