"""Reads one operation of an OpenAPI document: its arguments, where each goes in a request, and its result."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ..loose import is_true, joined, mapping, sequence, with_notes
from .schemas import Schema, Schemas, Unusable, examples_of, follow

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
TABS = "tabDelimited"  # Swagger's `tsv`, for which OpenAPI 3 has no style.
_PLACES = ("path", "query", "querystring", "header", "cookie")
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+*-]+( ?; ?[\w.-]+=[\w.+/:\"-]+)*", re.ASCII)
# OpenAPI requires a description of each response, so generators fill one in.
_STOCK_PHRASE = re.compile(
    r"(?i)(?:ok|200|created|no content|success|(?:successful |default )?response|successful operation)\.?"
)
# OpenAPI says to ignore the first three as parameters. The rest would let an argument reroute or reframe a request.
_RESERVED_HEADERS = {"accept", "content-type", "authorization", "host", "x-forwarded-host", "forwarded", "cookie"}
_RESERVED_HEADERS |= {"content-length", "transfer-encoding", "connection", "upgrade"}


@dataclass(frozen=True)
class Parameter:
    name: str
    place: str
    """path, query, querystring (all of the query), header, cookie, field (of the body) or body (all of it)."""
    schema: Schema
    required: bool = False
    style: str = "form"
    explode: bool = True
    as_json: bool = False
    allows_reserved: bool = False
    content_type: str | None = None
    """Of a field's part in a multipart body."""


@dataclass
class Operation:
    method: str
    path: str
    parameters: dict[str, Parameter] = field(default_factory=dict)
    """By the name of the tool's argument."""
    media_type: str | None = None
    needs_body: bool = False
    is_open: bool = False
    """Whether arguments other than the parameters are sent as further fields of the body."""
    form_fields: dict[str, Parameter] = field(default_factory=dict)
    """How to write each field of the body, also when it is given as a whole."""
    is_paged: bool = False
    """Whether it declares a `Link` header."""
    accept: str = "application/json, */*;q=0.5"
    about_body: str = ""
    """What the document says of a body whose fields have become the arguments."""

    @property
    def is_read(self) -> bool:
        return self.method in ("GET", "HEAD", "OPTIONS", "QUERY")

    def add(self, parameter: Parameter) -> None:
        argument = parameter.name
        while argument in self.parameters:
            argument = f"{'body' if parameter.place == 'field' else parameter.place}_{argument}"
        self.parameters[argument] = parameter


def is_json(media_type: str) -> bool:
    return media_type.partition(";")[0].strip().lower().endswith(("/json", "+json"))


