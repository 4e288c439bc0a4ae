"""Where an API's requests go, and the credentials that they carry.

The user ties both to a document's location in the setting `apis`. Nothing in a document, such as its title or the
name of a security scheme, chooses an entry or an environment variable.
"""

import os
import re
import warnings
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote_plus, urlencode

import httpx2

from ....configs import Settings, UsageError
from ....configs.errors import did_you_mean
from ....configs.sources import ApiSettings
from ...core.errors import ToolWarning
from ..loose import mapping, sequence
from ..remote.http import basic_token, checked_headers, checked_url, same_origin, shown
from ..remote.secrets import Secrets, expand
from .operations import PLACEHOLDER
from .schemas import Unusable, follow

_BEARER = {"type": "http", "scheme": "bearer"}


@dataclass(repr=False)
class Credentials:
    header: dict[str, str] = field(default_factory=dict)
    query: dict[str, str] = field(default_factory=dict)
    cookie: dict[str, str] = field(default_factory=dict)

    def add_to(self, request: httpx2.Request) -> None:
        request.headers.update(self.header)
        if self.query:
            others = self.removed_from(request.url).query
            request.url = request.url.copy_with(query=b"&".join(filter(None, [others, urlencode(self.query).encode()])))
        if self.cookie:
            others = [pair for pair in request.headers.get("Cookie", "").split("; ") if pair]
            others = [pair for pair in others if pair.partition("=")[0] not in self.cookie]
            request.headers["Cookie"] = "; ".join([*others, *map("=".join, self.cookie.items())])

    def removed_from(self, url: httpx2.URL) -> httpx2.URL:
        """The rest of the query is kept byte for byte, since `,` and `%2C` can mean different things."""
        pairs = url.query.decode().split("&")
        kept = [pair for pair in pairs if unquote_plus(pair.partition("=")[0]) not in self.query]
        return url if kept == pairs else url.copy_with(query="&".join(kept).encode() or None)


