"""From the sources that a user names to one list of tools."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from langchain_core.tools import BaseTool

from ..configs.errors import UsageError, did_you_mean
from ..configs.settings import Settings
from .builtin import documents
from .core.background import CONNECTIONS, submit
from .core.combining import filtered, told_apart
from .core.threads import in_thread

Source = str | os.PathLike[str]
Patterns = str | Iterable[str] | None
_DATABASE_SUFFIXES = (".db", ".db3", ".sqlite", ".sqlite3")
_CONFIG_KEYS = {"openapi", "swagger", "mcpServers", "servers", "mcp", "tools", "functions", "result", "name"}


def load_tools(
    *sources: Source | Sequence[Source],
    include: Patterns = None,
    exclude: Patterns = None,
    read_only: bool = False,
    settings: Settings | None = None,
) -> list[BaseTool]:
    """The tools of every source, in order.

    A source is "builtin", "wikipedia", a document or a folder of them, a SQLite file, a Python file, a catalogue of
    tool descriptions, an MCP config, an OpenAPI document, or the URL of an MCP server or an OpenAPI document.
    `include` and `exclude` are shell-style patterns on names. `read_only` keeps only tools declared as reads.
    """
    settings = settings or Settings()
    filters = {  # A source that adds tools later reads them from the settings.
        "include_tools": _listed(settings.include_tools if include is None else include),
        "exclude_tools": _listed(settings.exclude_tools if exclude is None else exclude),
        "read_only": read_only or settings.read_only,
    }
    settings = settings.model_copy(update=filters)
    named = _distinct(sources)
    # Python files are imported on this thread, as their authors expect, while the rest load beside them.
    beside = [source for source in named if len(named) > 1 and _kind(source) != "python"]
    loading = {source: submit(in_thread(_load, source, settings), CONNECTIONS) for source in beside}
    loaded = {source: _load(source, settings) for source in named if source not in loading}
    tools = told_apart({source: loading[source].result() if source in loading else loaded[source] for source in named})
    return filtered(tools, settings.include_tools, settings.exclude_tools, settings.read_only)


def sources_with_builtins(sources: Iterable[Source]) -> list[str]:
    """The command line's rule: documents and databases, or no source at all, come with the built-in tools."""
    named = [os.fspath(source) for source in sources]
    wanted = not named or any(_kind(source) in ("folder", "file", "database") for source in named)
    return [*named, "builtin"] if wanted and "builtin" not in named else named


def _distinct(sources: Iterable[Source | Sequence[Source]]) -> list[str]:
    distinct: dict[str, str] = {}
    for source in (item for given in sources for item in (given if isinstance(given, list | tuple) else [given])):
        if not isinstance(source, str | os.PathLike):
            raise UsageError(f"A tool source is a name, a path or a URL, not a {type(source).__name__}.")
        if not (text := os.fspath(source).strip()):
            raise UsageError("A tool source is empty. Name a folder, a file, a URL or 'builtin'.")
        is_path = _kind(text) not in ("builtin", "wikipedia", "url")
        distinct.setdefault(os.path.realpath(os.path.expanduser(text)) if is_path else text, text)
    if not distinct:
        raise UsageError("Name at least one tool source, as in load_tools('builtin').")
    return list(distinct.values())


def _kind(source: str) -> str:
    if source in ("builtin", "wikipedia") or source.startswith("wikipedia:"):
        return source.partition(":")[0]
    if re.match("https?://", source, re.IGNORECASE):
        return "url"
    path = os.path.expanduser(source)
    if os.path.isdir(path):
        return "folder"
    if not os.path.exists(path):
        return "missing"
    if path.lower().endswith(".py"):
        return "python"
    if documents.is_document(path) and not _may_be_a_config(path):
        return "file"
    return "database" if path.lower().endswith(_DATABASE_SUFFIXES) else "document"


def _may_be_a_config(path: str) -> bool:
    """Configs, catalogues and API documents also get saved as .txt, or with no suffix."""
    if (suffix := documents.suffix_of(path)) not in (".txt", ".text"):
        return not suffix
    from .sources.files import read_document

    try:
        document = read_document(Path(path))
    except UsageError:
        return False
    if isinstance(document, list):
        return any(isinstance(item, dict) for item in document)
    return isinstance(document, dict) and not _CONFIG_KEYS.isdisjoint(document)


def _load(source: str, settings: Settings) -> list[BaseTool]:
    path = Path(os.path.expanduser(source))
    match _kind(source):
        case "builtin":
            from .builtin.dates import DATE_TOOLS
            from .builtin.numbers import NUMBER_TOOLS

            return [
                tool.model_copy(update={"metadata": {**(tool.metadata or {})}}) for tool in NUMBER_TOOLS + DATE_TOOLS
            ]
        case "wikipedia":
            from .sources.wikipedia import load_wikipedia

            return load_wikipedia(source.partition(":")[2] or "en")
        case "url":
            from .sources.url import load_url

            return load_url(source, settings)
        case "folder" | "file":
            from .sources.folder import load_folder

            return load_folder(path)
        case "database":
            from .sources.database import load_database

            return load_database(path)
        case "python":
            from .sources.python import load_python

            return load_python(path)
        case "document":
            return _load_document(path, settings)
    nearby = [str(path.parent / name) for name in os.listdir(path.parent)] if os.path.isdir(path.parent) else []
    raise UsageError(
        f"The tool source {source!r} does not exist. Name a folder, a file, a URL, 'builtin' or 'wikipedia'."
        + did_you_mean(source, ["builtin", "wikipedia", *nearby[:2000]], cutoff=0.8)
    )


def _load_document(path: Path, settings: Settings) -> list[BaseTool]:
    from .sources.files import read_document
    from .sources.mcp.dialects import is_mcp_config, read_toml

    document = read_toml(path) if path.suffix.lower() == ".toml" else read_document(path)
    keys = document.keys() if isinstance(document, dict) else set()
    if keys & {"openapi", "swagger"}:  # First, because these have `servers` too.
        from .sources.openapi.load import load_openapi

        return load_openapi(document, str(path), settings)
    if is_mcp_config(document):
        from .sources.mcp.load import load_mcp_config

        return load_mcp_config(document, path, settings)
    from .sources.described import load_described

    return load_described(document, path)


def _listed(patterns: Patterns) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns or ())
