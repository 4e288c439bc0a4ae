"""From the sources that a user names to one list of tools."""

import contextvars
import os
import re
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

from langchain_core.tools import BaseTool

from ..configs.errors import UsageError, did_you_mean
from ..configs.settings import Settings
from .errors import ToolWarning

Source = str | os.PathLike[str]
Patterns = str | Iterable[str] | None
_DATABASE_SUFFIXES = (".db", ".db3", ".sqlite", ".sqlite3")


def load_tools(
    *sources: Source | Sequence[Source],
    include: Patterns = None,
    exclude: Patterns = None,
    read_only: bool = False,
    settings: Settings | None = None,
) -> list[BaseTool]:
    """The tools of every source, in order.

    A source is "builtin", "wikipedia", a folder of documents, a SQLite file, a Python file, a catalogue of tool
    descriptions, an MCP config, an OpenAPI document, or the URL of an MCP server or an OpenAPI document.
    `include` and `exclude` are shell-style patterns on names. `read_only` keeps only tools declared as reads.
    """
    settings = settings or Settings()
    named = _distinct(sources)
    # Python files are imported on this thread, as their authors expect, while the rest load beside them.
    loading = {source: _start(_load, source, settings) for source in named if len(named) > 1 and not _is_code(source)}
    loaded = {source: _load(source, settings) for source in named if source not in loading}
    tools = _told_apart({source: loading[source].result() if source in loading else loaded[source] for source in named})
    return _filtered(
        tools,
        _listed(settings.include_tools if include is None else include),
        _listed(settings.exclude_tools if exclude is None else exclude),
        read_only or settings.read_only,
    )


def sources_with_builtins(sources: Iterable[Source]) -> list[str]:
    """The command line's rule: documents and databases, or no source at all, come with the built-in tools."""
    named = [os.fspath(source) for source in sources]
    wanted = not named or any(_kind(source) in ("folder", "database") for source in named)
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
    return "database" if path.lower().endswith(_DATABASE_SUFFIXES) else "document"


def _is_code(source: str) -> bool:
    return _kind(source) == "python"


def _start(load: Callable[[str, Settings], list[BaseTool]], source: str, settings: Settings) -> Future[list[BaseTool]]:
    """On a daemon thread: an executor's would hold up Ctrl-C until a slow server had answered."""
    future: Future[list[BaseTool]] = Future()

    def work() -> None:
        try:
            future.set_result(load(source, settings))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return future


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
        case "folder":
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

    document = read_document(path)
    keys = document.keys() if isinstance(document, dict) else set()
    if keys & {"openapi", "swagger"}:  # First, because these have `servers` too.
        from .sources.openapi import load_openapi

        return load_openapi(document, str(path), settings)
    if keys & {"mcpServers", "servers", "mcp"} and "tools" not in keys:
        from .sources.mcp import load_mcp_config

        return load_mcp_config(document, path, settings)
    from .sources.described import load_described

    return load_described(document, path)


def _label(source: str, tool: BaseTool) -> str:
    """What tells this tool from another source's tool of the same name."""
    if _kind(source) == "python":
        label = Path(source).stem
    else:
        label = str((tool.metadata or {}).get("source") or urlsplit(source).hostname or Path(source).stem)
    return re.sub(r"\W+", "_", label).strip("_")


def _told_apart(by_source: dict[str, list[BaseTool]]) -> list[tuple[str, BaseTool]]:
    """Each tool with its original name. Clashing tools become `source__name`; a built-in gives way to any other."""
    counts = Counter(tool.name for source, tools in by_source.items() if source != "builtin" for tool in tools)
    taken = set(counts)
    result = []
    for source, tools in by_source.items():
        for tool in tools:
            original = tool.name
            if counts[original] > (source != "builtin"):
                label = _label(source, tool)
                name, number = f"{label}__{original}", 1
                while name in taken:
                    name = f"{label}_{(number := number + 1)}__{original}"
                taken.add(name)
                tool = tool.model_copy(update={"name": name})
            result.append((original, tool))
    return result


def _listed(patterns: Patterns) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns or ())


def _filtered(
    tools: list[tuple[str, BaseTool]], include: list[str], exclude: list[str], read_only: bool
) -> list[BaseTool]:
    def matching(patterns: list[str]) -> set[str]:
        names = set()
        for pattern in patterns:
            # The original name counts too, so that a clash cannot get a tool past `exclude`.
            found = {
                tool.name
                for original, tool in tools
                if any(name == pattern or fnmatchcase(name.lower(), pattern.lower()) for name in {original, tool.name})
            }
            if not found:
                hint = did_you_mean(pattern, [tool.name for _, tool in tools])
                warnings.warn(f"The pattern {pattern!r} matches no tool.{hint}", ToolWarning, stacklevel=4)
            names |= found
        return names

    wanted = (matching(include) if include else {tool.name for _, tool in tools}) - matching(exclude)
    kept = [tool for _, tool in tools if tool.name in wanted]
    if tools and not kept:
        raise UsageError(f"The include and exclude patterns leave none of the {len(tools)} tools. Widen them.")
    reads = [tool for tool in kept if not read_only or (tool.metadata or {}).get("effect") == "read"]
    if kept and not reads:
        raise UsageError(
            f"None of the {len(kept)} tools is declared as a read, so read-only leaves nothing. A Python tool declares "
            "it with metadata={'effect': 'read'}, and an MCP tool with readOnlyHint."
        )
    return reads
