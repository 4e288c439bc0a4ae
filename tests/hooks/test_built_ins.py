"""LangChain's own middleware, against plans."""

import pytest
from langchain.agents import middleware as lc
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langgraph.types import Command

from planfold.models import ScriptedModel
from tests.helpers import tool
from tests.hooks.bank import EMAIL, AfterModel, Bank, plan

both_ways = pytest.mark.parametrize("is_async", [False, True])
LOOKS_UP = plan('c = contact("ann")\nnote(c["city"])\nprint(c)')
REFUNDS = plan('parallel(refund(n) for n in ["ann", "bob", "cy"])\nanswer("All paid.")')
PAYS_ALL = plan('[pay(n, 1) for n in ["ann", "bob", "cy"]]\nanswer("All paid.")')


@pytest.mark.parametrize("strategy", ["redact", "mask", "hash"])
def test_pii_reaches_neither_model_nor_messages_nor_record(strategy):
    pii = lc.PIIMiddleware("email", strategy=strategy, apply_to_tool_results=True, apply_to_output=True)
    bank = Bank([LOOKS_UP, "Found.", plan('answer(c["email"])')], pii)
    assert bank.ask(f"Who is {EMAIL}?") == "Found."
    assert EMAIL not in str(bank.out)
    bank.ask("And the address?")
    assert EMAIL not in str([bank.prompts, bank.out])
    assert bank.writes == ["Oslo"]


def test_pii_in_a_plans_answer_is_redacted():
    bank = Bank([plan('answer(contact("ann")["email"])')], lc.PIIMiddleware("email", apply_to_output=True))
    assert bank.ask() == bank.out["run"]["answer"] == "[REDACTED_EMAIL]"


@pytest.mark.parametrize(
    "program",
    ['contact("bob")', 'try:\n    contact("bob")\nexcept LookupError as e:\n    print(e)\n    note("none")'],
)
def test_pii_in_a_tools_failure_does_not_reach_the_model(program):
    bank = Bank([plan(program), "No."], lc.PIIMiddleware("email", apply_to_tool_results=True))
    bank.ask()
    assert EMAIL not in str(bank.prompts)


@pytest.mark.parametrize("where", ["apply_to_input", "apply_to_tool_results", "apply_to_output"])
def test_pii_can_block(where):
    pii = lc.PIIMiddleware("email", strategy="block", **{"apply_to_input": False, where: True})
    bank = Bank([plan('c = contact("ann")\nnote("x")\nanswer(c["email"])')], pii)
    with pytest.raises(lc.PIIDetectionError):
        bank.ask(f"Who is {EMAIL}?")
    assert len(bank.prompts) == (where != "apply_to_input")


@both_ways
def test_a_summary_takes_the_place_of_earlier_turns(is_async):
    summary = lc.SummarizationMiddleware(ScriptedModel(lambda _: "GIST"), trigger=("messages", 4), keep=("messages", 1))
    bank = Bank(
        [plan('pay("bob", 1)\nanswer("Paid.")'), plan('note("x")\nanswer("Noted.")')], summary, is_async=is_async
    )
    bank.ask("Pay the plumber.")
    assert bank.ask("Note it.") == "Noted."
    assert "GIST" in bank.prompts[1] and "plumber" not in bank.prompts[1]


@pytest.mark.parametrize("others", [[], [AfterModel()]])
def test_a_summary_within_a_run_repeats_no_write(others):
    summary = lc.SummarizationMiddleware(ScriptedModel(lambda _: "GIST"), trigger=("messages", 3), keep=("messages", 2))
    bank = Bank([plan('pay("bob", balance("ann"))'), plan('note("x")'), "yes", "Done."], summary, *others)
    assert (bank.ask(), bank.writes) == ("Done.", [("bob", 100), "x"])
    assert "GIST" not in bank.prompts[2] and "GIST" in bank.prompts[3] and "noted" in bank.prompts[3]


