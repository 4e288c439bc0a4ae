"""Reads a successful reply: its body as the value, and its `Link` and `Location` headers into the artifact."""

import base64
import json
import re
from contextlib import suppress
from typing import Any

import httpx2

from ....configs.links import ARTIFACT_KEY, LOCATION, OWN_ADDRESS, PAGE_RELATIONS
from ..remote.bridge import Result
from .operations import is_json

# httpx's own parser cuts an address at a semicolon, and takes `rel="next last"` for one relation.
_LINK = re.compile(r'<([^<>]*)>((?:"[^"]*"|[^<"])*)')
_LINK_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^\s;,]*))')


def read_reply(response: httpx2.Response, body: bytes, links: dict[str, str]) -> Result:
    beside = {ARTIFACT_KEY: links} if links else None
    if not body or response.status_code == 303:
        location = {LOCATION: links[LOCATION]} if LOCATION in links else {}
        return {"status": response.status_code, **location}, beside
    media_type = response.headers.get("content-type", "text/plain").partition(";")[0].strip().lower()
    if is_json(media_type):
        with suppress(ValueError, RecursionError):  # Some APIs label plain text as JSON.
            return json.loads(body), beside
    if media_type.startswith("text/") or response.charset_encoding or media_type.endswith(("json", "xml", "yaml")):
        return body.decode(response.encoding or "utf-8", "replace"), beside
    if not media_type.startswith(("image/", "audio/", "video/")) and media_type != "application/pdf":
        with suppress(UnicodeDecodeError):  # Exports of text often come as application/octet-stream.
            if b"\0" not in body:
                return body.decode(), beside
    file: dict[str, Any] = {"type": "file", "mimeType": media_type, "data": base64.b64encode(body).decode()}
    return f"[{media_type} content, {len(body):,} bytes]", [file | (beside or {})]


def read_links(response: httpx2.Response, *, is_paged: bool) -> dict[str, httpx2.URL]:
    """Whole addresses by relation. A page also gets its own, by which to tell whether a link to it was followed."""
    targets = {LOCATION: response.headers[LOCATION]} if response.headers.get(LOCATION) else {}
    for target, rest in _LINK.findall(response.headers.get("link", "")):
        parameters = {name.lower(): quoted or bare for name, quoted, bare in reversed(_LINK_PARAMETER.findall(rest))}
        for relation in parameters.get("rel", "").lower().split() if "anchor" not in parameters else ():
            targets.setdefault(relation, target)
    links: dict[str, httpx2.URL] = {}
    for relation, target in targets.items():
        with suppress(httpx2.InvalidURL, ValueError):
            links[relation] = response.url.join(target.strip())
    return links | {OWN_ADDRESS: response.url} if is_paged or PAGE_RELATIONS & links.keys() else links
