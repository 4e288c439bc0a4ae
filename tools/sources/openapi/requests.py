"""Builds the HTTP request for a call, such that each argument stays in the place that the document gave it."""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, quote_plus, unquote

import httpx2

from ....configs.errors import did_you_mean
from ...core.errors import ToolError
from .operations import FORM, MULTIPART, PLACEHOLDER, TABS, Operation, Parameter, body_field, is_json

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|", TABS: "\t"}
# What `allowReserved` lets through. `&`, `#` and `+` would end the value or change it.
_RESERVED = ":/?@!$'()*,;=[]"
_ESCAPE = re.compile(r"(%[0-9A-Fa-f]{2})")


def build_request(
    operation: Operation, base_url: httpx2.URL, arguments: dict[str, Any], *, allow_slashes: bool
) -> httpx2.Request:
    given = _by_place(operation, arguments)
    segments = {parameter.name: _segment(parameter, value, allow_slashes) for parameter, value in given["path"]}
    template, _, fixed_query = operation.path.partition("#")[0].partition("?")
    path = PLACEHOLDER.sub(lambda match: segments[match[1]], template)
    if {".", ".."} & set(path.split("/")):
        raise ToolError("The path arguments would lead out of the operation's path.")
    query = [base_url.query.decode(), PLACEHOLDER.sub(lambda match: segments[match[1]], fixed_query)]
    query += _query(operation, given["query"])
    query += [_whole_query(parameter, value) for parameter, value in given["querystring"]]
    target = base_url.raw_path.decode().partition("?")[0].rstrip("/") + quote(path, safe="/%:@!$&'()*+,;=")
    if query_text := "&".join(filter(None, query)):
        target += f"?{query_text}"

    headers = {"Accept": operation.accept, "User-Agent": "planfold"}
    headers |= {parameter.name: _header(parameter, value) for parameter, value in given["header"]}
    if cookies := [pair for parameter, value in given["cookie"] for pair in _pairs(parameter, value)]:
        headers["Cookie"] = "; ".join(f"{quote(name, safe='')}={text}" for name, text in cookies)
    body = _body(operation, given)
    if "content" in body:
        headers["Content-Type"] = operation.media_type or ""
    return httpx2.Request(operation.method, base_url.copy_with(raw_path=target.encode()), headers=headers, **body)


def _by_place(operation: Operation, arguments: dict[str, Any]) -> dict[str, list[tuple[Parameter, Any]]]:
    others = {name: value for name, value in arguments.items() if name not in operation.parameters}
    for name in () if operation.is_open else others:
        raise ToolError(f"There is no argument '{name}'.{did_you_mean(name, operation.parameters)}")
    given = {place: [] for place in ("path", "query", "querystring", "header", "cookie", "field", "body")}
    for name, parameter in operation.parameters.items():
        # Only JSON can say null, which is how a PATCH clears a field.
        takes_null = parameter.place == "field" and is_json(operation.media_type or "")
        if name in arguments and (arguments[name] is not None or takes_null):
            given[parameter.place].append((parameter, arguments[name]))
        elif parameter.required:
            raise ToolError(f"The argument '{name}' is required.")
    given["field"] += [(_field(operation, name), value) for name, value in others.items()]
    return given


def _field(operation: Operation, name: str) -> Parameter:
    return operation.form_fields.get(name) or body_field(name, {}, False, {})


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _items(parameter: Parameter, value: Any) -> list[str]:
    if parameter.as_json:
        return [json.dumps(value, separators=(",", ":"))]
    if isinstance(value, dict) and parameter.explode:
        return [f"{key}={_text(item)}" for key, item in value.items()]
    if isinstance(value, dict):
        return [_text(part) for pair in value.items() for part in pair]
    return [_text(item) for item in value] if isinstance(value, list) else [_text(value)]


def _segment(parameter: Parameter, value: Any, allow_slashes: bool) -> str:
    items = _items(parameter, value)
    # Many servers and proxies decode a path before they route it, some twice, so escaping is not enough.
    pieces = re.split(r"[/\\]", unquote(unquote(",".join(items))))
    if pieces == [""] or any(piece.partition(";")[0] in (".", "..") for piece in pieces):
        raise ToolError(f"The path argument '{parameter.name}' cannot be empty, '.' or '..', or have those as a part.")
    if len(pieces) > 1 and not allow_slashes:
        hint = "If this API expects one, turn on `allow_slashes` for it in the setting `apis`."
        raise ToolError(f"The path argument '{parameter.name}' cannot hold a slash. {hint}")
    has_names = isinstance(value, dict) and parameter.explode
    items = [quote(item, safe="=" if has_names else "") for item in items]
    if parameter.style == "label":
        return "." + ("." if parameter.explode else ",").join(items)
    if parameter.style == "matrix":
        lead = ";" if has_names else f";{quote(parameter.name, safe='')}="
        return lead + (lead if parameter.explode else ",").join(items)
    return quote(_SEPARATORS.get(parameter.style, ","), safe=",").join(items)


