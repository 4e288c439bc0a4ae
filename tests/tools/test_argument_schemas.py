import pytest
from langchain_core.tools import StructuredTool

from planfold.plan.errors import PlanError
from planfold.plan.saved import SavedPlan, fingerprint
from planfold.plan.schema import bind_arguments, fit_arguments
from planfold.tools.core.catalogue import Catalogue
from planfold.tools.core.signature import signature

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
DRAFT_7, DRAFT_4 = "http://json-schema.org/draft-07/schema#", "http://json-schema.org/draft-04/schema#"


def fields(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def described(schema):
    return Catalogue([StructuredTool(name="act", description="", args_schema=schema)])[0]


def sent(schema, **arguments):
    spec = described(schema)
    return fit_arguments(spec, dict(bind_arguments(spec, [], arguments.items())))


BY_POST = fields("by", by=TEXT) | {"if": fields(by={"const": "post"}), "then": fields("code", code=TEXT)}
EITHER = {"oneOf": [fields("id", id=WHOLE), fields("name", name=TEXT)]}
ABOVE_ZERO = fields(n={"type": "number", "minimum": 0, "exclusiveMinimum": True})
PAIR = fields(at={"type": "array", "items": [TEXT, WHOLE]}) | {"$schema": DRAFT_7}
CARD = fields(card=TEXT) | {"dependencies": {"card": fields("cvc", cvc=TEXT)}, "$schema": DRAFT_7}
LOWER = {"patternProperties": {"^[a-z]+$": TEXT}, "additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "arguments", "shown"),
    [
        ({"allOf": [fields("a", a=TEXT), fields(b=WHOLE)]}, {"a": "x", "b": 2}, "a: str, b?: int"),
        ({"$ref": "#/$defs/In", "$defs": {"In": fields("a", a=TEXT)}}, {"a": "x"}, "a: str"),
        ({"allOf": [EITHER]}, {"name": "x"}, "id?: int, name?: str"),
        ({"anyOf": [fields(a=TEXT), fields(a=WHOLE)]}, {"a": 3}, "a?: str|int"),
        (BY_POST, {"by": "post", "code": "9"}, "by: str, code?: str"),
        (BY_POST, {"by": "hand"}, "by: str, code?: str"),
        (CARD, {"card": "1", "cvc": "2"}, "card?: str, cvc?: str"),
        ({"required": ["a"]}, {"a": 1}, "a"),
        (LOWER, {"theme": "dark"}, "**others: str"),
        (fields(a=TEXT) | {"additionalProperties": True}, {"b": 1}, "a?: str, **others"),
        (fields(a=TEXT | {"nullable": True}), {"a": None}, "a?: str|None"),
        (fields(a={"enum": ["x"], "nullable": True}), {"a": None}, 'a?: Literal["x"]|None'),
        (fields(a=fields(b={"allOf": [TEXT], "nullable": True})), {"a": {"b": None}}, "a?: {b?: str|None}"),
        (ABOVE_ZERO, {"n": 0.5}, "n?: float>0"),
        (fields("a", a=TEXT | {"nullable": True}), {"a": None}, "a: str|None"),
        (fields(n={"maximum": 5, "exclusiveMaximum": False}), {"n": 5}, "n?"),
        (PAIR, {"at": ["a", 1]}, "at?: [str, int]"),
    ],
)
def test_what_a_schema_allows_is_shown_and_sent(schema, arguments, shown):
    assert sent(schema, **arguments) == arguments
    assert signature(described(schema)).startswith(f"act({shown}")


@pytest.mark.parametrize(
    ("schema", "arguments", "cause"),
    [
        ({"allOf": [fields("a", a=TEXT)]}, {}, "missing the required argument 'a'"),
        (EITHER, {"id": 1, "name": "x"}, "valid under each"),
        (BY_POST, {"by": "post"}, "'code' is a required"),
        (CARD, {"card": "1"}, "'cvc' is a required"),
        (LOWER, {"Theme": "dark"}, "'Theme' does not match"),
        (fields(a=TEXT), {"b": 1}, "no parameter 'b'"),
        (ABOVE_ZERO, {"n": 0}, "less than or equal"),
        (fields(n={"exclusiveMaximum": 5}) | {"$schema": DRAFT_4}, {"n": 5}, "greater than or equal"),
        (PAIR, {"at": ["a", "b"]}, "not of type 'integer'"),
    ],
)
def test_what_a_schema_forbids_is_refused(schema, arguments, cause):
    with pytest.raises(PlanError, match=cause):
        sent(schema, **arguments)


def test_a_schema_that_refers_to_itself_loads():
    schema = fields(a=TEXT) | {"anyOf": [{"$ref": "#"}] * 30}
    assert list(described(schema).aliases) == ["a"]


def test_gathering_parameters_does_not_outdate_a_saved_plan():
    assert fingerprint(described(BY_POST)) == "0c013afcdfea"


def test_a_saved_plan_fits_a_tool_that_has_opened_up_but_not_one_that_has_closed():
    closed, opened = (described(fields(a=TEXT) | {"additionalProperties": more}) for more in (False, True))
    assert SavedPlan("", tools={"act": fingerprint(closed)}).changed_tools({"act": opened}) == []
    assert SavedPlan("", tools={"act": fingerprint(opened)}).changed_tools({"act": closed}) == ["act"]
