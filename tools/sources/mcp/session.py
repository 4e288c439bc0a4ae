"""One held session with an MCP server, opened again when it is lost. Everything here runs on the background loop."""

import asyncio
import weakref
from dataclasses import dataclass, field
from typing import Any

import httpx2
from mcp import Client, MCPError
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import PARSE_ERROR, CallToolResult, Implementation, Tool
from pydantic import ValidationError

from ....configs import PlanfoldError, Settings
from ...errors import ToolError
from ..remote.bridge import hold, release
from ..remote.http import NOT_SENT, broken_call, describe, status_error
from .config import Server
from .transport import Transport, responses

# Each transport and protocol to try, while the server answers but refuses. Over stdio the older handshake goes first,
# because many installed servers crash or fall silent on a method that they do not know.
_ATTEMPTS = {
    "stdio": [("stdio", "legacy"), ("stdio", "auto")],
    "http": [("http", "auto")],
    "sse": [("sse", "legacy")],
    None: [("http", "auto"), ("sse", "legacy")],
}
_MOST_PAGES = 10_000


@dataclass
class Session:
    client: Client
    transport: Transport
    tools: list[Tool] = field(default_factory=list)
    unusable: dict[str, str] = field(default_factory=dict)
    """The reason for each listed tool that breaks the protocol's rules."""


class Connection:
    """Its server stops when the last tool that uses it is dropped, or when the process ends."""

    def __init__(self, server: Server, settings: Settings) -> None:
        self.server, self.settings = server, settings
        self._opening: asyncio.Future[Session | str] | None = None
        self._release: Any = None

    async def session(self) -> Session | str:
        """The live session, or why there is none. Calls that arrive while it opens share one attempt."""
        if self._opening is None or _is_lost(self._opening):
            self.close()
            self._opening = asyncio.get_running_loop().create_future()
            self._release = weakref.finalize(self, release, hold(_keep(self.server, self.settings, self._opening)))
        outcome = await asyncio.shield(self._opening)
        return f"The MCP server '{self.server.name}' {outcome}" if isinstance(outcome, str) else outcome

    def close(self) -> None:
        if self._release:
            self._release()

    async def call(self, tool: str, arguments: dict[str, Any], *, is_read: bool, resend: bool = True) -> CallToolResult:
        if isinstance(session := await self.session(), str):
            raise ToolError(session, retryable=is_read)
        responses.set(replies := [])
        try:
            return await session.client.call_tool(tool, arguments)
        except Exception as error:
            failure = error
        refusal = replies[-1] if replies and replies[-1].is_error else None
        if isinstance(failure, SessionNotFoundError) or (refusal and _has_forgotten_us(refusal, failure)):
            session.transport.closed = True
            if resend:  # The server turned the request away unread, so even a write is safe to send.
                return await self.call(tool, arguments, is_read=is_read, resend=False)
        raise await self._tool_error(failure, refusal, session, is_read)

    async def _tool_error(
        self, error: Exception, refusal: httpx2.Response | None, session: Session, is_read: bool
    ) -> ToolError:
        who, detail = f"The MCP server '{self.server.name}'", self.server.secrets.message(describe(error))
        if refusal is not None:
            return status_error(who, refusal, detail, is_read=is_read)
        if isinstance(error, ConnectionClosedError) or detail.startswith("SSE stream"):
            if isinstance(error.__cause__, NOT_SENT):
                return ToolError(f"{who} cannot be reached: {detail}.", retryable=is_read)
            return broken_call(who, f"{detail}.{await session.transport.error_output()}", is_read=is_read)
        if isinstance(error, MCPError) and error.code != PARSE_ERROR:
            return ToolError(f"{who} refused the call: {detail}")
        return ToolError(f"{who} sent a reply that cannot be read: {detail}", unknown_outcome=not is_read)