class Access:
    def __init__(self, document: dict[str, Any], location: str, served_from: str | None, settings: Settings) -> None:
        self.secrets = Secrets()
        self._document = document
        own_url = httpx2.URL(checked_url(location, self.secrets)) if _is_url(location) else None
        self._served_from = httpx2.URL(served_from) if served_from else own_url
        self.name = shown(own_url, self.secrets) if own_url else location
        self.settings = _entry(location, settings) or self._no_entry(settings)
        declared = mapping(mapping(document.get("components")).get("securitySchemes"))
        try:
            self._schemes = {name: follow(document, node) for name, node in declared.items()} or {"bearer": _BEARER}
            self._override = self._read_base_url()
            self._headers = _headers(self.settings, self.secrets)
            self._keys = self._read_keys()
        except (UsageError, Unusable) as error:
            raise UsageError(f"Cannot set up the API of {self.name}. {error}") from None
        self.home = self.base_url(document)
        # A document on the web can change at any time, so it does not get to say where a key goes.
        is_elsewhere = own_url and self.home and not self._override and not same_origin(own_url, self.home)
        if self.home and is_elsewhere and (self._keys or self._headers):
            raise UsageError(
                f"{self.name} sends requests to another host. If its credentials may go there, add "
                f'base_url = "{shown(self.home, self.secrets)}" to its entry in the setting `apis`.'
            )

    def base_url(self, *nodes: dict[str, Any]) -> httpx2.URL | None:
        """The user's base URL, or else the first server of the first node that has any."""
        if self._override:
            return self._override
        server = mapping(next((servers[0] for node in nodes if (servers := sequence(node.get("servers")))), None))
        variables = mapping(server.get("variables"))
        template = str(server.get("url", "/")).strip()
        text = PLACEHOLDER.sub(lambda match: str(mapping(variables.get(match[1])).get("default", match[0])), template)
        try:
            url = str(self._served_from.join(text)) if self._served_from else text
            return None if "{" in text else httpx2.URL(checked_url(url, Secrets()))
        except (httpx2.InvalidURL, ValueError):
            return None

    def supplied(self) -> set[tuple[str, str]]:
        """The parameters that hold credentials or that the user has fixed, which a model must not fill in."""
        keys = [scheme for scheme in self._schemes.values() if scheme.get("type") == "apiKey"]
        places = {(str(scheme.get("in")), str(scheme.get("name")).lower()) for scheme in keys}
        return places | {("header", name.lower()) for name in self._headers}

    def credentials(self, operation: dict[str, Any], base_url: httpx2.URL | None) -> Credentials:
        credentials = Credentials()
        if not (base_url and self.home and same_origin(base_url, self.home)):
            return credentials
        choices = operation.get("security", self._document.get("security", [{name: []} for name in self._schemes]))
        named = [names for choice in sequence(choices) if (names := mapping(choice).keys())]
        usable = [names for names in named if names <= self._keys.keys()]
        for name in min(usable, key=lambda names: any(map(self._lacks_password, names)), default=()):
            _apply(self._schemes[name], self._keys[name], credentials)
        credentials.header |= self._headers
        return credentials

    def _lacks_password(self, name: str) -> bool:
        """One key may stand for every scheme, and a bare token is then meant for another than basic."""
        return str(self._schemes[name].get("scheme")).lower() == "basic" and ":" not in self._keys[name]

    def _no_entry(self, settings: Settings) -> ApiSettings:
        # A mistyped entry would otherwise send calls that were meant for a test server to the real one.
        if stray := [key for key in settings.apis if not _is_url(key) and not os.path.exists(os.path.expanduser(key))]:
            message = f"The setting `apis` has no entry for {self.name}, but names '{stray[0]}', which is not a file."
            warnings.warn(message, ToolWarning, stacklevel=2)
        return ApiSettings.model_validate({})

    def _read_base_url(self) -> httpx2.URL | None:
        text = self.settings.base_url
        return httpx2.URL(checked_url(expand(text, self.secrets), self.secrets)) if text else None

    def _read_keys(self) -> dict[str, str]:
        named = self.settings.key_env or {}
        keys: dict[str, str] = {}
        for scheme, variable in (dict.fromkeys(self._schemes, named) if isinstance(named, str) else named).items():
            if scheme not in self._schemes:
                hint = did_you_mean(scheme, map(str, self._schemes), cutoff=0)
                raise UsageError(f"`key_env` names the security scheme '{scheme}', which the document lacks.{hint}")
            if not (key := os.environ.get(variable, "").strip()):
                # What does not look like a variable's name may be the key itself.
                which = f" {variable}" if re.fullmatch(r"[A-Z_]+\d?[A-Z_]*", variable) else ""
                raise UsageError(f"The environment variable{which} that `key_env` names is not set. Put the key in it.")
            if not (key.isascii() and key.isprintable()):
                raise UsageError(f"The key in {variable} holds a line break or a character outside ASCII. Remove it.")
            self.secrets.add_secret(key, key.rpartition(" ")[2], key.partition(":")[2], basic_token(key))
            keys[scheme] = key
        return keys


def document_headers(url: str, settings: Settings, secrets: Secrets) -> dict[str, str]:
    """The headers for fetching a document: its API's own, if they share a host."""
    if (entry := _entry(url, settings)) is None:
        return {}
    base_url = checked_url(expand(entry.base_url, secrets), secrets) if entry.base_url else url
    return _headers(entry, secrets) if same_origin(httpx2.URL(url), httpx2.URL(base_url)) else {}


def _is_url(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def _entry(location: str, settings: Settings) -> ApiSettings | None:
    def identity(place: str) -> str:
        return place if _is_url(place) else os.path.realpath(os.path.expanduser(place))

    return next((entry for key, entry in settings.apis.items() if identity(key) == identity(location)), None)


def _headers(entry: ApiSettings, secrets: Secrets) -> dict[str, str]:
    return checked_headers({name: expand(value, secrets) for name, value in entry.headers.items()}, secrets)


def _apply(scheme: dict[str, Any], key: str, credentials: Credentials) -> None:
    if scheme.get("type") == "apiKey":
        places = {"query": credentials.query, "cookie": credentials.cookie}
        places.get(str(scheme.get("in")), credentials.header)[str(scheme.get("name"))] = key
    elif str(scheme.get("scheme")).lower() == "basic":
        credentials.header["Authorization"] = f"Basic {basic_token(key)}"
    else:  # OAuth 2 and OpenID Connect tokens are sent this way too.
        credentials.header["Authorization"] = key if key.lower().startswith("bearer ") else f"Bearer {key}"
