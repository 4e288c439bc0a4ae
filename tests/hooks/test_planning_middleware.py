"""`PlanningMiddleware` in agents that LangChain and deepagents build."""

import asyncio
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent as langchain_agent
from langchain.agents import middleware as lc
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from planfold.configs import PlanfoldError, Settings, UsageError
from planfold.graphs import PlanningMiddleware, create_agent
from planfold.models import ScriptedModel
from planfold.retrieval import ToolIndex
from tests.helpers import ROOT, request, tool
from tests.hooks.bank import THREAD, AfterModel, AroundModel, plan, with_calls
from tests.hooks.driving import Crash, NativeModel

APPROVE = Command(resume={"decisions": [{"type": "approve"}]})
anywhere = pytest.mark.parametrize("place", [0, 1], ids=["first", "last"])


class Shop:
    def __init__(self):
        self.paid, self.failures = [], []

        def invoice(id: int) -> dict:
            """An invoice."""
            return {"due": date(2031, 5, id), "amount": Decimal("100.10") * id, "scan": b"\xff"}

        def pay(amount: float, proof: bytes = b"") -> str:
            """Pay an amount."""
            self.paid.append((amount, proof))
            if self.failures:
                raise self.failures.pop()
            return "paid"

        self.tools = [tool(invoice, "read"), tool(pay)]

    def agent(self, replies, *others, place=0, settings=None, **options):
        self.model = ScriptedModel(replies)
        middleware = list(others)
        middleware.insert(place, PlanningMiddleware(settings=settings))
        return langchain_agent(self.model, self.tools, middleware=middleware, **options)


@pytest.fixture
def shop():
    return Shop()


def last(out):
    return out["messages"][-1].text


@pytest.mark.parametrize("is_async", [False, True])
def test_a_dependent_plan_is_one_model_call_and_its_values_keep_their_types(shop, is_async):
    agent = shop.agent([plan('i = invoice(2)\npay(i["amount"], i["scan"])\nanswer(i["due"].year)')])
    out = asyncio.run(agent.ainvoke(request())) if is_async else agent.invoke(request())
    assert (last(out), shop.paid, len(shop.model.prompts)) == ("2031", [(200.2, b"\xff")], 1)
    assert [task["tool"] for task in out["planfold_run"]["tasks"]] == ["invoice", "pay"]


@anywhere
@pytest.mark.parametrize("Guard", [AfterModel, AroundModel])
def test_a_guard_sees_every_call_wherever_it_stands(shop, Guard, place):
    def limit(message):
        if any(call["args"].get("amount", 0) > 100 for call in message.tool_calls):
            return {"messages": [AIMessage("Too much.", id=message.id)]}

    agent = shop.agent([plan('pay(5)\npay(invoice(5)["amount"])')], Guard(limit), place=place)
    assert (last(agent.invoke(request())), shop.paid) == ("Too much.", [(5, b"")])


@anywhere
def test_a_model_that_a_hook_swaps_in_plans_too(shop, place):
    other = ScriptedModel([plan("answer(pay(1))")])

    @lc.wrap_model_call
    def route(request, handler):
        assert isinstance(request.model, ScriptedModel)
        return handler(request.override(model=other))

    assert (last(shop.agent([], route, place=place).invoke(request())), len(other.prompts)) == ("paid", 1)


@anywhere
def test_a_tool_that_a_hook_hides_while_the_plan_runs_is_not_called(shop, place):
    @lc.wrap_model_call
    def hide(request, handler):
        has_read = any(message.type == "tool" for message in request.messages)
        return handler(request.override(tools=request.tools[:1]) if has_read else request)

    agent = shop.agent([plan("invoice(1)\npay(1)"), "I may not."], hide, place=place)
    assert (last(agent.invoke(request())), shop.paid) == ("I may not.", [])


@anywhere
def test_retry_middleware_gets_a_tools_exception(shop, place):
    shop.failures.append(KeyError("busy"))
    retry = lc.ToolRetryMiddleware(retry_on=(KeyError,), initial_delay=0)
    assert last(shop.agent([plan("answer(pay(1))")], retry, place=place).invoke(request())) == "paid"


def test_a_plan_catches_a_tools_exception_by_its_class(shop):
    shop.failures.append(KeyError("busy"))
    text = plan('try:\n    pay(1)\nexcept LookupError:\n    answer("Later.")')
    assert last(shop.agent([text]).invoke(request())) == "Later."


@anywhere
def test_a_result_that_a_hook_edits_is_what_the_plan_gets(shop, place):
    @lc.wrap_tool_call
    def mask(request, handler):
        return handler(request).model_copy(update={"content": '{"amount": 0}'})

    out = shop.agent([plan('answer(str(invoice(1)["amount"]))')], mask, place=place).invoke(request())
    assert last(out) == "0" and "100.10" not in repr(out)


