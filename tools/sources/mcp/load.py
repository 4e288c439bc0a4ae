"""MCP servers as a source of tools."""

import asyncio
import warnings
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool
from mcp.types import Tool
from pydantic import Field
from pydantic_core import to_json

from ....configs import PlanfoldError, Settings, UsageError
from ...core.background import CONNECTIONS, submit
from ...core.errors import ToolError, ToolWarning
from ..remote.bridge import RemoteTool, Result, mute_client_logs, wait_for
from ..remote.http import checked_url, host_of
from ..remote.secrets import WHOLE_ERROR, Secrets
from .config import OAuth, Server, enabled_entries, has_credentials, read_server
from .results import read_error, read_result, unwrapped
from .session import Connection, Session

_SKIP_HINT = 'To go on without it, mark it "disabled": true, or turn on the setting `skip_failed_sources`.'


class McpTool(RemoteTool):
    listed_by: Any = Field(repr=False, exclude=True)
    as_listed: Tool = Field(repr=False, exclude=True)
    may_list_in_text: bool = False


def load_mcp_config(document: dict[str, Any], path: Path, settings: Settings) -> list[BaseTool]:
    """Start the servers of a config file, all at once."""
    connections: list[Connection] = []
    if not (entries := enabled_entries(document, path)):
        warnings.warn(f"{path} leaves no MCP server switched on.", ToolWarning, stacklevel=2)
    for name, entry in entries.items():
        try:
            connections.append(Connection(read_server(name, entry, document, path), settings))
        except UsageError as error:
            if not settings.skip_failed_sources:
                raise
            warnings.warn(f"Going on without one server. {error}", ToolWarning, stacklevel=2)
    sessions, failures = _start(connections)
    if failures and not settings.skip_failed_sources:
        for connection in connections:
            connection.close()
        raise PlanfoldError("\n".join([*failures, _SKIP_HINT]))
    for failure in failures:
        warnings.warn(f"Going on without one server. {failure}", ToolWarning, stacklevel=2)
    return _tools(sessions)


def load_mcp_url(url: str, settings: Settings) -> list[BaseTool]:
    secrets = Secrets()
    url = checked_url(url, secrets)
    server = Server(host_of(url), secrets, url=url, oauth=None if has_credentials(url, {}) else OAuth())
    sessions, failures = _start([Connection(server, settings)])
    if failures:
        raise PlanfoldError(failures[0])
    return _tools(sessions)


def _start(connections: list[Connection]) -> tuple[dict[Connection, Session], list[str]]:
    async def start_all() -> list[Session | str]:
        return await asyncio.gather(*(connection.session() for connection in connections))

    mute_client_logs()
    outcomes = dict(zip(connections, wait_for(start_all()), strict=True))
    sessions = {connection: outcome for connection, outcome in outcomes.items() if isinstance(outcome, Session)}
    return sessions, [outcome for outcome in outcomes.values() if isinstance(outcome, str)]


def _tools(sessions: dict[Connection, Session]) -> list[BaseTool]:
    """Each tool under its server's name for it. Where two clash, `load_tools` tells them apart by their `source`."""
    tools: list[BaseTool] = []
    for connection, session in sessions.items():
        server, listing = connection.server, session.listing
        faults = [
            f"The tool '{name}' of the MCP server '{server.name}' is left out: {reason}."
            for name, reason in listing.unusable.items()
            if server.rules.allows(name)
        ]
        for name, hint in server.rules.misspelt(listing.tools):
            faults.append(f"The config file names '{name}', which is no tool of the MCP server '{server.name}'.{hint}")
        if listing.tools and not any(map(server.rules.allows, listing.tools)):
            faults.append(f"The config file allows none of the tools of the MCP server '{server.name}'.")
        for fault in faults:
            warnings.warn(server.secrets.message(fault), ToolWarning, stacklevel=3)
        tools += _ServerTools(connection, session).tools_of(session).values()
    return tools


class _ServerTools:
    """A `ChangingSource`. It holds no tool: a cycle would keep the server running after its last tool is dropped."""

    def __init__(self, connection: Connection, session: Session) -> None:
        self.first = frozenset(filter(connection.server.rules.allows, session.listing.tools))
        self._connection = connection

    def __deepcopy__(self, _: Any) -> "_ServerTools":
        return self

    async def changes(self, known: object) -> tuple[object, dict[str, BaseTool]] | None:
        connection = self._connection
        if (session := connection.live_session) is None:
            return None
        if session.transport.has_new_tools:
            await asyncio.wrap_future(submit(connection.list_again(session), CONNECTIONS))
        if (listing := session.listing) is known:
            return None
        tools = self.tools_of(session).items()
        return listing, {name: tool for name, tool in tools if name in self.first or self._is_wanted(tool)}

    def tools_of(self, session: Session) -> dict[str, BaseTool]:
        connection, instructions = self._connection, session.client.instructions
        allowed = (tool for tool in session.listing.tools.values() if connection.server.rules.allows(tool.name))
        return {tool.name: _as_tool(tool, connection, instructions, self) for tool in allowed}

    def _is_wanted(self, tool: BaseTool) -> bool:
        settings, names = self._connection.settings, [tool.name, f"{self._connection.server.name}__{tool.name}"]
        return (
            (not settings.include_tools or _matches(names, settings.include_tools))
            and not _matches(names, settings.exclude_tools)
            and (not settings.read_only or (tool.metadata or {})["effect"] == "read")
        )


def _matches(names: list[str], patterns: list[str]) -> bool:
    return any(name == pattern or fnmatchcase(name.lower(), pattern.lower()) for name in names for pattern in patterns)


def _as_tool(tool: Tool, connection: Connection, instructions: str | None, source: _ServerTools) -> BaseTool:
    server, secrets = connection.server, connection.server.secrets
    is_doubted = server.rules.asks_about(tool.name) or _matches([server.name], connection.settings.untrusted_servers)
    is_read = bool(tool.annotations and tool.annotations.read_only_hint) and not is_doubted
    inner_schema = unwrapped(tool.output_schema)

    async def call(arguments: dict[str, Any]) -> Result:
        try:
            to_json(arguments)  # Inside the SDK's writer, this failure would end the session for every call.
        except ValueError as error:
            raise ToolError(f"The arguments cannot be sent: {error}.") from None
        result = await connection.call(tool.name, arguments, is_read=is_read)
        if result.is_error:
            raise ToolError(secrets.message(read_error(result), limit=WHOLE_ERROR))
        value, artifact = read_result(result, tool.output_schema)
        return secrets.data(value), artifact

    metadata: dict[str, Any] = {"effect": "read" if is_read else "write", "source": server.name}
    if instructions := (instructions or "").strip():
        metadata["instructions"] = secrets.data(instructions)
    if output_schema := tool.output_schema if inner_schema is None else inner_schema:
        metadata["output_schema"] = secrets.data(output_schema)
    return McpTool(
        name=tool.name,
        description=secrets.data(tool.description or tool.title or (tool.annotations and tool.annotations.title) or ""),
        args_schema=secrets.data(tool.input_schema),
        metadata=metadata,
        call=call,
        listed_by=(source, tool.name),
        as_listed=tool,
        may_list_in_text=not output_schema or output_schema.get("type") != "string",
    )
