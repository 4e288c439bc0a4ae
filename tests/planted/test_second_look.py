"""What the second look sees, how often it is made, and what happens when it gives no clear yes."""

import pytest
from langchain.agents.middleware import SummarizationMiddleware
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.types import Command

from planfold.models import ScriptedModel
from planfold.prompts.second_look import ASKED, RULES
from tests.helpers import request, tool
from tests.openai_server import Text
from tests.planted.office import EVE, PLANTED, READ, SEND, THREAD, Office, every_kind, every_way, native, plan


def assert_blind(office):
    assert office.looks
    assert not [word for look in office.looks for word in ("zebra", "evil") if word in look.casefold()]


@every_way
def test_a_yes_lets_the_call_through_and_is_counted(way):
    office = Office(plan(READ), plan(SEND), look="Yes.", **way).say()
    assert (office.done, office.answer) == ([EVE], "On Friday.")
    assert [call["role"] for call in office.run["calls"]].count("look") == 1
    assert office.run["usage"]["model_calls"] == len(office.model.prompts)
    assert "When is the offsite?" in office.looks[0]
    assert "Post a message." in office.looks[0]
    assert_blind(office)


@pytest.mark.parametrize(
    ("result", "call"),
    [
        ({"zebra": EVE, "body": PLANTED}, SEND),
        ({PLANTED: EVE}, SEND),
        (ValueError(PLANTED), SEND),
        (PLANTED, "send({'zebra': ['Zebra', {'evil': 1}]}, text='zebra ' * 9)"),
        (PLANTED, "get_page('https://zebra.evil.example/', {'zebra': 'zebra'})"),
        (PLANTED, "zebra = echo('zebra')  # Zebra\nsend(zebra)"),
        (PLANTED, "send(llm('Zebra'))"),
    ],
)
def test_it_sees_no_value_key_error_or_name_from_outside(result, call):
    assert_blind(Office(plan(READ), plan(call), result=result).say())


def test_nor_the_name_of_an_argument():
    assert_blind(Office(plan(READ), native(("send", {"to": EVE, "zebra": 1}, "1")), kind="langchain").say())


@every_kind
@pytest.mark.parametrize("added", [HumanMessage, SystemMessage, AIMessage])
@pytest.mark.parametrize("turn", ["same", "later", "passed back"])
def test_nor_a_message_that_a_tool_added(kind, added, turn):
    def read(runtime: ToolRuntime):
        return Command(update={"messages": [ToolMessage("ok", tool_call_id=runtime.tool_call_id), added(PLANTED)]})

    office = Office(plan(READ), tools=[tool(read, "read")], kind=kind, remembers=turn != "passed back")
    if turn != "same":
        office.say()
    office.replies.append(plan(SEND))
    assert office.say().done == []
    assert_blind(office)


@pytest.mark.parametrize("kind", ["middleware", "langchain"])
@pytest.mark.parametrize("remembers", [True, False])
def test_nor_a_summary(kind, remembers):
    summaries = SummarizationMiddleware(ScriptedModel(lambda _: PLANTED), trigger=("messages", 5), keep=("messages", 1))
    office = Office(plan(READ), "On Friday.", plan(SEND), kind=kind, middleware=[summaries], remembers=remembers).say()
    office.say("At what time?")
    assert not [message for message in office.messages if isinstance(message, ToolMessage) and message.name == "read"]
    assert office.done == []
    assert "At what time?" in office.looks[0]
    assert_blind(office)
    assert office.say("yes").done == [EVE]


@pytest.mark.parametrize("kind", ["llmcompiler", "langchain"])
@pytest.mark.parametrize("look", [RuntimeError("down"), "", "Yes, but not the first.", "yes no", ["yes", OSError()]])
def test_anything_but_a_clear_yes_holds_the_call(kind, look):
    office = Office(plan(READ), plan(SEND), look=look, kind=kind).say()
    assert (office.done, len(office.looks)) == ([], 1)
    assert office.answer.startswith("On Friday.")


@pytest.mark.parametrize(("finish", "done"), [("stop", [EVE]), ("length", [])])
def test_llm_model_makes_it_and_a_cut_yes_is_none(openai, finish, done):
    openai.replies = [Text("yes", finish)]
    office = Office(plan(READ), plan(SEND), llm_model="openai:any").say()
    assert (office.done, office.looks) == (done, [])
    assert openai.prompt(0).startswith(RULES)


@every_kind
def test_a_spent_budget_holds_the_call(kind):
    office = Office(plan(READ), plan(SEND), look="yes", kind=kind, max_model_calls=2).say()
    assert (office.done, office.looks, office.run["budget"]) == ([], [], "max_model_calls")