class OperationReader:
    def __init__(self, document: dict[str, Any], supplied: Collection[tuple[str, str]]) -> None:
        """`supplied` has the place and lower-case name of each parameter that comes from the settings."""
        self._document = document
        self._hidden = {*supplied, *(("header", name) for name in _RESERVED_HEADERS)}
        self._inputs, self._outputs = Schemas(document, "readOnly"), Schemas(document, "writeOnly")

    def read(self, method: str, path: str, shared: Any, node: dict[str, Any]) -> Operation:
        operation = Operation(method, path)
        listed = [follow(self._document, item) for item in sequence(shared) + sequence(node.get("parameters"))]
        declared = {(str(item.get("in")).strip().lower(), str(item.get("name", ""))): item for item in listed}
        for name in dict.fromkeys(PLACEHOLDER.findall(path)):
            operation.add(self._parameter(name, "path", declared.get(("path", name), {})))
        for (place, name), item in declared.items():
            if place not in _PLACES or not name:
                raise Unusable("a parameter lacks a `name`, or an `in` of path, query, header or cookie")
            if place != "path" and (place, name.lower()) not in self._hidden:
                operation.add(self._parameter(name, place, item))
        self._add_body(operation, follow(self._document, node.get("requestBody")))
        return operation

    def arguments_schema(self, operation: Operation) -> Schema:
        properties = {argument: parameter.schema for argument, parameter in operation.parameters.items()}
        required = [argument for argument, parameter in operation.parameters.items() if parameter.required]
        schema = {"type": "object", "properties": properties, "required": required}
        return self._inputs.standalone(schema | {"additionalProperties": operation.is_open})

    def result_schema(self, successes: list[dict[str, Any]]) -> Schema | None:
        for response in successes:
            for media_type, media in mapping(response.get("content")).items():
                schema = follow(self._document, media).get("schema")
                if schema and (is_json(str(media_type)) or media_type == "*/*"):
                    return self._outputs.standalone(self._outputs.opened(self._outputs.convert(schema)))
        return None

    def about_results(self, successes: list[dict[str, Any]]) -> str:
        """What the document says of its successful responses, and the schemas of any after the first."""
        schemas = [schema for response in successes if (schema := self.result_schema([response]))]
        others = [f"Or it returns {json.dumps(one, ensure_ascii=False)}" for one in schemas if one != schemas[0]]
        texts = [str(response.get("description") or "").strip() for response in successes]
        return joined(*(f"Returns: {text}" for text in texts if text and not _STOCK_PHRASE.fullmatch(text)), *others)

    def _parameter(self, name: str, place: str, node: dict[str, Any]) -> Parameter:
        media_type, media = next(iter(mapping(node.get("content")).items()), ("", node))
        schema = self._described(self._inputs.convert(mapping(media).get("schema")), node)
        style = str(node.get("style") or ("form" if place in ("query", "cookie") else "simple"))
        required = place == "path" or is_true(node.get("required"))
        explode = is_true(node.get("explode", style == "form"))
        as_json, allows_reserved = is_json(str(media_type)), is_true(node.get("allowReserved"))
        return Parameter(name, place, schema, required, style, explode, as_json, allows_reserved)

    def _add_body(self, operation: Operation, body: dict[str, Any]) -> None:
        content = {str(name): follow(self._document, media) for name, media in mapping(body.get("content")).items()}
        if not content:
            return
        chosen = min(content, key=lambda name: (not is_json(name), FORM not in name, MULTIPART not in name))
        operation.media_type = "application/json" if chosen in ("*/*", "application/*+json") else chosen
        operation.needs_body = is_true(body.get("required"))
        schema = self._described(self._inputs.convert(content[chosen].get("schema")), body)
        if not (is_json(operation.media_type) or FORM in chosen or MULTIPART in chosen):
            schema = with_notes({"type": "string"}, f"The request body, as {chosen} text.", schema.get("description"))
        fields, encodings = mapping(schema.get("properties")), mapping(content[chosen].get("encoding"))
        for name in dict.fromkeys([*fields, *map(str, encodings)]):
            own = self._inputs.opened(fields.get(name, {}))
            if is_json(operation.media_type) and _takes_anything(own):
                own["nullable"] = True  # Or a plan's None would stand for leaving the field out.
            required = operation.needs_body and name in schema.get("required", [])
            operation.form_fields[name] = body_field(name, own, required, mapping(encodings.get(name)))
        if not fields or "anyOf" in schema or mapping(schema.get("additionalProperties")):
            operation.add(Parameter("body", "body", schema, operation.needs_body))
            return
        operation.about_body = schema.get("description", "")
        operation.is_open = schema.get("additionalProperties", False) is not False
        for name in fields:
            operation.add(operation.form_fields[name])

    def _described(self, schema: Schema, node: dict[str, Any]) -> Schema:
        schema = self._inputs.opened(schema)
        schema |= with_notes({}, node.get("description"), schema.get("description"))
        if examples := examples_of(node):
            schema["examples"] = examples
        return schema | ({"deprecated": True} if is_true(node.get("deprecated")) else {})


def body_field(name: str, schema: Schema, required: bool, encoding: dict[str, Any]) -> Parameter:
    """Its style is empty unless the document gives one, and an object is then written as JSON."""
    has_style = bool(encoding.keys() & {"style", "explode", "allowReserved"})
    style = str(encoding.get("style", "form")) if has_style else ""
    explode = is_true(encoding.get("explode", style in ("", "form", "deepObject")))
    declared = encoding.get("contentType") or mapping(schema.get("items", schema)).get("contentMediaType") or ""
    choices = (choice.strip() for choice in str(declared).split(","))
    content_type = next((choice for choice in choices if _MEDIA_TYPE.fullmatch(choice) and "*" not in choice), None)
    as_json, allows_reserved = is_json(str(encoding.get("contentType"))), is_true(encoding.get("allowReserved"))
    return Parameter(name, "field", schema, required, style, explode, as_json, allows_reserved, content_type)


def successes(document: dict[str, Any], node: dict[str, Any]) -> list[dict[str, Any]]:
    responses = {str(status): response for status, response in mapping(node.get("responses")).items()}
    # Beside a success, `default` describes errors.
    statuses = sorted(status for status in responses if status.startswith("2")) or ["default"]
    return [follow(document, responses.get(status)) for status in statuses]


def accept_header(successes: list[dict[str, Any]]) -> str | None:
    """The declared media types. JSON is preferred, since plans work on data."""
    declared = dict.fromkeys(str(name).strip() for one in successes for name in mapping(one.get("content")))
    names = sorted(filter(_MEDIA_TYPE.fullmatch, declared), key=lambda n: (not is_json(n), n != "application/json"))
    return ", ".join([names[0], *(f"{name};q=0.8" for name in names[1:]), "*/*;q=0.1"]) if names else None


def _takes_anything(schema: Schema) -> bool:
    if "anyOf" in schema:
        return "type" not in schema and any(map(_takes_anything, schema["anyOf"]))
    return not schema.keys() & {"type", "$ref", "allOf", "const"} and None in schema.get("enum", [None])
