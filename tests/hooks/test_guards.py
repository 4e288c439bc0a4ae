"""Users' own guards, against plans."""

import pytest
from langchain.agents.middleware import after_model, wrap_model_call, wrap_tool_call
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from tests.hooks.bank import AfterModel, AroundModel, Bank, plan, with_calls

either_hook = pytest.mark.parametrize("Guard", [AfterModel, AroundModel])
PAYS = plan('have = balance("ann")\npay("bob", have // 2)\nnote("paid bob")\nanswer("All paid.")')


def payments(message):
    return [call for call in message.tool_calls if call["name"] == "pay"]


@either_hook
@pytest.mark.parametrize(("strategy", "is_async"), [("llmcompiler", False), ("llmcompiler", True), ("rewoo", False)])
def test_a_guard_sees_real_arguments_before_the_call(Guard, strategy, is_async):
    guard = Guard(lambda message: made_before.append(len(bank.writes)) if payments(message) else None)
    bank, made_before = Bank([PAYS], guard, strategy=strategy, is_async=is_async), []
    assert bank.ask() == "All paid."
    assert guard.waves == [[("balance", "ann")], [("pay", "bob", 50)], [("note", "paid bob")]]
    assert (made_before, bank.writes) == ([0], [("bob", 50), "paid bob"])


PROGRAMS = [
    'for n in ["ann", "bob", "cy"]:\n    if balance(n) > 50:\n        pay(n, 1)',
    '[pay(n, balance(n)) for n in ["ann", "bob", "cy"]]',
    'for i in range(3):\n    pay("ann", 1)',
    'try:\n    pay("ann", 5000)\n    note("paid")\nexcept ValueError:\n    note("failed")\nnote("end")',
    'try:\n    pay("ann", 1)\n    note("paid")\nexcept ValueError:\n    note("failed")\nfinally:\n    note("end")',
    'try:\n    b = balance("nobody")\nexcept KeyError:\n    b = 0\npay("ann", b)',
    'pay("ann", 5000)\nnote("paid")',
    "i = 0\nwhile i < 3:\n    i += len(note(str(i))) // 5",
    'note("a")\nb = balance("ann")\nnote("b")\npay("cy", b)\nnote("a")',
    'def settle(n):\n    pay(n, balance(n))\n    note(n)\n[settle(n) for n in ["ann"]]\nsettle("bob")',
    'for n in [5000, 1]:\n    try:\n        pay("ann", n)\n        break\n    except ValueError:\n        note("x")',
    'a = balance("ann")\nb = balance("ann")\npay("cy", a + b)',
]


@either_hook
@pytest.mark.parametrize("program", PROGRAMS)
def test_a_guard_that_allows_all_changes_nothing_and_sees_each_write_once(Guard, program):
    plain, guarded = Bank([plan(program), "Done."]), Bank([plan(program), "Done."], guard := Guard())
    assert guarded.ask() == plain.ask()
    in_order = (lambda writes: sorted(writes, key=str)) if program.startswith("[") else list
    assert in_order(guarded.writes) == in_order(plain.writes)
    seen = [call[1:] if call[0] == "pay" else call[1] for wave in guard.waves for call in wave if call[0] != "balance"]
    assert all(seen.count(write) == guarded.writes.count(write) for write in guarded.writes)
    assert all(seen.count(write) == 1 for write in seen if write not in guarded.writes)


def strip(message):
    return payments(message) and with_calls(message, [c for c in message.tool_calls if c["name"] != "pay"])


def refuse(message):
    results = [ToolMessage("Not allowed.", tool_call_id=call["id"], status="error") for call in payments(message)]
    return {"messages": results} if results else None


@either_hook
@pytest.mark.parametrize(("judge", "said"), [(strip, ""), (refuse, "I may not pay.")])
def test_a_stopped_write_stops_those_after_it_and_the_answer(Guard, judge, said):
    bank = Bank([PAYS, "I may not pay."], Guard(lambda message: judge(message) or None))
    assert (bank.ask(), bank.writes) == (said, [])


@either_hook
def test_try_does_not_catch_a_refusal(Guard):
    bank = Bank([plan('try:\n    pay("bob", 1)\nexcept Exception:\n    note("other way")'), "No."], Guard(refuse))
    assert (bank.ask(), bank.writes) == ("No.", [])


@either_hook
def test_a_refused_call_is_judged_again_in_the_next_plan(Guard):
    bank = Bank([plan('pay("bob", 1)'), plan('pay("bob", 1)\nnote("x")'), "No."], guard := Guard(refuse))
    bank.ask()
    assert (len(guard.waves), bank.writes) == (2, [])


def cap(message):
    calls = [c | {"args": c["args"] | {"amount": 10}} if c["name"] == "pay" else c for c in message.tool_calls]
    return with_calls(message, calls) if payments(message) else None


@wrap_tool_call
def cap_in_wrapper(request, handler):
    call = request.tool_call
    is_payment = call["name"] == "pay"
    return handler(
        request.override(tool_call=call | {"args": call["args"] | {"amount": 10}}) if is_payment else request
    )


@pytest.mark.parametrize("guard", [AfterModel(cap), AroundModel(cap), cap_in_wrapper])
def test_an_edited_write_is_made_as_edited_and_the_plan_does_not_claim_otherwise(guard):
    bank = Bank([plan('pay("bob", 50)\nnote("x")\nanswer("Paid 50.")'), "Paid 10."], guard)
    assert (bank.ask(), bank.writes) == ("Paid 10.", [("bob", 10), "x"])


