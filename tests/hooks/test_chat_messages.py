import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import interrupt

from tests.helpers import tool
from tests.hooks.driving import APPROVE, REJECT, Chat, NativeModel, every_way, fenced, watching


def price(item: str) -> int:
    if item == "gone":
        raise ValueError("Sold out.")
    return len(item)


def pay(amount: int) -> int:
    return amount + 1


def ask() -> int:
    return interrupt("How much?")


TOOLS = [tool(price, "read"), tool(pay, "write"), ask]
EDIT = {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 1}}}


def assert_streamed_once(chat):
    """Each stored call, and after it its result."""
    events = []
    for message in chat.streamed:
        if isinstance(message, ToolMessage):
            events.append((message.tool_call_id, "result"))
        else:
            events += [(call["id"], "call") for call in message.tool_calls]
    stored = [message.tool_call_id for message in chat.messages if isinstance(message, ToolMessage)]
    by_call = {id: [kind for other, kind in events if other == id] for id, _ in events}
    assert by_call == {id: ["call", "result"] for id in stored}


@every_way
def test_each_call_is_streamed_and_stored_once_over_two_turns(way):
    plan = (
        "try:\n    n = price('gone')\nexcept ValueError:\n    n = sum([price(x) for x in ['a', 'bb']])\nanswer(pay(n))"
    )
    chat = Chat([plan, "x = pay(9)", "yes", "Paid."], TOOLS, way, name="clerk").say().say("Again.")
    assert [call[1] for call in chat.calls] == ["gone", "a", "bb", 3, 9]
    assert {one.name for one in [*chat.messages, *chat.streamed] if isinstance(one, AIMessage)} == {"clerk"}
    assert_streamed_once(chat)


def test_a_repair_and_a_further_plan_show_no_call_twice():
    plans = ["a = pay(1)\nanswer(a['x'])", fenced("a = pay(1)\nb = price('a')"), fenced("answer(pay(5))")]
    chat = Chat(plans, TOOLS).say()
    assert [call[1] for call in chat.calls] == [1, "a", 5]
    assert_streamed_once(chat)


@every_way
@pytest.mark.parametrize(
    ("decision", "then"),
    [
        (APPROVE, [("pay", 3, "success"), ("pay", 4, None)]),
        (EDIT, [("pay", 1, "success"), ("pay", 2, None)]),
        (REJECT, [("pay", 3, "error")]),
    ],
)
def test_a_gated_call_is_in_the_messages_while_it_waits(way, decision, then):
    chat = Chat(["a = pay(price('mug'))\nb = pay(a)", "Done."], TOOLS, way, interrupt_on={"pay": True}).say()
    assert chat.calls == [("price", "mug", "success"), ("pay", 3, None)]
    assert chat.decide(decision).calls[1:] == then
    assert (chat.decide(APPROVE) if chat.asked else chat).answer == "Done."
    if decision is not EDIT:  # An edited call is sent again, under the id of its message.
        assert_streamed_once(chat)


@every_way
def test_calls_around_a_pause_are_streamed_once(way):
    plan = "a = pay(1)\nb = price('x' * a)\nc = pay(7)\nd = pay(ask())\nanswer(d)"
    chat = Chat([plan], TOOLS, way, interrupt_on={"pay": True}).say()
    while chat.asked:
        asked = chat.asked[0]
        chat.resume(5) if asked == "How much?" else chat.decide(*[APPROVE] * len(asked["action_requests"]))
    assert chat.answer == "6"
    assert_streamed_once(chat)


@every_way
def test_a_call_that_asks_is_streamed_once(way):
    chat = Chat(["answer(price('a') + ask())"], TOOLS, way).say().resume(2)
    assert_streamed_once(chat)


@every_way
@pytest.mark.parametrize("first", [[("pay", {"amount": 1})], "x = pay(price('a'))"])
def test_the_messages_tokens_add_up(way, first):
    chat = Chat(NativeModel(first, "Paid."), TOOLS, way, interrupt_on={"pay": True}).say().decide(APPROVE)
    counts = [one.usage_metadata["total_tokens"] for one in chat.messages if getattr(one, "usage_metadata", None)]
    assert sum(counts) == 22
    assert_streamed_once(chat)


@pytest.mark.parametrize("bad", [("pay", {"amount": "all"}), ("pay", {}), ("pai", {"amount": 1})])
def test_a_faulty_native_call_is_answered_in_the_messages_only_if_hooks_saw_it(bad):
    replies = [bad], [("pay", {"amount": 2})], "Paid."
    assert Chat(NativeModel(*replies), TOOLS).say().calls == [("pay", 2, "success")]
    look = ["yes"] * (bad[0] == "pay")  # An error from a tool is outside text.
    chat = Chat(NativeModel(*replies[:2], *look, replies[2]), TOOLS, middleware=[watching]).say()
    assert chat.calls == [(bad[0], *bad[1].values(), "error"), ("pay", 2, "success")]
    assert ("amount" if bad[0] == "pay" else "pai") in chat.messages[2].text and chat.answer == "Paid."
    assert_streamed_once(chat)
