import pytest
from langchain.agents import create_agent as create_langchain_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.types import interrupt
from pydantic import BaseModel

from planfold.models import ScriptedModel
from tests.helpers import request, tool
from tests.hooks.driving import APPROVE, REJECT, Chat, Crash, NativeModel, agent_of, every_way


def ask(question: str) -> str:
    return interrupt(question)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(to: str) -> str:
        paid.append(to)
        return f"paid {to}"

    return tool(pay, "write")


@every_way
def test_a_tool_asks_twice_between_two_writes(way, pay, paid, tmp_path):
    def full_name() -> str:
        return f"{interrupt('First?')} {interrupt('Last?')}"

    chat = Chat(["pay('a')\nname = full_name()\nanswer(pay(name))"], [full_name, pay], way, tmp_path / "db").say()
    assert (chat.asked, chat.calls[-1], chat.state["run"]["status"]) == (["First?"], ("full_name", None), "paused")
    assert (chat.resume("Ann").asked, paid) == (["Last?"], ["a"])
    assert (chat.resume("Lee").answer, paid) == ("paid Ann Lee", ["a", "Ann Lee"])


@every_way
@pytest.mark.parametrize("together", [True, False])
def test_questions_of_several_tools_are_answered_by_id(way, together):
    chat = Chat(["answer(' '.join([ask(q) for q in 'abc']))"], [tool(ask, "read")], way).say()
    answers = {question.id: question.value.upper() for question in reversed(chat.questions)}
    for some in [answers] if together else ({id: answer} for id, answer in answers.items()):
        chat.resume(some)
    assert chat.answer == "A B C"


@every_way
def test_a_question_in_a_loop_is_not_caught_by_try(way, pay, paid):
    plan = (
        "for n in range(2):\n    try:\n        pay(ask('Who?'))\n    except Exception:\n        pay('x')\nanswer('ok')"
    )
    chat = Chat([plan], [ask, pay], way).say()
    assert (chat.resume("a").asked, paid) == (["Who?"], ["a"])
    assert (chat.resume("b").answer, paid) == ("ok", ["a", "b"])


@every_way
def test_a_write_waits_for_an_earlier_question_that_may_refuse_it(way, pay, paid):
    def confirm() -> str:
        if not interrupt("Sure?"):
            raise ValueError("Declined.")
        return "sure"

    chat = Chat(["confirm()\npay('a')", "It was declined."], [tool(confirm, "read"), pay], way).say()
    assert (chat.resume(False).answer, paid) == ("It was declined.", [])


class Amount(BaseModel):
    euros: int


@every_way
def test_an_answer_that_does_not_fit_leaves_the_run_paused(way):
    def how_much() -> int:
        return interrupt("How much?", response_schema=Amount).euros

    chat = Chat(["answer(how_much())"], [how_much], way).say()
    with pytest.raises(ValueError, match="integer"):
        chat.resume({"euros": "many"})
    assert chat.resume({"euros": 3}).answer == "3"


@every_way
def test_a_new_message_in_place_of_an_answer_drops_the_question(way, pay, paid):
    def two() -> str:
        return interrupt("One?") + interrupt("Two?")

    chat = Chat(["pay('a')\nanswer(pay(two()))", "answer(two())"], [two, pay], way).say().resume("old")
    assert chat.say("Something else.").asked == ["One?"]
    assert (chat.resume("1").resume("2").answer, paid) == ("12", ["a"])


@every_way
def test_a_question_and_a_gated_call_wait_together(way, pay, paid):
    plan = "a = ask('Who?')\nb = pay('b')\nanswer(pay(a))"
    chat = Chat([plan], [tool(ask, "read"), pay], way, interrupt_on={"pay": True}).say().resume("a")
    while chat.asked:
        chat.decide(*[APPROVE] * len(chat.asked[0]["action_requests"]))
    assert (chat.answer, paid) == ("paid a", ["b", "a"])


