import json

import pytest
import yaml
from jsonschema import Draft202012Validator

from planfold.configs import UsageError
from planfold.tools.core.catalogue import Catalogue
from planfold.tools.core.errors import ToolError, ToolWarning
from planfold.tools.core.signature import signature
from tests.sources.helpers import load, save

SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
NAMED = {"name": "stock", "description": "Café stock, see http://shop.invalid"}
TOOL = NAMED | {"parameters": SCHEMA}
SIGNATURE = "stock(item: str) # Café stock, see http://shop.invalid"
TEXT = json.dumps([TOOL], indent=2, ensure_ascii=False)


def signatures(path):
    return [signature(spec) for spec in Catalogue(load(path).values())]


@pytest.mark.parametrize(
    "document",
    [
        [TOOL],
        TOOL,
        {"tools": [NAMED | {"inputSchema": SCHEMA}]},
        {"jsonrpc": "2.0", "result": {"tools": [NAMED | {"inputSchema": SCHEMA}]}},
        [NAMED | {"input_schema": SCHEMA}],
        {"model": "any", "tools": [{"type": "function", "function": TOOL}]},
        [TOOL | {"type": "function"}],
        [{"functionDeclarations": [TOOL]}],
        [{"id": 1, "function": [TOOL]}, {"id": 2, "function": [TOOL]}],
        [NAMED | {"parameters": json.dumps(SCHEMA)}],
        [NAMED | {"parameters": {"item": {"type": "str", "required": True}}}],
        [NAMED | {"parameters": [{"name": "item", "type": "STRING", "required": "true"}]}],
    ],
)
def test_formats(tmp_path, document):
    assert signatures(save(tmp_path / "tools.json", document)) == [SIGNATURE]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("tools.json", TEXT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("tools.JSON", TEXT.encode("utf-16")),
        ("tools.json", f"// Ours\n{TEXT[:-1]}, /* more soon */ ]".encode()),
        ("tools.jsonl", f"\n{json.dumps(TOOL)}\r\n\r\n{json.dumps(TOOL)}".encode()),
        ("tools.txt", TEXT.encode()),
        ("tools.yml", yaml.safe_dump([TOOL]).encode()),
    ],
)
def test_ways_of_saving(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert signatures(tmp_path / name) == [SIGNATURE]


def test_yaml_words_stay_words(tmp_path):
    text = "- name: set\n  parameters: {on: {enum: [no, 12:30, 2031-05-17, 010, true]}}"
    schema = load(save(tmp_path / "tools.yaml", text))["set"].args_schema
    assert schema["properties"] == {"on": {"enum": ["no", "12:30", "2031-05-17", "010", True]}}


@pytest.mark.parametrize(
    ("loose", "good", "bad"),
    [
        ({"type": "float", "minimum": "0"}, 1.5, -1),
        ({"type": "dict", "properties": {"a": {"type": "int", "required": True}}}, {"a": 1}, {}),
        ({"type": "tuple", "items": [{"type": "str"}, {"type": "bool"}]}, ["a", True], [True, "a"]),
        ({"type": "array", "enum": ["a", "b"]}, ["a"], ["c"]),
        ({"type": "integer", "enum": ["1", "2"]}, 2, 3),
        ({"type": "String", "nullable": True, "pattern": "("}, None, 1),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1, 0),
    ],
)
def test_loose_schemas_become_json_schema(tmp_path, loose, good, bad):
    tool = NAMED | {"parameters": {"type": "dict", "properties": {"x": loose}}}
    Draft202012Validator.check_schema(schema := load(save(tmp_path / "tools.json", tool))["stock"].args_schema)
    assert [Draft202012Validator(schema).is_valid({"x": value}) for value in (good, bad)] == [True, False]


def test_parameters_in_prose_are_shown_and_any_argument_is_allowed(tmp_path):
    tool = load(save(tmp_path / "tools.json", NAMED | {"parameters": "an item's name"}))["stock"]
    assert tool.description.endswith("Parameters: an item's name") and tool.args_schema["additionalProperties"]


def test_effects_and_result_schemas(tmp_path):
    read = {"name": "a", "inputSchema": {}, "annotations": {"readOnlyHint": True}, "outputSchema": SCHEMA}
    specs = Catalogue(load(save(tmp_path / "tools.json", [read, {"name": "b", "inputSchema": {}}, TOOL])).values())
    assert [(spec.effect, spec.returns) for spec in specs] == [("read", SCHEMA), ("write", None), (None, None)]


def test_a_description_cannot_be_called(tmp_path):
    with pytest.raises(ToolError, match="cannot be called"):
        load(save(tmp_path / "tools.json", TOOL))["stock"].invoke({"item": "mug"})


@pytest.mark.parametrize(
    ("entry", "words", "names"),
    [
        ({"description": "Nameless"}, "entry 2 is left out: it has no name", ["stock"]),
        ({"name": "odd", "parameters": {"type": "string"}}, "'odd' is left out.*must be an object", ["stock"]),
        (TOOL | {"description": "Another"}, "share a name", ["stock", "stock__2"]),
    ],
)
def test_a_faulty_entry_is_named_and_the_rest_load(tmp_path, entry, words, names):
    with pytest.warns(ToolWarning, match=words):
        assert list(load(save(tmp_path / "tools.json", [TOOL, entry]))) == names


ALIASES = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("tools.json", b" ", "is empty"),
        ("tools.json", TEXT.encode("cp1252"), "Save it as UTF-8"),
        ("tools.json", b'// Ours\n[{"name": }]', "not valid JSON.*line 2"),
        ("tools.yaml", b"a: [", "not valid YAML"),
        ("package.json", b'{"name": "app", "version": "1"}', "describes no tools"),
        pytest.param("tools.json", b"[" * 99_999, "nested more than", id="deep JSON"),
        pytest.param("tools.yaml", b"[" * 999, "nested more than", id="deep YAML"),
        pytest.param("tools.yaml", ALIASES.encode(), "expands to more than", id="aliases"),
    ],
)
def test_a_file_that_cannot_be_used(tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UsageError, match=words):
        load(tmp_path / name)
