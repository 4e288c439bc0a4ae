"""Swagger 2.0, OpenAPI 3.2, and the finer rules for schemas and for writing values."""

import json
import re
from urllib.parse import parse_qsl

import pytest

from planfold.plan.errors import PlanError
from planfold.plan.schema import fit_arguments
from planfold.tools.core.catalogue import Catalogue
from planfold.tools.core.errors import ToolWarning
from planfold.tools.core.signature import signature
from planfold.tools.sources.openapi.swagger import upgraded_document
from tests.sources.helpers import SECRET
from tests.sources.web_service import document, load_document

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def body(schema, media_type="application/json", **media):
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema, **media}}}}


def send(spec, /, **arguments):
    """What the server sees, after the checks that a plan's arguments go through."""
    return spec.tool.invoke(fit_arguments(spec, arguments))


@pytest.fixture
def echo(api, tmp_path):
    def make(operation, **schemas):
        content = document({"/echo/": {"post": operation}}, api.url, components={"schemas": schemas})
        return Catalogue(load_document(tmp_path, content).values())[0]

    return make


@pytest.fixture
def swagger(api, tmp_path, monkeypatch):
    def make(operation, **more):
        monkeypatch.setenv("SHOP_KEY", SECRET)
        top = {"swagger": "2.0", "host": api.url.removeprefix("http://"), "schemes": ["http"], "basePath": "/echo"}
        content = top | {"paths": {"/a": {"post": operation}}} | more
        return Catalogue(load_document(tmp_path, content, {"key_env": "SHOP_KEY"}).values())[0]

    return make


@pytest.mark.parametrize(
    ("parameter", "value", "sent"),
    [
        ({"explode": False}, ["x,y", "z"], "p=x%2Cy,z"),
        ({"explode": False}, "x,y", "p=x,y"),
        ({}, "a/b:c%20", "p=a%2Fb%3Ac%2520"),
        ({"allowReserved": True}, "a/b:c?%20 %&x=#+", "p=a/b:c?%20%20%25%26x=%23%2B"),
        ({"in": "querystring", "content": {FORM: {}}}, {"a": [1, 2], "b": "&"}, "a=1&a=2&b=%26"),
    ],
)
def test_query_values_keep_their_spelling_beside_a_key(api, tmp_path, monkeypatch, parameter, value, sent):
    monkeypatch.setenv("SHOP_KEY", "k-1")
    paths = {"/echo/": {"get": {"parameters": [{"name": "p", "in": "query", **parameter}]}}}
    schemes = {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "key"}}}
    tools = load_document(tmp_path, document(paths, api.url, components=schemes), {"key_env": "SHOP_KEY"})
    assert tools["get_echo"].invoke({"p": value})["query"] == f"{sent}&key=k-1"


def test_accept_and_what_the_planner_is_told(echo):
    parameters = [
        {"name": "sort", "in": "query", "deprecated": True},
        {"name": "revision", "in": "query", "required": True, "schema": TEXT | {"default": "r-7"}},
    ]
    responses = {"200": {"content": {"text/csv": {}, "application/vnd.a+json": {}}}, "404": {"content": {"a/b": {}}}}
    spec = echo({"summary": "Export", "deprecated": True, "parameters": parameters, "responses": responses})
    assert send(spec, revision="r-7")["headers"]["accept"] == "application/vnd.a+json, text/csv;q=0.8, */*;q=0.1"
    for words in "# Deprecated. Export", "sort?: Any(deprecated)", 'revision: str (usually "r-7")':
        assert words in signature(spec)


def test_none_is_null_where_a_field_has_no_type(echo):
    spec = echo(body({"properties": {"a": {}, "b": ref("Any"), "c": TEXT}}), Any={"description": "Anything"})
    assert json.loads(send(spec, a=None, b=None, c=None)["body"]) == {"a": None, "b": None}


def test_only_an_open_body_takes_further_fields(echo):
    fixed = {"properties": {"event": TEXT}}
    for opening in {"additionalProperties": True}, {"patternProperties": {"^t": TEXT}}:
        assert json.loads(send(echo(body(fixed | opening)), event="a", tier="b")["body"]) == {"event": "a", "tier": "b"}
    with pytest.raises(PlanError, match="tier"):
        send(echo(body(fixed)), event="a", tier="b")