@every_way
def test_an_approved_call_may_ask_a_question(way, paid):
    def pay() -> str:
        paid.append(interrupt("Code?"))
        return "paid"

    chat = Chat(["answer(pay())"], [pay], way, interrupt_on={"pay": True}).say()
    assert (chat.decide(APPROVE).asked, chat.resume("1234").answer, paid) == (["Code?"], "paid", ["1234"])


@every_way
def test_an_answer_outlasts_a_crash(way, pay, paid, tmp_path):
    crashes = [Crash()]

    def fragile(text: str) -> str:
        if crashes:
            raise crashes.pop()
        return text

    chat = Chat(["answer(fragile(pay(ask('Who?'))))"], [ask, pay, tool(fragile, "read")], way, tmp_path / "db").say()
    with pytest.raises((Crash, BaseExceptionGroup)):
        chat.resume("a")
    assert (chat.send(None).answer, paid) == ("paid a", ["a"])


class Paying(NativeModel):
    """Pays whoever the request names, and then their twin."""

    def _generate(self, messages, stop=None, run_manager=None, **options):
        done = sum(message.type == "tool" for message in messages)
        calls = [{"name": "pay", "args": {"to": messages[0].text + "2" * done}, "id": f"pay{done}"}] * (done < 2)
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Done.", tool_calls=calls))])


def planfold_clerk(pay):
    def reply(prompt):
        who = "ann" if "<ann>" in prompt else "bob"
        return "Done." if "\nResults:" in prompt else f"if pay('<{who}>'):\n    pay('<{who}>2')"

    return agent_of(ScriptedModel(reply), [pay], interrupt_on={"pay": True})


def langchain_clerk(pay):
    return create_langchain_agent(Paying(), [pay], middleware=[HumanInTheLoopMiddleware({"pay": True})])


@every_way
@pytest.mark.parametrize("make_clerk", [planfold_clerk, langchain_clerk])
def test_gated_subagents_pause_side_by_side(way, make_clerk, pay, paid):
    clerk = make_clerk(pay)

    def delegate(name: str) -> str:
        return clerk.invoke(request(f"<{name}>"))["messages"][-1].text

    def waiting():
        return {one.value["action_requests"][0]["args"]["to"]: one.id for one in chat.questions}

    chat = Chat(["answer(' '.join([delegate(n) for n in ['ann', 'bob']]))"], [tool(delegate, "read")], way).say()
    chat.resume({id: {"decisions": [APPROVE]} for id in waiting().values()})
    assert (sorted(paid), sorted(waiting())) == (["<ann>", "<bob>"], ["<ann>2", "<bob>2"])
    chat.resume({id: {"decisions": [APPROVE if "bob" in to else REJECT]} for to, id in waiting().items()})
    assert (sorted(paid), chat.answer) == (["<ann>", "<bob>", "<bob>2"], "Done. Done.")


@pytest.mark.parametrize("make_clerk", [planfold_clerk, langchain_clerk])
def test_a_tool_may_ask_before_and_after_its_subagent_does(make_clerk, pay, paid):
    clerk = make_clerk(pay)

    def delegate() -> str:
        clerk.invoke(request(interrupt("Who?")))
        return interrupt("Anything else?")

    chat = Chat(["answer(delegate())"], [delegate]).say().resume("<ann>").decide(APPROVE).decide(APPROVE)
    assert (chat.asked, chat.resume("No.").answer, paid) == (["Anything else?"], "No.", ["<ann>", "<ann>2"])


def test_a_faulty_decision_for_a_subagent_can_be_given_again(pay, paid):
    clerk = planfold_clerk(pay)

    def delegate() -> str:
        return clerk.invoke(request("<ann>"))["messages"][-1].text

    chat = Chat(["answer(delegate())"], [delegate]).say()
    assert chat.decide(APPROVE, APPROVE).asked and paid == []
    assert (chat.decide(APPROVE).decide(APPROVE).answer, paid) == ("Done.", ["<ann>", "<ann>2"])