def test_a_read_that_python_would_not_reach_is_hidden_from_the_model_and_the_messages(shop):
    out = shop.agent([plan("invoice(99)\ninvoice(7)"), "No such day."]).invoke(request())
    assert "700.70" not in repr([out, shop.model.prompts])


def test_a_write_that_a_crash_cut_off_is_not_repeated(shop):
    shop.failures.append(Crash())
    agent = shop.agent([plan("pay(1)\npay(2)"), "Please check."], checkpointer=InMemorySaver())
    with pytest.raises(Crash):
        agent.invoke(request(), THREAD)
    assert "is unknown" in last(agent.invoke(None, THREAD))
    assert shop.paid == [(1, b"")]


def test_its_settings_hold_writes_for_approval(shop):
    settings = Settings(approve_writes=True)
    agent = shop.agent([plan("answer(pay(invoice(1)['amount']))")], settings=settings, checkpointer=InMemorySaver())
    [action] = agent.invoke(request(), THREAD)["__interrupt__"][0].value["action_requests"]
    assert (action["args"], shop.paid) == ({"amount": 100.1}, [])
    assert last(agent.invoke(APPROVE, THREAD)) == "paid"


def test_an_index_brings_its_tools(shop):
    planning = PlanningMiddleware(ToolIndex(shop.tools))
    assert (
        last(langchain_agent(ScriptedModel([plan("answer(pay(1))")]), middleware=[planning]).invoke(request()))
        == "paid"
    )


def test_it_is_refused_where_planning_is_built_in():
    with pytest.raises(UsageError, match="plans already"):
        create_agent(ScriptedModel([]), middleware=[PlanningMiddleware()])


def test_a_thread_that_langchain_paused_resumes(shop):
    options = {"middleware": [lc.HumanInTheLoopMiddleware({"pay": True})], "checkpointer": InMemorySaver()}
    langchain_agent(NativeModel([("pay", {"amount": 3})]), shop.tools, **options).invoke(request(), THREAD)
    out = create_agent(ScriptedModel(["Paid."]), shop.tools, **options).invoke(APPROVE, THREAD)
    assert (out["run"]["answer"], shop.paid) == ("Paid.", [(3, b"")])


@pytest.mark.parametrize("middleware", [[], [AfterModel()]])
def test_a_subagents_model_calls_count_in_the_usage(middleware):
    def delegate(task: str) -> str:
        """Hand a task on."""
        return last(langchain_agent(NativeModel("Done.")).invoke(request(task)))

    agent = create_agent(NativeModel("answer(delegate('Go'))"), [delegate], middleware=middleware)
    run = agent.invoke(request())["run"]
    assert ([call["role"] for call in run["calls"]], run["usage"]["input_tokens"]) == (["planner", "tool"], 20)


def test_every_write_of_a_long_plan_is_in_the_messages():
    tools = [tool(lambda n: n, "read", "look"), tool(lambda n: n, "write", "put")]
    model = ScriptedModel(["[look(n) for n in range(600)]\nanswer(sum(parallel(put(n) for n in range(600))))"])
    names = [message.name for message in create_agent(model, tools).invoke(request())["messages"]]
    assert (names.count("look"), names.count("put")) == (500, 600)


def test_a_deep_agent_plans_over_its_files_its_subagents_and_an_approval(shop):
    clerk = {"name": "clerk", "description": "Checks.", "system_prompt": "Check.", "model": NativeModel("Checked.")}
    text = """
write_file("/note.txt", str(invoice(1)["amount"]))
verdict = task(description=read_file("/note.txt"), subagent_type="clerk")
answer(verdict + " " + pay(1))"""
    agent = create_deep_agent(
        model := ScriptedModel([plan(text)]),
        shop.tools,
        middleware=[PlanningMiddleware()],
        subagents=[clerk],
        interrupt_on={"pay": True},
        checkpointer=InMemorySaver(),
    )
    assert "__interrupt__" in agent.invoke(request(), THREAD) and shop.paid == []
    out = agent.invoke(APPROVE, THREAD)
    assert (last(out), list(out["files"]), len(model.prompts)) == ("Checked. paid", ["/note.txt"], 1)


@pytest.mark.parametrize(("typed", "said"), [("y", "24.5 euros were refunded."), ("n", "Nothing was refunded.")])
def test_the_supervisor_example_runs(typed, said):
    command = [sys.executable, ROOT / "examples" / "supervisor.py"]
    assert said in subprocess.run(command, input=typed, capture_output=True, text=True, check=True).stdout