@pytest.mark.parametrize(
    "owner",
    [
        {"allOf": [ref("Stored"), {"required": ["id", "name"]}]},
        {"allOf": [{"allOf": [ref("Stored")]}], "required": ["id", "name"]},
        {"allOf": [ref("Named"), {"properties": {"id": {"allOf": [{"readOnly": True}]}}}]},
        {"allOf": [ref("Stored")], "oneOf": [ref("Named")]},
    ],
)
def test_no_part_of_an_object_can_require_a_read_only_field(echo, owner):
    stored = {"properties": {"id": {"readOnly": True}, "name": TEXT}}
    schema = {"properties": {"owners": {"items": owner}, "known": ref("Named")}}
    spec = echo(body(schema), Stored=stored, Named={"required": ["id", "name"]})
    assert json.loads(send(spec, owners=[{"name": "Ann"}])["body"]) == {"owners": [{"name": "Ann"}]}
    with pytest.raises(PlanError, match="'name' is a required"):
        send(spec, owners=[{}])
    with pytest.raises(PlanError, match="'id' is a required"):
        send(spec, known={"name": "Ann"})


def test_a_parent_has_its_subtypes_fields_but_a_subtype_has_not_its_siblings(echo):
    schemas = {
        "Pet": {"properties": {"kind": TEXT}, "discriminator": {"propertyName": "kind", "mapping": {"cat": "Cat"}}},
        "Cat": {"allOf": [ref("Pet"), {"properties": {"lives": INTEGER, "friend": ref("Pet")}}]},
        "Dog": {"allOf": [ref("Pet")], "properties": {"tricks": INTEGER}},
        "Puppy": {"allOf": [ref("Dog"), {"properties": {"weeks": INTEGER}}]},
    }
    spec = echo(body(ref("Pet")) | {"responses": {"200": body(ref("Pet"))["requestBody"]}}, **schemas)
    assert set(spec.aliases) == set(spec.returns["properties"]) == {"kind", "lives", "friend", "tricks", "weeks"}
    assert re.search(r"# lives.*: Only when kind is 'cat'", signature(spec))
    with pytest.raises(PlanError, match="weeks"):
        send(spec, kind="cat", friend={"kind": "Puppy", "weeks": "few"})
    assert set(echo(body(ref("Dog")), **schemas).aliases) == {"kind", "tricks"}


def test_fields_of_each_choice_are_shown_beside_the_common_ones(echo):
    spec = echo(body({"properties": {"kind": TEXT}, "oneOf": [{"properties": {"iban": TEXT}}]}))
    assert "body: {kind?: str}(anyOf=[{iban?: str}])" in signature(spec)


@pytest.mark.parametrize("whole", [False, True])
def test_an_object_in_a_form_is_json_unless_it_has_a_style(echo, whole):
    schema = {"properties": {"a": {}, "b": {}, "c": {}}, "additionalProperties": TEXT if whole else False}
    spec = echo(body(schema, FORM, encoding={"b": {"style": "deepObject"}, "c": {"explode": True}}))
    fields = {"a": {"x": 1}, "b": {"y": 2}, "c": {"z": 3}}
    sent = send(spec, **{"body": fields} if whole else fields)["body"]
    assert parse_qsl(sent) == [("a", '{"x":1}'), ("b[y]", "2"), ("z", "3")]


def test_a_part_has_its_declared_type(echo):
    schema = {"properties": {"a": {"format": "binary"}, "b": {"contentMediaType": "text/html"}}}
    sent = send(echo(body(schema, MULTIPART, encoding={"a": {"contentType": "image/*, text/csv"}})), a="1", b="2")
    assert "text/csv\r\n\r\n1" in sent["body"] and "text/html\r\n\r\n2" in sent["body"]


def test_every_operation_loads_or_is_named(api, tmp_path):
    item = {"query": body({"properties": {"q": {}}}), "additionalOperations": {"COPY": {}}, "trace": {}, "gett": {}}
    paths = {
        "/echo/": item | {"x-any-method": {"responses": {}}, "x-note": 1},
        "/b": {"$ref": "#/shared", "put": {}},
        "/c": [{"get": {}}],
    }
    more = {"shared": {"get": {}}, "x-ms-paths": {"/d?op=a": {"get": {}}}, "webhooks": {"paid": {"post": {}}}}
    with pytest.warns(ToolWarning) as caught:
        tools = load_document(tmp_path, document(paths, api.url, **more))
    named = [str(warning.message).partition(" in ")[0] for warning in caught]
    assert named == ["TRACE /echo/", "GETT /echo/", "X-ANY-METHOD /echo/", "The path /c", "Each webhook (paid)"]
    reads = {name: tool.metadata["effect"] == "read" for name, tool in tools.items()}
    assert reads == {"query_echo": True, "copy_echo": False, "get_b": True, "put_b": False, "get_d_op_a": True}
    assert (tools["query_echo"].invoke({"q": 1})["body"], api.requests[0].method) == ('{"q": 1}', "QUERY")


