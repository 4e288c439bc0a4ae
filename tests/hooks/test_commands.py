import asyncio

import pytest
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

from tests.helpers import request, tool
from tests.hooks.driving import APPROVE, Chat, Crash, NativeModel, Notes, agent_of, assert_in_pairs, every_way, fenced


def note(text: str, runtime: ToolRuntime) -> Command:
    reply = ToolMessage(f"noted {text}", tool_call_id=runtime.tool_call_id)
    return Command(update={"notes": [text], "owner": text, "messages": [reply]})


def read_notes(runtime: ToolRuntime) -> str:
    return "".join(runtime.state["notes"])


def pay(amount: int) -> str:
    return "paid"


def direct(function, effect=None):
    return tool(function, effect).model_copy(update={"return_direct": True})


@every_way
def test_later_calls_see_each_update_in_program_order(way):
    plan = "seen = []\nfor x in 'ab':\n    note(x)\n    seen.append(read_notes())\n    note(x.upper())\n"
    plan += "said = [note(x) for x in 'cd']\nanswer(' '.join([*seen, read_notes(), said[0]]))"
    chat = Chat([plan], [note, read_notes], way, state_schema=Notes).say()
    assert chat.answer == "a aAb aAbBcd noted c"
    assert (chat.state["notes"], chat.state["owner"]) == (list("aAbBcd"), "d")


@pytest.mark.parametrize("plan", ["x = [look(t) for t in 'ab']", "x = [look(same('a')), look('b')]"])
def test_reads_are_reduced_in_program_order_however_long_they_take(plan):
    async def look(text: str):
        await asyncio.sleep(0.02 * (text == "a"))
        return Command(update={"notes": [text]})

    tools = [tool(look, "read"), tool(lambda text: text, "read", "same"), tool(read_notes, "write")]
    chat = Chat([f"{plan}\nanswer(read_notes())"], tools, {"is_async": True}, state_schema=Notes).say()
    assert (chat.answer, chat.state["notes"]) == ("ab", ["a", "b"])


def test_a_read_that_python_would_not_have_made_updates_nothing():
    def look(text: str):
        return Command(update={"notes": [text]})

    def fail() -> str:
        raise ValueError("No.")

    plan = "try:\n    a = fail()\n    b = look('early')\nexcept ValueError:\n    b = look('late')\nanswer('ok')"
    chat = Chat([plan], [tool(look, "read"), tool(fail, "read")], state_schema=Notes).say()
    assert chat.state["notes"] == ["late"]


@every_way
def test_an_update_is_applied_once_through_a_crash_and_a_pause(way, tmp_path):
    crashes = [Crash()]

    def fragile() -> int:
        if crashes:
            raise crashes.pop()
        return 1

    plan = "note('a')\nn = fragile()\nnote('b' * n)\npay(n)\nnote('c')\nanswer(read_notes())"
    tools = [note, read_notes, tool(fragile, "read"), pay]
    chat = Chat([plan], tools, way, tmp_path / "db", state_schema=Notes, interrupt_on={"pay": True})
    with pytest.raises((Crash, BaseExceptionGroup)):
        chat.say()
    assert chat.send(None).state["notes"] == ["a", "b"]
    assert (chat.decide(APPROVE).answer, chat.state["notes"]) == ("abc", ["a", "b", "c"])


@pytest.mark.parametrize("way", [{}, {"is_async": True}])
def test_a_repair_does_not_repeat_an_update(way):
    plans = ["a = note('a')\nanswer(a['missing'])", fenced("a = note('a')\nanswer(read_notes())")]
    chat = Chat(plans, [note, read_notes], way, state_schema=Notes).say()
    assert (chat.answer, chat.state["notes"]) == ("a", ["a"])


@every_way
def test_a_list_of_commands_with_further_messages(way):
    def brief(runtime: ToolRuntime):
        messages = [ToolMessage("briefed", tool_call_id=runtime.tool_call_id), HumanMessage("A picture.")]
        return [Command(update={"notes": ["a"]}), Command(update={"notes": ["b"], "messages": messages}, goto="model")]

    chat = Chat(["x = brief()\npay(1)\nanswer(x)"], [brief, pay], way, state_schema=Notes, interrupt_on={"pay": True})
    assert (chat.say().decide(APPROVE).answer, chat.state["notes"]) == ("briefed", ["a", "b"])
    assert [message.text for message in chat.messages].count("A picture.") == 1


def team(agent):
    graph = StateGraph(Notes).add_node("agent", agent).add_edge(START, "agent")
    for name in ("sales", "support"):
        graph.add_node(name, lambda state, name=name: {"notes": [name]})
    return graph.compile()


@every_way
def test_a_hand_off_ends_the_plan(way):
    paid = []

    def transfer(to: str, runtime: ToolRuntime) -> Command:
        messages = [*runtime.state["messages"], ToolMessage("Over to you.", tool_call_id=runtime.tool_call_id)]
        return Command(graph=Command.PARENT, goto=to, update={"messages": messages})

    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    agent = agent_of(["pay(1)\ntransfer('sales')\npay(2)"], [transfer, pay], **way)
    out = asyncio.run(team(agent).ainvoke(request()))
    assert (out["notes"], paid) == (["sales"], [1])
    assert_in_pairs(out["messages"])
    assert [one.text for one in out["messages"] if one.type == "tool"] == ["paid", "Over to you."]


@pytest.mark.parametrize("way", [{}, {"strategy": "rewoo"}])
@pytest.mark.parametrize("is_native", [True, False])
def test_hand_offs_that_send_work_are_all_made(way, is_native):
    def delegate(to: str) -> Command:
        return Command(graph=Command.PARENT, goto=[Send(to, {})])

    native = NativeModel([("delegate", {"to": "sales"}), ("delegate", {"to": "support"})])
    agent = agent_of(native if is_native else ["delegate('sales')\ndelegate('support')"], [delegate], **way)
    assert asyncio.run(team(agent).ainvoke(request()))["notes"] == ["sales", "support"]


@every_way
@pytest.mark.parametrize("is_native", [True, False])
def test_a_direct_result_ends_the_run_whole(way, is_native):
    def report() -> str:
        return "long " * 2000

    model = NativeModel([("report", {})]) if is_native else ["pay(1)\nreport()\npay(2)\nanswer('no')"]
    chat = Chat(model, [direct(report), pay], way).say()
    assert (chat.messages[-1].type, chat.messages[-1].text, chat.answer) == ("tool", report(), report())
    assert ("pay", 2, "success") not in chat.calls and chat.state["run"]["status"] == "ok"


def test_a_direct_read_waits_its_turn():
    def report() -> str:
        return "report"

    def ask() -> int:
        return interrupt("How much?")

    chat = Chat(["n = ask()\npay(n)\nreport()"], [direct(report, "read"), tool(ask, "read"), tool(pay, "write")])
    assert chat.say().resume(3).answer == "report"
    assert ("pay", 3, "success") in chat.calls


def test_a_direct_read_that_python_would_not_reach_ends_nothing():
    def report() -> str:
        return "report"

    def fail() -> str:
        raise ValueError("No.")

    plan = "try:\n    a = fail()\n    b = report()\nexcept ValueError:\n    b = pay(1)\nanswer(b)"
    assert Chat([plan], [direct(report, "read"), tool(fail, "read"), tool(pay, "write")]).say().answer == "paid"
