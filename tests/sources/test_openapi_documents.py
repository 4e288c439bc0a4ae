import pytest
from jsonschema import Draft202012Validator

from planfold.configs import PlanfoldError, UsageError
from planfold.tools.core.catalogue import Catalogue
from planfold.tools.core.errors import ToolError, ToolWarning
from planfold.tools.core.signature import signature
from tests.sources.helpers import load, save
from tests.sources.web_service import document, load_document

YAML = """
openapi: 3.1.0
servers:
  - url: "{root}/echo"
    variables: {root: {default: URL}}
paths:
  /towns/{country}:
    parameters: [$ref: "#/components/parameters/country"]
    get:
      operationId: listTowns
      summary: List towns
      responses:
        200: {$ref: "#/components/responses/town"}
components:
  parameters:
    country: {name: country, in: path, schema: {enum: [NO, SE]}}
  responses:
    town: {content: {application/json: {schema: {$ref: "#/components/schemas/Town"}}}}
  schemas:
    Town:
      properties: {population: {type: integer}, twin: {$ref: "#/components/schemas/Town"}}
"""


def posting(schema):
    return {"post": {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def test_yaml_with_references_and_a_result_that_the_planner_can_name(api, tmp_path):
    tool = load(save(tmp_path / "api.yaml", YAML.replace("URL", f'"{api.url}"')))["listTowns"]
    assert tool.invoke({"country": "NO"})["path"] == "/echo/towns/NO"
    assert "population: int" in signature(Catalogue([tool])[0])


def test_a_recursive_schema_checks_every_level(api):
    validator = Draft202012Validator(load(f"{api.url}/openapi.json")["add_part"].args_schema)
    assert validator.is_valid({"name": "a", "parts": [{"name": "b", "parts": [{"name": "c"}]}]})
    assert not validator.is_valid({"name": "a", "parts": [{"name": "b", "parts": [{"name": 3}]}]})


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"allOf": [{"type": "string"}], "nullable": True}, None, 1),
        ({"type": "integer", "minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ({"type": "integer", "maximum": "50"}, 50, 51),
        ({"type": "string", "enum": []}, "a", 1),
        ({"oneOf": [{"type": "number"}, {"type": "integer"}]}, 1, "a"),
        ({"type": "array", "items": {"type": "file"}, "$id": "https://api.invalid/x"}, [1], 1),
    ],
)
def test_schemas_as_documents_write_them(tmp_path, schema, good, bad):
    arguments = load_document(tmp_path, document({"/a": posting({"properties": {"x": schema}})}))["post_a"].args_schema
    Draft202012Validator.check_schema(arguments)
    assert [Draft202012Validator(arguments).is_valid({"x": value}) for value in (good, bad)] == [True, False]


def test_inherited_fields_become_arguments_unless_the_server_sets_them(tmp_path):
    base = {"properties": {"id": {"readOnly": True}, "name": {}}, "required": ["id", "name"]}
    paths = {"/a": posting({"allOf": [ref("Base"), {"properties": {"age": {}}}]}), "/b": posting({"type": "array"})}
    tools = load_document(tmp_path, document(paths, components={"schemas": {"Base": base}}))
    assert (list(tools["post_a"].args), tools["post_a"].args_schema["required"]) == (["name", "age"], ["name"])
    assert list(tools["post_b"].args) == ["body"]


def test_names(tmp_path):
    paths = {
        "/pets/{petId}": {"get": {}},
        "/pets": {"get": {}, "post": {"operationId": "pets/add"}, "put": {"operationId": "pets/add"}},
        "/pets/{pet_id}/toys": {"get": {"operationId": "GET_pets-pet_id-toys"}},
    }
    names = list(load_document(tmp_path, document(paths)))
    assert names == ["get_pets_by_petid", "get_pets", "pets/add", "pets/add_4", "get_pets_toys"]


def test_references_read_no_file_and_no_host(other_host, tmp_path):
    path = save(tmp_path / "local.json", {"type": "string"})
    for target in "local.json", str(path), path.as_uri(), f"{other_host.url}/echo/#/a":
        paths = {"/a": posting({"properties": {"x": {"items": {"$ref": target}}}}), "/b": {"get": {}}}
        with pytest.warns(ToolWarning, match="POST /a .* is left out: .* is outside the document"):
            assert list(load_document(tmp_path, document(paths))) == ["get_b"]
    assert not other_host.requests


@pytest.mark.parametrize(
    ("paths", "words"),
    [
        ({"/a": posting(ref("Gone"))}, "leads nowhere"),
        ({"/a": posting(ref("Loop"))}, "leads back to itself"),
        ({"/a": {"get": {"parameters": [{"name": "x", "in": "body"}]}}}, "a parameter lacks"),
        ({"@api.invalid/a": {"get": {}}}, "must start with /"),
    ],
)
def test_a_faulty_operation_is_named_and_the_rest_load(tmp_path, paths, words):
    content = document(paths | {"/b": {"get": {}}}, components={"schemas": {"Loop": ref("Loop")}})
    with pytest.warns(ToolWarning, match=words):
        assert list(load_document(tmp_path, content)) == ["get_b"]


@pytest.mark.parametrize("name", ["api.json", "api.yaml"])
def test_a_path_that_is_written_twice_is_named(tmp_path, name):
    paths = '{"/a": {"get": {}}, "/a": {"put": {}}}'
    text = f'{{"swagger": "2.0", "host": "api.invalid", "paths": {paths}}}'
    with pytest.warns(ToolWarning, match="'/a' twice"):
        assert list(load(save(tmp_path / name, text))) == ["put_a"]


def test_references_that_double_at_each_step_stay_small(tmp_path):
    schemas = {f"S{n}": {"allOf": [ref(f"S{n + 1}"), ref(f"S{n + 1}")]} for n in range(60)}
    content = document({"/a": posting(ref("S0"))}, components={"schemas": schemas | {"S60": {"properties": {"x": {}}}}})
    assert list(load_document(tmp_path, content)["post_a"].args) == ["x"]


def test_a_document_without_a_server_loads_and_says_what_calls_need(tmp_path):
    with pytest.warns(ToolWarning, match="base_url"):
        tool = load_document(tmp_path, document({"/a": {"get": {}}}, "/v1"))["get_a"]
    with pytest.raises(ToolError, match="base_url"):
        tool.invoke({})


@pytest.mark.parametrize(
    ("content", "words"), [({"swagger": "1.2"}, "convert the"), ({"openapi": "3.1.0", "paths": []}, "no operations")]
)
def test_a_document_that_cannot_be_used(tmp_path, content, words):
    with pytest.raises(UsageError, match=words):
        load_document(tmp_path, content)


def test_a_missing_document(api):
    with pytest.raises(PlanfoldError, match=r"no OpenAPI document .* HTTP 404"):
        load(f"{api.url}/gone.json")
