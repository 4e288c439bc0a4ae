"""Finds the addresses among a call's arguments. Even a read tells the server at an address whatever stands in it."""

import re
import unicodedata
from typing import Any

from ..schema import Shape
from ..syntax import Tool
from .prose import leaves, words_of

_LABELS = r"(?:[\w-]{1,63}\.){1,20}[\w-]{1,63}"
_URL = re.compile(
    rf"\w://|^\s*(?:[/\\]{{2}}\w|www\.|(?:https?|ftp|wss?):\S|(?:[^\s@/]{{1,200}}@)?{_LABELS}\.?(?::\d+)?[/?#])",
    re.IGNORECASE,
)
_SUBDOMAIN = re.compile(rf"\s*{_LABELS}\.[^\W\d_]{{2,63}}\.?(?::\d+)?\s*")  # Or a file's name: nothing tells which.
_AS_CLIENTS_READ = str.maketrans("。", ".", "\t\r\n")
_HOST = re.compile(r"(?:^|//|@)((?:[\w-]{1,63}\.){1,20}[\w-]{2,63})")
_PARAMETER_WORDS = {"url", "urls", "uri", "href", "link", "links", "endpoint", "host", "hostname", "domain", "website"}
_FORMATS = {"uri", "url", "iri", "uri-reference", "hostname", "ipv4", "ipv6"}


def is_url(text: str) -> bool:
    return bool(_URL.search(text) or _URL.search(_normalised(text)))


def host_in(text: str) -> str | None:
    """Of a URL or a mail address."""
    found = _HOST.findall(_normalised(text).partition("?")[0]) if "@" in text or is_url(text) else []
    return found[-1] if found else None


def takes_an_address(tool: Tool, arguments: dict[str, Any]) -> bool:
    """By the look of a value, or by its parameter's name or format."""
    parameters = Shape(tool.parameters, tool.parameters)
    for name, value in arguments.items():
        has_format = any(option.get("format") in _FORMATS for option in parameters.member(name).options())
        for record, key, part in leaves(value):
            if not isinstance(part, str):
                continue
            if is_url(part) or _SUBDOMAIN.fullmatch(_normalised(part)):
                return True
            if record is not None and (has_format or _PARAMETER_WORDS.intersection(words_of(f"{name} {key}"))):
                return True
    return False


def _normalised(text: str) -> str:
    start = unicodedata.normalize("NFKC", text[:2000])
    return start if " " in start.strip() else start.translate(_AS_CLIENTS_READ)