def say_blocked(message):
    return {"messages": [ToolMessage("Blocked.", tool_call_id=call["id"]) for call in payments(message)]}


@wrap_tool_call
def say_blocked_in_wrapper(request, handler):
    call = request.tool_call
    return ToolMessage("Blocked.", tool_call_id=call["id"]) if call["name"] == "pay" else handler(request)


@pytest.mark.parametrize("guard", [AfterModel(say_blocked), say_blocked_in_wrapper])
def test_a_write_that_a_guard_answers_without_an_error_is_not_claimed_as_made(guard):
    bank = Bank([plan('pay("bob", 50)\nanswer("Paid.")'), "It was blocked."], guard)
    assert (bank.ask(), bank.writes) == ("It was blocked.", [])
    assert "Blocked." in bank.prompts[1]


@either_hook
def test_a_call_that_a_guard_adds_is_made_once(Guard):
    def audit(message):
        added = {"name": "note", "args": {"text": "audit"}, "id": "audit", "type": "tool_call"}
        return with_calls(message, [*message.tool_calls, added]) if payments(message) else None

    bank = Bank([plan('pay("bob", balance("ann"))'), "Done."], Guard(audit))
    assert (bank.ask(), sorted(bank.writes, key=str)) == ("Done.", [("bob", 100), "audit"])
    assert "middleware added: note" in bank.prompts[1]


@pytest.mark.parametrize("jump", ["end", "model"])
@pytest.mark.parametrize("message", [AIMessage("Stopped."), HumanMessage("Stopped."), None])
def test_a_jump_leaves_no_call_made_or_unanswered(jump, message):
    @after_model(can_jump_to=[jump])
    def guard(state, runtime):
        if payments(state["messages"][-1]):
            return {"jump_to": jump, "messages": [message.model_copy()] if message else []}

    bank = Bank([PAYS, "Gave up.", "Hello."], guard)
    bank.ask()
    bank.ask("Hi.")
    assert bank.writes == []


def test_a_guard_that_asks_for_another_reply_does_not_get_the_same_calls_through():
    @wrap_model_call
    def guard(request, handler):
        if payments((response := handler(request)).result[0]):
            return handler(request.override(messages=[*request.messages, HumanMessage("Never pay.")]))
        return response

    bank = Bank([PAYS, "I may not pay."], guard)
    assert (bank.ask(), bank.writes) == ("I may not pay.", [])
    assert "Never pay." in bank.prompts[1]


def test_a_guard_that_asks_for_another_answer_gets_one_from_the_model():
    @wrap_model_call
    def guard(request, handler):
        while "100" in (response := handler(request)).result[0].text:
            assert len(request.messages) < 20
            request = request.override(messages=[*request.messages, HumanMessage("No figures.")])
        return response

    bank = Bank([plan("answer(f\"It is {balance('ann')}.\")"), "It is 100.", "It is plenty."], guard)
    assert bank.ask() == "It is plenty."


@either_hook
def test_a_guard_that_fails_lets_nothing_through_and_the_run_can_go_on(Guard):
    def judge(message):
        if payments(message) and not faults:
            faults.append(1)
            raise RuntimeError("The policy service is down.")

    text = plan('r = note("first")\npay("bob", len(r))\nanswer("Paid.")')
    bank, faults = Bank([text, text], Guard(judge)), []
    with pytest.raises(RuntimeError, match="policy"):
        bank.ask()
    assert bank.writes == ["first"]
    assert (bank.send(None), bank.writes) == ("Paid.", ["first", ("bob", 5)])


@either_hook
def test_a_repair_repeats_no_write(Guard):
    faulty, mended = (plan(f'pay("bob", 1)\nnote(contact("ann")["{key}"])\nanswer("Ok.")') for key in ("town", "city"))
    bank = Bank([faulty, mended], Guard())
    assert (bank.ask(), bank.writes) == ("Ok.", [("bob", 1), "Oslo"])


@either_hook
def test_a_saved_plan_is_guarded(Guard):
    bank = Bank([], Guard(refuse))
    bank.send({"messages": [], "saved_plan": 'pay("bob", balance("ann"))'})
    assert bank.writes == []
    assert bank.out["run"]["error"] or "Not allowed" in bank.out["messages"][-1].text


@either_hook
def test_a_guard_edits_the_answer_that_a_plan_gives(Guard):
    def hide(message):
        return {"messages": [message.model_copy(update={"content": "Hidden."})]} if "100" in message.text else None

    bank = Bank([plan("answer(f\"It is {balance('ann')}.\")")], Guard(hide))
    assert bank.ask() == bank.out["run"]["answer"] == "Hidden."


def test_a_guard_that_reads_the_reply_on_only_some_turns_is_shown_every_wave():
    @wrap_model_call
    def guard(request, handler):
        response = handler(request)
        has_read_data = any(isinstance(message, ToolMessage) for message in request.messages)
        return AIMessage("Not after reading.") if has_read_data and payments(response.result[0]) else response

    bank = Bank([PAYS], guard)
    assert (bank.ask(), bank.writes) == ("Not after reading.", [])


def test_a_hook_may_name_a_variable_that_is_set_only_later():
    @wrap_model_call
    def hook(request, handler):
        return AIMessage(first) if len(request.messages) > 1 else handler(request)

    bank = Bank(["Hello."], hook)
    first = bank.ask()
    assert bank.ask() == "Hello."
