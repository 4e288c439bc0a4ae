"""One held session with an MCP server, opened again when it is lost. Everything here runs on the background loop."""

import asyncio
import json
import weakref
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx2
from mcp import Client, MCPError
from mcp.client.oauth import OAuthError, OAuthUnavailableError
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import INTERNAL_ERROR, PARSE_ERROR, REQUEST_TIMEOUT, CallToolResult, Implementation
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from ....configs import Settings
from ....configs.deadline import Deadline
from ...core.errors import ToolError
from ..remote.bridge import hold, release
from ..remote.http import NOT_SENT, broken_call, describe, status_error
from .config import Server
from .elicitation import OpenCalls
from .listing import Listing, list_tools
from .oauth import why_not_signed_in
from .transport import Transport, responses

# Each transport and protocol to try, while the server answers but refuses. Over stdio the older handshake goes first,
# because many installed servers crash or fall silent on a method that they do not know.
_ATTEMPTS = {
    "stdio": [("stdio", "legacy"), ("stdio", "auto")],
    "http": [("http", "auto")],
    "sse": [("sse", "legacy")],
    None: [("http", "auto"), ("sse", "legacy")],
}
_FAILED_MIDWAY = (
    INTERNAL_ERROR,
    REQUEST_TIMEOUT,
    0,
)  # Python servers give 0 for an exception that they did not expect.


@dataclass
class Session:
    client: Client
    transport: Transport
    listing: Listing


class Connection:
    """Its server stops when the last tool that uses it is dropped, or when the process ends."""

    def __init__(self, server: Server, settings: Settings) -> None:
        self.server, self.settings = server, settings
        self._opening: asyncio.Future[Session | str] | None = None
        self._release: Any = None
        self._calls, self._listing_lock = OpenCalls(server), asyncio.Lock()

    async def session(self) -> Session | str:
        """The live session, or why there is none. Calls that arrive while it opens share one attempt."""
        if self._opening is None or _is_lost(self._opening):
            self.close()
            self._opening = asyncio.get_running_loop().create_future()
            keeping = _keep(self.server, self.settings, self._calls, self._opening)
            self._release = weakref.finalize(self, release, hold(keeping))
        outcome = await asyncio.shield(self._opening)
        return f"The MCP server '{self.server.name}' {outcome}" if isinstance(outcome, str) else outcome

    def close(self) -> None:
        if self._release:
            self._release()

    @property
    def live_session(self) -> Session | None:
        """From any thread."""
        outcome = self._opening.result() if self._opening and self._opening.done() else None
        return outcome if isinstance(outcome, Session) and not outcome.transport.closed else None

    async def list_again(self, session: Session) -> None:
        """If the server has said that its tools changed. Should that fail, they stay as they were."""
        async with self._listing_lock:
            if session.transport.has_new_tools:
                session.transport.has_new_tools = False
                with suppress(Exception):
                    async with asyncio.timeout(self.settings.source_timeout):
                        session.listing = await list_tools(session.client, session.transport)

    async def call(self, tool: str, arguments: dict[str, Any], *, is_read: bool) -> CallToolResult:
        def send(progress: ProgressFnT) -> Any:
            return self._send(tool, arguments, progress, is_read=is_read)

        return await self._calls.make(tool, arguments, send, is_read=is_read)

    async def _send(
        self, tool: str, arguments: dict[str, Any], progress: ProgressFnT, *, is_read: bool, resend: bool = True
    ) -> CallToolResult:
        if isinstance(session := await self.session(), str):
            raise ToolError(session, retryable=is_read)
        responses.set(replies := [])
        try:
            return await session.client.call_tool(tool, arguments, progress_callback=progress)
        except Exception as error:
            failure = error
        refusal = replies[-1] if replies and replies[-1].is_error else None
        if isinstance(failure, SessionNotFoundError) or (refusal and _has_forgotten_us(refusal, failure)):
            session.transport.closed = True
            # The server turned the request away unread, so even a write is safe to send, unless it had begun.
            if resend and (is_read or not any(reply.is_success for reply in replies)):
                return await self._send(tool, arguments, progress, is_read=is_read, resend=False)
        raise await self._tool_error(failure, refusal, session, is_read)

    async def _tool_error(
        self, error: Exception, refusal: httpx2.Response | None, session: Session, is_read: bool
    ) -> ToolError:
        who, detail = f"The MCP server '{self.server.name}'", self.server.secrets.message(describe(error))
        if isinstance(error, MCPError) and error.data and not isinstance(error, ConnectionClosedError):
            detail += " " + self.server.secrets.message(json.dumps(error.data, ensure_ascii=False, default=str))
        if isinstance(error, OAuthError):
            is_passing = is_read and isinstance(error, OAuthUnavailableError)
            return ToolError(f"{who} {why_not_signed_in(error, self.server)}", retryable=is_passing)
        if refusal is not None:
            return status_error(who, refusal, detail, is_read=is_read)
        if isinstance(error, ConnectionClosedError) or detail.startswith("SSE stream"):
            if isinstance(error.__cause__, NOT_SENT):
                return ToolError(f"{who} cannot be reached: {detail}.", retryable=is_read)
            return broken_call(who, f"{detail}.{await session.transport.error_output()}", is_read=is_read)
        if isinstance(error, MCPError) and error.code in _FAILED_MIDWAY:
            outcome = "" if is_read else ", so the write may or may not have happened"
            message = f"{who} failed during the call{outcome}: {detail}"
            return ToolError(message, retryable=is_read, unknown_outcome=not is_read)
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