def _header(parameter: Parameter, value: Any) -> str:
    items = _items(parameter, value)
    if not all(item.isascii() and item.isprintable() for item in items):
        raise ToolError(f"The header '{parameter.name}' cannot hold a line break or a character outside ASCII.")
    return _SEPARATORS.get(parameter.style, ",").join(items).strip()


def _query(operation: Operation, given: list[tuple[Parameter, Any]]) -> list[str]:
    declared = {parameter.name for parameter in operation.parameters.values() if parameter.place == "query"}
    pairs: list[str] = []
    for parameter, value in given:
        for name, text in _pairs(parameter, value):
            if name != parameter.name and name in declared:
                raise ToolError(f"The key '{name}' in '{parameter.name}' would replace another argument.")
            pairs.append(f"{quote(name, safe=',')}={text}")
    return pairs


def _whole_query(parameter: Parameter, value: Any) -> str:
    if parameter.as_json or not isinstance(value, dict):
        return quote(_text(value), safe="" if parameter.as_json else "=&%+")
    return _form([(body_field(name, {}, False, {}), item) for name, item in value.items() if item is not None])


def _form(fields: list[tuple[Parameter, Any]]) -> str:
    return "&".join(f"{quote_plus(name)}={text}" for field in fields for name, text in _pairs(*field, quote_plus))


def _pairs(parameter: Parameter, value: Any, escape: Callable[..., str] = quote) -> list[tuple[str, str]]:
    """Names as they are, with escaped values."""

    def escaped(text: str, *, is_listed: bool = False) -> str:
        safe = _RESERVED if parameter.allows_reserved else "" if parameter.place == "field" else ","
        safe = safe.replace(",", "") if is_listed else safe  # Only the commas between items are bare.
        pieces = _ESCAPE.split(text) if parameter.allows_reserved else [text]
        return "".join(piece if place % 2 else escape(piece, safe=safe) for place, piece in enumerate(pieces))

    if parameter.style == "deepObject":
        return [(name, escaped(text)) for name, text in _bracketed(parameter.name, value)]
    if isinstance(value, dict) and not parameter.style:
        return [(parameter.name, escaped(_text(value)))]
    if parameter.explode and isinstance(value, dict) and not parameter.as_json:
        lists = {str(key): item if isinstance(item, list) else [item] for key, item in value.items()}
        return [(key, escaped(_text(item))) for key, items in lists.items() for item in items]
    items = _items(parameter, value)
    if parameter.explode or not items or not isinstance(value, list | dict):
        return [(parameter.name, escaped(item)) for item in items]
    separator = escape(_SEPARATORS.get(parameter.style, ","), safe=",")
    return [(parameter.name, separator.join(escaped(item, is_listed=True) for item in items))]


def _bracketed(name: str, value: Any) -> list[tuple[str, str]]:
    if not isinstance(value, dict | list):
        return [(name, _text(value))]
    members = value.items() if isinstance(value, dict) else enumerate(value)
    return [pair for key, member in members for pair in _bracketed(f"{name}[{key}]", member)]


def _body(operation: Operation, given: dict[str, list[tuple[Parameter, Any]]]) -> dict[str, Any]:
    """The body, as keyword arguments of a request."""
    media_type, fields = operation.media_type, given["field"]
    if media_type is None or not (fields or given["body"] or operation.needs_body):
        return {}
    whole = given["body"][0][1] if given["body"] else {parameter.name: value for parameter, value in fields}
    if is_json(media_type):
        return {"content": json.dumps(whole, allow_nan=False).encode()}
    if not isinstance(whole, dict):
        return {"content": _text(whole).encode()}
    fields = fields or [(_field(operation, name), value) for name, value in whole.items()]
    fields = [(parameter, value) for parameter, value in fields if value is not None]
    if MULTIPART in media_type:
        return {"files": [part for parameter, value in fields for part in _parts(parameter, value)]}
    if FORM in media_type:
        return {"content": _form(fields).encode()}
    return {"content": _text(whole).encode()}


def _parts(parameter: Parameter, value: Any) -> list[tuple[str, tuple[str | None, bytes, str | None]]]:
    """A file field takes the file's content. No argument is ever read as a local path."""
    schema = parameter.schema.get("items", parameter.schema)
    is_file = "binary" in (schema.get("format"), schema.get("contentEncoding")) or "contentMediaType" in schema
    if parameter.style and not (is_file or parameter.content_type):
        return [(name, (None, text.encode(), None)) for name, text in _pairs(parameter, value, lambda text, safe: text)]
    filename = parameter.name if is_file else None
    items = value if isinstance(value, list) and not parameter.as_json else [value]
    kinds = [parameter.content_type or ("application/json" if isinstance(one, dict | list) else None) for one in items]
    return [(parameter.name, (filename, _text(one).encode(), kind)) for one, kind in zip(items, kinds, strict=True)]
