"""An OpenAPI 3 document as a source of tools, one for each operation.

FastMCP's converter is not used: it refuses a whole document for one flaw, such as an empty `enum` in Discord's.
"""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from langchain_core.tools import BaseTool

from ....configs import Settings, UsageError
from ...errors import ToolWarning
from ..loose import mapping
from ..remote.bridge import RemoteTool, mute_client_logs
from ..remote.http import host_of
from .access import Access
from .client import ApiClient, no_server
from .operations import PLACEHOLDER, OperationReader
from .schemas import Unusable, follow

_METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")


class _Route(NamedTuple):
    method: str
    path: str
    item: dict[str, Any]
    """What the operations of one path share."""
    node: dict[str, Any]


def load_openapi(
    document: dict[str, Any], location: str, settings: Settings, *, served_from: str | None = None
) -> list[BaseTool]:
    """`location` is the path or URL that the user gave, and `served_from` is where any redirects led."""
    access = Access(document, location, served_from, settings)
    _check(document, access.name)
    mute_client_logs()
    api = _Api(document, access, settings)
    routes = list(api.routes())
    tools: list[BaseTool] = []
    for name, route in zip(_names(routes), routes, strict=True):
        try:
            tools.append(api.tool(name, route))
        except (Unusable, RecursionError) as error:
            api.warn(f"{route.method} {route.path}", "is left out", error)
        except OverflowError:
            raise UsageError(f"The schemas of {access.name} refer to each other too often. Split it up.") from None
    if not all(access.base_url(route.node, route.item, document) for route in routes):
        warnings.warn(no_server(access), ToolWarning, stacklevel=2)
    return tools


def _check(document: dict[str, Any], name: str) -> None:
    version = str(document.get("openapi", document.get("swagger"))).strip()
    if version.partition(".")[0] != "3":
        fix = "Convert it, for example with swagger2openapi." if "swagger" in document else "Check its `openapi` field."
        raise UsageError(f"{name} has version {version[:20]}, but Planfold reads OpenAPI 3. {fix}")
    if not mapping(document.get("paths")):
        raise UsageError(f"{name} describes no operations. It needs a `paths` object with at least one.")


class _Api:
    def __init__(self, document: dict[str, Any], access: Access, settings: Settings) -> None:
        self.document, self.access = document, access
        self.reader = OperationReader(document, access.supplied())
        self.client = ApiClient(access, settings)
        self.source = host_of(str(access.home)) if access.home else Path(access.name).stem

    def routes(self) -> Iterator[_Route]:
        for path, node in self.document["paths"].items():
            if str(path).startswith("x-"):
                continue
            try:
                if not str(path).startswith("/"):
                    raise Unusable("a path must start with /")
                item = follow(self.document, node)
            except Unusable as error:
                self.warn(f"The path {path}", "is left out", error)
                continue
            for key, operation in item.items():
                if (method := str(key).upper()) in _METHODS:
                    yield _Route(method, path, item, mapping(operation))

    def tool(self, name: str, route: _Route) -> BaseTool:
        operation = self.reader.read(route.method, route.path, route.item.get("parameters"), route.node)
        arguments = self.reader.arguments_schema(operation)
        effect = "read" if operation.is_read else "write"
        metadata: dict[str, Any] = {"effect": effect, "source": self.source, "origin": self.source}
        try:
            if returns := self.reader.result_schema(route.node):
                metadata["output_schema"] = returns
        except (Unusable, RecursionError) as error:
            self.warn(f"{route.method} {route.path}", "has no result schema", error)
        base_url = self.access.base_url(route.node, route.item, self.document)
        call = partial(self.client.call, operation, base_url, self.access.credentials(route.node, base_url))
        description = self.access.secrets.data(_description(route))
        return RemoteTool(name=name, description=description, args_schema=arguments, metadata=metadata, call=call)

    def warn(self, what: str, outcome: str, error: Exception) -> None:
        reason = "its schemas nest too deeply" if isinstance(error, RecursionError) else error
        message = self.access.secrets.message(f"{what} in {self.access.name} {outcome}: {reason}.")
        warnings.warn(message, ToolWarning, stacklevel=3)


def _description(route: _Route) -> str:
    texts = [route.node.get(key) or route.item.get(key) for key in ("summary", "description")]
    summary, details = (text.strip() if isinstance(text, str) else "" for text in texts)
    if summary.rstrip(".").lower() in details.lower():
        return details or f"{route.method} {route.path}"
    return f"{summary.rstrip('.')}. {details}".strip()


def _names(routes: list[_Route]) -> list[str]:
    """Each operation's id, or a name such as get_movie_credits. Shorter paths choose first."""
    names: dict[int, str] = {}
    taken: set[str] = set()
    for index, route in sorted(enumerate(routes), key=lambda pair: (not _own_id(pair[1]), pair[1].path.count("{"))):
        name = _own_id(route) or _snake(f"{route.method} {PLACEHOLDER.sub('', route.path)}")
        if name in taken and (placeholders := PLACEHOLDER.findall(route.path)):
            name += f"_by_{_snake(placeholders[-1])}"
        names[index] = f"{name}_{index + 1}" if name in taken else name
        taken.add(names[index])
    return [names[index] for index in range(len(routes))]


def _own_id(route: _Route) -> str:
    """The operation's id, unless a generator spelled it from the route, as in GET_movie-movie_id-credits."""
    name = str(route.node.get("operationId") or "").strip()
    return "" if name.startswith(route.method) and _snake(name) == _snake(f"{route.method} {route.path}") else name


def _snake(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.lower()))