async def _keep(server: Server, settings: Settings, calls: OpenCalls, opening: asyncio.Future[Session | str]) -> None:
    """Give `opening` a session and hold it until cancelled, or else give it the reason why there is none."""
    reasons: list[str] = []
    try:
        for kind, mode in _ATTEMPTS[server.transport]:
            transport = Transport(server, kind, settings)
            responses.set(replies := [])
            try:
                await _open_and_wait(transport, mode, calls, opening)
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


async def _open_and_wait(
    transport: Transport, mode: str, calls: OpenCalls, opening: asyncio.Future[Session | str]
) -> None:
    async def on_message(message: Any) -> None:
        if getattr(message, "method", None) == "notifications/tools/list_changed":
            transport.has_new_tools = True

    client = Client(
        transport.open(),
        mode=mode,
        client_info=Implementation(name="planfold", version="1"),
        cache=None,
        # A result that strays from its output schema is still the result, and a write behind it has still happened.
        validate_tool_results=False,
        elicitation_callback=calls.on_question,
        message_handler=on_message,
    )
    deadline = Deadline(transport.settings.source_timeout)
    async with deadline.running(), client:
        session = Session(client, transport, await list_tools(client, transport))
        deadline.lift()
        responses.set([])
        opening.set_result(session)
        if (tools := client.server_capabilities.tools) and tools.list_changed:
            await _listen_for_changes(session)
        await asyncio.Event().wait()


async def _listen_for_changes(session: Session) -> None:
    """The newer protocol tells of changes only on request."""
    pause = 1
    while session.client.protocol_version in MODERN_PROTOCOL_VERSIONS and not session.transport.closed:
        responses.set([])
        with suppress(Exception):
            async with session.client.listen(tools_list_changed=True) as changes:
                session.transport.has_new_tools |= pause > 1  # One may have been missed.
                async for _ in changes:
                    session.transport.has_new_tools = True
        await asyncio.sleep(pause := min(2 * pause, 300))


def _why_not_opened(error: BaseException, replies: list[httpx2.Response], transport: Transport) -> tuple[str, bool]:
    """The rest of a sentence about the server, and whether another transport or protocol might do better."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        seconds = transport.settings.source_timeout
        return f"did not start within {seconds:g} s. If it needs longer, raise the setting `source_timeout`.", False
    if isinstance(error, OAuthError):
        said = "answered HTTP 401, and " if replies and replies[-1].status_code == 401 else ""
        return said + why_not_signed_in(error, transport.server), False
    if replies and (status := replies[-1].status_code) >= 400:
        hint = "Check the `headers` that hold its credentials." if status in (401, 403) else "Check its URL."
        return f"answered HTTP {status}. {hint}", status in (400, 404, 405)
    closed = isinstance(error, ConnectionClosedError)
    if closed and transport.kind == "stdio":
        return "exited while it started.", False
    detail = transport.server.secrets.message(describe(error))
    return f"could not be opened: {detail}.", isinstance(error, MCPError) and not closed
