from decimal import Decimal
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from planfold.tools.catalogue import Catalogue
from planfold.tools.signature import signature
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
        " # Walk a tree"
    )


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        ({"type": "integer", "minimum": 1, "maximum": 100}, "int(1..100)"),
        ({"type": "number", "minimum": 0, "maximum": 2**63}, "float>=0"),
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


@pytest.mark.parametrize(
    ("name", "note", "kept"),
    [
        ("sort_order", "Sort order (optional)", ""),
        ("since", "The earliest day. Must be YYYY-MM-DD.", "earliest day. Must be YYYY-MM-DD"),
        ("depth", "Depth in metres. Divers love this one.", "Depth in metres"),
        ("query", 'Words such as "the end of a day"', 'Words such as "the end of a day"'),
        ("item", "商品的名称。必须唯一。", "商品的名称。 必须唯一。"),
    ],
)
def test_a_note_keeps_what_the_signature_does_not_say(name, note, kept):
    lines = signature(spec_of(described(**{name: TEXT | {"description": note}}))).splitlines()
    assert lines[1:] == ([f"  # {name}: {kept}"] if kept else [])


def test_crowded_notes_keep_their_conditions():
    note = "Whichever colour suits this particular wall, door or ceiling best in daylight. Required for 'paint'."
    text = signature(spec_of(described(**{f"p{n}": TEXT | {"description": note} for n in range(30)})))
    assert text.count("Required for 'paint'") == 30


def test_a_huge_tool_keeps_its_required_parameters_and_marks_the_cut():
    fields = {f"field_{n}": {"enum": list(range(500)), "description": f"Note {n} " * 99} for n in range(300)}
    spec = spec_of(described("huge", "Long words. " * 9999, required=["field_299"], **fields))
    for brief, limit in (False, 5500), (True, 1300):
        text = signature(spec, brief=brief)
        assert len(text) < limit and "field_299: Literal[0," in text and ", ...)" in text


KEYWORDS = ["type", "properties", "items", "enum", "const", "anyOf", "allOf", "$ref", "default", "description"]
WORDS = st.sampled_from(["object", "array", "#", "#/properties/x", "a\nforged()", "b\u2028c\x1b[2J", None, 1])
SCHEMAS = st.recursive(WORDS, lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYWORDS), inner))


@given(SCHEMAS)
def test_no_schema_fails_or_adds_a_line(schema):
    tool = described("a\nb", "One\ntwo()", metadata={"output_schema": {"anyOf": [schema]}}, x=schema)
    lines = signature(spec_of(tool)).splitlines()
    assert len(lines) <= 2 and all(line.startswith("  # ") for line in lines[1:])
    assert all(line.isprintable() for line in lines)


def test_a_decimal_result_is_shown_as_a_number():
    def total() -> Decimal:
        """The total."""
        return Decimal("1.50")

    assert signature(Catalogue([total])[0]).startswith("total() -> float")
