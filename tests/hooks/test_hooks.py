"""Hooks that change what the model is asked, and which model is."""

import pytest
from langchain.agents import middleware as lc
from langchain_core.messages import AIMessage, ToolMessage

from planfold.configs import UsageError
from planfold.models import ScriptedModel
from tests.helpers import tool
from tests.hooks.bank import EMAIL, AfterModel, Bank, plan

ASKS_A_MODEL = plan('note("x")\nanswer(llm(f"Where is {contact(\'ann\')}?"))')


@lc.before_model
def look_on(state, runtime):
    return None


@lc.wrap_tool_call
def pass_on(request, handler):
    return handler(request)


def routed_to(model):
    return lc.wrap_model_call(lambda request, handler: handler(request.override(model=model)))


def test_llm_does_not_get_round_a_swapped_model():
    private = ScriptedModel([ASKS_A_MODEL, plan('note("x")\nprint(contact("ann"))'), "In Oslo."])
    bank = Bank(lambda _: "Leaked.", routed_to(private))
    assert (bank.ask(), bank.prompts, bank.writes) == ("In Oslo.", [], ["x"])
    assert "llm(" not in private.prompts[0] and "llm() is not available" in private.prompts[1]


def test_llm_does_not_get_round_the_model_call_limit():
    bank = Bank(lambda _: plan("[llm(str(n)) for n in range(9)]"), lc.ModelCallLimitMiddleware(run_limit=1))
    bank.ask()
    assert len(bank.prompts) == 1


@pytest.mark.parametrize(
    "middleware", [lc.TodoListMiddleware(), lc.dynamic_prompt(lambda _: "Hi."), pass_on, AfterModel()]
)
def test_llm_stays_where_no_hook_could_be_guarding_the_model(middleware):
    assert Bank([ASKS_A_MODEL, "Oslo"], middleware).ask() == "Oslo"


@pytest.mark.parametrize("settings", [{"intents": "on"}, {"retrieval": "reinvoke"}])
def test_intents_are_refused_by_name_where_they_would_get_round_a_hook(settings):
    with pytest.raises(UsageError, match=r"look_on.*intents='off'"):
        Bank([], look_on, settings=settings)


def test_a_prompt_is_swapped_for_every_call():
    bank = Bank(
        [plan('balance("ann")'), "Done."], lc.dynamic_prompt(lambda request: "Be brief."), system_prompt="Ramble."
    )
    bank.ask()
    assert all("Be brief." in prompt and "Ramble." not in prompt for prompt in bank.prompts)


def test_a_hidden_tool_cannot_be_called():
    @lc.wrap_model_call
    def hide(request, handler):
        return handler(request.override(tools=[one for one in request.tools if one.name != "pay"]))

    bank = Bank([plan('note("x")\npay("bob", 1)'), "I cannot."], hide)
    assert (bank.ask(), bank.writes) == ("I cannot.", [])


def test_an_added_tool_is_run_by_its_middleware():
    def double(n: int) -> int:
        return 2 * n

    class Adds(lc.AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(tools=[*request.tools, tool(double)]))

        def wrap_tool_call(self, request, handler):
            return handler(request.override(tool=request.tool or tool(double)))

    bank = Bank([plan('pay("bob", double(4))\nanswer("Ok.")')], Adds(), AfterModel())
    assert (bank.ask(), bank.writes) == ("Ok.", [("bob", 8)])


def redacting(choose):
    @lc.before_model
    def redact(state, runtime):
        results = [message for message in choose(state["messages"]) if isinstance(message, ToolMessage)]
        return {"messages": [one.model_copy(update={"content": one.text.replace(EMAIL, "***")}) for one in results]}

    return redact


def since_the_last_reply(messages):
    return messages[max((n for n, one in enumerate(messages) if isinstance(one, AIMessage)), default=0) :]


@pytest.mark.parametrize("others", [[], [AfterModel()]])
@pytest.mark.parametrize("choose", [list, since_the_last_reply])
def test_a_result_redacted_before_the_model_never_reaches_it(choose, others):
    replies = [plan('c = contact("ann")\nnote(c["city"])'), plan("print(c)"), "Done.", "Hello."]
    bank = Bank(replies, redacting(choose), *others)
    bank.ask()
    bank.ask("Hi.")
    assert "***" in bank.prompts[1] and EMAIL not in str(bank.prompts)


def test_a_result_redacted_in_the_request_never_reaches_the_model():
    @lc.wrap_model_call
    def redact(request, handler):
        messages = [one.model_copy(update={"content": one.text.replace(EMAIL, "***")}) for one in request.messages]
        return handler(request.override(messages=messages))

    bank = Bank([plan('c = contact("ann")'), plan('print(c)\nbalance("ann")'), "Done.", "Hello."], redact)
    bank.ask()
    bank.ask("Hi.")
    assert "***" in bank.prompts[1] and EMAIL not in str(bank.prompts)


def test_a_repair_does_not_show_what_was_redacted():
    replies = [plan(f'c = contact("ann")\nprint(c)\nnote(c["{key}"])') for key in ("town", "city")]
    bank = Bank([*replies, plan("print(c)"), "Done."], redacting(list))
    assert (bank.ask(), bank.writes) == ("Done.", ["Oslo"])
    assert EMAIL not in str(bank.prompts)


def test_agent_hooks_run_once_a_turn():
    heard = []
    first = lc.before_agent(lambda state, runtime: heard.append("before"), name="first")
    last = lc.after_agent(lambda state, runtime: heard.append(state["messages"][-1].text), name="last")
    bank = Bank([plan('pay("bob", balance("ann"))'), "One.", "Two."], first, last, AfterModel())
    bank.ask()
    bank.ask()
    assert heard == ["before", "One.", "before", "Two."]


def test_what_is_not_middleware_is_refused_by_name():
    with pytest.raises(UsageError, match="TodoListMiddleware"):
        Bank([], lc.TodoListMiddleware)