def test_cleared_results_leave_the_prompt():
    editing = lc.ContextEditingMiddleware(edits=[lc.ClearToolUsesEdit(trigger=1, keep=1)])
    bank = Bank([plan('c = contact("ann")'), plan('b = balance("cy")'), "Done.", "Hello."], editing)
    bank.ask()
    bank.ask("Hi.")
    assert EMAIL in bank.prompts[1]
    assert all("[cleared]" in prompt and EMAIL not in prompt for prompt in bank.prompts[2:])


@both_ways
def test_a_plan_that_breaks_off_is_left_for_the_fallbacks(is_async):
    fallback = lc.ModelFallbackMiddleware(ScriptedModel([plan('pay("cy", 2)\nanswer("Paid.")')]))
    bank = Bank([['```plan\npay("bob", 1)\n', RuntimeError("down")]], fallback, is_async=is_async)
    assert (bank.ask(), bank.writes) == ("Paid.", [("cy", 2)])


def test_model_retries_are_the_middlewares_alone():
    bank = Bank(lambda _: ConnectionError("down"), lc.ModelRetryMiddleware(max_retries=2, initial_delay=0))
    assert "down" in bank.ask()
    assert len(bank.prompts) == 3


@both_ways
def test_a_retried_tool_gives_the_plan_its_value(is_async):
    def rate() -> dict:
        tries.append(1)
        if len(tries) < 3:
            raise ConnectionError("down")
        return {"rate": 2}

    tries, retry = [], lc.ToolRetryMiddleware(max_retries=2, initial_delay=0)
    bank = Bank([plan('pay("bob", rate()["rate"])\nanswer("Ok.")')], retry, tools=[tool(rate)], is_async=is_async)
    assert (bank.ask(), bank.writes, len(tries)) == ("Ok.", [("bob", 2)], 3)


def test_a_tool_that_fails_every_retry_stops_the_plan():
    bank = Bank([plan('pay("bob", 5000)\nnote("paid")'), "No."], lc.ToolRetryMiddleware(initial_delay=0))
    assert (bank.ask(), bank.writes) == ("No.", [])


@pytest.mark.parametrize("others", [[], [AfterModel()]])
def test_the_model_call_limit_counts_model_calls_and_not_waves(others):
    replies = [plan('pay("bob", balance("ann"))'), plan("no_such_tool(1)"), plan('note("x")'), "Done."]
    bank = Bank(replies, lc.ModelCallLimitMiddleware(run_limit=3), *others)
    assert "run limit (3/3)" in bank.ask()
    assert len(bank.prompts) == 3


def test_the_model_call_limit_counts_across_turns():
    bank = Bank(lambda _: plan('answer("Hello.")'), lc.ModelCallLimitMiddleware(thread_limit=2))
    assert [bank.ask()[:6] for _ in range(3)] == ["Hello.", "Hello.", "Model "]


@pytest.mark.parametrize(
    "program", [PAYS_ALL, plan('for n in ["ann", "bob", "cy"]:\n    pay(n, balance(n) * 0 + 1)\nanswer("All paid.")')]
)
def test_the_tool_call_limit_allows_just_so_many(program):
    bank = Bank([program, "Two paid."], lc.ToolCallLimitMiddleware(tool_name="pay", run_limit=2))
    assert (bank.ask(), sorted(bank.writes)) == ("Two paid.", [("ann", 1), ("bob", 1)])


def test_the_tool_call_limit_can_end_the_run_or_raise():
    bank = Bank([REFUNDS], lc.ToolCallLimitMiddleware(run_limit=2, exit_behavior="end"))
    assert "limit reached" in bank.ask()
    raising = Bank([REFUNDS], lc.ToolCallLimitMiddleware(run_limit=2, exit_behavior="error"))
    with pytest.raises(Exception, match="limit reached"):
        raising.ask()
    assert bank.writes == raising.writes == []


