from decimal import Decimal
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from planfold.tools.core.catalogue import Catalogue
from planfold.tools.core.signature import signature
from tests.tools.helpers import described, spec_of

TEXT = {"type": "string"}


class Node(BaseModel):
    name: str
    children: list["Node"]


def test_a_function():
    def tree(root: str, depth: int = 2, order: Literal["up", "down"] | None = None) -> Node:
        """Walk a tree."""

    assert signature(spec_of(tree)) == (
        'tree(root: str, depth: int = 2, order?: Literal["up","down"]) -> Node{name: str, children: list[Node]}'
        " # Walk a tree."
    )


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        ({"type": "integer", "minimum": 1, "maximum": 100}, "int(1..100)"),
        ({"type": "number", "minimum": 0}, "float>=0"),
        ({"type": "integer", "minimum": 1, "maximum": 5 * 10**12}, "int(1..5000000000000)"),
        ({"type": "number", "exclusiveMaximum": 1, "multipleOf": 0.05}, "float(exclusiveMaximum=1, multipleOf=0.05)"),
        (TEXT | {"format": "email", "pattern": "^a", "maxLength": 9}, 'str(email, pattern="^a", maxLength=9)'),
        ({"type": "array", "items": TEXT, "uniqueItems": True}, "list[str](uniqueItems)"),
        (TEXT | {"not": {"const": "root"}}, 'str(not=Literal["root"])'),
        ({"allOf": [TEXT | {"pattern": "a"}, {"pattern": "b"}]}, 'str(pattern="b", and=[Any(pattern="a")])'),
        ({"type": "string", "format": "date"}, "str(date)"),
        ({"type": ["null", "string"]}, "str|None"),
        ({"oneOf": [{"const": 1}, {"const": 2}]}, "Literal[1,2]"),
        ({"type": "array", "prefixItems": [TEXT, TEXT]}, "[str, str]"),
        ({"type": "object", "additionalProperties": TEXT}, "dict[str, str]"),
        ({"properties": {"id": TEXT, "X-Id": TEXT}, "required": ["id"]}, '{id: str, "X-Id"?: str}'),
        ({"allOf": [{"properties": {"a": TEXT}}, {"properties": {"b": TEXT}}]}, "{a?: str, b?: str}"),
    ],
)
def test_types(schema, written):
    assert signature(spec_of(described(required=["x"], x=schema))) == f"tool(x: {written})"


def test_prose_keeps_every_word_and_line():
    note = "The sort order (optional). Divers love this one.\nOr not."
    spec = spec_of(described("dive", "Go down.\n\n  - slowly", order=TEXT | {"description": note}))
    assert [line.rstrip() for line in signature(spec).splitlines()] == [
        "dive(order?: str) # Go down.",
        "  #",
        "  #   - slowly",
        "  # order: The sort order (optional). Divers love this one.",
        "  #   Or not.",
    ]


def test_a_huge_tool_is_whole():
    fields = {f"field_{n}": {"enum": list(range(500)), "description": f"Note {n}. " * 99 + "End"} for n in range(300)}
    text = signature(spec_of(described("huge", "Long words. " * 9999 + "Stop.", **fields)))
    assert text.count(",499]") == text.count("End") == 300 and "Stop." in text


def test_a_description_is_shown_wherever_it_stands():
    choice = {"oneOf": [{"const": 1, "title": "Low"}, {"const": 2, "description": "High"}]}
    both = {"allOf": [{"description": "First"}, {"description": "Second"}]}
    rows = {"type": "array", "items": {"description": "A row", "properties": {"level": choice, "b": both}}}
    assert signature(spec_of(described(rows=rows))).splitlines()[1:] == [
        "  # rows[]: A row",
        "  # rows[].level=1: Low",
        "  # rows[].level=2: High",
        "  # rows[].b: Second",
        "  #   First",
    ]


def test_a_note_that_fields_share_is_said_once():
    note = TEXT | {"description": "In cents."}
    assert signature(spec_of(described(low=note, high=note))).endswith(")\n  # low, high: In cents.")


def test_rules_between_parameters_are_shown():
    tool = described(id=TEXT, email=TEXT)
    tool.args_schema |= {"oneOf": [{"required": ["id"]}, {"required": ["email"]}]}
    assert signature(spec_of(tool)).endswith("# parameters: oneOf=[{id}, {email}]")


class Money(BaseModel):
    amount: int = Field(description="In cents.")


class Bill(TypedDict):
    net: Money
    tax: NotRequired[Money]
    due: Annotated[str, "Tokyo time."]


def test_result_fields_are_shown_and_a_type_is_written_once():
    def bills() -> list[Bill] | None:
        """The bills."""

    assert signature(spec_of(bills)).splitlines() == [
        "bills() -> list[{net: Money{amount: int}, tax?: Money, due: str}]|None # The bills.",
        "  # result[].net.amount: In cents.",
        "  # result[].due: Tokyo time.",
    ]


def test_references_that_multiply_do_not_blow_up():
    def level(n):
        below = {"allOf": [{"$ref": f"#/$defs/L{n + 1}"}, {"description": f"Level {n}"}]}
        return {"properties": {"a": below, "b": below}}

    result = {"$ref": "#/$defs/L0", "$defs": {f"L{n}": level(n) for n in range(40)}}
    text = signature(spec_of(described(metadata={"output_schema": result})))
    assert "Level 39" in text and len(text) < 20_000


@pytest.mark.parametrize(("effect", "mark"), [("read", " [read]"), ("write", ""), (None, "")])
def test_only_a_declared_read_is_marked(effect, mark):
    spec = spec_of(described("get_time", "The time.", metadata={"effect": effect}))
    assert signature(spec) == f"get_time(){mark} # The time."
    assert signature(spec, marks_reads=False) == "get_time() # The time."


def test_a_type_that_json_schema_lacks_keeps_its_name():
    result = {"properties": {"scan": {"type": "file"}}}
    assert "{scan: file}" in signature(spec_of(described(metadata={"output_schema": result})))


KEYWORDS = ["type", "properties", "items", "enum", "const", "anyOf", "allOf", "$ref", "default", "description"]
WORDS = st.sampled_from(["object", "array", "#", "#/properties/x", "a\nforged()", "b\u2028c\x1b[2J", None, 1])
SCHEMAS = st.recursive(WORDS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYWORDS), inner))


@given(SCHEMAS)
def test_no_schema_fails_or_forges_a_tool(schema):
    tool = described("a\nb", "One\ntwo()", metadata={"output_schema": {"anyOf": [schema]}}, x=schema)
    lines = signature(spec_of(tool)).splitlines()
    assert all(line.startswith("  # ") for line in lines[1:])
    assert all(line.isprintable() for line in lines)


def test_a_decimal_result_is_shown_as_a_number():
    def total() -> Decimal:
        """The total."""
        return Decimal("1.50")

    assert signature(Catalogue([total])[0]).startswith("total() -> float")