def test_swagger_bodies_results_and_keys(swagger, api):
    pet = {"$ref": "#/definitions/Pet"}
    spec = swagger(
        {"parameters": [{"$ref": "#/parameters/pet"}], "responses": {"200": {"$ref": "#/responses/pet"}}},
        parameters={"pet": {"name": "pet", "in": "body", "required": True, "schema": pet}},
        responses={"pet": {"schema": pet}},
        definitions={
            "Pet": {"required": ["name"], "properties": {"name": TEXT, "age": INTEGER | {"x-nullable": True}}}
        },
        produces=["application/xml", "application/json"],
        securityDefinitions={"a": {"type": "basic"}, "b": {"type": "apiKey", "in": "header", "name": "X-Key"}},
    )
    assert signature(spec).startswith("post_a(name: str, age?: int|None) -> {name: str, age?: int|None}")
    seen = send(spec, name="Rex", age=None)
    assert (seen["path"], json.loads(seen["body"])) == ("/echo/a", {"name": "Rex", "age": None})
    assert seen["headers"]["accept"].startswith("application/json, application/xml")
    assert api.requests[0].headers["x-key"] == SECRET


@pytest.mark.parametrize(
    ("name", "sent"),
    [(None, "p=1,2"), ("ssv", "p=1%202"), ("tsv", "p=1%092"), ("pipes", "p=1%7C2"), ("multi", "p=1&p=2")],
)
def test_swagger_collection_formats(swagger, name, sent):
    listed = {"name": "p", "type": "array", "items": INTEGER, "collectionFormat": name}
    seen = send(
        swagger({"parameters": [listed | {"in": "query"}, listed | {"in": "formData"}]}), p=[1, 2], body_p=[1, 2]
    )
    assert (seen["query"], seen["body"]) == (sent, sent.replace("%20", "+"))


def test_swagger_files(swagger):
    spec = swagger({"parameters": [{"name": "scan", "in": "formData", "type": "file", "required": True}]})
    assert 'name="scan"; filename="scan"' in send(spec, scan="text")["body"]
    assert spec.parameters["required"] == ["scan"]


@pytest.mark.parametrize(
    ("top", "served_from", "url"),
    [
        ({"host": "a.invalid", "schemes": ["http", "https"]}, None, "https://a.invalid/"),
        ({"host": "a.invalid", "schemes": ["https", "http"]}, "http://a.invalid/doc", "http://a.invalid/"),
        ({"host": "a.invalid", "basePath": "v1"}, None, "https://a.invalid/v1"),
        ({"basePath": "/api/v1"}, "http://a.invalid/doc", "/api/v1"),
    ],
)
def test_swagger_servers(top, served_from, url):
    assert upgraded_document(top, served_from)["servers"] == [{"url": url}]


def test_what_the_author_wrote_reaches_the_tool(echo):
    amount = INTEGER | {"description": "In cents.", "multipleOf": 5, "example": 250}
    base = {
        "description": "A payment.",
        "properties": {"amount": amount, "code": TEXT | {"description": "ISO.", "maxLength": 3}},
    }
    own = {"properties": {"code": TEXT | {"description": "Not XXX.", "pattern": r"\p{Lu}+"}}}
    replies = {
        "200": {"description": "Net of fees.", "content": {"application/json": {"schema": INTEGER}}},
        "202": {"description": "OK", "content": {"application/json": {"schema": {"properties": {"job": TEXT}}}}},
    }
    operation = body({"allOf": [ref("Base"), own]}) | {
        "summary": "Pay now!",
        "description": "First line\n- second",
        "parameters": [{"name": "fee", "in": "query", "description": "The fee.", "schema": amount}],
        "responses": replies,
    }
    tool = echo(operation, Base=base).tool
    assert tool.description.startswith("Pay now!\nFirst line\n- second\nA payment.\nReturns: Net of fees.\nOr it")
    assert '"job"' in tool.description
    assert tool.args["fee"]["description"] == "The fee.\nIn cents.\nmultipleOf: 5"
    assert tool.args["amount"]["examples"] == [250]
    assert tool.args["code"]["description"] == "Not XXX.\nMust match \\p{Lu}+\nISO.\nmaxLength: 3"
