"""Reads the MCP config files of Claude Desktop, Claude Code, Cursor, VS Code and their like."""

import json
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dotenv import dotenv_values

from ....configs import UsageError
from ..remote.http import checked_headers, checked_url
from ..remote.secrets import Secrets, expand

_URL_KEYS = ("url", "serverUrl", "httpUrl")
_TRANSPORTS = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}


@dataclass(frozen=True, repr=False)
class Server:
    """How to reach one server. It holds secrets, and so has no repr."""

    name: str
    secrets: Secrets
    transport: str | None = None
    """"stdio", "http" or "sse"; None for a URL that may be either of the last two."""
    command: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: Path | None = None
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    disabled_tools: frozenset[str] = frozenset()


def enabled_entries(document: dict[str, Any], path: Path) -> dict[str, Any]:
    """Each server's entry by name, less those switched off."""
    section = _editor_section(document)
    tables = [section[key] for key in ("mcpServers", "servers") if key in section]
    if not tables or not all(isinstance(table, dict) for table in tables):
        example = '{"mcpServers": {"time": {"command": "mcp-server-time"}}}'
        raise UsageError(f"{path} must list its MCP servers by name, as in {example}.")
    return {str(name): entry for table in tables for name, entry in table.items() if not _switched_off(entry)}


def read_server(name: str, entry: Any, document: dict[str, Any], path: Path) -> Server:
    try:
        if not isinstance(entry, dict):
            raise UsageError("It must be an object with a `command` or a `url`.")
        return _Entry(entry, document, path.absolute()).server(name)
    except UsageError as error:
        raise UsageError(f"The MCP server '{name}' in {path} cannot be used. {error}") from None


class _Entry:
    def __init__(self, entry: dict[str, Any], document: dict[str, Any], path: Path) -> None:
        self.entry = {key: value for key, value in entry.items() if value is not None and value != ""}
        self.secrets = Secrets()
        self.in_editor_folder = path.parent.name in (".vscode", ".cursor")
        self.workspace = path.parent.parent if self.in_editor_folder else path.parent
        if self.in_editor_folder and self.workspace == Path.home():  # The file for all projects.
            self.workspace = Path.cwd()
        self.variables = {
            "workspaceFolder": str(self.workspace),
            "workspaceFolderBasename": self.workspace.name,
            "userHome": str(Path.home()),
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        inputs = _editor_section(document).get("inputs")
        for item in inputs if isinstance(inputs, list) else ():
            if isinstance(item, dict) and isinstance(item.get("default"), str):
                self.variables[f"input:{item.get('id')}"] = item["default"]

    def server(self, name: str) -> Server:
        url_key = next((key for key in _URL_KEYS if key in self.entry), None)
        transport = self.transport() or (None if url_key else "stdio")
        from_file = self.env_file()
        self.variables = from_file | self.variables
        disabled = frozenset(self.texts("disabledTools") + self.texts("excludeTools"))
        if transport != "stdio":
            if url_key is None:
                raise UsageError(f"A server of type '{transport}' needs a `url`.")
            url = checked_url(self.text(url_key, self.entry[url_key]), self.secrets)
            headers = checked_headers(self.table("headers"), self.secrets)
            return Server(name, self.secrets, transport, url=url, headers=headers, disabled_tools=disabled)
        env = from_file | self.table("env")
        for variable, value in env.items():
            self.secrets.add(variable, value)
        return Server(name, self.secrets, transport, self.command(), env, self.cwd(), disabled_tools=disabled)

    def transport(self) -> str | None:
        if (given := self.entry.get("type", self.entry.get("transport"))) is None:
            return None
        if transport := _TRANSPORTS.get("".join(filter(str.isalpha, str(given).lower()))):
            return transport
        raise UsageError(f"Its `type` is {given!r}. Use 'stdio', 'http' or 'sse'.")

    def command(self) -> list[str]:
        if "command" not in self.entry:
            raise UsageError("It needs a `command` to run, or the `url` of a running server.")
        command = [self.text("command", self.entry["command"]).strip()]
        # Cursor also takes a whole command line. It is split into words, and no shell sees it.
        if " " in command[0] and not os.path.exists(command[0]) and os.name == "posix":
            try:
                command = shlex.split(command[0])
            except ValueError as error:
                raise UsageError(f"Its `command` cannot be split into words: {error}. Put them in `args`.") from None
        command += self.texts("args")
        self.secrets.add_arguments(command[1:])
        return [os.path.expanduser(word) if word.startswith("~/") else word for word in command]

    def cwd(self) -> Path:
        if "cwd" not in self.entry:
            return self.workspace if self.in_editor_folder else Path.cwd()
        if not os.path.isdir(folder := self.location("cwd")):
            raise UsageError(f"Its `cwd`, {folder}, is not a folder. Create it, or correct the path.")
        return folder

    def env_file(self) -> dict[str, str]:
        if "envFile" not in self.entry:
            return {}
        path = self.location("envFile")
        try:
            with path.open(encoding="utf-8-sig") as stream:
                return {name: value for name, value in dotenv_values(stream=stream).items() if value is not None}
        except OSError as error:
            raise UsageError(f"Its `envFile`, {path}, cannot be read: {error.strerror}.") from None
        except ValueError:
            raise UsageError(f"Its `envFile`, {path}, is not UTF-8 text. Save it as UTF-8.") from None

    def location(self, key: str) -> Path:
        return self.workspace / os.path.expanduser(self.text(key, self.entry[key]))

    def text(self, key: str, value: Any) -> str:
        if isinstance(value, bool | int | float):
            return json.dumps(value).removesuffix(".0")
        if not isinstance(value, str):
            raise UsageError(f"`{key}` must be a string.")
        if "\0" in value:
            raise UsageError(f"`{key}` holds a NUL character. Remove it.")
        return expand(value, self.secrets, self.variables)

    def texts(self, key: str) -> list[str]:
        if not isinstance(values := self.entry.get(key, []), list):
            raise UsageError(f'`{key}` must be a list of strings, as in ["one", "two"].')
        return [self.text(f"{key}[{index}]", value) for index, value in enumerate(values)]

    def table(self, key: str) -> dict[str, str]:
        if not isinstance(values := self.entry.get(key, {}), dict):
            raise UsageError(f'`{key}` must be an object, as in {{"NAME": "value"}}.')
        return {str(name): self.text(f"{key}.{name}", value) for name, value in values.items() if value is not None}


def _editor_section(document: dict[str, Any]) -> dict[str, Any]:
    """VS Code's settings.json keeps under `mcp` what its mcp.json has at the top."""
    return document | document["mcp"] if isinstance(document.get("mcp"), dict) else document


def _switched_off(entry: Any) -> bool:
    if not isinstance(entry, dict):
        return False
    disabled, enabled = (str(entry.get(key)).strip().lower() for key in ("disabled", "enabled"))
    return disabled in ("true", "yes", "1") or enabled in ("false", "no", "0")
