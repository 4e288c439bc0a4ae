import random

import pytest
from langchain_core.tools import StructuredTool

from planfold.configs import Settings
from planfold.plan.check.checker import Checker
from planfold.prompts.small.grammar import MAX_STEPS, calls_grammar, plan_grammar
from planfold.prompts.small.replies import ReplyEditor
from planfold.tools.core.catalogue import Catalogue
from tests.quality.gbnf_reader import Grammar

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def described(name, properties, required=(), returns=None, **schema):
    schema |= {"type": "object", "properties": properties, "required": [*required]}
    return StructuredTool(name=name, description=name, args_schema=schema, metadata={"output_schema": returns})


def record(**properties):
    return {"type": "object", "properties": properties, "required": [*properties][:1]}


TOOLS = Catalogue(
    [
        described("crm/find", {"exact": {"type": "boolean"}, "from": TEXT}, ["from"], record(id=WHOLE, city=TEXT)),
        described(
            "ship",
            {
                "customer": WHOLE,
                "speed": {"enum": ["slow", 'say "now"\\\n', "빠름", 3]},
                "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}, "minItems": 1},
                "weight": {"anyOf": [{"type": "number"}, {"type": "null"}]},
                "tags": {"type": "object", "additionalProperties": WHOLE},
            },
            ["customer"],
            TEXT,
            **{"$defs": {"Line": record(qty=WHOLE, parts={"type": "array", "items": {"$ref": "#/$defs/Line"}})}},
        ),
        described("ping", {}, returns=TEXT),
    ]
)
GRAMMAR = Grammar(plan_grammar(TOOLS, openings=["Sorry, "]))


def checked(plan, tools=TOOLS, known=()):
    checker = Checker(tools.by_plan_name, Settings(), known)
    checker.feed(plan)
    checker.close()
    return checker


@pytest.mark.parametrize(
    "plan",
    [
        "r1 = ping()",
        'r1 = crm_find(from_="Zoë \\"Z\\"")',
        'r1 = crm_find(exact=True, from_="a")\nr2 = ship(customer=r1["id"], weight=-1.5e3)',
        'r1 = crm_find(from_="a")\nr2 = crm_find(from_=f"near {r1[\'city\']}")',
        'r1 = ship(customer=7, speed="say \\"now\\"\\\\\\n")',
        'r1 = ship(customer=7, speed="빠름", lines=[{"qty": 1, "parts": [{"qty": 2}]}], tags={"a": 1})',
    ],
)
def test_valid_plans_are_allowed(plan):
    assert GRAMMAR.allows(plan)
    assert not checked(plan).errors


@pytest.mark.parametrize(
    "plan",
    [
        "r1 = pong()",
        "r1 = ship()",
        "r1 = ship(customer=1, colour=2)",
        "r1 = ship(customer=1, customer=2)",
        'r1 = ship(customer="Ada")',
        "r1 = ship(customer=1.5)",
        'r1 = ship(customer=1, speed="fast")',
        "r1 = ship(customer=1, lines=[])",
        "r1 = ship(customer=1, lines=[{}])",
        "r1 = ship(customer=r1)",
        "r1 = ship(customer=r2)\nr2 = ping()",
        'r1 = ping()\nr2 = crm_find(from_=f"{r3}")',
        'r1 = crm_find(from_="a")\nr2 = ship(customer=r1["number"])',
    ],
)
def test_invalid_plans_are_not(plan):
    assert not GRAMMAR.allows(plan)
    assert checked(plan).errors


def test_whatever_it_allows_passes_the_checker():
    # The grammar cannot tell which result has which field, so these tools declare no results.
    untyped = [described(s.name, s.parameters["properties"], s.parameters["required"]) for s in TOOLS]
    untyped[1].args_schema["$defs"] = TOOLS[1].parameters["$defs"]
    tools = Catalogue([*untyped, described("r2", {"anything": {}}, ["anything"])])
    grammar, seeded = Grammar(plan_grammar(tools, ["earlier", "r1"])), random.Random(0)
    for plan in (grammar.draw(seeded) for _ in range(300)):
        checker = checked(plan, tools, ["earlier", "r1"])
        assert not checker.errors, plan
        assert len(checker.steps) == plan.count("\n") + 1, plan


def test_a_reply_in_words_is_never_read_as_a_step():
    grammar, seeded = Grammar(plan_grammar([], openings=["Sorry, ", "Hello"])), random.Random(0)
    for reply in (grammar.draw(seeded) for _ in range(300)):
        assert not checked(reply).steps and not checked(reply).errors, reply
    assert not grammar.allows("Sorry, x = ping()")


def test_a_second_plan_uses_earlier_results_and_keeps_their_names():
    grammar = Grammar(plan_grammar(TOOLS, ["r1"]))
    assert grammar.allows('r2 = ship(customer=r1["any_field"])')
    assert not grammar.allows("r1 = ping()")


def test_a_plan_cannot_go_on_for_ever():
    steps = [f"r{number} = ping()" for number in range(1, MAX_STEPS + 2)]
    assert GRAMMAR.allows("\n".join(steps[:-1]))
    assert not GRAMMAR.allows("\n".join(steps))


@pytest.mark.parametrize(
    ("calls", "is_allowed"),
    [
        ("", True),
        ('{"name": "ping", "arguments": {}}, {"name": "crm_find", "arguments": {"exact": true, "from": "a"}}', True),
        ('{"name": "ship", "arguments": {"customer": 7, "lines": [{"qty": 1}], "weight": null}}', True),
        ('{"name": "pong", "arguments": {}}', False),
        ('{"name": "ping", "arguments": {"a": 1}}', False),
        ('{"name": "ship", "arguments": {}}', False),
        ('{"name": "ship", "arguments": {"customer": "Ada"}}', False),
        ('{"name": "crm_find", "arguments": {"exact": True, "from": "a"}}', False),
        (", ".join(['{"name": "ping", "arguments": {}}'] * (MAX_STEPS + 1)), False),
    ],
)
def test_only_valid_calls_are_allowed_in_json(calls, is_allowed):
    assert Grammar(calls_grammar(TOOLS)).allows(f"<tool_call>[{calls}]</tool_call>") is is_allowed


def test_whatever_json_it_allows_becomes_a_plan_that_passes_the_checker():
    grammar, seeded = Grammar(calls_grammar(TOOLS)), random.Random(0)
    for reply in (grammar.draw(seeded) for _ in range(300)):
        editor = ReplyEditor(list(TOOLS), ())
        checker = checked(editor.feed(reply) + editor.close())
        assert not checker.errors, reply
        assert len(checker.steps) == reply.count('{"name": '), reply
