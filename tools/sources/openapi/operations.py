"""Reads one operation of an OpenAPI document: its arguments, where each goes in a request, and its result."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ..loose import is_true, mapping, sequence
from .schemas import Schema, Schemas, Unusable, follow

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
# OpenAPI says to ignore the first three as parameters. The rest would let an argument reroute or reframe a request.
_RESERVED_HEADERS = {"accept", "content-type", "authorization", "host", "x-forwarded-host", "forwarded", "cookie"}
_RESERVED_HEADERS |= {"content-length", "transfer-encoding", "connection", "upgrade"}


@dataclass(frozen=True)
class Parameter:
    name: str
    place: str
    """path, query, header, cookie, field (one field of the body) or body (all of it)."""
    schema: Schema
    required: bool = False
    style: str = "form"
    explode: bool = True
    as_json: bool = False


@dataclass
class Operation:
    method: str
    path: str
    parameters: dict[str, Parameter] = field(default_factory=dict)
    """By the name of the tool's argument."""
    media_type: str | None = None
    needs_body: bool = False

    @property
    def is_read(self) -> bool:
        return self.method in ("GET", "HEAD", "OPTIONS")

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
            if place not in ("path", "query", "header", "cookie") or not name:
                raise Unusable("a parameter lacks a `name`, or an `in` of path, query, header or cookie")
            if place != "path" and (place, name.lower()) not in self._hidden:
                operation.add(self._parameter(name, place, item))
        self._add_body(operation, follow(self._document, node.get("requestBody")))
        return operation

    def arguments_schema(self, operation: Operation) -> Schema:
        properties = {argument: parameter.schema for argument, parameter in operation.parameters.items()}
        required = [argument for argument, parameter in operation.parameters.items() if parameter.required]
        schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        return self._inputs.standalone(schema)

    def result_schema(self, node: dict[str, Any]) -> Schema | None:
        responses = {str(status): response for status, response in mapping(node.get("responses")).items()}
        # Beside a success, `default` describes errors.
        for status in sorted(status for status in responses if status.startswith("2")) or ["default"]:
            for media_type, media in mapping(follow(self._document, responses.get(status)).get("content")).items():
                if (is_json(str(media_type)) or media_type == "*/*") and (schema := mapping(media).get("schema")):
                    return self._outputs.standalone(self._outputs.opened(self._outputs.convert(schema)))
        return None

    def _parameter(self, name: str, place: str, node: dict[str, Any]) -> Parameter:
        media_type, media = next(iter(mapping(node.get("content")).items()), ("", node))
        schema = self._described(self._inputs.convert(mapping(media).get("schema")), node)
        style = str(node.get("style") or ("form" if place in ("query", "cookie") else "simple"))
        required = place == "path" or is_true(node.get("required"))
        explode = is_true(node.get("explode", style == "form"))
        return Parameter(name, place, schema, required, style, explode, is_json(str(media_type)))

    def _add_body(self, operation: Operation, body: dict[str, Any]) -> None:
        if not (content := {str(name): mapping(media) for name, media in mapping(body.get("content")).items()}):
            return
        chosen = min(content, key=lambda name: (not is_json(name), FORM not in name, MULTIPART not in name))
        operation.media_type = "application/json" if chosen in ("*/*", "application/*+json") else chosen
        operation.needs_body = is_true(body.get("required"))
        schema = self._described(self._inputs.convert(content[chosen].get("schema")), body)
        if not (is_json(operation.media_type) or FORM in chosen or MULTIPART in chosen):
            schema = {"type": "string", "description": f"The request body, as {chosen} text."}
        fields = mapping(schema.get("properties"))
        if not fields or "anyOf" in schema or mapping(schema.get("additionalProperties")):
            operation.add(Parameter("body", "body", schema, operation.needs_body))
            return
        for name, field_schema in fields.items():
            required = operation.needs_body and name in schema.get("required", [])
            encoding = mapping(mapping(content[chosen].get("encoding")).get(name))
            style, explode = str(encoding.get("style", "form")), is_true(encoding.get("explode", True))
            as_json = is_json(str(encoding.get("contentType")))
            operation.add(
                Parameter(name, "field", self._inputs.opened(field_schema), required, style, explode, as_json)
            )

    def _described(self, schema: Schema, node: dict[str, Any]) -> Schema:
        description = node.get("description")
        return self._inputs.opened(schema) | ({"description": description} if isinstance(description, str) else {})