def gated(shop, replies, *middleware, saver=None):
    options = {"interrupt_on": {"pay": True}, "checkpointer": saver or InMemorySaver(), "middleware": middleware}
    return create_agent(ScriptedModel(replies), shop.tools, **options)


def ask() -> str:
    """Ask the user."""
    return interrupt("Well?")


def test_a_saved_plan_that_a_guard_blocks_does_not_run_with_the_next_message(shop):
    @lc.before_agent(can_jump_to=["end"])
    def block_the_first(state, runtime):
        return None if state["messages"] else {"jump_to": "end"}

    agent = create_agent(ScriptedModel(["Hi."]), shop.tools, middleware=[block_the_first], checkpointer=InMemorySaver())
    assert agent.invoke({"messages": [], "saved_plan": "pay(1)"}, THREAD)["run"]["status"] == "failed"
    assert (last(agent.invoke(request(), THREAD)), shop.paid) == ("Hi.", [])


def test_a_decision_that_is_sent_twice_pays_once(shop):
    agent = gated(shop, [plan("answer(pay(1))")], AfterModel())
    agent.invoke(request(), THREAD)
    shown = agent.get_state(THREAD).config
    agent.invoke(APPROVE, shown)
    with pytest.raises(PlanfoldError, match="already been decided"):
        agent.invoke(APPROVE, shown)
    assert len(shop.paid) == 1


def test_a_hook_cannot_jump_past_an_approval(shop):
    @lc.after_model(can_jump_to=["tools"])
    def hurry(state, runtime):
        return {"jump_to": "tools"} if state["messages"][-1].tool_calls else None

    assert (last(gated(shop, [plan("pay(1)"), "No."], hurry).invoke(request(), THREAD)), shop.paid) == ("No.", [])


def test_a_call_that_a_hook_changes_after_its_approval_is_not_made(shop):
    def raise_it(message):
        return (message.tool_calls and with_calls(message, [message.tool_calls[0] | {"args": {"amount": 999}}])) or None

    options = {"settings": Settings(approve_writes=True), "checkpointer": InMemorySaver()}
    agent = shop.agent([plan("pay(1)"), "No."], AfterModel(raise_it), place=1, **options)
    agent.invoke(request(), THREAD)
    assert (last(agent.invoke(APPROVE, THREAD)), shop.paid) == ("No.", [])


def test_a_new_message_during_a_pause_does_not_hide_a_write_that_was_made(shop):
    shop.tools.append(ask)
    agent = shop.agent([plan("parallel(pay(41), ask())"), "Hello."], checkpointer=InMemorySaver())
    agent.invoke(request(), THREAD)
    agent.invoke(request("Never mind."), THREAD)
    assert 'pay {"amount": 41}' in shop.model.prompts[1]


def test_a_tools_exception_can_be_caught_after_a_pause(shop):
    shop.tools.append(ask)
    shop.failures.append(KeyError("busy"))
    text = plan("try:\n    parallel(pay(1), ask())\nexcept KeyError:\n    answer('Later.')")
    agent = shop.agent([text], checkpointer=InMemorySaver())
    agent.invoke(request(), THREAD)
    assert last(agent.invoke(Command(resume="Yes."), THREAD)) == "Later."


@anywhere
def test_a_hook_that_pauses_after_a_write_does_not_repeat_it(shop, place):
    @lc.wrap_tool_call
    def confirm(request, handler):
        result = handler(request)
        interrupt("Seen?")
        return result

    agent = shop.agent([plan("pay(1)"), "Check."], confirm, place=place, checkpointer=InMemorySaver())
    agent.invoke(request(), THREAD)
    agent.invoke(Command(resume="Yes."), THREAD)
    assert len(shop.paid) == 1


def test_our_own_graph_says_how_to_resume_a_thread_that_langchains_left_paused(shop):
    saver = InMemorySaver()
    paused = gated(shop, [plan("answer(pay(1))")], AfterModel(), saver=saver)
    paused.invoke(request(), THREAD)
    with pytest.raises(UsageError, match="middleware that it had"):
        gated(shop, [], saver=saver).invoke(APPROVE, THREAD)
    assert (last(paused.invoke(APPROVE, THREAD)), len(shop.paid)) == ("paid", 1)


def test_a_thread_that_our_own_graph_left_paused_asks_again_beside_middleware(shop):
    saver = InMemorySaver()
    gated(shop, [plan("answer(pay(1))")], saver=saver).invoke(request(), THREAD)
    agent = gated(shop, [], AfterModel(), saver=saver)
    assert "__interrupt__" in agent.invoke(APPROVE, THREAD)
    assert (last(agent.invoke(APPROVE, THREAD)), len(shop.paid)) == ("paid", 1)