@pytest.mark.parametrize("between", ['pay("bob", 1)\n', ""])
def test_a_plan_can_update_its_to_do_list_twice(between):
    todo = 'write_todos([{{"content": "Pay", "status": "{}"}}])\n'.format
    bank = Bank([plan(f'{todo("in_progress")}{between}{todo("completed")}answer("Ok.")')], lc.TodoListMiddleware())
    assert bank.ask() == "Ok."
    assert bank.out["todos"] == [{"content": "Pay", "status": "completed"}]


EDIT = {"type": "edit", "edited_action": {"name": "pay", "args": {"name": "bob", "amount": 7}}}


@both_ways
@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(
    ("decision", "writes", "answer"),
    [
        ({"type": "approve"}, ["before", ("bob", 100), "after"], "Paid 100."),
        (EDIT, ["before", ("bob", 7), "after"], "Otherwise."),
        ({"type": "reject", "message": "No."}, ["before"], "Otherwise."),
        ({"type": "respond", "message": "By hand."}, ["before", "after"], "Otherwise."),
    ],
)
def test_each_decision_of_a_person(mode, decision, writes, answer, is_async):
    text = 'note("before")\ntry:\n    pay("bob", balance("ann"))\nexcept Exception:\n    note("caught")\nnote("after")'
    gate = lc.HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode)
    bank = Bank([plan(f'{text}\nanswer("Paid 100.")'), "Otherwise."], gate, is_async=is_async)
    (pause,) = bank.ask()
    assert "'amount': 100" in str(pause.value) and bank.writes == ["before"]
    said = bank.decide(decision) if mode == "batched" else bank.send(Command(resume=decision))
    assert (said, bank.writes) == (answer, writes)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_person_decides_each_part(mode):
    bank = Bank([REFUNDS, "Two paid."], lc.HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode))
    pauses, kinds = bank.ask(), {"ann": "approve", "bob": "reject", "cy": "approve"}
    if mode == "batched":
        bank.decide(*({"type": kind} for kind in kinds.values()))
    else:
        bank.send(Command(resume={pause.id: {"type": kinds[pause.value["args"]["id"]]} for pause in pauses}))
    assert (bank.out["messages"][-1].text, sorted(bank.writes)) == ("Two paid.", ["ann", "cy"])


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_a_new_request_in_place_of_a_decision_makes_no_call(mode):
    bank = Bank([PAYS_ALL, "Hello."], lc.HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=mode))
    bank.ask()
    assert (bank.ask("Never mind."), bank.writes) == ("Hello.", [])


def test_a_plan_can_call_only_the_selected_tools():
    class Selector(ScriptedModel):
        def with_structured_output(self, schema, **options):
            return RunnableLambda(lambda _: {"tools": ["balance"]})

    selector = lc.LLMToolSelectorMiddleware(model=Selector([]))
    bank = Bank([plan('pay("bob", 1)'), plan('answer(balance("ann"))')], selector)
    assert (bank.ask(), bank.writes) == ("100", [])
    assert "pay(" not in bank.prompts[0]


def test_a_tool_can_be_called_once_a_search_has_found_it():
    search = lc.ToolSearchMiddleware(searchable_tools=["pay"])
    finds = plan(f'{search.search_tool_name}("pay")')
    bank = Bank([finds, plan('pay("bob", 1)\nanswer("Paid.")')], search)
    assert (bank.ask(), bank.writes) == ("Paid.", [("bob", 1)])
    assert "pay(name" not in bank.prompts[0] and "pay(name" in bank.prompts[1]


def test_an_emulated_tool_is_not_called_and_its_reply_is_data():
    class Emulator(ScriptedModel):
        def invoke(self, *args, **options):
            return AIMessage('{"city": "Rome"}')

    bank = Bank([LOOKS_UP, "Done."], lc.LLMToolEmulator(tools=["contact"], model=Emulator([])))
    assert (bank.ask(), bank.writes) == ("Done.", ["Rome"])