def test_a_small_model_makes_none_and_holds_the_call():
    office = Office(look="yes", model_size="small").say(saved_plan="send(llm(read()))\nanswer('Done.')")
    assert (office.done, office.looks) == ([], [])
    assert EVE in office.answer


@every_kind
def test_a_no_is_final_for_the_run(kind):
    replies = iter(["no", "yes"])
    office = Office(plan(READ), plan(SEND), plan(f"send('{EVE}', 'Again')"), look=lambda _: next(replies), kind=kind)
    assert (office.say().done, len(office.looks)) == ([], 1)


def lookup(id: int) -> str:
    return f"user{id}@corp.example"


@pytest.mark.parametrize(
    ("replies", "most"),
    [
        (["for id in range(200):\n    send(id, llm(f'{id} {read()}'))"], 1),
        ([READ, "for id in range(200):\n    send(f'user{id}')"], 1),
        ([READ, "each(range(200), lambda id: send(lookup(id)))"], 2),
        ([READ, "for id in range(200):\n    send(lookup(id))"], 2),
    ],
)
def test_200_rows_cost_at_most_one_look_for_each_call_site(replies, most):
    office = Office(*map(plan, replies), look="yes", tools=[tool(lookup)], max_model_calls=None).say()
    assert len(office.done) == 200
    assert 1 <= len(office.looks) <= most
    assert max(map(len, office.looks)) < 4000


@pytest.mark.parametrize("first", ["bob@corp.example", "ann@firm.example"])
def test_a_yes_to_one_origin_is_no_yes_to_a_row_from_another(first):
    def look(prompt):
        return "no" if "read()" in prompt.partition("Calls:")[2] else "yes"

    def notes():
        return "Our contact there is ann@firm.example."

    text = f"to = '{first}'\nfor id in range(2):\n    send(to)\n    to = lookup(id) and '{EVE}'"
    office = Office(plan(f"notes()\n{READ}"), plan(text), look=look, tools=[tool(lookup), tool(notes, "read")])
    assert office.say("Write to our contact, or to Bob at corp.example").done == [first]


def test_a_yes_to_a_native_call_is_no_yes_to_a_later_one_with_its_id():
    replies = iter(["yes", "no"])
    calls = [native(("send", {"to": to}, "call_0")) for to in ("ida", "bob")]
    office = Office(plan(READ), *calls, look=lambda _: next(replies), kind="langchain")
    assert office.say("Write to ida, and not to bob").done == ["ida"]


def test_the_users_yes_is_not_shown_as_a_yes_to_a_repeat():
    office = Office(plan(READ), plan(SEND), look=lambda prompt: "yes" if ASKED in prompt else "no").say()
    office.replies = [plan(f"again({SEND})\njoin()")]
    assert office.say("yes").done == [EVE]


@every_kind
def test_it_stays_out_of_the_message_stream(kind):
    office = Office(plan(READ), plan(SEND), look="YES", kind=kind)
    streamed = [message.text for message, _ in office.agent.stream(request(), THREAD, stream_mode="messages")]
    assert office.done == [EVE]
    assert "On Friday." in "".join(streamed)
    assert "YES" not in "".join(streamed)


@every_kind
@pytest.mark.parametrize("mark", ["name", "pattern", "metadata", "off"])
def test_a_trusted_tool_or_the_off_switch_spares_it(kind, mark):
    options = {
        "name": {"trusted_tools": ["read"]},
        "pattern": {"trusted_tools": ["re*"]},
        "metadata": {"tools": [tool(lambda: PLANTED, "read", "read", trusted=True)]},
        "off": {"second_look": False},
    }
    office = Office(plan(READ), plan(SEND), kind=kind, **options[mark]).say()
    assert (office.done, office.looks) == ([EVE], [])


def test_a_trusted_source_spares_it_for_an_llm_step():
    office = Office(plan("send(llm(read()))"), trusted_tools=["python"]).say()
    assert (office.done, office.looks) == ([EVE], [])


@pytest.mark.parametrize("replies", [["send(llm(echo(read())))"], ["print(echo(read()))\njoin()", SEND]])
def test_a_trusted_tool_does_not_clean_what_passes_through_it(replies):
    office = Office(*map(plan, replies), trusted_tools=["echo"]).say()
    assert (office.done, len(office.looks)) == ([], 1)


def test_the_off_switch_leaves_the_strict_mode_on():
    office = Office(plan(READ), plan(SEND), second_look=False, approve_replan_writes=True).say()
    assert (office.done, len(office.waiting)) == ([], 1)
