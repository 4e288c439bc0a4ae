"""An OpenAPI 3 or Swagger 2.0 document as a source of tools, one for each operation.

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
from ....configs.links import LOCATION
from ...core.errors import ToolWarning
from ..loose import is_true, joined, mapping
from ..remote.bridge import RemoteTool, mute_client_logs
from ..remote.http import host_of
from .access import Access
from .client import ApiClient, no_server
from .operations import PLACEHOLDER, OperationReader, accept_header, successes
from .schemas import Unusable, follow
from .swagger import is_swagger, upgraded_document, upgraded_operation, upgraded_response

_METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "QUERY")
_REFUSED_METHODS = {"TRACE": "its reply would repeat the credentials", "CONNECT": "it opens a tunnel"}
_NOT_OPERATIONS = ("$ref", "summary", "description", "servers", "parameters", "additionalOperations")
_PATH_TABLES = ("paths", "x-ms-paths")
_HEADER_NOTES = {
    "link": "paginate(lambda _: call) gets all pages.",
    LOCATION: 'reply_links(result)["location"] is its URL.',
}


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
    if is_swagger(document):
        document = upgraded_document(document, served_from)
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
    if version.partition(".")[0] != ("2" if is_swagger(document) else "3"):
        raise UsageError(
            f"{name} has version {version[:20]}, but Planfold reads `openapi: 3.x` and `swagger: 2.0`. "
            "Correct that field, or convert the document."
        )
    if not any(mapping(document.get(key)) for key in _PATH_TABLES):
        raise UsageError(f"{name} describes no operations. It needs a `paths` object with at least one.")


class _Api:
    def __init__(self, document: dict[str, Any], access: Access, settings: Settings) -> None:
        self.document, self.access = document, access
        self.reader = OperationReader(document, access.supplied())
        self.client = ApiClient(access, settings)
        self.source = host_of(str(access.home)) if access.home else Path(access.name).stem

    def routes(self) -> Iterator[_Route]:
        for path, node in (pair for key in _PATH_TABLES for pair in mapping(self.document.get(key)).items()):
            if str(path).startswith("x-"):
                continue
            try:
                if not str(path).startswith("/"):
                    raise Unusable("a path must start with /")
                if not isinstance(node, dict):
                    raise Unusable("it must be an object with a key for each method")
                yield from self._routes_of(path, follow(self.document, node) | node)
            except Unusable as error:
                self.warn(f"The path {path}", "is left out", error)
        if hooks := mapping(self.document.get("webhooks")):
            names = ", ".join(map(str, list(hooks)[:3])) + ", ..." * (len(hooks) > 3)
            self.warn(f"Each webhook ({names})", "is left out", Unusable("it is a request that the API itself sends"))

    def _routes_of(self, path: str, item: dict[str, Any]) -> Iterator[_Route]:
        further = mapping(item.get("additionalOperations"))
        for key, node in [*item.items(), *further.items()]:
            method = str(key).strip().upper()
            is_extension = method.startswith("X-") and "responses" not in mapping(node)
            if method in _METHODS or (key in further and method not in _REFUSED_METHODS and _is_token(method)):
                yield _Route(method, path, item, mapping(node))
            elif key not in _NOT_OPERATIONS and not is_extension:
                reason = _REFUSED_METHODS.get(method, "it is not a method that OpenAPI allows there")
                self.warn(f"{method} {path}", "is left out", Unusable(reason))

    def tool(self, name: str, route: _Route) -> BaseTool:
        node, shared = follow(self.document, route.node) | route.node, route.item.get("parameters")
        if is_swagger(self.document):
            node, shared = upgraded_operation(self.document, shared, node), None
        operation = self.reader.read(route.method, route.path, shared, node)
        arguments = self.reader.arguments_schema(operation)
        effect = "read" if operation.is_read else "write"
        metadata: dict[str, Any] = {"effect": effect, "source": self.source}
        replies: list[dict[str, Any]] = []
        about_results = ""
        try:
            replies = successes(self.document, node)
            if is_swagger(self.document):
                replies = [upgraded_response(reply, node["produces"]) for reply in replies]
            operation.accept = accept_header(replies) or operation.accept
            if returns := self.reader.result_schema(replies):
                metadata["output_schema"] = returns
            about_results = self.reader.about_results(replies)
        except (Unusable, RecursionError) as error:
            self.warn(f"{route.method} {route.path}", "has no result schema", error)
        headers = {str(name).lower() for reply in replies for name in mapping(reply.get("headers"))}
        headers -= set() if operation.is_read else {"link"}
        operation.is_paged = "link" in headers
        base_url = self.access.base_url(node, route.item, self.document)
        call = partial(self.client.call, operation, base_url, self.access.credentials(node, base_url))
        description = joined(_description(route._replace(node=node)), operation.about_body, about_results)
        description = self.access.secrets.data(_with_notes(description, node, headers))
        return RemoteTool(name=name, description=description, args_schema=arguments, metadata=metadata, call=call)

    def warn(self, what: str, outcome: str, error: Exception) -> None:
        reason = "its schemas nest too deeply" if isinstance(error, RecursionError) else error
        message = self.access.secrets.message(f"{what} in {self.access.name} {outcome}: {reason}.")
        warnings.warn(message, ToolWarning, stacklevel=3)


def _description(route: _Route) -> str:
    """What the document says of the operation, and then of its whole path."""
    texts = []
    for part in route.node, route.item:
        summary = joined(part.get("summary"))
        details = joined(part.get("description"))
        texts += [details] if details.startswith(summary) else [summary, details]
    return joined(*texts) or f"{route.method} {route.path}"


def _with_notes(description: str, node: dict[str, Any], headers: set[str]) -> str:
    notes = [text for name, text in _HEADER_NOTES.items() if name in headers]
    if is_true(node.get("deprecated")) and not description.lower().startswith("deprecated"):
        description = f"Deprecated. {description}"
    return joined(description, *notes)


def _is_token(method: str) -> bool:
    return bool(re.fullmatch(r"[A-Z][A-Z_-]*", method))


def _names(routes: list[_Route]) -> list[str]:
    """Each operation's id, or a name such as get_movie_credits. Shorter paths choose first."""
    names: dict[int, str] = {}
    taken: set[str] = set()
    for index, route in sorted(enumerate(routes), key=lambda pair: (not _own_id(pair[1]), pair[1].path.count("{"))):
        name = _own_id(route) or _snake(f"{route.method} {PLACEHOLDER.sub('', route.path)}")
        if name in taken and (placeholders := PLACEHOLDER.findall(route.path)):
            name += f"_by_{_snake(placeholders[-1])}"
        while name in taken:
            name += f"_{index + 1}"
        names[index] = name
        taken.add(name)
    return [names[index] for index in range(len(routes))]


def _own_id(route: _Route) -> str:
    """The operation's id, unless a generator spelled it from the route, as in GET_movie-movie_id-credits."""
    name = str(route.node.get("operationId") or "").strip()
    return "" if name.startswith(route.method) and _snake(name) == _snake(f"{route.method} {route.path}") else name


def _snake(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.lower()))