def _is_lost(opening: asyncio.Future[Session | str]) -> bool:
    if opening.get_loop() is not asyncio.get_running_loop():  # It was opened before a fork.
        return True
    return opening.done() and (isinstance(outcome := opening.result(), str) or outcome.transport.closed)


def _has_forgotten_us(refusal: httpx2.Response, error: Exception) -> bool:
    # The protocol asks for a 404 after a restart, but servers built on the TypeScript SDK's examples send a 400.
    return refusal.status_code == 400 and "session id" in str(error).lower()


async def _keep(server: Server, settings: Settings, opening: asyncio.Future[Session | str]) -> None:
    """Give `opening` a session and hold it until cancelled, or else give it the reason why there is none."""
    reasons: list[str] = []
    try:
        for kind, mode in _ATTEMPTS[server.transport]:
            transport = Transport(server, kind, settings)
            responses.set(replies := [])
            try:
                await _open_and_wait(transport, mode, opening)
            except Exception as error:
                if opening.done():
                    return
                reason, try_next = _why_not_opened(error, replies, transport)
                reasons.append(reason + await transport.error_output())
                if not try_next:
                    return
    finally:
        if not opening.done():
            opening.set_result(reasons[0] if reasons else "was stopped while it started.")


async def _open_and_wait(transport: Transport, mode: str, opening: asyncio.Future[Session | str]) -> None:
    us = Implementation(name="planfold", version="1")
    # A result that strays from its output schema is still the result, and a write behind it has still happened.
    client = Client(transport.open(), mode=mode, client_info=us, cache=None, validate_tool_results=False)
    async with asyncio.timeout(transport.settings.source_timeout) as deadline, client:
        session = Session(client, transport)
        await _list_tools(session)
        deadline.reschedule(None)
        responses.set([])
        opening.set_result(session)
        await asyncio.Event().wait()


async def _list_tools(session: Session) -> None:
    def screen(message: Any) -> None:
        # The SDK would refuse the whole list for one faulty tool.
        if isinstance(result := getattr(message, "result", None), dict) and isinstance(result.get("tools"), list):
            result["tools"] = [tool for tool in result["tools"] if _is_usable(tool, session.unusable)]

    if session.client.server_capabilities.tools is None:
        return
    session.transport.on_message = screen
    cursors: list[str | None] = [None]
    while True:
        page = await session.client.list_tools(cursor=cursors[-1])
        session.tools += page.tools
        if not page.next_cursor:
            break
        if page.next_cursor in cursors or len(cursors) == _MOST_PAGES:
            raise PlanfoldError("its list of tools never ends")
        cursors.append(page.next_cursor)
    session.transport.on_message = None


def _is_usable(tool: Any, unusable: dict[str, str]) -> bool:
    if not isinstance(tool, dict):
        return False
    if isinstance(schema := tool.get("inputSchema") or {}, dict):
        tool["inputSchema"] = {"type": "object", "properties": {}} | schema
    try:
        if Tool.model_validate(tool).input_schema["type"] == "object":
            return True
        reason = "its inputSchema does not describe an object"
    except ValidationError as error:
        reason = describe(error)
    unusable[str(tool.get("name"))] = reason
    return False


def _why_not_opened(error: BaseException, replies: list[httpx2.Response], transport: Transport) -> tuple[str, bool]:
    """The rest of a sentence about the server, and whether another transport or protocol might do better."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        seconds = transport.settings.source_timeout
        return f"did not start within {seconds:g} s. If it needs longer, raise the setting `source_timeout`.", False
    if replies and (status := replies[-1].status_code) >= 400:
        hint = "Check the `headers` that hold its credentials." if status in (401, 403) else "Check its URL."
        return f"answered HTTP {status}. {hint}", status in (400, 404, 405)
    closed = isinstance(error, ConnectionClosedError)
    if closed and transport.kind == "stdio":
        return "exited while it started.", False
    detail = transport.server.secrets.message(describe(error))
    return f"could not be opened: {detail}.", isinstance(error, MCPError) and not closed
