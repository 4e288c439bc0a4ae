"""Finds the addresses among a call's arguments. Even a read tells the server at an address whatever stands in it."""

import re
from typing import Any

from ..schema import Shape
from ..syntax import Tool
from .prose import leaves, words_of

_URL = re.compile(r"\w://|^\s*(?:[/\\]{2}\w|www\.|(?:[\w-]{1,63}\.){1,20}[\w-]{1,63}(?::\d+)?[/?#])", re.IGNORECASE)
_HOST = re.compile(r"(?:^|//|@)((?:[\w-]{1,63}\.){1,20}[\w-]{2,63})")
_PARAMETER_WORDS = {"url", "urls", "uri", "href", "link", "links", "endpoint", "host", "hostname", "domain", "website"}
_FORMATS = {"uri", "url", "iri", "uri-reference", "hostname", "ipv4", "ipv6"}


def is_url(text: str) -> bool:
    return bool(_URL.search(text))


def host_in(text: str) -> str | None:
    """Of a URL or a mail address."""
    found = _HOST.findall(text[:2000].partition("?")[0]) if "@" in text or is_url(text) else []
    return found[-1] if found else None


def takes_an_address(tool: Tool, arguments: dict[str, Any]) -> bool:
    """By the look of a value, or by its parameter's name or format."""
    parameters = Shape(tool.parameters, tool.parameters)
    for name, value in arguments.items():
        has_format = any(option.get("format") in _FORMATS for option in parameters.member(name).options())
        for record, key, part in leaves(value):
            is_text = isinstance(part, str) and record is not None
            if is_text and (has_format or is_url(part) or _PARAMETER_WORDS.intersection(words_of(f"{name} {key}"))):
                return True
    return False
